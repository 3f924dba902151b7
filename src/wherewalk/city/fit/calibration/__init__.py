"""Tuning ``routine`` on what was released. Nothing here sees a real person."""
