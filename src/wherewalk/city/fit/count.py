"""From records to counts. A part of the people gives counts, and the parts' counts add up."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.fit.classes import call_profiles, nearest
from wherewalk.city.fit.observe import Behaviour, Seen, observe
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import SHAPES
from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid, columns_and_rows
from wherewalk.core.records import Partition
from wherewalk.core.units import DAY_S
from wherewalk.formats.records.buckets import sample_hashes
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import SLOTS, Customs
from wherewalk.people.places import HOME, WORK, important_places
from wherewalk.stats.histograms import count_histogram
from wherewalk.stats.quadtree import count_map
from wherewalk.stats.tally import UNIT, Tally

Counts = dict[str, Tally]
Partitions = Sequence[Callable[[], Partition]]

MAPS = ("homes", "jobs", "visits", "finds", "hourly", "hourly_by_home")
"""``finds`` counts each person's first visit to a cell. ``hourly_by_home`` has a group per ward and slot."""

_PER_PERSON = ("homes", "jobs", "classes", "rate", "tick", "commute", "commute_by_home")
_PARTS_PER_TASK = 64


@dataclass(frozen=True)
class ContributionBounds:
    """The most records and days for which one person counts. A busier person's are weighed down to that.

    Maps, and tables of what people do in a given situation, hardly depend on who is weighed how. They have
    the cap ``shares``, which can be far lower.
    """

    records: int
    days: int
    shares: int

    def of(self, table: str) -> int:
        """The most observations that one person's weigh in a table: its sensitivity."""
        caps = dict.fromkeys(_PER_PERSON, 1) | {"spread": 2, "further": 2 * scales.FURTHER_PLACES}
        caps |= dict.fromkeys(("day_records", "range", "places"), self.days)
        caps |= dict.fromkeys(("week_records", "gyration"), -(-self.days // 7))
        caps |= dict.fromkeys(("gaps", "jumps"), self.records)
        caps |= dict.fromkeys(("finds", "turns", "novelty"), -(-self.shares // 4))
        return caps.get(table, self.shares)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What has to be settled before counting starts, because it is no sum."""

    coverage: Coverage
    customs: Customs
    live_days: Ints
    """The days on which the data set is not silent."""
    centres: Floats
    """The call-time classes."""
    caps: ContributionBounds | None
    wards: Ints | None = None
    """The home region of each cell, or -1, for the hourly maps that are conditioned on home."""
    ward_share: float = 1.0
    """The share of people, by lot, that those maps are counted from."""
    behaviour_share: float = 1.0
    """The share that tables of behaviour are counted from. Other maps, and commutes, take everyone."""
    every_level: bool = True
    """Whether maps count people at every level of the quadtree, which only pooling needs."""

    @property
    def grid(self) -> Grid:
        """The grid of the maps."""
        return self.coverage.grid

    def __call__(self, parts: Partitions) -> Counts:
        """Count some parts."""
        counts: Counts = defaultdict(Tally)
        for load in parts:
            for table, (person, group, at) in self._observations(load()):
                weights = None
                if self.caps:
                    weights = np.minimum(UNIT, self.caps.of(table) * UNIT // np.bincount(person).clip(1))
                if table in MAPS:
                    count_map(counts[table], self.grid, person, at, group, weights, self.every_level)
                else:
                    shape = SHAPES[table.removesuffix("_by_home")]
                    count_histogram(counts[table], shape, person, group, at, weights)
        return counts

    def _observations(self, part: Partition) -> Iterator[tuple[str, Seen]]:
        slots, cells = self.customs.slots(part.local_s), self.coverage.cells(part)
        sizes, lots = np.diff(part.starts), sample_hashes(part.keys)
        person, sampled = np.repeat(np.arange(len(sizes)), sizes), lots < self.behaviour_share
        rows = important_places(
            part, self.customs, 2 + scales.FURTHER_PLACES * bool(sampled.any()), slots
        ).row
        # A place counts in the cell of its most used position: the cluster's centre may be an empty cell.
        places = np.where(rows < 0, -1, cells[rows])
        yield from _home_and_work(places)
        yield "visits", Seen(person, 0, cells)
        yield "hourly", Seen(person, slots, cells)
        if self.wards is not None:
            ward = np.where(lots < self.ward_share, self.wards[places[:, HOME]], -1)
            if len(own := np.flatnonzero(np.repeat(ward >= 0, sizes))):
                yield "hourly_by_home", Seen(person[own], ward[person[own]] * SLOTS + slots[own], cells[own])
        if sampled.any():
            rows, own = rows[sampled, :2], np.repeat(sampled, sizes)
            anchors = np.where(rows[..., None] < 0, np.nan, np.dstack([part.x_m[rows], part.y_m[rows]]))
            seen = observe(
                part := part.people(sampled), slots[own], anchors, self.grid, self.customs, self.live_days
            )
            yield from seen.tables.items()
            yield from self._calls(part, seen)
            yield "further", _further(places[sampled])
            finds = np.flatnonzero(seen.move == scales.NEW)
            yield "finds", Seen(seen.person[finds], 0, cells[own][finds])

    def _calls(self, part: Partition, seen: Behaviour) -> Iterator[tuple[str, Seen]]:
        everyone, second = np.arange(len(part.keys)), (part.local_s % DAY_S).astype(np.int32)
        kind = nearest(call_profiles(seen.person, seen.slot, len(everyone)), self.centres)
        yield "classes", Seen(everyone, kind, 0 * everyone)
        yield "minutes", Seen(seen.person, 2 * kind[seen.person] + (seen.slot >= 24), second // 60)
        step = np.gcd.reduceat(second % 3600, part.starts[:-1])
        tick = np.where(step[:, None] % scales.TICKS_S == 0, np.arange(len(scales.TICKS_S)), 0).max(axis=1)
        yield "tick", Seen(everyone, tick, 0 * everyone)

        person, day, records = _every_day(part, seen, self.live_days)
        yield (
            "day_records",
            Seen(person, self.customs.is_off(day), scales.bin_of(scales.COUNT_EDGES, records)),
        )
        days, total, squares = (np.bincount(person, w, len(everyone)) for w in (None, records, records**2))
        some = np.flatnonzero(total)
        mean = total[some] / days[some]
        spread = np.sqrt((squares[some] / days[some] - mean**2).clip(0)) / mean
        rate = scales.bin_of(scales.RATE_EDGES, mean)
        yield "rate", Seen(some, 0, rate)
        yield (
            "spread",
            _overall_and_by(Seen(some, 1 + rate // 8, scales.bin_of(scales.SPREAD_EDGES, spread)), 0),
        )


def _every_day(part: Partition, seen: Behaviour, live_days: Ints) -> tuple[Ints, Ints, Ints]:
    """Person, day and number of records, for each live day on which a person was in the study.

    That is from their first record to their last, and out to an end of the study that is under a week away.
    """
    day = part.local_s[seen.days.starts[:-1]] // DAY_S
    first = np.searchsorted(live_days, part.local_s[part.starts[:-1]] // DAY_S)
    stop = np.searchsorted(live_days, part.local_s[part.starts[1:] - 1] // DAY_S, "right")
    first[first < 7], stop[stop > len(live_days) - 7] = 0, len(live_days)
    spans = stop - first
    offset = starts_of(spans)[:-1] - first
    person = np.repeat(np.arange(len(spans)), spans)
    records, live = np.zeros(len(person), np.int64), np.isin(day, live_days)
    records[(offset[seen.days.person] + np.searchsorted(live_days, day))[live]] = seen.days.sizes[live]
    return person, live_days[np.arange(len(person)) - offset[person]], records


def _points(cells: Ints) -> tuple[NDArray[np.complex128], Ints]:
    """Places as points on the grid, and commute bins. ``cells[person, place]`` is -1 where there is none."""
    column, row = columns_and_rows(cells)
    points = np.where(cells < 0, np.nan, column + 1j * row)
    return points, scales.ring_bins(np.abs(points[:, WORK] - points[:, HOME]))


def _home_and_work(cells: Ints) -> Iterator[tuple[str, Seen]]:
    everyone, workers, commute = np.arange(len(cells)), np.flatnonzero(cells[:, WORK] >= 0), _points(cells)[1]
    yield "homes", Seen(everyone, 0, cells[:, HOME])
    yield "jobs", Seen(workers, 0, cells[workers, WORK])
    yield "commute", Seen(everyone, 0, commute)
    yield "commute_by_home", Seen(everyone, cells[:, HOME], commute)


def _further(cells: Ints) -> Seen:
    """WHERE's AverageDistance: how far each further place lies from those before it, given the commute."""
    everyone, (points, commute) = np.arange(len(cells)), _points(cells)
    further = []
    for number in range(scales.FURTHER_PLACES):
        so_far = everyone if number == 0 else np.flatnonzero(cells[:, number + 1] >= 0)
        distances = np.abs(points[so_far, : number + 2] - points[so_far, number + 2, None])
        with np.errstate(invalid="ignore"):
            mean = np.nansum(distances, axis=1) / (~np.isnan(distances)).sum(axis=1)
        overall = number * (1 + scales.RING_CLASSES)
        by_commute = overall + 1 + scales.ring_class(commute[so_far])
        further.append(_overall_and_by(Seen(so_far, by_commute, scales.ring_bins(mean)), overall))
    return Seen(*map(np.concatenate, zip(*further, strict=True)))


def _overall_and_by(seen: Seen, overall: int) -> Seen:
    """Count observations in their own group, and again in the one that sparse groups fall back on."""
    return Seen(
        np.tile(seen.person, 2), np.r_[seen.group, np.full(len(seen.at), overall)], np.tile(seen.at, 2)
    )


def count(plan: Callable[[Partitions], Counts], parts: Partitions, executor: Executor, label: str) -> Counts:
    """Count all the parts, a few to a task."""
    size = min(len(parts) // (3 * executor.threads) + 1, _PARTS_PER_TASK)
    total: Counts = defaultdict(Tally)
    for counts in executor.map(plan, [parts[i : i + size] for i in range(0, len(parts), size)], label):
        for table, tally in counts.items():
            total[table] += tally
    return total
