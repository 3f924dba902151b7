"""Who the people of a city are, and where they live and work."""
