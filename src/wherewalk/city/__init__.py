"""City models: count, protect, calibrate, generate."""
