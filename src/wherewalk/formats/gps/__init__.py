"""GPS logs and tables of fixes."""
