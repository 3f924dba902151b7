"""City models: what they hold, and how they are fitted, built from a census and generated from."""
