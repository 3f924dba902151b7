"""Where the records are at each hour of the day, and the EMD between two such maps."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.grid import MAX_DEPTH, columns_and_rows
from wherewalk.stats.emd.transport import transport
from wherewalk.validate.halves import EVERYONE, GROUPS

HOURS = range(24)
_PER_HOUR = GROUPS << 2 * MAX_DEPTH


class Map(NamedTuple):
    """The cells that have records, rising, and how many each has."""

    cells: Ints
    counts: Ints


def _summed(keys: Ints, counts: Ints) -> Map:
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return Map(keys[firsts], np.add.reduceat(counts, firsts))


@dataclass
class HourlyMaps:
    """Counts of records by hour, cell and group of people. Only the cells in use take room."""

    _pieces: list[Map]

    @classmethod
    def of(cls, hour: Ints, cells: Ints, group: Ints) -> Self:
        """Count some records."""
        keys = np.sort(hour.astype(np.int64) * _PER_HOUR + cells * GROUPS + group)
        return cls([_summed(keys, np.ones(len(keys), np.int64))])

    def __iadd__(self, other: "HourlyMaps") -> Self:
        self._pieces += other._pieces
        # Merging after every part would go through the whole total each time.
        if sum(len(piece.cells) for piece in self._pieces) > 2 * len(self._pieces[0].cells):
            self._merge()
        return self

    def at(self, hour: int, groups: Bools = EVERYONE, coarser: int = 0) -> Map:
        """The map of some groups of people, on cells that are doubled in size ``coarser`` times."""
        keys, counts = self._merge()
        own = slice(*np.searchsorted(keys, [hour * _PER_HOUR, (hour + 1) * _PER_HOUR]))
        cells, group = np.divmod(keys[own] - hour * _PER_HOUR, GROUPS)
        return _summed(cells[groups[group]] >> 2 * coarser, counts[own][groups[group]])

    def _merge(self) -> Map:
        if len(self._pieces) > 1:
            keys, counts = map(np.concatenate, zip(*self._pieces, strict=True))
            order = np.argsort(keys, kind="stable")
            self._pieces = [_summed(keys[order], counts[order])]
        return self._pieces[0]


def cells_apart(maps: tuple[Map, Map]) -> float | None:
    """The EMD between two maps, in cells. If either has no records there is none."""
    a, b = maps
    if not (len(a.cells) and len(b.cells)):
        return None
    cells, at = np.unique(np.concatenate((a.cells, b.cells)), return_inverse=True)
    surplus = np.zeros(len(cells))
    np.add.at(surplus, at, np.concatenate((a.counts / a.counts.sum(), -b.counts / b.counts.sum())))
    return transport(*columns_and_rows(cells), surplus).middle
