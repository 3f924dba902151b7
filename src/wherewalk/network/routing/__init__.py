"""Carrying messages over contacts."""
