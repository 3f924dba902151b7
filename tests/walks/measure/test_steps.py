from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trace_samples import samples_of

from wherewalk.walks.measure import statistics
from wherewalk.walks.measure.steps import FlightRule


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
