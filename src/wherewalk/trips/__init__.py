"""Stays and trips, and the tracks that follow them."""
