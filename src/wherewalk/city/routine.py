"""The movement of ``routine``: at each record a person stays, goes to a place they know, or finds a new one.

The odds of being at a place are the product of
  ``role``  how usual its role (home, work, near either, away) is at this hour,
  ``zone``  how busy its part of town is at this hour,
  the day's reach, which fades with distance from home and work, and the day's duty, if it is at work.
Staying multiplies that by ``stay``, over the day's zest. Moving multiplies it by ``move``, for the kind and
length of the move after such a pause, and by the place's share of past visits, or by ``novelty`` if it is new.
A day's traits are the person's, times a draw of the day's own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wherewalk.city import scales
from wherewalk.city.ground import Ground, Sites, cell_of, point_in, settle
from wherewalk.city.maps import pyramid
from wherewalk.city.model import COMMUTERS, DUTY, LEVELS, REACH, TRAITS, ZEST, Routine
from wherewalk.city.observe import pause_class, role_of
from wherewalk.city.population import Population
from wherewalk.city.scales import AGAIN, AT_WORK, AWAY, BACK, NEAR_HOME, NEAR_WORK, NEW, OVERNIGHT, length_bin
from wherewalk.city.times import Calendar, Schedule
from wherewalk.city.visits import Visits
from wherewalk.core.arrays import Bools, Floats, Ints, kernel
from wherewalk.core.streams import Purpose, Stream, normal, pick, restart, uniform
from wherewalk.people.places import OTHER

STEPS = 2.0 ** (np.array([1.0, 0.8, 1.5])[:, None] * (np.arange(LEVELS) - LEVELS // 2))
"""``[trait, level]``: what a level multiplies by."""
USUAL_REACH_M = 4000.0
COMMUTE_EDGES_M = np.array([0.0, 4000, 12_000])
"""Commutes fall in three classes. People with no workplace are class 0."""

_MOVES = Purpose.MOVES.value
_MEMORY = 24
"""Places remembered, with home and work. A new one then takes the room of the least visited."""
_HEADINGS = 12
_TURN = complex(math.cos(2 * math.pi / _HEADINGS), math.sin(2 * math.pi / _HEADINGS))


class Town(NamedTuple):
    """What a person needs of the map. ``appeal`` holds the cells, then every coarser level from ``offsets``."""

    appeal: Floats
    offsets: Ints
    zones: Ints
    edges_m: Floats
    scale: float
    radius: float


class Roaming:
    """A model's `Routine`, laid out for the kernel."""

    def __init__(self, ground: Ground, routine: Routine, appeal: Floats) -> None:
        cell_m, zones = ground.grid.cell_m, ground.city.maps["zones"]
        levels, scale = pyramid(appeal), float(scales.length_scale(cell_m))
        self._sites, self._town = (
            ground.sites,
            Town(
                np.concatenate(levels, dtype=np.float32),
                np.cumsum([0, *map(len, levels[:-1])]),
                (zones.labels() % (len(zones.keys) + 1)).astype(np.int16),
                scales.length_edges_m(cell_m),
                scale,
                ground.city.habits.place_radius_m**2 * scale,
            ),
        )
        by_count = routine.novelty[scales.bin_of(scales.COUNT_EDGES, np.arange(256))]
        self._odds = routine._replace(
            person=routine.person.cumsum(2), day=routine.day.cumsum(3), novelty=by_count
        )
        self._lengths = routine.move[:, NEW].cumsum(axis=1)

    def __call__(self, people: Population, schedule: Schedule, calendar: Calendar, seed: int) -> Visits:
        return self.with_levels(people, schedule, calendar, seed)[0]

    def with_levels(
        self, people: Population, schedule: Schedule, calendar: Calendar, seed: int
    ) -> tuple[Visits, Ints]:
        """Also return the levels drawn: ``[person, day, trait]``, with the person's own as a last day."""
        at, points_m, role, tower, levels = _live(
            *(people.numbers, people.points_m, people.towers, people.later_s, commuter_class(people), seed),
            *(schedule.counts, schedule.utc_s, schedule.local_s, calendar.off),
            *(self._odds, self._lengths, self._town, self._sites),
        )
        return Visits(at, points_m, role, tower), levels


def commuter_class(people: Population) -> Ints:
    """Each person's class of commute."""
    commute_m = np.hypot(*(people.points_m[:, 1] - people.points_m[:, 0]).T)
    return np.searchsorted(COMMUTE_EDGES_M, commute_m, "right") * ~np.isnan(commute_m) % COMMUTERS


@kernel
def _fade(squared: float) -> float:
    """The pull of a place whose squared distance from home or work is this many squared reaches."""
    return 1 / (1 + squared * squared)


@kernel
def _live(
    numbers: Ints,
    anchors: Floats,
    anchor_towers: Ints,
    later_s: Floats,
    commuter: Ints,
    seed: int,
    counts: Ints,
    utc_s: Ints,
    local_s: Ints,
    off: Bools,
    odds: Routine,
    lengths: Floats,
    town: Town,
    sites: Sites,
) -> tuple[Ints, Floats, Ints, Ints, Ints]:
    room = len(utc_s) + 2 * len(numbers)
    at, points_m = np.empty(len(utc_s), np.int64), np.empty((room, 2))
    labels, towers = np.empty(room, np.int64), np.empty(room, np.int64)
    levels = np.zeros((len(numbers), len(off) + 1, TRAITS), np.uint8)
    stream, traits, sums = np.empty(1, np.uint64), np.empty(TRAITS), np.empty(_MEMORY + 1, np.float32)
    headings = np.empty((3, _HEADINGS))
    # What a person remembers of each place. Home is first, then work.
    xs, ys, apart, pull, visits = np.empty((5, _MEMORY), np.float32)
    place, role, zone, move = np.empty((4, _MEMORY), np.uint32)
    scale, i, places = np.float32(town.scale), 0, 0
    for p in range(len(numbers)):
        restart(stream, seed, _MOVES, numbers[p])
        works = int(commuter[p] > 0)
        home_x, home_y = anchors[p, 0, 0], anchors[p, 0, 1]
        work_x, work_y = anchors[p, works, 0], anchors[p, works, 1]
        for k in range(1 + works):
            xs[k] = points_m[places, 0] = anchors[p, k, 0]
            ys[k] = points_m[places, 1] = anchors[p, k, 1]
            place[k], role[k], move[k], apart[k] = places, k, 1 + k, 0
            zone[k] = town.zones[cell_of(sites, xs[k], ys[k])]
            labels[places], towers[places] = k, anchor_towers[p, k]
            places += 1
        for trait in range(TRAITS):
            levels[p, -1, trait] = pick(stream, odds.person[commuter[p], trait])
        shift_s = int(later_s[p] + odds.clockwork[3] * normal(stream))
        here, known, found, all_visits = 0, 1 + works, 1 + works, 0
        for day in range(len(off)):
            if not counts[p, day]:
                continue
            for trait in range(TRAITS):
                levels[p, day, trait] = level = pick(stream, odds.day[commuter[p], int(off[day]), trait])
                traits[trait] = STEPS[trait, levels[p, -1, trait]] * STEPS[trait, level]
            per_reach = 1 / (USUAL_REACH_M * traits[REACH]) ** 2
            for k in range(known):
                pull[k] = _fade(apart[k] * per_reach) * (
                    traits[DUTY] if role[k] in (AT_WORK, NEAR_WORK) else 1
                )
                move[k] = BACK if k > works else move[k]
            for record in range(counts[p, day]):
                slot = (local_s[i] - (0 if off[day] else shift_s)) // 3600 % 24 + 24 * off[day]
                pause = pause_class(utc_s[i] - utc_s[i - 1]) if record else OVERNIGHT
                x_m, y_m, total, share = xs[here], ys[here], np.float32(0), np.float32(1 / max(all_visits, 1))
                for k in range(known):
                    length = length_bin(((xs[k] - x_m) ** 2 + (ys[k] - y_m) ** 2) * scale)
                    weight = odds.move[pause, move[k], np.uint32(length)] * (
                        visits[k] * share if k > works else np.float32(1)
                    )
                    if k == here:
                        weight = np.float32(odds.stay[role[k], pause] / traits[ZEST])
                    total += weight * pull[k] * odds.role[works, slot, role[k]] * odds.zone[slot, zone[k]]
                    sums[k] = total

                # A new place is weighed by its distance alone; where it lies is settled only if it is chosen.
                length = pick(stream, lengths[pause])
                step_m = (town.edges_m[length] + town.edges_m[length + 1]) / 2
                near = role[here] != AWAY and step_m**2 * scale < town.radius
                likely = NEAR_HOME + role[here] % 2 if near else AWAY
                fresh = lengths[pause, -1] * odds.novelty[min(found, 255)] * odds.role[works, slot, likely]
                fresh *= _fade((apart[here] + step_m**2) * per_reach) * (
                    traits[DUTY] if likely == NEAR_WORK else 1
                )
                sums[known] = total + fresh
                chosen = pick(stream, sums[: known + 1])
                if chosen == known:
                    step_m += (uniform(stream) - 0.5) * (town.edges_m[length + 1] - town.edges_m[length])
                    cell, new_x, new_y = _explore(
                        stream,
                        town,
                        sites,
                        x_m,
                        y_m,
                        step_m,
                        odds.zone[slot],
                        anchors[p],
                        works,
                        per_reach,
                        headings,
                    )
                    if cell < 0:
                        chosen = pick(stream, sums[:known])
                    else:
                        if known == _MEMORY:
                            chosen = _least_visited(visits, place, 1 + works)
                            all_visits -= int(visits[chosen])
                        new_x, new_y, towers[places] = settle(stream, sites, cell, new_x, new_y)
                        xs[chosen] = points_m[places, 0] = new_x
                        ys[chosen] = points_m[places, 1] = new_y
                        from_home = (new_x - home_x) ** 2 + (new_y - home_y) ** 2
                        from_work = (new_x - work_x) ** 2 + (new_y - work_y) ** 2
                        kind = role_of(from_home * scale, from_work * scale, town.radius)
                        labels[places] = min(kind, OTHER) if len(sites.towers) else OTHER
                        role[chosen], zone[chosen], place[chosen] = kind, town.zones[cell], places
                        apart[chosen], visits[chosen] = min(from_home, from_work), 0
                        pull[chosen] = _fade(apart[chosen] * per_reach)
                        pull[chosen] *= traits[DUTY] if kind in (AT_WORK, NEAR_WORK) else 1
                        known, found, places = min(known + 1, _MEMORY), found + 1, places + 1
                if chosen > works:
                    move[chosen] = AGAIN
                    if chosen != here or not visits[chosen]:
                        visits[chosen], all_visits = visits[chosen] + 1, all_visits + 1
                here, at[i] = chosen, place[chosen]
                i += 1
    return at, points_m[:places], labels[:places], towers[:places], levels


@kernel
def _least_visited(visits: Floats, place: Ints, first: int) -> int:
    """The place to forget: of the least visited, the one found longest ago."""
    least = first
    for k in range(first + 1, len(visits)):
        if visits[k] < visits[least] or (visits[k] == visits[least] and place[k] < place[least]):
            least = k
    return least


@kernel
def _explore(
    stream: Stream,
    town: Town,
    sites: Sites,
    x_m: float,
    y_m: float,
    step_m: float,
    busy: Floats,
    anchors: Floats,
    works: int,
    per_reach: float,
    headings: Any,
) -> tuple[int, float, float]:
    """A new place about ``step_m`` away, or cell -1 if nothing is there. The cost does not grow with the map.

    Look in twelve directions, at blocks about as wide as the gaps between them. Choose a block by its
    appeal, then go down the quadtree to a cell.
    """
    level = 0
    while level < len(town.offsets) - 1 and (sites.cell_m * 2**level) * 3.5 < step_m:
        level += 1
    turn = 2 * math.pi / _HEADINGS * uniform(stream)
    step, total = step_m * complex(math.cos(turn), math.sin(turn)), 0.0
    for heading in range(_HEADINGS):
        x, y = x_m + step.real, y_m + step.imag
        cell = cell_of(sites, x, y)
        if cell >= 0:
            from_home = (x - anchors[0, 0]) ** 2 + (y - anchors[0, 1]) ** 2
            from_work = (x - anchors[works, 0]) ** 2 + (y - anchors[works, 1]) ** 2
            appeal = town.appeal[town.offsets[level] + (cell >> 2 * level)]
            total += appeal * busy[town.zones[cell]] * _fade(min(from_home, from_work) * per_reach)
        headings[0, heading], headings[1, heading], headings[2, heading] = total, x, y
        step *= _TURN
    if not total > 0:
        return -1, 0.0, 0.0
    heading = pick(stream, headings[0])
    x, y = headings[1, heading], headings[2, heading]
    node = max(cell_of(sites, x, y), 0) >> 2 * level
    for below in range(level - 1, -1, -1):
        first = town.offsets[below] + 4 * node
        a = town.appeal[first]
        b = a + town.appeal[first + 1]
        c = b + town.appeal[first + 2]
        target = uniform(stream) * (c + town.appeal[first + 3])
        node = 4 * node + (target >= a) + (target >= b) + (target >= c)
    if level:
        x, y = point_in(stream, sites, node)
    return node, x, y
