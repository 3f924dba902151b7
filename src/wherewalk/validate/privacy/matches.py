"""Whether synthetic people resemble the people that a model was fitted on more than those it never saw.

A few most visited places are often enough to single a person out. Some synthetic people match a
real one by chance, and the unseen half shows how many.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.grid import MAX_DEPTH
from wherewalk.people.places import HOME, WORK, Places
from wherewalk.validate.halves import FITTED

KINDS = {"home_work": "Home and work", "top_2": "Top 2 places", "top_3": "Top 3 places"}

_NONE = -1
_CELL_BITS = 2 * MAX_DEPTH
_HASH = 0x1E3779B97F4A7C15
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Match:
    """Of the synthetic people who have such places, the shares whose cells are all those of a real person."""

    synthetic_people: int
    fitted: float
    unseen: float
    fitted_people: int
    unseen_people: int
    """How many real people of each half were matched."""

    @property
    def memorised(self) -> bool:
        """Whether more of the fitted half are matched than chance explains: a sign test, at 3 sigma."""
        excess = self.fitted_people - self.unseen_people
        return excess > _STANDARD_ERRORS * math.sqrt(self.fitted_people + self.unseen_people)

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return asdict(self) | {"memorised": self.memorised}


def fingerprints(person: Ints, cells: Ints, places: Places, group: Ints) -> Ints:
    """``[person]``: their group, then a number for each of `KINDS`, which is -1 if they lack the places."""
    home, work = (cells[places.row[:, role]].astype(np.int64) for role in (HOME, WORK))
    visited, records = np.unique(person << _CELL_BITS | cells, return_counts=True)
    whose = visited >> _CELL_BITS
    by_use = visited[np.lexsort((-records, whose))] & (1 << _CELL_BITS) - 1
    first, distinct = np.searchsorted(whose, np.arange(len(group))), np.bincount(whose)

    def top(count: int) -> Ints:
        own = np.sort(by_use.take(first[:, None] + np.arange(count), mode="clip"), axis=1)
        number = own[:, 0]
        for column in own.T[1:]:
            number = number * _HASH + column
        return np.where(distinct >= count, number, _NONE)

    pair = np.where(places.row[:, WORK] >= 0, home << _CELL_BITS | work, _NONE)
    return np.stack([group, pair, top(2), top(3)], axis=1)


def matches(real: Ints, synthetic: Ints) -> dict[str, Match | None]:
    """Look the synthetic people up in each real half. The larger half is cut to the size of the smaller."""
    fitted, unseen = real[FITTED[real[:, 0]]], real[~FITTED[real[:, 0]]]
    size = min(len(fitted), len(unseen))
    halves = _some(fitted, size), _some(unseen, size)
    found: dict[str, Match | None] = dict.fromkeys(KINDS)
    for column, kind in enumerate(KINDS, 1):
        own = synthetic[synthetic[:, column] != _NONE, column]
        if len(own) and (real[:, column] != _NONE).any():
            a, b = (half[:, column] for half in halves)
            found[kind] = Match(
                len(own),
                _share(np.isin(own, a)),
                _share(np.isin(own, b)),
                *(int(np.isin(half, own).sum()) for half in (a, b)),
            )
    return found


def _share(chosen: Bools) -> float:
    return float(chosen.mean())


def _some(people: Ints, size: int) -> Ints:
    """Evenly through the people in the order of their contents, so that the order of parts cannot matter."""
    return people[np.lexsort(people.T)[np.arange(size) * len(people) // size]]
