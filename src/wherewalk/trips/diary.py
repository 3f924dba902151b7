"""The diary: each person's stays and trips."""

import numpy as np
import pyarrow as pa

from wherewalk.core.projection import Projection
from wherewalk.trips.journeys import Journeys


def diary(journeys: Journeys) -> pa.Table:
    """One row for each stay and each trip. A person's rows follow each other with no gap."""
    tracks = journeys.tracks
    frame = tracks.frame
    projection = frame.projection or Projection(0.0, 0.0, planar=True)
    x_m, y_m, t_s = tracks.x_m, tracks.y_m, tracks.t_s
    start = np.delete(np.arange(len(t_s)), tracks.starts[1:] - 1)
    end = start + 1
    distance_m = np.hypot(x_m[end] - x_m[start], y_m[end] - y_m[start])
    milliseconds = ((t_s + (frame.start_utc_s or 0)) * 1000).round().astype(np.int64)
    instants = pa.array(milliseconds, pa.timestamp("ms", frame.tz))
    return pa.table(
        {
            "user": tracks.nodes.take(np.repeat(np.arange(len(tracks.nodes)), np.diff(tracks.starts) - 1)),
            "kind": pa.array(["stay", "trip"]).take((distance_m > 0).astype(np.int8)),
            "start": instants.take(start),
            "end": instants.take(end),
            "start_s": t_s[start],
            "end_s": t_s[end],
            **projection.columns(x_m[start], y_m[start]),
            **projection.columns(x_m[end], y_m[end], "to_"),
            "distance_m": distance_m.round(2),
        }
    )
