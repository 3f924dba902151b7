"""How like some traces a walk is, once it has been observed the same way (Rhee et al. 2008, section V.B)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import starts_of
from wherewalk.core.sections import Section
from wherewalk.stats.tails import tail_slope
from wherewalk.walks.measure.samples import Samples
from wherewalk.walks.measure.statistics import Diffusion, ks_distance
from wherewalk.walks.measure.steps import FlightRule, Steps
from wherewalk.walks.model.walk import Walk
from wherewalk.walks.stepper import pieces, walk_tables

KS_GOAL = 0.08
SLOPE_GOAL = 0.15

_TRIAL_FLIGHTS = 40_000
_MOST_TRIAL_SAMPLES = 1_000_000
_MOST_TRIAL_STEPS = 1_000_000
_MOST_TRIAL_TRACES = 2_000


@dataclass(frozen=True)
class Observed:
    """Traces, the rule that cuts them, and where the tail of their flights begins."""

    samples: Samples
    rule: FlightRule
    tail_from_m: float

    @cached_property
    def steps(self) -> Steps:
        """The flights and pauses."""
        return self.rule.steps(self.samples)

    @cached_property
    def slope(self) -> float | None:
        """The truncated Pareto's alpha for the flights, if they have a tail."""
        return tail_slope(self.steps.flights_m, self.tail_from_m)

    @cached_property
    def diffusion(self) -> Diffusion:
        """The mean squared displacement."""
        return Diffusion.of(self.samples)

    @property
    def paused(self) -> float:
        """The share of time spent in pauses."""
        return float(self.steps.pauses_s.sum() / self.samples.durations_s.sum())

    def imitated(self, walk: Walk, seed: int, size: float = 1.0) -> "Observed":
        """Traces from a walk, as long as these and observed alike, with flights enough to judge it by."""
        gait, real, interval_s = walk_tables(walk), self.samples, self.samples.interval_s
        wanted = min(_TRIAL_FLIGHTS * len(real.x_m) / max(len(self.steps.flights_m), 1), _MOST_TRIAL_SAMPLES)
        wanted = size * min(wanted, _MOST_TRIAL_STEPS * gait.step_s / interval_s)
        lengths = np.minimum(np.sort(np.diff(real.starts)), max(int(wanted / 10), 2))
        traces = math.ceil(min(wanted / lengths.mean(), size * _MOST_TRIAL_TRACES))
        lengths = lengths[((np.arange(traces) + 0.5) / traces * len(lengths)).astype(np.int64)]
        walked = [
            next(pieces(gait, range(node, node + 1), (rows - 1) * interval_s, seed, interval_s, rows))
            for node, rows in enumerate(lengths.tolist())
        ]
        samples = Samples(
            interval_s=interval_s,
            starts=starts_of(lengths),
            x_m=np.concatenate([piece.x_m for piece in walked]),
            y_m=np.concatenate([piece.y_m for piece in walked]),
            sources=pa.repeat("walk", traces),
            start_s=np.zeros(traces),
            origins=np.full((traces, 2), math.nan),
        )
        return replace(self, samples=samples)


@dataclass(frozen=True, kw_only=True)
class Fidelity:
    """A fresh walk from a model against the traces, both cut by the same rule (the paper's Figure 9)."""

    real: Observed
    walked: Observed

    @cached_property
    def flights_ks(self) -> float | None:
        """The KS distance between the lengths of flights."""
        return ks_distance(self.real.steps.flights_m, self.walked.steps.flights_m)

    @cached_property
    def pauses_ks(self) -> float | None:
        """The KS distance between the times of pauses."""
        return ks_distance(self.real.steps.pauses_s, self.walked.steps.pauses_s)

    @property
    def slope_error(self) -> float | None:
        """The walk's tail slope less that of the traces."""
        real, walked = self.real.slope, self.walked.slope
        return None if real is None or walked is None else walked - real

    @property
    def miss(self) -> float:
        """The worst of those three as a multiple of its goal: 0.08, 0.08 and 0.15."""
        figures = (self.flights_ks, KS_GOAL), (self.pauses_ks, KS_GOAL), (self.slope_error, SLOPE_GOAL)
        return max((abs(figure) / goal for figure, goal in figures if figure is not None), default=math.inf)

    @cached_property
    def diffusion(self) -> Diffusion:
        """The walk's mean squared displacement, at the lags of the traces'."""
        return Diffusion.of(self.walked.samples, self.real.diffusion.lags_s)

    @property
    def msd_factor(self) -> float | None:
        """By what factor the two displacement curves differ, as a geometric mean over the lags."""
        real, walked = self.real.diffusion.msd_m2, self.diffusion.msd_m2
        sound = (real > 0) & (walked > 0)
        return float(np.exp(np.abs(np.log(walked[sound] / real[sound])).mean())) if sound.any() else None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        names = ("flights_ks", "pauses_ks", "slope_error", "msd_factor")
        walked = {
            "alpha": self.walked.slope,
            "paused_share": self.walked.paused,
            "msd": self.diffusion.to_dict(),
        }
        return {name: getattr(self, name) for name in names} | {"close": self.miss <= 1, "walk": walked}

    def section(self) -> Section:
        """The same for reading."""
        real, walked = self.real, self.walked

        def row(name: str, *figures: float | None, digits: int = 2) -> list[str]:
            return [name, *("" if figure is None else f"{figure:.{digits}f}" for figure in figures)]

        rows = [
            row("Flight lengths, KS distance", None, None, self.flights_ks, digits=3),
            row("Pause times, KS distance", None, None, self.pauses_ks, digits=3),
            row("Tail slope of flights", real.slope, walked.slope, self.slope_error),
            row("Share of time paused", real.paused, walked.paused, walked.paused - real.paused),
            row("MSD slope to 30 min", real.diffusion.gamma_short, self.diffusion.gamma_short, None),
            row("MSD slope from 30 min", real.diffusion.gamma_long, self.diffusion.gamma_long, None),
            row("MSD, mean factor apart", None, None, self.msd_factor),
        ]
        far = f"This walk misses a goal: {KS_GOAL} for each KS distance, and {SLOPE_GOAL} for the slope."
        title, header = "The fitted walk, sampled and cut like the traces", ["", "Traces", "Walk", "Error"]
        return Section(title, rows, header, far if self.miss > 1 else "")
