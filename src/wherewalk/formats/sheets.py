"""Opening whatever holds a table: CSV, gzipped CSV, Parquet, xlsx, a folder of these, or a data frame.

Nothing here guesses a type. Text arrives as text, from the row that names the columns we want.
"""

import csv
import glob
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from wherewalk.core.errors import InputError
from wherewalk.formats.columns import Chosen, Columns, Role, known_in
from wherewalk.formats.write import METADATA_KEY, SIDECAR

Source = Any
"""A path to a file or folder, a pandas, Polars or Arrow table, or a list of these."""

RAGGED = "with too few or too many fields"

_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT = tuple(kind + packing for kind in (".csv", ".tsv", ".txt") for packing in ("", ".gz", ".bz2", ".zst"))
_BATCH_ROWS = 1 << 19
_BLOCK_BYTES = 1 << 23
_HEAD_BYTES = 1 << 17
_HEAD_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Sheet:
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

    @property
    def name(self) -> str:
        """What messages call the table."""
        return self.columns.source

    def blocks(self, positions: dict[str, int], left_out: Counter[str]) -> Iterator["Block"]:
        """The chosen columns under new names, some hundred thousand rows at a time."""
        distinct, row = sorted(set(positions.values())), self.first_row
        with _readable(self.name):
            for batch in self.read(distinct, left_out):
                if len(batch):
                    yield Block(self, row, {key: batch[distinct.index(i)] for key, i in positions.items()})
                row += len(batch)


@dataclass(frozen=True)
class Block:
    """Some rows of a sheet. Row numbers do not count empty or ragged lines."""

    sheet: Sheet
    first_row: int
    values: dict[str, pa.Array]

    def quote(self, key: str, index: int) -> str:
        """Point at a cell, for a message."""
        value = self.values[key][int(index)]
        shown = repr(value.cast(pa.string()).as_py()[:60]) if value.is_valid else "empty"
        return f"{self.sheet.name}, row {self.first_row + index:,}: {key} is {shown}"


def open_sheets(source: Source, roles: Sequence[Role], chosen: Chosen | None = None) -> list[Sheet]:
    """Open every table in ``source``. The ``roles`` tell a header from the title above it."""
    chosen = chosen or {}
    sheets = []
    for item in files_and_frames(source):
        with _readable(item if isinstance(item, Path) else "the table"):
            if not isinstance(item, Path):
                sheets.append(_frame(item, chosen))
            elif item.name.lower().endswith(_PARQUET):
                sheets.append(_parquet(item, chosen))
            elif item.name.lower().endswith(_WORKBOOK):
                sheets += _workbook(item, roles, chosen)
            else:
                sheets.append(_text(item, roles, chosen))
    return sheets


def files_and_frames(source: Source, endings: tuple[str, ...] = _PARQUET + _WORKBOOK + _TEXT) -> list[Any]:
    """Unfold lists, folders and patterns into paths and tables. A folder gives its files with ``endings``."""
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("no input was given")
        return [item for one in source for item in files_and_frames(one, endings)]
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source)
    if path.is_file():
        return [path]
    if path.is_dir():
        if path.name.endswith(".unfinished"):
            raise InputError(f"{path} was left by a run that did not finish; run that command again")
        found = [
            file
            for file in sorted(path.rglob("*"))
            if file.name.lower().endswith(endings)
            and not any(step.startswith((".", "_", "~$")) for step in file.relative_to(path).parts)
            and file.is_file()
        ]
        if not found:
            raise InputError(f"the folder {source} holds no file ending in {', '.join(endings)}")
        return found
    # Windows shells leave patterns to the program.
    if not path.exists() and (matches := sorted(glob.glob(os.fspath(source)))):  # noqa: PTH207
        return files_and_frames(matches, endings)
    raise InputError(f"{source}: {'not a regular file' if path.exists() else 'no such file or folder'}")


def name_of(source: Source) -> str:
    """What to call a source in a heading: never more of its path than the last step."""
    if isinstance(source, list | tuple) and source:
        return name_of(source[0]) + (f" and {len(source) - 1} more" if len(source) > 1 else "")
    return Path(source).resolve().name if isinstance(source, str | os.PathLike) else "table"


@contextmanager
def _readable(name: object) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, csv.Error, json.JSONDecodeError) as error:
        raise InputError(f"{name} cannot be read as a table: {str(error).splitlines()[0][:200]}") from error


def _saved_with(schema: pa.Schema) -> dict[str, Any]:
    return dict(json.loads((schema.metadata or {}).get(METADATA_KEY, "{}")))


def _in_memory(table: pa.Table, columns: Columns, first_row: int = 1) -> Sheet:
    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(table), _BATCH_ROWS):
            yield from table.select(positions).slice(start, _BATCH_ROWS).combine_chunks().to_batches()

    metadata = _saved_with(table.schema)
    return Sheet(columns=columns, read=read, rows=len(table), first_row=first_row, metadata=metadata)


def _frame(frame: Any, chosen: Chosen) -> Sheet:
    if hasattr(frame, "select_dtypes"):  # pandas lets a column mix text with numbers, and Arrow does not
        frame = frame.astype({name: "string" for name, kind in frame.dtypes.items() if kind == "object"})
    elif not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"got a {type(frame).__name__}; give a path, or a pandas, Polars or Arrow table")
    table = pa.table(frame)
    return _in_memory(table, Columns("the table", table.column_names, chosen))


def _parquet(path: Path, chosen: Chosen) -> Sheet:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        names = [schema.names[i] for i in positions]
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)

    columns = Columns(str(path), schema.names, chosen)
    return Sheet(columns=columns, read=read, rows=rows, metadata=_saved_with(schema))


def _header(rows: Sequence[Sequence[str]], roles: Sequence[Role], chosen: Chosen) -> tuple[int, int, int]:
    """Score the likeliest header: the columns it names, its width, and its index negated, for ``max``.

    Where no row names two columns, the first of the usual width stands in, and is read as data.
    """
    if not any(rows):
        return 0, 0, 0
    known, index = max((known_in(row, roles, chosen), -i) for i, row in enumerate(rows))
    if known >= min(2, len(roles)):
        return known, len(rows[-index]), index
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    return 0, width, -next(i for i, row in enumerate(rows) if len(row) == width)


def _workbook(path: Path, roles: Sequence[Role], chosen: Chosen) -> list[Sheet]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        tables = {
            name: pa.table(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow())
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from error
    by_score: dict[int, list[Sheet]] = {}
    for name, table in tables.items():
        rows = [[cell or "" for cell in row.values()] for row in table.slice(0, _HEAD_ROWS).to_pylist()]
        if rows:
            known, _, index = _header(rows, roles, chosen)
            columns = Columns(f"{path} [{name}]" if len(tables) > 1 else str(path), rows[-index], chosen)
            skip = bool(known) - index
            by_score.setdefault(known, []).append(_in_memory(table.slice(skip), columns, skip + 1))
    if not by_score:
        raise InputError(f"{path} is empty")
    return by_score[max(by_score)]  # a long table may go on over several sheets


def _text(path: Path, roles: Sequence[Role], chosen: Chosen) -> Sheet:
    from charset_normalizer import from_bytes
    from pyarrow import csv as arrow_csv

    with pa.input_stream(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        end = head.rfind(b"\n")
        head = head[: end + end % 2 if end > 0 else None]  # whole characters only
    decoded = from_bytes(head).best()
    if decoded is None:
        raise InputError(f"{path} is not text; give CSV, gzipped CSV, Parquet or xlsx")
    lines = str(decoded).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    splits = {
        mark: [next(csv.reader([line], delimiter=mark)) for line in lines[:_HEAD_ROWS]] for mark in "\t;,| "
    }
    scores = {mark: _header(rows, roles, chosen) for mark, rows in splits.items()}
    delimiter = max(scores, key=lambda mark: (scores[mark][0], scores[mark][1] > 1))
    known, width, index = scores[delimiter]
    if not width:
        raise InputError(f"{path} is empty")
    names, skip = splits[delimiter][-index], bool(known) - index
    # Some programs end each row with a delimiter, but not the header.
    if (widths := {len(row) for row in splits[delimiter][skip:] if row and not row[-1]}) == {width + 1}:
        width = widths.pop() if all(len(row) != width for row in splits[delimiter][skip:]) else width

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        def ragged(row: Any) -> str:
            left_out[RAGGED] += sum(bool(line.strip(f" \t{delimiter}")) for line in row.text.splitlines())
            return "skip"

        if not any(lines[skip:]):
            return
        wanted = {str(i): pa.string() for i in positions}
        yield from arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(width))),
                skip_rows=skip,
                block_size=_BLOCK_BYTES,
                encoding="utf8" if decoded.encoding in ("ascii", "utf_8") else decoded.encoding,
            ),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=ragged),
            arrow_csv.ConvertOptions(include_columns=list(wanted), column_types=wanted),
        )

    size, sidecar = path.stat().st_size, Path(f"{path}{SIDECAR}")
    metadata = json.loads(sidecar.read_text(encoding="utf-8")) if sidecar.is_file() else {}
    packing = 1 if path.suffix.lower() in (".csv", ".tsv", ".txt") else 8
    return Sheet(
        columns=Columns(str(path), names, chosen),
        read=read,
        rows=size * packing * len(lines) // len(head),
        first_row=skip + 1,
        delimiter=delimiter,
        metadata=metadata if metadata.get("bytes") == size else {},
    )
