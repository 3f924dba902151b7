"""A small clean set of records, and ways to save and read it, for the tests of the readers."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from wherewalk.core.executor import Executor
from wherewalk.formats.records.read import read_records

HEADER = ("user", "time", "lat", "lon")
TOWERS = {"011": (48.8566, 2.3522), "012": (48.8738, 2.2951), "11": (48.8301, 2.3561)}
PEOPLE = ("a1", "007", "7", "NA", "460001234567890")
CALLS = [
    (PEOPLE[i % 5], datetime(2024, 1, 9) + timedelta(seconds=i * 25_033), list(TOWERS)[i % 3])
    for i in range(30)
]
ROWS = [(user, time, *TOWERS[tower]) for user, time, tower in CALLS]
"""Paris in January: clock time is UTC plus one hour."""
CLEAN = sorted(ROWS)


def in_utc(time):
    return (time - timedelta(hours=1)).replace(tzinfo=UTC)


def text(rows=ROWS, header=HEADER, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in [*([header] if header else []), *rows])


def table(rows=ROWS, header=HEADER):
    return pa.table(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True)))


def save(folder, content, name="calls.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(source, **options):
    with Executor(threads=1) as executor:
        return read_records(source, options, executor)


def read_privately(source, **options):
    """As a private fit reads, but with the middle of the city at the first position."""
    with Executor(threads=1) as executor:
        return read_records(source, options, executor, locate=lambda east, north, planar: (east[0], north[0]))


def rows_of(records):
    """Id, clock time and the two coordinates of every record, sorted."""
    rows = []
    for part in (load() for load in records.parts):
        ids = np.repeat(records.ids(part.keys).to_numpy(zero_copy_only=False), np.diff(part.starts))
        place = [column.round(5) for column in records.area.projection.columns(part.x_m, part.y_m).values()]
        columns = (ids, part.local_s.astype("datetime64[s]"), *place)
        rows += zip(*(column.tolist() for column in columns), strict=True)
    return sorted(rows)


def outcome(source, **options):
    """The records, and the counts of rows left out."""
    records = read(source, **options)
    return rows_of(records), records.reading.left_out
