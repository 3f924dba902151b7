"""The file formats of GPS logs: GPX, GeoLife's ``.plt`` and CRAWDAD's text.

Each is only cut into cells here. The cells go to the same readers of numbers and times as any table's.
"""

import codecs
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Ints
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import Columns
from wherewalk.formats.tables.delimited import decode
from wherewalk.formats.tables.sources import TableSource, open_tables

LOG_ENDINGS = (".gpx", ".gpx.gz", ".plt", ".plt.gz")

_MAX_LOG_BYTES = 1_000_000_000
_PARSED_TIMES = 10
"""How many times its own size a log takes in memory while it is cut into cells."""
_PLT_HEADER_LINES = 6
_HEAD_BYTES = 4096
_NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?"
_THREE_NUMBERS = re.compile(rf"{_NUMBER}([ \t]+{_NUMBER}){{2}}")


@dataclass(frozen=True)
class Log:
    """One file's points. ``table`` has the columns ``lat, lon, time`` (and ``date``), or ``t_s, x, y``."""

    table: TableSource
    ragged: int = 0
    """How many lines had too few or too many fields."""
    segment_starts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    segment_tracks: Ints = field(default_factory=lambda: np.zeros(1, np.int64))


def is_log(path: Path) -> bool:
    """Whether a file is GPX, GeoLife's or CRAWDAD's, which has no header and three numbers a line."""
    name = path.name.lower().removesuffix(".gz")
    if not name.endswith((".txt", ".dat")):
        return name.endswith(LOG_ENDINGS)
    # Only digits and spaces matter here, so the bytes that UTF-16 and byte-order marks add can go.
    head = re.sub(rb"[\0\x80-\xff]", b"", _content(path, _HEAD_BYTES)).decode()
    first = next((line for line in map(str.strip, head.splitlines()) if line and line[0] != "#"), "")
    return _THREE_NUMBERS.fullmatch(first) is not None


def open_log(path: Path, free_bytes: int) -> Log:
    """Read a file for which `is_log` holds, in no more memory than ``free_bytes``."""
    max_bytes = min(_MAX_LOG_BYTES, free_bytes // _PARSED_TIMES)
    content = _content(path, max_bytes + 1)
    if len(content) > max_bytes:
        if max_bytes < _MAX_LOG_BYTES:
            raise InputError(f"{path} is too large to read within --memory; raise that, or split the file")
        raise InputError(f"{path} is over the limit of 1 GB for one log; split it, or convert it to a table")
    name = path.name.lower().removesuffix(".gz")
    if name.endswith(".gpx"):
        return _Gpx(path).read(content)
    lines = pc.utf8_trim_whitespace(pa.array(_text(path, content).splitlines(), pa.string()))
    skip = _PLT_HEADER_LINES if name.endswith(".plt") else 0
    lines = lines[skip:].filter(pc.match_substring_regex(lines[skip:], r"^[^#,]|^,.*[^,]"))
    if skip:
        cells = pc.split_pattern(lines, ",")
        fields = ["lat", "lon", None, None, None, "date", "time"]
    else:
        cells = pc.utf8_split_whitespace(lines)
        fields = ["t_s", "x", "y"]
    whole = cells.filter(pc.equal(pc.list_value_length(cells), len(fields)))
    columns = {key: pc.list_element(whole, position) for position, key in enumerate(fields) if key}
    return Log(_table(path, columns, skip + 1), len(cells) - len(whole))


def _content(path: Path, max_bytes: int) -> bytes:
    parts = []
    try:
        with pa.input_stream(path) as stream:
            while max_bytes > 0 and (part := stream.read(min(max_bytes, 1 << 22))):
                parts.append(part)
                max_bytes -= len(part)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0][:200]}") from error
    return b"".join(parts)


def _text(path: Path, content: bytes) -> str:
    return decode(content, path)[0].removeprefix("\ufeff")


def _table(path: Path, columns: dict[str, pa.Array], first_row: int) -> TableSource:
    table = open_tables(pa.table(columns), ())[0]
    return replace(table, columns=Columns(str(path), list(columns), {}), first_row=first_row)


class _Gpx:
    """Collects ``trk/trkseg/trkpt``. Routes, waypoints and the times of anything else are no track data."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.open: list[str] = []
        self.cells: dict[str, list[str | None]] = {"lat": [], "lon": [], "time": []}
        self.segments: list[tuple[int, int]] = [(0, 0)]
        self.tracks = 0

    def read(self, content: bytes) -> Log:
        try:
            try:
                self._parse(content.removeprefix(codecs.BOM_UTF8).lstrip())
            except InputError:
                raise
            except (expat.ExpatError, ValueError, LookupError):
                # Editors change the encoding and leave the declaration, and Expat knows few encodings.
                self = _Gpx(self.path)
                self._parse(_text(self.path, content).lstrip())
        except expat.ExpatError as error:
            raise InputError(f"{self.path} is not whole, well-formed GPX: {error}") from None
        columns = {key: pa.array(cells, pa.string()) for key, cells in self.cells.items()}
        starts, tracks = np.array(self.segments).T
        return Log(_table(self.path, columns, 1), 0, starts, tracks)

    def _parse(self, content: bytes | str) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._characters
        parser.EndElementHandler = lambda name: self.open.pop()
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._declared
        parser.Parse(content, True)

    def _declared(self, *declaration: object) -> None:
        # Entities and default attributes can make a small file endless, or pull in other files.
        raise InputError(
            f"{self.path} declares XML entities or defaults, which GPX has none of; remove its DOCTYPE"
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not self.open and name != "gpx":
            raise InputError(f"{self.path} is not GPX: it begins with <{name[:40]}>, not <gpx>")
        if name == "trkpt" and self.open[-1] in ("trkseg", "trk"):
            for key, cells in self.cells.items():
                cells.append(None if key == "time" else attributes.get(key))
            name = "<point>"
        elif name in ("trk", "trkseg"):
            self.tracks += name == "trk"
            self.segments.append((len(self.cells["time"]), self.tracks))
        elif name == "time" and self.open[-1] == "<point>":
            name = "<time>"
        self.open.append(name)

    def _characters(self, text: str) -> None:
        if self.open[-1] == "<time>":
            self.cells["time"][-1] = ((self.cells["time"][-1] or "") + text).lstrip()[:100]
