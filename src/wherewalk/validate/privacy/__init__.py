"""What a report, a model or its records give away about real people."""
