"""Heat maps that may be shown. Every set is drawn over the same areas, each resting on enough real people.

Pooling a synthetic set by its own people would not do: a hundred of them may all copy one real home.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherewalk.core.arrays import Floats
from wherewalk.stats.frame import square_frame
from wherewalk.stats.quadtree import peel
from wherewalk.validate.hourly import HOURS
from wherewalk.validate.summary import WHOLE_DAY, Settings, Summary

_BEYOND_FRAME = 0.025
_MIN_SIDE = 16


@dataclass(frozen=True)
class HeatMaps:
    """``shares[set, hour, row, column]`` of a set's records at that hour, with row 0 in the south.

    The real set comes first, and hour 24 is the whole day. NaN is where too few real people go.
    """

    shares: Floats
    cell_m: float


def heat_maps(summaries: Sequence[Summary], settings: Settings, min_people: int) -> HeatMaps | None:
    """Draw the real set and the others. Those whose ``visitors`` were counted are also pooled on their own.

    The frame comes from the pooled entries alone. With too few real people there is nothing to show.
    """
    grid = settings.picture_grid
    pooled = [peel(one.visitors, grid, min_people) if one.visitors else None for one in summaries]
    if (real := pooled[0]) is None or not len(real.keys):
        return None
    frame = square_frame(grid.image(real.dense(WHOLE_DAY)), _BEYOND_FRAME, _MIN_SIDE)
    pixels = grid.image(np.arange(grid.side**2))[frame]
    shares = np.empty((len(summaries), WHOLE_DAY + 1, *pixels.shape), np.float32)
    coarser = settings.grid.depth - grid.depth
    whole_days = np.zeros((len(summaries), grid.side**2))
    for hour in (*HOURS, WHOLE_DAY):
        area = real.labels(hour) + 1
        sizes = np.bincount(area)
        for number, (summary, own) in enumerate(zip(summaries, pooled, strict=True)):
            if own:
                weights = own.dense(hour)
            elif hour == WHOLE_DAY:
                weights = whole_days[number]
            else:
                weights = np.zeros(grid.side**2)
                np.put(weights, *summary.hourly.at(hour, coarser=coarser))
                whole_days[number] += weights
            by_cell = np.bincount(area, weights) / (sizes.clip(1) * (weights.sum() or 1))
            by_cell[0] = np.nan
            shares[number, hour] = by_cell[area[pixels]]
    return HeatMaps(shares, grid.cell_m)
