"""The city model: its tables, their bins, and its file."""
