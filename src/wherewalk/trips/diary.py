"""The diary: each person's stays and trips."""

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Bools
from wherewalk.core.executor import Executor
from wherewalk.core.projection import Projection
from wherewalk.core.tracks import Tracks, id_bytes
from wherewalk.trips.journeys import Journeys

_ROW_BYTES = 100


def reserve_diary(journeys: Journeys, executor: Executor) -> None:
    """Keep room for making the diary and writing it, or refuse it."""
    rows = np.count_nonzero(~journeys.en_route)
    needed_bytes = rows * (_ROW_BYTES + id_bytes(journeys.tracks.nodes))
    executor.reserve(needed_bytes, f"{rows:,} stays and trips", "use fewer people or days")


def diary(tracks: Tracks, en_route: Bools) -> pa.Table:
    """One row for each stay and each trip. A person's rows follow each other with no gap.

    Waypoints that are ``en_route`` lie within a trip.
    """
    frame = tracks.frame
    projection = frame.projection or Projection(0.0, 0.0, planar=True)
    x_m, y_m, t_s = tracks.x_m, tracks.y_m, tracks.t_s
    halts = np.flatnonzero(~en_route)
    first_halt = np.searchsorted(halts, tracks.starts)
    start = np.delete(halts, first_halt[1:] - 1)
    end = np.delete(halts, first_halt[:-1])
    distance_m = np.hypot(x_m[end] - x_m[start], y_m[end] - y_m[start])
    is_trip = (distance_m > 0) | (end > start + 1)
    milliseconds = ((t_s + (frame.start_utc_s or 0)) * 1000).round().astype(np.int64)
    instants = pa.array(milliseconds, pa.timestamp("ms", frame.tz))
    return pa.table(
        {
            "user": tracks.nodes.take(np.repeat(np.arange(len(tracks.nodes)), np.diff(first_halt) - 1)),
            "kind": pa.array(["stay", "trip"]).take(is_trip.astype(np.int8)),
            "start": instants.take(start),
            "end": instants.take(end),
            "start_s": t_s[start],
            "end_s": t_s[end],
            **projection.columns(x_m[start], y_m[start]),
            **projection.columns(x_m[end], y_m[end], "to_"),
            "distance_m": distance_m.round(2),
        }
    )
