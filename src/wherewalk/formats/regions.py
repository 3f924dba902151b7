"""Parts of a city, given as GeoJSON, a box or a circle, and kept as polygons on the city's plane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from wherewalk.core.arrays import Bools, Floats
from wherewalk.core.errors import InputError
from wherewalk.core.projection import MAX_REACH_M, Bounds, Projection
from wherewalk.core.units import show_length
from wherewalk.formats.write.output import PathLike

MAX_CORNERS = 200_000
MAX_SPIKINESS = 10_000_000
"""Corners, times how much longer the outline is than its box. Mending and cutting take time in proportion."""


@dataclass(frozen=True)
class Region:
    """``polygons`` are the coordinates of a GeoJSON MultiPolygon, in metres from the city's origin."""

    name: str
    polygons: Any

    @classmethod
    def of(cls, name: str, shape: Any) -> Self:
        """Keep a Shapely geometry's polygons, to about a metre."""
        import shapely

        shape = shapely.set_precision(shapely.simplify(shape, 0.5), 0.125)
        parts = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
        if not parts:
            raise InputError(f"{name} encloses no area; give polygons, not points or lines")
        if shapely.get_num_coordinates(parts).sum() > MAX_CORNERS:
            raise InputError(f"{name} has over {MAX_CORNERS:,} corners; simplify its outline")
        rings = map(shapely.get_rings, parts)
        return cls(name, [[shapely.get_coordinates(ring).tolist() for ring in own] for own in rings])

    @classmethod
    def from_dict(cls, form: dict[str, Any]) -> Self:
        """Read what ``dataclasses.asdict`` wrote, and check it."""
        region = cls(str(form["name"]), form["polygons"])
        corners = np.concatenate([ring for polygon in region.polygons for ring in polygon], dtype=np.float64)
        if not (corners.shape[1:] == (2,) and np.abs(corners).max() <= 1e7 and region.shape().is_valid):
            raise ValueError("one of its regions makes no sense")
        return region

    def shape(self) -> Any:
        """The Shapely geometry. It is made anew each time, since threads cannot share a prepared one."""
        import shapely

        shape = shapely.MultiPolygon([(shell, holes) for shell, *holes in self.polygons])
        shapely.prepare(shape)
        return shape

    def contains(self, x_m: Floats, y_m: Floats) -> Bools:
        """Which positions lie in the region, edges included. NaN does not."""
        import shapely

        inside = np.isfinite(x_m)
        inside[inside] = shapely.intersects_xy(self.shape(), x_m[inside], y_m[inside])
        return inside


def outline(path: PathLike, planar: bool) -> Any:
    """Everything in a GeoJSON file as one geometry, in the file's coordinates."""
    import shapely

    from wherewalk.formats.geojson import read_features

    shapes = read_features(path, planar=planar).shapes
    parts = shapely.get_parts(shapes)
    parts = parts[shapely.length(parts) > 0]
    windings = shapely.length(parts) / shapely.length(shapely.envelope(parts))
    if windings @ shapely.get_num_coordinates(parts) > MAX_SPIKINESS:
        raise InputError(
            f"{path} is too spiky: an outline is {windings.max():,.0f} times as long as the box around it, "
            f"and the limit for that times its corners is {MAX_SPIKINESS:,}; simplify it"
        )
    return shapely.union_all(shapely.make_valid(shapes, method="structure"))


def from_file(path: PathLike, projection: Projection) -> Region:
    """The polygons of a GeoJSON file."""
    from wherewalk.formats.geojson import projected

    return Region.of(Path(path).name, projected(outline(path, projection.planar), projection))


def from_box(box: str | Sequence[float], projection: Projection, option: str) -> Region:
    """A box given as west, south, east and north."""
    import shapely

    from wherewalk.formats.geojson import projected

    edges = Bounds.parse(box, projection.planar, option)
    shape = shapely.box(edges.west, edges.south, edges.east + 360 * (edges.east < edges.west), edges.north)
    name = f"the box {edges.west:.10g},{edges.south:.10g},{edges.east:.10g},{edges.north:.10g}"
    return Region.of(name, projected(shape, projection))


def from_circle(east: float, north: float, radius_m: float, projection: Projection, option: str) -> Region:
    """A circle around a longitude and latitude, or around an x and y if the city is planar."""
    import shapely

    (x_m,), (y_m,) = projection.to_metres([east], [north])
    if not (projection.planar or abs(north) <= 90) or not math.hypot(x_m, y_m) + radius_m <= MAX_REACH_M:
        raise InputError(
            f"{option} reaches over {MAX_REACH_M / 1000:.0f} km from the city's centre. "
            "Are latitude and longitude swapped?"
        )
    where = f"x {east:.10g}, y {north:.10g}" if projection.planar else f"lat {north:.7g}, lon {east:.7g}"
    return Region.of(f"{show_length(radius_m)} around {where}", shapely.Point(x_m, y_m).buffer(radius_m, 64))
