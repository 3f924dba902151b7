"""Errors of synthetic sets, and the noise floor that they are judged by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np

from wherewalk.core.arrays import Bools
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.stats.distribution import Distribution
from wherewalk.validate.halves import EVERYONE, SPLITS
from wherewalk.validate.hourly import HOURS, HourlyMaps, Map, cells_apart
from wherewalk.validate.measures import (
    DAILY_RANGE,
    GAP,
    GYRATION,
    HOURLY_EMD,
    INDIVIDUAL,
    JUMP,
    PLACES,
    RECORDS,
)
from wherewalk.validate.summary import Summary

Distributions = dict[str, Distribution | None]

_MAX_REAL_CELLS = 30_000
_MAX_CELLS = 300_000
"""Past these in any hour, the EMD is taken on larger cells: its time grows faster than their number."""
_FLOOR_CELLS = 100_000
"""The floor's EMD averages as many splits at each hour as keep it within this many cells in all."""


@dataclass(frozen=True)
class Errors:
    """Distances between two sets of people, in metres, seconds or counts. None means too little data."""

    hourly_emd_m: float | None
    """The mean over the hours that have an EMD."""
    daily_range_m: float | None
    jump_m: float | None
    gyration_m: float | None
    places_a_day: float | None
    records_a_day: float | None
    gap_s: float | None
    commute_m: float | None
    emd_by_hour_m: list[float | None]

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _errors(pairs: Sequence[tuple[Distributions, Distributions]], by_hour_m: list[float | None]) -> Errors:
    def distance(a: Distribution | None, b: Distribution | None) -> float | None:
        return a.distance_to(b) if a and b else None

    means = {m.key: _mean(distance(a[m.key], b[m.key]) for a, b in pairs) for m in INDIVIDUAL}
    return Errors(hourly_emd_m=_mean(by_hour_m), **means, emd_by_hour_m=by_hour_m)


@dataclass(frozen=True)
class Scorer:
    """The real set, and the cells on which maps are compared with it."""

    real: Summary
    grid: Grid
    coarser: int
    executor: Executor

    @classmethod
    def of(cls, real: Summary, others: Sequence[Summary], grid: Grid, executor: Executor) -> Self:
        """Keep the grid's cells, unless some map uses too many of them."""

        def fits(maps: HourlyMaps, most: int) -> bool:
            return all(len(maps.at(hour, coarser=coarser).cells) <= most for hour in HOURS)

        coarser = 0
        while not (fits(real.hourly, _MAX_REAL_CELLS) and all(fits(o.hourly, _MAX_CELLS) for o in others)):
            coarser += 1
        return cls(real, Grid(grid.cell_m * 2**coarser, grid.depth - coarser), coarser, executor)

    def distributions(self, groups: Bools = EVERYONE) -> Distributions:
        """Of some real people. Where nobody has two records to measure between, anyone would score 0."""
        found = self.real.distributions(groups)
        for needed, measures in ((JUMP, (DAILY_RANGE, PLACES)), (GAP, (GYRATION, RECORDS))):
            if found[needed.key] is None:
                found |= dict.fromkeys(measure.key for measure in measures)
        return found

    def means(self, groups: Bools = EVERYONE) -> dict[str, float | None]:
        """The scale of each measure. For maps it is how far the records lie from their centre."""
        cells, counts = map(np.concatenate, zip(*(self._real_map(h, groups) for h in HOURS), strict=True))
        east, north = (axis - np.average(axis, weights=counts) for axis in self.grid.centres(cells))
        spread_m = float(np.average(np.hypot(east, north), weights=counts))
        return {HOURLY_EMD.key: spread_m} | {
            key: found.mean if found else None for key, found in self.distributions(groups).items()
        }

    def errors(self, other: Summary, name: str, groups: Bools = EVERYONE) -> Errors:
        """How far another set is from some of the real people."""
        maps = [(self._real_map(hour, groups), other.hourly.at(hour, coarser=self.coarser)) for hour in HOURS]
        return _errors([(self.distributions(groups), other.distributions())], self._emds_m(maps, name))

    def floor(self, splits: Bools = SPLITS) -> Errors:
        """One half of the real people against the other, averaged over the ``splits``.

        For large maps each hour takes only some of the splits, in turn, so their mean still rests on all.
        """
        cells = sum(len(self._real_map(hour).cells) for hour in HOURS)
        each = min(max(_FLOOR_CELLS // cells, 1), len(splits))
        turns = [(hour, splits[(hour * each + i) % len(splits)]) for hour in HOURS for i in range(each)]
        maps = [(self._real_map(hour, half), self._real_map(hour, ~half)) for hour, half in turns]
        emds_m = self._emds_m(maps, "the noise floor")
        by_hour_m = [_mean(emds_m[hour * each : (hour + 1) * each]) for hour in HOURS]
        return _errors([(self.distributions(half), self.distributions(~half)) for half in splits], by_hour_m)

    def _real_map(self, hour: int, groups: Bools = EVERYONE) -> Map:
        return self.real.hourly.at(hour, groups, self.coarser)

    def _emds_m(self, maps: list[tuple[Map, Map]], name: str) -> list[float | None]:
        apart = self.executor.map(cells_apart, maps, f"EMD of {name}")
        return [None if cells is None else cells * self.grid.cell_m for cells in apart]
