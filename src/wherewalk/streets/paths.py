"""Quickest paths between spots on the streets. Each pair of spots is searched for once."""

import heapq
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.executor import Executor
from wherewalk.core.jit import inlined, kernel
from wherewalk.streets.hierarchy import IN, NO_EDGE, OUT, Hierarchy
from wherewalk.streets.network import NO_LINK, Spots, Streets

_PAIRS_AT_ONCE = 10_000
_USUAL_ARCS = 100


class Paths(NamedTuple):
    """Trip ``t`` takes the path ``of_trip[t]``, and path ``p`` has ``arcs[starts[p]:starts[p + 1]]``.

    It joins its first arc at one spot and leaves its last at the other. With no path there are no arcs, and
    the cost is infinite.
    """

    of_trip: Ints
    costs_s: Floats
    starts: Ints
    arcs: Ints


class _Network(NamedTuple):
    hierarchy: Hierarchy
    junctions: Ints
    """``[arc]``: the one that it leaves."""
    costs_s: Floats
    link: Ints
    """``[spot]``"""
    share: Floats
    """``[spot]``: of its link, the part before it."""


class _Search(NamedTuple):
    """Arrays are ``[OUT or IN, rank]``: from the origin, and back from the destination."""

    reached: Floats
    lower: Ints
    """The rank that it was reached from, or -1."""
    by: Ints
    """By which edge; or at the search's beginning, by which arc."""
    pending: Ints
    """Room for the edges that wait to be unpacked."""


def quickest_paths(
    streets: Streets, network: int, hierarchy: Hierarchy, spots: Spots, trips: Ints, executor: Executor
) -> Paths:
    """For ``trips[trip, origin or destination]``, which count in ``spots``."""
    share = spots.along_m / streets.lengths_m[spots.link].clip(1e-9)
    graph = _Network(hierarchy, streets.junctions.ravel(), streets.costs_s(network), spots.link, share)
    keys, of_trip = np.unique(trips[:, 0] * len(share) + trips[:, 1], return_inverse=True)
    pairs = np.column_stack(np.divmod(keys, max(len(share), 1)))
    parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
    found = executor.map(partial(_paths_of, graph), parts, "Finding paths", here=True)
    costs_s, counts, arcs = map(np.concatenate, zip(*found, strict=True))
    executor.require(2 * arcs.nbytes, "the paths", "use fewer people or days")
    return Paths(of_trip, costs_s, starts_of(counts), arcs)


def _paths_of(graph: _Network, pairs: Ints) -> tuple[Floats, Ints, Ints]:
    count = len(graph.hierarchy.ranks)
    lower, by = np.empty((2, 2, count), np.int64)
    search = _Search(np.full((2, count), np.inf), lower, by, np.empty(2 * count + 2, np.int64))
    return _search_all(graph, pairs, search)


@kernel
def _search_all(graph: _Network, pairs: Ints, search: _Search) -> tuple[Floats, Ints, Ints]:
    """The pairs come in order, so the climb from an origin serves all its destinations."""
    costs_s, counts = np.full(len(pairs), math.inf), np.zeros(len(pairs), np.int64)
    arcs = np.empty(len(search.pending) + _USUAL_ARCS * len(pairs), np.int32)
    touched = [[0], [0]]
    size = 0
    for pair in range(len(pairs)):
        origin, destination = pairs[pair, 0], pairs[pair, 1]
        link, summit = graph.link[origin], -1
        if link == NO_LINK or graph.link[destination] == NO_LINK:
            pairs[pair, 0] = -1  # so that the next pair does not count on this one's climb
            continue
        ahead = graph.share[destination] - graph.share[origin]
        direct = 2 * link + (ahead < 0 or (ahead == 0 and math.isinf(graph.costs_s[2 * link])))
        if link == graph.link[destination] and math.isfinite(graph.costs_s[direct]):
            costs_s[pair] = abs(ahead) * graph.costs_s[direct]
        for side in (OUT, IN):
            if side == IN or pair == 0 or pairs[pair - 1, 0] != origin:
                limit_s = costs_s[pair] if side == IN else math.inf
                cost_s, summit = _climb(graph, search, side, pairs[pair, side], limit_s, touched[side])
        if size + len(search.pending) > len(arcs):
            arcs = np.concatenate((arcs, arcs))
        if summit >= 0:
            costs_s[pair] = cost_s
            counts[pair] = _unpack(graph.hierarchy, search, summit, arcs[size:])
        elif math.isfinite(costs_s[pair]):
            arcs[size] = direct
            counts[pair] = 1
        size += counts[pair]
    return costs_s, counts, arcs[:size].copy()


@kernel
def _climb(
    graph: _Network, search: _Search, side: int, spot: int, best_s: float, touched: list[int]
) -> tuple[float, int]:
    """Search upwards from a spot. From a destination, find where to meet the origin's, under ``best_s``."""
    up, reached = graph.hierarchy, search.reached[side]
    for rank in touched:
        reached[rank] = math.inf
    touched.clear()
    queue = [(math.inf, 0)]
    for arc in (2 * graph.link[spot], 2 * graph.link[spot] + 1):
        share = graph.share[spot] if arc & 1 != side else 1 - graph.share[spot]
        rank = up.ranks[graph.junctions[arc ^ (side == OUT)]]
        if math.isfinite(graph.costs_s[arc]) and share * graph.costs_s[arc] < reached[rank]:
            _reach(search, side, rank, share * graph.costs_s[arc], -1, arc)
            touched.append(rank)
            heapq.heappush(queue, (reached[rank], rank))
    summit = -1
    while queue[0][0] < best_s:
        so_far, rank = heapq.heappop(queue)
        if so_far > reached[rank] or _is_stalled(up, reached, side, rank):
            continue
        if side == IN and so_far + search.reached[OUT, rank] < best_s:
            best_s, summit = so_far + search.reached[OUT, rank], rank
        for step in range(up.starts[2 * rank + side], up.starts[2 * rank + side + 1]):
            upper, cost_s = up.uppers[step], so_far + up.costs[step]
            if cost_s < reached[upper] and cost_s < best_s:
                _reach(search, side, upper, cost_s, rank, up.edges[step])
                touched.append(upper)
                heapq.heappush(queue, (cost_s, upper))
    return best_s, summit


@inlined
def _reach(search: _Search, side: int, rank: int, cost_s: float, lower: int, by: int) -> None:
    search.reached[side, rank] = cost_s
    search.lower[side, rank] = lower
    search.by[side, rank] = by


@inlined
def _is_stalled(up: Hierarchy, reached: Floats, side: int, rank: int) -> bool:
    """Whether a junction is nearer by way of a higher one, so that no quickest path climbs through it."""
    for step in range(up.starts[2 * rank + 1 - side], up.starts[2 * rank + 2 - side]):
        if reached[up.uppers[step]] + up.costs[step] < reached[rank]:
            return True
    return False


@inlined
def _unpack(up: Hierarchy, search: _Search, summit: int, arcs: Ints) -> int:
    """Write the arcs of the path over a summit, and return their number."""
    pending = search.pending
    waiting, rank = 0, summit
    while search.lower[OUT, rank] >= 0:
        pending[waiting] = search.by[OUT, rank]
        waiting += 1
        rank = search.lower[OUT, rank]
    arcs[0] = search.by[OUT, rank]
    count, rank = 1, summit
    while waiting or search.lower[IN, rank] >= 0:
        if waiting:
            waiting -= 1
            edge = pending[waiting]
        else:
            edge = search.by[IN, rank]
            rank = search.lower[IN, rank]
        while up.halves[edge, 0] != NO_EDGE:
            pending[waiting] = up.halves[edge, 1]
            waiting += 1
            edge = up.halves[edge, 0]
        arcs[count] = up.halves[edge, 1]
        count += 1
    arcs[count] = search.by[IN, rank]
    return count + 1
