"""Splitting many small CSV files at once, since each call of the parser costs as much as a thousand rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import cast

from wherewalk.formats.tables.delimited import Delimited
from wherewalk.formats.tables.sources import Batch, TableSource, readable

_SMALL_ROWS = 1000
_FILES_AT_ONCE = 200


def batches_of(
    tables: Sequence[TableSource], positions: Sequence[dict[str, int]], left_out: Counter[str]
) -> Iterator[Batch]:
    """What `TableSource.batches` gives for each table and its ``positions``, in fewer batches."""
    for layout, pairs in groupby(zip(tables, positions, strict=True), lambda pair: _layout(*pair)):
        alike, wanted = zip(*pairs, strict=True)
        for first in range(0, len(alike), _FILES_AT_ONCE):
            some = slice(first, first + _FILES_AT_ONCE)
            if layout and len(alike) > 1 and (batch := _joined(alike[some], wanted[0])):
                yield batch
            else:
                for table, own in zip(alike[some], wanted[some], strict=True):
                    yield from table.batches(own, left_out)


def _layout(table: TableSource, positions: dict[str, int]) -> object:
    """What files must share to be joined. Between commas, no cell's meaning depends on its file."""
    if isinstance(table.read, Delimited) and table.delimiter == "," and table.rows < _SMALL_ROWS:
        return None if table.metadata else (replace(table.read, path=Path()), table.columns.names, positions)
    return None


def _joined(tables: Sequence[TableSource], positions: dict[str, int]) -> Batch | None:
    """One batch of all the rows, if each line of each file is a plain, whole row."""
    texts = []
    for table in tables:
        reader = cast(Delimited, table.read)
        with readable(table.name):
            texts.append(reader.text())
    distinct = sorted(set(positions.values()))
    rows = reader.split_plain(texts, distinct)
    if rows is None:
        return None
    values = {key: rows[distinct.index(at)].combine_chunks() for key, at in positions.items()}
    starts = accumulate((text.count("\n") for text in texts), initial=0)
    return Batch(tables[0], tables[0].first_row, values, positions, list(zip(starts, tables, strict=False)))
