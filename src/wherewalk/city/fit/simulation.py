"""Simulating a few thousand people and observing them as the real ones were, for calibration."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wherewalk.city.fit.observe import Seen, observe
from wherewalk.city.generate.population import draw_people, draws_of
from wherewalk.city.generate.routine import Roaming, busy_class, commuter_class
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.generate.times import Calendar, Timing
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import SHAPES
from wherewalk.city.model.city import Routine
from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition
from wherewalk.people.customs import SLOTS, Customs
from wherewalk.stats.histograms import Shape

_CHUNKS = 4
"""Fixed, not the number of threads, so that a model does not depend on that."""
_MONDAY = 4
_BY_RECORD = ("gaps", "jumps", "roles", "stays", "moves", "turns", "novelty", "hourly")


@dataclass(frozen=True)
class Trial:
    """What simulated people did: ``counts`` by table, and ``days``, which has a row for each active day.

    A day has its classes (``commuter``, ``keen``, ``off``, ``busy``), the levels of its person (``own``) and
    of itself (``today``), its ``records``, whether it ``opens_week``, and the bins of its ``range``, its
    ``places`` and its week's ``gyration``, or -1.
    """

    counts: dict[str, Floats]
    days: dict[str, Ints]
    jumps: Ints
    """The bins of the days' jumps, end to end. A day has one fewer than ``records``."""


class Simulator:
    """Runs trials in one city, whose map ``zones`` is settled."""

    def __init__(self, surfaces: Surfaces, executor: Executor) -> None:
        city = surfaces.city
        self._surfaces, self._executor, self._finds = surfaces, executor, surfaces.dense("finds")
        self._draws = draws_of(surfaces, surfaces.dense("jobs") * surfaces.factors("job_factors"), 2)
        self._executorless = self._draws.workless
        self.zones = len(city.maps["zones"].keys) + 1
        self.zone_of = city.maps["zones"].labels() % self.zones

        people, days = float(city.tables["rate"].weights.sum()), city.tables["day_records"].dense()
        a_day = max(np.average(scales.middles(scales.COUNT_EDGES), weights=days.sum(axis=0)), 0.015)
        records, seen_days = np.clip(20 * people, 300_000, 600_000), days.sum() / people
        self._calendar = _calendar(
            city.customs, seen_days, days[1].sum() / days.sum(), records / 1000 / a_day
        )
        longer, ledger = len(self._calendar.days) / seen_days, city.notes.get("budget", [])
        self._caps = {
            one["table"]: one["sensitivity"] * longer for one in ledger if one["table"] in _BY_RECORD
        }
        self._people = np.clip(records / a_day / len(self._calendar.days), 200, 100_000)

    def __call__(self, routine: Routine, appeal: Floats, seed: int, size: float) -> Trial:
        """One trial, ``size`` times as large as usual. ``appeal`` is a factor for each zone."""
        timing = Timing(replace(self._surfaces.city, routine=routine), self._executorless, bursty=True)
        roaming = Roaming(self._surfaces, routine, self._finds * appeal[self.zone_of])
        chunks = np.array_split(np.arange(int(size * self._people)), _CHUNKS)
        trials = list(self._executor.map(partial(self._chunk, timing, roaming, seed), chunks, here=True))
        return Trial(
            {name: np.sum([trial.counts[name] for trial in trials], axis=0) for name in trials[0].counts},
            {name: np.concatenate([trial.days[name] for trial in trials]) for name in trials[0].days},
            np.concatenate([trial.jumps for trial in trials]),
        )

    def _chunk(self, timing: Timing, roaming: Roaming, seed: int, numbers: Ints) -> Trial:
        city, calendar = self._surfaces.city, self._calendar
        people = draw_people(self._draws, self._surfaces.sites, numbers.astype(np.int64), 2, seed)
        schedule = timing(people, calendar, seed)
        visits, levels = roaming.with_levels(people, schedule, calendar, seed)
        x_m, y_m = (np.ascontiguousarray(axis, np.float32)[visits.at] for axis in visits.points_m.T)
        active = np.diff(schedule.starts) > 0
        starts = starts_of(np.diff(schedule.starts)[active])
        part = Partition(people.numbers[active], starts, schedule.utc_s, schedule.local_s, x_m, y_m)
        slots, anchors = city.customs.slots(part.local_s), people.points_m[active].astype(np.float32)
        seen = observe(part, slots, anchors, city.grid, city.customs, calendar.days)

        zones = Seen(seen.person, slots, self.zone_of[city.grid.cells(x_m, y_m)])
        counts = {name: self._count(name, SHAPES[name], one) for name, one in seen.tables.items()}
        counts["zones"] = self._count("hourly", Shape(SLOTS, self.zones), zones)
        (person, day), firsts = np.nonzero(schedule.counts), seen.days.starts[:-1]
        week = np.searchsorted(seen.weeks[:, 0], firsts, "right") - 1
        days = {
            "commuter": commuter_class(people)[person],
            "keen": schedule.keen[person],
            "off": calendar.off[day].astype(np.int64),
            "opens_week": firsts == seen.weeks[week, 0],
            "records": seen.days.sizes,
            "busy": busy_class(seen.days.sizes),
            "own": levels[person, -1],
            "today": levels[person, day],
            "range": seen.tables["range"].at,
            "places": seen.tables["places"].at,
            "gyration": np.where(firsts < seen.weeks[week, 1], seen.tables["gyration"].at[week], -1),
        }
        return Trial(counts, days, seen.tables["jumps"].at)

    def _count(self, table: str, shape: Shape, seen: Seen) -> Floats:
        """Count observations, weighing busy people down as a private fit weighed the real ones."""
        weights = None
        if cap := self._caps.get(table):
            weights = (cap / np.bincount(seen.person).clip(cap))[seen.person]
        codes = np.asarray(seen.group, np.int64) * shape.bins + seen.at
        return (
            np.bincount(codes, weights, shape.groups * shape.bins).reshape(-1, shape.bins).astype(np.float64)
        )


def _calendar(customs: Customs, seen_days: float, off_share: float, affordable_days: float) -> Calendar:
    """About as many days as a real person was seen for: gaps, gyration and known places depend on that."""
    if seen_days < 5.5:  # and about as many days off among them
        choices = (Calendar.of(None, customs, _MONDAY + day, max(round(seen_days), 1)) for day in range(7))
        return min(choices, key=lambda calendar: abs(calendar.off.mean() - off_share))
    # A first week starts at home with no place known and is not typical, so there are two at least.
    weeks = max(min(round(seen_days / 7), int(affordable_days / 7), 26), 2)
    return Calendar.of(None, customs, _MONDAY, 7 * weeks)
