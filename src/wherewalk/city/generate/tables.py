"""The tables that a run writes."""

from typing import Any

import numpy as np
import pyarrow as pa

from wherewalk.city.generate.calendar import Calendar
from wherewalk.city.generate.diary import Diaries
from wherewalk.city.generate.methods.calls import Schedule
from wherewalk.city.generate.methods.visits import Visits
from wherewalk.city.generate.population import Population
from wherewalk.city.generate.sensor import Glimpses
from wherewalk.city.generate.venues import NO_VENUE
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Ints, starts_of
from wherewalk.core.tracks import ReferenceFrame, Tracks
from wherewalk.people.places import HOME, ROLE_NAMES, WORK
from wherewalk.trips.diary import diary as diary_of_tracks

_ROLE_NAMES = pa.array(ROLE_NAMES)


def glimpsed_records(city: City, calendar: Calendar, people: Population, glimpses: Glimpses) -> pa.Table:
    """The records of ``routine``."""
    records = glimpses.records
    columns: dict[str, Any] = {
        "user": np.repeat(people.numbers, np.diff(glimpses.starts)),
        "time": calendar.clock.column(records["utc_s"]),
        **city.area.projection.columns(records["x_m"], records["y_m"]),
    }
    return _with_places(columns, city, records["role"], records["tower"])


def visited_records(
    city: City, calendar: Calendar, people: Population, schedule: Schedule, visits: Visits
) -> pa.Table:
    """The records of the paper's methods."""
    positions = city.area.projection.columns(*visits.points_m.T)
    columns: dict[str, Any] = {
        "user": np.repeat(people.numbers, np.diff(schedule.starts)),
        "time": calendar.clock.column(schedule.utc_s),
        **{name: by_place.take(visits.at) for name, by_place in positions.items()},
    }
    towers = visits.tower.take(visits.at) if city.towers else visits.tower
    return _with_places(columns, city, visits.role.astype(np.int8).take(visits.at), towers)


def people(city: City, population: Population) -> pa.Table:
    """Each person's home, workplace and commute."""
    columns: dict[str, Any] = {}
    for place, prefix in ((HOME, "home_"), (WORK, "work_")):
        x_m, y_m = population.points_m[:, place].T
        columns |= city.area.projection.columns(x_m, y_m, prefix)
    columns["commute_m"] = population.commute_m.astype(np.float64).round(1)
    nullable = {name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()}
    return pa.table({"user": population.numbers} | nullable)


def frame_of(city: City, calendar: Calendar) -> ReferenceFrame:
    """Where and when a diary takes place."""
    start_s = int(calendar.midnights_s[0])
    return ReferenceFrame(
        projection=city.area.projection, start_utc_s=start_s, tz=city.tz, privacy=city.privacy
    )


def diary(city: City, calendar: Calendar, population: Population, diaries: Diaries) -> pa.Table:
    """Each person's stays and trips, with no gap from the run's first midnight to its last."""
    stays = diaries.stays
    person = np.repeat(np.arange(len(population.numbers)), 2 * np.diff(diaries.starts))
    # A stay is two waypoints. Those before the run, and those after it, all fall on its two ends.
    times_s = np.c_[stays["arrive_s"], stays["leave_s"]].ravel()
    clipped_s = times_s.clip(calendar.midnights_s[0], calendar.midnights_s[-1])
    rows = np.flatnonzero((np.diff(clipped_s) > 0) & (np.diff(person) == 0))
    last = np.diff(person[rows], append=-1) != 0
    stretch = np.repeat(rows, 1 + last)
    ends = np.diff(stretch, prepend=-1) == 0
    t_s = clipped_s[stretch + ends]
    done = (t_s - times_s[stretch]) / (times_s[stretch + 1] - times_s[stretch])
    origin, goal = stays[stretch // 2], stays[(stretch + 1) // 2]
    x_m, y_m = (origin[axis] + done * (goal[axis] - origin[axis]) for axis in ("x_m", "y_m"))
    starts = starts_of(np.bincount(person[stretch], minlength=len(population.numbers)))
    elapsed_s = (t_s - calendar.midnights_s[0]).astype(np.float64)
    tracks = Tracks(pa.array(population.numbers), starts, elapsed_s, x_m, y_m, frame_of(city, calendar))

    table = diary_of_tracks(tracks, np.zeros(len(t_s), np.bool_))
    goal = goal[~ends]
    table = table.append_column("purpose", _roles(goal["purpose"]))
    return table.append_column("venue", pa.array(goal["venue"].copy(), mask=goal["venue"] == NO_VENUE))


def _with_places(columns: dict[str, Any], city: City, roles: Ints, towers: Ints) -> pa.Table:
    columns["place"] = _roles(roles)
    if city.towers:
        columns["tower"] = city.towers.ids.take(np.ascontiguousarray(towers))
    return pa.table(columns)


def _roles(roles: Ints) -> pa.Array:
    return pa.DictionaryArray.from_arrays(roles.astype(np.int8), _ROLE_NAMES, safe=False)
