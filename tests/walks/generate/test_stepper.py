import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wherewalk
from wherewalk.walks.generate.stepper import chunks
from wherewalk.walks.generate.tables import share_inside, walk_tables
from wherewalk.walks.measure.steps import exact_steps
from wherewalk.walks.model.laws import FlightTime, SpeedRange, Stable, Uniform
from wherewalk.walks.model.walk import Walk

OPEN = {"area": "1e6km", "max_flight": "1e4km", "max_pause": "1000s", "seed": 7}


def steps_of(**options):
    return exact_steps([wherewalk.walk(**options).tracks], 30)


def rows(tables, nodes, *arguments, **options):
    return np.concatenate([chunk[:4] for chunk in chunks(tables, nodes, *arguments, **options)], axis=1)


@pytest.mark.parametrize(
    ("alpha", "right", "wrong"),
    [
        (1, stats.halfcauchy(scale=10), stats.halfcauchy(scale=10.7)),
        (2, stats.halfnorm(scale=10 * 2**0.5), stats.halfnorm(scale=15)),
    ],
)
def test_flights_are_cauchy_at_one_and_normal_at_two(alpha, right, wrong):
    lengths_m = steps_of(alpha=alpha, nodes=2, duration="300h", **OPEN).flights_m
    assert stats.kstest(lengths_m, right.cdf).pvalue > 1e-3
    assert stats.kstest(lengths_m, wrong.cdf).pvalue < 1e-6


@pytest.mark.parametrize("exponent", [0.5, 0.9, 1.5])
def test_flights_and_pauses_are_scipys_stable_law_between(exponent):
    steps = steps_of(alpha=exponent, beta=exponent, nodes=4, duration="600h", **OPEN)
    for values, scale, most in ((steps.flights_m, 10, 1e7), (steps.pauses_s, 1, 1000)):
        found = []
        for one in (exponent, exponent + 0.1):
            law = stats.levy_stable(one, 0, scale=scale)
            theirs = np.abs(law.rvs(150_000, random_state=np.random.default_rng(1)))
            found.append(stats.ks_2samp(values, theirs[theirs <= most]).pvalue)
        assert found[0] > 1e-3
        assert found[1] < 1e-6


def test_headings_are_uniform_unless_a_strip_forbids_it():
    def p_value(steps):
        turns = np.arctan2(steps.north_m, steps.east_m)[steps.flying] / (2 * np.pi) % 1
        return stats.kstest(turns, "uniform").pvalue

    assert p_value(steps_of(nodes=2, duration="300h", **OPEN)) > 1e-3
    assert p_value(steps_of(nodes=2, duration="300h", area="3500x60", seed=7)) < 1e-6


def plain_walk(walk, nodes, duration_s, rng):
    """The paper's procedure with Cauchy laws, from a uniform start: each node's place and last leg."""
    area, now_s = np.array([walk.width_m, walk.height_m]), np.zeros(nodes)
    at = rng.random((nodes, 2)) * area
    ends = np.empty((4, nodes))
    while len(going := np.flatnonzero(now_s < duration_s)):
        length_m = np.abs(rng.standard_cauchy(len(going))) * walk.flights_m.scale
        pause_s = np.abs(rng.standard_cauchy(len(going))) * walk.pauses_s.scale
        turn = rng.uniform(0, 2 * np.pi, len(going))
        to = at[going] + length_m[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
        sound = ((to >= 0) & (to <= area)).all(1) & (length_m <= walk.flights_m.max)
        sound &= pause_s <= walk.pauses_s.max
        going, to, length_m, pause_s = going[sound], to[sound], length_m[sound], pause_s[sound]
        flight_s = np.where(length_m < 500, 18.72 * length_m**0.21, 1.37 * length_m**0.64)
        left_s = now_s[going] + flight_s - duration_s
        x_m = to[:, 0] + (at[going, 0] - to[:, 0]) * np.maximum(left_s, 0) / flight_s
        ends[:, going] = x_m, left_s <= 0, left_s + pause_s * (left_s <= 0), length_m / flight_s
        at[going], now_s[going] = to, now_s[going] + flight_s + pause_s
    return ends


def test_the_first_instant_is_like_a_plain_walk_long_after_its_start():
    flights, pauses = Stable(exponent=1, scale=150, max=900), Stable(exponent=1, scale=20, max=600)
    walk = Walk(flights_m=flights, pauses_s=pauses, width_m=1000, height_m=500)
    x_m, paused, left_s, speed = plain_walk(walk, 20_000, 6000, np.random.default_rng(1))
    tracks = wherewalk.walk(walk, nodes=20_000, duration=700, seed=1).tracks
    first = tracks.starts[:-1]
    moved_m = np.hypot(*(column[first + 1] - column[first] for column in (tracks.x_m, tracks.y_m)))
    assert np.mean(moved_m == 0) == pytest.approx(paused.mean(), abs=0.015)
    assert stats.ks_2samp(tracks.x_m[first], x_m).pvalue > 1e-3
    assert stats.ks_2samp(tracks.t_s[first + 1], left_s).pvalue > 1e-3
    assert stats.ks_2samp((moved_m / tracks.t_s[first + 1])[moved_m > 0], speed[paused == 0]).pvalue > 1e-3
    assert stats.kstest(tracks.x_m[first] / 1000, "uniform").pvalue < 1e-6


@pytest.mark.parametrize("options", [{"beta": 0.5}, {"kind": "brownian", "beta": 0.8}, {"kind": "waypoint"}])
def test_as_many_are_paused_in_the_first_tenth_as_in_the_last(options):
    tracks = wherewalk.walk(nodes=3000, duration="5h", every=180, seed=3, **options).tracks
    paused = np.diff(tracks.x_m.reshape(3000, -1)) == 0
    first, last = paused[:, :10].mean(), paused[:, -10:].mean()
    assert first > 0.01
    assert first == pytest.approx(last, abs=4 * (first * (1 - first) / 1500) ** 0.5)


def test_waypoint_speeds_start_as_theory_says():
    # Slow flights last longer, so at any instant speed has density 1 / v, not the uniform one.
    options = {"kind": "waypoint", "speed": "0.5-4", "max_pause": 0, "seed": 1}
    tracks = wherewalk.walk(nodes=10_000, duration=0.001, **options).tracks
    first = tracks.starts[:-1]
    speeds = np.hypot(np.diff(tracks.x_m), np.diff(tracks.y_m))[first] / tracks.t_s[first + 1]
    assert stats.kstest(speeds, stats.loguniform(0.5, 4).cdf).pvalue > 1e-3
    steps = steps_of(nodes=5, duration="1000h", **options)
    assert stats.kstest(steps.flights_m / steps.flights_s, stats.uniform(0.5, 3.5).cdf).pvalue > 1e-3
    assert steps.flights_m.mean() == pytest.approx(0.5214 * 3500, rel=0.02)
    assert not len(steps.pauses_s)


def test_flights_take_the_papers_time():
    steps = steps_of(alpha=0.6, nodes=2, duration="30h", seed=1)
    length_m = steps.flights_m
    expected = np.where(length_m < 500, 18.72 * length_m**0.21, 1.37 * length_m**0.64)
    assert steps.flights_s == pytest.approx(expected, rel=1e-6)
    assert 1000 < length_m.max() <= 3000


def test_the_share_of_flights_that_fit_is_that_of_throwing_them():
    x, y, turn = np.random.default_rng(1).random((3, 200_000)) * [[30], [10], [2 * np.pi]]
    lengths = np.array([0.1, 5, 12, 25, 40])[:, None]
    inside = (abs(x + lengths * np.cos(turn) - 15) < 15) & (abs(y + lengths * np.sin(turn) - 5) < 5)
    assert share_inside(lengths.ravel(), 30, 10) == pytest.approx(inside.mean(1), abs=0.004)


walks = st.builds(
    Walk,
    flights_m=st.none()
    | st.builds(Stable, exponent=st.floats(0.1, 2), scale=st.just(10), max=st.floats(5, 1e4)),
    pauses_s=st.builds(Stable, exponent=st.floats(0.1, 2), scale=st.floats(1e-3, 50), max=st.floats(9, 1e7))
    | st.builds(Uniform, min=st.just(0), max=st.sampled_from([0, 120])),
    timing=st.sampled_from([FlightTime(), SpeedRange(min_m_s=0.5, max_m_s=2)]),
    width_m=st.floats(10, 1e4),
    height_m=st.floats(10, 1e4),
)


@given(walks, st.floats(0.5, 5000), st.floats(5, 500), st.integers(0, 2**63 - 1))
def test_any_walk_covers_the_run_stays_inside_and_ignores_how_it_is_cut_up(walk, duration_s, every_s, seed):
    tables = walk_tables(walk)
    node, t_s, x_m, y_m = whole = rows(tables, range(4), duration_s, seed, rows=20_000)
    assert (rows(tables, range(2, 4), duration_s, seed, rows=37) == whole[:, node >= 2]).all()
    assert ((x_m >= 0) & (x_m <= walk.width_m) & (y_m >= 0) & (y_m <= walk.height_m)).all()
    for own in node == np.arange(4)[:, None]:
        assert (t_s[own][0], t_s[own][-1]) == (0, duration_s)
        assert (np.diff(t_s[own]) > 0).all()
    _, at_s, sampled_x, _ = rows(tables, range(3, 4), duration_s, seed, every_s, rows=100)
    assert at_s[:-1] == pytest.approx(np.arange(len(at_s) - 1) * every_s)
    assert 0 < duration_s - at_s[-2] <= every_s * (1 + 1e-9)
    assert sampled_x == pytest.approx(np.interp(at_s, t_s[own], x_m[own]), abs=1e-6)
