"""Finding a population's days off, and whether it works at night, before any home or workplace is known.

A person's main place is the one that they use on most days, and their second place the busiest other one. On
days off the second place is used less than usual, and in working hours it outweighs the main one.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from wherewalk.city.fit.privacy.mechanism import Noisy
from wherewalk.core.arrays import Bools, Floats
from wherewalk.core.records import Partition
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.customs import SLOTS, Customs, weekday_of
from wherewalk.people.motion import person_days
from wherewalk.people.places import HOME, WORK, important_places

CONTRASTS = 7 + 12

_CLEAR_DIP = 0.12
"""A day off has at least this much less than its share of visits to the second place."""
_CLEAR_SHIFT = 0.15
_HOURS_WEIGHT = 2.0


class _NoCustoms(Customs):
    def home_slots(self) -> Bools:
        return np.zeros(SLOTS, np.bool_)

    def work_slots(self) -> Bools:
        return np.ones(SLOTS, np.bool_)


def contrasts_of(part: Partition) -> Floats:
    """For each person: by day of the week, how much likelier than usual a visit to the second place is; and
    by two hours, that place's share of its records less the main one's."""
    people, role = len(part.keys), important_places(part, _NoCustoms()).role
    days = person_days(part)
    went = np.logical_or.reduceat(role == WORK, days.firsts)
    usual = np.bincount(days.person, went) / np.bincount(days.person)
    key = days.person * 7 + weekday_of(part.local_s[days.firsts] // DAY_S)
    by_weekday = np.bincount(key, went - usual[days.person], 7 * people) / np.bincount(
        key, None, 7 * people
    ).clip(1)

    key = np.repeat(np.arange(people) * 12, np.diff(part.starts)) + part.local_s % DAY_S // (2 * HOUR_S)
    main, second = (
        np.bincount(key, role == place, 12 * people).reshape(people, 12) for place in (HOME, WORK)
    )
    by_hours = second / second.sum(axis=1, keepdims=True).clip(1) - main / main.sum(axis=1, keepdims=True)
    return np.hstack([by_weekday.reshape(people, 7), _HOURS_WEIGHT * by_hours * (usual > 0)[:, None]])


def found_customs(customs: Customs, given: Collection[str], contrasts: Noisy, people: float) -> Customs:
    """Change those ``customs`` that were not ``given``, where the records clearly say otherwise."""
    by_weekday, by_hours = np.split(contrasts.values / people, [7])
    sd = contrasts.sd / people
    four_hours = (by_hours + np.roll(by_hours, -1)) / _HOURS_WEIGHT
    peak_h = 2 * int(four_hours.argmax())
    at_night = (peak_h >= 20 or peak_h <= 2) and four_hours.max() > _CLEAR_SHIFT + 3 * sd
    if at_night and not {"home_hours", "work_hours"} & set(given):
        customs = replace(customs, work_hours=(0, 4), home_hours=(8, 20))

    dips = by_weekday < min(0.55 * by_weekday.min(), -3 * sd)
    if at_night:  # the last shift of the week ends on the first day off
        dips |= np.roll(dips, -1) & (dips.sum() == 1)
    # The usual days off stand unless one of them is as busy as a working day, or they miss a clear dip.
    usual = np.isin(np.arange(7), customs.weekend)
    wrong = by_weekday[usual].max() > 2 * sd or (dips & ~usual).any()
    clear = by_weekday.min() < -_CLEAR_DIP - 4 * sd and 0 < dips.sum() <= 3
    if "weekend" not in given and clear and wrong:
        customs = replace(customs, weekend=tuple(np.flatnonzero(dips).tolist()))
    return customs
