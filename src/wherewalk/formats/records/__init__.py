"""Location records, from a table to partitions of whole people."""
