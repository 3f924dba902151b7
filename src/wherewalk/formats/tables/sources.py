"""Opening whatever holds a table: CSV, gzipped CSV, Parquet, xlsx, a folder of these, or a data frame.

Nothing here guesses a type. Text arrives as text, from the row that names the columns we want.
"""

import csv
import glob
import json
import lzma
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import Columns, ColumnSpec, Overrides, known_in
from wherewalk.formats.tables.delimited import PACKINGS, Delimited, head_of, squeezed
from wherewalk.formats.tables.delimited import RAGGED as RAGGED
from wherewalk.formats.tables.folders import check_finished, check_not_versioned, files_in
from wherewalk.formats.tables.runs import check_one_run
from wherewalk.formats.write.ownership import LABELLED_ROWS, METADATA_KEY, sidecar_of

Source = Any
"""A path to a file or folder, a pandas, Polars or Arrow table, or a list of these."""

_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT = tuple(kind + packing for kind in (".csv", ".tsv", ".txt") for packing in ("", *PACKINGS))
TABLE_ENDINGS = _PARQUET + _WORKBOOK + _TEXT
_BATCH_ROWS = 1 << 18
_HEAD_ROWS = 50
_BODY_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class TableSource:
    """One table. ``read`` takes column positions, and a counter for the rows that cannot be split."""

    columns: Columns
    read: Callable[[Sequence[int], Counter[str]], Iterable[pa.RecordBatch]]
    rows: int
    """About how many rows there are."""
    first_row: int = 1
    """The number that a person would give the first row of data."""
    delimiter: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    """What wherewalk saved with the table, if it wrote it."""
    spellings: dict[int, dict[str, str]] = field(default_factory=dict)
    """A cache of how the numbers of whole columns are spelled."""

    @property
    def name(self) -> str:
        """What messages call the table."""
        return self.columns.source

    def batches(self, positions: dict[str, int], left_out: Counter[str]) -> Iterator["Batch"]:
        """The chosen columns under new names, some hundred thousand rows at a time."""
        distinct = sorted(set(positions.values()))
        row = self.first_row
        with readable(self.name):
            for rows in self.read(distinct, left_out):
                if len(rows):
                    values = {key: rows[distinct.index(i)] for key, i in positions.items()}
                    yield Batch(self, row, values, positions)
                row += len(rows)


@dataclass(frozen=True)
class Batch:
    """Some rows of a table. Row numbers do not count empty or ragged lines."""

    table: TableSource
    first_row: int
    values: dict[str, pa.Array]
    positions: dict[str, int] = field(default_factory=dict)
    """The column of the table that each of the ``values`` comes from."""
    origins: Sequence[tuple[int, TableSource]] = ()
    """If it joins several tables like ``table``, the index at which each begins."""

    @property
    def headings(self) -> dict[str, str]:
        """What the table itself calls each of the ``values``."""
        return {key: self.table.columns.names[i] for key, i in self.positions.items()}

    def quote(self, key: str, index: int) -> str:
        """Point at a cell, for a message."""
        value = self.values[key][int(index)]
        if pa.types.is_timestamp(value.type):  # Arrow needs the system's time zones to spell an instant
            value = value.cast(pa.timestamp(value.type.unit))
        shown = repr(value.cast(pa.string()).as_py()[:60]) if value.is_valid else "empty"
        start, table = next((one for one in reversed(self.origins) if one[0] <= index), (0, self.table))
        return f"{table.name}, row {self.first_row + index - start:,}: {key} is {shown}"


def open_tables(
    source: Source,
    specs: Sequence[ColumnSpec],
    overrides: Overrides | None = None,
    telling: Sequence[ColumnSpec] = (),
) -> list[TableSource]:
    """Open every table in ``source``. The ``specs`` tell a header from the title above it.

    Of a workbook's sheets, those with one of the ``telling`` columns are read, or else those with most specs.
    """
    overrides = overrides or {}
    tables = []
    headers: dict[str, tuple[str, _Header]] = {}
    for item in files_and_frames(source):
        with readable(item if isinstance(item, Path) else "the table"):
            if not isinstance(item, Path):
                tables.append(_frame(item, overrides))
            elif item.name.lower().endswith(_PARQUET):
                tables.append(_partition(_parquet(item, overrides), item))
            elif item.name.lower().endswith(_WORKBOOK):
                tables += _workbook(item, specs, overrides, telling)
            else:
                tables.append(_partition(_text(item, specs, overrides, headers), item))
    check_one_run(tables, specs)
    return tables


def files_and_frames(source: Source, endings: tuple[str, ...] = TABLE_ENDINGS) -> list[Any]:
    """Unfold lists, folders and patterns into paths and tables. A folder gives its files with ``endings``."""
    items = _unfolded(source, endings)
    check_not_versioned(item for item in items if isinstance(item, Path) and item.suffix.lower() in _PARQUET)
    return items


def _unfolded(source: Source, endings: tuple[str, ...]) -> list[Any]:
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("no input was given")
        return [item for one in source for item in _unfolded(one, endings)]
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source)
    if path.is_file():
        check_finished(path)
        return [path]
    if path.is_dir():
        return files_in(path, endings)
    # Windows shells leave patterns to the program.
    if not os.path.lexists(path) and (matches := sorted(glob.glob(os.fspath(source)))):  # noqa: PTH207
        return _unfolded(matches, endings)
    raise InputError(f"{source}: {'not a regular file' if path.exists() else 'no such file or folder'}")


def name_of(source: Source) -> str:
    """What to call a source in a heading: never more of its path than the last step."""
    if isinstance(source, list | tuple) and source:
        return name_of(source[0]) + (f" and {len(source) - 1} more" if len(source) > 1 else "")
    return Path(os.path.realpath(source)).name if isinstance(source, str | os.PathLike) else "table"


@contextmanager
def readable(name: object) -> Iterator[None]:
    """Turn a failure to read a table into a message that names it."""
    try:
        yield
    except (
        pa.ArrowException,
        OSError,
        EOFError,
        lzma.LZMAError,
        UnicodeError,
        csv.Error,
        json.JSONDecodeError,
    ) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be read as a table: {reason}") from error


def _saved_with(schema: pa.Schema, rows: int, footer: dict[bytes, bytes] | None = None) -> dict[str, Any]:
    """Our metadata. Arrow keeps it when rows are added, so its label holds only for as many rows."""
    metadata = _json_object((schema.metadata or {}).get(METADATA_KEY, b"{}"))
    labelled_rows = metadata.pop(LABELLED_ROWS, rows)
    if labelled_rows != rows and (footer or {}).get(LABELLED_ROWS.encode()) != b"%d" % rows:
        metadata.pop("privacy", None)
    return metadata


def _json_object(text: bytes) -> dict[str, Any]:
    return found if isinstance(found := json.loads(text), dict) else {}


def _batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table), _BATCH_ROWS):
        yield from table.slice(start, _BATCH_ROWS).combine_chunks().to_batches()


def _in_memory(table: pa.Table, columns: Columns, first_row: int = 1) -> TableSource:
    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        return _batches(table.select(positions))

    metadata = _saved_with(table.schema, len(table))
    return TableSource(columns=columns, read=read, rows=len(table), first_row=first_row, metadata=metadata)


def _frame(frame: Any, overrides: Overrides) -> TableSource:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _pandas(frame, overrides)
    if hasattr(frame, "lazy"):  # Polars, eager or not
        frame = frame.lazy().collect()
    elif hasattr(frame, "scanner"):  # an Arrow dataset
        frame = frame.to_table()
    if not (hasattr(frame, "__arrow_c_stream__") or isinstance(frame, dict)):
        raise InputError(f"got a {type(frame).__name__}; give a path, or a pandas, Polars or Arrow table")
    table = pa.table(frame)
    return _in_memory(table, Columns("the table", table.column_names, overrides))


def _pandas(frame: Any, overrides: Overrides) -> TableSource:
    """Only the columns that are read are converted, so the others may hold anything."""
    named = [(str(name), column) for name, column in frame.items()]
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name = level.name or ("t" if level.dtype.kind == "M" else None)
        if name is not None and name not in frame.columns:
            named.append((str(name), level))

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        # pandas lets a column mix text with numbers, and Arrow does not.
        columns = [named[i][1] for i in positions]
        arrays = [pa.array(one.astype("string") if one.dtype == "object" else one) for one in columns]
        return _batches(pa.table(arrays, list(map(str, positions))))

    return TableSource(
        columns=Columns("the table", [name for name, _ in named], overrides), read=read, rows=len(frame)
    )


def _partition(table: TableSource, path: Path) -> TableSource:
    """Add the columns that Hive and Spark keep in the names of folders, such as ``date=2024-12-31``."""
    names, width = table.columns.names, len(table.columns.names)
    steps = [found.groups() for step in path.parent.parts if (found := re.fullmatch(r"(\w+)=(.+)", step))]
    fixed = {key: unquote(value) for key, value in steps if key not in names}
    if not fixed or table.columns.headless:
        return table
    values = [pa.scalar(value.replace("__HIVE_DEFAULT_PARTITION__", "")) for value in fixed.values()]

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        for batch in table.read([i for i in positions if i < width] or [0], left_out):
            own = iter(batch.columns)
            arrays = [next(own) if i < width else pa.repeat(values[i - width], len(batch)) for i in positions]
            yield pa.record_batch(arrays, list(map(str, positions)))

    return replace(table, columns=replace(table.columns, names=[*names, *fixed]), read=read)


def _parquet(path: Path, overrides: Overrides) -> TableSource:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        metadata = _saved_with(schema, rows, file.metadata.metadata)
        # Spark and Hive store instants in this old type, which has no room to say so.
        instants = {column.name for column in file.schema if column.physical_type == "INT96"}

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        names = [schema.names[i] for i in positions]
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                arrays = [
                    batch[n].view(pa.timestamp("ns", "UTC")) if n in instants else batch[n] for n in names
                ]
                yield pa.record_batch(arrays, names)

    columns = Columns(str(path), schema.names, overrides)
    return TableSource(columns=columns, read=read, rows=rows, metadata=metadata)


class _Header(NamedTuple):
    """The row that names the columns: how many ``known`` ones it names, and how many it has in all."""

    known: int
    width: int
    row: int

    @property
    def skip(self) -> int:
        """How many rows lie above the data."""
        return self.row + 1 if self.known else self.row


def _header(rows: Sequence[Sequence[str]], specs: Sequence[ColumnSpec], overrides: Overrides) -> _Header:
    """The first row that names most columns.

    Where no row names two columns, the first of the usual width stands in, and is read as data.
    """
    if not any(rows):
        return _Header(known=0, width=0, row=0)
    known = [known_in(row, specs, overrides) for row in rows]
    if max(known) >= min(2, len(specs)):
        best = known.index(max(known))
        return _Header(known[best], len(rows[best]), best)
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    return _Header(0, width, next(i for i, row in enumerate(rows) if len(row) == width))


def _workbook(
    path: Path, specs: Sequence[ColumnSpec], overrides: Overrides, telling: Sequence[ColumnSpec]
) -> list[TableSource]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = {
            name: pa.table(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow())
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from error
    scored = []
    for name, cells in sheets.items():
        rows = [[cell or "" for cell in row.values()] for row in cells.slice(0, _HEAD_ROWS).to_pylist()]
        rows = [row if any(row) else [] for row in rows]
        header = _header(rows, specs, overrides)
        if header.width:
            label = f"{path} [{name}]" if len(sheets) > 1 else str(path)
            columns = Columns(label, rows[header.row], overrides)
            named = {spec.key: overrides.get(spec.key) for spec in telling}
            score = math.inf if header.known and known_in(columns.names, telling, named) else header.known
            scored.append((score, _in_memory(cells.slice(header.skip), columns, header.skip + 1)))
    if not scored:
        raise InputError(f"{path} is empty")
    # A long table may go on over several sheets. One that lacks its header must not go unnoticed.
    best, first = max(scored, key=lambda pair: pair[0])
    return [
        table
        for score, table in scored
        if score == best or (table.columns.headless and len(table.columns.names) == len(first.columns.names))
    ]


def _split_lines(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    return (next(csv.reader([squeezed(line, delimiter)], delimiter=delimiter)) for line in lines)


def _text(
    path: Path, specs: Sequence[ColumnSpec], overrides: Overrides, known: dict[str, tuple[str, _Header]]
) -> TableSource:
    """``known`` gathers the first lines that were headers, so that many files alike are examined once."""
    lines, encoding, rows = head_of(path)
    lines = lines[:_HEAD_ROWS]
    if lines[0] in known:
        delimiter, header = known[lines[0]]
    else:
        headers = {mark: _header(list(_split_lines(lines, mark)), specs, overrides) for mark in "\t;,| "}
        delimiter = max(headers, key=lambda mark: (headers[mark].known, headers[mark].width > 1))
        header = headers[delimiter]
        if header.known > 1 and header.row == 0:
            known[lines[0]] = delimiter, header
    if not header.width:
        raise InputError(f"{path} is empty")
    (names,) = _split_lines([lines[header.row]], delimiter)
    width, skip = header.width, header.skip
    # Some programs end each row with a delimiter, but not the header; others do the opposite.
    fields = (width if names[-1] else width - 1, width)
    body = list(islice(filter(any, _split_lines(lines[skip:], delimiter)), _BODY_ROWS))
    if body and all(len(row) == width + 1 and not row[-1] for row in body):
        width += 1
    elif body and not names[-1] and all(len(row) == width - 1 for row in body):
        names = names[:-1]
        width -= 1
    header_line = lines[header.row] if header.known > 1 else None
    return TableSource(
        columns=Columns(str(path), names, overrides),
        read=Delimited(path, encoding, delimiter, width, skip, header_line, fields),
        rows=rows,
        first_row=skip + 1,
        delimiter=delimiter,
        metadata=sidecar_of(path),
    )
