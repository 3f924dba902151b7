"""From records to a city model: count, protect, calibrate."""

from dataclasses import dataclass

import numpy as np

from wherewalk.city.calibrate import calibrated
from wherewalk.city.model import City, Routine
from wherewalk.city.protect import pooled
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.grid import Grid
from wherewalk.core.privacy import PERSONAL, Privacy
from wherewalk.core.records import Records, Towers
from wherewalk.core.work import Work
from wherewalk.people.coverage import Coverage
from wherewalk.people.habits import Habits


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The choices of a fit, other than how the records are read."""

    cell_m: float = 500.0
    min_people: int = 10
    public_towers: bool = False
    habits: Habits = Habits()  # noqa: RUF009

    def __post_init__(self) -> None:
        whole_number(self.min_people, "--min-people", 1, 1_000_000)


def fit_city(records: Records, settings: FitSettings, work: Work) -> City:
    """Learn a city from records."""
    grid = Grid.reaching(records.area.reach_m, settings.cell_m)
    towers = _public_towers(records) if settings.public_towers else None
    found = pooled(records, Coverage.of(grid, records.towers), settings.habits, settings.min_people, work)
    city = City(
        area=records.area,
        grid=grid,
        zone=records.clock.zone,
        habits=settings.habits,
        privacy=Privacy("pooled", settings.min_people) if settings.min_people > 1 else PERSONAL,
        first_day=found.first_day,
        maps=found.maps,
        tables=found.tables,
        routine=Routine(**{name: np.ones(shape, np.float32) for name, shape in Routine.shapes(0).items()}),
        towers=towers,
        notes={"source": "records"},
    )
    return calibrated(city, work)


def _public_towers(records: Records) -> Towers:
    if (towers := records.towers) is None:
        raise InputError("--public-towers needs the table of towers; give it with --towers")
    with np.errstate(invalid="ignore"):
        inside = records.area.contains(towers.x_m, towers.y_m)
    if not inside.any():
        raise InputError("--public-towers: no tower of the table lies in the area of the records")
    return Towers(towers.ids.filter(inside), towers.x_m[inside], towers.y_m[inside])
