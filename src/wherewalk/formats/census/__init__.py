"""Commuter flows and their zones."""
