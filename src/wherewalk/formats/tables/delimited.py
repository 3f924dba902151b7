"""Delimited text, split into columns of text a few megabytes at a time."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from wherewalk.core.errors import InputError

PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
RAGGED = "with too few or too many fields"
CUT_OFF = "cut off at the end of the file"

_CHUNK_CHARACTERS = 1 << 22
_HEAD_BYTES = 1 << 17
_CELL_LINES = 1000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "shift_jis", "cp1252"]


def _opened(path: Path) -> Any:
    return pa.input_stream(path, PACKINGS.get(path.suffix.lower()))


def decode(content: bytes, path: Path) -> tuple[str, str]:
    """The text of a file, or of its head, and its encoding."""
    from charset_normalizer import from_bytes

    # A table is not prose: when its ids are judged as language, valid UTF-8 can lose to another encoding.
    # So the judging is cut to one character and rules nothing out. The whole must still decode.
    found = from_bytes(
        content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    if (best := found.best()) is None:
        raise InputError(f"{path} is not text, or has an encoding that is not read; save it as UTF-8")
    return str(best), best.encoding.replace("ascii", "utf_8")


def head_of(path: Path) -> tuple[list[str], str, int]:
    """The first lines of a file, its encoding, and about how many lines it has in all."""
    with _opened(path) as stream:
        head = stream.read(_HEAD_BYTES)
    size = len(head)
    if size == _HEAD_BYTES:
        size = path.stat().st_size * (8 if path.suffix.lower() in PACKINGS else 1)
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2 if end > 0 else None]  # whole characters only
    text, encoding = decode(head, path)
    lines = re.split(r"\r\n?|\n", text)
    return lines, encoding, size * len(lines) // max(len(head), 1)


def squeezed(text: str, delimiter: str) -> str:
    """Text in which a space is the delimiter, without the further spaces that line its columns up."""
    return re.sub(r"(?m)^ +| +$|(?<= ) +", "", text) if delimiter == " " else text


@dataclass(frozen=True)
class Delimited:
    """Rows of ``width`` fields, after ``skip`` lines of which the last is the ``header``, if there is one."""

    path: Path
    encoding: str
    delimiter: str
    width: int
    skip: int
    header: str | None

    def __call__(self, positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        """Yield the columns at ``positions``. An empty cell is null."""
        before = ""
        for text in self._chunks():
            if not text.endswith("\n") and self.width - 1 in positions and self._cut_off(before, text):
                left_out[CUT_OFF] += 1
                text = text[: text.rfind("\n") + 1]
            before = text = text.replace("\ufeff", "")
            if self.header:  # files that were joined end to end
                text = text.replace(f"{self.header}\n", "\n")
            text = squeezed(text, self.delimiter)
            table, ragged = self._split(text, positions)
            if '"' in text and len(table) + ragged.total() < text.count("\n") + (text[-1] != "\n"):
                table, ragged = self._split(self._without_stray_quotes(text), positions)
            left_out[RAGGED] += sum(
                times * sum(bool(line.strip(f" \t{self.delimiter}")) for line in row.split("\n"))
                for row, times in ragged.items()
            )
            yield from table.to_batches()

    def _chunks(self) -> Iterator[str]:
        # The encoding comes from the head. A later byte that does not fit is kept apart, as an escape.
        with io.TextIOWrapper(
            io.BufferedReader(_opened(self.path)), self.encoding, "backslashreplace"
        ) as file:
            for _ in range(self.skip):
                file.readline()
            while (pieces := [file.read(_CHUNK_CHARACTERS), file.readline()])[0]:
                quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
                while quotes % 2 and len(pieces) < _CELL_LINES:  # finish a cell that holds line breaks
                    pieces.append(file.readline())
                    quotes += pieces[-1].count('"')
                yield "".join(pieces)

    def _split(self, text: str, positions: Sequence[int]) -> tuple[pa.Table, Counter[str]]:
        from pyarrow import csv

        def skip(row: Any) -> str:
            ragged[row.text] += 1
            return "skip"

        ragged, wanted = Counter[str](), {str(i): pa.string() for i in positions}
        names = list(map(str, range(self.width)))
        data = text.encode() or b"\n"
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=self.delimiter, invalid_row_handler=skip),
            csv.ConvertOptions(
                include_columns=list(wanted), column_types=wanted, null_values=[""], strings_can_be_null=True
            ),
        )
        return table, ragged

    def _without_stray_quotes(self, text: str) -> str:
        """A quote left open would swallow the rows below. Before a whole row, it opens no cell."""
        lines, in_cell = text.split("\n"), False
        for i, line in enumerate(lines):
            if line.count('"') % 2:
                pair = [one.count(self.delimiter) for one in lines[i : i + 2]]
                if in_cell or min(pair) < self.width - 1:
                    in_cell = not in_cell
                else:
                    lines[i] = line.replace('"', "")
        return "\n".join(lines)

    def _cut_off(self, before: str, text: str) -> bool:
        """Whether a last line with no line break ends in a shorter cell than each of many lines above it."""
        lines = (before[-100_000:] + text).rsplit("\n", 201)[1:]
        *above, last = [len(line.rpartition(self.delimiter)[2]) for line in lines] or [0]
        above = [length for length in above if length]
        return len(above) >= 20 and 0 < last < min(above)
