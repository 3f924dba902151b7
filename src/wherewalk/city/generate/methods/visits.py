"""What the paper's ways of moving hand back."""

from dataclasses import dataclass, field
from typing import Protocol

from wherewalk.city.generate.calendar import Calendar
from wherewalk.city.generate.methods.calls import Schedule
from wherewalk.city.generate.placing.population import Population
from wherewalk.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Visits:
    """Record ``i`` is at place ``at[i]``. A place has a point, a role (home, work or other) and a tower."""

    at: Ints
    points_m: Floats
    role: Ints
    tower: Ints
    counted: dict[str, int] = field(default_factory=dict)
    """How often the method had to depart from its rule, by kind."""


class Movement(Protocol):
    """Says where people are at the times of their records."""

    def __call__(self, people: Population, schedule: Schedule, calendar: Calendar, seed: int) -> Visits: ...
