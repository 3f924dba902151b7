"""Experiments over many settings, with replicates."""
