"""The sensor of ``routine``: records are its glimpses of a diary, which it never changes.

On a day when it is on, it fires as a Poisson process, whose rate depends on the person, the day, the hour,
the zone, and whether they are at home, at work, elsewhere or on a trip. It may also fire on an arrival, and
soon after its last record. A position may be off, at one of a few spots that belong to the place, as with a
neighbouring tower. Check-ins, call records and app pings differ in these alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.generate.calendar import Days
from wherewalk.city.generate.diary import Diaries
from wherewalk.city.generate.placing.population import Population
from wherewalk.city.generate.surfaces import cell_of, point_in, snap_to_tower
from wherewalk.city.generate.traits import Traits
from wherewalk.city.generate.venues import DESERTED, Venues, descend, level_within
from wherewalk.city.model.routine import BAND_OF_HOUR, FIRST_BAND, Routine
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.jit import inlined, lean_kernel
from wherewalk.core.streams import Purpose, Stream, quick_normal, restart_at, uniform
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.places import HOME, OTHER, WORK

_RECORD = np.dtype([("utc_s", "i8"), ("x_m", "f8"), ("y_m", "f8"), ("tower", "i4"), ("role", "i4")])
_STATE = np.dtype(
    [(name, "f8") for name in ("now_s", "due_s", "hazard", "day_factor", "busier", "x_m", "y_m")]
    + [(name, "i8") for name in ("seed", "count", "stay", "day", "zone", "spot", "spot_stay", "tower")]
    + [("moved", "i8")]
)
"""``due_s`` is when a burst or an arrival will fire, and ``hazard`` is what the rate must still add up to."""

_SENSOR, _SPELLS, _SPOTS = Purpose.SENSOR.value, Purpose.SPELLS.value, Purpose.SPOTS.value
_SIGHTS = Purpose.SIGHTS.value
_SPELL_DAYS = 6
_ARRIVAL_DELAY_S = 300
_NIGHT_H = 3.5
"""A person's night lasts about this long on either side of the turn of their day."""
_WAVES = np.array(
    [wave(2 * np.pi * k * np.arange(24) / 24) / 3**0.5 for k in (1, 2, 3) for wave in (np.cos, np.sin)]
)


class Glimpses(NamedTuple):
    """Person ``p`` has ``records[starts[p]:starts[p + 1]]``. ``role`` is that of a place hit exactly."""

    starts: NDArray[np.int64]
    records: NDArray[Any]


class _Sensor(NamedTuple):
    rhythm: Floats
    weekdays: Floats
    by_zone: Floats
    """``[zone, hour]``. One more row is a typical zone's."""
    tick_s: int
    in_cell: float
    """Negative if any point may be reported."""
    days: Days
    venues: Venues


class _Scratch(NamedTuple):
    state: NDArray[Any]
    own_rhythm: Floats
    stream: Stream
    """For the times of records alone, so that those of a sensor that is blind to the diary never change."""
    sight_stream: Stream
    spot_stream: Stream
    stays: NDArray[Any]
    records: NDArray[Any]


class _Watched(NamedTuple):
    numbers: Ints
    busier: Floats
    moved: Bools
    traits: Traits
    diaries: Diaries


def observe(
    people: Population,
    traits: Traits,
    diaries: Diaries,
    routine: Routine,
    venues: Venues,
    days: Days,
    seed: int,
) -> Glimpses:
    """Watch these people's diaries."""
    by_zone = routine.zone_factors[FIRST_BAND + BAND_OF_HOUR].T
    sensor = _Sensor(
        rhythm=routine.rhythm.astype(np.float64),
        weekdays=routine.weekdays.astype(np.float64),
        by_zone=np.ascontiguousarray(np.vstack([by_zone, np.median(by_zone, axis=0)])),
        tick_s=routine.tick_s,
        in_cell=-1.0 if routine.in_cell is None else float(routine.in_cell),
        days=days,
        venues=venues,
    )
    watched = _Watched(people.numbers, people.busier, people.moved, traits, diaries)
    starts = np.zeros(len(traits) + 1, np.int64)
    room = int(4 * len(days.date) * (traits["rate"] * people.busier + 5).sum())
    while True:  # a second time only if the first had too little room
        scratch = _Scratch(
            state=np.zeros(1, _STATE),
            own_rhythm=np.empty(24),
            stream=np.zeros(1, np.uint64),
            sight_stream=np.zeros(1, np.uint64),
            spot_stream=np.zeros(1, np.uint64),
            stays=diaries.stays,
            records=np.empty(room, _RECORD),
        )
        scratch.state["seed"] = seed
        _watch(watched, sensor, scratch, starts)
        if starts[-1] <= room:
            return Glimpses(starts, scratch.records[: starts[-1]])
        room = starts[-1]


@lean_kernel
def _watch(watched: _Watched, sensor: _Sensor, scratch: _Scratch, starts: Ints) -> None:
    state, stream, days = scratch.state[0], scratch.stream, sensor.days
    for p in range(len(watched.numbers)):
        traits, number = watched.traits[p], watched.numbers[p]
        state.stay = watched.diaries.starts[p]
        state.busier = watched.busier[p]
        state.moved = watched.moved[p]
        restart_at(stream, state.seed, _SENSOR, number, -1)
        _draw_own_rhythm(traits, watched.diaries.day_break_h[p], scratch)
        spell_phase = int(uniform(stream) * _SPELL_DAYS)
        for day in range(1, len(days.date) - 1):
            restart_at(stream, state.seed, _SPELLS, number, (days.date[day] + spell_phase) // _SPELL_DAYS)
            idleness = math.sqrt(traits.spell) * quick_normal(stream)
            restart_at(stream, state.seed, _SENSOR, number, days.date[day])
            idleness += math.sqrt(1 - traits.spell) * quick_normal(stream)
            if idleness < traits.active + traits.active_off * days.off[day]:
                score = 0.8 * quick_normal(stream) - 0.6 * idleness
                factor = math.exp(traits.rate_spread * (score - traits.rate_spread / 2))
                restart_at(scratch.sight_stream, state.seed, _SIGHTS, number, days.date[day])
                state.day = day
                state.day_factor = factor * sensor.weekdays[days.weekday[day]] * max(state.busier, 1.0)
                _watch_day(traits, sensor, scratch)
        starts[p + 1] = state.count


@inlined
def _draw_own_rhythm(traits: Any, day_break_h: float, scratch: _Scratch) -> None:
    own = scratch.own_rhythm
    for hour in range(24):
        own[hour] = 0
    for wave in range(len(_WAVES)):
        height = traits.own_rhythm * quick_normal(scratch.stream)
        for hour in range(24):
            own[hour] += height * _WAVES[wave, hour]
    at_night = math.log(traits.at_night)
    for hour in range(24):
        from_break_h = abs((hour + 0.5 - day_break_h + 12) % 24 - 12)
        night = min(max(0.5 + (_NIGHT_H - from_break_h) / 2, 0.0), 1.0)
        own[hour] = math.exp(own[hour] + night * at_night - traits.own_rhythm**2 / 2)


@inlined
def _watch_day(traits: Any, sensor: _Sensor, scratch: _Scratch) -> None:
    state, stays = scratch.state[0], scratch.stays
    end_s = sensor.days.midnight_s[state.day + 1]
    state.now_s = sensor.days.midnight_s[state.day]
    state.due_s = math.inf
    state.hazard = -math.log(uniform(scratch.stream))
    state.spot_stay = -1
    while stays[state.stay].leave_s <= state.now_s:
        state.stay += 1
    while True:
        stay = stays[state.stay]
        state.zone = sensor.venues.zone_of[max(cell_of(sensor.venues.sites, stay.x_m, stay.y_m), 0)]
        if state.moved:  # a zone's factor says who used to be there, and a scenario has changed that
            state.zone = len(sensor.by_zone) - 1
        if stay.arrive_s > sensor.days.midnight_s[state.day]:
            _watch_until(traits, min(stay.arrive_s, end_s), traits.on_trips, sensor, scratch)
            chance = _by_purpose(
                stay.purpose, traits.on_arrival_home, traits.on_arrival_work, traits.on_arrival
            )
            hour = (stay.arrive_s - sensor.days.origin_s[state.day]) // HOUR_S
            draw = uniform(scratch.sight_stream) / (chance * _readiness(hour, sensor, scratch))
            if draw < 1:
                delay_s = draw * min(_ARRIVAL_DELAY_S, stay.leave_s - stay.arrive_s)
                state.due_s = min(state.due_s, stay.arrive_s + delay_s)
        factor = _by_purpose(stay.purpose, traits.at_home, traits.at_work, 1.0)
        _watch_until(traits, min(stay.leave_s, end_s), factor, sensor, scratch)
        if stay.leave_s >= end_s:
            return
        state.stay += 1


@inlined
def _by_purpose(purpose: int, at_home: float, at_work: float, elsewhere: float) -> float:
    return at_home if purpose == HOME else at_work if purpose == WORK else elsewhere


@inlined
def _readiness(hour: int, sensor: _Sensor, scratch: _Scratch) -> float:
    """The factor on the sensor's chances at an hour of today, in the present zone."""
    state, hour = scratch.state[0], min(max(hour, 0), 23)
    usual = sensor.rhythm[hour + 24 * sensor.days.off[state.day]] * sensor.by_zone[state.zone, hour]
    return float(usual * scratch.own_rhythm[hour] * state.day_factor)


@inlined
def _watch_until(traits: Any, until_s: int, factor: float, sensor: _Sensor, scratch: _Scratch) -> None:
    """Run the Poisson process an hour at a time, and make the records that fall due on the way."""
    state, stream = scratch.state[0], scratch.stream
    origin_s = sensor.days.origin_s[state.day]
    factor *= traits.rate / DAY_S
    while state.now_s < until_s:
        now_s, hazard = state.now_s, state.hazard
        hour = int(now_s - origin_s + HOUR_S * 24) // HOUR_S - 24
        while True:
            rate = factor * _readiness(hour, sensor, scratch)
            stop_s = min(origin_s + (hour + 1) * HOUR_S, until_s)
            if rate * (stop_s - now_s) > hazard or state.due_s < stop_s:
                break
            hazard -= rate * (stop_s - now_s)
            now_s = stop_s
            hour += 1
            if stop_s == until_s:
                state.now_s = now_s
                state.hazard = hazard
                return
        at_s = max(min(now_s + hazard / rate, state.due_s, stop_s - 1e-3), now_s)
        midnight_s = sensor.days.midnight_s[state.day]
        stamp_s = midnight_s + int((at_s - midnight_s) / sensor.tick_s) * sensor.tick_s
        if rate > 0 and (state.busier >= 1 or uniform(stream) < state.busier):
            _record(traits, at_s, stamp_s, sensor, scratch)
        state.now_s = stamp_s + sensor.tick_s
        state.hazard = -math.log(uniform(stream))
        state.due_s = math.inf
        if uniform(stream) < traits.burst:
            state.due_s = at_s + traits.burst_s * math.exp(traits.burst_spread * quick_normal(stream))


@inlined
def _record(traits: Any, at_s: float, stamp_s: int, sensor: _Sensor, scratch: _Scratch) -> None:
    state, stream = scratch.state[0], scratch.sight_stream
    stay = scratch.stays[state.stay]
    role = OTHER
    if at_s < stay.arrive_s:
        _on_the_way(traits, at_s, sensor, scratch)
        state.spot_stay = -1
    else:
        spot = state.spot
        if state.spot_stay != state.stay or uniform(stream) > traits.sticky:
            draw = uniform(stream) / traits.off_target
            spot = 1 + int(-math.log(draw) * traits.error_spots) if draw < 1 else 0
        if state.spot_stay != state.stay or spot != state.spot:
            state.spot = spot
            state.spot_stay = state.stay
            _at_spot(traits, stay, sensor, scratch)
        if spot == 0:
            role = stay.purpose
    if state.count < len(scratch.records):
        record = scratch.records[state.count]
        record.utc_s = stamp_s
        record.x_m = state.x_m
        record.y_m = state.y_m
        record.tower = state.tower
        record.role = role
    state.count += 1


@inlined
def _at_spot(traits: Any, stay: Any, sensor: _Sensor, scratch: _Scratch) -> None:
    """Report a place, or one of its wrong spots, which lie the same way for everyone."""
    spot, stream = scratch.state[0].spot, scratch.spot_stream
    restart_at(stream, 0, _SPOTS, _key(stay), spot)
    x_m, y_m = stay.x_m, stay.y_m
    if spot:
        east, north = quick_normal(stream), quick_normal(stream)
        error_m = traits.error_m * math.exp(traits.error_spread * quick_normal(stream))
        cell = cell_of(sensor.venues.sites, x_m + east * error_m, y_m + north * error_m)
        if cell >= 0 and sensor.venues.weights[cell] > DESERTED:
            x_m += east * error_m
            y_m += north * error_m
    _report(x_m, y_m, sensor, scratch)


@inlined
def _on_the_way(traits: Any, at_s: float, sensor: _Sensor, scratch: _Scratch) -> None:
    """Report a point of a trip. Its path strays to busy cells, and always to the same ones."""
    state, stream, venues = scratch.state[0], scratch.spot_stream, sensor.venues
    start, end = scratch.stays[state.stay - 1], scratch.stays[state.stay]
    done = (at_s - start.leave_s) / (end.arrive_s - start.leave_s)
    east, north = end.x_m - start.x_m, end.y_m - start.y_m
    x_m, y_m = start.x_m + done * east, start.y_m + done * north
    level = level_within(venues, traits.detour * math.sqrt(east * east + north * north))
    block = max(cell_of(venues.sites, x_m, y_m), 0) >> 2 * level
    restart_at(stream, 0, _SPOTS, _key(start) ^ _key(end), block)
    if level and venues.weights[venues.offsets[level] + block] > DESERTED:
        x_m, y_m = point_in(stream, venues.sites, descend(stream, venues, level, block))
    _report(x_m, y_m, sensor, scratch)


@inlined
def _key(stay: Any) -> int:
    return int(stay.x_m * 16) * 2**26 + int(stay.y_m * 16)


@inlined
def _report(x_m: float, y_m: float, sensor: _Sensor, scratch: _Scratch) -> None:
    """What the sensor makes of a point: a tower that serves it, its cell's one point, or the point."""
    state, sites = scratch.state[0], sensor.venues.sites
    state.tower = -1
    if len(sites.towers):
        cell = max(cell_of(sites, x_m, y_m), 0)
        x_m, y_m, state.tower = snap_to_tower(scratch.spot_stream, sites, cell, x_m, y_m)
    elif sensor.in_cell >= 0:
        x_m = (math.floor(x_m / sites.cell_m) + sensor.in_cell) * sites.cell_m
        y_m = (math.floor(y_m / sites.cell_m) + sensor.in_cell) * sites.cell_m
    state.x_m = x_m
    state.y_m = y_m
