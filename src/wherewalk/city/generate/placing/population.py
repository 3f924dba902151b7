"""Drawing people: home, workplace and further places (WHERE, Algorithms 1 and 3)."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.generate.surfaces import Surfaces, TowerIndex, point_in, snap_to_tower
from wherewalk.city.generate.venues import NO_VENUE, VenueKind, Venues, venue_in, venue_numbers, venue_point
from wherewalk.city.model.bins import FURTHER_PLACES, RING_CLASSES, RING_EDGES, RINGS, ring_class
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.grid import cell_at, column_and_row
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, Stream, pick, restart, uniform
from wherewalk.people.places import HOME, WORK
from wherewalk.stats.quadtree import QuadMap

NEWCOMERS = 10_000_000_000
"""The people whom a scenario's change ``k`` adds, counting from 1, are numbered from ``k`` times this."""

_PLACES, _WORKPLACES = Purpose.PLACES.value, Purpose.WORKPLACES.value
_TRIES = 300
_FLOW_TRIES = 30


class Status(IntEnum):
    """A ``CHILD`` is under school age."""

    WORKER = 0
    PUPIL = 1
    CHILD = 2
    NON_WORKER = 3


@dataclass(frozen=True, kw_only=True)
class Population:
    """Some people. A place is home, then work or school, then any further ones."""

    numbers: NDArray[np.int64]
    households: Ints
    status: Ints
    lives_like: Ints
    """The number from which each person's days are drawn: their own, or that of a child's carer."""
    cells: Ints
    """``[person, place]``: -1 where a person has no such place."""
    points_m: Floats
    """``[person, place]``: x and y, or NaN."""
    towers: Ints
    """``[person, place]``"""
    zones: Ints
    """``[person, place]``: the census zone, or -1."""
    groups: Ints
    """``[person]``: their census groups of age and of earnings, or -1."""
    workplaces: Ints
    """The venue of their employer or school, if it is one."""
    telecommutes: Bools
    later_s: Floats
    """How much later than usual they keep their working day."""
    busier: Floats
    """A factor on their records a day."""
    moved: Bools
    """Whether a scenario chose their home or workplace."""
    widened: int = 0
    """How many rings were empty, and had to widen."""

    @classmethod
    def unplaced(cls, numbers: Ints, households: Ints, status: Ints, lives_like: Ints) -> Self:
        """People who have yet to get a home and a workplace."""
        count = len(numbers)
        return cls(
            numbers=numbers.astype(np.int64, copy=False),
            households=households,
            status=status,
            lives_like=lives_like,
            cells=np.full((count, 2), -1),
            points_m=np.full((count, 2, 2), np.nan),
            towers=np.full((count, 2), -1),
            zones=np.full((count, 2), -1),
            groups=np.full((count, 2), -1),
            workplaces=np.full(count, NO_VENUE),
            telecommutes=np.zeros(count, np.bool_),
            later_s=np.zeros(count),
            busier=np.ones(count),
            moved=np.zeros(count, np.bool_),
        )

    def only(self, kept: Bools) -> Self:
        """Some of them."""
        arrays = {name: value[kept] for name, value in vars(self).items() if name != "widened"}
        return replace(self, **arrays)

    def among(self, numbers: range) -> Bools:
        """Which of them have these numbers."""
        return (self.numbers >= numbers.start) & (self.numbers < numbers.stop)

    @property
    def works(self) -> Bools:
        """Who has a job."""
        return np.asarray(self.status == Status.WORKER)

    @property
    def home_venues(self) -> Ints:
        """The venue that each shares with their household."""
        return venue_numbers(VenueKind.HOME, self.households)

    @property
    def commute_m(self) -> Floats:
        """From home to work in a straight line, or NaN."""
        return np.asarray(np.hypot(*(self.points_m[:, WORK] - self.points_m[:, HOME]).T))


class Draws(NamedTuple):
    """Running sums to draw from. Those of a map run along each of its rows, from 0."""

    homes: Floats
    commute_row: Ints
    commutes: Floats
    jobs: Floats
    further: Floats
    """``[place, commute bin, bin]``"""
    visits: Floats
    sites: TowerIndex
    places: int
    """How many each person has."""
    venues: Venues | None
    """Given if workplaces are shared venues."""
    districts: Ints
    """By cell, or empty."""
    flow_chances: Floats
    """``[home district, work district]``: the chance that a workplace is kept, and not drawn again."""


def draws_of(
    surfaces: Surfaces, homes: Floats, jobs: Floats, places: int = 2, venues: Venues | None = None
) -> Draws:
    """Lay out a model's tables for `draw_people`, with these weights of homes and workplaces."""
    tables, regions = surfaces.city.tables, surfaces.city.maps["regions"]
    overall = tables["commute"].astype(np.float64)
    commutes = with_fallback(np.vstack([tables["commute_by_home"], overall]), overall)
    further: Floats = np.zeros((0, RINGS, RINGS))
    visits: Floats = np.zeros((0, 0))
    if places > 2:
        by_class = tables["further"].astype(np.float64).reshape(FURTHER_PLACES, 1 + RING_CLASSES, RINGS)
        general = with_fallback(by_class[:, :1], np.eye(RINGS)[0])
        further = with_fallback(by_class, general)[:, 1 + ring_class(np.arange(RINGS))].cumsum(axis=2)
        visits = along_rows(surfaces, surfaces.visits)
    return Draws(
        homes=homes.cumsum(),
        commute_row=regions.labels() % len(commutes),
        commutes=commutes.cumsum(axis=1),
        jobs=along_rows(surfaces, jobs),
        further=np.ascontiguousarray(further),
        visits=visits,
        sites=surfaces.sites,
        places=places,
        venues=venues,
        districts=np.zeros(0, np.int32),
        flow_chances=np.zeros((0, 0)),
    )


def with_fallback(weights: Floats, fallback: Floats) -> Floats:
    """Replace each histogram that is empty, because too few people gave to it."""
    return np.where(weights.any(axis=-1, keepdims=True), weights, fallback)


def along_rows(surfaces: Surfaces, weights: Floats) -> Floats:
    """The running sums of a map along each of its rows."""
    return np.pad(surfaces.grid.image(weights).cumsum(axis=1), ((0, 0), (1, 0)))


def steered(draws: Draws, districts: QuadMap, factors: Floats) -> Draws:
    """These draws, in which workplaces on a ring also weigh by ``factors[home district, work district]``."""
    chances = factors / factors.max(axis=1, keepdims=True).clip(1e-30)
    return draws._replace(
        districts=districts.labels() % len(factors), flow_chances=chances.astype(np.float64)
    )


def draw_people(draws: Draws, numbers: Ints, seed: int, home_cells: Ints | None = None) -> Population:
    """Draw these people, or all of them but their homes' cells. Each depends on the seed and their number."""
    given = np.full(len(numbers), -1) if home_cells is None else home_cells
    cells, points_m, towers, widened = _draw(draws._replace(venues=None), numbers, seed, given)
    status = np.where(cells[:, WORK] < 0, Status.NON_WORKER, Status.WORKER)
    people = Population.unplaced(numbers, numbers, status, numbers)
    if draws.venues is not None:
        _work_at_venues(draws.venues, numbers, seed, cells, points_m, people.workplaces)
    return replace(people, cells=cells, points_m=points_m, towers=towers, widened=widened)


@kernel
def _work_at_venues(
    venues: Venues, numbers: Ints, seed: int, cells: Ints, points_m: Floats, workplaces: Ints
) -> None:
    """Move each workplace to one of its cell's venues, unless it is on a tower."""
    stream = np.empty(1, np.uint64)
    for p in range(len(numbers)):
        if cells[p, WORK] >= 0:
            restart(stream, seed, _WORKPLACES, numbers[p])
            workplaces[p] = venue_in(stream, venues, cells[p, WORK])
            if not len(venues.sites.towers):
                points_m[p, WORK, 0], points_m[p, WORK, 1] = venue_point(stream, venues, workplaces[p])


@kernel
def _draw(draws: Draws, numbers: Ints, seed: int, home_cells: Ints) -> tuple[Ints, Floats, Ints, int]:
    sites, places, districts = draws.sites, draws.places, draws.districts
    cells = np.full((len(numbers), places), -1)
    towers = np.full((len(numbers), places), -1)
    points_m = np.full((len(numbers), places, 2), np.nan)
    stream = np.empty(1, np.uint64)
    arcs = np.empty((2 * sites.side, 3), np.int64)
    sums = np.empty(2 * sites.side)
    widened = commute = 0
    for p in range(len(numbers)):
        restart(stream, seed, _PLACES, numbers[p])
        for place in range(places):
            if place == HOME:
                cell = pick(stream, draws.homes) if home_cells[p] < 0 else home_cells[p]
                commute = pick(stream, draws.commutes[draws.commute_row[cell]])
            else:
                ring = commute
                if place > WORK:
                    ring = pick(stream, draws.further[min(place - 2, len(draws.further) - 1), commute])
                if ring == 0 and place == WORK:
                    continue
                if ring == 0:
                    break
                weights = draws.jobs if place == WORK else draws.visits
                for _ in range(_FLOW_TRIES):
                    cell, missed = _at_distance(stream, weights, cells[p, :place], ring - 1, arcs, sums)
                    if not len(districts):
                        break
                    if uniform(stream) < draws.flow_chances[districts[cells[p, HOME]], districts[cell]]:
                        break
                widened += missed
            x_m, y_m = point_in(stream, sites, cell)
            cells[p, place] = cell
            points_m[p, place, 0], points_m[p, place, 1], towers[p, place] = snap_to_tower(
                stream, sites, cell, x_m, y_m
            )
    return cells, points_m, towers, widened


@kernel
def _at_distance(
    stream: Stream, rows: Floats, known: Ints, ring: int, arcs: Ints, sums: Floats
) -> tuple[int, bool]:
    """A cell by weight among those whose mean distance from the ``known`` cells is in a ring.

    From one cell that is a circle. From several, it lies within a wider circular band around their middle,
    which we draw from until we hit it. The second result says that it was empty, and a near cell stands in.
    """
    x = y = count = 0.0
    for cell in known:
        if cell >= 0:
            column, row = column_and_row(cell)
            x, y, count = x + column, y + row, count + 1
    x, y = x / count, y / count
    slack = _mean_distance(known, x, y)
    found = wider = 0
    while not found and wider < len(RING_EDGES):
        inner, outer = (
            RING_EDGES[max(ring - wider, 0)],
            RING_EDGES[min(ring + 1 + wider, len(RING_EDGES) - 1)],
        )
        found = _gather_ring(rows, x, y, max(inner - slack, 0), outer, arcs, sums)
        wider += 1
    best, best_miss = known[0], math.inf
    for _ in range(_TRIES if slack else 1):
        row, first, stop = arcs[pick(stream, sums[: max(found, 1)])]
        target = rows[row, first] + uniform(stream) * (rows[row, stop] - rows[row, first])
        while stop - first > 1:
            middle = (first + stop) // 2
            first, stop = (middle, stop) if rows[row, middle] <= target else (first, middle)
        distance = _mean_distance(known, float(first), float(row))
        if RING_EDGES[ring] <= distance < RING_EDGES[ring + 1]:
            return cell_at(first, row), False
        miss = abs(distance - RING_EDGES[ring])
        if miss < best_miss:
            best, best_miss = cell_at(first, row), miss
    return best, True


@kernel
def _mean_distance(known: Ints, x: float, y: float) -> float:
    total = count = 0.0
    for cell in known:
        if cell >= 0:
            column, row = column_and_row(cell)
            total, count = total + math.sqrt((column - x) ** 2 + (row - y) ** 2), count + 1
    return total / count


@kernel
def _gather_ring(
    rows: Floats, x: float, y: float, inner: float, outer: float, arcs: Ints, sums: Floats
) -> int:
    """List the stretches of rows that lie in a ring and have weight. This costs its radius, not its area."""
    found, total, side = 0, 0.0, len(rows)
    arcs[0, 0], arcs[0, 1], arcs[0, 2] = int(y), int(x), int(x) + 1  # should the whole map be empty
    sums[0] = 1
    for row in range(max(math.floor(y - outer) + 1, 0), min(math.ceil(y + outer), side)):
        reach = math.sqrt(max(outer * outer - (row - y) ** 2, 0))
        hole = math.sqrt(max(inner * inner - (row - y) ** 2, 0))
        west_stop = math.floor(x - hole) + 1
        for first, stop in (
            (math.floor(x - reach) + 1, west_stop),
            (max(math.ceil(x + hole), west_stop), math.ceil(x + reach)),
        ):
            first, stop = min(max(first, 0), side), min(max(stop, 0), side)
            if rows[row, stop] > rows[row, first]:
                total += rows[row, stop] - rows[row, first]
                arcs[found, 0], arcs[found, 1], arcs[found, 2], sums[found] = row, first, stop, total
                found += 1
    return found
