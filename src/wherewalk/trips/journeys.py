"""From records to continuous tracks: stay, then travel so as to arrive as the next record is made.

Travel takes the flight time of Rhee et al. 2008, section V.A, or longer if that would exceed a top speed.
A trip that dense GPS observed is followed from fix to fix.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Bools, starts_of
from wherewalk.core.clock import Clock
from wherewalk.core.executor import Executor
from wherewalk.core.observations import Observations
from wherewalk.core.tracks import Tracks, id_bytes
from wherewalk.core.units import DAY_S, metres_per_second
from wherewalk.trips.snapping import Snapped
from wherewalk.walks.model.laws import FlightTime, flight_times

TOWN_SPEED = "50km/h"
_WAYPOINT_BYTES = 40
_TOWN_SPEED_M_S = metres_per_second(TOWN_SPEED, "--max-speed")


@dataclass(frozen=True, kw_only=True)
class Legs:
    """How the moves between records went."""

    max_speed_m_s: float
    count: int
    hurried: int
    """Those with less time than they need. They take all the time there is, so the records stay true."""
    too_fast: int
    """Those among the hurried that exceed the top speed."""

    def to_dict(self) -> dict[str, int]:
        """Plain values, for JSON."""
        return {"legs": self.count, "hurried_legs": self.hurried, "too_fast_legs": self.too_fast}


@dataclass(frozen=True)
class Journeys:
    """Tracks that stand still between their legs."""

    tracks: Tracks
    legs: Legs
    en_route: Bools
    """The waypoints that lie within a trip."""


def journeys(
    snapped: Snapped, executor: Executor, max_speed_m_s: float = _TOWN_SPEED_M_S, every_record: bool = False
) -> Journeys:
    """Tracks that pass through every record, from the first midnight to the one after the last record.

    A stay is two waypoints, or with ``every_record`` has one at each of its records too.
    """
    observed = snapped.observed.in_own_metres()
    en_route = snapped.en_route
    t_s = observed.t_s
    x_m, y_m = (axis.astype(np.float64).round(2) for axis in (observed.x_m, observed.y_m))
    first, last = observed.starts[:-1], observed.starts[1:] - 1

    length_m = np.hypot(np.diff(x_m), np.diff(y_m))
    length_m[last[:-1]] = 0
    length_m[en_route[:-1]] = 0  # the leg began earlier
    origin = np.flatnonzero(length_m)
    length_m = length_m[origin]
    available_s = t_s[origin + 1] - t_s[origin]
    needed_s = np.maximum(flight_times(length_m, FlightTime().time_law, 0.0), length_m / max_speed_m_s)
    inferred = ~en_route[origin + 1]
    legs = Legs(
        max_speed_m_s=max_speed_m_s,
        count=len(origin),
        hurried=int((inferred & (needed_s > available_s)).sum()),
        too_fast=int((inferred & (length_m / max_speed_m_s > available_s)).sum()),
    )
    leave_s = t_s.copy()
    leave_s[origin] = np.maximum(t_s[origin + 1] - needed_s, t_s[origin])
    leave_s[last] = _last_midnight_s(observed, snapped.clock)

    # A record offers three waypoints: being there as the run opens, as the record is made, and leaving.
    wanted = np.zeros((len(t_s), 3), np.bool_)
    opening, made, leaving = wanted.T
    made[:] = every_record
    made[origin + 1] = True
    made[1:] |= en_route[1:] | en_route[:-1]
    leaving[origin] = leaving[last] = True
    leaving[:-1] |= en_route[1:]
    opening[first] = ~((made[first] & (t_s[first] == 0)) | (leaving[first] & (leave_s[first] == 0)))
    leaving &= ~(made & (leave_s == t_s))
    reserve_waypoints(int(wanted.sum()), observed.nodes, executor, "use fewer people or days")
    times_s = np.column_stack([np.zeros(len(t_s)), t_s, leave_s])[wanted]
    counts = wanted.sum(axis=1)
    starts = starts_of(counts)[observed.starts]
    tracks = Tracks(observed.nodes, starts, times_s, x_m.repeat(counts), y_m.repeat(counts), observed.frame)
    return Journeys(tracks.with_area(), legs, en_route.repeat(counts))


def as_journeys(tracks: Tracks, max_speed_m_s: float) -> Journeys:
    """Tracks that were given as they are. Legs that follow each other with no pause are one trip."""
    moves = (np.diff(tracks.x_m) != 0) | (np.diff(tracks.y_m) != 0)
    moves[tracks.starts[1:-1] - 1] = False
    en_route = np.r_[False, moves] & np.r_[moves, False]
    legs = Legs(max_speed_m_s=max_speed_m_s, count=int(moves.sum()), hurried=0, too_fast=0)
    return Journeys(tracks.with_area(), legs, en_route)


def reserve_waypoints(count: int, nodes: pa.Array, executor: Executor, way_out: str) -> None:
    """Keep room for making so many waypoints and writing their table, or refuse them."""
    executor.reserve(count * (_WAYPOINT_BYTES + id_bytes(nodes)), f"{count:,} waypoints", way_out)


def _last_midnight_s(observed: Observations, clock: Clock) -> int:
    last_day = clock.local(observed.utc_s().max(keepdims=True)) // DAY_S
    return int(clock.utc((last_day + 1) * DAY_S)[0]) - (observed.frame.start_utc_s or 0)
