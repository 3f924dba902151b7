"""Reading the zones that a table of flows names: a table of centres, or GeoJSON polygons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.formats import geojson
from wherewalk.formats.tables.columns import LAT, LON, Columns, ColumnSpec, Overrides, X, Y
from wherewalk.formats.tables.sources import Source, TableSource, files_and_frames, name_of, open_tables
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null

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
_ENDINGS = (".csv", ".csv.gz", ".tsv", ".txt", ".parquet", ".xlsx", *geojson.ENDINGS)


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
    name, left_out, kinds = name_of(source), LeftOut(), set()
    overrides = {spec.key: overrides.get(spec.key) for spec in COLUMNS}
    pieces: list[pa.Table] = []
    outlines: dict[str, list[Any]] = {}
    for item in files_and_frames(source, _ENDINGS):
        if isinstance(item, Path) and item.suffix.lower() in (*geojson.ENDINGS, ".shp", ".gpkg", ".zip"):
            kinds.add(False)
            for zone, shape in _features(item, overrides, left_out):
                outlines.setdefault(zone, []).append(shape)
            continue
        for table in open_tables(item, COLUMNS, overrides, telling=COLUMNS[1:]):
            planar = _is_planar(table.columns)
            kinds.add(planar)
            pieces += _centres(table, planar, left_out)
    if len(kinds) > 1:
        raise InputError(f"{name} mixes degrees with metres; give all zones one way")
    shapes, centres = _merged(outlines)
    merged = pa.concat_tables([*pieces, centres])
    if len(merged) < max(left_out.counts.total(), 1):
        raise InputError(
            f"{name} has too few usable zones" + (f": {left_out.commonest()}" if +left_out.counts else "")
        )
    if len(merged) > MAX_ZONES:
        raise InputError(f"{name} has over {MAX_ZONES:,} zones; keep those of one region")
    merged = merged.group_by(merged.column_names).aggregate([]).sort_by("id")
    ids = merged["id"].combine_chunks()
    if (again := pc.equal(ids[1:], ids[:-1])).true_count:
        raise InputError(
            f"{name} puts zone {ids[1:].filter(again)[0].as_py()!r} in two places; "
            "keep one, or name the column of ids with --zone-column"
        )
    own = pc.index_in(ids, centres["id"]).fill_null(-1).to_numpy()
    east, north, planar = np.array(merged["east"]), np.array(merged["north"]), kinds.pop()
    if planar and np.abs(north).max() <= 90 and np.abs(east).max() <= 180 and (east % 1).any():
        raise InputError(f"{name}: x and y look like degrees; name them with --lon-column and --lat-column")
    return Zones(name, ids, east, north, np.append(shapes, [None])[own], planar, left_out)


def _is_planar(columns: Columns) -> bool:
    if any(columns.overrides.get(spec.key) for spec in (X, Y)):
        return True
    return columns.find(_LAT) is None and columns.find(X) is not None


def _centres(table: TableSource, planar: bool, left_out: LeftOut) -> Iterator[pa.Table]:
    wanted = {spec.key: table.columns.need(spec) for spec in ((ZONE, X, Y) if planar else COLUMNS[:3])}
    for batch in table.batches(wanted, left_out.counts):
        keep, ids = filled_rows(batch), as_ids(batch, ZONE.key).cast(pa.string())
        left_out.drop(keep, is_null(ids), "with no id")
        yield _table(ids, *as_positions(batch, planar, keep, left_out)).filter(keep)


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
            yield str(int(zone) if isinstance(zone, float) and zone.is_integer() else zone).strip(), shape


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
    return shapes, _table(
        pa.array(list(outlines), pa.string()), shapely.get_x(centres), shapely.get_y(centres)
    )


def _table(ids: pa.Array, east: Any, north: Any) -> pa.Table:
    return pa.table({"id": ids, "east": east, "north": north})
