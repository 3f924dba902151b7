"""Reading a tower table: an id and a position for each tower."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import LAT, POSITION, TOWER, Columns, Overrides, plain
from wherewalk.formats.tables.sources import Source, name_of, open_tables
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null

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
    pieces, left_out, kinds = [], LeftOut(), set()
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
        for batch in table.batches({"tower": columns.need(_ID)} | wanted, left_out.counts):
            ids, keep = as_ids(batch, "tower").cast(pa.string()), filled_rows(batch)
            left_out.drop(keep, is_null(ids), "with no id")
            east, north = as_positions(batch, planar, keep, left_out)
            pieces.append(pa.table({"id": ids, "east": east, "north": north}).filter(keep))
    name = name_of(source)
    if len(kinds) > 1:
        raise InputError(f"{name} mixes degrees with metres; give all towers one way")
    if sum(map(len, pieces)) <= left_out.counts.total():
        raise InputError(
            f"{name} has too few usable towers" + (f": {left_out.commonest()}" if +left_out.counts else "")
        )
    merged = pa.concat_tables(pieces).group_by(["id", "east", "north"]).aggregate([]).sort_by("id")
    ids = merged["id"].combine_chunks()
    if (twice := pc.equal(ids[1:], ids[:-1])).true_count:
        raise InputError(f"{name} gives tower {ids[1:].filter(twice)[0].as_py()!r} two positions; keep one")
    return TowerTable(name, ids, np.array(merged["east"]), np.array(merged["north"]), kinds.pop(), left_out)
