"""A model's maps laid out for drawing from: one weight for each cell, and how a point snaps to a tower."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wherewalk.city.generate.clumps import Clumps
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats, Ints, grouped
from wherewalk.core.grid import Grid, cell_at, column_and_row
from wherewalk.core.jit import inlined
from wherewalk.core.projection import Area
from wherewalk.core.records import Towers
from wherewalk.core.streams import Stream, uniform
from wherewalk.people.coverage import Coverage


class TowerIndex(NamedTuple):
    """The grid, and any public towers: cell ``c`` is served by ``towers[starts[c]:starts[c + 1]]``."""

    cell_m: float
    side: int
    starts: Ints
    towers: Ints
    x_m: Floats
    y_m: Floats


class Surfaces:
    """Worked out when first needed, from the model alone."""

    def __init__(self, city: City) -> None:
        self.city = city
        self.grid = city.grid
        self._dense: dict[str, Floats] = {}

    @cached_property
    def visits(self) -> Floats:
        """Where records are, over all hours. As the finest map, it shapes the others' wide entries."""
        return self.city.maps["visits"].smooth(self._allowed)

    @cached_property
    def prior(self) -> Floats:
        """`visits`, but nowhere zero."""
        return self.visits + 1e-9 * self._allowed

    def dense(self, name: str) -> Floats:
        """A map by cell, or `visits` if the model has none or an empty one."""
        if name not in self._dense:
            stored = self.city.maps.get(name)
            if name == "visits" or stored is None or not stored.weights.any():
                return self.visits
            self._dense[name] = stored.dense(0, self.prior)
        return self._dense[name]

    def factors(self, name: str) -> Floats:
        """For each cell, the weight of the entry that covers it in a map of corrections, or 1."""
        if (pooled := self.city.maps.get(name)) is None:
            return np.ones(self.grid.side**2)
        return np.append(pooled.weights, 1)[pooled.labels()]

    @cached_property
    def sites(self) -> TowerIndex:
        """What `snap_to_tower` needs. A cell with no tower in it is served by the nearest."""
        grid, towers = self.grid, self.city.towers
        if towers is None:
            return TowerIndex(grid.cell_m, grid.side, *np.zeros((2, 0), np.int64), *np.zeros((2, 0)))
        from scipy.spatial import KDTree

        own = grid.cells(towers.x_m, towers.y_m)
        empty = np.flatnonzero(np.bincount(own, minlength=grid.side**2) == 0)
        nearest = KDTree(np.c_[towers.x_m, towers.y_m]).query(np.c_[grid.centres(empty)])[1]
        order, starts = grouped(np.r_[own, empty], grid.side**2)
        return TowerIndex(
            grid.cell_m, grid.side, starts, np.r_[np.arange(len(own)), nearest][order], towers.x_m, towers.y_m
        )

    @cached_property
    def plots_by_cell(self) -> tuple[Ints, Floats]:
        """Where each cell's plots begin, and the plots' squares. Only a census city has any."""
        if self.city.census is None:
            return np.zeros(0, np.int64), np.zeros((0, 3), np.float32)
        squares = self.city.census.plots.squares
        order, starts = grouped(
            self.grid.cells(*squares.T[:2].astype(np.float64, order="C")), self.grid.side**2
        )
        return starts, squares[order]

    @cached_property
    def zone_of(self) -> Ints:
        """Each cell's zone. Those in none share one more."""
        zones = self.city.maps["zones"]
        return zones.labels() % np.int32(len(zones.keys) + 1)

    @cached_property
    def clumps(self) -> Clumps:
        """What `clumped` needs."""
        return Clumps(self.grid, self.visits, self.zone_of, self._allowed)

    def clumped(self, name: str, clumping: Floats) -> Floats:
        """`dense`, with each belt's ``clumping``."""
        return self.clumps.applied(name, self.dense(name), clumping)

    @cached_property
    def _allowed(self) -> Floats:
        return allowed_cells(self.grid, self.city.area, self.city.towers)


def allowed_cells(grid: Grid, area: Area, towers: Towers | None) -> Floats:
    """A factor by cell, that keeps a wide entry's weight inside the study area and near public towers."""
    half = grid.side // 2
    x_m, y_m = np.meshgrid(*[np.arange(-half, half + 1) * grid.cell_m] * 2)
    corner = area.contains(x_m.ravel(), y_m.ravel()).reshape(x_m.shape).astype(np.uint8)
    corners = grid.by_cell(corner[1:, 1:] + corner[1:, :-1] + corner[:-1, 1:] + corner[:-1, :-1])
    allowed: Floats = np.array([1e-12, 1e-3, 1e-3, 1e-3, 1])[corners]
    served = Coverage.of(grid, towers).served
    if served is not None:
        allowed[served] *= 1000
    return allowed


@inlined
def cell_of(sites: TowerIndex, x_m: float, y_m: float) -> int:
    """The cell of a point, or -1 beyond the grid."""
    column, row = (
        math.floor(x_m / sites.cell_m) + sites.side // 2,
        math.floor(y_m / sites.cell_m) + sites.side // 2,
    )
    return cell_at(column, row) if 0 <= column < sites.side and 0 <= row < sites.side else -1


@inlined
def point_in(stream: Stream, sites: TowerIndex, cell: int) -> tuple[float, float]:
    """A point drawn inside a cell, clear of its edges by more than output is rounded."""
    column, row = column_and_row(cell)
    x_m = (column - sites.side // 2 + 0.001 + 0.998 * uniform(stream)) * sites.cell_m
    return x_m, (row - sites.side // 2 + 0.001 + 0.998 * uniform(stream)) * sites.cell_m


@inlined
def snap_to_tower(
    stream: Stream, sites: TowerIndex, cell: int, x_m: float, y_m: float
) -> tuple[float, float, int]:
    """A point in a cell as it is, with tower -1; or, with public towers, one of those that serve the cell."""
    if not len(sites.towers):
        return x_m, y_m, -1
    first = sites.starts[cell]
    tower = sites.towers[first + int(uniform(stream) * (sites.starts[cell + 1] - first))]
    return sites.x_m[tower], sites.y_m[tower], tower
