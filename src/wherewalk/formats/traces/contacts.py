"""Reading contact traces: intervals, time slots, or The ONE's ``CONN`` events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Bools, Floats
from wherewalk.core.contacts import CONTACT_BYTES, Contacts, check_contact_count, merged
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.tracks import number_nodes
from wherewalk.formats.tables.columns import Overrides
from wherewalk.formats.tables.sources import (
    Batch,
    Source,
    TableSource,
    files_and_frames,
    name_of,
    open_tables,
)
from wherewalk.formats.tables.times import UNREADABLE, TimeReader
from wherewalk.formats.tables.values import (
    LeftOut,
    as_ids,
    as_text,
    check_usable,
    filled_rows,
    first_match,
    is_null,
)
from wherewalk.formats.traces.events import WITH_ITSELF, read_events
from wherewalk.formats.traces.far import leave_out_far, near_span_s
from wherewalk.formats.traces.kinds import CONTACT_COLUMNS, is_event_file
from wherewalk.formats.traces.memory import within_budget
from wherewalk.formats.traces.tracks import as_seconds, frame_of


@dataclass(frozen=True, kw_only=True)
class TraceReading:
    """What a contact trace held. ``slot_s`` is the length of a slot, if each row was one."""

    rows: int
    left_out: LeftOut
    slot_s: float | None = None
    slot_given: bool = False
    cut_short: int = 0
    """Contacts with one end far from the rest, which were cut to the run."""

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return {"rows": self.rows, "cut_short": self.cut_short, "left_out": dict(+self.left_out.counts)}


class _Intervals(NamedTuple):
    """Some usable rows. A time slot has the same start and end."""

    a: pa.Array
    b: pa.Array
    start_s: Floats
    end_s: Floats


def read_contacts(
    source: Source,
    executor: Executor,
    *,
    slot_s: float | None = None,
    columns: str | Sequence[str] | None = None,
    time_format: str | None = None,
    keep_far_times: bool = False,
) -> tuple[Contacts, TraceReading]:
    """Read contacts in any row order, joining those of a pair that touch or overlap.

    A row with one time is the slot that *ends* then, as in the SocioPatterns files. ``columns`` says what
    the columns hold, in order, for a file with no header or other names: ``"time,a,b"``.
    """
    name = name_of(source)
    items = files_and_frames(source)
    left_out = LeftOut()
    if is_event_file(items[0]):
        contacts, rows = read_events(name, items, left_out, executor, keep_far_times)
        return contacts, TraceReading(rows=rows, left_out=left_out)
    tables = open_tables(source, CONTACT_COLUMNS, _chosen(columns))
    layouts = [_layout(table) for table in tables]
    if len({"time" in layout for layout in layouts}) > 1:
        raise InputError(f"{name} mixes time slots with intervals; give one kind")
    clock = TimeReader(tables, time_format)
    pieces: list[_Intervals] = []
    for table, layout in zip(tables, layouts, strict=True):
        check_contact_count(table.rows / 2, f"cut {table.name} into shorter runs")
        batches = within_budget(table.batches(layout, left_out.counts), ["a", "b"], CONTACT_BYTES, executor)
        pieces += [_intervals(batch, clock, left_out) for batch in batches]
    rows = sum(len(piece.a) for piece in pieces)
    alone = [pa.array(ids) for table in tables if (ids := table.metadata.get("alone"))]
    if rows or not alone or +left_out.counts:  # a run in which nobody met is a sound result
        check_usable(name, rows, left_out, "contacts")

    start_s = np.concatenate([[], *(piece.start_s for piece in pieces)])
    end_s = np.concatenate([[], *(piece.end_s for piece in pieces)])
    a, b = [piece.a for piece in pieces], [piece.b for piece in pieces]
    edges_s = [edge for table in tables for edge in table.metadata.get("span_s", ())]
    cut_short = 0
    if rows and not keep_far_times:
        near_s = [*edges_s, *near_span_s(np.r_[start_s, end_s])]
        first_s, last_s = min(near_s), max(near_s)
        if start_s.min() < first_s or end_s.max() > last_s:
            keep = np.ones(rows, np.bool_)
            leave_out_far(left_out, keep, (end_s < first_s) | (start_s > last_s), start_s)
            cut_short = int((keep & ((start_s < first_s) | (end_s > last_s))).sum())
            a, b = _kept(a, keep), _kept(b, keep)
            start_s, end_s = start_s[keep].clip(min=first_s), end_s[keep].clip(max=last_s)
            rows = len(start_s)

    slot_given = slot_s is not None
    if "time" in layouts[0]:
        slot_s = slot_s or _slot_length(name, end_s)
        start_s = (end_s - slot_s).round(6)  # so that neighbouring slots of 0.1 s touch
    else:
        slot_s = None
    if rows:
        edges_s += [start_s.min(), end_s.max()]
    nodes, number = number_nodes([*a, *b, *alone])
    contacts = Contacts(
        *merged(number[:rows], number[rows : 2 * rows], start_s, end_s),
        nodes=nodes,
        span_s=(float(min(edges_s)), float(max(edges_s))),
        frame=frame_of(tables),
        open_end=bool(tables[0].metadata.get("open_end")),
    )
    reading = TraceReading(
        rows=rows, left_out=left_out, slot_s=slot_s, slot_given=slot_given, cut_short=cut_short
    )
    return contacts, reading


def _kept(pieces: list[pa.Array], keep: Bools) -> list[pa.Array]:
    """Filter a column that is in pieces, which need not have one type."""
    masks = np.split(keep, np.cumsum([len(piece) for piece in pieces[:-1]], dtype=np.int64))
    return [piece.filter(mask) for piece, mask in zip(pieces, masks, strict=True)]


def _intervals(batch: Batch, clock: TimeReader, left_out: LeftOut) -> _Intervals:
    a, b = as_ids(batch, "a"), as_ids(batch, "b")
    keep = filled_rows(batch)
    left_out.drop(keep, is_null(a), "with no node", batch, "a")
    left_out.drop(keep, is_null(b), "with no node", batch, "b")
    keys = [key for key in ("time", "start", "end", "duration") if key in batch.values]
    times = {key: _times(batch, key, clock, keep, left_out) for key in keys}
    start_s = times[keys[0]]
    end_s = times["end"] if "end" in times else start_s + times.get("duration", 0)
    left_out.drop(keep, end_s < start_s, "that end before they start", batch, keys[-1])
    left_out.drop(keep, _same(a, b), WITH_ITSELF, batch, "a")
    return _Intervals(a.filter(keep), b.filter(keep), start_s[keep], end_s[keep])


def _chosen(columns: str | Sequence[str] | None) -> Overrides:
    keys = [key.strip() for key in (columns.split(",") if isinstance(columns, str) else columns or ())]
    known = [spec.key for spec in CONTACT_COLUMNS]
    named = [key for key in keys if key != "-"]
    if not set(named) <= set(known) or len(set(named)) < len(named):
        raise InputError(
            f"--columns is {columns!r}; list the columns in order, each one of {', '.join(known)} or -, "
            "such as time,a,b"
        )
    return {key: position for position, key in enumerate(keys, 1) if key != "-"}


def _layout(table: TableSource) -> dict[str, int]:
    found = {spec.key: at for spec in CONTACT_COLUMNS if (at := table.columns.find(spec)) is not None}
    if "end" in found or "duration" in found:
        found["start"] = found.get("start", found.get("time", -1))
    for keys in (("a", "b", "start", "end"), ("a", "b", "start", "duration"), ("a", "b", "time")):
        if all(found.get(key, -1) >= 0 for key in keys):
            return {key: found[key] for key in keys}
    raise InputError(
        f"{table.name} needs the columns a, b, start_s and end_s, or a, b and time for time slots; rename "
        f"them, or list them in order with --columns. {table.columns.listing()}"
    )


def _times(batch: Batch, key: str, clock: TimeReader, keep: Bools, left_out: LeftOut) -> Floats:
    """Seconds as they are written, or seconds since 1970 for dates and times."""
    column = batch.values[key]
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if numeric or key == "duration" or first_match(as_text(batch, key)[:100], r"\d:\d\d") is None:
        return as_seconds(batch, key, keep, left_out)
    times = clock(Batch(batch.table, batch.first_row, {"time": column}))
    left_out.drop(keep, ~times.readable, UNREADABLE, batch, key)
    return times.micros / 1e6


def _same(one: pa.Array, other: pa.Array) -> Bools:
    if one.type != other.type:
        one, other = one.cast(pa.string()), other.cast(pa.string())
    return np.asarray(pc.equal(one, other).fill_null(False))


def _slot_length(name: str, times_s: Floats) -> float:
    """The step that all the times lie on, if some of them are just one such step apart."""
    steps_ms = np.diff(np.unique((times_s * 1000).round().astype(np.int64)))
    if not len(steps_ms) or steps_ms.min() != np.gcd.reduce(steps_ms) or steps_ms.min() < 100:
        raise InputError(
            f"{name} has one time in each row, on no regular step; give their length with --slot"
        )
    return float(steps_ms.min() / 1000)
