"""Delimited text, split into columns of text a few megabytes at a time."""

import csv
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.errors import InputError

PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
RAGGED = "with too few or too many fields"

_CHUNK_CHARACTERS = 1 << 22
_HEAD_BYTES = 1 << 17
_CELL_LINES = 1000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "shift_jis", "cp1252"]


def _opened(path: Path) -> Any:
    packing = PACKINGS.get(path.suffix.lower())
    return lzma.open(path) if packing == "xz" else pa.input_stream(path, packing)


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


def _unopened(line: str) -> str:
    """A line without the quote that it leaves open."""
    return re.sub(r'"((?:[^"]|"")*)$', r"\1", line, count=1)


@dataclass(frozen=True)
class Delimited:
    """Rows after ``skip`` lines, of which the last is the ``header``, if there is one.

    Most rows have ``width`` fields. ``fields`` are the fewest that a row may have, and the most that it may
    fill. Whether a row is whole never depends on the other rows.
    """

    path: Path
    encoding: str
    delimiter: str
    width: int
    skip: int
    header: str | None
    fields: tuple[int, int]

    def __call__(self, positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        """Yield the columns at ``positions``. An empty cell is null."""
        before = ""
        for text in self._chunks():
            if not text.endswith("\n") and self.width - 1 in positions:
                self._check_not_cut_off(before, text)
            before = text = text.replace("\ufeff", "")
            if self.header:  # files that were joined end to end
                text = text.replace(f"{self.header}\n", "\n")
            text = squeezed(text, self.delimiter)
            table, others = self._split(text, positions)
            if '"' in text and self._may_hide_rows(text, len(table) + len(others)):
                table, others = self._split(self._without_stray_quotes(text, positions), positions)
            if others or self.width > self.fields[1]:
                table = self._whole_rows(table, others, positions, left_out)
            yield from table.to_batches()

    def text(self) -> str:
        """All the rows."""
        return "".join(self._chunks())

    def split_plain(self, texts: Sequence[str], positions: Sequence[int]) -> pa.Table | None:
        """The columns of several files' `text`, or None if any line needs the care of a call."""
        text = "".join(texts)
        needs_care = any(sign in text for sign in ('"', "\ufeff", f"{self.header}\n"))
        if needs_care or self.width > self.fields[1] or not all(one.endswith("\n") for one in texts):
            return None
        table, _ = self._split(text, positions)
        return table if len(table) == text.count("\n") else None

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

    def _split(self, text: str, positions: Sequence[int]) -> tuple[pa.Table, list[str]]:
        """The rows of the usual width, with their spare last field if they have one, and the other rows."""
        from pyarrow import csv as arrow_csv

        def set_aside(row: Any) -> str:
            others.append(row.text)
            return "skip"

        others: list[str] = []
        wanted = {str(i): pa.string() for i in (*positions, *range(self.fields[1], self.width))}
        names = list(map(str, range(self.width)))
        data = text.encode() or b"\n"
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=self.delimiter, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                include_columns=list(wanted), column_types=wanted, null_values=[""], strings_can_be_null=True
            ),
        )
        return table, others

    def _whole_rows(
        self, table: pa.Table, others: list[str], positions: Sequence[int], left_out: Counter[str]
    ) -> pa.Table:
        """Hold every row to ``fields``, whichever width is the usual one, and count the ragged."""
        if self.width > self.fields[1]:
            spare = table.columns[-1]
            left_out[RAGGED] += len(spare) - spare.null_count
            table = table.filter(spare.is_null()).select(range(len(positions)))
        whole = []
        for row in others:
            if (cells := self._cells(row)) is not None:
                whole.append([*cells, ""])
            else:
                left_out[RAGGED] += sum(bool(line.strip(f" \t{self.delimiter}")) for line in row.split("\n"))
        columns = [[cells[i] or None for cells in whole] for i in positions]
        return pa.concat_tables([table, pa.table(columns, schema=table.schema)]) if whole else table

    def _cells(self, row: str) -> list[str] | None:
        """The cells of a whole row, or None for a ragged one."""
        try:
            cells = next(csv.reader([row], delimiter=self.delimiter))
        except csv.Error:
            return None
        min_fields, max_filled = self.fields
        return cells if len(cells) >= min_fields and not any(cells[max_filled:]) else None

    @property
    def _open_quote(self) -> str:
        """The pattern of a line that ends within a quoted cell."""
        mark = f"[{self.delimiter}]"
        rest = f'([^"{self.delimiter}][^{self.delimiter}]*)?'
        quoted = '"([^"]|"")*'
        return f'^(({quoted}")?{rest}{mark})*{quoted}$'

    def _may_hide_rows(self, text: str, rows: int) -> bool:
        """Whether there are more lines than ``rows``, or the last line leaves a quote open."""
        last = text[text.rfind("\n", 0, -1) + 1 :].rstrip("\n")
        lines = text.count("\n") + (text[-1] != "\n")
        return rows < lines or pc.match_substring_regex(last, self._open_quote).as_py() is True

    def _without_stray_quotes(self, text: str, positions: Sequence[int]) -> str:
        """A quote left open would swallow the rows below, unless it begins a cell that holds line breaks."""
        lines = text.split("\n")
        stop = 0
        for first in np.flatnonzero(pc.match_substring_regex(pa.array(lines), self._open_quote)).tolist():
            if first >= stop:
                stop = first + self._lines_of_row(lines[first : first + _CELL_LINES], positions)
                if stop == first + 1:
                    lines[first] = _unopened(lines[first])
        return "\n".join(lines)

    def _lines_of_row(self, lines: list[str], positions: Sequence[int]) -> int:
        """How many lines the first row takes: several only if it is sound, and swallows no whole row."""
        reader = csv.reader(lines, delimiter=self.delimiter, strict=True)
        try:
            next(reader)
        except csv.Error:
            return 1
        own = lines[: reader.line_num]
        whole = [self._cells(line) is not None for line in own]
        swallows = any(whole[1:-1]) or (whole[0] and whole[-1])
        joined = self._cells("\n".join(own))
        if swallows or joined is None:
            return 1
        # A line that is a whole row without its open quote is not changed by the lines below.
        alone = self._cells(_unopened(own[0]))
        changed = alone and any(alone[i : i + 1] != joined[i : i + 1] for i in positions)
        return 1 if changed else len(own)

    def _check_not_cut_off(self, before: str, text: str) -> None:
        """Refuse a last line with no line break that ends in a shorter cell than each of many lines above."""
        lines = (before[-100_000:] + text).rsplit("\n", 201)[1:]
        *above, last = [len(line.rpartition(self.delimiter)[2]) for line in lines] or [0]
        above = [length for length in above if length]
        if len(above) >= 20 and 0 < last < min(above) and self._cells(lines[-1]) is not None:
            raise InputError(
                f"{self.path} seems cut off within its last line, {lines[-1][-80:]!r}. Copy it again, or "
                "delete that line; if the line is whole, end it with a line break"
            )
