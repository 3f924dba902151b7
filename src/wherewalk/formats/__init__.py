"""Readers, writers, exports and the model file."""
