"""A file's bytes, however they are packed, and the one place where bytes become text."""

import codecs
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from csv import Error as CsvError
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.formats.write.output import PathLike

PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
HEAD_LINES = 50

_USUAL_PACKING_RATIO = 8
_PARSED_TIMES = 10
"""How many times its own size a file takes in memory while it is cut into cells."""
_HEAD_BYTES = 1 << 17
_PIECE_CHARACTERS = 1 << 22
_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
_READING_ERRORS = (pa.ArrowException, OSError, EOFError, UnicodeError, CsvError, json.JSONDecodeError)
_UNPACKING_ERRORS = (lzma.LZMAError, zipfile.BadZipFile, zlib.error, NotImplementedError)


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip ``archive``, whose ``path`` then goes on from the archive's."""

    path: Path
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    @cached_property
    def ending(self) -> str:
        """The suffix that tells the format, in lower case.

        >>> File(Path("a.b.CSV.gz")).ending, File(Path("a.b.CSV.gz")).stem
        ('.csv', 'a.b')
        """
        return self._unpacked.suffix.lower()

    @property
    def stem(self) -> str:
        """The name without that ending."""
        return self._unpacked.stem

    @property
    def size(self) -> int:
        """About how many bytes it unpacks to."""
        stored = self.member.file_size if self.member else self.path.stat().st_size
        return stored * (_USUAL_PACKING_RATIO if self._packing else 1)

    def open(self) -> Any:
        """The unpacked bytes."""
        zipped = self.archive.open(self.member) if self.archive and self.member else None
        if self._packing == "xz":
            return lzma.open(zipped or self.path)
        stored = zipped or self.path.open("rb")
        return io.BufferedReader(pa.input_stream(stored, self._packing)) if self._packing else stored

    def head(self) -> bytes:
        """Enough of the start to tell the format by."""
        with self.open() as stream:
            return bytes(stream.read(_HEAD_BYTES))

    @cached_property
    def _packing(self) -> str | None:
        return PACKINGS.get(self.path.suffix.lower())

    @property
    def _unpacked(self) -> Path:
        return self.path.with_suffix("") if self._packing else self.path


@dataclass(frozen=True)
class Text:
    """A text file. ``head`` holds its first lines, and ``lines`` says about how many there are in all."""

    file: File
    encoding: str
    head: list[str]
    lines: int

    @classmethod
    def of(cls, file: File, head: bytes, encoding: str | None = None, *, unicode_only: bool = False) -> Self:
        """Look at the `File.head`. A given ``encoding`` is used as it is."""
        size = len(head)
        cut_short = size == _HEAD_BYTES
        if cut_short:
            size = file.size
            end = max(map(head.rfind, b"\n\r,>"))
            head = head[: end + end % 2 if end > 0 else None]  # whole characters only
        encoding = encoding or _encoding_of(head, file, unicode_only)
        text = head.decode(encoding, "backslashreplace").removeprefix("\ufeff")
        lines = re.split(r"\r\n?|\n", text, maxsplit=HEAD_LINES)
        if len(lines) > HEAD_LINES or (cut_short and len(lines) > 1):
            lines.pop()
        breaks = text.count("\n") or text.count("\r")
        return cls(file, encoding, lines, size * (breaks + 1) // max(len(head), 1))

    def without_head(self) -> Self:
        """What a table keeps of its text, since there may be a great many."""
        return replace(self, head=[])

    def open(self) -> io.TextIOWrapper:
        """The text. A byte beyond the head that does not fit the encoding is kept apart, as an escape."""
        return io.TextIOWrapper(self.file.open(), self.encoding, "backslashreplace")

    def pieces(self) -> Iterator[str]:
        """The text, a few megabytes at a time."""
        with self.open() as file:
            piece = file.read(_PIECE_CHARACTERS).removeprefix("\ufeff")
            while piece:
                yield piece
                piece = file.read(_PIECE_CHARACTERS)

    def line_batches(self) -> Iterator[pa.Array]:
        """The lines, a few megabytes at a time."""
        with self.open() as file:
            while lines := file.readlines(_PIECE_CHARACTERS):
                yield pa.array([lines[0].removeprefix("\ufeff"), *lines[1:]], pa.string())

    def require_whole(self, executor: Executor | None) -> None:
        """Refuse a file that is parsed whole, if it would not fit in memory."""
        if executor:
            what = f"the {self.file.size:,} or so bytes of {self.file.path}"
            executor.require(_PARSED_TIMES * self.file.size, what, "split the file")

    def whole(self, max_bytes: int) -> str:
        """All the text, for a format that cannot be read in pieces."""
        pieces = []
        length = 0
        for piece in self.pieces():
            pieces.append(piece)
            length += len(piece)
            if length > max_bytes:
                raise InputError(
                    f"{self.file.path} is over the limit of {max_bytes / 1e6:,.0f} MB for such a file"
                )
        return "".join(pieces)


def _encoding_of(head: bytes, file: File, unicode_only: bool) -> str:
    from charset_normalizer import from_bytes

    # A table is not prose: when its ids are judged as language, valid UTF-8 can lose to another encoding.
    # So the judging is cut to one character and rules nothing out. The whole must still decode.
    candidates = _UNICODE if unicode_only else [*_UNICODE, "cp1252"]
    found = from_bytes(
        head, steps=1, chunk_size=1, threshold=100, cp_isolation=candidates, preemptive_behaviour=False
    ).best()
    if found is None:
        raise InputError(
            f"{file.path} is not text in Unicode{'' if unicode_only else ' or Windows-1252'}; save it as "
            "UTF-8, or name its encoding, such as --encoding cp1252 or --encoding cp932"
        )
    return checked_encoding(found.encoding.replace("ascii", "utf_8"))


@lru_cache
def checked_encoding(encoding: str) -> str:
    """The usual name of an encoding.

    >>> checked_encoding("Windows-1252")
    'cp1252'
    """
    try:
        b"a".decode(encoding, "backslashreplace")
    except (LookupError, ValueError):
        raise InputError(f"--encoding is {encoding!r}; give one such as utf-8, cp1252 or cp932") from None
    return codecs.lookup(encoding).name


def read_text(path: PathLike, max_bytes: int) -> str:
    """The text of a GeoJSON or TOML file. Both formats prescribe Unicode."""
    file = File(Path(path))
    if not file.path.is_file():
        raise InputError(f"{path}: {'not a regular file' if file.path.exists() else 'no such file'}")
    with readable(path):
        return Text.of(file, file.head(), unicode_only=True).whole(max_bytes)


@contextmanager
def readable(name: object) -> Iterator[None]:
    """Turn a failure to read a file into a message that names it."""
    try:
        yield
    except _READING_ERRORS + _UNPACKING_ERRORS as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be read: {reason}") from error
