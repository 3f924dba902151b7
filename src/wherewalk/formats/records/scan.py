"""The first pass over records: read every row once, drop those that cannot be used, shelve the rest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.progress import BAR
from wherewalk.formats.records.buckets import Bucket, Buckets, Rows, keys_of
from wherewalk.formats.records.towers import TowerTable
from wherewalk.formats.tables.columns import LAT, TOWER, USER, Columns
from wherewalk.formats.tables.sources import Block, TableSource
from wherewalk.formats.tables.times import UNREADABLE, TimeReader, time_columns
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null

UNKNOWN_TOWER = "naming a tower that the tower table lacks"

_NO_NAMES = pa.table({"key": pa.array([], pa.int64()), "name": pa.array([], pa.string())})


@dataclass
class Findings:
    """What some rows were like. It adds up over blocks."""

    rows: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)
    first_s: int = 2**62
    last_s: int = 0
    instants: bool = False
    numbered: bool = True
    zones: set[str] = field(default_factory=set)
    names: pa.Table = field(default_factory=lambda: _NO_NAMES)

    def add(self, other: "Findings") -> None:
        """Take in what later rows were like."""
        self.rows += other.rows
        self.left_out.add(other.left_out)
        self.first_s, self.last_s = min(self.first_s, other.first_s), max(self.last_s, other.last_s)
        self.instants |= other.instants
        self.numbered &= other.numbered
        self.zones |= other.zones
        if len(other.names):
            self.names = pa.concat_tables([self.names, other.names])
            if len(self.names) > 2 * len(self.names["key"].chunk(0)):
                self.names = _distinct(self.names)


@dataclass(frozen=True)
class Layout:
    """How a set of records gives positions: by tower, in degrees or in metres."""

    by_tower: bool
    planar: bool


def layout_of(sheet: TableSource, towers: TowerTable | None) -> tuple[Layout, dict[str, int]]:
    """A sheet's layout, and the columns to read for it."""
    columns = sheet.columns
    if columns.headless and columns.find(USER) is None:
        raise InputError(
            f"{sheet.name} has no header; name its columns by position. If this fits, type: "
            f"{_likely_options(columns, bool(towers))}. {columns.listing()}"
        )
    wanted = {"user": columns.need(USER)} | time_columns(sheet)
    if towers and (tower := columns.find(TOWER)) is not None:
        return Layout(True, towers.planar), wanted | {"tower": tower}
    if position := columns.position():
        east, north, planar = position
        return Layout(False, planar), wanted | (
            {"x": east, "y": north} if planar else {"lon": east, "lat": north}
        )
    if towers or columns.find(TOWER) is None:
        columns.need(TOWER if towers else LAT)
    raise InputError(f"{sheet.name} names towers; give the table of their positions with --towers")


def _likely_options(columns: Columns, by_tower: bool) -> str:
    """Options that fit a first row of data. Only its owner can tell latitude from longitude."""
    cells, found = dict(enumerate(columns.names, 1)), {}
    place = {"tower": "."} if by_tower else dict.fromkeys(("lat", "lon"), r"^\s*-?\d+[.,]\d+\s*$")
    signs = {
        "time": r"\d:\d\d|^(1\d{9}(\d{3})?|20\d{12})$",
        "date": r"^\d+([-/.]\d+){2}$",
        "user": ".",
    } | place
    for key, sign in signs.items():
        if (position := next((i for i, cell in cells.items() if re.search(sign, cell)), None)) is not None:
            found[key] = position
            del cells[position]
    keys = ["user", *({"date"} & set(found)), "time", *place]
    return " ".join(f"--{key}-column {found.get(key, 'N')}" for key in keys)


def scan(
    sheets: Sequence[TableSource], towers: TowerTable | None, time_format: str | None, executor: Executor
) -> tuple[list[Bucket], Layout, Findings]:
    """Shelve the usable rows. A row's time is doubled, plus one if it is an instant rather than clock time.

    In records by tower, the first coordinate is the tower's row in the table.
    """
    layouts = [layout_of(sheet, towers) for sheet in sheets]
    layout = layouts[0][0]
    for sheet, (other, _) in zip(sheets, layouts, strict=True):
        if other != layout:
            raise InputError(f"{sheet.name} gives positions another way than {sheets[0].name}; convert one")
    expected = sum(sheet.rows for sheet in sheets)
    shelves, times, found, ragged = (
        Buckets(expected, executor),
        TimeReader(sheets, time_format),
        Findings(),
        LeftOut(),
    )

    def blocks() -> Iterator[Block]:
        for sheet, (_, wanted) in zip(sheets, layouts, strict=True):
            yield from sheet.blocks(wanted, ragged.counts)

    def deal(block: Block) -> tuple[tuple[Rows, Ints], Findings]:
        rows, findings = _usable(block, layout, towers, times)
        return shelves.deal(rows), findings

    with BAR.get()("Reading", expected) as advance:
        for dealt, findings in executor.map(deal, blocks(), here=True):
            shelves.add(dealt)
            found.add(findings)
            advance(findings.rows)
    found.left_out.add(ragged)
    found.names = _distinct(found.names)
    return shelves.close(), layout, found


def _usable(
    block: Block, layout: Layout, towers: TowerTable | None, reader: TimeReader
) -> tuple[list[NDArray[Any]], Findings]:
    left_out, ids = LeftOut(), as_ids(block, "user")
    keep = filled_rows(block) if ids.null_count else np.ones(len(ids), np.bool_)
    left_out.drop(keep, is_null(ids), "with no user", block, "user")
    times = reader(block)
    left_out.drop(keep, ~times.readable, UNREADABLE, block, "time")
    if block.sheet.delimiter and UNREADABLE in left_out.counts:
        _check_no_other_header(block)
    keys, hashed = keys_of(ids)
    stamps = times.micros // 10**6
    stamps <<= 1
    stamps |= times.instant
    columns: list[NDArray[Any]] = [keys, stamps]
    if layout.by_tower and towers:
        columns += [_tower_rows(block, towers, keep, left_out), np.zeros(len(keep), np.int64)]
    else:
        columns += as_positions(block, layout.planar, keep, left_out)
    names = _NO_NAMES
    if (hashed := hashed & keep).any():
        names = _distinct(pa.table({"key": keys, "name": ids}).filter(hashed))
    columns = columns if keep.all() else [column[keep] for column in columns]
    return columns, Findings(
        rows=len(columns[0]),
        left_out=left_out,
        first_s=int(columns[1].min(initial=2**62)) // 2,
        last_s=int(columns[1].max(initial=0)) // 2,
        instants=bool((times.instant & keep).any()),
        numbered=pa.types.is_integer(ids.type),
        zones={times.zone} if times.zone else set(),
        names=names,
    )


def _check_no_other_header(block: Block) -> None:
    """Files that were joined end to end may have their columns in different orders."""
    columns = block.sheet.columns
    rows = np.flatnonzero(pc.is_in(block.values["time"], pa.array(list(filter(None, columns.names)))))
    for row in () if columns.headless else rows.tolist():
        for key, heading in block.headings.items():
            if (cell := block.values[key][row].as_py()) != heading and cell in columns.names:
                raise InputError(
                    f"{block.quote(key, row)}: a second header, with the columns in another order. "
                    "Give the files that were joined here one by one"
                )


def _tower_rows(block: Block, towers: TowerTable, keep: Bools, left_out: LeftOut) -> Ints:
    named = as_ids(block, "tower").dictionary_encode()
    rows = pc.index_in(named.dictionary.cast(pa.string()), towers.ids).take(named.indices)
    left_out.drop(keep, is_null(named), "with no tower")
    left_out.drop(keep, is_null(rows), UNKNOWN_TOWER, block, "tower")
    if UNKNOWN_TOWER in left_out.examples:
        known = ", ".join(map(repr, towers.ids[:3].to_pylist()))
        left_out.examples[UNKNOWN_TOWER] += f"; {towers.name} has ids like {known}"
        lost = named.filter(is_null(rows) & ~is_null(named))[:1].cast(pa.string())
        if pc.is_in(pc.utf8_ltrim(lost, "0"), pc.utf8_ltrim(towers.ids, "0")).true_count:
            left_out.examples[UNKNOWN_TOWER] += (
                "; one side has lost its leading zeros, so save its ids as text"
            )
    return np.asarray(rows.fill_null(0), np.int64)


def _distinct(names: pa.Table) -> pa.Table:
    keys = names["key"]
    return names.take(pc.index_in(pc.unique(keys), keys)).combine_chunks() if len(names) else _NO_NAMES
