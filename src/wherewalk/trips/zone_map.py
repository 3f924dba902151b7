"""Zones on a plane, and which of them a position is in."""

import math
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, distinct
from wherewalk.core.projection import Projection

if TYPE_CHECKING:
    from wherewalk.formats.census.zones import Zones

NO_ZONE = -1
_FAR_M = 1e7
_POINTS_AT_ONCE = 200_000
_PREPARED = Lock()
"""Shapely's prepared geometries are not safe to share between threads."""


@dataclass(frozen=True)
class ZoneMap:
    """A zone is its outline, or failing that the land nearest to its centre."""

    ids: pa.Array
    centres_m: Floats
    """``[zone, axis]``"""
    outlines: NDArray[np.object_]
    """Shapely's polygons, with None where only the centre is known."""

    @classmethod
    def of(cls, zones: "Zones", projection: Projection) -> Self:
        """Project zones as they were read."""
        from wherewalk.formats.geojson import projected

        centres_m = np.column_stack(projection.to_metres(zones.east, zones.north)).clip(-_FAR_M, _FAR_M)
        return cls(zones.ids, centres_m, projected(zones.outlines, projection))

    def __reduce__(self) -> tuple[Any, ...]:
        return ZoneMap, (self.ids, self.centres_m, self.outlines)

    @cached_property
    def outlined(self) -> Ints:
        """The zones that have an outline."""
        return np.flatnonzero(self.outlines.astype(np.bool_))

    def at(self, x_m: Floats, y_m: Floats, reach_m: float = math.inf) -> Ints:
        """The zone of each position, or `NO_ZONE`. A centre's land ends ``reach_m`` from it."""
        known = np.flatnonzero(np.maximum(np.abs(x_m), np.abs(y_m)) < _FAR_M)
        sample, which = distinct(x_m[known], y_m[known])  # people come back to the same places
        zone = np.full(len(x_m), NO_ZONE)
        zone[known] = self._at(x_m[known[sample]], y_m[known[sample]], reach_m)[which]
        return zone

    def _at(self, x_m: Floats, y_m: Floats, reach_m: float) -> Ints:
        zone = np.full(len(x_m), NO_ZONE)
        if len(self.outlined):
            for first in range(0, len(x_m), _POINTS_AT_ONCE):
                some = slice(first, first + _POINTS_AT_ONCE)
                point, holder = self._holders(x_m[some], y_m[some])
                zone[first + point] = holder
        loose = np.flatnonzero(zone == NO_ZONE)
        if len(self.outlined) < len(self.ids) and len(loose):
            tree, centres = self._centres
            _, nearest = tree.query(np.c_[x_m[loose], y_m[loose]], distance_upper_bound=reach_m)
            zone[loose] = np.append(centres, NO_ZONE)[nearest]
        return zone

    def _holders(self, x_m: Floats, y_m: Floats) -> tuple[Ints, Ints]:
        """Each position that an outline holds, and the smallest such outline."""
        import shapely

        with _PREPARED:
            tree, zones = self._outlines
            point, rank = tree.query(shapely.points(x_m, y_m))
            inside = shapely.intersects_xy(tree.geometries[rank], x_m[point], y_m[point])
        smallest = np.full(len(x_m), len(zones))
        np.minimum.at(smallest, point[inside], rank[inside])
        held = np.flatnonzero(smallest < len(zones))
        return held, zones[smallest[held]]

    @cached_property
    def _outlines(self) -> tuple[Any, Ints]:
        import shapely

        zones = self.outlined[np.argsort(shapely.area(self.outlines[self.outlined]), kind="stable")]
        shapely.prepare(self.outlines)
        return shapely.STRtree(self.outlines[zones]), zones

    @cached_property
    def _centres(self) -> tuple[Any, Ints]:
        from scipy.spatial import KDTree

        zones = np.delete(np.arange(len(self.ids)), self.outlined)
        return KDTree(self.centres_m[zones]), zones
