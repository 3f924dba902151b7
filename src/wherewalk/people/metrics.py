"""The measures of people's movement, each defined once, for all that reports or learns them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.grid import Grid
from wherewalk.core.records import Partition
from wherewalk.people import motion


class Metric(NamedTuple):
    """The values of a measure, and whose each is. People come in order, and may have any number of values."""

    values: Floats | Ints
    person: Ints

    def means(self, people: int) -> Floats:
        """Each person's mean, or NaN."""
        counts = np.bincount(self.person, minlength=people)
        return np.bincount(self.person, self.values, people) / np.where(counts > 0, counts, np.nan)

    def maxima(self, people: int) -> Floats:
        """Each person's largest value, or NaN."""
        found = np.full(people, np.nan)
        firsts = np.flatnonzero(np.diff(self.person, prepend=-1))
        found[self.person[firsts]] = np.maximum.reduceat(self.values, firsts)
        return found

    def medians(self) -> Floats:
        """Each person's median, to a thousandth. Everybody must have a value, and all be under 4 million."""
        # One sort of integers orders the values within each person.
        packed = np.sort(self.person << 32 | np.rint(self.values * 1000).astype(np.int64))
        rising = (packed & 0xFFFFFFFF) / 1000
        starts = starts_of(np.bincount(self.person))
        twice_middle = starts[:-1] + starts[1:] - 1
        return np.asarray((rising[twice_middle // 2] + rising[(twice_middle + 1) // 2]) / 2)


@dataclass(frozen=True)
class Metrics:
    """The measures of the people in one partition. A daily one has a value for each day with records."""

    part: Partition

    @cached_property
    def person(self) -> Ints:
        """Whose each record is."""
        return np.repeat(np.arange(len(self.part.keys)), np.diff(self.part.starts))

    @cached_property
    def days(self) -> motion.Runs:
        """Each person's days with records."""
        return motion.person_days(self.part)

    def daily_range_m(self) -> Metric:
        """The largest distance between two records of a day (WHERE, section 7.1)."""
        return Metric(motion.range_m(self.days.starts, self.part.x_m, self.part.y_m), self.days.person)

    def jump_m(self) -> Metric:
        """The distance between consecutive records of a day, stays included."""
        lengths_m, rows = motion.jumps_m(self.part, self.days)
        return Metric(lengths_m, self.person[rows])

    def distance_a_day_m(self) -> Metric:
        """The sum of a day's jumps."""
        steps_m = motion.steps_m(self.part).astype(np.float64)
        steps_m[self.days.firsts] = 0
        return Metric(np.add.reduceat(steps_m, self.days.firsts), self.days.person)

    def places_a_day(self, grid: Grid) -> Metric:
        """The number of different cells in a day."""
        cells = grid.cells(self.part.x_m, self.part.y_m)
        return Metric(motion.distinct_cells(self.days.starts, cells), self.days.person)

    def records_a_day(self) -> Metric:
        """The number of records in a day."""
        return Metric(self.days.sizes, self.days.person)

    def gap_s(self, live_days: Ints) -> Metric:
        """The time between consecutive records, as `motion.gaps_s` counts it."""
        gaps_s, rows = motion.gaps_s(self.part, live_days)
        return Metric(gaps_s, self.person[rows])

    def total_gyration_m(self) -> Metric:
        """The radius of gyration of all of a person's records. It grows with the length of the set."""
        radii_m = motion.gyration_m(self.part.starts, self.part.x_m, self.part.y_m)
        return Metric(radii_m, np.arange(len(radii_m)))

    def weekly_gyration_m(self, live_days: Ints) -> Metric:
        """The radius of gyration of each week, by which sets of different lengths can be compared."""
        weeks, whole = motion.person_weeks(self.part, live_days)
        radii_m = motion.gyration_m(weeks.starts, self.part.x_m, self.part.y_m)
        return Metric(radii_m[whole], weeks.person[whole])
