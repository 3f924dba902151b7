"""The earth mover's distance between two maps."""
