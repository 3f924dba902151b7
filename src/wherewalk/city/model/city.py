"""A city model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wherewalk.city.model import bins
from wherewalk.city.model.census import Census
from wherewalk.city.model.routine import Routine
from wherewalk.core.arrays import Floats
from wherewalk.core.grid import Grid
from wherewalk.core.privacy import Privacy
from wherewalk.core.projection import Area
from wherewalk.core.records import Towers
from wherewalk.formats.scenario import Change
from wherewalk.people.customs import Customs
from wherewalk.stats.quadtree import QuadMap


@dataclass(frozen=True, kw_only=True)
class City:
    """The ``maps`` and ``tables`` of `wherewalk.city.model.schema`, and the parameters of ``routine``."""

    area: Area
    grid: Grid
    tz: str | None
    customs: Customs
    privacy: Privacy
    first_day: int
    """Where generated records start unless told otherwise."""
    maps: dict[str, QuadMap]
    tables: dict[str, Floats]
    routine: Routine
    towers: Towers | None = None
    census: Census | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """For showing only: the source, how calibration went, how a privacy budget was spent."""
    scenario: tuple[Change, ...] = ()
    """Applied in order to each person as they are drawn. The maps and tables are the baseline's."""

    def __post_init__(self) -> None:
        # As the file holds them, so that a model gives the same records before and after it is saved.
        object.__setattr__(
            self, "tables", {name: one.astype(np.float32) for name, one in self.tables.items()}
        )

    @property
    def people(self) -> float:
        """About how many people the model was made from."""
        return float(self.maps["homes"].weights.sum(dtype=np.float64))

    @property
    def records_a_day(self) -> float:
        """The mean for a person, with idle days counted."""
        return float(np.average(bins.middles(bins.RATE_EDGES), weights=self.tables["rate"][0]))
