"""Heat maps that may be shown. Every set is drawn over the same areas, each resting on enough real people.

Pooling a synthetic set by its own people would not do: a hundred of them may all copy one real home.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.stats.frame import square_frame
from wherewalk.validate.hourly import HOURS, HourlyMaps

WHOLE_DAY = 24
"""The map that follows the 24 hourly ones, and is their sum."""

_MAX_DEPTH = 10
_MAX_SIDE = 256
_MIN_SIDE = 16
_BEYOND_FRAME = 0.025


class Visitors(NamedTuple):
    """Where a set's people are, each counted once an hour, and whether they are or may copy real people."""

    maps: HourlyMaps
    personal: bool


@dataclass(frozen=True)
class HeatMaps:
    """``shares[set, hour, row, column]`` of a set's people at that hour, with row 0 in the south.

    The real set comes first. NaN is where too few real people go.
    """

    shares: Floats
    cell_m: float


def pooled_areas(people: Ints, min_people: int) -> Ints:
    """Number the areas of a map in Z order from 1, so that each has enough people. The rest of it is area 0.

    From the cells up, whatever part of a quadtree node is in no area yet becomes one, if it has enough.

    >>> pooled_areas(np.array([5, 1, 0, 1]), 2).tolist()
    [1, 2, 2, 2]
    """
    complete = []
    while True:
        complete.append(people >= min_people)
        if len(people) == 1:
            break
        left = np.where(complete[-1], 0, people)
        people = left[::4] + left[1::4] + left[2::4] + left[3::4]
    area = np.zeros(1, np.int64)
    count = sum(map(np.count_nonzero, complete))
    for nodes in reversed(complete):
        area = np.repeat(area, len(nodes) // len(area))
        new = np.flatnonzero(nodes)
        count -= len(new)
        area[new] = count + 1 + np.arange(len(new))
    return area


def heat_maps(sets: Sequence[Visitors], grid: Grid, min_people: int) -> HeatMaps | None:
    """Draw the real set, which comes first, and the others. With too few real people there is nothing.

    Personal sets are pooled on their own as well. The frame comes from the real set's pooled maps alone.
    """
    coarser = max(grid.depth - _MAX_DEPTH, 0)
    grid = Grid(grid.cell_m * 2**coarser, grid.depth - coarser)

    def people(one: Visitors, hour: int) -> Ints:
        return one.maps.at(hour, coarser=coarser).dense(grid.side**2)

    def pooled(counts: Ints) -> Floats:
        return _averaged(counts, pooled_areas(counts, min_people))

    all_day = np.zeros(grid.side**2)
    for hour in HOURS:
        all_day += pooled(people(sets[0], hour))
    if not all_day.any():
        return None
    frame = square_frame(grid.image(all_day), _BEYOND_FRAME, _MIN_SIDE)
    pixels = grid.image(np.arange(grid.side**2))[frame]
    stride = -(-len(pixels) // _MAX_SIDE)
    pixels = pixels[::stride, ::stride]

    shown = np.zeros((len(sets), WHOLE_DAY + 1, *pixels.shape), np.float32)
    totals = np.zeros((len(sets), WHOLE_DAY + 1))
    for hour in HOURS:
        area = pooled_areas(people(sets[0], hour), min_people)
        for number, one in enumerate(sets):
            counts = people(one, hour)
            by_cell = _averaged(pooled(counts) if one.personal and number else counts, area)
            shown[number, hour] = by_cell[pixels]
            totals[number, hour] = by_cell.sum()
    shown[:, WHOLE_DAY] = shown.sum(axis=1)
    totals[:, WHOLE_DAY] = totals.sum(axis=1)
    shown /= np.where(totals > 0, totals, 1)[:, :, None, None]
    shown[:, shown[0] == 0] = np.nan
    return HeatMaps(shown, grid.cell_m * stride)


def _averaged(weights: Ints | Floats, area: Ints) -> Floats:
    """Spread each area's weight evenly over it, and drop that of area 0."""
    means = np.bincount(area, weights) / np.bincount(area).clip(1)
    means[0] = 0
    return np.asarray(means[area])
