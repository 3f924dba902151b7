"""Fitting a walk to traces: the search that Rhee et al. 2008 did by hand (section V.B).

Sampling cuts corners and hides short pauses, so what is measured on traces is not a generator's parameter.
Each candidate is therefore walked, sampled and cut by the same rule as the traces, and judged on that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.progress import BAR
from wherewalk.walks.fit.fidelity import KS_GOAL, SLOPE_GOAL, Fidelity, Observed
from wherewalk.walks.measure.samples import Samples
from wherewalk.walks.measure.statistics import Diffusion, flight_time, shares_upto
from wherewalk.walks.measure.steps import FlightRule, Steps
from wherewalk.walks.model.laws import Stable, Uniform
from wherewalk.walks.model.walk import Walk

LEAST_FLIGHTS = 20

_ROUNDS = 10
_BODY = np.linspace(0.02, 0.98, 25)
_FAR = np.array([0.97, 0.99, 0.998])


def frame_of(samples: Samples, steps: Steps) -> Walk:
    """What is measured and not searched for: flight time, and an area that holds any one trace."""
    if len(steps.flights_m) < LEAST_FLIGHTS:
        raise InputError(
            f"there are {len(steps.flights_m)} flights, and a walk needs {LEAST_FLIGHTS}; "
            "give more traces, or leave out -o"
        )
    first = samples.starts[:-1]
    sides = [
        (np.maximum.reduceat(v, first) - np.minimum.reduceat(v, first)).max()
        for v in (samples.x_m, samples.y_m)
    ]
    width_m, height_m = np.maximum(sides, max(sides) / 4).tolist()  # a mere strip would dictate the headings
    return Walk(timing=flight_time(steps), width_m=width_m, height_m=height_m)


def searched(real: Observed, executor: Executor) -> Walk:
    """The walk that looks most like the traces. The paper's model is extended only where it falls short."""
    # A merged flight meanders. Flown straight at the pace that it makes good, it would look like a pause.
    straight = replace(real.rule, angle_deg=min(real.rule.angle_deg, FlightRule().angle_deg))
    frame = frame_of(real.samples, real.steps)
    search = _Search(real, replace(frame, timing=flight_time(straight.steps(real.samples))), executor)
    with BAR.get()("Fitting the walk", None) as advance:
        best, miss = search.run(search.knobs(short=False), advance)
        if miss > 0.5:  # a walk so near a goal may cross it with another seed
            other, other_miss = search.run(search.knobs(short=True), advance)
            best = other if other_miss < 0.8 * miss else best
    return best


@dataclass(frozen=True)
class _Knob:
    """A parameter to search for. All are searched on a log scale, on which ``step`` has a clear effect."""

    least: float
    start: float
    most: float
    step: float


@dataclass(frozen=True)
class _Search:
    real: Observed
    frame: Walk
    work: Executor

    def knobs(self, short: bool) -> dict[tuple[str, str], _Knob]:
        """The paper's six parameters, and those of ``short`` flights if asked."""
        flights_m, pauses_s = self.real.steps.flights_m, self.real.steps.pauses_s
        median_m, far_m, most_m = np.quantile(flights_m[flights_m > 0], [0.5, _FAR[-1], 1]).tolist()
        alpha = min(max(self.real.slope or 1.5, 0.3), 1.7)
        knobs = {
            ("flights_m", "exponent"): _Knob(0.2, alpha, 2, 0.08),
            ("flights_m", "scale"): _Knob(median_m / 50, median_m / 2, far_m, 0.2),
            ("flights_m", "most"): _Knob(far_m, most_m, 1.5 * most_m, 0.5),
        }
        if short:
            radius_m = self.real.rule.pause_radius_m
            knobs["flights_m", "short_share"] = _Knob(0.02, 0.7, 0.97, 0.08)
            knobs["flights_m", "short_scale"] = _Knob(radius_m / 10, 0.8 * radius_m, 10 * radius_m, 0.15)
        if len(pauses_s):
            # A pause hides up to an interval at either end.
            interval_s = self.real.samples.interval_s
            median_s, far_s, most_s = (np.quantile(pauses_s, [0.5, _FAR[-1], 1]) + interval_s).tolist()
            # The odds of a pause after a flight go with the scale, so it starts from how many there are.
            start_s = median_s * min(max(len(pauses_s) / len(flights_m), 0.1), 1) ** 2 / 2
            knobs["pauses_s", "exponent"] = _Knob(0.2, 0.8, 2, 0.1)
            knobs["pauses_s", "scale"] = _Knob(interval_s / 1000, start_s, far_s, 0.5)
            knobs["pauses_s", "most"] = _Knob(far_s, most_s, 1.5 * most_s, 0.5)
        return knobs

    def run(
        self, knobs: dict[tuple[str, str], _Knob], advance: Callable[[float], None]
    ) -> tuple[Walk, float]:
        """Gauss-Newton, with differences taken over steps that stand out from the sampling noise."""
        steps = np.array([knob.step for knob in knobs.values()])
        least, start, most = np.log([[knob.least, knob.start, knob.most] for knob in knobs.values()]).T
        low, high = (least - start) / steps, (most - start) / steps

        def walk_at(point: Floats) -> Walk:
            laws: dict[str, dict[str, float]] = {}
            for (law, name), value in zip(knobs, np.exp(start + point * steps), strict=True):
                laws.setdefault(law, {})[name] = float(f"{value:.3g}")
            pauses = Stable(**laws["pauses_s"]) if "pauses_s" in laws else Uniform(least=0.0, most=0.0)
            return replace(self.frame, flights_m=Stable(**laws["flights_m"]), pauses_s=pauses)

        def errors(point: Floats) -> Floats:
            return self._errors(self.real.imitated(walk_at(point), seed=0))

        def gradient(point: Floats) -> Floats:
            ups, downs = (np.clip(point + sign * np.eye(len(point)), low, high) for sign in (1, -1))
            found = np.array(list(self.work.map(errors, [*ups, *downs], here=True)))
            advance(1)
            return np.asarray((found[: len(point)] - found[len(point) :]).T / np.diag(ups - downs))

        # SciPy takes the size of its first stride from the starting point, so that is kept away from zero.
        found = least_squares(
            lambda point: errors(point - 2),
            np.full(len(knobs), 2.0),
            lambda point: gradient(point - 2),
            (low + 2 - 1e-9, high + 2),
            ftol=0.02,
            xtol=0.02,
            max_nfev=_ROUNDS,
        )
        walk = walk_at(found.x - 2)
        return walk, Fidelity(real=self.real, walked=self.real.imitated(walk, seed=1, size=2)).miss

    @cached_property
    def _marks(self) -> list[tuple[Floats, Floats]]:
        """For flights and for pauses: some quantiles of the real ones, and the share up to each."""
        marks = []
        for values in map(np.sort, (self.real.steps.flights_m, self.real.steps.pauses_s)):
            far = _FAR[(1 - _FAR) * len(values) >= 3]
            at = (
                values[(np.concatenate([_BODY, far]) * len(values)).astype(np.int64)]
                if len(values)
                else values
            )
            marks.append((at, shares_upto(values, at)))
        return marks

    def _errors(self, walked: Observed) -> Floats:
        """The misses, as multiples of their goals. Far tails, MSD and time paused count for less."""
        errors, body = [], len(_BODY)
        for (at, real), values in zip(
            self._marks, (walked.steps.flights_m, walked.steps.pauses_s), strict=True
        ):
            shares = shares_upto(np.sort(values), at)
            errors.append((shares - real)[:body] / KS_GOAL * (3 / body) ** 0.5)
            errors.append(0.15 * np.log((1.0005 - shares[body:]) / (1.0005 - real[body:])))
        if self.real.slope is not None:
            error = 4.0 if walked.slope is None else walked.slope - self.real.slope
            errors.append(1.5 * np.arcsinh([error / SLOPE_GOAL]))
        spread = self.real.diffusion.msd_m2, Diffusion.of(walked.samples, self.real.diffusion.lags_s).msd_m2
        errors.append(0.4 * np.arcsinh(np.log((spread[1] + 1) / (spread[0] + 1))) / len(spread[0]) ** 0.5)
        return np.concatenate([*errors, [2 * (walked.paused - self.real.paused)]])
