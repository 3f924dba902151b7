"""From records to a city model: count, protect, calibrate."""

from dataclasses import dataclass

import numpy as np

from wherewalk.city.fit.budget import Budget
from wherewalk.city.fit.calibrate import calibrated
from wherewalk.city.fit.noise import noised
from wherewalk.city.fit.protect import pooled
from wherewalk.city.model.city import City, Routine
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.core.records import Records, Towers
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import Customs


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The choices of a fit, other than how the records are read."""

    cell_m: float = 500.0
    min_people: int = 10
    public_towers: bool = False
    customs: Customs = Customs()  # noqa: RUF009
    epsilon: float | None = None
    days: tuple[int, int] | None = None
    """The first and last day of the study, which a private fit must be told."""

    def __post_init__(self) -> None:
        whole_number(self.min_people, "--min-people", 1, 1_000_000)
        if self.epsilon is not None and not 0 < self.epsilon <= 1000:
            raise InputError(f"--epsilon is {self.epsilon}; give a privacy budget above 0, such as 1")


def fit_city(records: Records, settings: FitSettings, executor: Executor) -> City:
    """Learn a city from records."""
    grid = Grid.reaching(records.area.reach_m, settings.cell_m)
    towers = _public_towers(records) if settings.public_towers else None
    if settings.epsilon is None:
        found = pooled(
            records, Coverage.of(grid, records.towers), settings.customs, settings.min_people, executor
        )
    elif settings.days and records.area.bounds:
        # The cells that a tower serves depend on its neighbours, which may be known from other people alone.
        coverage = Coverage.of(grid, records.towers if towers else None)
        found = noised(
            records.parts, coverage, settings.customs, settings.days, Budget(settings.epsilon), executor
        )
    else:
        raise ValueError("a private fit needs public bounds and dates")
    city = City(
        area=records.area,
        grid=grid,
        tz=records.clock.tz,
        customs=settings.customs,
        privacy=found.privacy,
        first_day=found.first_day,
        maps=found.maps,
        tables=found.tables,
        routine=Routine(**{name: np.ones(shape, np.float32) for name, shape in Routine.shapes(0).items()}),
        towers=towers,
        notes={"source": "records"} | found.notes,
    )
    return calibrated(city, executor)


def _public_towers(records: Records) -> Towers:
    if (towers := records.towers) is None:
        raise InputError("--public-towers needs the table of towers; give it with --towers")
    with np.errstate(invalid="ignore"):
        inside = records.area.contains(towers.x_m, towers.y_m)
    if not inside.any():
        raise InputError("--public-towers: no tower of the table lies in the area of the records")
    return Towers(towers.ids.filter(inside), towers.x_m[inside], towers.y_m[inside])
