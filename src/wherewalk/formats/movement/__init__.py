"""Movement and contacts from any source: opening it, telling its kind, and reading its rows."""
