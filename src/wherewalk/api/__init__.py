"""The commands as functions, and their results."""
