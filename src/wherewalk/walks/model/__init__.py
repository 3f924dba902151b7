"""A walk as a value: its laws, its presets and its file."""
