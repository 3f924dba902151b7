"""The passes over the records. What they learn leaves through the mechanism."""
