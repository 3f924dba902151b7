"""A walk in the form that the stepper takes.

A distribution is drawn from a table of its quantiles, laid out like floating-point numbers: 256 even cells in
each halving of the tail's share. The bits of a uniform variate are then the index, and far tails lose
nothing. The lower half of the distribution comes first, and then the upper.
"""

import math
from typing import NamedTuple

import numpy as np

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Stream, uniform
from wherewalk.core.units import show_duration, show_length
from wherewalk.walks.model.laws import FlightTimeLaw, Stable, flight_times
from wherewalk.walks.model.walk import Walk

MIN_ACCEPTED = 1e-3
"""A walk is refused if a smaller share of its flights or pauses is within bounds."""

_MIN_ACCEPTED_STARTS = 1e-5
_SHIFT = 52 - 8
_FIRST_KNOT = int(np.float64(2.0**-53).view(np.int64)) >> _SHIFT
_SHARES = (np.arange(_FIRST_KNOT, _FIRST_KNOT + 52 * 256 + 1, dtype=np.int64) << _SHIFT).view(np.float64)
_HALF_CELLS = len(_SHARES) - 1
_CELL_SHARES = np.tile(np.diff(_SHARES), 2)

CELLS = 2 * _HALF_CELLS
"""How many cells a table has."""


class WalkTables(NamedTuple):
    """A walk in the form that kernels take. The area runs from 0, 0 to ``width_m``, ``height_m``."""

    flights_m: Floats
    pauses_s: Floats
    waypoint: bool
    time_law: FlightTimeLaw
    width_m: float
    height_m: float
    max_cell_s: Floats
    """For each cell of the flights' table, then of the pauses', a bound on the time that it takes."""
    cumulative_s: Floats
    """The running sum of those bounds times the cells' shares."""
    step_s: float
    """About how long a flight and its pause take on average."""


def walk_tables(walk: Walk) -> WalkTables:
    """Tabulate a walk. One that would redraw nearly every step is refused."""
    flights = walk.flights_m
    time_law = walk.timing.time_law
    pauses_s = pauses_table(walk)
    flights_m = flights_table(walk)
    if flights is None:
        lengths_m = np.full(CELLS, walk.diagonal_m / 3)
        weights = _CELL_SHARES
    else:
        lengths_m = np.mean(_cell_ends(flights_m), axis=0)
        weights = _CELL_SHARES * share_inside(lengths_m, walk.width_m, walk.height_m)
        if weights.sum() * flights.kept(walk.diagonal_m) < MIN_ACCEPTED:
            raise _no_flight_fits(walk, flights)
    # Flight time may drop where its second law takes over, so a cell's bound looks just below there too.
    farthest_m = np.max(_cell_ends(flights_m), axis=0)
    below_long_m = np.minimum(farthest_m, np.nextafter(time_law.long_m, 0))
    flying_s = np.maximum(flight_times(farthest_m, time_law, 0.0), flight_times(below_long_m, time_law, 0.0))
    max_cell_s = np.concatenate([flying_s, np.max(_cell_ends(pauses_s), axis=0)])
    step_s = np.average(flight_times(lengths_m, time_law, 0.5), weights=weights)
    step_s += (np.mean(_cell_ends(pauses_s), axis=0) * _CELL_SHARES).sum()
    cumulative_s = np.cumsum(max_cell_s * np.tile(_CELL_SHARES, 2))
    if step_s * weights.sum() < _MIN_ACCEPTED_STARTS * cumulative_s[-1]:
        raise InputError(
            "almost no step of this walk is acceptable as its first; narrow --speed, or widen --area"
        )
    return WalkTables(
        flights_m=flights_m.ravel(),
        pauses_s=pauses_s.ravel(),
        waypoint=flights is None,
        time_law=time_law,
        width_m=float(walk.width_m),
        height_m=float(walk.height_m),
        max_cell_s=max_cell_s,
        cumulative_s=cumulative_s,
        step_s=float(step_s),
    )


def flights_table(walk: Walk) -> Floats:
    """The quantiles of flight lengths. The random waypoint has only a bound."""
    flights = walk.flights_m
    if flights is None:
        return np.full((2, len(_SHARES)), walk.diagonal_m)
    if flights.kept(walk.diagonal_m) < MIN_ACCEPTED:
        raise _no_flight_fits(walk, flights)
    return flights.quantiles(_SHARES, walk.diagonal_m)


def pauses_table(walk: Walk) -> Floats:
    """The quantiles of pause times."""
    pauses = walk.pauses_s
    if isinstance(pauses, Stable) and pauses.kept() < MIN_ACCEPTED:
        raise InputError(
            f"almost no pause of scale {show_duration(pauses.scale)} is within {show_duration(pauses.max)}; "
            "raise --max-pause or lower --pause-scale"
        )
    return pauses.quantiles(_SHARES)


def _no_flight_fits(walk: Walk, flights: Stable) -> InputError:
    return InputError(
        f"almost no flight of scale {show_length(flights.scale)} is within "
        f"{show_length(flights.max)} and fits in {show_length(walk.width_m)} by "
        f"{show_length(walk.height_m)}; raise --area or --max-flight, or lower --flight-scale"
    )


def _cell_ends(table: Floats) -> tuple[Floats, Floats]:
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
def heading(stream: Stream) -> tuple[float, float]:
    """A uniform direction as its cosine and sine: twice the angle of a point in the disc (von Neumann)."""
    while True:
        a = 2 * uniform(stream) - 1
        b = uniform(stream)
        square = a * a + b * b
        if square < 1:
            return (a * a - b * b) / square, 2 * a * b / square


@kernel
def draw(table: Floats, stream: Stream) -> float:
    """A draw from ``WalkTables.flights_m`` or ``WalkTables.pauses_s``."""
    variate = uniform(stream)
    bits = np.float64(min(variate, 1 - variate)).view(np.int64)
    knot = (bits >> _SHIFT) - _FIRST_KNOT + (variate > 0.5) * (_HALF_CELLS + 1)
    fraction = (bits & ((1 << _SHIFT) - 1)) * 2.0**-_SHIFT
    return float(table[knot] + fraction * (table[knot + 1] - table[knot]))


@kernel
def draw_in_cell(table: Floats, cell: int, stream: Stream) -> float:
    """A draw from one of a table's `CELLS`."""
    knot = cell + cell // _HALF_CELLS  # each half has one knot more than it has cells
    return float(table[knot] + uniform(stream) * (table[knot + 1] - table[knot]))
