"""Least squares for a noisy simulation, by Gauss-Newton steps on slopes that are found by regression."""

from collections.abc import Callable, Iterable

import numpy as np

from wherewalk.core.arrays import Bools, Floats

Trials = Callable[[list[tuple[Floats, int]]], Iterable[Floats]]
"""Gives the residuals of each point, simulated with the noise that the number beside it stands for."""

_MEMORY = 0.85
"""The weight of a round's slopes in the next round."""
_WIDEST, _NARROWEST = 0.5, 0.3
_MAX_STRIDE = 1.0
_PRIOR = 0.1
_RIDGE = 0.2


def inverted(trials: Trials, low: Floats, high: Floats, rounds: int, pairs: int) -> Floats:
    """The point between ``low`` and ``high`` whose mean residuals are least.

    A unit of any parameter should have a clear effect, and 0 be a fair guess: the search starts there, and is
    drawn back to it wherever the residuals do not care. Each round tries ``pairs`` of points on opposite
    sides of the best so far, closer together in the directions that matter most. The two share their noise,
    so their difference shows the slope. Steps shorten as the rounds go by, and the last are averaged.
    """
    rng = np.random.default_rng(0)
    identity = np.eye(len(low))
    centre, shape = np.clip(0.0, low, high), identity
    spans: Floats = np.zeros_like(identity)
    rises: Floats = np.zeros(1)
    centres = []
    for number, width in enumerate(np.geomspace(_WIDEST, _NARROWEST, rounds)):
        offsets = width * _directions(rng, pairs if number else 2 * pairs, len(low)) @ shape
        points = np.clip([centre + offsets, centre - offsets], low, high)
        runs = [(point, 2 * pairs * number + pair) for side in points for pair, point in enumerate(side)]
        residuals = np.array(list(trials(runs))).reshape(2, len(offsets), -1)
        across = points[0] - points[1]
        spans = _MEMORY * spans + across.T @ across
        rises = _MEMORY * rises + across.T @ (residuals[0] - residuals[1])
        slopes = np.linalg.solve(spans + _RIDGE * identity, rises)
        here = residuals.mean(axis=(0, 1)) + (centre - points.mean(axis=(0, 1))) @ slopes
        curvature = slopes @ slopes.T
        damped = curvature + (_PRIOR + 0.1 + 0.05 * here @ here) * identity
        step = _newton_step(damped, slopes @ here + _PRIOR * centre, centre <= low, centre >= high)
        pace = min(1.0, rounds / (4 * number + 1))
        centre = np.clip(centre + pace * step / max(np.abs(step).max() / _MAX_STRIDE, 1), low, high)
        centres.append(centre)
        sharpness, axes = np.linalg.eigh(curvature)
        shape = (axes * (1 + sharpness.clip(0) / 4) ** -0.25).T
    return np.asarray(np.mean(centres[-max(rounds // 4, 1) :], axis=0))


def _directions(rng: np.random.Generator, count: int, dimensions: int) -> Floats:
    """Random directions with a variance of 1 along each axis, at right angles as far as there is room."""
    bases = [np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0] for _ in range(0, count, dimensions)]
    return np.asarray(np.concatenate(bases)[:count] * dimensions**0.5)


def _newton_step(curvature: Floats, gradient: Floats, lowest: Bools, highest: Bools) -> Floats:
    """For the parameters that are not pressed against a bound."""
    free = ~((lowest & (gradient > 0)) | (highest & (gradient < 0)))
    step = np.zeros(len(gradient))
    step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
    return step
