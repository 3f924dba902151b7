"""Making a map lumpier than it is known to be, or smoother, so that people meet as often as real ones."""

from functools import cached_property

import numpy as np

from wherewalk.city.model.routine import BELTS
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.core.streams import Purpose, normals

_BLUR_CELLS = 2.5
_SQUARE_CELLS = 64
_CELL_VARIANCE, _CELL_VARIANCE_ALONE = 0.15, 0.45
"""The share of a clump's variance between the cells of a block. It is more where a patch is one block."""


class Clumps:
    """No weight leaves its patch: its zone, or a square of 8 x 8 cells in a larger one.

    So a map stays right as far as it is known.
    """

    def __init__(self, grid: Grid, visits: Floats, zone_of: Ints, allowed: Floats) -> None:
        self._grid = grid
        self._visits = visits
        self._zone_of = zone_of
        self._allowed = allowed
        self._blurred: dict[str, Floats] = {}

    @cached_property
    def belt_of_block(self) -> Ints:
        """The belt of each block of 2 x 2 cells."""
        belts = (self._density_ranks * BELTS).astype(np.int8).clip(max=BELTS - 1)
        return np.repeat(belts, self._grid.side**2 // 4 // len(belts))

    def applied(self, name: str, weights: Floats, clumping: Floats) -> Floats:
        """The map of this name, blurred in belts of negative ``clumping`` and with clumps in the others."""
        if not clumping.any():
            return weights
        ranks = self._density_ranks
        local = np.interp(ranks, (np.arange(BELTS) + 0.5) / BELTS, clumping).astype(np.float32)[:, None]
        changed = weights.reshape(len(ranks), -1)
        if clumping.min() < 0:
            if name not in self._blurred:
                self._blurred[name] = self._blur(weights).reshape(changed.shape)
            changed = changed + (-local).clip(0) * (self._blurred[name] - changed)
        if clumping.max() > 0:
            changed = changed * np.exp(local.clip(0) * self._scores.reshape(changed.shape))
        starts, sizes = self._patches
        before, after = (np.add.reduceat(one.ravel(), starts) for one in (weights, changed))
        return np.asarray(changed.ravel() * np.repeat(before / after.clip(1e-300), sizes))

    @cached_property
    def _patches(self) -> tuple[Ints, Ints]:
        """The first cell of each, and its number of cells."""
        is_first = np.diff(self._zone_of, prepend=-1) != 0
        is_first[::_SQUARE_CELLS] = True
        starts = np.flatnonzero(is_first)
        return starts, np.diff(starts, append=len(is_first))

    @cached_property
    def _density_ranks(self) -> Floats:
        """For each square of 8 x 8 cells, the share of the records that lie in emptier ones."""
        squares = self._visits.reshape(-1, min(_SQUARE_CELLS, len(self._visits))).sum(axis=1)
        order = np.argsort(squares, kind="stable")
        ranks = np.empty(len(squares))
        ranks[order] = (squares[order].cumsum() - squares[order] / 2) / squares.sum()
        return ranks

    @cached_property
    def _scores(self) -> Floats:
        """A normal score for each cell, which is much like those of its block. None comes from a record."""
        by_cell, by_block = (
            normals(np.arange(self._grid.side**2 >> 2 * level), level, Purpose.CLUMPS.value, 1)[:, 0]
            for level in (0, 1)
        )
        sizes = self._patches[1]
        variances = np.where(sizes > 4, _CELL_VARIANCE, _CELL_VARIANCE_ALONE).astype(np.float32)
        shared = (1 - _CELL_VARIANCE) ** 0.5 * np.repeat(by_block, 4)
        return np.asarray(np.repeat(np.sqrt(variances), sizes) * by_cell + shared)

    def _blur(self, weights: Floats) -> Floats:
        from scipy.ndimage import gaussian_filter

        blurred = self._grid.by_cell(gaussian_filter(self._grid.image(weights), _BLUR_CELLS, truncate=3))
        return np.asarray(blurred * self._allowed.clip(max=1))
