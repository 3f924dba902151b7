"""Flights and pauses from traces: the rectangular, angle and pause-based models (Rhee et al. 2008, III.B)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.tracks import Tracks
from wherewalk.walks.measure.samples import Samples, sample_counts


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Flights and pauses, in the order of trace and time. Times count from the start of the trace."""

    trace: Ints
    flying: Bools
    start_s: Floats
    duration_s: Floats
    x_m: Floats
    y_m: Floats
    east_m: Floats
    """How far east the step ends from where it starts; ``north_m`` likewise."""
    north_m: Floats

    @cached_property
    def flights_m(self) -> Floats:
        """The length of each flight."""
        return np.asarray(np.sqrt(self.east_m**2 + self.north_m**2)[self.flying])

    @cached_property
    def flights_s(self) -> Floats:
        """The time of each flight."""
        return self.duration_s[self.flying]

    @cached_property
    def pauses_s(self) -> Floats:
        """The time of each pause."""
        return self.duration_s[~self.flying]

    @cached_property
    def turns_deg(self) -> Floats:
        """How far each flight turns anticlockwise from the one before, 0 to 360; NaN for a trace's first."""
        heading = np.degrees(np.arctan2(self.north_m[self.flying], self.east_m[self.flying]))
        follows = np.diff(self.trace[self.flying], prepend=-1) == 0
        return np.where(follows, np.diff(heading, prepend=0) % 360, np.nan)

    def of_traces(self, chosen: Bools) -> "Steps":
        """The steps of some traces, which are numbered afresh."""
        rows = chosen[self.trace]
        columns = {column.name: getattr(self, column.name)[rows] for column in fields(self)}
        columns["trace"] = np.cumsum(chosen)[columns["trace"]] - 1
        return Steps(**columns)


@dataclass(frozen=True, kw_only=True)
class FlightRule:
    """What counts as a flight. Moving under ``pause_radius_m`` in an interval is a pause.

    A rectangular flight goes on while every sample stays within ``width_m`` of the line between its ends.
    Successive ones merge if they turn by under ``angle_deg``: never at 0, and always at 180.
    The paper's text takes the distance from an endless line, which makes one short flight of a walk there
    and back; we take it from the segment, as its Figure 3 does.
    """

    pause_radius_m: float = 5.0
    width_m: float = 5.0
    angle_deg: float = 30.0

    def __post_init__(self) -> None:
        if not 0 <= self.angle_deg <= 180:
            raise InputError(
                f"--angle is {self.angle_deg}; give degrees from 0 (rectangular) to 180 (pause-based)"
            )
        if not (self.pause_radius_m > 0 and self.width_m > 0):
            raise InputError(
                f"need a pause radius and a width above 0, got {self.pause_radius_m} and {self.width_m}"
            )

    @property
    def name(self) -> str:
        """The paper's name for the model."""
        return "rectangular" if self.angle_deg == 0 else "pause-based" if self.angle_deg == 180 else "angle"

    def steps(self, samples: Samples) -> Steps:
        """Cut traces into flights and pauses."""
        x_m, y_m = samples.x_m, samples.y_m
        min_cosine = math.cos(math.radians(self.angle_deg)) if self.angle_deg < 180 else -math.inf
        tolerance = _Tolerance(float(self.pause_radius_m), float(self.width_m), min_cosine + 1e-12)
        trace, first, last, flying = _cut(samples.starts, x_m, y_m, tolerance)
        return Steps(
            trace=trace,
            flying=flying,
            start_s=(first - samples.starts[trace]) * samples.interval_s,
            duration_s=(last - first) * samples.interval_s,
            x_m=x_m[first],
            y_m=y_m[first],
            east_m=x_m[last] - x_m[first],
            north_m=y_m[last] - y_m[first],
        )


def exact_steps(runs: Sequence[Tracks], interval_s: float) -> Steps:
    """Each leg between waypoints as it is, but for a node's first and last, which the run has cut short.

    Traces are numbered as when the same tracks are sampled.
    """
    t_s, x_m, y_m = (np.concatenate([getattr(run, name) for run in runs]) for name in ("t_s", "x_m", "y_m"))
    counts = np.concatenate([np.diff(run.starts) for run in runs])
    traced = np.concatenate([sample_counts(run, interval_s) > 1 for run in runs])
    starts = starts_of(counts)
    whole = np.repeat(traced, counts)
    for edge in (starts[:-1], starts[1:] - 1, np.maximum(starts[1:] - 2, 0)):
        whole[edge] = False
    first = np.flatnonzero(whole)
    node = np.searchsorted(starts, first, "right") - 1
    east_m, north_m = x_m[first + 1] - x_m[first], y_m[first + 1] - y_m[first]
    return Steps(
        trace=np.cumsum(traced)[node] - 1,
        flying=(east_m != 0) | (north_m != 0),
        start_s=t_s[first] - t_s[starts[node]],
        duration_s=t_s[first + 1] - t_s[first],
        x_m=x_m[first],
        y_m=y_m[first],
        east_m=east_m,
        north_m=north_m,
    )


class _Tolerance(NamedTuple):
    """A `FlightRule` for kernels. Flights merge if the cosine of their turn is over ``min_cosine``."""

    radius_m: float
    width_m: float
    min_cosine: float


@kernel
def _cut(
    starts: Ints, x: Floats, y: Floats, tolerance: _Tolerance
) -> tuple[NDArray[np.int32], Ints, Ints, Bools]:
    """Each step's trace, first and last sample, and whether it is a flight."""
    radius_m, _, min_cosine = tolerance
    traces = np.empty(len(x), np.int32)
    flying = np.empty(len(x), np.bool_)
    first, last = np.empty(len(x), np.int64), np.empty(len(x), np.int64)
    steps = 0
    for trace in range(len(starts) - 1):
        i, end = starts[trace], starts[trace + 1] - 1
        before_x = before_y = 0.0  # the rectangular flight just before, if there was one
        while i < end:
            j = i
            while j < end and (x[j + 1] - x[j]) ** 2 + (y[j + 1] - y[j]) ** 2 < radius_m**2:
                j += 1
            moving = j == i
            dx = dy = 0.0
            if moving:
                j = _rectangle_end(x, y, i, end, tolerance)
                dx, dy = x[j] - x[i], y[j] - y[i]
            lengths = math.sqrt((dx * dx + dy * dy) * (before_x**2 + before_y**2))
            if lengths > 0 and dx * before_x + dy * before_y > min_cosine * lengths:
                last[steps - 1] = j
            else:
                traces[steps] = trace
                first[steps], last[steps] = i, j
                flying[steps] = moving
                steps += 1
            i = j
            before_x, before_y = dx, dy
    return traces[:steps], first[:steps], last[:steps], flying[:steps]


@kernel
def _rectangle_end(x: Floats, y: Floats, start: int, end: int, tolerance: _Tolerance) -> int:
    """The last sample of the rectangular flight from ``start``.

    The directions that pass within ``width_m`` of every sample so far form a wedge. While the walker gets
    farther from the start, a look at the wedge stands for a look at every sample, so long flights are cheap.
    """
    radius_m, width_m, _ = tolerance
    right_x = right_y = left_x = left_y = farthest = 0.0
    for j in range(start + 1, end + 1):
        dx, dy = x[j] - x[start], y[j] - y[start]
        square = dx * dx + dy * dy
        if j > start + 1:
            if (x[j] - x[j - 1]) ** 2 + (y[j] - y[j - 1]) ** 2 < radius_m**2:
                return j - 1
            if not (square >= farthest and right_x * dy > right_y * dx and left_x * dy < left_y * dx):
                for k in range(j - 1, start, -1):
                    off_x, off_y = x[k] - x[start], y[k] - y[start]
                    along = min(max((off_x * dx + off_y * dy) / square, 0.0), 1.0) if square else 0.0
                    if (off_x - along * dx) ** 2 + (off_y - along * dy) ** 2 >= width_m**2:
                        return j - 1
        if square > width_m**2:
            tangent = math.sqrt(square - width_m**2)
            first = farthest <= width_m**2
            edge_x, edge_y = dx * tangent + dy * width_m, dy * tangent - dx * width_m
            if first or right_x * edge_y > right_y * edge_x:
                right_x, right_y = edge_x, edge_y
            edge_x, edge_y = dx * tangent - dy * width_m, dy * tangent + dx * width_m
            if first or left_x * edge_y < left_y * edge_x:
                left_x, left_y = edge_x, edge_y
        farthest = max(farthest, square)
    return end
