"""Diaries of stays and trips: reading them row by row, and holding them in memory."""
