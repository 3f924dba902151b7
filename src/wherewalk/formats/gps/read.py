"""Reading traces of movement: GPS logs, tables of fixes, and our own tracks.

Unlike records, traces keep fractions of a second and may lie anywhere on Earth, so positions stay as the
file gives them until each trace has a plane of its own.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Bools
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import PERSONAL, PUBLIC, Privacy
from wherewalk.core.progress import track
from wherewalk.core.tracks import Tracks, number_nodes
from wherewalk.formats.gps.files import LOG_ENDINGS, is_log, open_log
from wherewalk.formats.gps.fixes import Filters, Fixes, RawFixes, TraceReading
from wherewalk.formats.records.read import (
    RECORD_COLUMNS,
    ReadOptions,
    check_timed,
    column_overrides,
    read_records,
)
from wherewalk.formats.tables.columns import LAT, TOWER, USER
from wherewalk.formats.tables.sources import (
    RAGGED,
    TABLE_ENDINGS,
    Batch,
    Source,
    TableSource,
    files_and_frames,
    name_of,
    open_tables,
)
from wherewalk.formats.tables.times import UNREADABLE, TimeReader, time_columns
from wherewalk.formats.tables.values import LeftOut, as_ids, as_positions, filled_rows, is_null
from wherewalk.formats.traces.kinds import kind_of
from wherewalk.formats.traces.tracks import as_seconds, frame_of, read_tracks

MAX_FIXES = 200_000_000

_TEXT_ENDINGS = tuple(ending for ending in TABLE_ENDINGS if ending.startswith(".txt"))


class TraceReader:
    """Yields the traces of a source, a file at a time where it can, with counts of all in ``reading``."""

    def __init__(self, source: Source, options: ReadOptions, executor: Executor) -> None:
        self.source, self.options, self.work = source, options, executor
        self.reading, self.privacy = TraceReading(), PUBLIC
        self._by_hand = any(column is not None for column in column_overrides(options).values())
        self._filters = Filters.parse(options)
        self._logs, self._others = self._found()
        self.files = [item for item in self._logs + self._others if isinstance(item, Path)]
        self.reading.files = len(self.files)
        self.generated = not self._logs
        """Whether all that was read is the exact waypoints of generated walks."""

    def __iter__(self) -> Iterator[Fixes | Tracks]:
        tables: list[Any] = []
        runs: dict[object, list[Any]] = {}
        for number, item in enumerate(self._others):
            kind = "records" if self._by_hand else kind_of(item)
            if kind == "contacts":
                raise InputError(f"{name_of(item)} holds contacts, which have no positions; give the tracks")
            saved = open_tables(item, RECORD_COLUMNS)[0].metadata if kind == "tracks" else {}
            self.generated &= "walk" in saved and not saved.get("every_s")
            # The parts of one run share a folder and their metadata. Node 0 of another run is another walker.
            run = (item.parent, json.dumps(saved)) if saved and isinstance(item, Path) else number
            (runs.setdefault(run, []) if kind == "tracks" else tables).append(item)
        for path in track(self._logs, "Reading", len(self._logs)):
            self._label(PERSONAL)
            yield from self._log(path).fixes(self._filters, self.reading)
        if tables:
            read = self._tables if self.options.get("towers") is None else self._by_tower
            yield from read(tables).fixes(self._filters, self.reading)
        for parts in runs.values():
            self._filters.refuse(f"{name_of(parts)}, which holds tracks")
            tracks, left_out = read_tracks(parts)
            self._label(tracks.frame.privacy)
            self.reading.left_out.add(left_out)
            self.reading.points += len(tracks.t_s)
            yield tracks

    def _label(self, privacy: Privacy) -> None:
        self.privacy = self.privacy if privacy == self.privacy else self.privacy.mixed_with(privacy)

    def _found(self) -> tuple[list[Path], list[Any]]:
        """The logs and the tables. Other text in a folder of logs, such as a licence, is passed over."""
        logs, tables, seen = [], [], set()
        for given in self.source if isinstance(self.source, list | tuple) and self.source else [self.source]:
            items = files_and_frames(given, LOG_ENDINGS + TABLE_ENDINGS)
            kinds = [
                isinstance(item, Path)
                and (item.name.lower().endswith(LOG_ENDINGS) or not self._by_hand)
                and is_log(item)
                for item in items
            ]
            beside_logs = any(kinds) and isinstance(given, str | os.PathLike) and Path(given).is_dir()
            for item, log in zip(items, kinds, strict=True):
                if isinstance(item, Path):
                    if item.resolve() in seen:
                        continue
                    seen.add(item.resolve())
                if log:
                    logs.append(item)
                elif beside_logs and item.name.lower().endswith(_TEXT_ENDINGS):
                    self.reading.note("text files passed over, as they are no traces", item.name)
                else:
                    tables.append(item)
        return logs, tables

    def _log(self, path: Path) -> RawFixes:
        log, left_out, pieces = open_log(path), LeftOut(), []
        names = log.sheet.columns.names
        planar, times = "x" in names, TimeReader([log.sheet])
        for block in log.sheet.batches({name: i for i, name in enumerate(names)}, Counter()):
            keep = np.ones(len(block.values[names[0]]), np.bool_)
            if planar:
                t_s = as_seconds(block, "t_s", keep, left_out)
            else:
                t_s, instant = _seconds(block, times, keep, left_out)
                if "date" not in names and not instant[keep].all():
                    self.reading.note("GPX files with times in no zone, read as UTC", path.name)
            east, north = as_positions(block, planar, keep, left_out)
            row = np.flatnonzero(keep) + (block.first_row - log.sheet.first_row)
            segment = np.searchsorted(log.segment_starts, row, "right") - 1
            pieces.append(
                (segment.astype(np.int32), t_s[keep], east[keep], north[keep], np.ones(len(row), bool))
            )
        left_out.counts[RAGGED] += log.ragged
        if not any(len(piece[0]) for piece in pieces):
            self.reading.note("files with no usable track point", path.name)
        self.reading.left_out.add(left_out)
        sources = pa.repeat(path.name, len(log.segment_tracks))
        return RawFixes.of(pieces, sources, planar, owners=log.segment_tracks, dated=not planar)

    def _tables(self, tables: Sequence[Any]) -> RawFixes:
        sheets = open_tables(tables, RECORD_COLUMNS, column_overrides(self.options))
        if sum(sheet.rows for sheet in sheets) > MAX_FIXES:
            raise InputError(f"{name_of(tables)} has over {MAX_FIXES:,} fixes; give a part of them")
        for sheet in sheets:
            self._label(frame_of([sheet]).privacy)
        layouts = [_layout(sheet) for sheet in sheets]
        if len({"x" in layout for layout in layouts}) > 1:
            raise InputError(f"{name_of(tables)} mixes degrees with metres; give all positions one way")
        planar, times = "x" in layouts[0], TimeReader(sheets, self.options.get("time_format"))
        left_out, ragged = LeftOut(), LeftOut()

        def read(block: Batch) -> tuple[pa.RunEndEncodedArray, list[Any], LeftOut]:
            dropped, keep = LeftOut(), filled_rows(block)
            ids = as_ids(block, "user") if "user" in block.values else pa.repeat(block.table.name, len(keep))
            dropped.drop(keep, is_null(ids), "with no user", block, "user")
            t_s, instant = _seconds(block, times, keep, dropped)
            columns = [t_s, *as_positions(block, planar, keep, dropped), instant]
            if not keep.all():
                ids, columns = ids.filter(keep), [column[keep] for column in columns]
            return pc.run_end_encode(ids), columns, dropped  # ids come in runs, and are slow to hash

        blocks = (
            b for sheet, at in zip(sheets, layouts, strict=True) for b in sheet.batches(at, ragged.counts)
        )
        outcomes = list(self.work.map(read, blocks, "Reading", here=True))
        for dropped in (*(outcome[2] for outcome in outcomes), ragged):
            left_out.add(dropped)
        check_timed(name_of(tables), sum(len(outcome[0]) for outcome in outcomes), left_out, "fixes")
        self.reading.left_out.add(left_out)
        names, numbers = number_nodes([ids.values for ids, _, _ in outcomes])
        by_block = np.split(numbers, np.cumsum([len(ids.values) for ids, _, _ in outcomes])[:-1])
        pieces = [
            (np.repeat(number, np.diff(ids.run_ends.to_numpy(), prepend=0)), *columns)
            for number, (ids, columns, _) in zip(by_block, outcomes, strict=True)
        ]
        return RawFixes.of(pieces, names.cast(pa.string()), planar)

    def _by_tower(self, tables: Sequence[Any]) -> RawFixes:
        """Towers belong to one city, so the reader of records does all that is needed."""
        records = read_records(tables, self.options, self.work)
        self._label(records.privacy)
        self.reading.left_out.add(LeftOut(Counter(records.reading.left_out), records.reading.examples))
        names: list[pa.Array] = []
        projection, pieces = records.area.projection, []
        for load in records.parts:
            part, first = load(), sum(map(len, names))
            person = np.repeat(np.arange(first, first + len(part.keys), dtype=np.int32), np.diff(part.starts))
            names.append(records.ids(part.keys).cast(pa.string()))
            position = projection.from_metres(part.x_m, part.y_m)
            pieces.append((person, part.utc_s.astype(np.float64), *position, np.ones(len(person), bool)))
        return RawFixes.of(pieces, pa.concat_arrays(names), projection.planar)


def _layout(sheet: TableSource) -> dict[str, int]:
    """The columns to read. A table that names nobody is one person's."""
    if (position := sheet.columns.position()) is None:
        if sheet.columns.find(TOWER) is not None:
            raise InputError(f"{sheet.name} names towers; give the table of their positions with --towers")
        position = sheet.columns.need(LAT), 0, False
    east, north, planar = position
    wanted = time_columns(sheet) | ({"x": east, "y": north} if planar else {"lon": east, "lat": north})
    return wanted if (user := sheet.columns.find(USER)) is None else wanted | {"user": user}


def _seconds(block: Batch, reader: TimeReader, keep: Bools, left_out: LeftOut) -> tuple[Any, Bools]:
    times = reader(block)
    left_out.drop(keep, ~times.readable, UNREADABLE, block, "time")
    return times.micros / 1e6, times.instant
