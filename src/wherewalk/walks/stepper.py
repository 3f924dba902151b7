"""The one stepper behind every kind of walk.

A law is drawn from a table of its quantiles, laid out like floating-point numbers: 256 even steps in each
halving of the tail's share. The bits of a uniform draw are then the index, and far tails lose nothing.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, Stream, pick, restart, uniform
from wherewalk.core.units import show_duration, show_length
from wherewalk.walks.model.laws import Pace, Stable, flight_seconds, flight_times
from wherewalk.walks.model.walk import Walk

LEAST_ACCEPTED = 1e-3
"""A walk is refused if fewer of its flights or pauses than this are within bounds."""

_LEAST_STARTED = 1e-5
_SHIFT = 52 - 8
_FIRST_KNOT = int(np.float64(2.0**-53).view(np.int64)) >> _SHIFT
_SHARES = (np.arange(_FIRST_KNOT, _FIRST_KNOT + 52 * 256 + 1, dtype=np.int64) << _SHIFT).view(np.float64)
_CELLS = len(_SHARES) - 1
_CELL_SHARES = np.tile(np.diff(_SHARES), 2)


class WalkTables(NamedTuple):
    """A walk in the form that kernels take. The area runs from 0, 0 to ``width_m``, ``height_m``."""

    flights_m: Floats
    pauses_s: Floats
    waypoint: bool
    pace: Pace
    width_m: float
    height_m: float
    longest_s: Floats
    """For each cell of the flights' table, then of the pauses', a bound on the time that it takes."""
    busy: Floats
    """The running sum of those bounds times the cells' shares."""
    step_s: float
    """About how long a flight and its pause take on average."""


def walk_tables(walk: Walk) -> WalkTables:
    """Tabulate a walk. One that would redraw nearly every step is refused."""
    pauses, pace = walk.pauses_s, walk.timing.pace
    if isinstance(pauses, Stable) and pauses.kept() < LEAST_ACCEPTED:
        raise InputError(
            f"almost no pause of scale {show_duration(pauses.scale)} is within {show_duration(pauses.most)}; "
            "raise --max-pause or lower --pause-scale"
        )
    pauses_s = pauses.quantiles(_SHARES)
    if (flights := walk.flights_m) is None:
        flights_m, weights = np.full_like(pauses_s, walk.diagonal_m), _CELL_SHARES
        lengths_m = np.full(2 * _CELLS, walk.diagonal_m / 3)
    else:
        flights_m = flights.quantiles(_SHARES, walk.diagonal_m)
        lengths_m = np.mean(_ends(flights_m), axis=0)
        weights = _CELL_SHARES * share_inside(lengths_m, walk.width_m, walk.height_m)
        if weights.sum() * flights.kept(walk.diagonal_m) < LEAST_ACCEPTED:
            raise InputError(
                f"almost no flight of scale {show_length(flights.scale)} is within "
                f"{show_length(flights.most)} and fits in {show_length(walk.width_m)} by "
                f"{show_length(walk.height_m)}; raise --area or --max-flight, or lower --flight-scale"
            )
    # Flight time may drop where its second law takes over, so a cell's bound looks just below there too.
    farthest_m = np.max(_ends(flights_m), axis=0)
    either_m = farthest_m, np.minimum(farthest_m, np.nextafter(pace[4], 0))
    flying_s = np.max([flight_times(one, pace, 0.0) for one in either_m], axis=0)
    longest_s = np.concatenate([flying_s, np.max(_ends(pauses_s), axis=0)])
    step_s = np.average(flight_times(lengths_m, pace, 0.5), weights=weights)
    step_s += (np.mean(_ends(pauses_s), axis=0) * _CELL_SHARES).sum()
    busy = np.cumsum(longest_s * np.tile(_CELL_SHARES, 2))
    if step_s * weights.sum() < _LEAST_STARTED * busy[-1]:
        raise InputError(
            "almost no step of this walk is acceptable as its first; narrow --speed, or widen --area"
        )
    return WalkTables(
        flights_m.ravel(),
        pauses_s.ravel(),
        flights is None,
        pace,
        float(walk.width_m),
        float(walk.height_m),
        longest_s,
        busy,
        float(step_s),
    )


def _ends(table: Floats) -> tuple[Floats, Floats]:
    return table[:, :-1].ravel(), table[:, 1:].ravel()


def share_inside(length_m: Floats, width_m: float, height_m: float) -> Floats:
    """How many flights of each length, from a uniform point at a uniform heading, end in the area."""
    x, y = length_m / width_m, length_m / height_m
    first = np.arccos(1 / np.maximum(x, 1))
    last = np.maximum(np.arcsin(1 / np.maximum(y, 1)), first)

    def integral(angle: Floats) -> Floats:  # of (1 - x cos) (1 - y sin)
        return np.asarray(
            angle - x * np.sin(angle) - 2 * y * np.sin(angle / 2) ** 2 + x * y * np.sin(angle) ** 2 / 2
        )

    return np.maximum(integral(last) - integral(first), 0) * (2 / math.pi)


@kernel
def draw(table: Floats, stream: Stream) -> float:
    """A draw from ``WalkTables.flights_m`` or ``WalkTables.pauses_s``."""
    lot = uniform(stream)
    bits = np.float64(min(lot, 1 - lot)).view(np.int64)
    knot = (bits >> _SHIFT) - _FIRST_KNOT + (lot > 0.5) * (_CELLS + 1)
    return float(table[knot] + (bits & ((1 << _SHIFT) - 1)) * 2.0**-_SHIFT * (table[knot + 1] - table[knot]))


@kernel
def heading(stream: Stream) -> tuple[float, float]:
    """A uniform direction as its cosine and sine: twice the angle of a point in the disc (von Neumann)."""
    while True:
        a, b = 2 * uniform(stream) - 1, uniform(stream)
        square = a * a + b * b
        if square < 1:
            return (a * a - b * b) / square, 2 * a * b / square


@kernel
def _aim(gait: WalkTables, stream: Stream, x: float, y: float, length_m: float) -> tuple[float, float, float]:
    """Where one try at a flight ends, and its length, which is negative if it leaves the area."""
    if gait.waypoint:
        to_x, to_y = uniform(stream) * gait.width_m, uniform(stream) * gait.height_m
        return to_x, to_y, math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2)
    east, north = heading(stream)
    to_x, to_y = x + length_m * east, y + length_m * north
    inside = (to_x >= 0) & (to_x <= gait.width_m) & (to_y >= 0) & (to_y <= gait.height_m)
    return to_x, to_y, length_m if inside else -1.0


@kernel
def fly(gait: WalkTables, stream: Stream, x: float, y: float) -> tuple[float, float, float]:
    """The next flight from a point of the area: where it ends, and how long it takes."""
    while True:
        to_x, to_y, length_m = _aim(gait, stream, x, y, draw(gait.flights_m, stream))
        if length_m >= 0:
            return to_x, to_y, flight_seconds(length_m, gait.pace, uniform(stream))


@kernel
def _steady_start(gait: WalkTables, stream: Stream) -> tuple[float, float, float, float, float, bool]:
    """The flight or pause under way at a random instant of an endless walk: both ends, time, and if it flies.

    Redrawn flights make a reversible chain, so in the steady state a flight is a uniform point and one try
    that stays inside. An instant then falls in a flight or pause in proportion to its duration (Le Boudec
    and Vojnovic 2006), which is drawn here by rejection under the bounds in ``longest_s``.
    """
    while True:
        cell = pick(stream, gait.busy)
        flying = cell < 2 * _CELLS
        table = gait.flights_m if flying else gait.pauses_s
        knot = cell % (2 * _CELLS) + cell // _CELLS % 2
        value = table[knot] + uniform(stream) * (table[knot + 1] - table[knot])
        x, y = uniform(stream) * gait.width_m, uniform(stream) * gait.height_m
        to_x, to_y, length_m = _aim(gait, stream, x, y, value if flying else draw(gait.flights_m, stream))
        if length_m >= 0:
            taken_s = flight_seconds(length_m, gait.pace, uniform(stream)) if flying else value
            if uniform(stream) * gait.longest_s[cell] < taken_s:
                return (x, y, to_x, to_y, taken_s, True) if flying else (x, y, x, y, taken_s, False)


class Piece(NamedTuple):
    """Some rows of the tracks table. A node's rows may go on in the next piece."""

    node: NDArray[np.int64]
    t_s: NDArray[np.float64]
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    flights: int


def pieces(
    gait: WalkTables, nodes: range, duration_s: float, seed: int, every_s: float = 0.0, rows: int = 1 << 19
) -> Iterator[Piece]:
    """Walk some nodes from 0 to ``duration_s``: their waypoints, or their positions ``every_s``."""
    stream, leg, place = np.zeros(1, np.uint64), np.zeros(7), np.array([nodes.start, -1, 0])
    while place[0] < nodes.stop:
        node, columns = np.empty(rows, np.int64), np.empty((3, rows))
        filled, flights = _walk(
            gait, nodes.stop, float(duration_s), float(every_s), seed, stream, leg, place, node, columns
        )
        yield Piece(node[:filled], columns[0, :filled], columns[1, :filled], columns[2, :filled], flights)


@kernel
def _walk(
    gait: WalkTables,
    end_node: int,
    duration_s: float,
    every_s: float,
    seed: int,
    stream: Stream,
    leg: Floats,
    place: NDArray[np.int64],
    nodes: NDArray[np.int64],
    out: Floats,
) -> tuple[int, int]:
    """Fill ``nodes`` and ``out``. ``stream``, ``leg`` and ``place`` keep all that the next call needs."""
    node, tick, flying = place[0], place[1], place[2] > 0
    from_s, from_x, from_y, to_s, to_x, to_y, due_s = leg[0], leg[1], leg[2], leg[3], leg[4], leg[5], leg[6]
    row = flights = 0
    while row < len(nodes) and node < end_node:
        if tick < 0:
            restart(stream, seed, Purpose.WALK, node)
            from_x, from_y, to_x, to_y, taken_s, flying = _steady_start(gait, stream)
            from_s = -uniform(stream) * taken_s
            to_s, due_s, tick = from_s + taken_s, 0.0, 0
            flights += flying
        if due_s <= to_s:  # the start, a sample or the end falls in this leg
            part = (due_s - from_s) / (to_s - from_s)
            nodes[row], out[0, row] = node, due_s
            out[1, row] = min(max(from_x + part * (to_x - from_x), 0.0), gait.width_m)
            out[2, row] = min(max(from_y + part * (to_y - from_y), 0.0), gait.height_m)
            row, tick = row + 1, tick + 1
            if due_s == duration_s:
                node, tick = node + 1, -1
            due_s = tick * every_s if 0 < tick * every_s < duration_s * (1 - 1e-12) else duration_s
            continue
        if not every_s and to_s > max(from_s, 0.0):
            nodes[row], out[0, row], out[1, row], out[2, row] = node, to_s, to_x, to_y
            row += 1
        from_s, from_x, from_y, flying = to_s, to_x, to_y, not flying
        if flying:
            to_x, to_y, taken_s = fly(gait, stream, from_x, from_y)
            to_s = max(from_s + taken_s, from_s * (1 + 2.0**-51))  # time rises, however short the flight
            flights += 1
        else:
            to_s = from_s + draw(gait.pauses_s, stream)
    place[0], place[1], place[2] = node, tick, flying
    leg[0], leg[1], leg[2], leg[3], leg[4], leg[5], leg[6] = from_s, from_x, from_y, to_s, to_x, to_y, due_s
    return row, flights
