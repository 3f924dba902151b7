"""Opening whatever holds a table: text, Parquet, a workbook, JSON, a zip or folder of these, or a data frame.

Nothing here guesses a type. Text arrives as text, from the row that names the columns we want.
"""

import glob
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.formats.files import PACKINGS, File, Text, readable
from wherewalk.formats.tables import json_tables, typed
from wherewalk.formats.tables.columns import ColumnSpec
from wherewalk.formats.tables.folders import (
    check_finished,
    check_none_skipped,
    check_not_versioned,
    files_in,
    is_hidden,
)
from wherewalk.formats.tables.header import DelimitedFiles
from wherewalk.formats.tables.table import TableOptions, TableSource
from wherewalk.formats.tables.unread import check_format

Source = Any
"""A path to a file or folder, a pandas, Polars or Arrow table, or a list of these."""

TextFormat = Callable[[Text], TableSource | None]
"""Opens a text file, if it is of a format that has no header but is told by its name or its first lines."""

_PARQUET = (".parquet", ".pq", ".parq", ".geoparquet")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")


def packed_too(*endings: str) -> tuple[str, ...]:
    """The endings of some text formats, packed in any way or not."""
    return tuple(ending + packing for ending in endings for packing in ("", *PACKINGS))


TABLE_ENDINGS = _PARQUET + _WORKBOOK + packed_too(".csv", ".tsv", ".txt", *json_tables.LINES_ENDINGS)


class Opener:
    """Opens files and frames. The ``specs`` tell a header from the title above it.

    Of a workbook's sheets, those with one of the ``telling`` columns are read, or else those with most specs.
    The ``executor`` has a say in files that must be held whole.
    """

    def __init__(
        self,
        specs: Sequence[ColumnSpec],
        options: TableOptions,
        *,
        telling: Sequence[ColumnSpec] = (),
        text_format: TextFormat | None = None,
        executor: Executor | None = None,
    ) -> None:
        self._specs = specs
        self._options = options
        self._telling = telling
        self._text_format = text_format
        self._executor = executor
        self._delimited = DelimitedFiles(specs, options)

    def __call__(self, item: Any) -> list[TableSource]:
        """The tables of one of the `items_of` a source."""
        if not isinstance(item, File):
            with readable("the table"):
                return [typed.frame_table(item, self._options)]
        with readable(item.path):
            if item.ending in _WORKBOOK:
                return typed.workbook_tables(item, self._specs, self._telling, self._options)
            if item.ending in _PARQUET or (head := item.head()).startswith(b"PAR1"):
                return [_with_partitions(typed.parquet_table(item, self._options), item)]
            return [_with_partitions(self._text_table(item, head), item)]

    def _text_table(self, file: File, head: bytes) -> TableSource:
        options = self._options
        check_format(file, head)
        text = Text.of(file, head, options.encoding, unicode_only=options.alone)
        if self._delimited.knows(text):
            return self._delimited(text)
        table = self._text_format(text) if self._text_format else None
        return table or json_tables.json_table(text, options, self._executor) or self._delimited(text)


def open_tables(
    source: Source,
    specs: Sequence[ColumnSpec],
    options: TableOptions,
    *,
    telling: Sequence[ColumnSpec] = (),
    endings: tuple[str, ...] = TABLE_ENDINGS,
) -> list[TableSource]:
    """Open every table in ``source``, as an `Opener` does."""
    opener = Opener(specs, options, telling=telling)
    return [table for item in items_of(source, endings) for table in opener(item)]


def items_of(source: Source, endings: tuple[str, ...] = TABLE_ENDINGS) -> list[Any]:
    """Each `File` and frame of a source. A zip file counts as a folder."""
    items = []
    for item in files_and_frames(source, endings):
        if not isinstance(item, Path):
            items.append(item)
        elif item.suffix.lower() == ".zip":
            items += _members(item, endings)
        else:
            items.append(File(item))
    return items


def files_and_frames(source: Source, endings: tuple[str, ...] = TABLE_ENDINGS) -> list[Any]:
    """Unfold lists, folders and patterns into paths and tables. A folder gives its files with ``endings``."""
    items = _unfolded(source, endings)
    paths = [item for item in items if isinstance(item, Path)]
    check_not_versioned(path for path in paths if path.suffix.lower() in (*_PARQUET, ""))
    return items


def name_of(source: Source) -> str:
    """What to call a source in a heading: never more of its path than the last step."""
    if isinstance(source, list | tuple) and source:
        return name_of(source[0]) + (f" and {len(source) - 1} more" if len(source) > 1 else "")
    return Path(os.path.realpath(source)).name if isinstance(source, str | os.PathLike) else "table"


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


def _members(path: Path, endings: tuple[str, ...]) -> list[File]:
    """They are read from the archive, so no unpacked copy of personal data is left anywhere."""
    with readable(path):
        archive = zipfile.ZipFile(path)
    members = [one for one in archive.infolist() if not one.is_dir()]
    members = [one for one in members if not any(map(is_hidden, Path(one.filename).parts))]
    files = [File(path / one.filename.lstrip("/"), archive, one) for one in members]
    if any(one.flag_bits & 1 for one in members):
        raise InputError(f"{path} needs a password; unpack it")
    wanted = [file for file in files if file.path.name.lower().endswith(endings)]
    if any(file.ending == ".shp" for file in files):
        check_format(File(path.with_suffix(".shp")), b"")
    if wanted:
        check_none_skipped([file.path for file in wanted], [file.path for file in set(files) - set(wanted)])
    elif len(files) != 1:
        raise InputError(f"{path} holds no table, by the endings of its files; unpack it")
    return sorted(wanted or files, key=lambda file: file.path)


def _with_partitions(table: TableSource, file: File) -> TableSource:
    """Add the columns that Hive and Spark keep in the names of folders, such as ``date=2024-12-31``."""
    if table.columns.headless or "=" not in str(file.path):
        return table
    for step in file.path.parent.parts:
        found = re.fullmatch(r"(\w+)=(.+)", step)
        if found and found[1] not in table.columns.names:
            table = table.with_constant(found[1], unquote(found[2]).replace("__HIVE_DEFAULT_PARTITION__", ""))
    return table
