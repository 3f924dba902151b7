"""Reading the zones that a table of flows names: a table of centres, or GeoJSON polygons."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.projection import looks_like_degrees
from wherewalk.formats import geojson
from wherewalk.formats.tables.columns import LAT, LON, Columns, ColumnSpec, Overrides, X, Y
from wherewalk.formats.tables.points import distinct_points, points_table, read_points
from wherewalk.formats.tables.sources import TABLE_ENDINGS, Source, files_and_frames, name_of, open_tables
from wherewalk.formats.tables.values import SAVED_AS_FLOAT, LeftOut

MAX_ZONES = 20_000_000

ZONE = ColumnSpec(
    "zone",
    "zone zone_id zone_code geoid geoid10 geoid20 geocode tabblk2020 tabblk2010",
    "id code area_code geo_code taz tract fips | name",
    "--zone-column",
)
_LAT = replace(LAT, hints="blklatdd intptlat intptlat10 intptlat20 centroid_lat")
_LON = replace(LON, hints="blklondd intptlon intptlong intptlon10 intptlon20 centroid_lon")
COLUMNS = (ZONE, _LAT, _LON, X, Y)
_ENDINGS = (*TABLE_ENDINGS, *geojson.ENDINGS)


@dataclass(frozen=True)
class Zones:
    """Zones in the order of their ids, which are text, with positions as the files give them."""

    name: str
    ids: pa.Array
    east: Floats
    north: Floats
    outlines: geojson.Shapes
    """None for a zone of which only the centre is known."""
    planar: bool
    left_out: LeftOut


def read_zones(source: Source, overrides: Overrides) -> Zones:
    """Read any number of tables and GeoJSON files. Features that share an id are one zone."""
    name = name_of(source)
    left_out = LeftOut()
    kinds = set()
    overrides = {spec.key: overrides.get(spec.key) for spec in COLUMNS}
    pieces: list[pa.Table] = []
    outlines: dict[str, list[Any]] = {}
    for item in files_and_frames(source, _ENDINGS):
        if isinstance(item, Path) and item.suffix.lower() in (*geojson.ENDINGS, ".shp", ".gpkg", ".zip"):
            kinds.add(False)
            for zone, shape in _features(item, overrides, left_out):
                outlines.setdefault(zone, []).append(shape)
            continue
        for table in open_tables(item, COLUMNS, overrides, telling=(_LAT, _LON, X, Y)):
            planar = _is_planar(table.columns)
            kinds.add(planar)
            specs = (ZONE, X, Y) if planar else (ZONE, _LAT, _LON)
            pieces += read_points(table, ZONE.key, {s.key: table.columns.need(s) for s in specs}, left_out)
    if len(kinds) > 1:
        raise InputError(f"{name} mixes degrees with metres; give all zones one way")
    shapes, centres = _merged(outlines)
    pieces.append(centres)
    if sum(map(len, pieces)) > MAX_ZONES:
        raise InputError(f"{name} has over {MAX_ZONES:,} zones; keep those of one region")
    way_out = "keep one, or name the column of ids with --zone-column"
    points = distinct_points(pieces, left_out, name, "zone", way_out)
    ids = points["id"].combine_chunks()
    own = pc.index_in(ids, centres["id"]).fill_null(-1).to_numpy()
    east, north = np.array(points["east"]), np.array(points["north"])
    planar = kinds.pop()
    if planar and looks_like_degrees(east, north):
        raise InputError(f"{name}: x and y look like degrees; name them with --lon-column and --lat-column")
    return Zones(name, ids, east, north, np.append(shapes, [None])[own], planar, left_out)


def _is_planar(columns: Columns) -> bool:
    if any(columns.overrides.get(spec.key) for spec in (X, Y)):
        return True
    return columns.find(_LAT) is None and columns.find(X) is not None


def _features(path: Path, overrides: Overrides, left_out: LeftOut) -> Iterator[tuple[str, Any]]:
    features = geojson.read_features(path)
    names = list(dict.fromkeys(name for properties in features.properties for name in properties))
    key = names[Columns(str(path), names, {ZONE.key: overrides[ZONE.key]}).need(ZONE)]
    for shape, properties in zip(features.shapes, features.properties, strict=True):
        zone = properties.get(key)
        if zone in (None, ""):
            left_out.counts["with no id"] += 1
        elif shape is None or shape.is_empty:
            left_out.counts["with no shape"] += 1
        else:
            zone = int(zone) if isinstance(zone, float) and zone.is_integer() else zone
            yield re.sub(SAVED_AS_FLOAT, r"\1", str(zone).strip()), shape


def _merged(outlines: dict[str, list[Any]]) -> tuple[geojson.Shapes, pa.Table]:
    """Each zone's outline, or None if it is only a point, and a point inside it."""
    import shapely

    shapes = np.empty(len(outlines), object)
    shapes[:] = [
        own[0] if len(own) == 1 else shapely.union_all(shapely.make_valid(own)) for own in outlines.values()
    ]
    centres = shapely.centroid(shapes)
    astray = ~shapely.intersects(shapes, centres)
    centres[astray] = shapely.point_on_surface(shapes[astray])
    shapes[shapely.get_dimensions(shapes) < 2] = None
    ids = pa.array(list(outlines), pa.string())
    return shapes, points_table(ids, shapely.get_x(centres), shapely.get_y(centres))
