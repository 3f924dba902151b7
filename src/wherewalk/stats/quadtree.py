"""Maps in which every entry rests on enough people: count on a quadtree, then peel it.

One map may hold several groups, such as hours. A cell's code is its number with the group's bits above it,
and a node at ``level`` is ``code >> 2 * level``. A key packs a level, a node and four bits for its quadrants.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.core.jit import kernel
from wherewalk.stats.tally import UNIT, Tally, blurred, by_person, ceiling

WHOLE = 0b1111
_LEVEL_SHIFT = 56
_QUADRANTS = np.arange(4)
_SMOOTHING_SIDE = 256
_WORTH_JOINING = 0.15
"""Siblings that cannot stand alone take in the lightest one that can, if they weigh this share of it."""


def key_of(level: Ints | int, node: Ints, quadrants: Ints | int) -> Ints:
    """Pack a key. At level 0 the node is a cell, and its quadrants are `WHOLE`."""
    return level << _LEVEL_SHIFT | node.astype(np.int64) << 4 | quadrants


def unpacked(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The level, node and quadrants of each key."""
    return keys >> _LEVEL_SHIFT, (keys & (1 << _LEVEL_SHIFT) - 1) >> 4, keys & WHOLE


def count_map(
    tally: Tally,
    grid: Grid,
    person: Ints,
    cells: Ints,
    group: Ints | Bools | int = 0,
    weights: Ints | None = None,
    every_level: bool = True,
) -> None:
    """Add the records of whole people to a tally. ``weights`` says what each person's records weigh.

    Distinct people do not add across cells, so each is counted at every level, under the set of quadrants
    that they visit. That gives the exact number of people in any union of siblings. Without
    ``every_level`` only cells are counted, which is enough for a ``min_people`` of 1.
    """
    codes = np.asarray(group, np.int64) << 2 * grid.depth | cells
    tally.add(*_with_ancestors(*by_person(person, codes, weights), grid.depth * every_level))


@kernel
def _with_ancestors(person: Ints, codes: Ints, weights: Ints, depth: int) -> tuple[Ints, Ints]:
    keys = np.empty(len(codes) * (depth + 1), np.int64)
    sums = np.empty(len(keys), np.int64)
    person, nodes, weights = person.copy(), codes.copy(), weights.copy()
    count = out = len(nodes)
    for i in range(count):
        keys[i], sums[i] = nodes[i] << 4 | WHOLE, weights[i]
    for level in range(1, depth + 1):
        parents = 0
        for i in range(count):
            node, quadrant = nodes[i] >> 2, 1 << (nodes[i] & 3)
            if parents and node == nodes[parents - 1] and person[i] == person[parents - 1]:
                weights[parents - 1] += weights[i]
                keys[out - 1] |= quadrant
            else:
                person[parents], nodes[parents], weights[parents] = person[i], node, weights[i]
                keys[out] = level << _LEVEL_SHIFT | node << 4 | quadrant
                parents, out = parents + 1, out + 1
            sums[out - 1] = weights[parents - 1]
        count = parents
    return keys[:out], sums[:out]


@dataclass(frozen=True)
class QuadMap:
    """Entries that do not overlap. Each is a cell, or some quadrants of a node, with one weight."""

    grid: Grid
    keys: Ints
    weights: NDArray[np.float32]

    @classmethod
    def of_cells(cls, grid: Grid, by_cell: Floats) -> Self:
        """A map with one entry for each cell that has weight, for data that needs no pooling."""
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


def peel(tally: Tally, grid: Grid, min_people: int) -> QuadMap:
    """Pool a tally from the root down.

    A quadrant is split off if it has enough people and none gives over half of its weight, or if it has twice
    enough. Its remaining siblings, empty ones too, become one entry if together they have enough. If not, the
    lightest quadrant joins them; or, if they weigh little beside it, their weight goes to what was split off.
    A group with too few people in all is left out.
    """
    keys, people, weight, most = tally.entries()
    levels, nodes, visited = unpacked(keys)
    if min_people == 1 or not len(keys):
        return QuadMap(grid, keys[levels == 0], (weight[levels == 0] / UNIT).astype(np.float32))

    def totals(level: int) -> tuple[Ints, ...]:
        """A level's nodes, and their people, weight and most, with a last row of zeros for absent nodes."""
        own = slice(*np.searchsorted(levels, [level, level + 1]))
        names, firsts = np.unique(nodes[own], return_index=True)
        sums = (np.add.reduceat(people[own], firsts), np.add.reduceat(weight[own], firsts))
        return names, *(np.r_[column, 0] for column in (*sums, np.maximum.reduceat(most[own], firsts)))

    sums = [totals(level) for level in range(grid.depth + 1)]
    open_nodes = sums[-1][0][sums[-1][1][:-1] >= min_people]
    found_keys, found_sums = [], []
    for level in range(grid.depth, 0, -1):
        names, *columns = sums[level - 1]
        children = open_nodes[:, None] << 2 | _QUADRANTS
        child = np.array([column[_index_in(names, children)] for column in columns])
        own = slice(*np.searchsorted(levels, [level, level + 1]))
        by_set = np.zeros((len(open_nodes) + 1, WHOLE + 1), np.int64)
        by_set[_index_in(open_nodes, nodes[own]), visited[own]] = people[own]
        parent_most = sums[level][3][_index_in(sums[level][0], open_nodes)]
        split, rest, rest_sums = _peel_level(child, by_set[:-1], parent_most, min_people)
        pooled = rest_sums[0] >= min_people
        found_keys.append(key_of(level, open_nodes[pooled], rest[pooled]))
        found_sums.append(rest_sums[:, pooled])
        open_nodes, open_sums = children[split], child[:, split]
    keys = np.concatenate([*found_keys, key_of(0, open_nodes, WHOLE)])
    return QuadMap(
        grid, keys, blurred(_topped_up(keys, np.hstack([*found_sums, open_sums]), sums), min_people)
    )


def _peel_level(child: Ints, by_set: Ints, parent_most: Ints, min_people: int) -> tuple[Bools, Ints, Ints]:
    """Which quadrants of some nodes to split off; the remaining ones, as bits; and the totals of those.

    ``child`` is people, weight and most as ``[node, quadrant]``, and ``by_set`` counts people by the set of
    quadrants that they visit.
    """

    def sound(sums: Ints) -> Bools:
        return np.asarray((sums[0] >= min_people) & (2 * sums[2] <= sums[1]))

    def remainder(split: Bools) -> tuple[Ints, Ints]:
        rest, (weight, most) = ~split @ (1 << _QUADRANTS), (child[1:] * ~split).sum(axis=2)
        people = (by_set * (np.arange(WHOLE + 1) & rest[:, None] > 0)).sum(axis=1)
        return rest, np.array([people, weight, np.minimum(most, parent_most)])

    split = sound(child) | (child[0] >= 2 * min_people)  # one busy person must not blur a crowd
    rest_sums, weights = remainder(split)[1], np.where(split, child[1], np.iinfo(np.int64).max)
    # What one person weighs has no say in this, or a remote one would show in the shape of the entries.
    others = rest_sums[1] - (child[2] * ~split).max(axis=1)
    joins = ~sound(rest_sums) & (others > _WORTH_JOINING * weights.min(axis=1))
    split[joins, weights[joins].argmin(axis=1)] = False
    return split, *remainder(split)


def _topped_up(keys: Ints, own: Ints, sums: list[tuple[Ints, ...]]) -> Floats:
    """Cut each entry to its ceiling, and give what was cut or left out to those around it.

    From the cells up, a node's entries grow until they weigh what the node would if its heaviest person were
    like the others, so that person's weight does not show. Quiet districts thus keep their share.
    """
    levels, nodes, _ = unpacked(keys)
    ceilings = ceiling(own[0], own[1], own[2])
    topped = np.minimum(own[1] / UNIT, ceilings)
    for level, (names, people, weight, most) in enumerate(sums[1:], 1):
        under = np.flatnonzero(levels <= level)
        node = _index_in(names, nodes[under] >> 2 * (level - levels[under]))
        total = (weight - most) / UNIT * people / (people - 1).clip(1)
        factor = total / np.bincount(node, topped[under], len(weight)).clip(1e-300)
        topped[under] = np.minimum(topped[under] * factor[node].clip(1), ceilings[under])
    return np.asarray(topped)


def divide(grid: Grid, by_cell: Floats, most: float) -> QuadMap:
    """Cut a map into squares, quartering each that weighs over ``most``. Every entry gets weight 1."""
    sums, nodes, found = pyramid(by_cell), np.zeros(1, np.int64), []
    for level in range(grid.depth, -1, -1):
        nodes = nodes[sums[level][nodes] > 0]
        heavy = (sums[level][nodes] > most) & (level > 0)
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


def _index_in(rising: Ints, wanted: Ints) -> Ints:
    """Where each wanted value is, or ``len(rising)``."""
    at = np.searchsorted(rising, wanted)
    return np.where(np.r_[rising, -1][at] == wanted, at, len(rising))
