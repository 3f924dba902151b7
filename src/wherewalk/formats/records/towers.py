"""Reading a tower table: an id and a position for each tower."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import LAT, POSITION, TOWER, Columns, Overrides, plain
from wherewalk.formats.tables.points import distinct_points, read_points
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
        east_at, north_at, planar = position
        kinds.add(planar)
        wanted = {"x": east_at, "y": north_at} if planar else {"lon": east_at, "lat": north_at}
        pieces += read_points(table, TOWER.key, {TOWER.key: columns.need(_ID)} | wanted, left_out)
    name = name_of(source)
    if len(kinds) > 1:
        raise InputError(f"{name} mixes degrees with metres; give all towers one way")
    points = distinct_points(pieces, left_out, name, "tower", "keep one")
    ids = points["id"].combine_chunks()
    return TowerTable(name, ids, np.array(points["east"]), np.array(points["north"]), kinds.pop(), left_out)
