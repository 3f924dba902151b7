"""The diary of ``routine``: each person's stays, and between them their trips, in continuous time.

A person has a home, perhaps a workplace, and two ranked sets of usual places: one around home, and one around
work. Each usual place has an hour and a length of stay of its own. A day is first planned, as work and some
outings with the times that they should begin, and then lived: between two entries the person goes back to
their base, which is home or work, if that leaves them time enough there.

Exploring new places and returning to usual ones by rank is after Song et al. (Nature Physics 2010). Here the
ranks are fixed, so that a day depends on the seed, the person and the date alone, and long runs cannot drift.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.generate.calendar import Days
from wherewalk.city.generate.modes import Travel, kind_of, travel_s
from wherewalk.city.generate.placing.population import Population
from wherewalk.city.generate.traits import Traits
from wherewalk.city.generate.venues import Venues, cell_about, venue_in, venue_point
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import inlined, kernel
from wherewalk.core.streams import Purpose, Stream, poisson, quick_normal, restart, restart_at, uniform
from wherewalk.core.units import HOUR_S
from wherewalk.people.places import HOME, OTHER, WORK

_PLACE_FIELDS = [("x_m", "f8"), ("y_m", "f8"), ("venue", "i8"), ("purpose", "i8")]
STAY = np.dtype([("arrive_s", "i8"), ("leave_s", "i8"), *_PLACE_FIELDS])

_RANKS = 32
_NEW, _WORK_BEGINS, _WORK_ENDS = -1, -2, -3
"""Entries of a plan that go to no usual place."""
_HOME, _OFFICE, _WORKSITE, _SECOND_HOME, _FRESH, _FIRST_USUAL = range(6)
"""Rows of a person's places. The worksite is where today's work is."""
_PLACE = np.dtype(
    [*_PLACE_FIELDS, ("hour", "f8"), ("stay_h", "f8"), ("errand", "?"), ("known", "?")], align=True
)
_ENTRY = np.dtype([("hour", "f8"), ("stay_h", "f8"), ("place", "i8")])
_PERSON = np.dtype(
    [(name, "f8") for name in ("start_h", "day_break_h", "reach", "free_s", "end_s")]
    + [(name, "i8") for name in ("row", "number", "seed", "stays", "day_limit", "bed")]
)
"""``free_s`` is when they can next leave. By ``end_s`` they must be in ``bed``, a row of their places."""

_MOST_OUTINGS = 20
_MOST_STAYS_A_DAY = 60
_SHORTEST_STAY_S = 120
_LONGEST_TRIP_S = 4 * HOUR_S
_DAYS, _USUAL, _NIGHTS = Purpose.DAYS.value, Purpose.USUAL_PLACES.value, Purpose.NIGHTS.value


class Diaries(NamedTuple):
    """Person ``p`` has ``stays[starts[p]:starts[p + 1]]``, and travels straight from each to the next.

    They begin before the run's first midnight and end after its last.
    """

    starts: Ints
    stays: NDArray[Any]
    day_break_h: Floats
    """The hour at which each person's day turns, in the middle of their sleep."""


class _Cast(NamedTuple):
    numbers: Ints
    points_m: Floats
    home_venues: Ints
    work_venues: Ints
    later_s: Floats
    traits: Traits


class _Scratch(NamedTuple):
    person: NDArray[Any]
    places: NDArray[Any]
    plan: NDArray[Any]
    stream: Stream
    place_stream: Stream
    stays: NDArray[Any]
    travel: Travel


def diaries_of(
    people: Population, traits: Traits, travel: Travel, venues: Venues, days: Days, seed: int
) -> Diaries:
    """Let these people live through some days. Trips take their mode's time, if ``travel`` has anybody."""
    count = len(people.numbers)
    # The system lends memory only as it is written to, so room for the busiest possible days costs nothing.
    stays = np.empty(count * (len(days.date) * (_MOST_STAYS_A_DAY + 4) + 1), STAY)
    scratch = _Scratch(
        person=np.zeros(1, _PERSON),
        places=np.zeros(_FIRST_USUAL + 2 * _RANKS, _PLACE),
        plan=np.zeros(_MOST_OUTINGS + 2, _ENTRY),
        stream=np.zeros(1, np.uint64),
        place_stream=np.zeros(1, np.uint64),
        stays=stays,
        travel=travel,
    )
    scratch.person["seed"] = seed
    work_venues = np.where(people.telecommutes, people.home_venues, people.workplaces)
    cast = _Cast(people.lives_like, people.points_m, people.home_venues, work_venues, people.later_s, traits)
    starts, day_break_h = _live(cast, venues, days, scratch)
    return Diaries(starts, stays[: starts[-1]], day_break_h)


@kernel
def _live(cast: _Cast, venues: Venues, days: Days, scratch: _Scratch) -> tuple[Ints, Floats]:
    starts = np.zeros(len(cast.numbers) + 1, np.int64)
    day_break_h = np.empty(len(cast.numbers))
    _live_all(cast, venues, days, scratch, starts, day_break_h)
    return starts, day_break_h


@inlined
def _live_all(
    cast: _Cast, venues: Venues, days: Days, scratch: _Scratch, starts: Ints, day_break_h: Floats
) -> None:
    me = scratch.person[0]
    for p in range(len(cast.numbers)):
        traits = cast.traits[p]
        _introduce(cast, p, scratch)
        for day in range(-1, len(days.date) - 1):
            bed = _bed(traits, venues, days.date[0] + day, scratch)
            if day < 0:
                _append(scratch, scratch.places[bed], days.origin_s[0] - 24 * HOUR_S)
                continue
            me.bed = bed
            me.free_s = days.origin_s[day] + me.day_break_h * HOUR_S + _SHORTEST_STAY_S
            me.end_s = days.origin_s[day + 1] + me.day_break_h * HOUR_S
            if me.end_s > me.free_s:  # a time zone can skip a day
                _live_day(
                    traits, venues, days.origin_s[day], _plan(traits, venues, days, day, scratch), scratch
                )
        scratch.stays[me.stays - 1].leave_s = days.origin_s[-1] + 48 * HOUR_S
        starts[p + 1] = me.stays
        day_break_h[p] = me.day_break_h


@inlined
def _introduce(cast: _Cast, p: int, scratch: _Scratch) -> None:
    """Take up the next person: their home, their workplace and their timetable."""
    me, traits = scratch.person[0], cast.traits[p]
    me.row = p
    me.number = cast.numbers[p]
    for row in range(len(scratch.places)):
        scratch.places[row].known = False
    _set(
        scratch.places[_HOME], cast.points_m[p, HOME, 0], cast.points_m[p, HOME, 1], cast.home_venues[p], HOME
    )
    office = scratch.places[_OFFICE]
    _set(office, cast.points_m[p, WORK, 0], cast.points_m[p, WORK, 1], cast.work_venues[p], WORK)
    office.known = not math.isnan(office.x_m)

    restart_at(scratch.stream, me.seed, _USUAL, me.number, -1)
    start_h = traits.start_h + cast.later_s[p] / HOUR_S + 12 * (uniform(scratch.stream) < traits.night_shift)
    me.start_h = (start_h - 2) % 24 + 2
    # Early risers' days turn earlier, and night workers sleep through the morning.
    me.day_break_h = min(max(me.start_h - 4.5, 0.0), 3.5) + max(me.start_h - 13, 0.0)


@inlined
def _set(place: Any, x_m: float, y_m: float, venue: int, purpose: int) -> None:
    place.x_m = x_m
    place.y_m = y_m
    place.venue = venue
    place.purpose = purpose


@inlined
def _find(place: Any, stream: Stream, venues: Venues, origin: complex, distance_m: float) -> None:
    """Make ``place`` a venue about this far from ``origin``. The stream is then that venue's."""
    cell = cell_about(stream, venues, origin.real, origin.imag, distance_m)
    venue = venue_in(stream, venues, cell)
    x_m, y_m = venue_point(stream, venues, venue)
    _set(place, x_m, y_m, venue, OTHER)


@inlined
def _point(place: Any) -> complex:
    return complex(place.x_m, place.y_m)


@inlined
def _fresh(scratch: _Scratch, venues: Venues, origin: complex, distance_m: float) -> Any:
    """A new place of today. It takes one draw of the day's stream, however long the search."""
    restart(scratch.place_stream, 0, _DAYS, int(uniform(scratch.stream) * 2.0**52))
    _find(scratch.places[_FRESH], scratch.place_stream, venues, origin, distance_m)
    return scratch.places[_FRESH]


@inlined
def _usual(traits: Any, venues: Venues, row: int, scratch: _Scratch) -> Any:
    """A usual place, drawn when it is first needed, from a stream of its own."""
    me, place, stream = scratch.person[0], scratch.places[row], scratch.place_stream
    if place.known:
        return place
    restart_at(stream, me.seed, _USUAL, me.number, row)
    home, office = scratch.places[_HOME], scratch.places[_OFFICE]
    by_work = row >= _FIRST_USUAL + _RANKS
    along = uniform(stream)
    if uniform(stream) > traits.corridor:
        along = 1.0 * by_work
    anchor = _point(home) + along * (_point(office) - _point(home)) if office.known else _point(home)
    place.hour = traits.outing_h + traits.outing_spread_h * quick_normal(stream)
    place.stay_h = traits.stay_h * math.exp(0.8 * traits.stay_spread * quick_normal(stream))
    place.errand = uniform(stream) < traits.errand and by_work
    distance_m = traits.usual_m * math.exp(traits.usual_spread * quick_normal(stream))
    _find(place, stream, venues, anchor, distance_m)
    place.known = True
    return place


@inlined
def _bed(traits: Any, venues: Venues, date: int, scratch: _Scratch) -> int:
    """Where the night after a date is spent."""
    me, stream = scratch.person[0], scratch.place_stream
    restart_at(stream, me.seed, _NIGHTS, me.number, date)
    if uniform(stream) >= traits.sleep_away:
        return _HOME
    second = scratch.places[_SECOND_HOME]
    if not second.known:
        restart_at(stream, me.seed, _USUAL, me.number, _SECOND_HOME)
        distance_m = 2 * traits.new_m * math.exp(traits.new_spread * quick_normal(stream))
        _find(second, stream, venues, _point(scratch.places[_HOME]), distance_m)
        second.known = True
    return _SECOND_HOME


@inlined
def _plan(traits: Any, venues: Venues, days: Days, day: int, scratch: _Scratch) -> int:
    """Plan a day, in order of hour, and return the number of entries."""
    me, stream, off = scratch.person[0], scratch.stream, days.off[day]
    restart_at(stream, me.seed, _DAYS, me.number, date_key(days.date[day]))
    # What is done comes from the day of the week or from the date. How it turns out is the date's alone.
    choices = scratch.place_stream
    weekly = uniform(stream) < traits.weekly
    restart_at(choices, me.seed, _DAYS, me.number, days.weekday[day] if weekly else -date_key(days.date[day]))
    office = scratch.places[_OFFICE]
    works = uniform(choices) < (traits.attendance_off if off else traits.attendance) and office.known
    mean = traits.outings_at_work if works else traits.outings_free
    mean *= math.exp(traits.outings_spread * quick_normal(choices)) * (traits.outings_off if off else 1)
    outings = poisson(choices, mean, _MOST_OUTINGS)
    score = quick_normal(choices)
    me.reach = math.exp(traits.reach_spread * score + traits.reach_skew * score * score)
    me.reach *= traits.reach_off if off else 1
    key = int(uniform(choices) * 2.0**52)

    begins_h = me.start_h + traits.jitter_h * quick_normal(stream)
    ends_h = max(me.start_h + traits.work_h + 1.5 * traits.jitter_h * quick_normal(stream), begins_h + 0.2)
    elsewhere = uniform(stream) < traits.other_site
    distance_m = traits.new_m * me.reach * math.exp(traits.new_spread * quick_normal(stream))
    entries = 0
    if works:
        site = _fresh(scratch, venues, _point(office), distance_m) if elsewhere else office
        _set(scratch.places[_WORKSITE], site.x_m, site.y_m, site.venue, OTHER if elsewhere else WORK)
        entries = _insert(scratch.plan, entries, begins_h, 0.0, _WORK_BEGINS)
        entries = _insert(scratch.plan, entries, ends_h, 0.0, _WORK_ENDS)
    for outing in range(outings):
        restart(choices, key, _DAYS, outing)
        explores = uniform(choices) < traits.exploration
        by_work = uniform(choices) < traits.by_work and works
        row = _FIRST_USUAL + _RANKS * by_work + _rank(uniform(choices), traits.zipf)
        if explores:
            row = _NEW
            hour = traits.outing_h + traits.outing_spread_h * quick_normal(stream)
            stay_h = traits.stay_h * math.exp(traits.stay_spread * quick_normal(stream))
            errand = uniform(choices) < traits.errand and by_work
        else:
            place = _usual(traits, venues, row, scratch)
            hour = place.hour + traits.outing_jitter_h * quick_normal(stream)
            stay_h = place.stay_h * math.exp(0.6 * traits.stay_spread * quick_normal(stream))
            errand = place.errand
        hour = me.day_break_h + abs(hour + traits.outing_off_h * off - me.day_break_h)
        if works and begins_h <= hour < ends_h and not errand:
            hour = ends_h + 0.25 * (hour - begins_h) + 0.01
        elif works and hour < begins_h:
            stay_h = min(stay_h, max(begins_h - hour, 0.1))
        entries = _insert(scratch.plan, entries, hour, stay_h, row)
    return entries


@inlined
def date_key(date: int) -> int:
    """A date as a key of a stream, clear of the keys of the days of the week."""
    return date + 100


@inlined
def _rank(quantile: float, exponent: float) -> int:
    """A rank from 0, by a power law cut off at the number of ranks."""
    power = 1.0001 - exponent
    return min(int((1 + quantile * ((_RANKS + 1) ** power - 1)) ** (1 / power)) - 1, _RANKS - 1)


@inlined
def _insert(plan: Any, entries: int, hour: float, stay_h: float, place: int) -> int:
    at = entries
    while at and plan[at - 1].hour > hour:
        plan[at] = plan[at - 1]
        at -= 1
    plan[at].hour = hour
    plan[at].stay_h = stay_h
    plan[at].place = place
    return entries + 1


@inlined
def _live_day(traits: Any, venues: Venues, origin_s: int, entries: int, scratch: _Scratch) -> None:
    me, stream, places = scratch.person[0], scratch.stream, scratch.places
    me.day_limit = me.stays + _MOST_STAYS_A_DAY
    base = _HOME
    at_base = True
    for number in range(entries):
        entry = scratch.plan[number]
        due_s = origin_s + entry.hour * HOUR_S
        if entry.place == _WORK_ENDS:
            if at_base or due_s - me.free_s > HOUR_S:
                _visit(traits, places[base], me.free_s, 0.0, scratch)
                latest_s = me.end_s - _trip_s(traits, scratch.stays[me.stays - 1], places[me.bed], scratch)
                me.free_s = max(me.free_s, min(due_s, latest_s))
            base = _HOME
            at_base = False
            continue
        if not at_base:
            spare_s = (
                due_s - me.free_s - 2 * _trip_s(traits, scratch.stays[me.stays - 1], places[base], scratch)
            )
            if spare_s > traits.slack_h * HOUR_S:
                _visit(traits, places[base], me.free_s, 0.0, scratch)
            else:
                due_s = me.free_s
        at_base = entry.place == _WORK_BEGINS
        if at_base:
            base = _WORKSITE
            _visit(traits, places[base], due_s, 0.0, scratch)
            continue
        distance_m = traits.new_m * me.reach * math.exp(traits.new_spread * quick_normal(stream))
        if entry.place == _NEW:
            place = _fresh(scratch, venues, _point(scratch.stays[me.stays - 1]), distance_m)
        else:
            place = places[entry.place]
        went = _visit(traits, place, due_s, entry.stay_h * HOUR_S, scratch)
        while went and uniform(stream) < traits.chain:
            distance_m = traits.hop_m * math.exp(traits.new_spread * quick_normal(stream))
            place = _fresh(scratch, venues, _point(place), distance_m)
            stay_h = 0.5 * traits.stay_h * math.exp(traits.stay_spread * quick_normal(stream))
            went = _visit(traits, place, me.free_s, stay_h * HOUR_S, scratch)
    if me.stays == me.day_limit - _MOST_STAYS_A_DAY:  # a day in bed's place ends with an evening's move
        me.free_s = max(me.free_s, me.end_s - 8 * HOUR_S)
    bed = places[me.bed]
    _travel(bed, me.free_s, _trip_s(traits, scratch.stays[me.stays - 1], bed, scratch), scratch)


@inlined
def _trip_s(traits: Any, start: Any, end: Any, scratch: _Scratch) -> float:
    """How long a trip takes, in whole seconds. A pair of places always takes one person the same time."""
    squared_m = (start.x_m - end.x_m) ** 2 + (start.y_m - end.y_m) ** 2
    if squared_m == 0:
        return 0.0
    if len(scratch.travel.tastes):
        trip_s = travel_s(scratch.travel, scratch.person[0].row, kind_of(start, end), math.sqrt(squared_m))
    else:
        growth = np.float32(squared_m / 5000**2) ** (traits.travel_power * np.float32(0.5))
        trip_s = 60 * traits.minutes_5km * growth
    return float(math.ceil(min(trip_s, _LONGEST_TRIP_S)))


@inlined
def _visit(traits: Any, place: Any, due_s: float, stay_s: float, scratch: _Scratch) -> bool:
    """Be at a place by ``due_s`` or soon after, and stay, unless that leaves no time to reach bed."""
    me = scratch.person[0]
    trip_s = _trip_s(traits, scratch.stays[me.stays - 1], place, scratch)
    arrive_s = max(me.free_s + trip_s, due_s)
    latest_s = me.end_s - _trip_s(traits, place, scratch.places[me.bed], scratch)
    if arrive_s + _SHORTEST_STAY_S > latest_s or me.stays >= me.day_limit:
        return False
    _travel(place, arrive_s - trip_s, trip_s, scratch)
    me.free_s = min(arrive_s + max(stay_s, _SHORTEST_STAY_S), latest_s)
    return True


@inlined
def _travel(place: Any, leave_s: float, trip_s: float, scratch: _Scratch) -> None:
    """End the present stay and begin one at ``place``, unless that is the same."""
    here = scratch.stays[scratch.person[0].stays - 1]
    if here.x_m != place.x_m or here.y_m != place.y_m or (here.purpose != place.purpose != OTHER):
        here.leave_s = max(int(leave_s), here.arrive_s + 1)
        _append(scratch, place, here.leave_s + int(trip_s))


@inlined
def _append(scratch: _Scratch, place: Any, arrive_s: int) -> None:
    me = scratch.person[0]
    stay = scratch.stays[me.stays]
    _set(stay, place.x_m, place.y_m, place.venue, place.purpose)
    stay.arrive_s = arrive_s
    me.stays += 1
