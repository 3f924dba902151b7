"""The days of a run."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.clock import Clock
from wherewalk.core.units import DAY_S
from wherewalk.people.customs import Customs, weekday_of


class Days(NamedTuple):
    """A run's days for a kernel, with one more before and after, since people's days run over midnight."""

    date: Ints
    weekday: Ints
    off: Bools
    midnight_s: Ints
    """The instant at which each begins."""
    origin_s: Ints
    """Twelve hours before noon. Hours count from here, so that they hold on the day of a clock change."""


@dataclass(frozen=True)
class Calendar:
    """The ``days`` to generate, as day numbers."""

    clock: Clock
    days: Ints
    padded: Days

    @classmethod
    def of(cls, tz: str | None, customs: Customs, first_day: int, count: int) -> Self:
        """``count`` days from ``first_day``."""
        clock = Clock.of(tz, first_day, first_day + count)
        dates = np.arange(first_day - 1, first_day + count + 1)
        padded = Days(
            date=dates,
            weekday=weekday_of(dates),
            off=customs.is_off(dates),
            midnight_s=clock.utc(dates * DAY_S),
            origin_s=clock.utc(dates * DAY_S + DAY_S // 2) - DAY_S // 2,
        )
        return cls(clock, dates[1:-1], padded)

    @property
    def off(self) -> Bools:
        """Which days are days off."""
        return self.padded.off[1:-1]

    @property
    def midnights_s(self) -> Ints:
        """The instant at which each day starts, and the last one ends."""
        return self.padded.midnight_s[1:]
