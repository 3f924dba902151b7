"""Fitting a walk to traces."""
