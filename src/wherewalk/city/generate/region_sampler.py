"""A region cut along the grid into triangles, so that points can be drawn exactly inside it."""

import numpy as np
import shapely

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.formats.regions import Region


class RegionSampler:
    """The part of a region that lies on a grid. ``cover`` is the share of each cell that it takes."""

    def __init__(self, region: Region, grid: Grid) -> None:
        shape, half_m = region.shape(), grid.cell_m / 2
        west, south, east, north = shape.bounds
        x_m, y_m = grid.centres(np.arange(grid.side**2))
        near = np.flatnonzero(
            (x_m > west - half_m) & (x_m < east + half_m) & (y_m > south - half_m) & (y_m < north + half_m)
        )
        self._grid, self.cover = grid, np.zeros(grid.side**2)
        self.cover[near] = shapely.contains_xy(shape, x_m[near], y_m[near])
        # Only the cells that the outline passes through need cutting.
        shapely.prepare(edge := shapely.buffer(shape.boundary.simplify(half_m / 10), 1.6 * half_m))
        cut = near[shapely.contains_xy(edge, x_m[near], y_m[near])]
        squares = shapely.box(x_m[cut] - half_m, y_m[cut] - half_m, x_m[cut] + half_m, y_m[cut] + half_m)
        pieces, square = shapely.get_parts(shapely.intersection(squares, shape), return_index=True)
        solid = shapely.area(pieces) > 0
        triangles, piece = shapely.get_parts(
            shapely.constrained_delaunay_triangles(pieces[solid]), return_index=True
        )
        self._cells, areas = cut[square[solid][piece]], shapely.area(triangles) / grid.cell_m**2
        self._corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
        self._sums = np.r_[0, areas.cumsum()]
        self.cover[cut] = np.bincount(square[solid][piece], areas, len(cut))

    def points_m(self, cells: Ints, uniforms: Floats) -> Floats:
        """A point of the region in each of these cells, evenly, from ``uniforms[3, cell]`` in [0, 1)."""
        points = (
            np.column_stack(self._grid.centres(cells)) + (uniforms[1:].T - 0.5) * 0.998 * self._grid.cell_m
        )
        first, stop = np.searchsorted(self._cells, [cells, cells + 1])
        cut = stop > first
        first, stop, (which, along, across) = first[cut], stop[cut], uniforms[:, cut]
        target = self._sums[first] + which * (self._sums[stop] - self._sums[first])
        triangle = (np.searchsorted(self._sums, target) - 1).clip(first, stop - 1)
        a, b, c = self._corners[triangle].swapaxes(0, 1)
        points[cut] = a + np.sqrt(along)[:, None] * (b - a + across[:, None] * (c - b))
        return points
