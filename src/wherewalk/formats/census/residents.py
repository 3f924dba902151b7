"""Reading how many people live in each zone."""

import re
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.errors import InputError
from wherewalk.formats.census.flows import MAX_COUNT
from wherewalk.formats.census.matching import TOTAL, ZoneFinder
from wherewalk.formats.census.zones import MAX_ZONES, ZONE, Zones
from wherewalk.formats.tables.columns import ColumnSpec
from wherewalk.formats.tables.points import NO_ID
from wherewalk.formats.tables.sources import Source, name_of, open_tables
from wherewalk.formats.tables.table import TableOptions, TableSource, formats_of
from wherewalk.formats.tables.values import LeftOut, as_ids, as_numbers, check_usable, filled_rows, is_null

_ZONE = replace(ZONE, key="residents_zone", names=f"{ZONE.names} geo_id", option="--residents-zone-column")
_RESIDENTS = ColumnSpec(
    "residents",
    "residents population total_population pop pop20 pop100 inhabitants p1_001n b01003_001e",
    "people persons total count estimate value",
    "--residents-column",
)
_BUREAU_PREFIX = r"^\d{7}US"
"""The US Census Bureau's downloads put this before each code."""


@dataclass(frozen=True)
class Residents:
    """``count[area]`` people live in the zones whose ``area`` that is. A zone in no area has -1."""

    area: Ints
    count: Floats
    unplaced: float = 0.0
    """The residents of rows that match no zone."""


def total_of(given: Source | float) -> float | None:
    """The number that was given for the residents, or None if it is a table.

    >>> total_of("450,000"), total_of("tracts.csv")
    (450000.0, None)
    """
    if isinstance(given, str) and re.fullmatch(r"-?(\d+|\d{1,3}([, _]\d{3})+)", given):
        given = int(re.sub(r"[, _]", "", given))
    if not isinstance(given, Real):
        return None
    if not 0 < float(given) <= MAX_COUNT:
        raise InputError(f"--residents is {given}; give how many people live in the area, or a table by zone")
    return float(given)


def read_residents(source: Source, zones: Zones, options: TableOptions) -> tuple[Residents, LeftOut, str]:
    """A table of these zones, or of US blocks in them or tracts around them; and how it was understood."""
    name, specs = name_of(source), (_ZONE, _RESIDENTS)
    tables = open_tables(source, specs, options.choosing(spec.key for spec in specs))
    left_out = LeftOut()
    codes, counts = _rows(tables, left_out)
    check_usable(name, len(counts), left_out, "residents")
    zone = ZoneFinder(zones.ids)(codes)
    left_out.counts["of totals"] += int((zone == TOTAL).sum())
    codes, counts, zone = codes.filter(zone != TOTAL), counts[zone != TOTAL], zone[zone != TOTAL]
    repeats = pc.value_counts(codes)
    if len(repeats) < len(codes):
        twice = repeats.field("values").filter(pc.greater(repeats.field("counts"), 1))[0].as_py()
        raise InputError(f"{name} has zone {twice!r} in several rows; give one total for each zone")

    if (zone >= 0).any():
        area = np.full(len(zones.ids), -1)
        area[zone[zone >= 0]] = zone[zone >= 0]
        by_zone = np.bincount(zone[zone >= 0], counts[zone >= 0], len(area)).astype(np.float64)
        residents = Residents(area, by_zone, float(counts[zone < 0].sum()))
    else:
        area = ZoneFinder(codes)(zones.ids).clip(-1)
        residents = Residents(area, counts * np.isin(np.arange(len(counts)), area))
        residents = replace(residents, unplaced=float(counts.sum() - residents.count.sum()))
    if not residents.count.any():
        theirs, ours = (", ".join(map(repr, ids[:3].to_pylist())) for ids in (codes, zones.ids))
        raise InputError(
            f"{name} has no residents in the zones of {zones.name}: its ids look like {theirs}, and theirs "
            f"like {ours}. Name the column of ids with {_ZONE.option}"
        )
    columns = tables[0].columns
    how = f"{columns.shown(columns.need(_RESIDENTS))} by {columns.shown(columns.need(_ZONE))}"
    return residents, left_out, f"{name}: {how}, as {formats_of(tables)}"


def _rows(tables: list[TableSource], left_out: LeftOut) -> tuple[pa.Array, Floats]:
    codes, counts = [pa.array([], pa.string())], [np.zeros(0)]
    for table in tables:
        wanted = {spec.key: table.columns.need(spec) for spec in (_ZONE, _RESIDENTS)}
        for batch in table.batches(wanted, left_out.counts):
            keep = filled_rows(batch)
            ids, count = as_ids(batch, _ZONE.key).cast(pa.string()), as_numbers(batch, _RESIDENTS.key)
            left_out.drop(keep, is_null(ids), NO_ID, batch, _ZONE.key)
            sound = (count >= 0) & (count <= MAX_COUNT)
            left_out.drop(keep, ~sound, "with no usable count", batch, _RESIDENTS.key)
            codes.append(pc.replace_substring_regex(ids.filter(keep), _BUREAU_PREFIX, ""))
            counts.append(count[keep])
            if sum(map(len, counts)) > MAX_ZONES:
                raise InputError(f"{table.name} has over {MAX_ZONES:,} zones; keep those of one region")
    return pa.concat_arrays(codes), np.concatenate(counts)
