"""Reading traces of movement: GPS logs, tables of fixes, and our own tracks.

Unlike records, traces keep fractions of a second and may lie anywhere on Earth, so positions stay as the
file gives them until each trace has a plane of its own.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Bools, Floats
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import PERSONAL, PUBLIC, Privacy
from wherewalk.core.progress import track
from wherewalk.core.tracks import Tracks, number_nodes
from wherewalk.formats.gps.files import LOG_ENDINGS, is_log, open_log
from wherewalk.formats.gps.fixes import Filters, FixColumns, Fixes, RawFixes, TraceReading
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
from wherewalk.formats.traces.tracks import as_seconds, frame_of, read_tracks, without_far_times

_FIX_BYTES = 70
"""The peak for one fix over all the stages of measuring it."""
_TEXT_ENDINGS = tuple(ending for ending in TABLE_ENDINGS if ending.startswith(".txt"))


class _Run(NamedTuple):
    """The files or frames that hold one run, their tables, and the metadata that they share."""

    parts: list[Any]
    tables: list[TableSource]
    saved: dict[str, Any]


class _Parsed(NamedTuple):
    """A batch of a table of fixes. Ids come in runs and are slow to hash, so each run's is kept once."""

    ids: pa.RunEndEncodedArray
    columns: list[Any]
    """Those of `FixColumns` after ``run``."""
    left_out: LeftOut


class TraceReader:
    """Yields the traces of a source, a file at a time where it can, with counts of all in ``reading``."""

    def __init__(
        self, source: Source, options: ReadOptions, executor: Executor, keep_far_times: bool = False
    ) -> None:
        self._keep_far_times = keep_far_times
        self.source = source
        self.options = options
        self.executor = executor
        self.reading = TraceReading()
        self.privacy = PUBLIC
        self.summary_privacy = PUBLIC
        """The label of a few statistics over many of the walkers."""
        self._by_hand = any(column is not None for column in column_overrides(options).values())
        self._filters = Filters.parse(options)
        self._logs, others = self._found()
        self._fix_tables, self._track_runs = self._in_runs(others)
        self.files = [item for item in self._logs + others if isinstance(item, Path)]
        self.reading.files = len(self.files)

    @property
    def has_fixes(self) -> bool:
        """Whether any input is other than tracks."""
        return bool(self._logs or self._fix_tables)

    @property
    def sampled_every_s(self) -> float:
        """The longest interval at which any of the tracks were written as positions, or else 0."""
        return max((run.saved.get("every_s") or 0 for run in self._track_runs), default=0)

    @property
    def generated(self) -> bool:
        """Whether every input is the exact waypoints of a generated walk."""
        walked = all("walk" in run.saved for run in self._track_runs)
        return walked and not (self.has_fixes or self.sampled_every_s)

    def __iter__(self) -> Iterator[Fixes | Tracks]:
        for path in track(self._logs, "Reading", len(self._logs)):
            self._label(PERSONAL)
            yield from self._log(path).fixes(self._filters, self.reading)
        read = self._tables if self.options.get("towers") is None else self._by_tower
        for run in self._fix_tables:
            yield from read(run).fixes(self._filters, self.reading)
        for run in self._track_runs:
            yield self._tracks(run)

    @property
    def unused(self) -> list[str]:
        """After reading, the options that were given and applied to no input."""
        used = {"bounds"} if self.has_fixes else set()
        if self._fix_tables:
            used |= set(self.options) - {"tz"}
        if self.reading.dated:
            used |= {"since", "until", "min_days"}
        if self.reading.time_zones:
            used.add("tz")
        unused = [name for name, value in self.options.items() if value is not None and name not in used]
        return [*unused, "keep_far_times"] if self._keep_far_times and not self._track_runs else unused

    def _in_runs(self, items: list[Any]) -> tuple[list[_Run], list[_Run]]:
        """The tables of fixes, and those of tracks. One id in two runs is two walkers.

        The parts of a run share their metadata, and those of tracks a folder too. Tables of fixes with none
        are all one run, since a person's real fixes may be spread over any number of files.
        """
        of_fixes: dict[object, _Run] = {}
        of_tracks: dict[object, _Run] = {}
        for number, item in enumerate(items):
            kind = "records" if self._by_hand else kind_of(item)
            if kind == "contacts":
                raise InputError(f"{name_of(item)} holds contacts, which have no positions; give the tracks")
            tables = open_tables(item, RECORD_COLUMNS, column_overrides(self.options))
            saved = tables[0].metadata
            if kind == "tracks":
                key = (item.parent, json.dumps(saved)) if saved and isinstance(item, Path) else number
                run = of_tracks.setdefault(key, _Run([], [], saved))
            else:
                run = of_fixes.setdefault(json.dumps(saved), _Run([], [], saved))
            run.parts.append(item)
            run.tables.extend(tables)
        return list(of_fixes.values()), list(of_tracks.values())

    def _tracks(self, run: _Run) -> Tracks:
        self._reserve(sum(table.rows for table in run.tables))
        tracks, left_out = read_tracks(run.parts)
        if not (run.saved or self._keep_far_times):  # our own tracks have no slips
            tracks = without_far_times(tracks, left_out)
        self._label(tracks.frame.privacy, walked="walk" in run.saved)
        self.reading.left_out.add(left_out)
        self.reading.points += len(tracks.t_s)
        return tracks

    def _reserve(self, fixes: int) -> None:
        what = f"the fixes of {name_of(self.source)}"
        self.executor.reserve(fixes * _FIX_BYTES, what, "give fewer traces")

    def _label(self, privacy: Privacy, walked: bool = False) -> None:
        """However many were ``walked`` from a model, a summary of them gives that model back."""
        if privacy != self.privacy:
            self.privacy = self.privacy.mixed_with(privacy)
        summary = privacy if walked else privacy.summarised()
        if summary != self.summary_privacy:
            self.summary_privacy = self.summary_privacy.mixed_with(summary)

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
                elif beside_logs and item.name.lower().endswith(_TEXT_ENDINGS) and not self._has_fixes(item):
                    self.reading.note("text files passed over, as they are no traces", item.name)
                else:
                    tables.append(item)
        return logs, tables

    def _has_fixes(self, path: Path) -> bool:
        try:
            _layout(open_tables(path, RECORD_COLUMNS, column_overrides(self.options))[0])
        except InputError:
            return False
        return True

    def _log(self, path: Path) -> RawFixes:
        log = open_log(path, self.executor.spare_bytes)
        self._reserve(log.table.rows)
        names = log.table.columns.names
        planar = "x" in names
        times = TimeReader([log.table])
        left_out = LeftOut()
        batches = []
        for batch in log.table.batches({name: i for i, name in enumerate(names)}, Counter()):
            keep = np.ones(len(batch.values[names[0]]), np.bool_)
            t_s: Floats
            if planar:
                t_s = as_seconds(batch, "t_s", keep, left_out)
            else:
                t_s, instant = _seconds(batch, times, keep, left_out)
                if "date" not in names and not instant[keep].all():
                    self.reading.note("GPX files with times in no zone, read as UTC", path.name)
            east, north = as_positions(batch, planar, keep, left_out)
            row = np.flatnonzero(keep) + (batch.first_row - log.table.first_row)
            segment = (np.searchsorted(log.segment_starts, row, "right") - 1).astype(np.int32)
            batches.append(FixColumns(segment, t_s[keep], east[keep], north[keep], np.ones(len(row), bool)))
        left_out.counts[RAGGED] += log.ragged
        if not any(len(batch.run) for batch in batches):
            self.reading.note("files with no usable track point", path.name)
        self.reading.left_out.add(left_out)
        sources = pa.repeat(path.name, len(log.segment_tracks))
        return RawFixes.of(batches, sources, planar, owners=log.segment_tracks, dated=not planar)

    def _tables(self, run: _Run) -> RawFixes:
        tables = run.tables
        self._reserve(sum(table.rows for table in tables))
        self._label(frame_of(tables[:1]).privacy)
        layouts = [_layout(table) for table in tables]
        if len({"x" in layout for layout in layouts}) > 1:
            raise InputError(f"{name_of(run.parts)} mixes degrees with metres; give all positions one way")
        planar = "x" in layouts[0]
        times = TimeReader(tables, self.options.get("time_format"))

        def parse(batch: Batch) -> _Parsed:
            dropped = LeftOut()
            keep = filled_rows(batch)
            ids = as_ids(batch, "user") if "user" in batch.values else pa.repeat(batch.table.name, len(keep))
            dropped.drop(keep, is_null(ids), "with no user", batch, "user")
            t_s, instant = _seconds(batch, times, keep, dropped)
            columns = [t_s, *as_positions(batch, planar, keep, dropped), instant]
            if not keep.all():
                ids = ids.filter(keep)
                columns = [column[keep] for column in columns]
            return _Parsed(pc.run_end_encode(ids), columns, dropped)

        ragged = LeftOut()
        batches = (
            batch
            for table, layout in zip(tables, layouts, strict=True)
            for batch in table.batches(layout, ragged.counts)
        )
        parsed = list(self.executor.map(parse, batches, "Reading", here=True))
        left_out = LeftOut()
        for one in parsed:
            left_out.add(one.left_out)
        left_out.add(ragged)
        check_timed(name_of(run.parts), sum(len(one.ids) for one in parsed), left_out, "fixes")
        self.reading.left_out.add(left_out)
        names, numbers = number_nodes([one.ids.values for one in parsed])
        by_batch = np.split(numbers, np.cumsum([len(one.ids.values) for one in parsed])[:-1])
        numbered = [
            FixColumns(np.repeat(number, np.diff(one.ids.run_ends.to_numpy(), prepend=0)), *one.columns)
            for number, one in zip(by_batch, parsed, strict=True)
        ]
        return RawFixes.of(numbered, names.cast(pa.string()), planar)

    def _by_tower(self, run: _Run) -> RawFixes:
        """Towers belong to one city, so the reader of records does all that is needed."""
        records = read_records(run.parts, self.options, self.executor)
        self._reserve(records.reading.records)
        self._label(records.privacy)
        if records.clock.tz:
            self.reading.time_zones.add(records.clock.tz)
        self.reading.left_out.add(LeftOut(Counter(records.reading.left_out), records.reading.examples))
        names: list[pa.Array] = []
        projection = records.area.projection
        batches = []
        for load in records.parts:
            part = load()
            first = sum(map(len, names))
            person = np.repeat(np.arange(first, first + len(part.keys), dtype=np.int32), np.diff(part.starts))
            names.append(records.ids(part.keys).cast(pa.string()))
            east, north = projection.from_metres(part.x_m, part.y_m)
            instant = np.ones(len(person), bool)
            batches.append(FixColumns(person, part.utc_s.astype(np.float64), east, north, instant))
        return RawFixes.of(batches, pa.concat_arrays(names), projection.planar)


def _layout(table: TableSource) -> dict[str, int]:
    """The columns to read. A table that names nobody is one person's."""
    if (position := table.columns.position()) is None:
        if table.columns.find(TOWER) is not None:
            raise InputError(f"{table.name} names towers; give the table of their positions with --towers")
        position = table.columns.need(LAT), 0, False
    east, north, planar = position
    wanted = time_columns(table) | ({"x": east, "y": north} if planar else {"lon": east, "lat": north})
    return wanted if (user := table.columns.find(USER)) is None else wanted | {"user": user}


def _seconds(batch: Batch, reader: TimeReader, keep: Bools, left_out: LeftOut) -> tuple[Any, Bools]:
    times = reader(batch)
    left_out.drop(keep, ~times.readable, UNREADABLE, batch, "time")
    return times.micros / 1e6, times.instant
