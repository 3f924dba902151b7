"""Cities whose ``routine`` is written by hand."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import wherewalk
from wherewalk.api.model import CityModel
from wherewalk.city.model.routine import LIFE

HOME, WORK = 250 + 250j, 5250 + 250j
CLOCKWORK = {
    **{name: trait.typical for name, trait in LIFE.items()},
    **dict.fromkeys(("other_site", "night_shift", "jitter_h", "weekly", "chain", "sleep_away"), 0),
    **dict.fromkeys(("outings_at_work", "outings_free", "outings_spread", "attendance_off"), 0),
    "attendance": 1,
    "start_h": 9,
    "work_h": 8,
    "minutes_5km": 30,
    "travel_power": 1,
    "rate": 24,
    "rate_spread": 0,
    "reach_spread": 0,
    "reach_off": 1,
}
"""Everybody is at work from 9:00 to 17:00 on weekdays, and nothing else happens."""


@cache
def plain_city():
    """Homes in one cell and jobs in another, in an even plain of venues 40 km wide."""
    zones = {"zone": ["a", "b"], "x_m": [HOME.real, WORK.real], "y_m": [HOME.imag, WORK.imag]}
    city = wherewalk.census({"from": ["a"], "to": ["b"], "n": [100]}, zones=zones, zone_radius=0).city
    return replace(
        city,
        census=None,
        maps=city.maps | {"outings": city.maps["homes"].of_cells(city.grid, np.ones(city.grid.side**2))},
    )


def model_with(maps=None, routine=None, **traits):
    """The clockwork, but for these traits. Each is a value, or a value and its spread."""
    city = plain_city()
    made = replace(city.routine, **{"rhythm": np.ones(48)} | (routine or {}))
    for name, value in (CLOCKWORK | traits).items():
        made = made.with_trait(name, *np.atleast_1d(value))
    return CityModel(replace(city, routine=made, maps=city.maps | (maps or {})))


def run_of(model, people=500, days=7, start="2024-03-04", seed=1):
    """The diary and the records, with positions as complex numbers and times in hours since the start."""
    made = wherewalk.generate(model, people=people, days=days, start=start, seed=seed)
    diary, records = made.diary.to_pandas(), made.table.to_pandas()
    diary = diary.assign(at=diary.x_m + 1j * diary.y_m, to=diary.to_x_m + 1j * diary.to_y_m)
    diary = diary.assign(start_h=diary.start_s / 3600, end_h=diary.end_s / 3600)
    hours = (records.time - pd.Timestamp(start)) / pd.Timedelta("1h")
    return diary, records.assign(at=records.x_m + 1j * records.y_m, hour=hours)
