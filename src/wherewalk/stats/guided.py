"""Drawing from a fixed histogram in about one step (Chen and Asau's guide table), for the busiest loops."""

from typing import NamedTuple, Self

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import lean_kernel
from wherewalk.core.streams import Stream, uniform

_STARTS_PER_BIN = 4


class GuideTable(NamedTuple):
    """Histograms, one to a row: their running shares, and where to start looking for each stretch of them."""

    shares: Floats
    starts: Ints

    @classmethod
    def of(cls, weights: Floats) -> Self:
        """Lay out histograms that lie along the last axis. An empty one gives its last bin."""
        sums = weights.reshape(-1, weights.shape[-1]).cumsum(axis=1, dtype=np.float64)
        shares = np.divide(sums, sums[:, -1:], out=np.zeros_like(sums), where=sums[:, -1:] > 0)
        shares[:, -1] = 1
        marks = np.linspace(0, 1, _STARTS_PER_BIN * shares.shape[1], endpoint=False)
        return cls(shares, np.array([np.searchsorted(row, marks, "right") for row in shares], np.uint16))


@lean_kernel
def guided_pick(stream: Stream, table: GuideTable, row: int) -> int:
    """A bin of one row, in proportion to its weight."""
    target = uniform(stream)
    at = np.int64(table.starts[row, np.uint32(target * table.starts.shape[1])])
    while table.shares[row, at] <= target:
        at += 1
    return int(at)
