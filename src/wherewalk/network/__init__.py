"""Contacts between people, and routing over them."""
