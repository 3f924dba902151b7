"""The rules by which every set in one comparison is counted."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wherewalk.core.arrays import Ints
from wherewalk.core.grid import Grid
from wherewalk.core.records import Partition, Records
from wherewalk.people.coverage import TOWER_REACH_M, Coverage
from wherewalk.people.customs import Customs

_ON_A_TOWER_M = 0.5


@dataclass(frozen=True)
class Settings:
    """The real set's cells and towers, and the seed that splits and samples people."""

    coverage: Coverage
    towers: Any
    """A tree of the real set's towers, if it has any."""
    customs: Customs
    seed: int

    @classmethod
    def of(cls, real: Records, cell_m: float, customs: Customs, seed: int) -> Self:
        """Lay a grid over the real set's area."""
        grid = Grid.reaching(real.area.reach_m, cell_m)
        towers = None
        if real.towers:
            from scipy.spatial import KDTree

            towers = KDTree(np.c_[real.towers.x_m, real.towers.y_m].clip(-1e8, 1e8))
        return cls(Coverage.of(grid, real.towers), towers, customs, seed)

    @property
    def grid(self) -> Grid:
        """The cells that are counted on."""
        return self.coverage.grid

    def map_cells(self, part: Partition) -> Ints:
        """Records that sit on a tower are spread like those that name it, or a copy would not score 0."""
        cells = self.coverage.cells(part)
        if self.towers is None or part.tower is not None:
            return cells
        tower = self._nearest_towers(part, _ON_A_TOWER_M)
        on_towers = replace(part, tower=tower.clip(0).astype(np.int32))
        return np.where(tower >= 0, self.coverage.cells(on_towers), cells)

    def sensed_cells(self, part: Partition) -> Ints:
        """The cell in which the real set's sensor would put each record: that of a tower, if one serves."""
        cells = self.grid.cells(part.x_m, part.y_m)
        if self.towers is not None:
            tower = self._nearest_towers(part, TOWER_REACH_M)
            served = tower >= 0
            x_m, y_m = np.ascontiguousarray(self.towers.data[tower[served]].T, np.float32)
            cells[served] = self.grid.cells(x_m, y_m)
        return cells

    def _nearest_towers(self, part: Partition, within_m: float) -> Ints:
        _, tower = self.towers.query(np.c_[part.x_m, part.y_m], distance_upper_bound=within_m)
        return np.where(tower < self.towers.n, tower, -1)
