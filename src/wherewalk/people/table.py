"""The people table: one row for each person, with where they live and work and how far they move."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Ints
from wherewalk.core.executor import Executor
from wherewalk.core.projection import Projection
from wherewalk.core.records import Partition, Records
from wherewalk.people.customs import Customs
from wherewalk.people.metrics import Metrics
from wherewalk.people.places import HOME, WORK, important_places

_ROW_BYTES = 5000
"""Of the memory budget, for each row of a piece. The program, the records and copies take most of it."""


def people_table(records: Records, customs: Customs, executor: Executor) -> Iterator[pa.Table]:
    """Measure everybody, and yield them in the order of their ids, in pieces that fit in memory.

    What a person does not have is null.
    """
    tables = executor.map(partial(_rows, customs, records.area.projection), records.parts, "Measuring")
    max_rows = executor.memory_bytes // _ROW_BYTES
    if records.reading.people <= max_rows:
        pieces: Iterable[pa.Table] = [pa.concat_tables(tables)]
    else:
        pieces = _by_range_of_ids(tables, records, max_rows, executor.scratch())
    for piece in pieces:
        keys = piece["user"].to_numpy()
        yield piece.set_column(0, "user", records.ids(keys)).take(_id_order(records, keys))


def _id_order(records: Records, keys: NDArray[np.int64]) -> Ints:
    """Ids that are all numbers come in the order of numbers, even if they were written as text."""
    return np.asarray(pc.sort_indices(records.ids(keys))) if len(records.names) else np.argsort(keys)


def _by_range_of_ids(
    tables: Iterable[pa.Table], records: Records, max_rows: int, folder: Path
) -> Iterator[pa.Table]:
    """Deal the rows of each partition out to a file for each range of ids, and read those back in turn."""
    keys = np.concatenate([load().keys for load in records.parts])
    piece = np.empty(len(keys), np.int32)
    piece[_id_order(records, keys)] = np.arange(len(keys)) // max_rows
    files = [folder / f"people-{number}" for number in range(piece.max() + 1)]
    with ExitStack() as opened:
        writers: list[Any] = []
        for table in tables:
            writers = writers or [
                opened.enter_context(pa.ipc.new_stream(str(file), table.schema)) for file in files
            ]
            own, piece = np.split(piece, [len(table)])
            for number, writer in enumerate(writers):
                writer.write(table.filter(own == number))
    for file in files:
        with pa.OSFile(str(file)) as stored:
            yield pa.ipc.open_stream(stored).read_all()


def _rows(customs: Customs, projection: Projection, load: Callable[[], Partition]) -> pa.Table:
    part = load()
    people = len(part.keys)
    places = important_places(part, customs)
    metrics = Metrics(part)
    ranges_m = metrics.daily_range_m()
    jumps_m = metrics.jump_m()
    columns = {
        "user": part.keys,
        **projection.columns(places.x_m[:, HOME], places.y_m[:, HOME], "home_"),
        **projection.columns(places.x_m[:, WORK], places.y_m[:, WORK], "work_"),
        "commute_m": places.commute_m.astype(np.float64).round(2),
        "records": np.diff(part.starts),
        "gyration_m": metrics.total_gyration_m().values.round(2),
        "daily_range_m": ranges_m.medians().round(2),
        "active_days": np.bincount(metrics.days.person),
        "longest_range_m": ranges_m.maxima(people).round(2),
        "mean_jump_m": jumps_m.means(people).round(2),
        "longest_jump_m": jumps_m.maxima(people).round(2),
    }
    return pa.table({name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()})
