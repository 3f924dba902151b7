"""Exact contacts between tracks, with no time step.

While two nodes each keep to one straight segment, their squared distance is a quadratic in time, and they
are in range between its roots. To find the pairs worth solving, time is cut into windows; in each, the box
around every node's path goes into horizontal strips, which are swept from west to east.

A window reports the contacts that *start* in it, following each pair for as long as its contact lasts. So
nothing is stitched, windows run on any number of threads, and their length changes the cost alone.
"""

import math
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Growing, Ints
from wherewalk.core.contacts import (
    CONTACT_BYTES,
    MAX_CONTACTS,
    Contacts,
    check_contact_count,
    reserve_contacts,
    start_order,
)
from wherewalk.core.executor import Executor
from wherewalk.core.jit import kernel, lean_kernel
from wherewalk.core.tracks import Tracks

_BOXES_PER_JOB = 16_000
_ROWS_PER_JOB = 1 << 22
_NODE_BYTES = 400
"""For each node's boxes, in each thread."""
_JOB_BYTES = 56
"""For a contact that a job has found, and is sorting."""
_MAX_WINDOWS = 1 << 20
_WAY_OUT = "use a shorter --range, fewer nodes or a shorter run"

_BOX = np.dtype(
    [
        *((side, np.float64) for side in ("west", "east", "south", "north")),
        ("node", np.int64),
        ("segment", np.int64),  # the waypoint that begins the node's segment as the window opens
        ("last", np.int64),  # the node's last waypoint
        ("moving", np.int32),  # whether it moves or appears in the window
        ("lowest", np.int32),  # whether this copy of the box lies in the lowest strip that it reaches
    ]
)
_Boxes = NDArray[Any]


class _Paths(NamedTuple):
    starts: Ints
    t_s: Floats
    x_m: Floats
    y_m: Floats
    ranges_m: Floats
    slack_m: float
    """A few rounding errors of the largest coordinate: a pair this near the range is touching."""


class _Window(NamedTuple):
    from_s: float
    to_s: float


class _Strips(NamedTuple):
    """Boxes by strip, and in each from west to east. ``movers`` and ``near`` are working space."""

    boxes: _Boxes
    ends: Ints
    movers: Ints
    near: Ints


class _Found(NamedTuple):
    """Room for contacts. ``rows[0]`` goes on counting when the room is full."""

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    rows: Ints
    stop: Ints
    """Another thread sets this to end the search."""


def contacts_within(
    tracks: Tracks, range_m: float | Floats, executor: Executor, windows: int | None = None
) -> Contacts:
    """Every stretch of time in which two nodes are at most ``range_m`` apart, or the shorter of their two.

    A node takes part from its first waypoint to its last; one with a single waypoint stands there throughout.
    """
    tracks = tracks.held(np.diff(tracks.starts) == 1)
    largest_m = max(max(-column.min(), column.max()) for column in (tracks.x_m, tracks.y_m))
    nodes = len(tracks.nodes)
    ranges_m = np.full(nodes, range_m, np.float64)
    slack_m = 1e-15 * float(largest_m + ranges_m.max())
    paths = _Paths(tracks.starts, tracks.t_s, tracks.x_m, tracks.y_m, ranges_m, slack_m)
    windows = windows or min(_window_count(tracks, float(np.median(ranges_m))), _MAX_WINDOWS)
    needed_bytes = nodes * _NODE_BYTES * min(executor.threads, windows)
    executor.reserve(needed_bytes, f"the boxes around {nodes:,} nodes", "lower --threads")
    edges_s = np.unique(np.linspace(*tracks.span_s, windows, False))
    edges_s = np.append(edges_s, np.inf)
    cuts = [*range(0, len(edges_s) - 1, max(_BOXES_PER_JOB // nodes, 1)), len(edges_s) - 1]

    spare_bytes = executor.spare_bytes
    counting = Lock()
    total = largest = 0

    def needed_bytes_so_far() -> int:
        return total * CONTACT_BYTES + min(largest * (executor.threads + 1), total) * _JOB_BYTES

    def search(edges_s: Floats, room: int) -> _Found:
        a, b = np.empty((2, room), np.int32)  # untouched room costs no memory
        start_s, end_s = np.empty((2, room))
        found = _Found(a, b, start_s, end_s, np.zeros(1, np.int64), executor.stop)
        _search(paths, edges_s, found)
        return found

    def job(edges_s: Floats) -> list[NDArray[Any]]:
        nonlocal total, largest
        found = search(edges_s, min(_ROWS_PER_JOB, spare_bytes // _JOB_BYTES // executor.threads))
        count = int(found.rows[0])
        with counting:
            total += count
            largest = max(largest, count)
            check_contact_count(total, _WAY_OUT)
            if needed_bytes_so_far() > spare_bytes:
                return []  # only count from here on, so that the refusal can name a size
        if count > len(found.a):
            found = search(edges_s, count)
        order = start_order(found.a[:count], found.b[:count], found.start_s[:count])
        return [column[order] for column in (found.a, found.b, found.start_s, found.end_s)]

    jobs = [edges_s[first : last + 1] for first, last in pairwise(cuts)]
    columns = Growing(np.int32), Growing(np.int32), Growing(np.float64), Growing(np.float64)
    for pieces in executor.map(job, jobs, "Finding contacts", here=True):
        for column, piece in zip(columns, pieces, strict=False):
            column.add(piece)
    executor.require(needed_bytes_so_far(), f"{total:,} contacts", _WAY_OUT)
    reserve_contacts(total, executor, _WAY_OUT)
    a, b, start_s, end_s = (column.array() for column in columns)
    return Contacts(a, b, start_s, end_s, nodes=tracks.nodes, span_s=tracks.span_s, frame=tracks.frame)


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
    boxes = np.empty(nodes, _BOX)
    for i in range(len(edges_s) - 1):
        window = _Window(edges_s[i], edges_s[i + 1])
        present = _box_paths(paths, window, segment, boxes)
        if present > 1 and not _given_up(found):
            _sweep(paths, window, _strips(boxes[:present]), found)


@lean_kernel
def _box_paths(paths: _Paths, window: _Window, segment: Ints, boxes: _Boxes) -> int:
    """Box the path of each node that is present, with a margin of half the range. Returns their number."""
    t_s = paths.t_s
    from_s, to_s = window
    present = 0
    for node in range(len(segment)):
        first, last = paths.starts[node], paths.starts[node + 1] - 1
        if t_s[first] >= to_s or t_s[last] < from_s:
            continue
        i = segment[node]
        while i < last and t_s[i + 1] < from_s:
            i += 1
        segment[node] = i
        x, y = _position(paths, i, max(from_s, t_s[i]))
        west = east = x
        south = north = y
        # It may also arrive at the very instant that the window opens.
        moved = t_s[first] >= from_s or paths.x_m[i] != x or paths.y_m[i] != y
        while i < last and t_s[i] < to_s:
            x, y = _position(paths, i, min(to_s, t_s[i + 1]))
            west, east = min(west, x), max(east, x)
            south, north = min(south, y), max(north, y)
            i += 1
        margin_m = paths.ranges_m[node] / 2 + 1e6 * paths.slack_m
        box = boxes[present]
        box.west, box.east = west - margin_m, east + margin_m
        box.south, box.north = south - margin_m, north + margin_m
        box.node = node
        box.segment, box.last = segment[node], last
        box.moving = moved or west < east or south < north
        present += 1
    return present


@kernel
def _strips(boxes: _Boxes) -> _Strips:
    """Copy the boxes, from west to east, into every horizontal strip that they reach."""
    count = len(boxes)
    west_m = np.empty(count)
    south_m, north_m = np.inf, -np.inf
    heights_m = 0.0
    for i in range(count):
        west_m[i] = boxes[i].west
        south_m, north_m = min(south_m, boxes[i].south), max(north_m, boxes[i].north)
        heights_m += boxes[i].north - boxes[i].south
    height_m = max(2 * heights_m / count, (north_m - south_m) / (4 * count))

    lowest, highest = np.empty(count, np.int64), np.empty(count, np.int64)
    free = np.zeros(int((north_m - south_m) / height_m) + 2, np.int64)
    for i in range(count):
        lowest[i] = int((boxes[i].south - south_m) / height_m)
        highest[i] = int((boxes[i].north - south_m) / height_m)
        for strip in range(lowest[i], highest[i] + 1):
            free[strip + 1] += 1
    for strip in range(1, len(free)):
        free[strip] += free[strip - 1]
    copies = np.empty(free[-1], _BOX)
    for i in np.argsort(west_m):
        for strip in range(lowest[i], highest[i] + 1):
            copies[free[strip]] = boxes[i]
            copies[free[strip]].lowest = strip == lowest[i]
            free[strip] += 1
    return _Strips(copies, free[:-1], np.empty(count + 1, np.int64), np.empty(count + 1, np.int64))


@lean_kernel
def _sweep(paths: _Paths, window: _Window, strips: _Strips, found: _Found) -> None:
    """Solve each pair whose boxes overlap, in the lowest strip that they share, unless both stand still."""
    boxes, ends, movers, near = strips
    first = 0
    for end in ends:
        moving = passed = 0
        for i in range(first, end):
            movers[moving] = i
            moving += boxes[i].moving
        for i in range(first, end):
            if _given_up(found):
                return
            box = boxes[i]
            passed += box.moving
            east, south, north = box.east, box.south, box.north
            lowest = box.lowest
            count = 0
            for k in range(end - i - 1 if box.moving else moving - passed):
                j = i + 1 + k if box.moving else movers[passed + k]
                other = boxes[j]
                if other.west > east:
                    break
                near[count] = j  # kept only if it counts, which spares a branch that cannot be predicted
                count += (other.south <= north) & (other.north >= south) & (lowest | other.lowest)
            for k in range(count):
                _solve(paths, window, box, boxes[near[k]], found)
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
def _solve(paths: _Paths, window: _Window, one: Any, other: Any, found: _Found) -> None:
    """Note the contacts of the nodes of two boxes that start in the window.

    Whether the two are in range is decided once at each waypoint of either, and the roots only time the
    changes. So rounding cannot cut a contact at a waypoint, and every window sees the same thing.
    """
    t_s = paths.t_s
    range_m = min(paths.ranges_m[one.node], paths.ranges_m[other.node])
    from_s, to_s = window
    outer2, inner2 = (range_m + paths.slack_m) ** 2, (range_m - paths.slack_m) ** 2
    i, j = one.segment, other.segment
    last_i, last_j = one.last, other.last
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
    start_s = t0
    ours = inside and t0 >= from_s
    while t0 < final_s and (ours or t0 < to_s):
        t1 = min(t_s[i + 1], t_s[j + 1])
        i += t_s[i + 1] == t1
        j += t_s[j + 1] == t1
        (xi, yi), (xj, yj) = _position(paths, i, t1), _position(paths, j, t1)
        x1, y1 = xi - xj, yi - yj
        ends_inside = x1 * x1 + y1 * y1 <= outer2
        if not (inside and ends_inside):
            dx, dy = x1 - x0, y1 - y0
            square = dx * dx + dy * dy
            along = -(x0 * dx + y0 * dy)
            across2 = (x0 * dy - y0 * dx) ** 2
            if inside | ends_inside | ((along > 0) & (along < square) & (across2 <= square * outer2)):
                half = math.sqrt(square * range_m**2 - across2) if across2 < square * inner2 else 0.0
                scale = (t1 - t0) / square
                if not inside:
                    start_s = min(t0 + (along - half) * scale, t1)
                    start_s = start_s if start_s > t0 else np.nextafter(t0, t1)
                    ours = from_s <= start_s < to_s
                if ours and not ends_inside:
                    end_s = min(max(t0 + (along + half) * scale, t0, start_s), t1)
                    _note(found, one.node, other.node, start_s, end_s)
                    ours = False
        t0, x0, y0 = t1, x1, y1
        inside = ends_inside
    if ours:
        _note(found, one.node, other.node, start_s, final_s)


@lean_kernel
def _given_up(found: _Found) -> bool:
    return bool(found.rows[0] > MAX_CONTACTS or found.stop[0])


@lean_kernel
def _note(found: _Found, one: int, other: int, start_s: float, end_s: float) -> None:
    row = found.rows[0]
    found.rows[0] += 1
    if row < len(found.a):
        found.a[row], found.b[row] = min(one, other), max(one, other)
        found.start_s[row], found.end_s[row] = start_s, end_s
