"""A city's venues, and how a person finds one.

Every cell has venues in proportion to its weight, with Zipf's law for their popularity. A venue's position
is a hash of its number, so all people and all seeds share them, and none is a real address. In a census city
it lies on the land of a zone.
"""

import cmath
import math
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from wherewalk.city.generate.surfaces import Surfaces, TowerIndex, cell_of, point_in
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import inlined
from wherewalk.core.streams import Purpose, Stream, restart, uniform
from wherewalk.stats.quadtree import pyramid

NO_VENUE = -1

_VENUES = Purpose.VENUES.value
_VENUES_IN_ALL = 50_000
_FEWEST_IN_CELL, _MOST_IN_CELL = 4, 9999
_HEADINGS = 6
_LOG_REACH = 1.0
_TURN = cmath.rect(math.exp(2 * _LOG_REACH / _HEADINGS), math.pi * (3 - math.sqrt(5)))
"""The places looked at lie on a spiral, a golden angle apart, within `_LOG_REACH` e-folds of the distance."""
_TRIES = 6
DESERTED = 1e-11
"""A cell with less weight lies outside the study area, or has never had a record."""


class VenueKind(IntEnum):
    """The last digit of a venue's number."""

    PUBLIC = 0
    HOME = 1
    EMPLOYER = 2
    SCHOOL = 3
    NEW_EMPLOYER = 4


def venue_numbers(kind: VenueKind, serials: Ints) -> Ints:
    """Numbers that no venue of another kind has."""
    return 10 * serials + kind.value


class Venues(NamedTuple):
    """``weights`` holds each cell's share of outings, and then coarser levels of that from ``offsets``."""

    weights: Floats
    offsets: Ints
    zone_of: Ints
    sites: TowerIndex
    plot_starts: Ints
    plots: Floats
    """Those of a census, by cell."""

    @classmethod
    def of(cls, by_cell: Floats, surfaces: Surfaces) -> Self:
        """Lay out a map of attractiveness."""
        levels = pyramid(by_cell / by_cell.sum())
        plot_starts, plots = surfaces.plots_by_cell
        return cls(
            weights=np.concatenate(levels, dtype=np.float32),
            offsets=np.cumsum([0, *map(len, levels[:-1])]),
            zone_of=surfaces.zone_of,
            sites=surfaces.sites,
            plot_starts=plot_starts,
            plots=plots,
        )


@inlined
def venue_in(stream: Stream, venues: Venues, cell: int) -> int:
    """One of a cell's venues, by popularity."""
    count = min(max(venues.weights[cell] * _VENUES_IN_ALL, _FEWEST_IN_CELL), _MOST_IN_CELL)
    return 10 * (cell * (_MOST_IN_CELL + 1) + int((count + 1) ** uniform(stream)))


@inlined
def venue_point(scratch: Stream, venues: Venues, venue: int) -> tuple[float, float]:
    """Where a public venue is."""
    restart(scratch, 0, _VENUES, venue // 10)
    cell = venue // 10 // (_MOST_IN_CELL + 1)
    count = venues.plot_starts[cell + 1] - venues.plot_starts[cell] if len(venues.plots) else 0
    if not count:
        return point_in(scratch, venues.sites, cell)
    plot = venues.plot_starts[cell] + int(uniform(scratch) * count)
    east, north, half_m = 2 * uniform(scratch) - 1, 2 * uniform(scratch) - 1, venues.plots[plot, 2]
    return venues.plots[plot, 0] + east * half_m, venues.plots[plot, 1] + north * half_m


@inlined
def level_within(venues: Venues, width_m: float) -> int:
    """The coarsest level of the quadtree whose blocks are at most this wide, or else that of the cells."""
    level = 0
    while level < len(venues.offsets) - 1 and venues.sites.cell_m * (2 << level) <= width_m:
        level += 1
    return level


@inlined
def descend(stream: Stream, venues: Venues, level: int, block: int) -> int:
    """A cell of a block, by weight."""
    for below in range(level - 1, -1, -1):
        first = venues.offsets[below] + 4 * block
        one = venues.weights[first]
        two = one + venues.weights[first + 1]
        three = two + venues.weights[first + 2]
        target = uniform(stream) * (three + venues.weights[first + 3])
        block = 4 * block + (target >= one) + (target >= two) + (target >= three)
    return block


@inlined
def cell_about(stream: Stream, venues: Venues, x_m: float, y_m: float, distance_m: float) -> int:
    """A cell about this far from a point, by weight, at a cost that no map raises.

    Look in six directions, some nearer and some farther, at blocks about half as wide as the distance. Choose
    one by weight, as a gravity model would, and go down the quadtree to a cell. If nothing is there, look
    nearer, and at last take the point's own cell.
    """
    for _ in range(_TRIES):
        level = level_within(venues, 0.6 * distance_m)
        nearest_m = distance_m * math.exp(_LOG_REACH * (2 * uniform(stream) / _HEADINGS - 1))
        step = cmath.rect(nearest_m, 2 * math.pi * uniform(stream))
        chosen = -1
        total = 0.0
        for _ in range(_HEADINGS):
            cell = cell_of(venues.sites, x_m + step.real, y_m + step.imag)
            keep = uniform(stream)
            if cell >= 0:
                block = cell >> 2 * level
                weight = venues.weights[venues.offsets[level] + block]
                total += weight
                if keep * total < weight:
                    chosen = block
            step *= _TURN
        if total > DESERTED:
            return descend(stream, venues, level, chosen)
        distance_m /= 2
    return max(cell_of(venues.sites, x_m, y_m), 0)
