"""Cleaning traces (Rhee et al. 2008, section III.B): a position every 30 seconds, and the rule for gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.projection import Projection
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import DAY_S, show_duration
from wherewalk.formats.gps.fixes import Fixes, Tally

INTERVAL_S = 30.0
BRIDGE_M = 20.0
"""A walker who comes back within this distance, and within a day, has paused during the gap."""
MAX_SAMPLES = 200_000_000
ALONE = "in a trace shorter than one interval"

_LONGEST_USUAL_GAP_S = 300.0
_FASTEST_M_S = 340.0
_REACH_M = 400_000.0
_DEGREE_M = 111_195.0
_PROBES = 15
_BRIDGED, _SPLIT, _LEFT_PLANE, _SPIKES, _ALONE = range(5)


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Traces with a position every ``interval_s``. Trace ``i`` has rows ``starts[i]:starts[i + 1]``."""

    interval_s: float
    starts: NDArray[np.int64]
    x_m: Floats
    y_m: Floats
    sources: pa.Array
    """For each trace, the user, node or file that it came from."""
    start_s: Floats
    """When each trace begins: in seconds since 1970 if its source has dates."""
    origins: Floats
    """The longitude and latitude at which each trace's plane has its origin; NaN for planar sources."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def durations_s(self) -> Floats:
        """How long each trace lasts."""
        return np.asarray((np.diff(self.starts) - 1) * self.interval_s)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """Several sets of traces as one."""
        if len(parts) == 1:
            return parts[0]
        names = ("x_m", "y_m", "start_s", "origins")
        return cls(
            interval_s=parts[0].interval_s,
            starts=starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
            sources=pa.concat_arrays([part.sources for part in parts]),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names},
        )


def check_size(samples: float) -> None:
    """Refuse more samples than we hold."""
    if samples > MAX_SAMPLES:
        raise InputError(f"the traces make over {MAX_SAMPLES:,} samples; give fewer, or a longer --interval")


def sample_counts(tracks: Tracks, interval_s: float) -> Floats:
    """How many samples each node's track holds. It takes two to make a trace."""
    spans_s = tracks.t_s[tracks.starts[1:] - 1] - tracks.t_s[tracks.starts[:-1]]
    return np.floor(spans_s / interval_s + 1e-9) + 1


def sampled(tracks: Tracks, tally: Tally, interval_s: float = INTERVAL_S) -> Samples:
    """Read off where each node is. Tracks are exact and unbroken, so nothing is averaged or bridged."""
    first_s, counts = tracks.t_s[tracks.starts[:-1]], sample_counts(tracks, interval_s)
    check_size(counts.sum())
    tally.lose(ALONE, int(np.diff(tracks.starts)[counts < 2].sum()))
    nodes = np.flatnonzero(counts > 1)
    starts = starts_of(counts[nodes].astype(np.int64))
    x_m, y_m = np.empty((2, starts[-1]))
    for trace, node in enumerate(nodes):
        own, at = slice(*tracks.starts[node : node + 2]), slice(*starts[trace : trace + 2])
        t_s = first_s[node] + np.arange(counts[node]) * interval_s
        x_m[at], y_m[at] = (
            np.interp(t_s, tracks.t_s[own], column[own]) for column in (tracks.x_m, tracks.y_m)
        )
    plane = tracks.frame.projection
    origin = (plane.east, plane.north) if plane and not plane.planar else (math.nan, math.nan)
    return Samples(
        interval_s=interval_s,
        starts=starts,
        x_m=x_m,
        y_m=y_m,
        sources=tracks.nodes.take(nodes).cast(pa.string()),
        start_s=first_s[nodes] + (tracks.frame.start_utc_s or 0),
        origins=np.tile(origin, (len(nodes), 1)),
    )


def cleaned(
    fixes: Fixes, tally: Tally, interval_s: float = INTERVAL_S, gap_s: float | None = None
) -> Samples:
    """Average the fixes of each interval, and bridge or split at gaps.

    A gap is a new run, or a silence over ``gap_s``: by default 2.5 times a run's usual time between fixes,
    but at least two intervals and at most five minutes. Shorter silences are crossed in a straight line.
    """
    counts = np.diff(fixes.starts)
    probes = fixes.starts[:-1, None] + (np.arange(_PROBES) + 0.5) / _PROBES * (counts[:, None] - 1)
    probes = probes.astype(np.int64)
    usual_s = np.median(fixes.t_s[probes + (counts[:, None] > 1)] - fixes.t_s[probes], axis=1)
    gaps_s = np.maximum(np.minimum(2.5 * usual_s, _LONGEST_USUAL_GAP_S), 2 * interval_s)
    if (slow := usual_s > 1.5 * interval_s).any():
        example = f"{fixes.sources[int(slow.argmax())]}: {show_duration(usual_s[slow][0])}"
        tally.note("logs with fixes further apart than --interval", example, int(slow.sum()))
    # Intervals open half a fix early, so that a receiver's jitter moves no fix into the one before.
    early_s = np.minimum(usual_s, interval_s) / 2
    slot, east, north, first_knot, first_fix, events = _knots(
        *(fixes.starts, fixes.owners, fixes.t_s, fixes.east, fixes.north, fixes.planar),
        *(interval_s, early_s, gaps_s if gap_s is None else np.full_like(gaps_s, gap_s)),
    )
    tally.note("gaps bridged by a pause", count=int(events[_BRIDGED]))
    tally.note("gaps that ended a trace", count=int(events[_SPLIT]))
    tally.note("traces cut 400 km from their start, to keep distances true", count=int(events[_LEFT_PLANE]))
    tally.lose("impossibly far from their neighbours", int(events[_SPIKES]))
    tally.lose(ALONE, int(events[_ALONE]))

    samples = int(slot[-1]) + 1 if len(slot) else 0
    check_size(samples)
    origins = np.full((len(first_knot), 2), math.nan)
    if not fixes.planar:
        origins = np.column_stack([(east[first_knot] + 180) % 360 - 180, north[first_knot]])
        for origin, own in zip(origins, map(slice, first_knot, [*first_knot[1:], None]), strict=False):
            east[own], north[own] = Projection(*origin).to_metres(east[own], north[own])
    if samples > len(slot):
        east, north = (np.interp(np.arange(samples), slot, column) for column in (east, north))
    return Samples(
        interval_s=interval_s,
        starts=np.append(slot[first_knot], samples),
        x_m=east,
        y_m=north,
        sources=fixes.sources.take(np.searchsorted(fixes.starts, first_fix, "right") - 1),
        start_s=fixes.t_s[first_fix],
        origins=origins,
    )


@kernel
def _turned(degrees: float, planar: bool) -> float:
    """A difference of longitudes, the short way round."""
    return degrees if planar or abs(degrees) <= 180 else degrees - math.copysign(360, degrees)


@kernel
def _knots(
    starts: Ints,
    owners: Ints,
    t_s: Floats,
    east: Floats,
    north: Floats,
    planar: bool,
    interval_s: float,
    early_s: Floats,
    gaps_s: Floats,
) -> tuple[Ints, Floats, Floats, Ints, Ints, Ints]:
    """The samples that hold a fix or end a bridge: their numbers, counted over all traces, and positions.

    Also each trace's first such knot and first fix, and the counts of events.
    """
    slot, mean_east, mean_north = (
        np.empty(2 * len(t_s), np.int64),
        np.empty(2 * len(t_s)),
        np.empty(2 * len(t_s)),
    )
    first_knot, first_fix = np.empty(len(t_s) + 1, np.int64), np.empty(len(t_s) + 1, np.int64)
    events = np.zeros(5, np.int64)
    east_m = north_m = 1.0 if planar else _DEGREE_M
    knots = traces = base = fixes = held = 0
    run, last, anchor = -1, -1, 0
    zero_s = close_s = sum_east = sum_north = out_x = out_y = 0.0
    scaled_at = math.inf
    for i in range(len(t_s) + 1):
        fresh = i == starts[run + 1]
        run += fresh
        split, bridge = last < 0 or i == len(t_s) or (fresh and owners[run] != owners[run - 1]), False
        if not split:
            if not planar and abs(north[last] - scaled_at) > 0.01:
                scaled_at, east_m = north[last], _DEGREE_M * math.cos(math.radians(north[last]))
            dx, dy = _turned(east[i] - east[last], planar) * east_m, (north[i] - north[last]) * north_m
            silence_s, square = t_s[i] - t_s[last], dx * dx + dy * dy
            wild = square > (_FASTEST_M_S * max(silence_s, 1.0)) ** 2
            if wild and not fresh and i + 1 < starts[run + 1]:
                next_x = _turned(east[i + 1] - east[last], planar) * east_m
                if 10 * math.hypot(next_x, (north[i + 1] - north[last]) * north_m) < math.sqrt(square):
                    events[_SPIKES] += 1
                    continue
            out_x, out_y = out_x + dx, out_y + dy
            if wild or fresh or silence_s > gaps_s[run]:
                bridge = square <= BRIDGE_M**2 and 0 <= silence_s < DAY_S
                split = not bridge
                events[_BRIDGED if bridge else _SPLIT] += 1
            elif not planar and out_x * out_x + out_y * out_y > _REACH_M**2:
                split = True
                events[_LEFT_PLANE] += 1
        if split or t_s[i] >= close_s:
            if held:
                mean_east[knots], mean_north[knots] = (
                    east[anchor] + sum_east / held,
                    north[anchor] + sum_north / held,
                )
                knots += 1
            if split:
                if traces and knots - first_knot[traces - 1] < 2:
                    knots, traces = knots - 1, traces - 1
                    events[_ALONE] += fixes
                if i == len(t_s):
                    break
                first_knot[traces], first_fix[traces], traces = knots, i, traces + 1
                base = slot[knots - 1] + 1 if knots else 0
                zero_s, fixes, out_x, out_y = t_s[i] - early_s[run], 0, 0.0, 0.0
            number = 0 if split else max(int((t_s[i] - zero_s) / interval_s), slot[knots - 1] - base + 1)
            if bridge and base + number - 1 > slot[knots - 1]:
                # The walker waits where they vanished, and walks the rest at 1 m/s: within the last interval.
                slot[knots] = max(
                    base + number - max(math.ceil(math.sqrt(square) / interval_s), 1), slot[knots - 1] + 1
                )
                mean_east[knots], mean_north[knots] = mean_east[knots - 1], mean_north[knots - 1]
                knots += 1
            slot[knots], close_s = base + number, zero_s + (number + 1) * interval_s
            anchor, held, sum_east, sum_north = i, 0, 0.0, 0.0
        sum_east += _turned(east[i] - east[anchor], planar)
        sum_north += north[i] - north[anchor]
        last, held, fixes = i, held + 1, fixes + 1
    return (
        slot[:knots],
        mean_east[:knots],
        mean_north[:knots],
        first_knot[:traces],
        first_fix[:traces],
        events,
    )
