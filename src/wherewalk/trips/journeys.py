"""From records to continuous tracks: stay, then travel so as to arrive as the next record is made.

Travel takes the flight time of Rhee et al. 2008, section V.A, or longer if that would exceed a top speed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.clock import Clock
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.observations import Observations
from wherewalk.core.projection import Projection
from wherewalk.core.streams import Purpose, restart
from wherewalk.core.tracks import MAX_WAYPOINTS, Tracks
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.walks.generate.stepper import fly
from wherewalk.walks.generate.tables import WalkTables, draw, walk_tables
from wherewalk.walks.model.laws import FlightTime, Stable, flight_seconds, flight_times
from wherewalk.walks.model.walk import Walk

TOWN_SPEED = "50km/h"


@dataclass(frozen=True)
class Legs:
    """How the moves between records went."""

    count: int
    hurried: int
    """Those with less time than they need. They take all the time there is, so the records stay true."""
    too_fast: int
    """Those among the hurried that exceed the top speed."""

    def to_dict(self) -> dict[str, int]:
        """Plain values, for JSON."""
        return {"legs": self.count, "hurried_legs": self.hurried, "too_fast_legs": self.too_fast}

    def rows(self, max_speed_m_s: float) -> list[tuple[str, str]]:
        """The same for reading."""
        late = f"{self.hurried:,}, of which {self.too_fast:,} exceed {max_speed_m_s * 3.6:.3g} km/h to arrive"
        return [("Legs", f"{self.count:,}"), ("Short of time", late if self.hurried else "none")]


def journeys(
    seen: Observations, clock: Clock, max_speed_m_s: float, every_record: bool = False
) -> tuple[Tracks, Legs]:
    """Tracks that pass through every record, from the first midnight to the one after the last record.

    A stay is two waypoints, or with ``every_record`` has one at each of its records too.
    """
    seen, start_s = seen.in_own_metres(), seen.frame.start_utc_s or 0
    x_m, y_m, t_s = seen.x_m.astype(np.float64).round(2), seen.y_m.astype(np.float64).round(2), seen.t_s
    length_m = np.hypot(np.diff(x_m), np.diff(y_m))
    length_m[seen.starts[1:-1] - 1] = 0
    before = np.flatnonzero(length_m)
    length_m, gap_s = length_m[before], t_s[before + 1] - t_s[before]
    needed_s = np.maximum(flight_times(length_m, FlightTime().time_law, 0.0), length_m / max_speed_m_s)
    legs = Legs(len(before), int((needed_s > gap_s).sum()), int((length_m / max_speed_m_s > gap_s).sum()))

    # Each record offers two waypoints: being there when it is made, and leaving there afterwards.
    leave_s = t_s.copy()
    leave_s[before] = np.maximum(t_s[before + 1] - needed_s, t_s[before])
    midnight = (clock.local(seen.utc_s().max(keepdims=True)) // DAY_S + 1) * DAY_S
    first, last = seen.starts[:-1], seen.starts[1:] - 1
    leave_s[last] = clock.utc(midnight)[0] - start_s
    times_s = np.c_[np.zeros(len(t_s)), t_s, leave_s]
    wanted = np.zeros(times_s.shape, np.bool_)
    wanted[first, 0] = wanted[before + 1, 1] = wanted[before, 2] = wanted[last, 2] = True
    wanted[:, 1] |= every_record
    wanted[:, 0] &= ~(wanted[:, 1:] & (times_s[:, 1:] == 0)).any(axis=1)
    wanted[:, 2] &= ~(wanted[:, 1] & (leave_s == t_s))
    counts = wanted.sum(axis=1)
    starts = starts_of(counts)[seen.starts]
    tracks = Tracks(seen.nodes, starts, times_s[wanted], x_m.repeat(counts), y_m.repeat(counts), seen.frame)
    return _with_area(tracks), legs


def diary(tracks: Tracks) -> pa.Table:
    """The stays and trips of `journeys`, one row each. A person's rows follow each other with no gap."""
    frame, rows = tracks.frame, np.delete(np.arange(len(tracks.t_s)), tracks.starts[1:] - 1)
    projection = frame.projection or Projection(0.0, 0.0, planar=True)
    x_m, y_m, t_s = tracks.x_m, tracks.y_m, tracks.t_s
    distance_m = np.hypot(x_m[rows + 1] - x_m[rows], y_m[rows + 1] - y_m[rows])
    milliseconds = ((t_s + (frame.start_utc_s or 0)) * 1000).round().astype(np.int64)
    instants = pa.array(milliseconds, pa.timestamp("ms", frame.tz))
    return pa.table(
        {
            "user": tracks.nodes.take(np.repeat(np.arange(len(tracks.nodes)), np.diff(tracks.starts) - 1)),
            "kind": pa.array(["stay", "trip"]).take((distance_m > 0).astype(np.int8)),
            "start": instants.take(rows),
            "end": instants.take(rows + 1),
            "start_s": t_s[rows],
            "end_s": t_s[rows + 1],
            **projection.columns(x_m[rows], y_m[rows]),
            **projection.columns(x_m[rows + 1], y_m[rows + 1], "to_"),
            "distance_m": distance_m.round(2),
        }
    )


def wander_gait(radius_m: float, pause_scale_s: float) -> WalkTables:
    """A Levy walk with alpha = beta = 1, in the largest square that keeps within ``radius_m``."""
    side_m = radius_m * math.sqrt(2)
    return walk_tables(
        Walk(
            flights_m=Stable(exponent=1.0, scale=min(10.0, side_m / 4), max=2 * radius_m),
            pauses_s=Stable(exponent=1.0, scale=pause_scale_s, max=max(28 * HOUR_S, pause_scale_s)),
            width_m=side_m,
            height_m=side_m,
        )
    )


def wandering(
    tracks: Tracks, keys: Ints, radius_m: float, pause_scale_s: float, max_speed_m_s: float, seed: int
) -> Tracks:
    """Fill each pause with a Levy walk that starts at the place and is back there in time."""
    gait = wander_gait(radius_m, pause_scale_s)
    if 2 * len(tracks.nodes) * tracks.span_s[1] / gait.step_s > MAX_WAYPOINTS:
        raise InputError(
            f"wandering would make over {MAX_WAYPOINTS:,} waypoints; raise --wander-pause, "
            "or use fewer people or days"
        )
    given = (gait, max_speed_m_s, seed, keys, tracks.starts, tracks.t_s, tracks.x_m, tracks.y_m)
    out = np.empty((3, _wander(*given, np.empty((3, 0)))[-1]))  # count first, then draw the same again
    starts = _wander(*given, out)
    return _with_area(Tracks(tracks.nodes, starts, out[0], out[1], out[2], tracks.frame))


def _with_area(tracks: Tracks) -> Tracks:
    return replace(tracks, frame=replace(tracks.frame, area_m=tracks.box_m))


@kernel
def _wander(
    gait: WalkTables,
    top_m_s: float,
    seed: int,
    keys: Ints,
    starts: Ints,
    t_s: Floats,
    x_m: Floats,
    y_m: Floats,
    out: Floats,
) -> NDArray[np.int64]:
    stream, middle, filled = np.empty(1, np.uint64), gait.width_m / 2, np.zeros(len(starts), np.int64)

    def put(row: int, t: float, x: float, y: float) -> int:
        if row < out.shape[1]:
            out[0, row], out[1, row], out[2, row] = t, x, y
        return row + 1

    def travel_s(dx: float, dy: float) -> float:
        length_m = math.hypot(dx, dy)
        return max(flight_seconds(length_m, gait.time_law, 0.0), length_m / top_m_s, 1e-3)

    row = 0
    for node in range(len(keys)):
        restart(stream, seed, Purpose.WANDER, keys[node])
        for i in range(starts[node], starts[node + 1]):
            row = put(row, t_s[i], x_m[i], y_m[i])
            if i + 1 == starts[node + 1] or x_m[i] != x_m[i + 1] or y_m[i] != y_m[i + 1]:
                continue
            now_s, dx, dy = t_s[i], 0.0, 0.0
            while True:
                leave_s = now_s + max(draw(gait.pauses_s, stream), 1e-3)
                to_x, to_y, _ = fly(gait, stream, middle + dx, middle + dy)
                to_x, to_y = to_x - middle, to_y - middle
                arrive_s = leave_s + travel_s(to_x - dx, to_y - dy)
                if t_s[i + 1] - travel_s(to_x, to_y) <= arrive_s:
                    break
                row = put(row, leave_s, x_m[i] + dx, y_m[i] + dy)
                now_s, dx, dy = arrive_s, to_x, to_y
                row = put(row, now_s, x_m[i] + dx, y_m[i] + dy)
            if now_s > t_s[i]:
                row = put(row, t_s[i + 1] - travel_s(dx, dy), x_m[i] + dx, y_m[i] + dy)
        filled[node + 1] = row
    return filled
