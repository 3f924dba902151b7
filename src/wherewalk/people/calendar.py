"""When a set of records was being collected: its live days, as against silent ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition, Records
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.formats.records.dates import is_live as is_live
from wherewalk.people.motion import person_days

_USUAL_RECORDS = 5


@dataclass(frozen=True)
class Activity:
    """The live ``days`` of a set, how many ``people`` each has, and its ``records[day, hour]``."""

    days: Ints
    people: Ints
    records: Ints

    @classmethod
    def of(cls, records: Records, executor: Executor) -> Self:
        """Count a set, and leave out its silent days."""
        days = records.reading.days
        people = np.zeros(len(days), np.int64)
        by_hour = np.zeros((len(days), 24), np.int64)
        for part_people, part_by_hour in executor.map(partial(_count, days), records.parts):
            people += part_people
            by_hour += part_by_hour
        live = is_live(people)
        return cls(days[live], people[live], by_hour[live])

    @property
    def outages(self) -> Bools:
        """``[day, hour]``: the hours that are empty, though they have several records on the median day."""
        return np.asarray((self.records == 0) & (np.median(self.records, axis=0) >= _USUAL_RECORDS))

    def whole_weeks(self) -> Ints:
        """The first day of each."""
        return whole_weeks(self.days, self.people)


def whole_weeks(days: Ints, people: Ints | Floats) -> Ints:
    """The first days of weeks that do not overlap, each as early as it can be.

    A week is whole if each of its days has at least half of the people that are usual on that weekday.
    """
    weekdays, weekday = np.unique(days % 7, return_inverse=True)
    usual = np.array([np.median(people[weekday == number]) for number in range(len(weekdays))])
    full = days[2 * people >= usual[weekday]]
    firsts: list[int] = []
    for day in full[:-6][full[6:] - full[:-6] == 6]:
        if not firsts or day >= firsts[-1] + 7:
            firsts.append(day)
    return np.array(firsts, np.int64)


def _count(days: Ints, load: Callable[[], Partition]) -> tuple[Ints, Ints]:
    part = load()
    span = days[-1] - days[0] + 1
    active = part.local_s[person_days(part).firsts] // DAY_S
    people = np.bincount(active - days[0], minlength=span)
    by_hour = np.bincount((part.local_s - days[0] * DAY_S) // HOUR_S, minlength=24 * span).reshape(-1, 24)
    return people[days - days[0]], by_hour[days - days[0]]
