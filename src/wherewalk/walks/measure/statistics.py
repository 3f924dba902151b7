"""What traces say besides their tails (Rhee et al. 2008, sections III.A, IV.C and IV.D, and Table II)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.jit import kernel
from wherewalk.core.progress import track
from wherewalk.stats.tails import MIN_VALUES
from wherewalk.walks.measure.samples import Samples
from wherewalk.walks.measure.steps import FlightRule, Steps
from wherewalk.walks.model.laws import FlightTime

TAIL_FROM_M = 50.0
KNEE_S = 1800.0
TURN_BIN_DEG = 10
LAGS = 20

_SWEPT_M = (2.5, 5.0, 7.5, 10.0)
_SWEPT_DEG = {"rectangular": (0,), "angle": (15, 30, 45, 60, 75, 90), "pause_based": (180,)}
_LINE_TOPS = (0.5, 0.7, 0.9)


class Line(NamedTuple):
    """A straight line on log-log axes."""

    slope: float
    intercept: float


def line(x: Floats, y: Floats) -> Line | None:
    """The least-squares line through ``log x, log y``, if there is one."""
    sound = (x > 0) & (y > 0)
    x, y = np.log(x[sound]), np.log(y[sound])
    if len(x) < 3 or np.ptp(x) < 1e-6:
        return None
    x_off = x - x.mean()
    slope = float((x_off * y).sum() / (x_off * x_off).sum())
    return Line(slope, float(y.mean() - slope * x.mean()))


@dataclass(frozen=True)
class Diffusion:
    """The mean squared displacement (equation 3), and its log-log slopes below and above 30 minutes."""

    lags_s: Floats
    msd_m2: Floats

    @classmethod
    def of(cls, samples: Samples, lags_s: Floats | None = None) -> "Diffusion":
        """Measure at ten lags a decade, up to half the typical trace: beyond, few origins are left."""
        if lags_s is None:
            counts = np.sort(np.diff(samples.starts) - 1)
            typical = counts[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]  # of the typical sample
            lags = np.unique(np.round(10 ** np.arange(0, math.log10(max(typical / 2, 1)) + 1e-9, 0.1)))
            lags_s = lags * samples.interval_s
        rows = np.round(lags_s / samples.interval_s).astype(np.int64)
        return cls(lags_s, _mean_squares(samples.starts, samples.x_m, samples.y_m, rows))

    def fit(self, long: bool) -> Line | None:
        """The line through the lags from 30 minutes on, or up to there."""
        side = self.lags_s >= KNEE_S if long else self.lags_s <= KNEE_S
        return line(self.lags_s[side], self.msd_m2[side])

    @property
    def gamma_short(self) -> float | None:
        """Above 1 is super-diffusion."""
        found = self.fit(long=False)
        return found.slope if found else None

    @property
    def gamma_long(self) -> float | None:
        """Below 1 is sub-diffusion."""
        found = self.fit(long=True)
        return found.slope if found else None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        slopes = {"gamma_short": self.gamma_short, "gamma_long": self.gamma_long}
        return slopes | {"lags_s": self.lags_s.tolist(), "msd_m2": self.msd_m2.tolist()}


@kernel
def _mean_squares(starts: Ints, x_m: Floats, y_m: Floats, lags: Ints) -> Floats:
    sums, counts = np.zeros(len(lags)), np.zeros(len(lags))
    squares = np.empty(256)
    for k, lag in enumerate(lags):
        squares[:] = 0  # many sums side by side, which the processor adds several at a time
        for trace in range(len(starts) - 1):
            end = starts[trace + 1] - lag
            for first in range(starts[trace], end, len(squares)):
                x, y = x_m[first:], y_m[first:]
                later_x, later_y = x_m[first + lag :], y_m[first + lag :]
                for i in range(min(len(squares), end - first)):
                    squares[i] += (later_x[i] - x[i]) ** 2 + (later_y[i] - y[i]) ** 2
            counts[k] += max(end - starts[trace], 0)
        sums[k] = squares.sum()
    return sums / np.maximum(counts, 1)


def flight_time(steps: Steps, enough: Callable[[Bools], bool] = lambda side: True) -> FlightTime:
    """Fit ``k`` and ``rho`` by least squares on logarithms, on each side of 500 m.

    A side takes those of all flights unless it has ten of its own, and they are ``enough`` in other ways.
    """
    length_m, time_s = steps.flights_m, steps.flights_s
    long = length_m >= FlightTime().long_m

    def fit(side: Bools) -> tuple[float, float]:
        chosen = length_m > 0
        if np.count_nonzero(side) >= MIN_VALUES and enough(side):
            chosen &= side
        found = line(length_m[chosen], time_s[chosen])
        slope = min(max(found.slope, 0.0), 1.0) if found else 1.0
        return math.exp(np.log(time_s[chosen] / length_m[chosen] ** slope).mean()), 1 - slope

    k, rho = fit(~long)
    long_k, long_rho = fit(long)
    return FlightTime(k=max(k, 1e-6), rho=rho, long_k=max(long_k, 1e-6), long_rho=long_rho)


def turning_shares(steps: Steps) -> Floats:
    """The share of turns in each ten degrees, anticlockwise from straight on."""
    turns = steps.turns_deg[~np.isnan(steps.turns_deg)]
    bins = 360 // TURN_BIN_DEG
    counts = np.bincount(((turns + 1e-9) / TURN_BIN_DEG).astype(np.int64) % bins, minlength=bins)
    return counts / max(len(turns), 1)


def autocorrelation(values: Floats, trace: Ints) -> list[float | None]:
    """How each value goes with the 1st to 20th after it in the same trace. NaNs are skipped."""
    sound = ~np.isnan(values)
    values, trace = values[sound], trace[sound]
    if len(values) < 2 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return [None] * LAGS
    values = (values - values.mean()) / values.std()
    # With room between traces, no product spans two. Dividing by all values keeps the figure within 1.
    apart = np.zeros(len(values) + LAGS * (int(trace[-1]) + 1))
    apart[np.arange(len(values)) + LAGS * trace.astype(np.int64)] = values
    longest = np.bincount(trace).max()
    return [
        float(np.einsum("i,i", apart[lag:], apart[:-lag])) / len(values) if lag < longest else None
        for lag in range(1, LAGS + 1)
    ]


@dataclass(frozen=True)
class Slopes:
    """The mean and standard deviation of many lines' slopes: one cell of Table II."""

    mean: float
    deviation: float
    lines: int


def line_slopes(lengths_m: Floats, low_m: float = TAIL_FROM_M) -> list[float]:
    """Minus the slopes of lines through the log-log CCDF from ``low_m`` on, over three ranges.

    The paper does not give its ranges. Ours end where 50, 70 and 90% of the tail is passed, before the drop
    that truncation causes.
    """
    tail = np.sort(lengths_m[lengths_m >= low_m])
    above = 1 - np.arange(len(tail)) / max(len(tail), 1)
    ends = [int(top * len(tail)) for top in _LINE_TOPS]
    lines = [line(tail[:end], above[:end]) for end in ends if end >= MIN_VALUES]
    return [-found.slope for found in lines if found]


def sweep(samples: Samples, low_m: float, executor: Executor, parallel: bool) -> dict[str, Slopes | None]:
    """Table II: line fits with r = w from 2.5 to 10 m, and for the angle model 15 to 90 degrees."""

    def slopes(rule: FlightRule) -> list[float]:
        return line_slopes(rule.steps(samples).flights_m, low_m)

    def cell(angles: Sequence[float]) -> Slopes | None:
        rules = [FlightRule(pause_radius_m=r, width_m=r, angle_deg=a) for r in _SWEPT_M for a in angles]
        by_rule = executor.map(slopes, rules, here=True) if parallel else map(slopes, rules)
        found = [slope for some in track(by_rule, "Sweeping", len(rules)) for slope in some]
        return Slopes(float(np.mean(found)), float(np.std(found)), len(found)) if found else None

    return {name: cell(angles) for name, angles in _SWEPT_DEG.items()}
