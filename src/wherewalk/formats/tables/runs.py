"""Keeping runs apart: each numbers its invented people from 0, so one id in two runs is two people."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.errors import InputError
from wherewalk.formats.tables.columns import ColumnSpec
from wherewalk.formats.write.ownership import PARTS, is_personal

if TYPE_CHECKING:
    from wherewalk.formats.tables.sources import TableSource

_ID_KEYS = ("user", "node", "a", "b")
_STORAGE = {"version", "bytes", "arrow_schema", "time_zone", "privacy"}
_EXTENT = {"start", "days", "people"}
"""A synthetic person depends on the seed and their number alone, so runs that differ in these are one."""


def check_one_run(tables: Sequence["TableSource"], specs: Sequence[ColumnSpec]) -> None:
    """Refuse tables of different runs that have an id in common. Real ids all count as one run."""
    runs: dict[str, list[TableSource]] = {}
    for table in tables:
        runs.setdefault(_run_of(table), []).append(table)
    if len(runs) == 1:
        return
    earlier: dict[str, pa.Array] = {}
    for own in runs.values():
        ids = _ids(own, [spec for spec in specs if spec.key in _ID_KEYS])
        for name, others in earlier.items():
            shared = ids.filter(pc.is_in(ids, others))
            if len(shared):
                raise InputError(
                    f"{name} and {own[0].name} come from different runs, so the id {shared[0].as_py()!r} "
                    "is not one person in both; give one run at a time"
                )
        earlier[own[0].name] = ids


def run_of(tables: Sequence["TableSource"]) -> str | None:
    """The name that all that is made from these tables inherits, whatever its privacy label."""
    runs = sorted(set(map(_run_of, tables)))
    return _digest(runs) if len(runs) > 1 else runs[0] or None


def _run_of(table: "TableSource") -> str:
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


def _ids(tables: Sequence["TableSource"], specs: Sequence[ColumnSpec]) -> pa.Array:
    found = []
    for table in tables:
        positions = {spec.key: at for spec in specs if (at := table.columns.find(spec)) is not None}
        for batch in table.batches(positions, Counter()) if positions else ():
            found += [pc.unique(column).cast(pa.string()) for column in batch.values.values()]
    return pc.unique(pa.chunked_array(found, pa.string())).drop_null()
