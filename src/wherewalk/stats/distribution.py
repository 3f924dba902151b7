"""Distributions kept as fine histograms, which add up over parts of the people and never grow.

A bin is at most 0.2% wide and remembers the mean of its values. So the Wasserstein distance is exact but for
the bins inside which two cumulative curves cross, and whole numbers up to 1,000 are kept as they are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.stats.empirical import ecdf, quantiles, wasserstein_distance

_FRACTION_BITS = 9
_OCTAVES = 22  # up to 4,000 km, or 48 days
_BINS = _OCTAVES << _FRACTION_BITS
_STEPS = 1000  # sums are kept in whole thousandths, so that the order of adding cannot matter


def histograms(values: Floats | Ints, group: Ints, groups: int) -> NDArray[np.int64]:
    """``[group, 0]`` counts the values in each bin, and ``[group, 1]`` sums them."""
    # The leading bits of a float are its logarithm, near enough.
    bits = (values + 1).astype(np.float32).view(np.int32) - np.float32(1).view(np.int32)
    bins = (bits >> 23 - _FRACTION_BITS).clip(0, _BINS - 1) + group.astype(np.int64) * _BINS
    columns = (np.bincount(bins, w, groups * _BINS) for w in (None, np.rint(values * np.float64(_STEPS))))
    return np.stack([column.astype(np.int64).reshape(groups, _BINS) for column in columns], axis=1)


@dataclass(frozen=True)
class Distribution:
    """Rising ``values``, and how many were seen at each. There is at least one."""

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, histogram: Ints) -> Self | None:
        """From one group's row of `histograms`, unless it is empty."""
        counts, sums = histogram[:, histogram[0] > 0]
        return cls(sums / counts / _STEPS, counts) if len(counts) else None

    @property
    def mean(self) -> float:
        """The mean of the values."""
        return float(np.average(self.values, weights=self.counts))

    def percentiles(self, percents: ArrayLike) -> Floats:
        """As NumPy's, which interpolates between neighbouring values."""
        return quantiles(self.values, np.asarray(percents) / 100, self.counts)

    def share_up_to(self, values: Floats) -> Floats:
        """The cumulative distribution."""
        return ecdf(self.values, values, self.counts)

    def distance_to(self, other: "Distribution") -> float:
        """The Wasserstein distance: the area between the two cumulative curves."""
        return wasserstein_distance(self.values, other.values, self.counts, other.counts)


@dataclass
class Histograms:
    """The `histograms` of several measures, by name."""

    by_name: dict[str, Ints]

    @classmethod
    def of(cls, observed: Mapping[str, tuple[Floats | Ints, Ints]], groups: int) -> Self:
        """From each measure's values, and the group of each value."""
        return cls({name: histograms(values, group, groups) for name, (values, group) in observed.items()})

    def __iadd__(self, other: "Histograms") -> Self:
        for name, counts in other.by_name.items():
            self.by_name[name] = self.by_name[name] + counts  # what a cluster sends may be read-only
        return self

    def counts(self, name: str, groups: Bools) -> Ints:
        """How many values some groups have in each bin."""
        return np.asarray(self._over(name, groups)[0])

    def distributions(self, groups: Bools) -> dict[str, Distribution | None]:
        """Each measure, over some groups."""
        return {name: Distribution.of(self._over(name, groups)) for name in self.by_name}

    def pooled(self, name: str, groups: Bools, people: "Histograms", min_people: int) -> Distribution | None:
        """Microaggregation: join bins into steps with enough ``people``, and put each step at its mean."""
        running = np.cumsum(people.counts(name, groups))
        starts = [0]
        before = 0
        while running[-1] >= before + min_people:
            starts.append(int(np.searchsorted(running, before + min_people)) + 1)
            before = running[starts[-1] - 1]
        # What follows the last full step is too little for one, and joins it.
        steps = starts[:-1]
        return Distribution.of(np.add.reduceat(self._over(name, groups), steps, axis=1)) if steps else None

    def _over(self, name: str, groups: Bools) -> Ints:
        by_group = self.by_name[name]
        return np.asarray(by_group[groups[: len(by_group)]].sum(axis=0))
