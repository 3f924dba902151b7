"""The bins of the WHERE paper's histograms. They are fixed, never read off the data.

A saved model's numbers mean what these say, so changing one needs a new format version.
"""

import numpy as np

from wherewalk.core.arrays import Floats, Ints

MINUTES = 1440
MAX_CLASSES = 20
FURTHER_PLACES = 6
"""Tables are kept for a person's third to eighth place. Later ones are drawn like the eighth."""

DISTRICTS = 128
"""Flows are kept between fewer districts than this. The last is everywhere else."""

RINGS = 64
RING_EDGES = 4 * np.expm1(np.arange(RINGS) / 8)
"""Distances in cells. Ring 0 is the cell itself; far rings are 13% wide. In tables, bin 0 means no place."""
RING_CLASSES = 8

RATE_EDGES = 0.01 * 1.14 ** np.arange(97)
"""A person's mean records a day."""
RATE_CLASS = np.arange(len(RATE_EDGES) - 1) // 8
SPREAD_EDGES = np.expm1(np.arange(41) / 14)
"""A person's standard deviation of records a day, over their mean."""


def bin_of(edges: Floats | Ints, values: Floats | Ints) -> Ints:
    """The bin of each value. The first and the last bin take what lies beyond them."""
    return np.searchsorted(edges[1:-1], values, "right")


def middles(edges: Floats) -> Floats:
    """A typical value for each bin."""
    return (edges[:-1] + edges[1:]) / 2


def ring_bins(distance_cells: Floats) -> Ints:
    """The table bin of a distance to a place, where NaN means that there is no such place."""
    return np.where(np.isnan(distance_cells), 0, 1 + bin_of(RING_EDGES, distance_cells))


def ring_class(commute_bins: Ints) -> Ints:
    """Commutes in a few classes. Class 0 is having none."""
    return np.minimum((commute_bins + 4) // 5, RING_CLASSES - 1)
