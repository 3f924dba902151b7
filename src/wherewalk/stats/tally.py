"""Sparse counts that add up over parts of the people, in any order, and what pooling does to a weight."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, read_only
from wherewalk.core.jit import kernel
from wherewalk.core.streams import mix

UNIT = 1 << 16
"""What one record weighs. Weights are integers, so that the order of adding cannot matter."""

_KEPT_BITS = 5
_BATCH = 64


class Tally:
    """For each key: how many people gave to it, their total weight, and the most that one of them gave."""

    def __init__(self) -> None:
        self._table = np.full((64, 4), -1, np.int64)
        self._used = 0

    def add(self, keys: Ints, weights: Ints) -> None:
        """Count one more person at each key. The caller gives no key twice for the same person."""
        weights = weights.astype(np.int64, copy=False)
        self._add(keys.astype(np.int64, copy=False), np.ones(len(keys), np.int64), weights, weights)

    def __iadd__(self, other: "Tally") -> Self:
        self._add(*other._columns())
        return self

    def rekeyed(self, keys: Ints) -> "Tally":
        """Merge entries that count different people, under new keys in the order of `entries`.

        Those whose new key is negative are dropped.
        """
        merged = Tally()
        merged._add(*np.vstack([keys, self.entries()[1:]]).compress(keys >= 0, axis=1))
        return merged

    def entries(self) -> NDArray[np.int64]:
        """Four rows: the keys, rising, and the people, weight and most of each."""
        columns = self._columns()
        return columns.take(np.argsort(columns[0]), axis=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (), self._columns()

    def __setstate__(self, columns: NDArray[np.int64]) -> None:
        self._add(*columns)

    def _columns(self) -> NDArray[np.int64]:
        return np.ascontiguousarray(self._table.compress(self._table[:, 0] >= 0, axis=0).T)

    def _add(self, *columns: Ints) -> None:
        done, columns = 0, tuple(map(read_only, columns))
        while done < len(columns[0]):
            done, self._used = _insert(self._table, self._used, done, *columns)
            if done < len(columns[0]):
                old, size = (
                    self._columns(),
                    max(2 * len(self._table), 1 << (len(columns[0]) // 4).bit_length()),
                )
                self._table = np.full((size, 4), -1, np.int64)
                _insert(self._table, 0, 0, *map(read_only, old))


@kernel
def _insert(
    table: Ints, used: int, first: int, keys: Ints, people: Ints, weight: Ints, most: Ints
) -> tuple[int, int]:
    """Add entries to a hash table until it is two thirds full. Returns how far it got, and slots used."""
    last, homes = len(table) - 1, np.empty(_BATCH + 1, np.int64)
    for start in range(first, len(keys), _BATCH):
        batch = range(start, min(start + _BATCH, len(keys)))
        # Touch a batch's slots first, so that their cache misses overlap. The table's size goes into the
        # hash, or keys that come in another table's order would pile up.
        for i in batch:
            homes[i - start] = np.int64(mix(keys[i] + last)) & last
            homes[_BATCH] += table[homes[i - start], 1]
        for i in batch:
            at = homes[i - start]
            while table[at, 0] != keys[i] and table[at, 0] >= 0:
                at = (at + 1) & last
            if table[at, 0] < 0:
                if 3 * used > 2 * last:
                    return i, used
                table[at, 0], table[at, 1], table[at, 2] = keys[i], 0, 0
                used += 1
            table[at, 1] += people[i]
            table[at, 2] += weight[i]
            table[at, 3] = max(table[at, 3], most[i])
    return len(keys), used


def by_person(person: Ints, codes: Ints, weights: Ints | None) -> tuple[Ints, Ints, Ints]:
    """Each person's distinct codes, rising, and their weight. ``weights`` is per record of each person."""
    bits = int(codes.max(initial=0)).bit_length()
    if bits + int(person.max(initial=0)).bit_length() > 63:
        names, numbers = np.unique(codes, return_inverse=True)
        person, distinct, sums = by_person(person, numbers, weights)
        return person, names[distinct], sums
    packed = np.sort(person.astype(np.int64) << bits | codes)
    firsts = np.flatnonzero(np.r_[True, packed[1:] != packed[:-1]][: len(packed)])
    person, counts = packed[firsts] >> bits, np.diff(firsts, append=len(packed))
    return person, packed[firsts] & (1 << bits) - 1, counts * (UNIT if weights is None else weights[person])


def ceiling(people: Ints, weight: Ints, most: Ints) -> Floats:
    """The most records that an entry may weigh: twice what all but its heaviest person give.

    ``most`` may be an upper bound. Each of the others counts for a record at least, which says only how many
    they are.
    """
    return np.asarray(2 * np.maximum(weight - most, (people - 1).clip(0) * UNIT) / UNIT)


def blurred(weights: Floats, min_people: int) -> NDArray[np.float32]:
    """Round pooled weights by up to 3%, so that taking one table from another does not leave a person.

    >>> blurred(np.array([1000.0, 1001.0]), 10).tolist()
    [992.0, 992.0]
    """
    if min_people > 1:
        fraction, exponent = np.frexp(weights)
        weights = np.ldexp(np.round(fraction * 2**_KEPT_BITS), exponent - _KEPT_BITS)
    return weights.astype(np.float32)
