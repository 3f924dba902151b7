"""One pass over a set of records, which counts all that a comparison needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.core.records import Partition, Records
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import Customs
from wherewalk.people.metrics import Metrics
from wherewalk.people.places import important_places
from wherewalk.stats.distribution import Distribution, histograms
from wherewalk.stats.quadtree import count_map
from wherewalk.stats.tally import Tally
from wherewalk.validate.halves import EVERYONE, GROUPS, groups_of
from wherewalk.validate.hourly import HourlyMaps
from wherewalk.validate.matches import fingerprints
from wherewalk.validate.measures import observed

WHOLE_DAY = 24
"""The map that follows the 24 hourly ones in `Summary.visitors`."""

_DEEPEST_PICTURE = 10
_ON_A_TOWER_M = 0.5


@dataclass
class Summary:
    """The counts of a set, or of a part of one. A set that is not split is all in group 0."""

    histograms: dict[str, Ints]
    hourly: HourlyMaps
    visitors: Tally | None
    """Distinct people for pooled maps, on `Settings.picture_grid`, if they were asked for."""
    fingerprints: list[Ints]
    """Each part's `matches.fingerprints`, if they were asked for."""

    def __iadd__(self, other: "Summary") -> Self:
        for key, counts in other.histograms.items():
            self.histograms[key] = self.histograms[key] + counts  # what a cluster sends may be read-only
        self.hourly += other.hourly
        if self.visitors and other.visitors:
            self.visitors += other.visitors
        self.fingerprints += other.fingerprints
        return self

    def distributions(self, groups: Bools = EVERYONE) -> dict[str, Distribution | None]:
        """Each individual measure, over some groups of people."""
        return {
            key: Distribution.of(counts[groups[: len(counts)]].sum(axis=0))
            for key, counts in self.histograms.items()
        }


@dataclass(frozen=True)
class Settings:
    """The rules by which every set in one comparison is counted."""

    coverage: Coverage
    towers: Any
    """A tree of the real set's towers, if it has any."""
    customs: Customs
    seed: int
    fingerprinted: bool

    @classmethod
    def of(
        cls, real: Records, cell_m: float, customs: Customs, seed: int, fingerprinted: bool = False
    ) -> Self:
        """Lay a grid over the real set's area."""
        grid = Grid.reaching(real.area.reach_m, cell_m)
        towers = None
        if real.towers:
            from scipy.spatial import KDTree

            towers = KDTree(np.c_[real.towers.x_m, real.towers.y_m].clip(-1e8, 1e8))
        return cls(Coverage.of(grid, real.towers), towers, customs, seed, fingerprinted)

    @property
    def grid(self) -> Grid:
        """The cells that are counted on."""
        return self.coverage.grid

    @property
    def picture_grid(self) -> Grid:
        """The same, or coarser if it has more cells than a picture has room for."""
        depth = min(self.grid.depth, _DEEPEST_PICTURE)
        return Grid(self.grid.cell_m * 2 ** (self.grid.depth - depth), depth)

    def summary(
        self, records: Records, executor: Executor, *, split: bool = False, visitors: bool = False
    ) -> Summary:
        """Count a set. With ``split`` the groups of people are kept apart."""
        count = partial(self._count, records.reading.days, split, visitors)
        total: Summary = reduce(iadd, executor.map(count, records.parts, f"Measuring {records.reading.name}"))
        return total

    def _count(self, live_days: Ints, split: bool, visitors: bool, load: Callable[[], Partition]) -> Summary:
        part = load()
        metrics = Metrics(part)
        person = metrics.person
        group = groups_of(part.keys, self.seed) * split
        places = important_places(part, self.customs)
        cells = self._map_cells(part)
        hour = part.local_s % DAY_S // HOUR_S
        tally = None
        if visitors:
            tally, pixels = Tally(), cells >> 2 * (self.grid.depth - self.picture_grid.depth)
            count_map(tally, self.picture_grid, person, pixels, hour)
            count_map(tally, self.picture_grid, person, pixels, WHOLE_DAY)
        return Summary(
            {
                key: histograms(values, group[whose], GROUPS if split else 1)
                for key, (values, whose) in observed(metrics, places, self.grid, live_days).items()
            },
            HourlyMaps.of(hour, cells, group[person]),
            tally,
            [fingerprints(person, cells, places, group)] if self.fingerprinted else [],
        )

    def _map_cells(self, part: Partition) -> Ints:
        """Records that sit on a tower are spread like those that name it, or a copy would not score 0."""
        cells = self.coverage.cells(part)
        if self.towers is None or part.tower is not None:
            return cells
        _, tower = self.towers.query(np.c_[part.x_m, part.y_m], distance_upper_bound=_ON_A_TOWER_M)
        on = tower < self.towers.n
        return np.where(on, self.coverage.cells(replace(part, tower=(tower * on).astype(np.int32))), cells)
