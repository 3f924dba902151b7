"""Reading contact traces: intervals, time slots, or The ONE's ``CONN`` events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Bools, Floats
from wherewalk.core.contacts import Contacts, check_contact_count, merged, pair_keys
from wherewalk.core.errors import InputError
from wherewalk.core.tracks import ReferenceFrame, number_nodes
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
from wherewalk.formats.traces.tracks import CONTACT_ROLES, as_seconds, frame_of, is_event_file

_WITH_ITSELF = "of a node with itself"
_NUMBER = r"[-+]?(?:\d{1,10}(?:\.\d*)?|\.\d+)(?:[eE][-+]?0?\d)?"
_CONN = rf"^\s*(?P<t>{_NUMBER})\s+CONN\s+(?P<a>\S+)\s+(?P<b>\S+)\s+(?P<state>(?i:up|down))\b"
_OTHER_LINE = r"^\s*($|#|\S+\s+(C|S|DE|A|DR|R)\s)"


@dataclass(frozen=True)
class Trace:
    """Contacts as read. ``slot_s`` is the length of a slot, if each row was one."""

    contacts: Contacts
    rows: int
    left_out: LeftOut
    slot_s: float | None = None


def read_contacts(
    source: Source,
    slot_s: float | None = None,
    columns: str | Sequence[str] | None = None,
    time_format: str | None = None,
) -> Trace:
    """Read contacts in any row order, joining those of a pair that touch or overlap.

    A row with one time is the slot that *ends* then, as in the SocioPatterns files. ``columns`` says what
    the columns hold, in order, for a file with no header or other names: ``"time,a,b"``.
    """
    items = files_and_frames(source)
    if is_event_file(items[0]):
        return _read_events(name_of(source), items)
    name, left_out = name_of(source), LeftOut()
    sheets = open_tables(source, CONTACT_ROLES, _chosen(columns))
    layouts = [_layout(sheet) for sheet in sheets]
    if len({"time" in layout for layout in layouts}) > 1:
        raise InputError(f"{name} mixes time slots with intervals; give one kind")
    clock, a, b, starts, ends = TimeReader(sheets, time_format), [], [], [], []
    for sheet, layout in zip(sheets, layouts, strict=True):
        check_contact_count(sheet.rows / 2, f"cut {sheet.name} into shorter runs")
        for block in sheet.batches(layout, left_out.counts):
            one, other, keep = as_ids(block, "a"), as_ids(block, "b"), filled_rows(block)
            left_out.drop(keep, is_null(one), "with no node", block, "a")
            left_out.drop(keep, is_null(other), "with no node", block, "b")
            times = {k: _times(block, k, clock, keep, left_out) for k in layout if k not in ("a", "b")}
            start_s = times["time" if "time" in times else "start"]
            end_s = times["end"] if "end" in times else start_s + times.get("duration", 0)
            left_out.drop(keep, end_s < start_s, "that end before they start", block, list(times)[-1])
            left_out.drop(keep, _same(one, other), _WITH_ITSELF, block, "a")
            a.append(one.filter(keep))
            b.append(other.filter(keep))
            starts.append(start_s[keep])
            ends.append(end_s[keep])
    rows, saved = sum(map(len, a)), sheets[0].metadata
    alone = [pa.array(ids) for sheet in sheets if (ids := sheet.metadata.get("alone"))]
    if rows or not alone or +left_out.counts:  # a run in which nobody met is a sound result
        check_usable(name, rows, left_out, "contacts")
    start_s, end_s = np.concatenate([*starts, []]), np.concatenate([*ends, []])
    if "time" in layouts[0]:
        slot_s = slot_s or _slot_length(name, end_s)
        start_s = (end_s - slot_s).round(6)  # so that neighbouring slots of 0.1 s touch
    else:
        slot_s = None
    nodes, number = number_nodes([*a, *b, *alone])
    edges_s = [edge for sheet in sheets for edge in sheet.metadata.get("span_s", ())]
    edges_s += [start_s.min(), end_s.max()] if rows else []
    found = merged(number[:rows], number[rows : 2 * rows], start_s, end_s)
    contacts = _contacts(nodes, found, edges_s, frame_of(sheets), bool(saved.get("open_end")))
    return Trace(contacts, rows, left_out, slot_s)


def _contacts(
    nodes: pa.Array,
    found: Sequence[np.ndarray],
    edges_s: Sequence[float],
    frame: ReferenceFrame,
    open_end: bool = False,
) -> Contacts:
    a, b, start_s, end_s = found
    span_s = float(min(edges_s)), float(max(edges_s))
    return Contacts(
        nodes=nodes, a=a, b=b, start_s=start_s, end_s=end_s, span_s=span_s, frame=frame, open_end=open_end
    )


def _chosen(columns: str | Sequence[str] | None) -> Overrides:
    keys = [key.strip() for key in (columns.split(",") if isinstance(columns, str) else columns or ())]
    known, named = [role.key for role in CONTACT_ROLES], [key for key in keys if key != "-"]
    if not set(named) <= set(known) or len(set(named)) < len(named):
        raise InputError(
            f"--columns is {columns!r}; list the columns in order, each one of {', '.join(known)} or -, "
            "such as time,a,b"
        )
    return {key: position for position, key in enumerate(keys, 1) if key != "-"}


def _layout(sheet: TableSource) -> dict[str, int]:
    found = {role.key: at for role in CONTACT_ROLES if (at := sheet.columns.find(role)) is not None}
    if "end" in found or "duration" in found:
        found["start"] = found.get("start", found.get("time", -1))
    for keys in (("a", "b", "start", "end"), ("a", "b", "start", "duration"), ("a", "b", "time")):
        if all(found.get(key, -1) >= 0 for key in keys):
            return {key: found[key] for key in keys}
    raise InputError(
        f"{sheet.name} needs the columns a, b, start_s and end_s, or a, b and time for time slots; rename "
        f"them, or list them in order with --columns. {sheet.columns.listing()}"
    )


def _times(block: Batch, key: str, clock: TimeReader, keep: Bools, left_out: LeftOut) -> Floats:
    """Seconds as they are written, or seconds since 1970 for dates and times."""
    column = block.values[key]
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if numeric or key == "duration" or first_match(as_text(block, key)[:100], r"\d:\d\d") is None:
        return as_seconds(block, key, keep, left_out)
    times = clock(Batch(block.table, block.first_row, {"time": column}))
    left_out.drop(keep, ~times.readable, UNREADABLE, block, key)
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


def _read_events(name: str, paths: Sequence[Path]) -> Trace:
    """A link is as its last event left it, so a second ``up`` and a stray ``down`` change nothing."""
    left_out = LeftOut()
    events = pa.concat_tables([table for path in paths for table in _events_in(path, left_out)])
    check_usable(name, len(events), left_out, "CONN lines")
    nodes, number = number_nodes([*events["a"].chunks, *events["b"].chunks])
    one, other = number.reshape(2, -1)
    pair, t_s = (
        pair_keys(np.minimum(one, other), np.maximum(one, other)),
        np.array(events["t"].cast("double")),
    )
    order = np.lexsort((t_s, pair))
    up, keep = np.array(pc.equal(pc.utf8_lower(events["state"]), "up"))[order], np.ones(len(order), np.bool_)
    was_up = np.r_[False, up[:-1] & (np.diff(pair[order]) == 0)]
    left_out.drop(keep, (one == other)[order], _WITH_ITSELF)
    left_out.drop(keep, up == was_up, "that repeat the state of a link")
    order, up = order[keep], up[keep]
    opens = np.flatnonzero(up)
    check_usable(name, len(opens), LeftOut(), "link that comes up")
    closed = np.r_[~up[1:], False][opens]
    end_s = np.where(closed, t_s[order[(opens + 1) % len(order)]], t_s.max())
    found = merged(one[order[opens]], other[order[opens]], t_s[order[opens]], end_s)
    return Trace(_contacts(nodes, found, [t_s.min(), t_s.max()], ReferenceFrame()), len(events), left_out)


def _events_in(path: Path, left_out: LeftOut) -> Iterator[pa.Table]:
    if not is_event_file(path):
        raise InputError(f"{path if isinstance(path, Path) else 'a table'} has no CONN lines; give one kind")
    number = 0
    try:
        with TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
            while lines := file.readlines(1 << 24):
                text = pa.array(lines)
                found = pc.extract_regex(text, _CONN)
                bad = is_null(found) & ~np.asarray(pc.match_substring_regex(text, _OTHER_LINE))
                if bad.any():
                    reason, line = "that are no event", int(bad.argmax())
                    left_out.counts[reason] += int(bad.sum())
                    example = f"{path}, line {number + line + 1:,}: {lines[line].strip()[:60]!r}"
                    left_out.examples.setdefault(reason, example)
                check_contact_count((number := number + len(lines)) / 2, f"cut {path} into shorter runs")
                yield pa.Table.from_struct_array(found.drop_null())
    except (UnicodeError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
