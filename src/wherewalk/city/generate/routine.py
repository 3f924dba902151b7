"""The movement of ``routine``.

At each record a person stays, goes home, goes to work, goes again to a place of today, or goes elsewhere. The
odds of a place are the product of
  ``role``  how usual its role (home, work, near either, away) is at this hour,
  ``zone``  how busy its part of town is at this hour,
  the day's reach, which fades with distance from home and work, and the day's duty, if it is at work.
Staying multiplies that by ``stay``, over the day's zest. Moving multiplies it by ``move``, for the kind and
length of the move after such a pause, tilted by the day's stride; and by ``turn``, tilted by the day's drive.
A day's traits are the person's, times a draw of the day's own.

"Elsewhere" is first only a distance, and then a new point about that far away. A known place near that point
may stand in for it, by its past visits against ``novelty``. Since knowing more places changes neither
distance nor direction, a long run moves like a short one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wherewalk.city.generate.population import Population
from wherewalk.city.generate.surfaces import Surfaces, TowerIndex, cell_of, point_in, snap_to_tower
from wherewalk.city.generate.times import Calendar, Schedule
from wherewalk.city.generate.visits import Visits
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import (
    AGAIN,
    AT_WORK,
    AWAY,
    BACK,
    NEAR_HOME,
    NEAR_WORK,
    NEW,
    OVERNIGHT,
    length_bin,
    pause_class,
    role_of,
    turn_of,
)
from wherewalk.city.model.city import BUSY, DRIVE, DUTY, LEVELS, REACH, STRIDE, TRAITS, ZEST, Routine
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.jit import lean_kernel
from wherewalk.core.streams import Purpose, Stream, normal, pick, restart, uniform
from wherewalk.people.places import OTHER
from wherewalk.stats.guided import GuideTable, guided_pick
from wherewalk.stats.quadtree import pyramid

STEPS = 2.0 ** (np.array([1.0, 0.8, 1.5, 0.15, 0.7])[:, None] * (np.arange(LEVELS) - LEVELS // 2))
"""``[trait, level]``: what a level multiplies by."""
USUAL_REACH_M = 4000.0
COMMUTE_EDGES_M = np.array([0.0, 4000, 12_000])
"""Commutes fall in three classes. People with no workplace are class 0."""

_MOVES = Purpose.MOVES.value
_MEMORY = 40
"""Places remembered, home and work first. A new one then takes the room of the least visited."""
_ABOUT, _NEAR = 1.35, 0.8
"""A known place will do if the step to it is within this factor, and it is this many steps off at most."""
_HEADINGS = 12
_TURN = complex(math.cos(2 * math.pi / _HEADINGS), math.sin(2 * math.pi / _HEADINGS))

# ``apart`` is the squared distance from the nearer of home and work; ``visits`` counts days.
_PLACE = np.dtype(
    [(name, "f4") for name in ("x", "y", "apart", "visits")]
    + [(name, "u4") for name in ("number", "role", "zone", "move")]
)
# One person at one moment. ``on_x`` and ``on_y`` are the direction of the day's last move.
_STATE = np.dtype(
    [(name, "f4") for name in ("per_reach", "zest", "duty", "drive", "on_x", "on_y", "visits", "step_m")]
    + [
        (name, "u4")
        for name in ("works", "here", "known", "found", "slot", "pause", "stride", "seen", "length")
    ]
)


class Town(NamedTuple):
    """What a person needs of the map. ``appeal`` holds the cells, then coarser levels from ``offsets``."""

    appeal: Floats
    offsets: Ints
    zones: Ints
    edges_m: Floats
    strides: Floats
    elsewhere: Floats
    lengths: GuideTable
    scale: Any
    radius: Any


class Roaming:
    """A model's `Routine`, laid out for the kernel."""

    def __init__(self, surfaces: Surfaces, routine: Routine, appeal: Floats) -> None:
        cell_m, zones = surfaces.grid.cell_m, surfaces.city.maps["zones"]
        levels, scale = pyramid(appeal), scales.length_scale(cell_m)
        powers = np.log2(STEPS[STRIDE, LEVELS // 2 + 1]) * np.arange(1 - LEVELS, LEVELS)
        strides = (scales.middles(scales.length_edges_m(cell_m)) / 2000) ** powers[:, None]
        elsewhere = routine.move[:, None, NEW] * strides
        self._town = Town(
            np.concatenate(levels, dtype=np.float32),
            np.cumsum([0, *map(len, levels[:-1])]),
            (zones.labels() % (len(zones.keys) + 1)).astype(np.uint16),
            scales.length_edges_m(cell_m),
            strides.astype(np.float32),
            elsewhere.sum(axis=2),
            GuideTable.of(elsewhere),
            scale,
            np.float32(surfaces.city.customs.place_radius_m**2 * scale),
        )
        self._sites = surfaces.sites
        self._odds = routine._replace(
            person=(routine.person[:, None] * routine.keen).cumsum(-1, np.float64),
            day=(routine.day[:, :, None] * routine.busy).cumsum(-1, np.float64),
            novelty=routine.novelty[scales.bin_of(scales.COUNT_EDGES, np.arange(256))],
        )

    def __call__(self, people: Population, schedule: Schedule, calendar: Calendar, seed: int) -> Visits:
        return self.with_levels(people, schedule, calendar, seed)[0]

    def with_levels(
        self, people: Population, schedule: Schedule, calendar: Calendar, seed: int
    ) -> tuple[Visits, Ints]:
        """Also return the levels drawn: ``[person, day, trait]``, with the person's own as a last day."""
        records, room = len(schedule.utc_s), len(schedule.utc_s) + 2 * len(people.numbers)
        at, points_m = np.empty(records, np.int64), np.empty((room, 2))
        roles, towers = np.empty((2, room), np.int64)
        levels = np.zeros((len(people.numbers), len(calendar.off) + 1, TRAITS), np.uint8)
        scratch = (np.zeros(1, _STATE), np.zeros(_MEMORY, _PLACE), np.zeros(_MEMORY, np.int64))
        arguments: tuple[Any, ...] = (
            *(people.numbers, people.points_m, people.towers, people.later_s, commuter_class(people)),
            *(schedule.keen, seed, schedule.counts, busy_class(schedule.counts), schedule.utc_s),
            *(schedule.local_s, calendar.off, self._odds, self._town, self._sites),
            *(at, points_m, roles, towers, levels),
            *(*scratch, np.zeros(_MEMORY + 2), np.zeros(_HEADINGS), np.zeros(1, np.uint64)),
        )
        count = _live(*arguments)
        return Visits(at, points_m[:count], roles[:count], towers[:count]), levels


def commuter_class(people: Population) -> Ints:
    """Each person's class of commute."""
    commute_m = np.hypot(*(people.points_m[:, 1] - people.points_m[:, 0]).T)
    return np.where(np.isnan(commute_m), 0, np.searchsorted(COMMUTE_EDGES_M, commute_m, "right"))


def busy_class(counts: Ints) -> Ints:
    """The class of a day by its records: 1, 2, up to 4, up to 8, and so on."""
    return np.searchsorted(2 ** np.arange(BUSY - 1), counts)


@lean_kernel
def _live(
    numbers: Ints,
    anchors: Floats,
    anchor_towers: Ints,
    later_s: Floats,
    commuter: Ints,
    keen: Ints,
    seed: int,
    counts: Ints,
    busy: Ints,
    utc_s: Ints,
    local_s: Ints,
    off: Bools,
    odds: Routine,
    town: Town,
    sites: TowerIndex,
    at: Ints,
    points_m: Floats,
    roles: Ints,
    towers: Ints,
    levels: Ints,
    state: Any,
    places: Any,
    today: Ints,
    sums: Floats,
    headings: Floats,
    stream: Stream,
) -> int:
    """Fill ``at`` with each record's place, and the four arrays after it. Returns the number of places."""
    me, i, count = state[0], 0, 0
    for p in range(len(numbers)):
        restart(stream, seed, _MOVES, numbers[p])
        me.works, me.here, me.visits = commuter[p] > 0, 0, 0
        me.known = me.found = me.seen = 1 + me.works
        for k in range(me.known):
            place, today[k] = places[k], k
            place.x = points_m[count, 0] = anchors[p, k, 0]
            place.y = points_m[count, 1] = anchors[p, k, 1]
            place.number, place.role, place.move, place.apart = count, k, 1 + k, 0
            place.zone = town.zones[cell_of(sites, points_m[count, 0], points_m[count, 1])]
            roles[count], towers[count] = k, anchor_towers[p, k]
            count += 1
        for trait in range(TRAITS):
            levels[p, -1, trait] = pick(stream, odds.person[commuter[p], keen[p], trait])
        shift_s = int(later_s[p] + odds.clockwork[4] * normal(stream))

        for day in range(len(off)):
            if counts[p, day]:
                for trait in range(TRAITS):
                    levels[p, day, trait] = pick(
                        stream, odds.day[commuter[p], int(off[day]), busy[p, day], trait]
                    )
                _wake(me, places, today, levels[p, -1], levels[p, day])
            for record in range(counts[p, day]):
                me.slot = (local_s[i] - (0 if off[day] else shift_s)) // 3600 % 24 + 24 * off[day]
                me.pause = pause_class(utc_s[i] - utc_s[i - 1]) if record else OVERNIGHT
                from_x, from_y = places[me.here].x, places[me.here].y
                chosen = _choose(stream, me, places, today, odds, town, sums)
                if chosen < 0:
                    cell, x_m, y_m = _explore(stream, me, places, odds, town, sites, headings)
                    chosen = (
                        int(np.int64(me.here))
                        if cell < 0
                        else _recall(stream, me, places, odds, x_m, y_m, sums)
                    )
                    if chosen < 0:
                        x_m, y_m, towers[count] = snap_to_tower(stream, sites, cell, x_m, y_m)
                        chosen = _remember(me, places, town, x_m, y_m, cell, count)
                        points_m[count, 0], points_m[count, 1] = x_m, y_m
                        roles[count] = min(places[chosen].role, OTHER) if len(sites.towers) else OTHER
                        count += 1
                place = places[chosen]
                if place.move == BACK:
                    place.move, today[me.seen], me.seen = AGAIN, chosen, me.seen + 1
                    place.visits, me.visits = place.visits + 1, me.visits + 1
                step = math.sqrt((place.x - from_x) ** 2 + (place.y - from_y) ** 2)
                if step and record:
                    me.on_x, me.on_y = (place.x - from_x) / step, (place.y - from_y) / step
                me.here, at[i] = chosen, place.number
                i += 1
    return count


@lean_kernel
def _pull(me: Any, apart: float, role: int) -> float:
    """What today's reach and duty make of a place."""
    return float((me.duty if role in (AT_WORK, NEAR_WORK) else 1) / (1 + (apart * me.per_reach) ** 2))


@lean_kernel
def _turning(me: Any, odds: Floats, ahead: Any, squared: Any) -> float:
    """What the turn of a move makes of it."""
    turn = turn_of(ahead, squared)
    return odds[me.pause, np.uint32(turn)] * (me.drive if turn == 2 else np.float32(1))  # type: ignore[no-any-return]


@lean_kernel
def _wake(me: Any, places: Any, today: Ints, own: Ints, daily: Ints) -> None:
    """Begin a day with these levels."""
    me.per_reach = 1 / (USUAL_REACH_M * STEPS[REACH, own[REACH]] * STEPS[REACH, daily[REACH]]) ** 2
    me.zest = STEPS[ZEST, own[ZEST]] * STEPS[ZEST, daily[ZEST]]
    me.duty = STEPS[DUTY, own[DUTY]] * STEPS[DUTY, daily[DUTY]]
    me.drive = STEPS[DRIVE, own[DRIVE]] * STEPS[DRIVE, daily[DRIVE]]
    me.stride = own[STRIDE] + daily[STRIDE]
    me.on_x = me.on_y = 0
    for k in range(1 + me.works, me.seen):
        places[today[k]].move = BACK
    me.seen = 1 + me.works


@lean_kernel
def _being_at(me: Any, odds: Routine, place: Any) -> float:
    """The odds of being at a place now, however one gets there."""
    usual = odds.role[me.works, me.slot, place.role] * odds.zone[me.slot, place.zone]
    return float(usual * _pull(me, place.apart, place.role))


@lean_kernel
def _choose(
    stream: Stream, me: Any, places: Any, today: Ints, odds: Routine, town: Town, sums: Floats
) -> int:
    """Stay, or go to one of ``today``'s places, which begin with home and work; or -1, to go elsewhere."""
    here, seen = places[me.here], np.int64(me.seen)
    total = sums[0] = odds.stay[here.role, me.pause] / me.zest * _being_at(me, odds, here)
    for k in range(seen):
        if today[k] != me.here:
            place = places[today[k]]
            east, north = place.x - here.x, place.y - here.y
            squared = east * east + north * north
            length = np.uint32(length_bin(squared * town.scale))
            weight = odds.move[me.pause, place.move, length] * town.strides[me.stride, length]
            weight *= _turning(me, odds.turn, east * me.on_x + north * me.on_y, squared)
            total += weight * _being_at(me, odds, place) / (seen - 1 - me.works if k > me.works else 1)
        sums[1 + k] = total

    me.length = guided_pick(stream, town.lengths, me.pause * len(town.strides) + me.stride)
    me.step_m = town.edges_m[me.length] + uniform(stream) * (
        town.edges_m[me.length + 1] - town.edges_m[me.length]
    )
    near = here.role != AWAY and me.step_m**2 * town.scale < town.radius
    role = NEAR_HOME + here.role % 2 if near else AWAY
    usual = odds.role[me.works, me.slot, role] * _pull(me, here.apart + me.step_m**2, role)
    sums[1 + seen] = total + town.elsewhere[me.pause, me.stride] * usual
    chosen = pick(stream, sums[: 2 + seen]) if sums[1 + seen] > 0 else 0
    return int(np.int64(me.here) if chosen == 0 else today[chosen - 1] if chosen <= seen else -1)


@lean_kernel
def _recall(stream: Stream, me: Any, places: Any, odds: Routine, x_m: float, y_m: float, sums: Floats) -> int:
    """A place of an earlier day that will do in place of a new one at ``x_m, y_m``; or -1."""
    here, known = places[me.here], np.int64(me.known)
    least, most, near = (me.step_m / _ABOUT) ** 2, (me.step_m * _ABOUT) ** 2, (me.step_m * _NEAR) ** 2
    total = sums[0] = odds.novelty[min(me.found, 255)] * max(me.visits, 1) + 1e-30
    for k in range(1, known):
        place = places[k]
        will_do = (least < (place.x - here.x) ** 2 + (place.y - here.y) ** 2 < most) & (place.move == BACK)
        will_do &= (place.x - x_m) ** 2 + (place.y - y_m) ** 2 < near
        total += will_do * odds.move[me.pause, BACK, me.length] * place.visits
        sums[k] = total
    return pick(stream, sums[:known]) or -1


@lean_kernel
def _explore(
    stream: Stream, me: Any, places: Any, odds: Routine, town: Town, sites: TowerIndex, headings: Floats
) -> tuple[int, float, float]:
    """A new place about ``me.step_m`` away, or cell -1 if nothing is there, at a cost that no map raises.

    Look in twelve directions, at blocks about as wide as the gaps between them. Choose a block by its
    appeal, then go down the quadtree to a cell.
    """
    here, home, work, level = places[me.here], places[0], places[me.works], 0
    while level < len(town.offsets) - 1 and 3.5 * sites.cell_m * (1 << level) < me.step_m:
        level += 1
    angle = 2 * math.pi / _HEADINGS * uniform(stream)
    first = step = me.step_m * complex(math.cos(angle), math.sin(angle))
    total = 0.0
    for heading in range(_HEADINGS):
        x, y = here.x + step.real, here.y + step.imag
        cell = cell_of(sites, x, y)
        if cell >= 0:
            apart = min((x - home.x) ** 2 + (y - home.y) ** 2, (x - work.x) ** 2 + (y - work.y) ** 2)
            turn = _turning(
                me, odds.turn, np.float32(step.real * me.on_x + step.imag * me.on_y), me.step_m * me.step_m
            )
            weight = town.appeal[town.offsets[level] + (cell >> 2 * level)] * turn
            total += weight * odds.zone[me.slot, town.zones[cell]] / (1 + (apart * me.per_reach) ** 2)
        headings[heading] = total
        step *= _TURN
    if not total > 0:
        return -1, 0.0, 0.0
    for _ in range(pick(stream, headings)):
        first *= _TURN
    x, y = here.x + first.real, here.y + first.imag
    node = max(cell_of(sites, x, y), 0) >> 2 * level
    for below in range(level - 1, -1, -1):
        quadrants = town.offsets[below] + 4 * node
        one = town.appeal[quadrants]
        two = one + town.appeal[quadrants + 1]
        three = two + town.appeal[quadrants + 2]
        target = uniform(stream) * (three + town.appeal[quadrants + 3])
        node = 4 * node + (target >= one) + (target >= two) + (target >= three)
    if level:
        x, y = point_in(stream, sites, node)
    return node, x, y


@lean_kernel
def _remember(me: Any, places: Any, town: Town, x_m: float, y_m: float, cell: int, number: int) -> int:
    """Keep a new place, and return where. With no room, forget the oldest of the least visited."""
    at: Any = np.int64(me.known)
    if at == _MEMORY:
        least = math.inf
        for k in range(1 + me.works, _MEMORY):
            worth = (places[k].visits + 1e6 * (places[k].move == AGAIN)) * 2.0**24 + places[k].number
            if worth < least:
                at, least = k, worth
        me.visits -= places[at].visits
    if at == me.known or places[at].move != AGAIN:  # else it takes over a seat among today's places
        places[at].move = BACK
    me.known, me.found = min(me.known + 1, _MEMORY), me.found + 1
    place, home, work = places[at], places[0], places[me.works]
    place.x, place.y, place.visits, place.number, place.zone = x_m, y_m, 0, number, town.zones[cell]
    from_home = (place.x - home.x) ** 2 + (place.y - home.y) ** 2
    from_work = (place.x - work.x) ** 2 + (place.y - work.y) ** 2
    place.role = role_of(from_home * town.scale, from_work * town.scale, town.radius)
    place.apart = min(from_home, from_work)
    return int(at)
