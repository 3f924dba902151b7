from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trace_samples import samples_of

import wherewalk
from wherewalk.core.projection import Projection
from wherewalk.crowds.meetings import Meetings
from wherewalk.crowds.overlay import MAX_SAMPLES, MAX_TRACE_SAMPLES, MAX_TRACES, Crowds, overlaid
from wherewalk.walks.generate.stepper import tables_of
from wherewalk.walks.model.presets import PRESETS


def test_traces_in_degrees_meet_as_on_the_ground_whatever_their_dates_and_never_across_continents():
    walked = wherewalk.walk(preset="ncsu", nodes=10, duration="4h", every=30, seed=1)
    node, t_s, x_m, y_m = (column.to_numpy() for column in walked.table.columns)
    frames = []
    for number, origin in enumerate([(179.99, 60), (-70, -33)]):
        lon, lat = Projection(*origin).from_metres(x_m - 5000, y_m - 5000)
        time = 1.7e9 + t_s + node * 100_000
        frames.append(pd.DataFrame({"user": node + 10 * number, "time": time, "lat": lat, "lon": lon}))
    found = Meetings.of(Crowds.of(overlaid(wherewalk.flights(pd.concat(frames)).study.traces.samples)), 50)
    expected = wherewalk.contacts(walked, range=50)
    assert found.contacts == 2 * len(expected.table) > 20
    assert found.inter_contact_s[::2] == pytest.approx(expected.inter_contact.values_s, abs=0.1)
    assert 0 < found.flooding.delivery_share < 0.5


@given(st.lists(st.sampled_from([2, 50, 4000]), min_size=1, max_size=200))
def test_an_overlay_is_the_beginnings_of_distinct_traces_within_bounds(lengths):
    chosen = overlaid(samples_of(*(number + 1j * np.arange(length) for number, length in enumerate(lengths))))
    numbers = chosen.x_m[chosen.starts[:-1]].astype(int)
    assert (np.diff(numbers) > 0).all()
    expected = [np.arange(min(lengths[number], MAX_TRACE_SAMPLES)) for number in numbers]
    assert np.array_equal(chosen.y_m, np.concatenate(expected))
    assert min(len(lengths), MAX_SAMPLES // MAX_TRACE_SAMPLES) <= len(chosen) <= MAX_TRACES
    assert len(chosen.x_m) <= MAX_SAMPLES + MAX_TRACE_SAMPLES


def test_crowds_side_by_side_have_the_mean_of_their_own_contacts():
    walk = replace(PRESETS["statefair"], width_m=300, height_m=300)
    found = Meetings.of(Crowds.walked(tables_of(walk), np.full(6, 3600.0), 2, seed=1), 250)
    every = wherewalk.contacts(
        wherewalk.walk(walk, nodes=12, duration=3600, seed=1), range=250
    ).table.to_pandas()
    assert found.contacts == (every["a"] // 6 == every["b"] // 6).sum() / 2
    assert (found.pairs, found.flooding.delivery_share) == (15, 1)
