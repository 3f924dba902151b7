"""GPX and SUMO's floating car data, cut into cells as they stream past."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar
from xml.parsers import expat

import pyarrow as pa

from wherewalk.core.errors import InputError
from wherewalk.formats.files import Text
from wherewalk.formats.tables.table import TableOptions, TableSource, selecting, text_table

GPX, FCD = "GPX", "SUMO FCD"

_POINT_BYTES = 100


class _Collector:
    """Gathers rows while Expat walks a document whose top element is ``root``."""

    kind: ClassVar[str]
    root: ClassVar[str]
    schema: ClassVar[pa.Schema]

    def __init__(self, text: Text) -> None:
        self._text = text
        self._parser = expat.ParserCreate()
        self._cells: list[object] = []
        """Those of each row in turn."""

    @classmethod
    def table(cls, text: Text, options: TableOptions) -> TableSource:
        """The table of a file."""
        bare = text.without_head()
        table = text_table(
            text, cls.kind, cls.schema.names, selecting(lambda left_out: cls(bare)._pieces()), options
        )
        return replace(table, rows=text.file.size // _POINT_BYTES)

    def _pieces(self) -> Iterator[pa.Table]:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start_document
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._declared
        try:
            for number, piece in enumerate(self._text.pieces()):
                if len(self._cells) > len(self.schema):  # the last row may not be finished
                    yield self._taken(len(self._cells) - len(self.schema))
                parser.Parse(piece if number else piece.lstrip())
            parser.Parse("", True)
        except expat.ExpatError as error:
            raise InputError(
                f"{self._text.file.path} is not whole, well-formed {self.kind}: {error}"
            ) from None
        if self._cells:
            yield self._taken(len(self._cells))

    def _taken(self, count: int) -> pa.Table:
        width = len(self.schema)
        columns = [self._cells[first:count:width] for first in range(width)]
        del self._cells[:count]
        return pa.table(columns, schema=self.schema)

    def _declared(self, *declaration: object) -> None:
        # Entities and default attributes can make a small file endless, or pull in other files.
        raise InputError(
            f"{self._text.file.path} declares XML entities or defaults, which {self.kind} has none of; "
            "remove its DOCTYPE"
        )

    def _start_document(self, name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2] != self.root:
            raise InputError(
                f"{self._text.file.path} is not {self.kind}: it begins with <{name[:40]}>, not "
                f"<{self.root}>. Of XML, only GPX and SUMO's FCD output are read"
            )
        self._parser.StartElementHandler = self._start

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        """Take in an element below the top one."""
        raise NotImplementedError


class Gpx(_Collector):
    """Collects ``trk/trkseg/trkpt``. Routes, waypoints and the times of anything else are no track data."""

    kind = GPX
    root = "gpx"
    schema = pa.schema(
        dict.fromkeys(["trk", "trkseg"], pa.int32())
        | dict.fromkeys(["lat", "lon", "time (UTC)"], pa.string())
    )

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self._tracks = 0
        self._segments = 0
        self._open = [self.root]
        self._parser.EndElementHandler = self._end

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if ":" in name:
            name = name.rpartition(":")[2]
        if name == "trkpt" and self._open[-1] in ("trkseg", "trk"):
            self._cells += (self._tracks, self._segments, attributes.get("lat"), attributes.get("lon"), "")
            name = "<point>"
        elif name == "time" and self._open[-1] == "<point>":
            self._parser.CharacterDataHandler = self._time
        elif name in ("trk", "trkseg"):
            self._tracks += name == "trk"
            self._segments += 1
        self._open.append(name)

    def _time(self, text: str) -> None:
        self._cells[-1] = f"{self._cells[-1]}{text}".lstrip()[:100]

    def _end(self, name: str) -> None:
        if self._open.pop() == "time":
            self._parser.CharacterDataHandler = None


class Fcd(_Collector):
    """Collects the vehicles and people of each ``timestep``."""

    kind = FCD
    root = "fcd-export"
    schema = pa.schema(dict.fromkeys(["node", "t_s", "x", "y"], pa.string()))
    _time: str | None = None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "timestep":
            self._time = attributes.get("time")
        elif name in ("vehicle", "person"):
            # SUMO lets a person have the id of a vehicle.
            node = attributes.get("id") if name == "vehicle" else f"person {attributes.get('id')}"
            self._cells += (node, self._time, attributes.get("x"), attributes.get("y"))
