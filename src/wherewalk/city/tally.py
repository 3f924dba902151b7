"""Sparse counts that add up over parts of the people, in any order, and what pooling does to a weight."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, kernel
from wherewalk.core.streams import mix

UNIT = 1 << 16
"""What one record weighs. Weights are integers, so that the order of adding cannot matter."""

_KEPT_BITS = 5


class Tally:
    """For each key: how many people gave to it, their total weight, and the most that one of them gave."""

    def __init__(self) -> None:
        self._table = np.full((64, 4), -1, np.int64)
        self._used = 0

    def add(self, keys: Ints, weights: Ints) -> None:
        """Count one more person at each key. The caller gives no key twice for the same person."""
        self._add(np.stack([keys, np.ones(len(keys), np.int64), weights, weights], axis=1, dtype=np.int64))

    def __iadd__(self, other: "Tally") -> Self:
        self._add(other._rows())
        return self

    def rekeyed(self, keys: Ints) -> "Tally":
        """Merge entries that count different people, under new keys in the order of `entries`.

        Those whose new key is negative are dropped.
        """
        merged = Tally()
        merged._add(np.stack([keys, *self.entries()[1:]], axis=1, dtype=np.int64)[keys >= 0])
        return merged

    def entries(self) -> NDArray[np.int64]:
        """Four rows: the keys, rising, and the people, weight and most of each."""
        rows = self._rows()
        return np.ascontiguousarray(rows[np.argsort(rows[:, 0])].T)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (), self._rows()

    def __setstate__(self, rows: NDArray[np.int64]) -> None:
        self._add(rows)

    def _rows(self) -> NDArray[np.int64]:
        return self._table.compress(self._table[:, 0] >= 0, axis=0)

    def _add(self, rows: NDArray[np.int64]) -> None:
        while len(rows):
            done, self._used = _insert(self._table, self._used, np.require(rows, None, ["C", "W"]))
            if len(rows := rows[done:]):
                old, self._table = self._rows(), np.full((2 * len(self._table), 4), -1, np.int64)
                _insert(self._table, 0, old)


@kernel
def _insert(table: Ints, used: int, rows: Ints) -> tuple[int, int]:
    """Add rows to a hash table until it is two thirds full. Returns the rows taken and the slots used."""
    last = len(table) - 1
    for i in range(len(rows)):
        # The table's size goes into the hash: rows that come in another table's order would pile up.
        at = np.int64(mix(rows[i, 0] + last)) & last
        while table[at, 0] != rows[i, 0] and table[at, 0] >= 0:
            at = (at + 1) & last
        if table[at, 0] < 0:
            if 3 * used > 2 * last:
                return i, used
            table[at, 0], table[at, 1], table[at, 2] = rows[i, 0], 0, 0
            used += 1
        table[at, 1] += rows[i, 1]
        table[at, 2] += rows[i, 2]
        table[at, 3] = max(table[at, 3], rows[i, 3])
    return len(rows), used


def by_person(person: Ints, codes: Ints, weights: Ints | None) -> tuple[Ints, Ints, Ints]:
    """Each person's distinct codes, rising, and their weight. ``weights`` is per record of each person."""
    bits = int(codes.max(initial=0)).bit_length()
    if bits + int(person.max(initial=0)).bit_length() > 63:
        names, numbers = np.unique(codes, return_inverse=True)
        person, numbers, sums = by_person(person, numbers, weights)
        return person, names[numbers], sums
    packed = np.sort(person.astype(np.int64) << bits | codes)
    firsts = np.flatnonzero(np.r_[True, packed[1:] != packed[:-1]][: len(packed)])
    person, counts = packed[firsts] >> bits, np.diff(firsts, append=len(packed))
    return person, packed[firsts] & (1 << bits) - 1, counts * (UNIT if weights is None else weights[person])


def undominated(people: Ints, weight: Ints, most: Ints, min_people: int) -> Floats:
    """Weights in records, cut so that nobody gives over half of one. ``most`` may be an upper bound."""
    if min_people > 1:
        weight = np.minimum(weight, 2 * np.maximum(weight - most, (people - 1).clip(0) * UNIT))
    return weight / UNIT


def blurred(weights: Floats, min_people: int) -> NDArray[np.float32]:
    """Round pooled weights by up to 3%, so that taking one table from another does not leave a person.

    >>> blurred(np.array([1000.0, 1001.0]), 10).tolist()
    [992.0, 992.0]
    """
    if min_people > 1:
        fraction, exponent = np.frexp(weights)
        weights = np.ldexp(np.round(fraction * 2**_KEPT_BITS), exponent - _KEPT_BITS)
    return weights.astype(np.float32)
