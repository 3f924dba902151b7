"""What one person's records say."""
