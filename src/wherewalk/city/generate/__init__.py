"""From a city model to people and their records."""
