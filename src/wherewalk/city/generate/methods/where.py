"""WHERE's movement (section 3): each record is at one of a person's places, by its weight at that hour."""

from typing import NamedTuple

import numpy as np

from wherewalk.city.generate.population import Population, with_fallback
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.generate.times import Calendar, Schedule
from wherewalk.city.generate.visits import Visits
from wherewalk.city.model import bins as scales
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import kernel
from wherewalk.core.streams import Purpose, pick, restart
from wherewalk.people.customs import SLOTS, Customs
from wherewalk.people.places import OTHER
from wherewalk.stats.quadtree import QuadMap, pyramid

_MOVES = Purpose.MOVES.value


class Lookup(NamedTuple):
    """A map with groups: runs of codes, what multiplies the prior in each, and where each group's begin.

    ``group`` is the group that serves each slot, or each slot of each home ward.
    """

    starts: Ints
    stops: Ints
    scale: Floats
    firsts: Ints
    group: Ints


class Where:
    """Algorithm 2. With more than two places, the hourly weights are conditioned on home (section 3.2)."""

    def __init__(self, surfaces: Surfaces, places: int) -> None:
        city = surfaces.city
        self._customs, self._prior = city.customs, surfaces.prior
        hourly = city.maps.get("hourly")
        self._hourly = _lookup(surfaces, hourly, np.arange(SLOTS)) if hourly else _all_public(surfaces)
        wards = city.maps.get("wards") if places > 2 else None
        self._by_home = (
            _lookup(surfaces, city.maps["hourly_by_home"], np.arange(len(wards.keys) * SLOTS))
            if wards
            else self._hourly
        )
        self._wards = wards.labels() if wards else np.full(len(self._prior), -1, np.int32)
        roles = city.tables["roles"].dense().reshape(2, scales.ROLES, SLOTS).sum(axis=0)
        shares = np.c_[roles[0] + roles[2], roles[1] + roles[3], roles[4] / max(places - 2, 1)]
        self._shares = np.ascontiguousarray(with_fallback(shares, np.ones(3)))

    def __call__(self, people: Population, schedule: Schedule, calendar: Calendar, seed: int) -> Visits:
        at, fallbacks = _move(
            *(people.numbers, people.cells, people.later_s, seed, schedule.starts, schedule.local_s),
            *(self._customs.slots(schedule.local_s), self._prior, self._hourly, self._by_home),
            *(self._wards, self._shares),
        )
        role = np.tile(np.arange(people.cells.shape[1]).clip(max=OTHER), len(people.cells))
        return Visits(
            at, people.points_m.reshape(-1, 2), role, people.towers.ravel(), {"city_shares": fallbacks}
        )


def _all_public(surfaces: Surfaces) -> Lookup:
    """The hourly map is Work from 7:00 to 19:00 on weekdays, and Home otherwise (section 4.3.2)."""
    both = QuadMap.of_cells(surfaces.grid, np.r_[surfaces.dense("homes"), surfaces.dense("jobs")])
    return _lookup(surfaces, both, Customs(work_hours=(7, 19)).work_slots().astype(np.int64))


def _lookup(surfaces: Surfaces, pooled: QuadMap, group: Ints) -> Lookup:
    cells = len(surfaces.prior)
    start, stop, entry = pooled.runs
    # Sums over whole quadrants, level by level: differences of one running sum would lose the faint cells.
    mass = np.zeros(len(start))
    for level, sums in enumerate(pyramid(surfaces.prior)):
        own = np.flatnonzero(stop - start == 4**level)
        mass[own] = sums[start[own] % cells >> 2 * level]
    scale = pooled.weights[entry] / np.bincount(entry, mass)[entry]
    return Lookup(
        start, stop, scale, np.searchsorted(start, np.arange(group.max(initial=0) + 2) * cells), group
    )


@kernel
def _weigh(lookup: Lookup, slot: int, cells: Ints, prior: Floats, sums: Floats) -> bool:
    """Fill ``sums`` with the running weight of a person's places in one slot. False if they have none."""
    total, group = 0.0, lookup.group[slot]
    for place in range(len(cells)):
        code, low, high = group * len(prior) + cells[place], lookup.firsts[group], lookup.firsts[group + 1]
        if cells[place] >= 0 and low < high:
            size = high - low
            while size > 1:
                half = size >> 1
                low += half * (lookup.starts[low + half] <= code)
                size -= half
            if lookup.starts[low] <= code < lookup.stops[low]:
                total += lookup.scale[low] * prior[cells[place]]
        sums[place] = total
    return total > 0


@kernel
def _move(
    numbers: Ints,
    cells: Ints,
    later_s: Floats,
    seed: int,
    starts: Ints,
    local_s: Ints,
    slots: Ints,
    prior: Floats,
    hourly: Lookup,
    by_home: Lookup,
    wards: Ints,
    shares: Floats,
) -> tuple[Ints, int]:
    at, stream, places = np.empty(len(slots), np.int64), np.empty(1, np.uint64), cells.shape[1]
    sums, known_for, fell_back = np.empty((SLOTS, places)), np.full(SLOTS, -1), np.zeros(SLOTS, np.int64)
    fallbacks = 0
    for p in range(len(numbers)):
        restart(stream, seed, _MOVES, numbers[p])
        ward = wards[cells[p, 0]]
        for i in range(starts[p], starts[p + 1]):
            slot = int(slots[i])
            if later_s[p] and slot < 24:
                slot = (local_s[i] - int(later_s[p])) // 3600 % 24
            if known_for[slot] != p:
                known_for[slot] = p
                found = ward >= 0 and _weigh(by_home, ward * SLOTS + slot, cells[p], prior, sums[slot])
                fell_back[slot] = not (found or _weigh(hourly, slot, cells[p], prior, sums[slot]))
                if fell_back[slot]:
                    total = 1e-9  # home, if the city has no share for any of these places
                    for place in range(places):
                        total += shares[slot, min(place, OTHER)] * (cells[p, place] >= 0)
                        sums[slot, place] = total
            fallbacks += fell_back[slot]
            at[i] = p * places + pick(stream, sums[slot])
    return at, fallbacks
