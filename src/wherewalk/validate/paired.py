"""Baseline against scenario. With one seed both hold the same people, so each is their own control."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.core.records import Partition, Records
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.customs import Customs
from wherewalk.people.metrics import Metrics
from wherewalk.validate.counts import Counts
from wherewalk.validate.measures import DAILY_RANGE, PLACES, RECORDS, Measure

DISTANCE = Measure("distance_a_day_m", "Distance a day", "length", "the sum of a day's jumps")
SPREAD = Measure(
    "gyration_m", "Gyration over the whole run", "length", "how widely all of a person's records are spread"
)
PAIRED = (DAILY_RANGE, DISTANCE, SPREAD, PLACES, RECORDS)

_Z = NormalDist().inv_cdf(0.975)
_SAME_RUN = ("seed", "method", "start", "days", "people")


def is_scenario_of(baseline: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two tables' metadata say that they come from one model under different scenarios."""
    same_model = "baseline" in baseline and baseline["baseline"] == other.get("baseline")
    return same_model and baseline.get("scenario") != other.get("scenario")


@dataclass(frozen=True)
class Difference:
    """The ``mean`` of scenario less baseline over people, with its 95% interval from ``low`` to ``high``."""

    baseline: float
    scenario: float
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, before: Floats, after: Floats) -> Self | None:
        """From each person's two values. Fewer than two people give no interval, and so nothing."""
        if len(before) < 2:
            return None
        change = after - before
        mean, margin = float(change.mean()), _Z * float(change.std(ddof=1)) / len(change) ** 0.5
        return cls(float(before.mean()), float(after.mean()), mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class CityTotals:
    """Of everybody in a set. A trip is a day's two consecutive records in different cells."""

    people: int
    trips_a_day: float
    distance_a_day_m: float
    peak_hour: int
    """The hour in which most trips end."""
    peak_trips_a_day: float


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What a scenario does. ``differences`` are over the ``people`` who have records in both sets."""

    name: str
    changes: list[str]
    people: int
    people_changed: int
    only_in_baseline: int
    only_in_scenario: int
    differences: dict[str, Difference | None]
    baseline_totals: CityTotals
    scenario_totals: CityTotals
    grid: Grid = field(repr=False)
    maps: Floats = field(repr=False)
    """``[baseline or scenario, work hours or home hours, cell]``: records."""

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        plain = {name: value for name, value in vars(self).items() if name not in ("grid", "maps")}
        return plain | {
            "differences": {key: one and asdict(one) for key, one in self.differences.items()},
            "baseline_totals": asdict(self.baseline_totals),
            "scenario_totals": asdict(self.scenario_totals),
        }


@dataclass(frozen=True)
class PairedSample:
    """One set, person by person: a checksum of their records, and ``values[measure, person]``."""

    keys: Ints
    checksums: NDArray[np.uint64]
    values: Floats
    totals: CityTotals
    grid: Grid
    maps: Floats

    @classmethod
    def of(cls, records: Records, grid: Grid, customs: Customs, executor: Executor) -> Self:
        """Measure everybody. A daily measure is a person's mean over their days with records."""
        parts = []
        maps = np.zeros((2, grid.side**2))
        for part, cells in executor.map(partial(_measured, grid, customs), records.parts, "Pairing people"):
            parts.append(part)
            for by_cell, own in zip(maps, cells, strict=True):
                by_cell[own.values] += own.counts
        days = records.metadata.get("days") or len(records.reading.days)
        trips = np.sum([part.trips_by_hour for part in parts], axis=0) / days
        totals = CityTotals(
            people=records.reading.people,
            trips_a_day=float(trips.sum()),
            distance_a_day_m=math.fsum(part.distance_m for part in parts) / days,
            peak_hour=int(trips.argmax()),
            peak_trips_a_day=float(trips.max()),
        )
        return cls(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.checksums for part in parts]),
            np.hstack([part.values for part in parts]),
            totals,
            grid,
            maps,
        )

    def effect_of(self, scenario: "PairedSample", name: str, changes: list[str]) -> Effect:
        """How another set differs from this one."""
        both, ours, theirs = np.intersect1d(self.keys, scenario.keys, assume_unique=True, return_indices=True)
        pairs = zip(PAIRED, self.values[:, ours], scenario.values[:, theirs], strict=True)
        return Effect(
            name=name,
            changes=changes,
            people=len(both),
            people_changed=int(np.count_nonzero(self.checksums[ours] != scenario.checksums[theirs])),
            only_in_baseline=len(self.keys) - len(both),
            only_in_scenario=len(scenario.keys) - len(both),
            differences={measure.key: Difference.of(before, after) for measure, before, after in pairs},
            baseline_totals=self.totals,
            scenario_totals=scenario.totals,
            grid=self.grid,
            maps=np.array([self.maps, scenario.maps]),
        )


class Pairing:
    """A baseline, and what each scenario of it that is added does."""

    def __init__(self, baseline: Records, grid: Grid, customs: Customs, executor: Executor) -> None:
        self._metadata = baseline.metadata
        self._sample = partial(PairedSample.of, grid=grid, customs=customs, executor=executor)
        self._baseline = self._sample(baseline)
        self.effects: list[Effect] = []
        self.unpaired: dict[str, list[str]] = {}

    def add(self, records: Records) -> None:
        """Pair a set with the baseline, if it is a scenario of it and was generated in the same way."""
        if not is_scenario_of(self._metadata, records.metadata):
            return
        name = records.reading.name
        differing = [f"--{key}" for key in _SAME_RUN if self._metadata.get(key) != records.metadata.get(key)]
        if differing:
            self.unpaired[name] = differing
        else:
            changes = list(map(str, records.metadata.get("scenario", ())))
            self.effects.append(self._baseline.effect_of(self._sample(records), name, changes))


class _Measured(NamedTuple):
    keys: Ints
    checksums: NDArray[np.uint64]
    values: Floats
    trips_by_hour: Ints
    distance_m: float


def _measured(grid: Grid, customs: Customs, load: Callable[[], Partition]) -> tuple[_Measured, list[Counts]]:
    """One partition's people, and its records by cell in work hours and in home hours."""
    part = load()
    metrics = Metrics(part)
    measured = {
        DAILY_RANGE: metrics.daily_range_m(),
        DISTANCE: metrics.distance_a_day_m(),
        SPREAD: metrics.total_gyration_m(),
        PLACES: metrics.places_a_day(grid),
        RECORDS: metrics.records_a_day(),
    }
    values = np.array([measured[measure].means(len(part.keys)) for measure in PAIRED])
    cells = grid.cells(part.x_m, part.y_m)
    slots = customs.slots(part.local_s)
    places = part.x_m.view(np.uint32).astype(np.uint64) << np.uint64(32) | part.y_m.view(np.uint32)
    checksums = np.add.reduceat(places * (2 * part.utc_s + 1).astype(np.uint64), part.starts[:-1])
    maps = [
        Counts(*np.unique(cells[own[slots]], return_counts=True))
        for own in (customs.work_slots(), customs.home_slots())
    ]
    arrives = np.diff(cells, prepend=0) != 0
    arrives[metrics.days.firsts] = False
    trips_by_hour = np.bincount(part.local_s[arrives] % DAY_S // HOUR_S, minlength=24)
    distance_m = float(measured[DISTANCE].values.sum())
    return _Measured(part.keys, checksums, values, trips_by_hour, distance_m), maps
