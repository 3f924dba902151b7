"""Sparse counts of whole numbers by group of people. They add up over partitions, in any order."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.validate.halves import EVERYONE, GROUPS


class Counts(NamedTuple):
    """Distinct values, rising, and how often each was seen."""

    values: Ints
    counts: Ints

    @classmethod
    def summed(cls, rising: Ints, counts: Ints) -> Self:
        """Add up the counts of equal values."""
        firsts = np.flatnonzero(np.diff(rising, prepend=-1))
        return cls(rising[firsts], np.add.reduceat(counts, firsts))

    def dense(self, size: int) -> Ints:
        """The count of each number below ``size``."""
        found = np.zeros(size, np.int64)
        found[self.values] = self.counts
        return found

    def surplus_over(self, other: "Counts") -> tuple[Ints, Floats]:
        """The values that either has, and how much larger each one's share is here than there."""
        values, at = np.unique(np.concatenate((self.values, other.values)), return_inverse=True)
        shares = np.concatenate((self.counts / self.counts.sum(), -other.counts / other.counts.sum()))
        return values, np.asarray(np.bincount(at, shares), np.float64)


@dataclass
class GroupCounts:
    """Only the values in use take room."""

    _pieces: list[Counts]

    @classmethod
    def of(cls, values: Ints, group: Ints) -> Self:
        """Count some values, none of them negative."""
        keys = np.sort(values.astype(np.int64) * GROUPS + group)
        return cls([Counts.summed(keys, np.ones(len(keys), np.int64))])

    def __iadd__(self, other: "GroupCounts") -> Self:
        self._pieces += other._pieces
        # Merging after every part would go through the whole total each time.
        if sum(len(piece.values) for piece in self._pieces) > 2 * len(self._pieces[0].values):
            self._merge()
        return self

    def over(self, groups: Bools = EVERYONE, within: range = range(1 << 59)) -> Counts:
        """The counts of some groups, for the values ``within`` a range, measured from its start."""
        keys, counts = self._merge()
        own = slice(*np.searchsorted(keys, [within.start * GROUPS, within.stop * GROUPS]))
        values, group = np.divmod(keys[own], GROUPS)
        chosen = groups[group]
        return Counts.summed(values[chosen] - within.start, counts[own][chosen])

    def _merge(self) -> Counts:
        if len(self._pieces) > 1:
            keys, counts = map(np.concatenate, zip(*self._pieces, strict=True))
            order = np.argsort(keys, kind="stable")
            self._pieces = [Counts.summed(keys[order], counts[order])]
        return self._pieces[0]
