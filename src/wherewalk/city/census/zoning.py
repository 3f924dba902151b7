"""Laying census zones on the grid: choosing the study area, and spreading each large zone over its land."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from wherewalk.city.model.census import Plots
from wherewalk.core.arrays import Bools, Floats, Ints, grouped, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.grid import Grid
from wherewalk.core.projection import DEFAULT_REACH_M, Area, Bounds, Projection, parse_point
from wherewalk.formats import regions
from wherewalk.formats.census.flows import Flows
from wherewalk.formats.census.zones import Zones
from wherewalk.formats.geojson import Shapes
from wherewalk.formats.regions import Region
from wherewalk.formats.write.output import PathLike
from wherewalk.trips.zone_map import ZoneMap

_LARGE_CELLS = 1.5
"""A centre is spread if its neighbours are typically more than this many cells away."""
_NEIGHBOURS = 4
_REACH = 0.75
"""Of the distance to the neighbours: just enough to leave no gaps between centres on a square lattice."""
_MOST_POINTS = 6_000_000
_POINTS_AT_ONCE = 200_000
_CLEAR = 0.998
"""A plot stays clear of its edges by more than output is rounded."""
_MARGIN_M = 20_000.0


@dataclass(frozen=True, kw_only=True)
class Cut:
    """What to keep: a box, the polygons of a file, or a radius. By default, 100 km around the median job."""

    bounds: str | Sequence[float] | None = None
    region: PathLike | None = None
    centre: str | Sequence[float] | None = None
    radius_m: float | None = None

    def __post_init__(self) -> None:
        if sum(one is not None for one in (self.bounds, self.region, self.radius_m or self.centre)) > 1:
            raise InputError("give only one of --bounds, --region and --radius")

    def resolved(self, zones: Zones, jobs: Floats) -> tuple[Projection, Region]:
        """The plane to work on, and the study area on it. ``jobs`` are by zone."""
        if self.bounds is not None:
            projection = Bounds.parse(self.bounds, zones.planar).projection()
            return projection, regions.from_box(self.bounds, projection, "--bounds")
        if self.region is not None:
            corners = shapely.get_coordinates(regions.outline(self.region, zones.planar))
            projection = Projection.around(corners[:, 0], corners[:, 1], zones.planar)
            return projection, regions.from_file(self.region, projection)
        if self.centre is None:
            east, north = _median_job(zones, jobs)
        else:
            east, north = parse_point(self.centre, "--centre", "X,Y" if zones.planar else "LAT,LON")
        projection = Projection.near(east, north, zones.planar)
        return projection, regions.from_circle(
            east, north, self.radius_m or DEFAULT_REACH_M, projection, "--radius"
        )


def _median_job(zones: Zones, jobs: Floats) -> tuple[float, float]:
    east, pivot = zones.east, zones.east[jobs.argmax()]
    if not zones.planar:  # unwrapped around the busiest zone, in case of the date line
        east = pivot + (east - pivot + 180) % 360 - 180
    middle = np.quantile(np.c_[east, zones.north], 0.5, axis=0, weights=jobs, method="inverted_cdf")
    return float(middle[0] if zones.planar else (middle[0] + 180) % 360 - 180), float(middle[1])


@dataclass(frozen=True)
class Layout:
    """The ``plots`` of the zones, and the cell of each."""

    area: Area
    grid: Grid
    plots: Plots
    cells: Ints

    def spread(self, by_zone: Floats) -> Floats:
        """Weights by zone as weights by cell."""
        sizes = np.diff(self.plots.starts)
        return totals(self.cells, np.repeat(by_zone / sizes.clip(1), sizes), self.grid.side**2)

    def cells_of(self, zone: Ints, lots: Floats) -> Ints:
        """A cell of each zone, chosen by a number between 0 and 1."""
        return self.cells[self.plots.chosen(zone, lots)]


def totals(labels: Ints, weights: Floats, count: int) -> Floats:
    """The sum of the weights with each of ``count`` labels."""
    return np.bincount(labels, weights, count).astype(np.float64, copy=False)


def within(flows: Flows, inside: Bools) -> tuple[Flows, float]:
    """The flows with both ends in the zones that are ``inside``, and the jobs of the rest."""
    if inside.all():
        return flows, 0.0
    keep = inside[flows.home] & inside[flows.work]
    return flows.only(keep), float(flows.count[~keep].sum(dtype=float))


def lay_out(
    zones: ZoneMap, used: Bools, projection: Projection, region: Region, cell_m: float, zone_radius_m: float
) -> Layout:
    """Spread the ``used`` zones in a region: a polygon evenly, a centre over the land nearest to it."""
    from scipy.spatial import KDTree

    centres, outlines = zones.centres_m, zones.outlines
    drawn = zones.outlined[used[zones.outlined]]
    shapely.prepare(outlines[drawn])

    sites, site = np.unique(centres[:, 0] + 1j * centres[:, 1], return_inverse=True)
    tree, reach_m = KDTree(np.c_[sites.real, sites.imag]), np.zeros(len(used))
    if len(sites) > 1:
        apart_m = tree.query(centres[used], range(2, min(_NEIGHBOURS + 2, len(sites) + 1)))[0]
        spacing_m = np.quantile(apart_m, 0.5, axis=1, method="lower")
        reach_m[used] = np.minimum(_REACH * spacing_m, zone_radius_m) * (spacing_m > _LARGE_CELLS * cell_m)
    boxes = np.hstack([centres - reach_m[:, None], centres + reach_m[:, None]])
    boxes[drawn] = shapely.bounds(outlines[drawn])
    limits = np.array(region.shape().bounds).reshape(2, 2)
    boxes = boxes.clip(np.tile(limits[0], 2), np.tile(limits[1], 2))

    zone, points, step_m = _lattice(boxes, cell_m / 2)
    keep, loose = shapely.contains_xy(outlines[zone], *points.T), ~np.isin(zone, drawn)
    away_m, nearest = tree.query(points[loose])
    keep[loose] = (nearest == site[zone[loose]]) & (away_m <= reach_m[zone[loose]])
    keep[keep] = region.contains(*points[keep].T)
    small = np.flatnonzero(used & (np.bincount(zone[keep], minlength=len(used)) == 0))
    half_m = np.repeat([step_m / 2, cell_m / 2], [keep.sum(), len(small)])
    zone, points = np.r_[zone[keep], small], np.r_[points[keep], centres[small]]

    # A plot shrinks until it lies wholly in its zone.
    loose = ~np.isin(zone, drawn)
    corner_m = math.sqrt(2) * half_m
    corner_m[loose] = np.minimum(corner_m[loose], np.diff(tree.query(points[loose], 2)[0])[:, 0] / 2)
    edges = shapely.boundary(outlines)
    shapely.prepare(edges)
    corner_m[~loose] = _room_m(edges[zone[~loose]], points[~loose], corner_m[~loose])
    half_m = corner_m / math.sqrt(2)

    grid = Grid.reaching(float(np.abs(points).max()) + _MARGIN_M, cell_m)
    order, starts = grouped(zone, len(used))
    plots = Plots(starts, np.c_[points, _CLEAR * half_m][order].astype(np.float32))
    return Layout(_area(projection, points), grid, plots, grid.cells(points[order, 0], points[order, 1]))


def _room_m(edges: Shapes, points: Floats, enough_m: Floats) -> Floats:
    """How far each point is from its ``edges``, if that is less than enough."""
    room_m = enough_m.copy()
    for first in range(0, len(points), _POINTS_AT_ONCE):
        some = slice(first, first + _POINTS_AT_ONCE)
        shapes = np.asarray(shapely.points(points[some]))
        near = np.flatnonzero(shapely.dwithin(edges[some], shapes, enough_m[some].max()))
        room_m[first + near] = shapely.length(shapely.shortest_line(edges[first + near], shapes[near]))
    return np.minimum(room_m, enough_m)


def _lattice(boxes: Floats, step_m: float) -> tuple[Ints, Floats, float]:
    """The points of one square lattice that lie in each box. It widens if they would be too many."""
    while True:
        first, stop = np.hsplit(np.ceil(boxes / step_m - 0.5).astype(np.int64), 2)
        columns, rows = (stop - first).T
        if (columns * rows).sum(dtype=float) <= _MOST_POINTS:
            break
        step_m *= 2
    box = np.repeat(np.arange(len(boxes)), columns * rows)
    row, column = np.divmod(np.arange(len(box)) - starts_of(columns * rows)[box], columns[box])
    return box, (first[box] + np.c_[column, row] + 0.5) * step_m, step_m


def _area(projection: Projection, points: Floats) -> Area:
    """A box around the zones, with room for a scenario to build in."""
    low, high = points.min(axis=0) - _MARGIN_M, points.max(axis=0) + _MARGIN_M
    x_m, y_m = (axis.ravel() for axis in np.meshgrid(*np.linspace(low, high, 9).T))
    east, north = projection.from_metres(x_m, y_m)
    turn = east if projection.planar else (east - projection.east + 180) % 360
    box = [east[turn.argmin()], north.min(), east[turn.argmax()], north.max()]
    return Area(projection, Bounds.parse(np.round(box, 4).tolist(), projection.planar, "the study area"))
