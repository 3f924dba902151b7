from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wherewalk
from wherewalk.core.arrays import starts_of
from wherewalk.formats.gps.fixes import Fixes, Tally
from wherewalk.walks.measure import statistics
from wherewalk.walks.measure.samples import Samples, cleaned
from wherewalk.walks.measure.steps import FlightRule


def samples_of(*traces):
    """Traces of complex positions, 30 seconds apart."""
    at = np.concatenate(traces).astype(complex)
    return Samples(
        interval_s=30.0,
        starts=starts_of(np.array([len(trace) for trace in traces])),
        x_m=at.real.copy(),
        y_m=at.imag.copy(),
        sources=pa.repeat("a", len(traces)),
        start_s=np.zeros(len(traces)),
        origins=np.full((len(traces), 2), np.nan),
    )


def plain_steps(at, r, w, angle):
    def off(point, start, end):
        return abs(point - start - (end - start) * np.clip(((point - start) / (end - start)).real, 0, 1))

    def straight(i, j):
        moving = all(abs(b - a) >= r for a, b in pairwise(at[i : j + 1]))
        return moving and all(off(point, at[i], at[j]) < w for point in at[i + 1 : j])

    steps, i, before = [], 0, None
    while i < len(at) - 1:
        j, flying = i + 1, straight(i, i + 1)
        while flying and j + 1 < len(at) and straight(i, j + 1):
            j += 1
        same = steps and steps[-1][0] == flying
        if same and (not flying or angle == 180 or abs(np.angle((at[j] - at[i]) / before, True)) < angle):
            steps[-1][2] = j
        else:
            steps.append([flying, i, j])
        i, before = j, at[j] - at[i]
    return steps


@given(
    st.integers(0, 999),
    st.floats(1, 9),
    st.floats(1, 30),
    st.sampled_from([0, 30, 100, 180]),
    st.floats(0, 2),
)
def test_steps_are_those_of_the_definitions(seed, r, w, angle, wobble):
    rng = np.random.default_rng(seed)
    turns = np.cumsum(rng.normal(0, wobble**3, (2, 150)) + np.pi * (rng.random((2, 150)) < 0.05), axis=1)
    traces = np.cumsum(rng.gamma(4, 4, (2, 150)) * np.exp(1j * turns), axis=1)
    steps = FlightRule(pause_radius_m=r, width_m=w, angle_deg=angle).steps(samples_of(*traces))
    ours = np.column_stack(
        [steps.trace, steps.flying, steps.start_s / 30, (steps.start_s + steps.duration_s) / 30]
    )
    assert ours.tolist() == [
        [n, *step] for n, at in enumerate(traces) for step in plain_steps(at, r, w, angle)
    ]


@pytest.mark.parametrize(
    ("angle", "lengths_m"),
    [(0, [100, 104.4, 50, 40]), (30, [202.2, 50, 40]), (180, [215.4, 40])],
)
def test_the_three_models_on_a_trace_drawn_by_hand(angle, lengths_m):
    trace = [0, 50 + 2j, 100, 200 + 30j, 200 + 80j, 201 + 80j, 200 + 80j, 160 + 80j]
    steps = FlightRule(angle_deg=angle).steps(samples_of(trace))
    assert steps.flights_m == pytest.approx(lengths_m, abs=0.05)
    assert steps.pauses_s.tolist() == [60]


def test_there_and_back_is_two_flights():
    steps = FlightRule().steps(samples_of([0, 50, 100, 50, 0, 40j]))
    assert steps.flights_m.tolist() == [100, 100, 40]
    assert steps.turns_deg[1:].tolist() == [180, 270]
    assert statistics.turning_shares(steps)[[18, 27]].tolist() == [0.5, 0.5]


def plain_cleaning(t_s, x_m, gap_s):
    traces, fixes = [], [[(t_s[0], x_m[0], False)]]
    for (before_s, before_m), (now_s, now_m) in pairwise(zip(t_s, x_m, strict=True)):
        gap = now_s - before_s > gap_s
        if gap and (abs(now_m - before_m) > 20 or now_s - before_s >= 86_400):
            fixes.append([(now_s, now_m, False)])
        else:
            fixes[-1].append((now_s, now_m, gap))
    for trace in fixes:
        slots = {}
        for now_s, now_m, bridged in trace:
            slot = int((now_s - trace[0][0] + 5) // 30)
            if bridged:
                slots.setdefault(slot - 1, slots[max(slots)])
            slots.setdefault(slot, []).append(now_m)
        if len(slots) > 1:
            traces.append(np.interp(range(max(slots) + 1), list(slots), [np.mean(v) for v in slots.values()]))
    return traces


@given(st.integers(0, 999))
def test_cleaning_is_that_of_the_plain_rule(seed):
    rng = np.random.default_rng(seed)
    t_s = np.cumsum(rng.choice([10.0, 50, 70, 900, 90_000], 300, p=[0.88, 0.03, 0.03, 0.03, 0.03]))
    x_m = np.cumsum(rng.normal(0, 20, 300))
    runs = {"sources": pa.array(["a"]), "owners": np.zeros(1, np.int64), "starts": np.array([0, 300])}
    samples = cleaned(Fixes(**runs, t_s=t_s, east=x_m, north=0 * x_m, planar=True), Tally())
    expected = plain_cleaning(t_s, x_m, 60)
    assert np.diff(samples.starts).tolist() == list(map(len, expected))
    assert samples.x_m == pytest.approx(np.concatenate(expected))


def test_displacement_is_equation_three():
    rng = np.random.default_rng(1)
    traces = [np.cumsum(rng.normal(size=n) + 1j * rng.normal(size=n)) for n in (700, 3, 300)]
    msd = statistics.Diffusion.of(samples_of(*traces))
    for lag, ours in zip((msd.lags_s / 30).astype(int), msd.msd_m2, strict=True):
        assert ours == pytest.approx(
            np.mean(np.concatenate([abs(at[lag:] - at[:-lag]) ** 2 for at in traces]))
        )


def test_diffusion_has_slope_one_and_a_straight_line_two():
    rng = np.random.default_rng(1)
    drunk = statistics.Diffusion.of(samples_of(*np.cumsum(rng.normal(size=(500, 600)), axis=1)))
    sober = statistics.Diffusion.of(samples_of(np.arange(600)))
    assert (drunk.gamma_short, drunk.gamma_long) == pytest.approx((1, 1), abs=0.05)
    assert (sober.gamma_short, sober.gamma_long) == pytest.approx((2, 2))
    assert statistics.Diffusion.of(samples_of(np.arange(50))).gamma_long is None


def test_autocorrelation_is_that_of_a_moving_sum_and_stops_at_a_traces_end():
    noise = np.random.default_rng(1).normal(size=40_001)
    values = noise[1:] + noise[:-1]
    assert statistics.autocorrelation(values, np.zeros(40_000, int))[:2] == pytest.approx([0.5, 0], abs=0.02)
    assert statistics.autocorrelation(values, np.arange(40_000) // 2)[:2] == [
        pytest.approx(0.25, abs=0.02),
        None,
    ]


def test_lines_have_the_slope_of_a_pareto():
    lengths_m = 20 * (1 + np.random.default_rng(1).pareto(1.3, 1_000_000))
    assert statistics.line_slopes(lengths_m) == pytest.approx([1.3] * 3, abs=0.03)


def test_k_and_rho_come_back():
    timing = wherewalk.flights(
        wherewalk.walk(alpha=0.6, nodes=2, duration="30h", seed=1), exact=True
    ).study.timing
    assert (timing.k, timing.rho, timing.long_k, timing.long_rho) == pytest.approx((18.72, 0.79, 1.37, 0.36))


def test_ks_distance_is_scipys_with_ties():
    a, b = np.random.default_rng(1).poisson([[3], [3.5]], (2, 500))
    assert statistics.ks_distance(a, b[:300]) == pytest.approx(stats.ks_2samp(a, b[:300]).statistic)
