"""Tracks, contacts and messages."""
