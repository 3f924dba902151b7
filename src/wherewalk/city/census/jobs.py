"""Mending the map of jobs.

Drawing a commute and then a workplace on that ring favours places that lie on many rings and have few
rivals there. A few rounds of reweighting bring the drawn workplaces back to the model's own map.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from wherewalk.city.generate.population import draw_people, draws_of
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.core.executor import Executor
from wherewalk.stats.quadtree import QuadMap, divide

_ROUNDS = 12
_CHUNKS = 4
_PEOPLE = 160_000
_LIMIT = 3.0
"""No weight changes by more than ``exp(_LIMIT)``."""


def job_factors(surfaces: Surfaces, executor: Executor) -> QuadMap:
    """What to multiply the weights of workplaces by, in squares that each hold a small share of the jobs."""
    homes, jobs = surfaces.dense("homes"), surfaces.dense("jobs")
    squares = divide(surfaces.grid, jobs, jobs.sum() * 200 / _PEOPLE)
    labels = squares.labels() % (len(squares.keys) + 1)
    wanted = np.bincount(labels, jobs, len(squares.keys) + 1) / jobs.sum()
    logs = np.zeros(len(wanted))
    for number in range(_ROUNDS):
        draws = draws_of(surfaces, homes, jobs * np.exp(logs)[labels])
        chunks = np.array_split(np.arange(_PEOPLE), _CHUNKS)
        draw = partial(draw_people, draws, seed=number)
        cells = np.concatenate([some.cells[:, 1] for some in executor.map(draw, chunks, here=True)])
        got = np.bincount(labels[cells[cells >= 0]], minlength=len(wanted))
        # Bold at first; then averaging out the noise of the draws.
        step = 1.3 if number < _ROUNDS - 3 else 0.5
        logs = (logs + step * np.log((wanted * got.sum() + 5) / (got + 5))).clip(-_LIMIT, _LIMIT)
    return replace(squares, weights=np.exp(logs[:-1]).astype(np.float32))
