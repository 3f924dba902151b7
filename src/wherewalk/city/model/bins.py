"""The bins of every histogram in a city model. They are fixed, never read off the data.

A saved model's numbers mean what these say, so changing one needs a new format version.
"""

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import kernel
from wherewalk.people.customs import SLOTS
from wherewalk.stats.histograms import Shape

MINUTES = 1440
MAX_CLASSES = 20
FURTHER_PLACES = 6
"""Tables are kept for a person's third to eighth place. Later ones are drawn like the eighth."""

RING_EDGES = 4 * np.expm1(np.arange(64) / 8)
"""Distances in cells. Ring 0 is the cell itself; far rings are 13% wide. In tables, bin 0 means no place."""
RING_CLASSES = 8

COUNT_EDGES = np.r_[np.arange(16), np.round(16 * 1.12 ** np.arange(49))].astype(np.int64)
RATE_EDGES = 0.01 * 1.14 ** np.arange(97)
SPREAD_EDGES = np.expm1(np.arange(41) / 14)
"""A person's standard deviation of records a day, over their mean."""
GAP_EDGES_S = np.geomspace(1, 7 * 86_400 + 1, 65)
TICKS_S = np.array([1, 60, 300, 600, 900, 1800, 3600])

LENGTHS = 48
"""Bins of distance, 19% wide. Bin 0 is under a tenth of a cell, which counts as not having moved."""

AT_HOME, AT_WORK, NEAR_HOME, NEAR_WORK, AWAY = range(5)
ROLES = 5
STAY, TO_HOME, TO_WORK, AGAIN, BACK, NEW = range(6)
"""Moves. The last three go to a cell seen earlier today, seen on an earlier day, and never seen."""
MOVES = 6
PAUSE_EDGES_S = np.array([60, 240, 900, 2700, 7200, 18_000])
OVERNIGHT = 7
"""The time since a person's last record is in one of seven classes, or else reaches back over midnight."""
PAUSES = 8
TURNS = 3
"""A move goes back, sideways or on, within 60 degrees, from the day's last one."""

MAX_ZONES = 150
"""A zone holds at most this part of the records: one in so many."""

SHAPES = {
    "classes": Shape(MAX_CLASSES, 1, tail=False),
    "minutes": Shape(2 * MAX_CLASSES, MINUTES, tail=False),
    "rate": Shape(1, len(RATE_EDGES) - 1),
    "spread": Shape(1 + 12, len(SPREAD_EDGES) - 1),
    "tick": Shape(len(TICKS_S), 1, tail=False),
    "commute": Shape(1, 64),
    "further": Shape(FURTHER_PLACES * (1 + RING_CLASSES), 64),
    "day_records": Shape(2, 64),
    "week_records": Shape(1, 64),
    "gaps": Shape(1, 64, tail=False),
    "roles": Shape(2 * ROLES, SLOTS, tail=False),
    "stays": Shape(2 * ROLES, PAUSES, tail=False),
    "moves": Shape(PAUSES * MOVES, LENGTHS),
    "turns": Shape(TURNS, PAUSES, tail=False),
    "novelty": Shape(2, 64),
    "jumps": Shape(1, LENGTHS),
    "range": Shape(2, LENGTHS),
    "places": Shape(1, 64),
    "gyration": Shape(1, LENGTHS),
}


def bin_of(edges: Floats | Ints, values: Floats | Ints) -> Ints:
    """The bin of each value. The first and the last bin take what lies beyond them."""
    return np.searchsorted(edges[1:-1], values, "right")


def ring_bins(distance_cells: Floats) -> Ints:
    """The table bin of a distance to a place, where NaN means that there is no such place."""
    return np.where(np.isnan(distance_cells), 0, 1 + bin_of(RING_EDGES, distance_cells))


def middles(edges: Floats | Ints) -> Floats:
    """A typical value for each bin. Integer edges bound whole numbers."""
    return (edges[:-1] + edges[1:] - (edges.dtype.kind == "i")) / 2


def length_scale(cell_m: float) -> np.float32:
    """What `length_bin` wants squared metres multiplied by."""
    return np.float32(0.5 / (cell_m / 10) ** 2)


@kernel
def length_bin(scaled: float) -> int:
    """The bin of a scaled squared distance: the exponent and first bit of a float, for a fast logarithm."""
    return min((np.float32(1 + scaled).view(np.int32) >> 22) - 254, LENGTHS - 1)  # type: ignore[return-value]


def length_bins(lengths_m: Floats, cell_m: float) -> Ints:
    """`length_bin` for plain distances."""
    scaled = 1 + np.square(lengths_m, dtype=np.float32) * length_scale(cell_m)
    return np.minimum((scaled.view(np.int32) >> 22) - 254, LENGTHS - 1)


def length_edges_m(cell_m: float) -> Floats:
    """Where the bins of `length_bin` begin and end.

    >>> length_edges_m(500)[:5].round().tolist()
    [0.0, 50.0, 71.0, 100.0, 122.0]
    """
    floats = ((np.arange(LENGTHS + 1, dtype=np.int32) + 254) << 22).view(np.float32)
    return np.sqrt((floats.astype(np.float64) - 1) / length_scale(cell_m))


def ring_class(commute_bins: Ints) -> Ints:
    """Commutes in a few classes. Class 0 is having none."""
    return np.minimum((commute_bins + 4) // 5, RING_CLASSES - 1)


@kernel
def role_of(from_home: float, from_work: float, radius: float) -> int:
    """The role of a position, from scaled squared distances. With no workplace, ``from_work`` is NaN."""
    if from_home < 0.5:
        return AT_HOME
    if from_work < 0.5:
        return AT_WORK
    if from_work < min(from_home, radius):
        return NEAR_WORK
    return NEAR_HOME if from_home < radius else AWAY


@kernel
def turn_of(ahead: float, squared: float) -> int:
    """The turn of a move with this squared length, which goes ``ahead`` so far along the last one."""
    signed = np.float32(4) * ahead * abs(ahead)
    return int(signed > -squared) + int(signed > squared)


@kernel
def pause_class(gap_s: int) -> int:
    """The class of a time between two records of one day."""
    found = 0
    for edge_s in PAUSE_EDGES_S:
        found += gap_s >= edge_s
    return found
