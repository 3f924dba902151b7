"""The first pass over records: read every row once, drop those that cannot be used, bucket the rest."""

import re
from collections.abc import Sequence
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
from wherewalk.formats.records.buckets import STAMP, Bucket, BucketedRows, Buckets, keys_of
from wherewalk.formats.records.towers import TowerTable
from wherewalk.formats.tables.columns import LAT, TOWER, USER, Columns, position_columns
from wherewalk.formats.tables.small_files import batches_of
from wherewalk.formats.tables.sources import Batch, TableSource
from wherewalk.formats.tables.times import UNREADABLE, TimeReader, time_columns
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null

UNKNOWN_TOWER = "naming a tower that the tower table lacks"

_NO_NAMES = pa.table({"key": pa.array([], pa.int64()), "name": pa.array([], pa.string())})


@dataclass
class ScanSummary:
    """What some rows were like. It adds up over batches."""

    rows: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)
    first_s: int = 2**62
    last_s: int = 0
    instants: bool = False
    numbered: bool = True
    tz_names: set[str] = field(default_factory=set)
    """The time zones that the tables carry, with an empty name for one that carries none."""
    names: pa.Table = field(default_factory=lambda: _NO_NAMES)

    def add(self, other: "ScanSummary") -> None:
        """Take in what later rows were like."""
        self.rows += other.rows
        self.left_out.add(other.left_out)
        self.first_s, self.last_s = min(self.first_s, other.first_s), max(self.last_s, other.last_s)
        self.instants |= other.instants
        self.numbered &= other.numbered
        self.tz_names |= other.tz_names
        if len(other.names):
            self.names = pa.concat_tables([self.names, other.names])
            if len(self.names) > 2 * len(self.names["key"].chunk(0)):
                self.names = _distinct(self.names)


@dataclass(frozen=True)
class PositionKind:
    """How a set of records gives positions: by tower, in degrees or in metres."""

    by_tower: bool
    planar: bool


def _columns_of(table: TableSource, towers: TowerTable | None) -> tuple[PositionKind, dict[str, int]]:
    """How a table gives positions, and the columns to read for it."""
    columns = table.columns
    if columns.headless and columns.find(USER) is None:
        raise InputError(
            f"{table.name} has no header; name its columns by position. If this fits, type: "
            f"{_likely_options(columns, bool(towers))}. {columns.listing()}"
        )
    wanted = {"user": columns.need(USER)} | time_columns(table)
    if towers and (tower := columns.find(TOWER)) is not None:
        return PositionKind(True, towers.planar), wanted | {"tower": tower}
    if position := columns.position():
        east, north, planar = position
        return PositionKind(False, planar), wanted | position_columns(east, north, planar)
    if towers or columns.find(TOWER) is None:
        columns.need(TOWER if towers else LAT)
    raise InputError(f"{table.name} names towers; give the table of their positions with --towers")


def _likely_options(columns: Columns, by_tower: bool) -> str:
    """Options that fit a first row of data. Only its owner can tell latitude from longitude."""
    cells = dict(enumerate(columns.names, 1))
    found = {}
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
    keys = ["user", "date", "time", *place] if "date" in found else ["user", "time", *place]
    return " ".join(f"--{key}-column {found.get(key, 'N')}" for key in keys)


def scan(
    tables: Sequence[TableSource], towers: TowerTable | None, time_format: str | None, executor: Executor
) -> tuple[list[Bucket], PositionKind, ScanSummary]:
    """Put the usable rows into buckets, as `PackedRows`."""
    kinds, wanted = zip(*(_columns_of(table, towers) for table in tables), strict=True)
    kind = kinds[0]
    for table, other in zip(tables, kinds, strict=True):
        if other != kind:
            raise InputError(f"{table.name} gives positions another way than {tables[0].name}; convert one")
    expected = sum(table.rows for table in tables)
    buckets = Buckets(expected, executor)
    times = TimeReader(tables, time_format)
    total = ScanSummary()
    ragged = LeftOut()
    batches = batches_of(tables, wanted, ragged.counts)

    def partitioned(batch: Batch) -> tuple[BucketedRows, ScanSummary]:
        columns, summary = _usable(batch, kind, towers, times)
        return buckets.partitioned(columns), summary

    with BAR.get()("Reading", expected) as advance:
        for piece, summary in executor.map(partitioned, batches, here=True):
            buckets.add(piece)
            total.add(summary)
            advance(summary.rows)
    total.left_out.add(ragged)
    total.names = _distinct(total.names)
    return buckets.close(), kind, total


def _usable(
    batch: Batch, kind: PositionKind, towers: TowerTable | None, reader: TimeReader
) -> tuple[list[NDArray[Any]], ScanSummary]:
    left_out = LeftOut()
    ids = as_ids(batch, "user")
    keep = filled_rows(batch) if ids.null_count else np.ones(len(ids), np.bool_)
    left_out.drop(keep, is_null(ids), "with no user", batch, "user")
    times = reader(batch)
    left_out.drop(keep, ~times.readable, UNREADABLE, batch, "time")
    if batch.table.delimiter and UNREADABLE in left_out.counts:
        _check_no_other_header(batch)
    keys, hashed = keys_of(ids)
    stamps = times.micros // 10**6
    stamps <<= 1
    stamps |= times.instant
    columns: list[NDArray[Any]] = [keys, stamps]
    if kind.by_tower and towers:
        columns += [_tower_rows(batch, towers, keep, left_out), np.zeros(len(keep), np.int64)]
    else:
        columns += as_positions(batch, kind.planar, keep, left_out)
    hashed &= keep
    names = _distinct(pa.table({"key": keys, "name": ids}).filter(hashed)) if hashed.any() else _NO_NAMES
    columns = columns if keep.all() else [column[keep] for column in columns]
    return columns, ScanSummary(
        rows=len(columns[STAMP]),
        left_out=left_out,
        first_s=int(columns[STAMP].min(initial=2**62)) // 2,
        last_s=int(columns[STAMP].max(initial=0)) // 2,
        instants=bool((times.instant & keep).any()),
        numbered=pa.types.is_integer(ids.type),
        tz_names={times.tz or batch.table.metadata.get("time_zone") or ""},
        names=names,
    )


def _check_no_other_header(batch: Batch) -> None:
    """Files that were joined end to end may have their columns in different orders."""
    columns = batch.table.columns
    if columns.headless:
        return
    rows = np.flatnonzero(pc.is_in(batch.values["time"], pa.array(list(filter(None, columns.names)))))
    for row in rows.tolist():
        for key, heading in batch.headings.items():
            if (cell := batch.values[key][row].as_py()) != heading and cell in columns.names:
                raise InputError(
                    f"{batch.quote(key, row)}: a second header, with the columns in another order. "
                    "Give the files that were joined here one by one"
                )


def _tower_rows(batch: Batch, towers: TowerTable, keep: Bools, left_out: LeftOut) -> Ints:
    named = as_ids(batch, "tower").dictionary_encode()
    rows = pc.index_in(named.dictionary.cast(pa.string()), towers.ids).take(named.indices)
    left_out.drop(keep, is_null(named), "with no tower")
    left_out.drop(keep, is_null(rows), UNKNOWN_TOWER, batch, "tower")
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
