"""From traces to flights, pauses and their statistics."""
