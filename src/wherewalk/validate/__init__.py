"""Real against synthetic: distances between maps and distributions, and the noise floor."""
