"""Telling tracks, contacts and records apart by their columns."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa

from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import DATE, POSITION, TIME, TOWER, USER, ColumnSpec, X, Y
from wherewalk.formats.tables.sources import (
    Source,
    files_and_frames,
    open_tables,
)
from wherewalk.formats.tables.values import (
    as_numbers,
)

TableKind = Literal["tracks", "contacts", "records"]

NODE = ColumnSpec("node", "node node_id", "id host user user_id uid walker trace")
SECONDS = ColumnSpec("t_s", "t_s time_s", "t time seconds")
A = ColumnSpec("a", "a node_a node1 id1 user_a user1 person_a host1", "i u source from")
B = ColumnSpec("b", "b node_b node2 id2 user_b user2 person_b host2", "j v target destination to")
START = ColumnSpec("start", "start_s start", "start_time begin t_start onset up")
END = ColumnSpec("end", "end_s end", "end_time stop finish t_end terminus down")
DURATION = ColumnSpec("duration", "duration_s duration")
SLOT = ColumnSpec("time", "time t t_s time_s timestamp", "datetime")
CONTACT_COLUMNS = (A, B, START, END, DURATION, SLOT)

_EPOCH_LIKE_S = 1e8


def kind_of(source: Source, named: bool = True) -> TableKind:
    """What a source holds, by the columns of its first table.

    Tracks have ``t_s``, or a ``node`` and a time in small numbers. Contacts name two nodes and no place.
    A table with no header is records if the user has ``named`` their columns, and is refused if not.
    """
    first = files_and_frames(source)[0]
    if is_event_file(first):
        return "contacts"
    table = open_tables(first, (NODE, SECONDS, A, B, START, END, USER, TIME, DATE, TOWER, *POSITION))[0]
    names = table.columns.names
    if table.columns.headless and not named:
        raise InputError(
            f"{table.name} has no header; add one, or say what its columns hold: --columns for contacts, "
            f"--user-column and the like for records. {table.columns.listing()}"
        )
    if not any(spec.matches(names) for spec in (TOWER, *POSITION)):
        return "contacts" if A.matches(names) and B.matches(names) else "records"
    if replace(SECONDS, hints="").matches(names):
        return "tracks"
    if all(spec.matches(names) for spec in (replace(NODE, hints=""), SECONDS, X, Y)):
        batch = next(table.batches({"t_s": SECONDS.matches(names)[0]}, Counter()), None)
        if batch and (as_numbers(batch, "t_s", small=True) < _EPOCH_LIKE_S).any():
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
