"""What a map needs for a reader to tell where things are."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats
from wherewalk.core.projection import Projection
from wherewalk.trips.zone_map import ZoneMap

_MOST_OUTLINES, _MOST_CORNERS = 3000, 25_000
_MOST_NAMES = 30
"""More would hide the map."""


@dataclass(frozen=True)
class Landmarks:
    """Rings as lists of x and y in whole metres, for ``zones`` and for a scenario's ``regions``."""

    projection: Projection
    zones: list[list[list[int]]]
    regions: list[list[list[int]]]
    names: dict[str, list[int]]

    @classmethod
    def of(cls, projection: Projection, zones: ZoneMap | None, regions: list[Any]) -> Self:
        """From zones and Shapely's shapes on one plane."""
        outlines: Any = (
            zones.outlines[zones.outlined] if zones and len(zones.outlined) <= _MOST_OUTLINES else []
        )
        names = {}
        if zones and len(zones.ids) <= _MOST_NAMES:
            names = dict(zip(zones.ids.to_pylist(), zones.centres_m.astype(int).tolist(), strict=True))
        return cls(projection, _rings(outlines), _rings(regions), names)

    @classmethod
    def of_city(cls, city: City) -> Self:
        """Its census zones, and the regions of its scenario."""
        regions = [region for one in city.scenario for region in (one.living_in, one.working_in, one.to)]
        shapes = [region.shape() for region in regions if region]
        return cls.of(city.area.projection, city.census.zones if city.census else None, shapes)

    @classmethod
    def from_dict(cls, form: dict[str, Any]) -> Self:
        """Read what `to_dict` gave."""
        return cls(Projection(**form["projection"]), form["zones"], form["regions"], form["names"])

    def to_dict(self) -> dict[str, Any]:
        """The form kept with a scenario's tables."""
        return vars(self) | {"projection": asdict(self.projection)}

    def on(self, projection: Projection, points_m: Any) -> Floats:
        """Some of its points on another plane."""
        x_m, y_m = np.reshape(points_m, (-1, 2)).T
        return np.column_stack(projection.to_metres(*self.projection.from_metres(x_m, y_m)))


def _rings(shapes: Any) -> list[list[list[int]]]:
    """The shapes' outlines, as coarse as it takes to keep them few."""
    if not len(shapes):
        return []
    import shapely

    rings, tolerance_m = shapely.get_rings(shapely.get_parts(shapes)), 5.0
    while shapely.get_num_coordinates(rings).sum() > _MOST_CORNERS:
        rings = shapely.simplify(rings[shapely.length(rings) > 4 * tolerance_m], tolerance_m)
        tolerance_m *= 2
    return [shapely.get_coordinates(ring).round().astype(int).tolist() for ring in rings]
