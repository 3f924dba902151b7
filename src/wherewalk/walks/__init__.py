"""Flights and pauses in GPS traces, their statistics, and random walks."""
