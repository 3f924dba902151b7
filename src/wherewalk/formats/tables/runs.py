"""Keeping runs apart: each numbers its invented people from 0, so one id in two runs is two people."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.errors import InputError
from wherewalk.core.privacy import PERSONAL
from wherewalk.core.tracks import ReferenceFrame
from wherewalk.formats.tables.table import TableSource
from wherewalk.formats.tables.values import as_ids
from wherewalk.formats.write.ownership import PARTS, is_personal

_ID_KEYS = ("user", "a", "b")
_STORAGE = {"version", "bytes", "arrow_schema", "time_zone", "privacy"}
_EXTENT = {"start", "days", "people"}
"""A synthetic person depends on the seed and their number alone, so runs that differ in these are one."""


def check_one_run(tables: Sequence[TableSource], positions: Sequence[dict[str, int]]) -> None:
    """Refuse tables of different runs that have an id in common. Real ids all count as one run."""
    runs: dict[str, list[int]] = {}
    for number, table in enumerate(tables):
        runs.setdefault(_run_of(table), []).append(number)
    if len(runs) == 1:
        return
    earlier: dict[str, pa.Array] = {}
    for numbers in runs.values():
        own = [tables[number] for number in numbers]
        ids = _ids(own, [positions[number] for number in numbers])
        for name, others in earlier.items():
            shared = ids.filter(pc.is_in(ids, others))
            if len(shared):
                raise InputError(
                    f"{name} and {own[0].name} come from different runs, so the id {shared[0].as_py()!r} "
                    "is not one person in both; give one run at a time"
                )
        earlier[own[0].name] = ids


def frame_of(tables: Sequence[TableSource]) -> ReferenceFrame:
    """The frame that some tables share. If their privacy labels differ, it counts as personal."""
    frames = []
    for table in tables:
        try:
            frames.append(ReferenceFrame.from_dict(table.metadata))
        except (TypeError, ValueError):
            raise InputError(f"{table.name} has damaged wherewalk metadata; write it again") from None
    frame = frames[0]
    for table, other in zip(tables, frames, strict=True):
        if (other.projection, other.start_utc_s) != (frame.projection, frame.start_utc_s):
            raise InputError(
                f"{table.name} and {tables[0].name} count metres or seconds from different origins; "
                "make them in one run"
            )
        frame = replace(
            frame,
            area_m=frame.area_m if frame.area_m == other.area_m else None,
            privacy=frame.privacy if frame.privacy == other.privacy else PERSONAL,
        )
    return replace(frame, run=run_of(tables))


def run_of(tables: Sequence[TableSource]) -> str | None:
    """The name that all that is made from these tables inherits, whatever its privacy label."""
    runs = sorted(set(map(_run_of, tables)))
    return _digest(runs) if len(runs) > 1 else runs[0] or None


def _run_of(table: TableSource) -> str:
    """Empty for real data."""
    metadata = table.metadata
    if metadata.get("seed") is not None:
        ignored = _STORAGE | _EXTENT if metadata.get("synthetic") else _STORAGE
        return _digest({key: metadata[key] for key in metadata.keys() - ignored})
    if metadata.get("run") or is_personal(metadata):
        return str(metadata.get("run") or "")
    # Made from invented people, by a run that we can tell only by where it wrote.
    path = Path(table.name)
    return _digest(str(path.parent if path.match(PARTS) else path))


def _digest(facts: object) -> str:
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _ids(tables: Sequence[TableSource], positions: Sequence[dict[str, int]]) -> pa.Array:
    found = []
    for table, wanted in zip(tables, positions, strict=True):
        for batch in table.batches({key: wanted[key] for key in _ID_KEYS if key in wanted}, Counter()):
            found += [pc.unique(as_ids(batch, key)).cast(pa.string()) for key in batch.values]
    return pc.unique(pa.chunked_array(found, pa.string())).drop_null()
