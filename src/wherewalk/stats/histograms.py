"""Histograms in which every entry rests on enough people: sparse bins are pooled with their neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.jit import kernel
from wherewalk.stats.tally import UNIT, Tally, blurred, by_person, ceiling

_TAIL_DECAY = 0.6


@dataclass(frozen=True)
class Shape:
    """A table has ``groups`` histograms of ``bins`` ordered bins. With a ``tail``, the last bins are rare."""

    groups: int
    bins: int
    tail: bool = True


def count_histogram(
    tally: Tally,
    shape: Shape,
    person: Ints,
    group: Ints | Bools | int,
    bins: Ints,
    weights: Ints | None = None,
) -> None:
    """Add the observations of whole people to a tally.

    The key also holds the bin before, among those that the person has in the group. People in a run of bins
    are then those with an entry in it, less those whose entry before is in it too.
    """
    person, codes, sums = by_person(person, np.asarray(group, np.int64) * shape.bins + bins, weights)
    follows = np.r_[False, (person[1:] == person[:-1]) & (np.diff(codes // shape.bins) == 0)][: len(codes)]
    before = np.where(follows, np.roll(codes, 1) % shape.bins, shape.bins)
    tally.add(codes * (shape.bins + 1) + before, sums)


def regrouped(tally: Tally, shape: Shape, new_group: Ints) -> Tally:
    """Merge groups that hold different people, such as those who live in different cells."""
    group, within = np.divmod(tally.entries()[0], shape.bins * (shape.bins + 1))
    return tally.rekeyed(new_group[group].astype(np.int64) * shape.bins * (shape.bins + 1) + within)


def exact_counts(tally: Tally, shape: Shape) -> NDArray[np.int64]:
    """The weight in each bin, as ``[group, bin]``."""
    keys, _, weight, _ = tally.entries()
    counts = np.zeros(shape.groups * shape.bins, np.int64)
    np.add.at(counts, keys // (shape.bins + 1), weight)
    return counts.reshape(shape.groups, shape.bins)


@dataclass(frozen=True)
class Histogram:
    """Entry ``i`` covers the bins ``spans[i, 1]`` to ``spans[i, 2]`` of group ``spans[i, 0]``."""

    shape: Shape
    spans: NDArray[np.int32]
    weights: NDArray[np.float32]

    @classmethod
    def of_bins(cls, shape: Shape, weights: Floats) -> Self:
        """A table with one entry for each ``[group, bin]`` that has weight."""
        group, at = np.nonzero(weights)
        return cls(shape, np.c_[group, at, at].astype(np.int32), weights[group, at].astype(np.float32))

    def gapless(self) -> Self:
        """Each entry stretched up to the next one, over the sparse bins whose weight it may have taken."""
        order = np.lexsort((self.spans[:, 1], self.spans[:, 0]))
        spans = self.spans[order]
        spans[:, 2] = self.shape.bins - 1
        spans[:-1, 2] = np.where(spans[1:, 0] == spans[:-1, 0], spans[1:, 1] - 1, spans[:-1, 2])
        return replace(self, spans=spans, weights=self.weights[order])

    def dense(self, prior: Floats | None = None) -> NDArray[np.float64]:
        """A weight for each ``[group, bin]``. An entry is spread in proportion to a ``prior`` for each bin.

        With no prior it is spread evenly, except that an entry that reaches the end of a tail falls off.
        """
        group, first, last = self.spans.T.astype(np.int64)
        entry = np.repeat(np.arange(len(group)), last - first + 1)
        step = np.arange(len(entry)) - np.searchsorted(entry, entry)
        at = first[entry] + step
        share = np.ones(len(at))
        if self.shape.tail:
            share = np.where(last[entry] == self.shape.bins - 1, _TAIL_DECAY**step * (step < 12), 1)
        if prior is not None:
            known = np.broadcast_to(prior, (self.shape.groups, self.shape.bins))[group[entry], at]
            share = np.where(np.bincount(entry, known)[entry] > 0, known, share)
        dense = np.zeros((self.shape.groups, self.shape.bins))
        dense[group[entry], at] = share * (self.weights / np.bincount(entry, share))[entry]
        return dense


def pool(tally: Tally, shape: Shape, min_people: int) -> Histogram:
    """Pool each group from its last bin down, closing an entry as soon as it has enough people.

    A bin that has enough alone stands alone, and takes the weight of the too few above it; so no entry ends
    at one person's value. A group with too few people in all is left out.
    """
    found = _pools(tally.entries(), shape.bins, min_people)
    people, weight, most = found[:, 3:].T
    weights = blurred(
        np.minimum(weight / UNIT, ceiling(people, weight, most) if min_people > 1 else np.inf), min_people
    )
    return Histogram(shape, found[:, :3].astype(np.int32), weights)


@kernel
def _pools(entries: Ints, bins: int, min_people: int) -> Ints:
    """Rows of group, first bin, last bin, people, weight, and a bound on the most from one person."""
    found = np.zeros((entries.shape[1], 6), np.int64)
    counted = np.zeros(bins + 1, np.int64)  # people already in the open entry, by their next bin down
    count, i = 0, entries.shape[1] - 1
    while i >= 0:
        group, top = entries[0, i] // (bins + 1) // bins, bins - 1
        people = weight = most = 0
        while i >= 0 and entries[0, i] // (bins + 1) // bins == group:
            code = entries[0, i] // (bins + 1)
            at, alone, bin_most = code % bins, 0, 0
            while i >= 0 and entries[0, i] // (bins + 1) == code:
                counted[entries[0, i] % (bins + 1)] += entries[1, i]
                alone, weight, bin_most = (
                    alone + entries[1, i],
                    weight + entries[2, i],
                    max(bin_most, entries[3, i]),
                )
                i -= 1
            people, most = people + alone - counted[at], most + bin_most
            counted[at] = 0
            if people >= min_people:
                found[count, 0], found[count, 1], found[count, 2] = (
                    group,
                    at,
                    at if alone >= min_people else top,
                )
                found[count, 3], found[count, 4], found[count, 5] = people, weight, most
                count, top = count + 1, at - 1
                people = weight = most = 0
                counted[:] = 0
        if top < bins - 1:
            found[count - 1, 4] += weight
            found[count - 1, 5] += most
        counted[:] = 0
    return found[:count]
