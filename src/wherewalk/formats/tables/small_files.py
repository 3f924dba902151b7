"""Splitting many small text files at once, since each call of the parser costs as much as a thousand rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import cast

import numpy as np
import pyarrow as pa

from wherewalk.formats.files import readable
from wherewalk.formats.tables.delimited import Delimited
from wherewalk.formats.tables.table import Batch, TableSource

_SMALL_ROWS = 5000
_ROWS_AT_ONCE = 50_000


def batches_of(
    tables: Sequence[TableSource], positions: Sequence[dict[str, int]], left_out: Counter[str]
) -> Iterator[Batch]:
    """What `TableSource.batches` gives for each table and its ``positions``, in fewer batches."""
    for layout, pairs in groupby(zip(tables, positions, strict=True), lambda pair: _layout(*pair)):
        alike, wanted = zip(*pairs, strict=True)
        files_at_once = max(_ROWS_AT_ONCE // max(1, *(table.rows for table in alike)), 1)
        for first in range(0, len(alike), files_at_once):
            some = slice(first, first + files_at_once)
            if layout and len(alike) > 1 and (batch := _joined(alike[some], wanted[0])):
                yield batch
            else:
                for table, own in zip(alike[some], wanted[some], strict=True):
                    yield from table.batches(own, left_out)


def _layout(table: TableSource, positions: dict[str, int]) -> object:
    """What files must share to be joined. Between semicolons, a number's meaning depends on its file."""
    if isinstance(table.read, Delimited) and table.delimiter != ";" and table.rows < _SMALL_ROWS:
        return table.read, table.columns.layout, table.metadata, positions
    return None


def _joined(tables: Sequence[TableSource], positions: dict[str, int]) -> Batch | None:
    """One batch of all the rows, if each line of each file is a plain, whole row."""
    first = tables[0]
    texts = []
    for table in tables:
        with readable(table.name):
            texts.append(cast(Delimited, table.read).rows_text())
    own = sorted({at for at in positions.values() if at < first.width})
    rows = cast(Delimited, first.read).split_plain(texts, own)
    if rows is None:
        return None
    counts = [text.count("\n") for text in texts]

    def column(at: int) -> pa.Array:
        if at < first.width:
            return rows[own.index(at)].combine_chunks()
        cells = pa.array([table.constants[at - first.width] for table in tables])
        return cells.take(np.repeat(np.arange(len(tables)), counts))

    origins = list(zip(accumulate(counts, initial=0), tables, strict=False))
    return Batch(
        first, first.first_row, {key: column(at) for key, at in positions.items()}, positions, origins
    )
