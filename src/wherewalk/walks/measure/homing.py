"""How walkers leave the point where their trace began, and come back to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wherewalk.core.arrays import Floats
from wherewalk.walks.measure.samples import Samples

NEAR_M = 100.0
AWAY_M = 200.0


@dataclass(frozen=True)
class Homing:
    """Returns to within `NEAR_M` of the start."""

    near_shares: Floats
    """Of the samples in each twentieth of the traces' time, those near their start."""
    returned_share: float
    """Of the traces, those that come near again after having been beyond `AWAY_M`."""

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Measure some traces."""
        first, lengths = samples.starts[:-1], np.diff(samples.starts)
        squares_m2 = sum((xy - np.repeat(xy[first], lengths)) ** 2 for xy in (samples.x_m, samples.y_m))
        near, away = np.less(squares_m2, NEAR_M**2), np.greater(squares_m2, AWAY_M**2)
        rows = np.arange(len(near))
        first_away = np.minimum.reduceat(np.where(away, rows, len(rows)), first)
        last_near = np.maximum.reduceat(rows * near, first)
        edges = first[:, None] + (lengths[:, None] * np.linspace(0, 1, 21)).astype(np.int64)
        counts = np.diff(np.append(0, np.cumsum(near))[edges]).sum(axis=0)
        return cls(counts / np.maximum(np.diff(edges).sum(axis=0), 1), float((last_near > first_away).mean()))
