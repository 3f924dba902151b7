"""Walks that can be asked for by name."""

from wherewalk.walks.model import Walk

PRESETS = {"ucsd": Walk()}
