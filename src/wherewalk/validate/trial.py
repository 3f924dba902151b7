"""A scenario's totals from its model alone: one working day, with and without it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wherewalk.city.generate.run import Run
from wherewalk.city.model.city import City
from wherewalk.core.executor import Executor
from wherewalk.formats.diaries.reader import DiaryReader
from wherewalk.formats.tables.sources import open_tables
from wherewalk.formats.tables.table import TableOptions
from wherewalk.validate.totals import CityTotals, diary_presence

_FEWEST_PEOPLE, _MOST_PEOPLE = 200, 500_000
"""Between these a city is simulated whole, since contacts grow faster than a small town does."""


class Trial(NamedTuple):
    """The totals of so many ``simulated`` people, scaled to the model's."""

    simulated: int
    baseline: CityTotals
    scenario: CityTotals


def trial_of(city: City) -> Trial:
    """The seed is fixed, so the two days differ only by what the scenario does."""
    people = int(np.clip(round(city.people), _FEWEST_PEOPLE, _MOST_PEOPLE))
    week = max(city.first_day, 1) + np.arange(1, 8)
    day = int(week[city.customs.is_off(week).argmin()])
    found: list[CityTotals] = []
    for model in (replace(city, scenario=()), city):
        with Executor() as executor:
            table = (
                Run.of(model, "routine", people, range(day, day + 1), 0, None)
                .make("diary", None, executor)
                .held
            )
            if not table:  # the scenario has removed everybody
                found.append(found[0].times(0))
                continue
            diary = DiaryReader("the trial", open_tables(table, (), TableOptions()), {})
            found.append(
                diary_presence(diary, city.area.projection, city.grid, city.customs, executor).totals
            )
    return Trial(people, *(one.times(city.people / people) for one in found))
