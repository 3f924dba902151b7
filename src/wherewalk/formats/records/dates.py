"""Which days belong to a set of records: live days, silent ones, and far dates that are slips."""

import numpy as np

from wherewalk.core.arrays import Bools, Floats, Ints

FAR_DATES = "dated far from the rest (--since and --until keep them)"

_SILENT_SHARE = 0.1
_STRAY_SHARE = 0.01
_MIN_GAP_DAYS = 7
_EDGE_DAYS = 3
_OTHER_ERA_SHARE = 0.2
_OTHER_ERA_DAYS = 5 * 365


def is_live(people: Ints | Floats) -> Bools:
    """Which days have a tenth or more of the usual day's ``people``. The others are silent.

    The usual day is the median over people, not days, so that any number of nearly empty days has no say.

    >>> is_live(np.array([100, 2, 90, 40])).tolist()
    [True, False, True, True]
    """
    usual = np.quantile(people, 0.5, weights=people.clip(0), method="inverted_cdf")
    return np.asarray(people >= _SILENT_SHARE * usual)


def near_dates(days: Ints, people: Ints | Floats, records: Ints | Floats) -> tuple[int, int]:
    """The first and the last of ``days`` that are not far from the rest, given the counts of each.

    The dates grow outwards from the middle 98% of the records, by steps of up to a week or half that span.
    A step lands on a live day, or on one with a tenth of the people of the day it left, so a set that tails
    off is kept. Three days without a break follow, whatever their counts. Beyond a gap of five years, up to
    a fifth of the records on either side are far.

    >>> near_dates(np.array([1, 100, 101, 102]), np.array([1, 50, 50, 2]), np.array([1, 900, 900, 2]))
    (100, 102)
    """
    first = -_last_near(-days[::-1], people[::-1], records[::-1])
    return first, _last_near(days, people, records)


def _last_near(days: Ints, people: Ints | Floats, records: Ints | Floats) -> int:
    era = np.r_[0, np.cumsum(np.diff(days) > _OTHER_ERA_DAYS)]
    low, high = _middle(records, _OTHER_ERA_SHARE)
    own = (era >= era[low]) & (era <= era[high])
    days, people, records = days[own], people[own], records[own]
    first, last = _middle(records, _STRAY_SHARE)
    max_step = max(_MIN_GAP_DAYS, (days[last] - days[first]) // 2)
    live = is_live(people)
    for later in range(last + 1, len(days)):
        if days[later] - days[last] > max_step:
            break
        if live[later] or people[later] >= _SILENT_SHARE * people[last]:
            last = later
    edge = days[last : last + _EDGE_DAYS + 1]
    return int(edge[edge - edge[0] == np.arange(len(edge))][-1])


def _middle(records: Ints | Floats, share: float) -> tuple[int, int]:
    """The first and the last index, such that under ``share`` of the records lie beyond each."""
    before, after = np.cumsum(records), np.cumsum(records[::-1])
    limit = share * before[-1]
    return int(np.searchsorted(before, limit)), len(records) - 1 - int(np.searchsorted(after, limit))
