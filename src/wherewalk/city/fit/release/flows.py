"""Flows of commuters between districts.

A workplace drawn on a ring has the right distance and any direction. A factor for each pair of districts then
favours the directions that real people take, as far as their flows stand out from the noise.
"""

import math
from dataclasses import replace

import numpy as np

from wherewalk.city.fit.privacy.mechanism import Mechanism, Noisy
from wherewalk.city.generate.placing.population import draw_people, draws_of, steered
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.model.bins import DISTRICTS
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.people.places import HOME, WORK
from wherewalk.stats.quadtree import QuadMap, divide
from wherewalk.stats.tally import Tally

_FEWEST_A_PAIR = 1.5
"""On average a pair of districts has this many people or more, and no fewer than the noise in its count."""
_LOG_FACTOR_SD, _MAX_LOG_FACTOR = 0.5, 2.5
"""A prior on each term of a factor, and a limit on their product."""
_ROUNDS, _PEOPLE = 5, 40_000
_BALANCING_ROUNDS = 20


def flow_keys(grid: Grid, places: Ints) -> Ints:
    """One number for each pair of home and work, from ``places[commuter, place]``, which are cells."""
    return places[:, HOME].astype(np.int64) * grid.side**2 + places[:, WORK]


def with_flows(city: City, mechanism: Mechanism, tally: Tally) -> City:
    """The city with its districts and their factors, from a tally of `flow_keys` with at most 1 a person."""
    levels = _levels(city, mechanism.noise_sd("flows"))
    if not levels:
        return city
    surfaces, districts = Surfaces(city), levels[-1]
    count, district_of = len(districts.keys), districts.labels()
    keys, weights = tally.sums()
    exact = np.zeros((count + 1, count + 1), np.int64)
    np.add.at(exact, tuple(district_of[cells] for cells in np.divmod(keys, city.grid.side**2)), weights)
    real = mechanism.release("flows", exact[:count, :count], 1.0)

    # A pair's factor is a product, with a term for the pair itself and for each wider pair that holds it.
    first_cells = districts.runs[0][np.argsort(districts.runs[2])]
    members = [np.eye(len(wider.keys))[wider.labels()[first_cells]] for wider in levels]
    terms = [np.zeros((len(wider.keys),) * 2) for wider in levels]
    draws = draws_of(surfaces, surfaces.dense("homes"), surfaces.dense("jobs"))
    factors = np.ones((DISTRICTS, DISTRICTS))
    for seed in range(_ROUNDS):
        cells = draw_people(steered(draws, districts, factors), np.arange(_PEOPLE), seed).cells
        drawn = np.zeros(exact.shape)
        np.add.at(drawn, tuple(district_of[cells[cells[:, WORK] >= 0].T]), 1)
        expected = _balanced(drawn[:count, :count], real)
        for member, term in zip(members, terms, strict=True):
            step = _newton_step(term, member, expected, real)
            term += step
            expected = expected * np.exp(member @ step @ member.T)
        logs = np.sum([member @ term @ member.T for member, term in zip(members, terms, strict=True)], axis=0)
        factors[:count, :count] = np.exp(logs.clip(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR))
    return replace(
        city, maps=city.maps | {"districts": districts}, tables=city.tables | {"flow_factors": factors}
    )


def _levels(city: City, noise_sd: float) -> list[QuadMap]:
    """Ways to divide the city, from a few wide districts to the most that its people can support."""
    by_cell = city.maps["visits"].dense()
    most = min(math.sqrt(city.people / max(noise_sd, _FEWEST_A_PAIR)), DISTRICTS - 1)
    levels: list[QuadMap] = []
    limit = by_cell.sum() / most
    while limit < by_cell.sum():
        districts = divide(city.grid, by_cell, limit)
        if 1 < len(districts.keys) <= (len(levels[0].keys) / 2 if levels else most):
            levels.insert(0, districts)
        limit *= 1.4
    return levels


def _balanced(drawn: Floats, real: Noisy) -> Floats:
    """Drawn flows with the real totals by district, which are the maps' business."""
    expected = drawn + 1e-3
    floor = real.sd * np.sqrt(len(drawn)) + 1e-3
    for _ in range(_BALANCING_ROUNDS):
        expected *= max(real.values.sum(), 1) / expected.sum()
        for axis in (0, 1):
            wanted, present = (one.sum(axis=axis, keepdims=True) for one in (real.values, expected))
            expected *= (wanted.clip(0) + floor) / (present + floor)
    return expected


def _newton_step(term: Floats, member: Floats, expected: Floats, real: Noisy) -> Floats:
    """Towards the likeliest term of one level. ``member[district, wider district]`` is 1 or 0."""
    variance = real.sd**2 + expected * (1 + expected.sum() / _PEOPLE)
    slope, curvature = (
        member.T @ (one * expected / variance) @ member for one in (real.values - expected, expected)
    )
    return np.asarray((slope - term / _LOG_FACTOR_SD**2) / (curvature + 1 / _LOG_FACTOR_SD**2)).clip(-1, 1)
