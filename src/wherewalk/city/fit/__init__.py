"""From records to a city model: count, protect, calibrate."""
