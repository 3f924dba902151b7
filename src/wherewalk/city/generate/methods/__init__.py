"""The WHERE paper's methods and its baselines."""
