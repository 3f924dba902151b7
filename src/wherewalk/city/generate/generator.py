"""The one generator: draw people, draw the times of their records, then say where they are at those times."""

import math
import re
import secrets
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from wherewalk.city.generate.methods.waypoint import Waypoint
from wherewalk.city.generate.methods.where import Where
from wherewalk.city.generate.population import Population, draw_people, draws_of
from wherewalk.city.generate.routine import Roaming
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.generate.times import Calendar, Timing
from wherewalk.city.generate.visits import Movement
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.units import DAY_S
from wherewalk.people.places import ROLE_NAMES

if TYPE_CHECKING:
    from wherewalk.city.generate.scenario import Changes

MAX_PLACES = 50
TRIAL_PEOPLE = 200_000
_PART_RECORDS = 1 << 19
_ROLE_NAMES = pa.array(ROLE_NAMES)


def places_in(method: str) -> int:
    """Check the name of a method, and return how many places it draws for each person at the start."""
    if method in ("routine", "rwp", "wrwp"):
        return 2
    if (found := re.fullmatch(r"where(\d\d?)", method)) and 2 <= int(found[1]) <= MAX_PLACES:
        return int(found[1])
    raise InputError(
        f"--method is {method!r}; choose routine, where2, where3 ... where{MAX_PLACES}, rwp or wrwp"
    )


class Generator:
    """One run. What it gives for a range of people is the same whichever other people there are."""

    def __init__(self, city: City, method: str, calendar: Calendar, seed: int) -> None:
        self.city, self.method, self.calendar, self.seed = city, method, calendar, seed
        self._token = secrets.token_hex()
        self._places, surfaces = places_in(method), Surfaces(city)
        jobs = surfaces.dense("jobs")
        self._movement: Movement
        if method == "routine":
            jobs = jobs * surfaces.factors("job_factors")
            self._movement = Roaming(
                surfaces, city.routine, surfaces.dense("finds") * surfaces.factors("zones")
            )
        elif method in ("rwp", "wrwp"):
            self._movement = Waypoint(surfaces, weighted=method == "wrwp")
        elif self._places > 2 and "further" not in city.tables:
            raise InputError(
                f"{method} needs places beyond home and work, which census flows do not give; choose "
                "routine or where2, or build the model with --hourly-from"
            )
        else:
            self._movement = Where(surfaces, self._places)
        self._draws, self._sites = draws_of(surfaces, jobs, self._places), surfaces.sites
        self._timing = Timing(city, self._draws.workless, bursty=method == "routine")
        self.records_a_day = self._timing.records_a_day
        self._changes: Changes | None = None
        if city.scenario:
            from wherewalk.city.generate import scenario

            self._changes = scenario.Changes(surfaces, self._draws, self._places, seed)
            factor = math.prod(max(change.factor, 1) for change in city.scenario)
            self.records_a_day = min(self.records_a_day * factor, DAY_S)

    def parts(self, people: int) -> list[range]:
        """Split a population into parts of about half a million records. A scenario's newcomers follow it."""
        size = max(int(_PART_RECORDS / max(self.records_a_day, 1) / len(self.calendar.days)), 1)
        size = min(size, max(people // 8, 1000), 50_000)  # a small run still keeps several threads busy
        groups = [range(people), *(self._changes.newcomers(people) if self._changes else ())]
        return [group[first : first + size] for group in groups for first in range(0, len(group), size)]

    def records(self, numbers: range) -> tuple[pa.Table, Counter[str]]:
        """These people's records, and how often a rule had to bend for them or they left the city."""
        people, _ = self.draw(numbers)
        schedule = self._timing(people, self.calendar, self.seed)
        visits = self._movement(people, schedule, self.calendar, self.seed)
        columns: dict[str, Any] = {"user": np.repeat(people.numbers, np.diff(schedule.starts))}
        columns["time"] = self.calendar.clock.column(schedule.utc_s)
        positions = self.city.area.projection.columns(*visits.points_m.T)
        columns |= {name: by_place.take(visits.at) for name, by_place in positions.items()}
        roles = visits.role.astype(np.int8).take(visits.at)
        columns["place"] = pa.DictionaryArray.from_arrays(roles, _ROLE_NAMES, safe=False)
        if self.city.towers:
            columns["tower"] = self.city.towers.ids.take(visits.tower.take(visits.at))
        counted = {"rings_widened": people.widened, "people_removed": len(numbers) - len(people.numbers)}
        return pa.table(columns), Counter(visits.counted | counted)

    def people(self, numbers: range) -> pa.Table:
        """These people's homes and workplaces."""
        people, projection = self.draw(numbers)[0], self.city.area.projection
        home, work = people.points_m[:, 0].T, people.points_m[:, 1].T
        columns = projection.columns(home[0], home[1], "home_") | projection.columns(
            work[0], work[1], "work_"
        )
        columns["commute_m"] = np.hypot(*(work - home)).round(1)
        return pa.table(
            {"user": people.numbers} | {k: pa.array(v, mask=np.isnan(v)) for k, v in columns.items()}
        )

    def draw(self, numbers: range) -> tuple[Population, Counter[int]]:
        """These people, and how many of them each change of the scenario touched, counting changes from 1."""
        if self._changes:
            return self._changes.draw(numbers)
        keys = np.arange(numbers.start, numbers.stop)
        return draw_people(self._draws, self._sites, keys, self._places, self.seed), Counter()

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster gets the model, which is small, and each worker lays it out once.
        return _rebuilt, (self._token, self.city, self.method, self.calendar, self.seed)


class HeadCount(NamedTuple):
    """``places[home or work, cell]``, and whom each change ``touched``, as shares of the baseline."""

    places: Floats
    touched: tuple[float, ...]


def head_count(city: City) -> HeadCount:
    """Draw a trial population. The seed is fixed, so two counts differ only by what a scenario does."""
    generator = Generator(city, "routine", Calendar.of(None, city.customs, 0, 1), 0)
    places, touched = np.zeros((2, city.grid.side**2)), Counter[int]()
    for numbers in generator.parts(TRIAL_PEOPLE):
        people, counts = generator.draw(numbers)
        for by_cell, cells in zip(places, people.cells.T, strict=True):
            np.add.at(by_cell, cells[cells >= 0], 1)
        touched += counts
    shares = tuple(touched[step + 1] / TRIAL_PEOPLE for step in range(len(city.scenario)))
    return HeadCount(places / TRIAL_PEOPLE, shares)


_LATEST: dict[str, Generator] = {}


def _rebuilt(token: str, *arguments: Any) -> Generator:
    if (generator := _LATEST.get(token)) is None:
        generator = Generator(*arguments)
        generator._token = token
        _LATEST.clear()
        _LATEST[token] = generator
    return generator
