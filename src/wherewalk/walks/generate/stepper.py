"""The one stepper behind every kind of walk."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, Stream, pick, restart, uniform
from wherewalk.walks.generate.tables import CELLS, WalkTables, draw, draw_in_cell
from wherewalk.walks.model.laws import flight_seconds


class Chunk(NamedTuple):
    """Some rows of the tracks table, and how many flights began in them. A node may go on in the next."""

    node: NDArray[np.int64]
    t_s: NDArray[np.float64]
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    flights: int


class _Job(NamedTuple):
    end_node: int
    duration_s: float
    every_s: float
    seed: int


class _Leg(NamedTuple):
    """A flight or a pause."""

    from_s: float = 0.0
    from_x: float = 0.0
    from_y: float = 0.0
    to_s: float = 0.0
    to_x: float = 0.0
    to_y: float = 0.0
    flying: bool = False


class _Cursor(NamedTuple):
    """Where the next chunk begins."""

    node: int
    tick: int
    """How many timed rows the node has: its start and its samples. 0 until it has started."""
    leg: _Leg


def chunks(
    tables: WalkTables, nodes: range, duration_s: float, seed: int, every_s: float = 0.0, rows: int = 1 << 19
) -> Iterator[Chunk]:
    """Walk some nodes from 0 to ``duration_s``: their waypoints, or their positions ``every_s``."""
    job = _Job(nodes.stop, float(duration_s), float(every_s), seed)
    stream = np.zeros(1, np.uint64)
    cursor = _Cursor(nodes.start, 0, _Leg())
    while cursor.node < nodes.stop:
        # NumPy asks for huge pages, so its arrays fill faster than any that a kernel makes.
        t_s, x_m, y_m = np.empty((3, rows))
        empty = Chunk(np.empty(rows, np.int64), t_s, x_m, y_m, flights=0)
        chunk, cursor = _fill(tables, job, stream, cursor, empty)
        yield chunk


@kernel
def heading(stream: Stream) -> tuple[float, float]:
    """A uniform direction as its cosine and sine: twice the angle of a point in the disc (von Neumann)."""
    while True:
        a = 2 * uniform(stream) - 1
        b = uniform(stream)
        square = a * a + b * b
        if square < 1:
            return (a * a - b * b) / square, 2 * a * b / square


@kernel
def _aim(
    tables: WalkTables, stream: Stream, x: float, y: float, length_m: float
) -> tuple[float, float, float]:
    """Where one try at a flight ends, and its length, which is negative if it leaves the area."""
    if tables.waypoint:
        to_x, to_y = uniform(stream) * tables.width_m, uniform(stream) * tables.height_m
        return to_x, to_y, math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2)
    east, north = heading(stream)
    to_x, to_y = x + length_m * east, y + length_m * north
    inside = (to_x >= 0) & (to_x <= tables.width_m) & (to_y >= 0) & (to_y <= tables.height_m)
    return to_x, to_y, length_m if inside else -1.0


@kernel
def fly(tables: WalkTables, stream: Stream, x: float, y: float) -> tuple[float, float, float]:
    """The next flight from a point of the area: where it ends, and how long it takes."""
    while True:
        to_x, to_y, length_m = _aim(tables, stream, x, y, draw(tables.flights_m, stream))
        if length_m >= 0:
            return to_x, to_y, flight_seconds(length_m, tables.time_law, uniform(stream))


@kernel
def _steady_start(tables: WalkTables, stream: Stream) -> _Leg:
    """The flight or pause under way at a random instant of an endless walk. That instant is time 0.

    Redrawn flights make a reversible chain, so in the steady state a flight is a uniform point and one try
    that stays inside. An instant then falls in a flight or pause in proportion to its duration (Le Boudec
    and Vojnovic 2006), which is drawn here by rejection under the bounds in ``max_cell_s``.
    """
    while True:
        cell = pick(stream, tables.cumulative_s)
        flying = cell < CELLS
        value = draw_in_cell(tables.flights_m if flying else tables.pauses_s, cell % CELLS, stream)
        x, y = uniform(stream) * tables.width_m, uniform(stream) * tables.height_m
        to_x, to_y, length_m = _aim(tables, stream, x, y, value if flying else draw(tables.flights_m, stream))
        if length_m < 0:
            continue
        taken_s = flight_seconds(length_m, tables.time_law, uniform(stream)) if flying else value
        if uniform(stream) * tables.max_cell_s[cell] < taken_s:
            from_s = -uniform(stream) * taken_s
            if not flying:
                to_x, to_y = x, y
            return _Leg(from_s, x, y, from_s + taken_s, to_x, to_y, flying)


@kernel
def _due_s(job: _Job, tick: int) -> float:
    """When a node's next timed row falls: at the start, at a sample, or at the end."""
    due_s = tick * job.every_s
    return due_s if tick == 0 or 0 < due_s < job.duration_s * (1 - 1e-12) else job.duration_s


@kernel
def _fill(
    tables: WalkTables, job: _Job, stream: Stream, cursor: _Cursor, empty: Chunk
) -> tuple[Chunk, _Cursor]:
    """The filled part of a chunk. ``stream`` and the cursor returned keep all that the next call needs."""
    nodes, t_s, x_m, y_m, _ = empty
    node, tick, leg = cursor
    due_s = _due_s(job, tick)
    row = flights = 0
    while row < len(nodes) and node < job.end_node:
        if tick == 0:
            restart(stream, job.seed, Purpose.WALK, node)
            leg = _steady_start(tables, stream)
            flights += leg.flying
        if due_s <= leg.to_s:
            fraction = (due_s - leg.from_s) / (leg.to_s - leg.from_s)
            nodes[row] = node
            t_s[row] = due_s
            x_m[row] = min(max(leg.from_x + fraction * (leg.to_x - leg.from_x), 0.0), tables.width_m)
            y_m[row] = min(max(leg.from_y + fraction * (leg.to_y - leg.from_y), 0.0), tables.height_m)
            row += 1
            tick += 1
            if due_s == job.duration_s:
                node += 1
                tick = 0
            due_s = _due_s(job, tick)
            continue
        now_s, x, y = leg.to_s, leg.to_x, leg.to_y
        if not job.every_s and now_s > max(leg.from_s, 0.0):
            nodes[row] = node
            t_s[row], x_m[row], y_m[row] = now_s, x, y
            row += 1
        if leg.flying:
            leg = _Leg(now_s, x, y, now_s + draw(tables.pauses_s, stream), x, y, False)
        else:
            to_x, to_y, taken_s = fly(tables, stream, x, y)
            to_s = max(now_s + taken_s, now_s * (1 + 2.0**-51))  # time rises, however short the flight
            leg = _Leg(now_s, x, y, to_s, to_x, to_y, True)
            flights += 1
    return Chunk(nodes[:row], t_s[:row], x_m[:row], y_m[:row], flights), _Cursor(node, tick, leg)
