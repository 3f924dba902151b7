"""Reading tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import PERSONAL
from wherewalk.core.tracks import MAX_NODES, MAX_WAYPOINTS, ReferenceFrame, Tracks, number_nodes
from wherewalk.formats.tables.columns import X, Y
from wherewalk.formats.tables.runs import run_of
from wherewalk.formats.tables.sources import (
    Batch,
    Source,
    TableSource,
    name_of,
    open_tables,
)
from wherewalk.formats.tables.values import (
    LeftOut,
    as_ids,
    as_numbers,
    as_positions,
    check_usable,
    filled_rows,
    is_null,
)
from wherewalk.formats.traces.far import leave_out_far, near_span_s
from wherewalk.formats.traces.kinds import NODE, SECONDS
from wherewalk.formats.traces.memory import within_budget

MAX_AMOUNT = 1e10
"""No time in seconds or position in metres is larger than this."""

_WAYPOINT_BYTES = 85
_COLUMNS = (NODE, SECONDS, replace(X, option=None), replace(Y, option=None))


@dataclass(frozen=True, kw_only=True)
class TracksReading:
    """What a tracks table held."""

    nodes: int
    waypoints: int
    partial_nodes: int
    """Those that start after the run does, or end before it."""
    left_out: LeftOut

    @classmethod
    def of(cls, tracks: Tracks, left_out: LeftOut) -> Self:
        """Sum up what `read_tracks` gave."""
        first_s, last_s = tracks.span_s
        first, last = tracks.starts[:-1], tracks.starts[1:] - 1
        partial = (last > first) & ((tracks.t_s[first] > first_s) | (tracks.t_s[last] < last_s))
        return cls(
            nodes=len(tracks.nodes),
            waypoints=len(tracks.t_s),
            partial_nodes=int(partial.sum()),
            left_out=left_out,
        )

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return {
            "nodes": self.nodes,
            "rows": self.waypoints,
            "partial_nodes": self.partial_nodes,
            "left_out": dict(+self.left_out.counts),
        }


def read_tracks(source: Source, executor: Executor | None = None) -> tuple[Tracks, LeftOut]:
    """Read a tracks table in any row order, with its saved `ReferenceFrame`, and what was left out.

    Of a node's rows that share a time, the westernmost stays, then the southernmost.
    """
    name = name_of(source)
    tables = open_tables(source, _COLUMNS)
    left_out = LeftOut()
    ids, columns = [], []
    for table in tables:
        if table.rows > 2 * MAX_WAYPOINTS:
            raise InputError(f"{table.name} has over {MAX_WAYPOINTS:,} waypoints; cut it into shorter runs")
        wanted = {spec.key: table.columns.need(spec) for spec in _COLUMNS}
        for batch in within_budget(
            table.batches(wanted, left_out.counts), ["node"], _WAYPOINT_BYTES, executor
        ):
            node = as_ids(batch, "node")
            keep = filled_rows(batch)
            left_out.drop(keep, is_null(node), "with no node", batch, "node")
            t_s = as_seconds(batch, "t_s", keep, left_out)
            x_m, y_m = as_positions(batch, True, keep, left_out)
            left_out.drop(keep, np.maximum(abs(x_m), abs(y_m)) > MAX_AMOUNT, "impossibly far out", batch, "x")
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
        keep = np.ones(len(number), np.bool_)
        left_out.drop_repeats(keep, again, x_m, y_m)
        number, t_s, x_m, y_m = number[keep], t_s[keep], x_m[keep], y_m[keep]
    return Tracks(nodes, starts_of(np.bincount(number)), t_s, x_m, y_m, frame_of(tables)), left_out


def without_far_times(tracks: Tracks, left_out: LeftOut) -> Tracks:
    """The tracks of one run, less the waypoints that are timed far from the rest."""
    first_s, last_s = near_span_s(tracks.t_s, by_gaps_alone=True)
    if (first_s, last_s) == tracks.span_s:
        return tracks
    keep = np.ones(len(tracks.t_s), np.bool_)
    leave_out_far(left_out, keep, (tracks.t_s < first_s) | (tracks.t_s > last_s), tracks.t_s)
    counts = np.diff(np.searchsorted(np.flatnonzero(keep), tracks.starts))
    columns = tracks.t_s[keep], tracks.x_m[keep], tracks.y_m[keep]
    return Tracks(tracks.nodes.filter(counts > 0), starts_of(counts[counts > 0]), *columns, tracks.frame)


def as_seconds(batch: Batch, key: str, keep: Bools, left_out: LeftOut) -> NDArray[np.float64]:
    """A column of seconds. Rows with none go."""
    seconds = as_numbers(batch, key)
    left_out.drop(keep, ~(abs(seconds) <= MAX_AMOUNT), "with no time in seconds", batch, key)
    return seconds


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
