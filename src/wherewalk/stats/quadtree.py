"""Maps whose entries are nodes of a quadtree: single cells where much is known, and wide squares elsewhere.

One map may hold several groups, such as hours. A cell's code is its number with the group's bits above it,
and a node at ``level`` is ``code >> 2 * level``. A key packs a level, a node and four bits for its quadrants.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import MAX_DEPTH, Grid

WHOLE = 0b1111
_LEVEL_SHIFT = 56
_QUADRANTS = np.arange(4)
_SMOOTHING_SIDE = 256


def key_of(level: Ints | int, node: Ints, quadrants: Ints | int) -> Ints:
    """Pack a key. At level 0 the node is a cell, and its quadrants are `WHOLE`."""
    return level << _LEVEL_SHIFT | node.astype(np.int64) << 4 | quadrants


def unpacked(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The level, node and quadrants of each key."""
    return keys >> _LEVEL_SHIFT, (keys & (1 << _LEVEL_SHIFT) - 1) >> 4, keys & WHOLE


@dataclass(frozen=True)
class QuadMap:
    """Entries that do not overlap. Each is a cell, or some quadrants of a node, with one weight."""

    grid: Grid
    keys: Ints
    weights: NDArray[np.float32]

    @classmethod
    def of_cells(cls, grid: Grid, by_cell: Floats) -> Self:
        """A map with one entry for each cell that has weight."""
        cells = np.flatnonzero(by_cell)
        return cls(grid, key_of(0, cells, WHOLE), by_cell[cells].astype(np.float32))

    @cached_property
    def runs(self) -> tuple[Ints, Ints, Ints]:
        """The runs of codes that the entries cover, in order: start, stop, and which entry."""
        level, node, quadrants = unpacked(self.keys)
        covers = (quadrants[:, None] >> _QUADRANTS & 1).astype(np.bool_)
        covers[quadrants == WHOLE, 1:] = False
        entry, quadrant = np.nonzero(covers)
        size = 1 << 2 * (level - (quadrants != WHOLE))[entry]
        start = (node << 2 * level)[entry] + quadrant * size
        order = np.argsort(start)
        return start[order], (start + size)[order], entry[order]

    @property
    def groups(self) -> Ints:
        """The group of each entry."""
        level, node, _ = unpacked(self.keys)
        return node >> 2 * (self.grid.depth - level)

    @property
    def sizes_m(self) -> Floats:
        """The side of a square as large as each entry."""
        start, stop, entry = self.runs
        return np.sqrt(np.bincount(entry, stop - start, len(self.keys))) * self.grid.cell_m

    def outline(self) -> Self:
        """The same entries, each with weight 1: for a map that only divides the city up."""
        return replace(self, weights=np.ones_like(self.weights))

    def labels(self, group: int = 0) -> NDArray[np.int32]:
        """The entry that covers each cell, or -1."""
        cells = self.grid.side**2
        start, stop, entry = self.runs
        own = slice(*np.searchsorted(start, [group * cells, (group + 1) * cells]))
        edges = np.r_[0, np.c_[start[own], stop[own]].ravel() - group * cells, cells]
        return np.repeat(
            np.r_[np.c_[np.full_like(entry[own], -1), entry[own]].ravel(), -1].astype(np.int32),
            np.diff(edges),
        )

    def dense(self, group: int = 0, prior: Floats | None = None) -> NDArray[np.float64]:
        """A weight for each cell. An entry is spread evenly, or in proportion to a ``prior`` by cell."""
        labels = self.labels(group) + 1
        total = np.bincount(labels, prior, len(self.keys) + 1)
        scale = np.divide(np.r_[0, self.weights], total, out=np.zeros(len(total)), where=total > 0)
        return scale[labels] if prior is None else scale[labels] * prior

    def smooth(self, allowed: Floats | None = None) -> NDArray[np.float64]:
        """Group 0 as `dense` gives it, but with a wide entry's weight leaning towards its busy neighbours.

        Spread evenly, the few people of a rural entry would stand up to tens of kilometres too far out.
        This uses the entries alone, so it tells nothing more about anybody.
        """
        density = self.dense(prior=allowed)
        if not unpacked(self.keys)[0].any():
            return density
        coarse = Grid(1, min(self.grid.side, _SMOOTHING_SIDE).bit_length() - 1)
        side, block = coarse.side, (self.grid.side // coarse.side) ** 2
        offset = np.fft.fftfreq(2 * side, 1 / (2 * side))
        pull = np.fft.rfft2((1 + offset[:, None] ** 2 + offset**2) ** -1.5)
        for _ in range(4):
            image = coarse.image(density.reshape(-1, block).sum(axis=1))
            near = np.fft.irfft2(np.fft.rfft2(image, (2 * side, 2 * side)) * pull)[:side, :side]
            # Rounded, so that the last bits of a machine's FFT do not change what a seed means.
            prior = np.repeat(coarse.by_cell(near.astype(np.float32)), block).astype(np.float64)
            density = self.dense(prior=prior if allowed is None else prior * allowed)
        return density


def divide(grid: Grid, by_cell: Floats, limit: float, coarsest: int = MAX_DEPTH) -> QuadMap:
    """Cut a map into squares, quartering each that weighs over ``limit`` or is above the level ``coarsest``.

    Every entry gets weight 1, and squares with no weight are left out.
    """
    sums, nodes, found = pyramid(by_cell), np.zeros(1, np.int64), []
    for level in range(grid.depth, -1, -1):
        nodes = nodes[sums[level][nodes] > 0]
        heavy = ((sums[level][nodes] > limit) | (level > coarsest)) & (level > 0)
        found.append(key_of(level, nodes[~heavy], WHOLE))
        nodes = (nodes[heavy, None] << 2 | _QUADRANTS).ravel()
    keys = np.concatenate(found)
    return QuadMap(grid, keys, np.ones(len(keys), np.float32))


def pyramid(by_cell: Floats) -> list[Floats]:
    """The weight of every node, level by level from the cells up."""
    levels = [by_cell]
    while len(last := levels[-1]) > 1:
        levels.append(last[::4] + last[1::4] + last[2::4] + last[3::4])
    return levels
