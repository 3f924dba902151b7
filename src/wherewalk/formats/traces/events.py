"""Reading The ONE's ``CONN`` events as contacts."""

from collections.abc import Iterator, Sequence
from io import TextIOWrapper
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.contacts import CONTACT_BYTES, Contacts, check_contact_count, merged, pair_keys
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.tracks import ReferenceFrame, number_nodes
from wherewalk.formats.tables.values import LeftOut, check_usable, is_null
from wherewalk.formats.traces.far import leave_out_far, near_span_s
from wherewalk.formats.traces.kinds import is_event_file

WITH_ITSELF = "of a node with itself"

_NO_EVENT = "that are no event"
_NUMBER = r"[-+]?(?:\d{1,10}(?:\.\d*)?|\.\d+)(?:[eE][-+]?0?\d)?"
_CONN = rf"^\s*(?P<t>{_NUMBER})\s+CONN\s+(?P<a>\S+)\s+(?P<b>\S+)\s+(?P<state>(?i:up|down))\b"
_OTHER_LINE = r"^\s*($|#|\S+\s+(C|S|DE|A|DR|R)\s)"


def read_events(
    name: str, paths: Sequence[Path], left_out: LeftOut, executor: Executor, keep_far_times: bool
) -> tuple[Contacts, int]:
    """The contacts, and the number of ``CONN`` lines.

    A link is as its last event left it, so a second ``up`` and a stray ``down`` change nothing.
    """
    events = pa.concat_tables([table for path in paths for table in _events_in(path, left_out, executor)])
    check_usable(name, len(events), left_out, "CONN lines")
    t_s = np.array(events["t"].cast("double"))
    if not keep_far_times:
        first_s, last_s = near_span_s(t_s)
        near = np.ones(len(t_s), np.bool_)
        leave_out_far(left_out, near, (t_s < first_s) | (t_s > last_s), t_s)
        if not near.all():
            events, t_s = events.filter(near), t_s[near]
    nodes, number = number_nodes([*events["a"].chunks, *events["b"].chunks])
    a, b = number.reshape(2, -1)
    pair = pair_keys(np.minimum(a, b), np.maximum(a, b))
    order = np.lexsort((t_s, pair))
    up = np.array(pc.equal(pc.utf8_lower(events["state"]), "up"))[order]
    was_up = np.r_[False, up[:-1] & (np.diff(pair[order]) == 0)]
    keep = np.ones(len(order), np.bool_)
    left_out.drop(keep, (a == b)[order], WITH_ITSELF)
    left_out.drop(keep, up == was_up, "that repeat the state of a link")
    order, up = order[keep], up[keep]
    check_usable(name, int(up.sum()), LeftOut(), "link that comes up")
    closed = np.r_[~up[1:], False][up]
    opening, closing = order[up], np.roll(order, -1)[up]
    contacts = Contacts(
        *merged(a[opening], b[opening], t_s[opening], np.where(closed, t_s[closing], t_s.max())),
        nodes=nodes,
        span_s=(float(t_s.min()), float(t_s.max())),
        frame=ReferenceFrame(),
    )
    return contacts, len(events)


def _events_in(path: Path, left_out: LeftOut, executor: Executor) -> Iterator[pa.Table]:
    if not is_event_file(path):
        raise InputError(f"{path if isinstance(path, Path) else 'a table'} has no CONN lines; give one kind")
    lines_read = 0
    try:
        with TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
            while lines := file.readlines(1 << 22):
                text = pa.array(lines)
                found = pc.extract_regex(text, _CONN)
                bad = is_null(found) & ~np.asarray(pc.match_substring_regex(text, _OTHER_LINE))
                if bad.any():
                    line = int(bad.argmax())
                    left_out.counts[_NO_EVENT] += int(bad.sum())
                    example = f"{path}, line {lines_read + line + 1:,}: {lines[line].strip()[:60]!r}"
                    left_out.examples.setdefault(_NO_EVENT, example)
                lines_read += len(lines)
                check_contact_count(lines_read / 2, f"cut {path} into shorter runs")
                events = pa.Table.from_struct_array(found.drop_null())
                needed_bytes = len(events) * CONTACT_BYTES + events.nbytes
                executor.reserve(needed_bytes, f"the first {lines_read:,} lines of {path}", "use a part")
                yield events
    except (UnicodeError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
