"""Exact contacts between tracks, with no time step.

While two nodes each keep to one straight segment, their squared distance is a quadratic in time, and they
are in range between its roots. To find the pairs worth solving, time is cut into windows; in each, the box
around every node's path goes into horizontal strips, which are swept from west to east.

A window reports the contacts that *start* in it, following each pair for as long as its contact lasts. So
nothing is stitched, windows run on any number of threads, and their length changes the cost alone.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.contacts import MAX_CONTACTS, Contacts, check_contact_count, start_order
from wherewalk.core.executor import Executor
from wherewalk.core.jit import kernel, lean_kernel
from wherewalk.core.tracks import Tracks

_BOXES_PER_JOB = 16_000
_ROWS_PER_JOB = 1 << 22
_WAY_OUT = "use a shorter --range, fewer nodes or a shorter run"
_WEST, _EAST, _SOUTH, _NORTH = range(4)


class _Paths(NamedTuple):
    starts: Ints
    t_s: Floats
    x_m: Floats
    y_m: Floats
    range_m: float
    slack_m: float
    """A few rounding errors of the largest coordinate: a pair this near the range is touching."""


class _Found(NamedTuple):
    """Room for contacts. ``rows[0]`` goes on counting when the room is full."""

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    rows: Ints


def contacts_within(
    tracks: Tracks, range_m: float, executor: Executor, windows: int | None = None
) -> Contacts:
    """Every stretch of time in which two nodes are at most ``range_m`` apart.

    A node takes part from its first waypoint to its last; one with a single waypoint stands there throughout.
    """
    tracks = tracks.held(np.diff(tracks.starts) == 1)
    largest_m = max(max(-column.min(), column.max()) for column in (tracks.x_m, tracks.y_m))
    slack_m = 1e-15 * float(largest_m + range_m)
    paths = _Paths(tracks.starts, tracks.t_s, tracks.x_m, tracks.y_m, float(range_m), slack_m)
    edges_s = np.unique(np.linspace(*tracks.span_s, windows or _window_count(tracks, range_m), False))
    edges_s = np.append(edges_s, np.inf)
    cuts = [*range(0, len(edges_s) - 1, max(_BOXES_PER_JOB // len(tracks.nodes), 1)), len(edges_s) - 1]

    def job(edges_s: Floats) -> list[NDArray[Any]]:
        rows = _ROWS_PER_JOB  # untouched room costs no memory
        while True:
            pairs, times_s = np.empty((2, rows), np.int32), np.empty((2, rows))
            found = _Found(pairs[0], pairs[1], times_s[0], times_s[1], np.zeros(1, np.int64))
            _search(paths, edges_s, found)
            check_contact_count(count := int(found.rows[0]), _WAY_OUT)
            if count <= rows:
                order = start_order(found.a[:count], found.b[:count], found.start_s[:count])
                return [column[order] for column in found[:4]]
            rows = count

    pieces, total = [], 0
    jobs = [edges_s[first : last + 1] for first, last in pairwise(cuts)]
    for piece in executor.map(job, jobs, "Finding contacts", here=True):
        pieces.append(piece)
        check_contact_count(total := total + len(piece[0]), _WAY_OUT)
    a, b, start_s, end_s = (np.concatenate([piece.pop(0) for piece in pieces]) for _ in range(4))
    return Contacts(
        nodes=tracks.nodes, a=a, b=b, start_s=start_s, end_s=end_s, span_s=tracks.span_s, frame=tracks.frame
    )


def _window_count(tracks: Tracks, range_m: float) -> int:
    """So many that a typical node moves about the range in one, or about the way to its nearest neighbour."""
    nodes, waypoints = len(tracks.nodes), len(tracks.t_s)
    rows = np.arange(0, waypoints - 1, (waypoints // 20_000) | 1)
    rows = rows[~np.isin(rows + 1, tracks.starts)]
    if not len(rows):
        return 1
    width_m, height_m = (2 * np.ptp(np.quantile(c[rows], [0.25, 0.75])) for c in (tracks.x_m, tracks.y_m))
    step_m = max(range_m, math.sqrt(width_m * height_m / nodes))
    legs_m = np.hypot(tracks.x_m[rows + 1] - tracks.x_m[rows], tracks.y_m[rows + 1] - tracks.y_m[rows])
    per_leg = min(legs_m.mean() / step_m, 500)
    # Where a window holds many legs, each pair in it costs more, and shorter windows pay.
    return math.ceil(max(per_leg, math.sqrt(per_leg) / 2) * (waypoints - nodes) / nodes) or 1


@kernel
def _search(paths: _Paths, edges_s: Floats, found: _Found) -> None:
    """Find the contacts that start in the windows between ``edges_s``."""
    nodes = len(paths.starts) - 1
    segment = np.empty(nodes, np.int64)
    for node in range(nodes):
        first, end = paths.starts[node], paths.starts[node + 1]
        segment[node] = first + max(np.searchsorted(paths.t_s[first:end], edges_s[0]) - 1, 0)
    boxes, present, restless = np.empty((nodes, 4)), np.empty(nodes, np.int64), np.empty(nodes, np.bool_)
    for window in range(len(edges_s) - 1):
        from_s, to_s = edges_s[window], edges_s[window + 1]
        count = _box_paths(paths, from_s, to_s, segment, boxes, present, restless)
        if count < 2 or found.rows[0] > MAX_CONTACTS:
            continue
        south_m = boxes[:count, _SOUTH].min()
        mean_m = (boxes[:count, _NORTH].sum() - boxes[:count, _SOUTH].sum()) / count
        height_m = max(2 * mean_m, (boxes[:count, _NORTH].max() - south_m) / (4 * count))

        # Deal the boxes, from west to east, into every strip that they reach.
        strips = np.empty((count, 2), np.int64)
        top = 0
        for i in range(count):
            strips[i, 0] = int((boxes[i, _SOUTH] - south_m) / height_m)
            strips[i, 1] = int((boxes[i, _NORTH] - south_m) / height_m) + 1
            top = max(top, strips[i, 1])
        ends = np.zeros(top + 1, np.int64)
        for i in range(count):
            for strip in range(strips[i, 0], strips[i, 1]):
                ends[strip + 1] += 1
        ends = np.cumsum(ends)
        sides, about = np.empty((ends[-1], 4)), np.empty((ends[-1], 6), np.int64)
        for i in np.argsort(boxes[:count, _WEST].copy()):
            node = present[i]
            for strip in range(strips[i, 0], strips[i, 1]):
                at = ends[strip]
                ends[strip] += 1
                for side in range(4):
                    sides[at, side] = boxes[i, side]
                about[at, 0], about[at, 1], about[at, 2] = node, segment[node], paths.starts[node]
                about[at, 3], about[at, 4] = paths.starts[node + 1] - 1, strip == strips[i, 0]
                about[at, 5] = restless[i]
        _sweep(paths, from_s, to_s, ends[:-1], sides, about, np.empty((2, count + 1), np.int64), found)


@lean_kernel
def _box_paths(
    paths: _Paths,
    from_s: float,
    to_s: float,
    segment: Ints,
    boxes: Floats,
    present: Ints,
    restless: NDArray[np.bool_],
) -> int:
    """Box the path of each node that is present, half the range wide. A restless node moves or appears."""
    t_s, margin_m, count = paths.t_s, paths.range_m / 2 + 1e6 * paths.slack_m, 0
    for node in range(len(segment)):
        first, last = paths.starts[node], paths.starts[node + 1] - 1
        if t_s[first] >= to_s or t_s[last] < from_s:
            continue
        i = segment[node]
        while i < last and t_s[i + 1] < from_s:
            i += 1
        segment[node] = i
        x, y = _position(paths, i, max(from_s, t_s[i]))
        west, east, south, north = x, x, y, y
        # It may also arrive at the very instant that the window opens.
        moved = t_s[first] >= from_s or paths.x_m[i] != x or paths.y_m[i] != y
        while i < last and t_s[i] < to_s:
            x, y = _position(paths, i, min(to_s, t_s[i + 1]))
            west, east, south, north = min(west, x), max(east, x), min(south, y), max(north, y)
            i += 1
        boxes[count, _WEST], boxes[count, _EAST] = west - margin_m, east + margin_m
        boxes[count, _SOUTH], boxes[count, _NORTH] = south - margin_m, north + margin_m
        present[count], restless[count] = node, moved or west < east or south < north
        count += 1
    return count


@lean_kernel
def _sweep(
    paths: _Paths,
    from_s: float,
    to_s: float,
    ends: Ints,
    sides: Floats,
    about: Ints,
    spare: Ints,
    found: _Found,
) -> None:
    """Solve each pair whose boxes overlap, in the lowest strip that they share, unless both stand still.

    A row of ``about`` is the node, its segment, its first and last waypoint, whether this is its lowest
    strip, and whether it is restless.
    """
    first, movers, near = 0, spare[0], spare[1]
    for end in ends:
        moving = passed = 0
        for i in range(first, end):
            movers[moving] = i
            moving += about[i, 5]
        for i in range(first, end):
            if found.rows[0] > MAX_CONTACTS:
                return
            passed += about[i, 5]
            east, south, north, lowest = sides[i, _EAST], sides[i, _SOUTH], sides[i, _NORTH], about[i, 4]
            count = 0
            for k in range(end - i - 1 if about[i, 5] else moving - passed):
                j = i + 1 + k if about[i, 5] else movers[passed + k]
                if sides[j, _WEST] > east:
                    break
                near[count] = j  # kept only if it counts, which spares a branch that cannot be predicted
                count += (sides[j, _SOUTH] <= north) & (sides[j, _NORTH] >= south) & (lowest | about[j, 4])
            for k in range(count):
                _solve(paths, from_s, to_s, about, i, near[k], found)
        first = end


@lean_kernel
def _position(paths: _Paths, i: int, at_s: float) -> tuple[float, float]:
    """Where the node is at a time within the segment that begins at waypoint ``i``."""
    t_s, x_m, y_m = paths.t_s, paths.x_m, paths.y_m
    if at_s == t_s[i]:
        return x_m[i], y_m[i]
    share = (at_s - t_s[i]) / (t_s[i + 1] - t_s[i])
    return x_m[i] + share * (x_m[i + 1] - x_m[i]), y_m[i] + share * (y_m[i + 1] - y_m[i])


@lean_kernel
def _solve(
    paths: _Paths, from_s: float, to_s: float, about: Ints, one: int, other: int, found: _Found
) -> None:
    """Note the contacts of one pair that start from ``from_s`` and before ``to_s``.

    Whether the two are in range is decided once at each waypoint of either, and the roots only time the
    changes. So rounding cannot cut a contact at a waypoint, and every window sees the same thing.
    """
    t_s, range_m = paths.t_s, paths.range_m
    outer2, inner2 = (range_m + paths.slack_m) ** 2, (range_m - paths.slack_m) ** 2
    i, j, last_i, last_j = about[one, 1], about[other, 1], about[one, 3], about[other, 3]
    t0, final_s = max(t_s[i], t_s[j]), min(t_s[last_i], t_s[last_j])
    if t0 > final_s:
        return
    while i < last_i and t_s[i + 1] <= t0:
        i += 1
    while j < last_j and t_s[j + 1] <= t0:
        j += 1
    (xi, yi), (xj, yj) = _position(paths, i, t0), _position(paths, j, t0)
    x0, y0 = xi - xj, yi - yj
    inside = x0 * x0 + y0 * y0 <= outer2
    # Only a node's first waypoint can put t0 within the window; an earlier start is another window's.
    start_s, ours = t0, inside and t0 >= from_s
    while t0 < final_s and (ours or t0 < to_s):
        t1 = min(t_s[i + 1], t_s[j + 1])
        i += t_s[i + 1] == t1
        j += t_s[j + 1] == t1
        (xi, yi), (xj, yj) = _position(paths, i, t1), _position(paths, j, t1)
        x1, y1 = xi - xj, yi - yj
        ends_inside = x1 * x1 + y1 * y1 <= outer2
        if not (inside and ends_inside):
            dx, dy = x1 - x0, y1 - y0
            square, along, across2 = dx * dx + dy * dy, -(x0 * dx + y0 * dy), (x0 * dy - y0 * dx) ** 2
            if inside | ends_inside | ((along > 0) & (along < square) & (across2 <= square * outer2)):
                half = math.sqrt(square * range_m**2 - across2) if across2 < square * inner2 else 0.0
                scale = (t1 - t0) / square
                if not inside:
                    start_s = min(t0 + (along - half) * scale, t1)
                    start_s = start_s if start_s > t0 else np.nextafter(t0, t1)
                    ours = from_s <= start_s < to_s
                if ours and not ends_inside:
                    end_s = min(max(t0 + (along + half) * scale, t0, start_s), t1)
                    _note(found, about[one, 0], about[other, 0], start_s, end_s)
                    ours = False
        t0, x0, y0, inside = t1, x1, y1, ends_inside
    if ours:
        _note(found, about[one, 0], about[other, 0], start_s, final_s)


@lean_kernel
def _note(found: _Found, one: int, other: int, start_s: float, end_s: float) -> None:
    row = found.rows[0]
    found.rows[0] += 1
    if row < len(found.a):
        found.a[row], found.b[row] = min(one, other), max(one, other)
        found.start_s[row], found.end_s[row] = start_s, end_s
