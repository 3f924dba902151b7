"""From records to a city model: measure, release, calibrate."""
