"""From commuter flows to a city model."""
