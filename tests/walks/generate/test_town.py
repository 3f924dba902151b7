import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wherewalk
from wherewalk.core.streams import Purpose, pick, quick_normal, restart, restart_at, uniform
from wherewalk.walks.generate.stepper import tables_of
from wherewalk.walks.generate.tables import draw, heading
from wherewalk.walks.generate.town import DISTRICTS, FAVOURITES, MAX_STAY_S, MAX_TRIP_FLIGHTS, PLACES, VEER
from wherewalk.walks.measure.steps import exact_steps
from wherewalk.walks.model.laws import SpeedRange, Uniform
from wherewalk.walks.model.places import Places
from wherewalk.walks.model.walk import Walk


def stream_of(seed, purpose, *keys):
    stream = np.zeros(1, np.uint64)
    (restart if len(keys) == 1 else restart_at)(stream, seed, purpose.value, *keys)
    return stream


def plain_path(town, places, origin, destination):
    """The turning points between two places."""
    flights_in_km = places.near_flights
    if origin // PLACES != destination // PLACES:
        flights_in_km = places.far_flights
        origin, destination = origin // PLACES * PLACES, destination // PLACES * PLACES
    if origin > destination:
        first, last = destination, origin
    else:
        first, last = origin, destination
    stream = stream_of(0, Purpose.PATHS, first, last)
    across = town.points[first] - town.points[last]
    wanted = flights_in_km * (abs(across) / 1000) ** places.flights_growth + uniform(stream)
    steps = []
    for _ in range(max(min(int(wanted), MAX_TRIP_FLIGHTS), 1)):
        length = 1 / (uniform(stream) + 0.05)
        steps.append(length * complex(1, VEER * (2 * uniform(stream) - 1)))
    from_last = [town.points[last] + across * sum(steps[:i]) / sum(steps) for i in range(1, len(steps))]
    return from_last if origin == last else from_last[::-1]


def plain_walker(walk, seed, node, until_s):
    """One walker's waypoints, a stay and a trip at a time. Flights are at one speed."""
    town, places = tables_of(walk), walk.places
    steps, plans = (stream_of(seed, purpose, node) for purpose in (Purpose.WALK, Purpose.PLANS))

    def inside(point):
        return complex(min(max(point.real, 0), walk.width_m), min(max(point.imag, 0), walk.height_m))

    def spot_at(place):
        own = stream_of(seed, Purpose.OWN_SPOTS, node, place)
        return inside(town.points[place] + places.place_m * complex(quick_normal(own), quick_normal(own)))

    def favourite(list_number, popularity):
        entry = list_number * FAVOURITES + pick(plans, town.favourites)
        return pick(stream_of(seed, Purpose.FAVOURITES, node, entry), popularity)

    def fly(to):
        uniform(steps)
        now_s, at = rows[-1]
        rows.append((now_s + abs(inside(to) - at) / walk.timing.max_m_s, inside(to)))

    home = place = pick(plans, town.home_districts) * PLACES + PLACES - 1 - pick(plans, town.home_places)
    rows = [(0.0, spot_at(home))]
    median_s, spread, trips = places.first_stay_s, 1, 0
    while rows[-1][0] < until_s:
        leave_s = rows[-1][0] + min(median_s * math.exp(spread * quick_normal(plans)), MAX_STAY_S)
        while True:
            now_s, at = rows[-1]
            rows.append((min(now_s + draw(town.pauses_s, steps), max(leave_s, now_s)), at))
            if rows[-1][0] >= leave_s:
                break
            turn = complex(*heading(steps))
            fly(at + places.pull * (spot_at(place) - at) + draw(town.flights_m, steps) * turn)
        trips += 1
        origin, plans = place, stream_of(seed, Purpose.PLANS, node, trips)
        if uniform(plans) < places.homeward_share and place != home:
            place = home
        else:
            roams = uniform(plans) < places.roaming_share
            district = favourite(DISTRICTS, town.districts) if roams else place // PLACES
            place = district * PLACES + favourite(district, town.places)
        for to in [*plain_path(town, places, origin, place), spot_at(place)]:
            fly(to)
        median_s, spread = places.home_stay_s if place == home else places.stay_s, places.stay_spread
    return rows


@given(
    st.integers(0, 1000),
    st.sampled_from([300.0, 3500.0]),
    st.builds(
        Places,
        stay_s=st.floats(10, 1000),
        home_stay_s=st.floats(10, 1000),
        pull=st.floats(0, 1),
        homeward_share=st.floats(0, 1),
        roaming_share=st.floats(0, 1),
        near_flights=st.floats(0.1, 500),
    ),
)
def test_the_stepper_walks_as_a_plain_walker_does(seed, side_m, places):
    walk = Walk(places=places, timing=SpeedRange(min_m_s=3, max_m_s=3), width_m=side_m)
    tracks = wherewalk.walk(walk, nodes=2, duration=3000, seed=seed).tracks
    own = slice(tracks.starts[1], None)
    t_s, at = map(np.array, zip(*plain_walker(walk, seed, 1, 3000), strict=True))
    assert (np.diff(tracks.t_s[own]) > 0).all()
    for when_s in (tracks.t_s[own], t_s[t_s < 3000]):
        walked = np.interp(when_s, tracks.t_s[own], tracks.x_m[own] + 1j * tracks.y_m[own])
        assert walked == pytest.approx(np.interp(when_s, t_s, at), abs=1e-4)


STILL = Walk(pauses_s=Uniform(min=1e6, max=1e6), width_m=1e5, height_m=1e5)
"""Each stay is one pause."""


def test_stays_are_log_normal():
    places = Places(stay_s=300, home_stay_s=300, stay_spread=0.8, place_skew=0, favourite_skew=0)
    tracks = wherewalk.walk(replace(STILL, places=places), nodes=10, duration="300h", seed=1).tracks
    pauses_s = exact_steps([tracks], 30).pauses_s
    assert stats.kstest(pauses_s, stats.lognorm(0.8, scale=300).cdf).pvalue > 1e-3
    assert stats.kstest(pauses_s, stats.lognorm(0.9, scale=300).cdf).pvalue < 1e-6


def test_homes_follow_zipfs_law_on_one_map_for_all_seeds():
    walk = replace(STILL, places=Places(home_district_skew=20, home_place_skew=1.2, place_m=1e-6))
    starts_m = np.concatenate(
        [wherewalk.walk(walk, nodes=10_000, duration=1e-3, seed=seed).tracks.x_m[::2] for seed in (1, 2)]
    )
    points = tables_of(walk).points[:PLACES][::-1]
    counts = np.bincount(np.abs(starts_m[:, None] - points.real).argmin(axis=1), minlength=PLACES)
    right, wrong = (stats.zipfian(skew, PLACES).pmf(np.arange(1, PLACES + 1)) for skew in (1.2, 1.25))
    assert stats.chisquare(counts, right * 20_000).pvalue > 1e-3
    assert stats.chisquare(counts, wrong * 20_000).pvalue < 1e-6


def test_a_walker_returns_to_favourites_of_their_own():
    places = Places(place_skew=0, favourite_skew=2, roaming_share=0, homeward_share=0, home_district_skew=20)
    walk = replace(STILL, places=replace(places, place_m=1e-6))
    tracks = wherewalk.walk(walk, nodes=5, duration="100h", every=600, seed=1).tracks
    tops = [Counter(own.round(2)).most_common(1)[0] for own in tracks.x_m.reshape(5, -1)]
    assert len({x_m for x_m, _ in tops}) >= 4
    assert np.mean([count for _, count in tops]) / 601 == pytest.approx(6 / math.pi**2, abs=0.1)


@pytest.mark.parametrize("wrong", [{"pull": 1.5}, {"stay_s": 0}, {"place_skew": math.nan}])
def test_a_parameter_out_of_range_is_named(wrong):
    with pytest.raises(wherewalk.InputError, match=next(iter(wrong))):
        Places(**wrong)
