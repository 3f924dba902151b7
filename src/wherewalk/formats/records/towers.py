"""Reading a tower table: an id and a position for each tower."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import LAT, POSITION, TOWER, Columns, Overrides, plain, position_columns
from wherewalk.formats.tables.points import NO_ID, distinct_points, read_points
from wherewalk.formats.tables.sources import Source, name_of, open_tables
from wherewalk.formats.tables.values import LeftOut

_ID = replace(TOWER, hints=f"{TOWER.hints} | id | name", option=None)


@dataclass(frozen=True)
class TowerTable:
    """Towers in the order of their ids, which are text, with their positions as the file gives them."""

    name: str
    ids: pa.Array
    east: Floats
    north: Floats
    planar: bool
    left_out: LeftOut


def read_towers(source: Source, overrides: Overrides) -> TowerTable:
    """Read towers. A column name chosen for the records counts here too, if the table has it."""
    pieces: list[pa.Table] = []
    left_out = LeftOut()
    kinds = set()
    choices = {spec.key: overrides.get(spec.key) for spec in (TOWER, *POSITION)}
    named = {key: name for key, name in choices.items() if isinstance(name, str) and not name.isdecimal()}
    for table in open_tables(source, (_ID, *POSITION), named, telling=POSITION):
        names = table.columns.names
        present = {key: name for key, name in named.items() if plain(name) in map(plain, names)}
        columns = Columns(table.name, names, present)
        if (position := columns.position()) is None:
            columns.need(replace(LAT, option=None))
            continue
        wanted = position_columns(*position)
        kinds.add("x" in wanted)
        pieces += read_points(table, TOWER.key, {TOWER.key: columns.need(_ID)} | wanted, left_out)
    name = name_of(source)
    if len(kinds) > 1:
        raise InputError(f"{name} mixes degrees with metres; give all towers one way")
    points = distinct_points(pieces, left_out, name, "tower", "keep one")
    ids = points["id"].combine_chunks()
    return TowerTable(name, ids, np.array(points["east"]), np.array(points["north"]), kinds.pop(), left_out)


def towers_within(source: Source, options: Mapping[str, Any]) -> pa.Table | None:
    """The tower table that records imply, if every row names a tower and each tower has one position."""
    overrides = {spec.key: options.get(f"{spec.key}_column") for spec in (TOWER, *POSITION)}
    pieces = []
    left_out = LeftOut()
    for table in open_tables(source, (TOWER, *POSITION), overrides):
        position = table.columns.position()
        if position is None or not (overrides[TOWER.key] or len(TOWER.matches(table.columns.names)) == 1):
            return None
        wanted = {TOWER.key: table.columns.need(TOWER)} | position_columns(*position)
        points = read_points(table, TOWER.key, wanted, left_out)
        pieces += [piece.group_by(piece.column_names).aggregate([]) for piece in points]
    if not pieces or NO_ID in left_out.counts:
        return None
    towers = pa.concat_tables(pieces).group_by(["id", "east", "north"]).aggregate([])
    if len(towers) != len(towers["id"].unique()):
        return None
    return towers.rename_columns(list(wanted))
