"""The one fine map of a private model: where the records are.

It is measured from coarse blocks down to cells, and only inside blocks that hold enough people, so the budget
goes where the city is. Each noisy count is set against what the coarser map, smoothed, leads one to expect
there. A faint count in empty country is then taken for noise, and the same count beside a crowd for people.
"""

import numpy as np

from wherewalk.city.fit.privacy.mechanism import Mechanism, in_units, shortening
from wherewalk.city.fit.release.study import Study
from wherewalk.city.fit.release.sums import Entries
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.stats.quadtree import QuadMap, divide, pyramid, unpacked
from wherewalk.stats.tally import Tally, counts_by_person

_TOP_DEPTH = 3
"""The first counts are of 8 x 8 blocks."""
_LEVEL_SHARES = (2, 3, 3, 2, 1.2, 0.8, 0.6)
"""Of the budget, from the top down. Finer levels get the last."""
_SHRINK_A_LEVEL = 0.8
"""About how much shorter a person's vector of records gets with each finer level."""
_SURE_SDS = 4.5
_PRIOR_SPREAD = 1.3
"""How far the logarithm of a block's true count may lie from what is expected of it."""
_DETAIL = 2
"""The smoothed map is kept this many levels finer than the counts."""
_SMALLEST_ENTRY_SDS = 0.5


def level_entries(grid: Grid, study: Study, sizes: Ints, cells: Ints) -> Entries:
    """At each level, every person's records by block, as a vector of length 1 at most."""
    person, blocks, records = counts_by_person(np.repeat(np.arange(len(sizes)), sizes), cells)
    levels = _levels(grid)
    for level in reversed(levels):
        scaled = records / (0.6 * study.record_cap * _SHRINK_A_LEVEL ** (levels[0] - level))
        factors = shortening(np.sqrt(np.bincount(person, scaled**2)), 1.0)
        yield f"level {level}", blocks, in_units(scaled * factors[person])
        heads = np.flatnonzero(np.diff(person << 32 | blocks >> 2, prepend=-1))
        person, blocks, records = person[heads], blocks[heads] >> 2, np.add.reduceat(records, heads)


def noisy_density(
    mechanism: Mechanism, sums: dict[str, Tally], grid: Grid, allowed: Floats, people: float, min_people: int
) -> QuadMap:
    """The map, from the sums of `level_entries`. Only a block that counts ``min_people`` is split."""
    levels = _levels(grid)
    shares = np.array(_LEVEL_SHARES).take(np.arange(len(levels)), mode="clip")
    land = pyramid(allowed.clip(max=1))
    detail = max(levels[0] - _DETAIL, 0)
    side = grid.side >> detail
    x, y = Grid(16 / side, grid.depth - detail).centres(np.arange(side**2))
    density: Floats = land[detail] * (1 + x * x + y * y) ** -1.5
    density *= people / density.sum()
    measured = np.arange(4 ** (grid.depth - levels[0]))
    sd = 0.0
    for level, share in zip(levels, shares / shares.sum(), strict=True):
        counts, sd = mechanism.release("visits", sums[f"level {level}"].at(measured), 1.0, share)
        expected = density.reshape(-1, 4 ** (level - detail)).sum(axis=1).clip(1e-300)
        if level == levels[0] and counts.max() < _SURE_SDS * sd:
            raise mechanism.too_few()
        weights, counted = _revised(expected, measured, counts, sd, depth=levels[0] - level)
        density = _smoothed(density, weights, land[detail])
        measured = (measured[counted >= min_people, None] << 2 | np.arange(4)).ravel()
        if not len(measured):
            break
        if detail:
            detail -= 1
            density = np.repeat(density / land[detail + 1], 4) * land[detail]
    by_cell = np.repeat(density / land[detail], 4**detail) * land[0]
    by_cell *= people / by_cell.sum()
    keys = divide(grid, by_cell, _SMALLEST_ENTRY_SDS * mechanism.noise_sd("visits")).keys
    level_of, block, _ = unpacked(keys)
    totals = pyramid(by_cell)
    offsets = np.cumsum([0, *map(len, totals)])
    return QuadMap(grid, keys, np.concatenate(totals)[offsets[level_of] + block].astype(np.float32))


def _levels(grid: Grid) -> range:
    return range(max(grid.depth - _TOP_DEPTH, 0), -1, -1)


def _revised(
    expected: Floats, measured: Ints, counts: Floats, sd: float, depth: int
) -> tuple[Floats, Floats]:
    """Each block's weight after a level's counts, and the likely true counts of the ``measured`` ones."""
    # Counts and weights have different units, since vectors were shortened.
    telling = counts > _SURE_SDS * sd if depth == 0 else np.ones(len(counts), np.bool_)
    unit = max(counts[telling].sum(), sd) / (expected if depth == 0 else expected[measured]).sum()
    likely = _posterior(counts, sd, unit * expected[measured])
    if depth < 2:  # on wide blocks a little false weight would lie far from anybody
        likely *= np.where(likely < (2 - depth) * sd, 0.05, 1)
    weights = expected.copy()
    weights[measured] = likely / unit
    if depth:
        parents = expected.reshape(-1, 4).sum(axis=1) / weights.reshape(-1, 4).sum(axis=1).clip(1e-300)
        weights *= np.repeat(parents**0.8, 4)
    return weights, likely


def _posterior(counts: Floats, sd: float, expected: Floats) -> Floats:
    """The square of the posterior mean of each count's root, under a log-normal prior, by quadrature."""
    likely = counts.copy()
    faint = np.flatnonzero(counts < _SURE_SDS * sd)
    for some in np.array_split(faint, len(faint) // 10_000 + 1):
        middle = np.log(expected[some].clip(1e-6 * sd)) - _PRIOR_SPREAD**2 / 2
        high = np.log(counts[some].clip(0) + 4 * sd)
        logs = np.linspace(np.minimum(middle, high) - 3 * _PRIOR_SPREAD, high, 96)
        misfit = ((counts[some] - np.exp(logs)) / sd) ** 2 + ((logs - middle) / _PRIOR_SPREAD) ** 2
        likely[some] = np.average(np.exp(logs / 2), 0, np.exp((misfit.min(axis=0) - misfit) / 2)) ** 2
    return likely


def _smoothed(density: Floats, weights: Floats, land: Floats) -> Floats:
    """A density whose blocks have these weights, and within each leans towards the heavier neighbours."""
    from scipy.ndimage import gaussian_filter

    block = len(density) // len(weights)
    grid = Grid(1, len(density).bit_length() // 2)

    def blurred(by_cell: Floats) -> Floats:
        return grid.by_cell(gaussian_filter(grid.image(by_cell), 0.35 * block**0.5, mode="nearest"))

    def weighed(by_cell: Floats) -> Floats:
        factors: Floats = weights / by_cell.reshape(-1, block).sum(axis=1).clip(1e-300)
        return by_cell * np.repeat(factors, block)

    if block > 1:
        near_land = land / blurred(land)
        for _ in range(3):
            density = blurred(weighed(density)) * near_land
    return weighed(density)
