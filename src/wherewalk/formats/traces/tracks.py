"""Reading tracks, and telling tracks, contacts and records apart."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.privacy import PERSONAL
from wherewalk.core.tracks import MAX_NODES, MAX_WAYPOINTS, ReferenceFrame, Tracks, number_nodes
from wherewalk.formats.tables.columns import DATE, POSITION, TIME, TOWER, USER, ColumnSpec, X, Y
from wherewalk.formats.tables.sources import (
    Batch,
    Source,
    TableSource,
    files_and_frames,
    name_of,
    open_tables,
)
from wherewalk.formats.tables.values import (
    REPEATED,
    SECOND_PLACE,
    LeftOut,
    as_ids,
    as_numbers,
    as_positions,
    check_usable,
    filled_rows,
    is_null,
)

Kind = Literal["tracks", "contacts", "records"]

NODE = ColumnSpec("node", "node node_id", "id host user user_id uid walker trace")
SECONDS = ColumnSpec("t_s", "t_s time_s", "t time seconds")
A = ColumnSpec("a", "a node_a node1 id1 user_a user1 person_a host1", "i u source from")
B = ColumnSpec("b", "b node_b node2 id2 user_b user2 person_b host2", "j v target destination to")
START = ColumnSpec("start", "start_s start", "start_time begin t_start onset up")
END = ColumnSpec("end", "end_s end", "end_time stop finish t_end terminus down")
DURATION = ColumnSpec("duration", "duration_s duration")
SLOT = ColumnSpec("time", "time t t_s time_s timestamp", "datetime")
CONTACT_ROLES = (A, B, START, END, DURATION, SLOT)

MAX_AMOUNT = 1e10
"""No time in seconds or position in metres is larger than this."""

_TRACK_ROLES = (NODE, SECONDS, replace(X, option=None), replace(Y, option=None))
_EPOCH_LIKE_S = 1e8


def kind_of(source: Source, named: bool = True) -> Kind:
    """What a source holds, by the columns of its first table.

    Tracks have ``t_s``, or a ``node`` and a time in small numbers. Contacts name two nodes and no place.
    A table with no header is records if the user has ``named`` their columns, and is refused if not.
    """
    first = files_and_frames(source)[0]
    if is_event_file(first):
        return "contacts"
    sheet = open_tables(first, (NODE, SECONDS, A, B, START, END, USER, TIME, DATE, TOWER, *POSITION))[0]
    names = sheet.columns.names
    if sheet.columns.headless and not named:
        raise InputError(
            f"{sheet.name} has no header; add one, or say what its columns hold: --columns for contacts, "
            f"--user-column and the like for records. {sheet.columns.listing()}"
        )
    if not any(role.matches(names) for role in (TOWER, *POSITION)):
        return "contacts" if A.matches(names) and B.matches(names) else "records"
    if replace(SECONDS, hints="").matches(names):
        return "tracks"
    if all(role.matches(names) for role in (replace(NODE, hints=""), SECONDS, X, Y)):
        block = next(sheet.batches({"t_s": SECONDS.matches(names)[0]}, Counter()), None)
        if block and (as_numbers(block, "t_s", small=True) < _EPOCH_LIKE_S).any():
            return "tracks"
    return "records"


def is_event_file(item: object) -> bool:
    """Whether this is a text file of The ONE's events: lines such as ``5 CONN 0 1 up``."""

    if not isinstance(item, Path):
        return False
    try:
        with pa.input_stream(item) as stream:
            head = stream.read(1 << 16)
    except (pa.ArrowException, OSError):
        return False  # the table reader says what is wrong with it
    event = rb"(?m)^(\xef\xbb\xbf)?[ \t]*[-+.\deE]+[ \t]+(CONN[ \t]+\S+[ \t]+\S+|C([ \t]+\S+){3})[ \t]+\w"
    return re.search(event, head) is not None


def read_tracks(source: Source) -> tuple[Tracks, LeftOut]:
    """Read a tracks table in any row order, with its saved `ReferenceFrame`, and what was left out.

    Of a node's rows that share a time, the westernmost stays, then the southernmost.
    """
    name, left_out, sheets = name_of(source), LeftOut(), open_tables(source, _TRACK_ROLES)
    ids, columns = [], []
    for sheet in sheets:
        if sheet.rows > 2 * MAX_WAYPOINTS:
            raise InputError(f"{sheet.name} has over {MAX_WAYPOINTS:,} waypoints; cut it into shorter runs")
        wanted = {role.key: sheet.columns.need(role) for role in _TRACK_ROLES}
        for block in sheet.batches(wanted, left_out.counts):
            node, keep = as_ids(block, "node"), filled_rows(block)
            left_out.drop(keep, is_null(node), "with no node", block, "node")
            t_s = as_seconds(block, "t_s", keep, left_out)
            x_m, y_m = as_positions(block, True, keep, left_out)
            left_out.drop(keep, np.maximum(abs(x_m), abs(y_m)) > MAX_AMOUNT, "impossibly far out", block, "x")
            ids.append(node if keep.all() else node.filter(keep))
            columns.append((t_s, x_m, y_m) if keep.all() else (t_s[keep], x_m[keep], y_m[keep]))
    check_usable(name, sum(map(len, ids)), left_out, "waypoints")
    nodes, number = number_nodes(ids)
    if len(nodes) > MAX_NODES or len(number) > MAX_WAYPOINTS:
        raise InputError(f"{name} has over {MAX_NODES:,} nodes or {MAX_WAYPOINTS:,} waypoints; use a part")
    t_s, x_m, y_m = (np.concatenate(column) for column in zip(*columns, strict=True))
    step = np.diff(number)
    if not ((step > 0) | ((step == 0) & (t_s[1:] > t_s[:-1]))).all():
        order = np.lexsort((y_m, x_m, t_s, number))
        number, t_s, x_m, y_m = number[order], t_s[order], x_m[order], y_m[order]
        again = np.r_[False, (np.diff(number) == 0) & (np.diff(t_s) == 0)]
        same = np.r_[False, (np.diff(x_m) == 0) & (np.diff(y_m) == 0)]
        keep = np.ones(len(number), np.bool_)
        left_out.drop(keep, again & same, REPEATED)
        left_out.drop(keep, again, SECOND_PLACE)
        number, t_s, x_m, y_m = number[keep], t_s[keep], x_m[keep], y_m[keep]
    return Tracks(nodes, starts_of(np.bincount(number)), t_s, x_m, y_m, frame_of(sheets)), left_out


def as_seconds(block: Batch, key: str, keep: Bools, left_out: LeftOut) -> NDArray[np.float64]:
    """A column of seconds. Rows with none go."""
    seconds = as_numbers(block, key)
    left_out.drop(keep, ~(abs(seconds) <= MAX_AMOUNT), "with no time in seconds", block, key)
    return seconds


def frame_of(sheets: Sequence[TableSource]) -> ReferenceFrame:
    """The frame that some tables share. If their privacy labels differ, it counts as personal."""
    frames = []
    for sheet in sheets:
        try:
            frames.append(ReferenceFrame.from_dict(sheet.metadata))
        except (TypeError, ValueError):
            raise InputError(f"{sheet.name} has damaged wherewalk metadata; write it again") from None
    frame = frames[0]
    for sheet, other in zip(sheets, frames, strict=True):
        if (other.projection, other.start_utc_s) != (frame.projection, frame.start_utc_s):
            raise InputError(
                f"{sheet.name} and {sheets[0].name} count metres or seconds from different origins; "
                "make them in one run"
            )
        frame = replace(
            frame,
            area_m=frame.area_m if frame.area_m == other.area_m else None,
            privacy=frame.privacy if frame.privacy == other.privacy else PERSONAL,
        )
    return frame
