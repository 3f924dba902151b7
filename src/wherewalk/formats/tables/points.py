"""Tables of named points, such as towers and the centres of zones: an id and a position in each row."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.sources import TableSource
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null

NO_ID = "with no id"


def points_table(ids: pa.Array, east: Floats, north: Floats) -> pa.Table:
    """The form in which points are gathered. Ids are text."""
    return pa.table({"id": ids.cast(pa.string()), "east": east, "north": north})


def read_points(
    table: TableSource, id_key: str, positions: dict[str, int], left_out: LeftOut
) -> Iterator[pa.Table]:
    """The usable rows. ``positions`` has ``id_key``, and either ``lon`` and ``lat`` or ``x`` and ``y``."""
    for batch in table.batches(positions, left_out.counts):
        ids = as_ids(batch, id_key)
        keep = filled_rows(batch)
        left_out.drop(keep, is_null(ids), NO_ID)
        yield points_table(ids, *as_positions(batch, "x" in positions, keep, left_out)).filter(keep)


def distinct_points(
    pieces: Sequence[pa.Table], left_out: LeftOut, name: str, noun: str, way_out: str
) -> pa.Table:
    """Each point once, in the order of the ids. ``way_out`` is the advice for an id with two positions."""
    if sum(map(len, pieces)) < max(left_out.counts.total(), 1):
        reason = f": {left_out.commonest()}" if left_out.counts.total() else ""
        raise InputError(f"{name} has too few usable {noun}s{reason}")
    points = pa.concat_tables(pieces).group_by(["id", "east", "north"]).aggregate([]).sort_by("id")
    ids = points["id"].combine_chunks()
    twice = ids[1:].filter(pc.equal(ids[1:], ids[:-1]))
    if len(twice):
        raise InputError(f"{name} gives {noun} {twice[0].as_py()!r} two positions; {way_out}")
    return points
