"""Sparse sums that add up over parts of the people, in any order."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Ints, read_only
from wherewalk.core.jit import kernel
from wherewalk.core.streams import mix

UNIT = 1 << 16
"""What one record or person weighs. Weights are integers, so that the order of adding cannot matter."""

_BATCH = 64
_KEY, _WEIGHT = range(2)


class Tally:
    """A total weight for each key. Keys are 0 or more."""

    def __init__(self) -> None:
        self._table = np.full((64, 2), -1, np.int64)
        self._used = 0

    def __len__(self) -> int:
        return self._used

    def add(self, keys: Ints, weights: Ints) -> None:
        """Add a weight at each key."""
        keys, weights = (read_only(column.astype(np.int64, copy=False)) for column in (keys, weights))
        done = 0
        while True:
            done, self._used = _insert(self._table, self._used, done, keys, weights)
            if done == len(keys):
                return
            old = self._columns()
            self._table = np.full((max(2 * len(self._table), 1 << (len(keys) // 16).bit_length()), 2), -1)
            _insert(self._table, 0, 0, *map(read_only, old))

    def __iadd__(self, other: "Tally") -> Self:
        self.add(*other._columns())
        return self

    def sums(self) -> tuple[Ints, Ints]:
        """The keys, rising, and the weight of each."""
        keys, weights = self._columns()
        order = np.argsort(keys)
        return keys[order], weights[order]

    def at(self, keys: Ints) -> Ints:
        """The weight of each of these keys, or 0."""
        known, weights = self.sums()
        found = np.searchsorted(known, keys)
        return np.where(np.r_[known, -1][found] == keys, np.r_[weights, 0][found], 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (), self._columns()

    def __setstate__(self, columns: NDArray[np.int64]) -> None:
        self.add(*columns)

    def _columns(self) -> NDArray[np.int64]:
        return np.ascontiguousarray(self._table.compress(self._table[:, _KEY] >= 0, axis=0).T)


@kernel
def _insert(table: Ints, used: int, first: int, keys: Ints, weights: Ints) -> tuple[int, int]:
    """Add entries to a hash table until it is two thirds full. Returns how far it got, and slots used."""
    last = len(table) - 1
    homes = np.empty(_BATCH + 1, np.int64)
    for start in range(first, len(keys), _BATCH):
        batch = range(start, min(start + _BATCH, len(keys)))
        # Touch a batch's slots first, so that their cache misses overlap. The table's size goes into the
        # hash, or keys that come in another table's order would pile up.
        for i in batch:
            homes[i - start] = np.int64(mix(keys[i] + last)) & last
            homes[_BATCH] += table[homes[i - start], _WEIGHT]
        for i in batch:
            at = homes[i - start]
            while table[at, _KEY] != keys[i] and table[at, _KEY] >= 0:
                at = (at + 1) & last
            if table[at, _KEY] < 0:
                if 3 * used > 2 * last:
                    return i, used
                table[at, _KEY] = keys[i]
                table[at, _WEIGHT] = 0
                used += 1
            table[at, _WEIGHT] += weights[i]
    return len(keys), used


def counts_by_person(person: Ints, codes: Ints) -> tuple[Ints, Ints, Ints]:
    """Each person's distinct codes, rising, and how often they have each. Both are under 2 ** 31."""
    packed, counts = np.unique(person.astype(np.int64) << 32 | codes, return_counts=True)
    return packed >> 32, packed & 0xFFFFFFFF, counts
