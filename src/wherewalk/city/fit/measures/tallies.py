"""What is counted in each fortnight. ``routine`` is tuned until the ratios of these sums are the real ones.

A distribution is counted as its survival function, averaged between knots. That is smooth in the values, and
the Wasserstein distance between two is the sum of their differences times the knots' spacing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.fit.measures.fortnights import FORTNIGHT, Fortnights
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.jit import inlined, kernel
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.customs import SLOTS
from wherewalk.people.motion import LONGEST_GAP_S

LENGTH_KNOTS_M = 1000 * np.array(
    [0, 0.125, 0.3, 0.6, 1, 1.6, 2.4, 3.6, 5.4, 8, 12, 18, 27, 40, 60, 90, 200], np.float32
)
COUNT_KNOTS = np.array([1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 48, 70, 110, 200, 400, 1500], np.float32)
GAP_KNOTS_S = 60 * np.array(
    [0, 0.3, 1, 3, 10, 30, 45, 60, 120, 240, 480, 840, 1440, 2160, 3600, 5760, 10_080], np.float32
)
SEGMENTS = 16
AWAY_M = 2000
SHORTEST_WEEK = 5
"""A week counts if a person takes part on this many of its days."""


class Ratio(NamedTuple):
    """Some sums, each over the count ``per``. Those of one ``group`` share a query."""

    group: str
    per: str
    tolerance: float
    """The error, as a share of the mean, that calibration counts as one unit of loss."""
    scale: Floats
    """How much of the query's budget each sum gets: its noise is in inverse proportion."""
    typical: Floats
    """A guess at the ratios, from no data."""
    knots: Floats = np.zeros(0)
    """Those of a distribution."""

    @property
    def size(self) -> int:
        """The number of sums."""
        return len(self.scale)


def _lengths(group: str, per: str, tolerance: float, median_m: float, weight: float = 1) -> Ratio:
    scale = weight * np.sqrt(np.diff(LENGTH_KNOTS_M).clip(max=25_000) / 4000 + 0.1)
    return Ratio(
        group, per, tolerance, scale, 0.7 / (1 + (LENGTH_KNOTS_M[1:] / median_m) ** 1.5), LENGTH_KNOTS_M
    )


def _counts(tolerance: float) -> Ratio:
    scale = np.sqrt(np.diff(COUNT_KNOTS).clip(max=40) / 6 + 0.5)
    return Ratio("volume", "days", tolerance, scale, 1 / (1 + (COUNT_KNOTS[1:] / 6) ** 2), COUNT_KNOTS)


def _shares(size: int, tolerance: float, total: float = 1) -> Ratio:
    return Ratio(
        "timetable", "records", tolerance, np.full(size, 0.8 * size**0.5), np.full(size, total / size)
    )


def _single(group: str, per: str, tolerance: float, scale: float, typical: float) -> Ratio:
    return Ratio(group, per, tolerance, np.array([scale]), np.array([typical]))


COUNTS = ("records", "jumps", "gaps", "days", "days_present", "weeks", "portraits", "hour_pairs", "day_pairs")
RATIOS = {
    "range": _lengths("lengths", "days", 0.002, 5000),
    "range_off": _lengths("lengths", "days", 0.004, 1000, 0.6),
    "gyration": _lengths("lengths", "weeks", 0.002, 4000),
    "jump": _lengths("jumps", "jumps", 0.002, 2000),
    "quick_jump": _lengths("jumps", "jumps", 0.008, 700, 0.6),
    "places": _counts(0.002),
    "day_records": _counts(0.002),
    "active": _single("volume", "days_present", 0.003, 3, 0.7),
    "gap": Ratio(
        "timetable", "gaps", 0.005, np.geomspace(0.4, 1.6, SEGMENTS), np.linspace(1, 0, SEGMENTS), GAP_KNOTS_S
    ),
    "slots": _shares(SLOTS, np.inf),
    "weekdays": _shares(7, np.inf),
    "away": _shares(SLOTS, 0.035, 0.5),
    "moves": _shares(SLOTS // 2, 0.05, 0.2),
    "same_hour": _single("habits", "hour_pairs", 0.006, 2.5, 0.3),
    "overlap": _single("habits", "day_pairs", 0.006, 4, 0.2),
    "regular": _single("habits", "portraits", 0.0022, 1.2, 1.5),
}
MEASURES = ("range", "jump", "gyration", "places", "day_records", "gap")
"""The distributions by which a calibration is judged."""
TALLY = np.dtype(
    [(name, np.float32) for name in COUNTS]
    + [(name, np.float32, (one.size,)) for name, one in RATIOS.items()]
)
WIDTH = TALLY.itemsize // 4


def columns_of(name: str) -> slice:
    """Where a count or a ratio's sums lie in a row of tallies."""
    kind, offset = TALLY.fields[name][:2]  # type: ignore[index]
    return slice(offset // 4, (offset + kind.itemsize) // 4)


PER = np.r_[
    np.arange(len(COUNTS)), [COUNTS.index(one.per) for one in RATIOS.values() for _ in range(one.size)]
]
"""For each column, that of the count which it is divided by."""


def records_a_day(ratios: Floats) -> float:
    """The mean that some ratios come to, with idle days counted."""
    survival, active = (ratios[columns_of(name)].clip(0, 1) for name in ("day_records", "active"))
    return float((1 + survival @ np.diff(COUNT_KNOTS)) * max(active[0], 0.001))


class Visited(NamedTuple):
    """What the measures of a fortnight start from."""

    place: Ints
    """``[row]``: the fortnight's cells, numbered from 0 in order of their first visit."""
    home_row: Ints
    """``[fortnight]``: a row in the cell with most records in home hours."""
    day_range_m: Floats
    """``[fortnight, day]``"""


class Habits(NamedTuple):
    """``[fortnight, week]``: how much a person repeats themselves."""

    hour_pairs: Floats
    same_hour: Floats
    """Hours with a record that had one on the day before too, and those in which the cell was the same."""
    day_pairs: Floats
    overlap: Floats
    """Days with records that follow one, and the sum of the Jaccard indices of their cells."""


@kernel
def places_and_homes(units: Fortnights, home_slots: Bools, cell_count: int) -> tuple[Ints, Ints]:
    """The first two parts of `Visited`."""
    place = np.empty(len(units.cell), np.int32)
    home_row = np.zeros(len(units.person), np.int64)
    last_row = np.zeros(cell_count, np.int32)  # plus one, so that 0 is never
    scores = np.zeros(np.diff(units.starts).max() + 1, np.int64)
    for unit in range(len(units.person)):
        places = best = 0
        for i in range(units.starts[unit], units.starts[unit + 1]):
            seen = last_row[units.cell[i]] - 1
            if seen < units.starts[unit]:
                place[i] = places
                scores[places] = 0
                places += 1
            else:
                place[i] = place[seen]
            last_row[units.cell[i]] = i + 1
            scores[place[i]] += 1 + 4 * home_slots[units.second[i] // HOUR_S + 24 * units.off[i]]
            if scores[place[i]] > best:
                best = scores[place[i]]
                home_row[unit] = i
    return place, home_row


@kernel
def habits_of(units: Fortnights, place: Ints) -> Habits:
    """Set each day beside the one before."""
    shape = (len(units.person), 2)
    habits = Habits(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape))
    first_place = np.empty((FORTNIGHT, 24), np.int32)
    last_day = np.empty(np.diff(units.starts).max() + 1, np.int64)
    distinct = np.empty(FORTNIGHT, np.int64)
    shared = np.empty(FORTNIGHT, np.int64)
    for unit in range(len(units.person)):
        first, stop = units.starts[unit], units.starts[unit + 1]
        first_place[:] = -1
        last_day[: stop - first] = -2
        distinct[:] = 0
        shared[:] = 0
        for i in range(first, stop):
            day, hour = units.day[i], units.second[i] // HOUR_S
            if first_place[day, hour] < 0:
                first_place[day, hour] = place[i]
                if day and first_place[day - 1, hour] >= 0:
                    habits.hour_pairs[unit, day // 7] += 1
                    habits.same_hour[unit, day // 7] += first_place[day - 1, hour] == place[i]
            distinct[day] += last_day[place[i]] != day
            shared[day] += last_day[place[i]] == day - 1
            last_day[place[i]] = day
        for day in range(1, FORTNIGHT):
            if distinct[day] and distinct[day - 1]:
                habits.day_pairs[unit, day // 7] += 1
                habits.overlap[unit, day // 7] += shared[day] / (
                    distinct[day] + distinct[day - 1] - shared[day]
                )
    return habits


@inlined
def _survive(sums: Floats, knots: Floats, value: float) -> None:
    for k in range(SEGMENTS):
        share = (np.float32(value) - knots[k]) / (knots[k + 1] - knots[k])
        sums[k] += min(max(share, np.float32(0)), np.float32(1))


def survival_of(knots: Floats, values: Floats, weights: Floats) -> Floats:
    """The ratios that a distribution with these weights comes to."""
    shares = ((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.asarray(weights @ shares / weights.sum())


@kernel
def tally_records(units: Fortnights, visited: Visited, tallies: NDArray[Any]) -> None:
    """Add what is counted for each record and each day."""
    last_day = np.empty(np.diff(units.starts).max() + 1, np.int64)
    x_m, y_m = units.x_m, units.y_m
    for unit in range(len(units.person)):
        tally, home = tallies[unit], visited.home_row[unit]
        first, stop = units.starts[unit], units.starts[unit + 1]
        tally.records = stop - first
        tally.days_present = units.stop[unit] - units.first[unit]
        last_day[: stop - first] = -1
        records = places = 0
        for i in range(first, stop):
            day, slot = units.day[i], units.second[i] // HOUR_S + 24 * units.off[i]
            tally.slots[slot] += 1
            tally.weekdays[units.weekday[i]] += 1
            tally.away[slot] += (x_m[i] - x_m[home]) ** 2 + (y_m[i] - y_m[home]) ** 2 > AWAY_M**2
            if i > first:
                gap_s = (day - units.day[i - 1]) * DAY_S + units.second[i] - units.second[i - 1]
                if gap_s <= LONGEST_GAP_S:
                    tally.gaps += 1
                    _survive(tally.gap, GAP_KNOTS_S, gap_s)
                if records:
                    jump_m = math.sqrt((x_m[i] - x_m[i - 1]) ** 2 + (y_m[i] - y_m[i - 1]) ** 2)
                    tally.jumps += 1
                    tally.moves[slot // 2] += jump_m > AWAY_M
                    _survive(tally.jump, LENGTH_KNOTS_M, jump_m)
                    _survive(tally.quick_jump, LENGTH_KNOTS_M, jump_m * (gap_s <= HOUR_S // 2))
            records += 1
            places += last_day[visited.place[i]] != day
            last_day[visited.place[i]] = day
            if i + 1 == stop or units.day[i + 1] != day:
                tally.days += 1
                tally.active[0] += 1
                _survive(tally.places, COUNT_KNOTS, places)
                _survive(tally.day_records, COUNT_KNOTS, records)
                _survive(tally.range, LENGTH_KNOTS_M, visited.day_range_m[unit, day])
                _survive(tally.range_off, LENGTH_KNOTS_M, visited.day_range_m[unit, day] * units.off[i])
                records = places = 0


@inlined
def tally_week(tally: Any, gyration_m: float) -> None:
    """Add what is counted for each week."""
    tally.weeks += 1
    _survive(tally.gyration, LENGTH_KNOTS_M, gyration_m)
