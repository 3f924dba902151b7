"""When people make records: WHERE's calls (Algorithm 2), or the bursts and idle days of ``routine``."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from wherewalk.city.generate.population import Population, with_fallback
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import COUNT_EDGES, GAP_EDGES_S, RATE_EDGES, SPREAD_EDGES
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Bools, Floats, Ints, starts_of
from wherewalk.core.clock import Clock
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, normal, pick, restart, uniform
from wherewalk.core.units import DAY_S
from wherewalk.people.customs import Customs
from wherewalk.stats.guided import GuideTable, guided_pick

_COUNTS, _TIMES = Purpose.COUNTS.value, Purpose.TIMES.value
_QUARTILE = NormalDist().inv_cdf(0.75)


@dataclass(frozen=True)
class Calendar:
    """The days to generate."""

    clock: Clock
    days: Ints
    off: Bools
    midnights_s: Ints
    """The instant at which each day starts, and the last one ends."""
    changes_s: Ints
    """The clock time of each day from which a changed clock counts."""

    @classmethod
    def of(cls, zone: str | None, customs: Customs, first_day: int, count: int) -> Self:
        """``count`` days from ``first_day``."""
        clock, days = (
            Clock.of(zone, first_day, first_day + count),
            np.arange(first_day, first_day + count + 1),
        )
        changes_s = np.full(count, DAY_S)
        for change_s in clock.changes_s + np.maximum(clock.offsets_s[:-1], clock.offsets_s[1:]):
            if 0 <= (day := (change_s - 1) // DAY_S - first_day) < count:
                changes_s[day] = change_s - days[day] * DAY_S
        return cls(clock, days[:-1], customs.is_off(days[:-1]), clock.utc(days * DAY_S), changes_s)


class Schedule(NamedTuple):
    """Some people's record times. Person ``p`` has ``counts[p, d]`` records on day ``d``, in order."""

    counts: Ints
    keen: Ints
    """The quarter of all people that each is in, by how many records they tend to make."""
    starts: Ints
    utc_s: Ints
    local_s: Ints


class Timing:
    """A model's tables of calls, laid out for drawing from. ``workless`` is the share with no workplace."""

    def __init__(self, city: City, workless: float = 0.5, *, bursty: bool) -> None:
        tables, routine = city.tables, city.routine
        self._bursty, self._classes = bursty, tables["classes"].dense()[:, 0].cumsum()
        minutes = call_minutes(city)
        if bursty:
            minutes = minutes * routine.rhythm.reshape(2, 24).repeat(60, axis=1)
            self._burst = GuideTable.of(np.r_[1, routine.burst])
            self._tick_s, self._shape = int(routine.clockwork[0]), tuple(map(float, routine.clockwork[1:4]))
            self._executorless = NormalDist().inv_cdf(np.clip(np.nan_to_num(workless), 0.01, 0.99))
            by_day = tables["day_records"].dense()
            self._shares = with_fallback(by_day, by_day.sum(axis=0))
            self._shares /= self._shares.sum(axis=1, keepdims=True)
            self.records_a_day = float((self._shares @ scales.middles(COUNT_EDGES)).max())
        else:
            self._burst, self._tick_s = GuideTable.of(np.ones(1)), 1
            rates, self._spreads = tables["rate"].dense()[0], spreads_by_rate(city).cumsum(axis=1)
            self._rates = rates.cumsum()
            self.records_a_day = float(rates @ scales.middles(RATE_EDGES) / rates.sum())
        self._minutes = GuideTable.of(minutes[: 1 + int(tables["classes"].spans[:, 0].max())])

    def __call__(self, people: Population, calendar: Calendar, seed: int) -> Schedule:
        """Draw how many records each person makes each day, and when."""
        who = (people.numbers, people.busier, seed)
        if self._bursty:
            works = people.cells[:, 1] >= 0
            counts, keen = _routine_counts(
                *who, works, self._executorless, calendar.off, self._shares, *self._shape
            )
        else:
            counts, keen = (
                _where_counts(*who, len(calendar.off), self._rates, self._spreads),
                0 * people.numbers,
            )
        counts = np.minimum(counts, np.diff(calendar.midnights_s) // self._tick_s)
        starts = starts_of(counts.sum(axis=1))
        utc_s = _times(
            *(
                people.numbers,
                seed,
                counts,
                starts[-1],
                calendar.off,
                calendar.midnights_s,
                calendar.changes_s,
            ),
            *(self._classes, self._minutes, self._burst, self._tick_s),
        )
        return Schedule(counts, keen, starts, utc_s, calendar.clock.local(utc_s))


def call_minutes(city: City) -> Floats:
    """CallTime as ``[class, day off, minute]``. A class with too few people on one kind of day uses all."""
    minutes = city.tables["minutes"].dense().reshape(-1, 2, scales.MINUTES)
    return with_fallback(minutes, with_fallback(minutes.sum(axis=0), minutes.sum(axis=(0, 1))))


def spreads_by_rate(city: City) -> Floats:
    """For each bin of a person's mean records a day, the histogram of their spread."""
    overall = city.tables["spread"].dense()[0]
    return with_fallback(city.tables["spread"].dense(overall), overall)[
        1 + np.arange(len(RATE_EDGES) - 1) // 8
    ]


@kernel
def _where_counts(
    numbers: Ints, busier: Floats, seed: int, days: int, rates: Floats, spreads: Floats
) -> Ints:
    """A person has a mean and a standard deviation; a day's count is a normal draw, rounded, at least 0."""
    counts, stream = np.empty((len(numbers), days), np.int64), np.empty(1, np.uint64)
    for p in range(len(numbers)):
        restart(stream, seed, _COUNTS, numbers[p])
        i = pick(stream, rates)
        j = pick(stream, spreads[i])
        mean = (RATE_EDGES[i] + uniform(stream) * (RATE_EDGES[i + 1] - RATE_EDGES[i])) * busier[p]
        spread = SPREAD_EDGES[j] + uniform(stream) * (SPREAD_EDGES[j + 1] - SPREAD_EDGES[j])
        for day in range(days):
            counts[p, day] = max(int(mean * (1 + spread * normal(stream)) + 0.5), 0)
    return counts


@kernel
def _routine_counts(
    numbers: Ints,
    busier: Floats,
    seed: int,
    works: Bools,
    workless: float,
    off: Bools,
    shares: Floats,
    between: float,
    carry: float,
    link: float,
) -> tuple[Ints, Ints]:
    """A day's count is a quantile of the real ones, idle days included, so their histogram is met exactly.

    The quantile is that of a normal score: part the person's own, part a mood that fades from day to day.
    Their own is linked to another score, which lies above ``workless`` if they have a workplace.
    """
    counts, keen = np.empty((len(numbers), len(off)), np.int64), np.empty(len(numbers), np.int64)
    stream = np.empty(1, np.uint64)
    for p in range(len(numbers)):
        restart(stream, seed, _COUNTS, numbers[p])
        score, mood, own = normal(stream), normal(stream), math.sqrt(1 - link * link) * normal(stream)
        while (score > workless) != works[p]:
            score = normal(stream)
        own += link * score
        keen[p] = int(own > -_QUARTILE) + int(own > 0) + int(own > _QUARTILE)
        own *= math.sqrt(between)
        for day in range(len(off)):
            mood = carry * mood + math.sqrt(1 - carry * carry) * normal(stream)
            quantile = 0.5 * math.erfc(-(own + math.sqrt(1 - between) * mood) / math.sqrt(2)) * (1 - 1e-9)
            i = 0
            while i < shares.shape[1] - 1 and quantile >= shares[int(off[day]), i]:
                quantile -= shares[int(off[day]), i]
                i += 1
            count = COUNT_EDGES[i] + int(uniform(stream) * (COUNT_EDGES[i + 1] - COUNT_EDGES[i]))
            counts[p, day] = int(count * busier[p] + uniform(stream))
    return counts, keen


@kernel
def _times(
    numbers: Ints,
    seed: int,
    counts: Ints,
    total: int,
    off: Bools,
    midnights_s: Ints,
    changes_s: Ints,
    classes: Floats,
    minutes: GuideTable,
    burst: GuideTable,
    tick_s: int,
) -> Ints:
    """Each record is timed afresh from the person's class, or follows the last one drawn after a gap."""
    utc_s, stream, first = np.empty(total, np.int64), np.empty(1, np.uint64), 0
    for p in range(len(numbers)):
        restart(stream, seed, _TIMES, numbers[p])
        kind = pick(stream, classes)
        for day in range(len(off)):
            stop, length_s = first + counts[p, day], midnights_s[day + 1] - midnights_s[day]
            t_s = length_s
            for i in range(first, stop):
                gap = guided_pick(stream, burst, 0) - 1
                if gap >= 0:
                    least, beyond = (
                        math.ceil(GAP_EDGES_S[gap] / tick_s),
                        math.ceil(GAP_EDGES_S[gap + 1] / tick_s),
                    )
                    t_s += (least + int(uniform(stream) * (beyond - least))) * tick_s
                if gap < 0 or t_s >= length_s:
                    t_s = (
                        int(
                            60
                            * (guided_pick(stream, minutes, 2 * kind + off[day]) + uniform(stream))
                            / tick_s
                        )
                        * tick_s
                    )
                    t_s += (length_s - DAY_S) * (t_s >= changes_s[day])
                    t_s -= (DAY_S - length_s) * (t_s >= length_s)  # a day whose last hour is skipped
                j = i  # insertion keeps the day in order
                while j > first and utc_s[j - 1] > t_s:
                    utc_s[j] = utc_s[j - 1]
                    j -= 1
                utc_s[j] = t_s
            # No two records share a tick: push forward, then back from midnight.
            for i in range(first + 1, stop):
                utc_s[i] = max(utc_s[i], utc_s[i - 1] + tick_s)
            for i in range(first, stop):
                utc_s[i] = midnights_s[day] + min(utc_s[i], length_s - (stop - i) * tick_s)
            first = stop
    return utc_s
