"""Groups with a range of their own, and trimming a trace."""

import numpy as np
import pytest
from network_twins import contacts_table, plain_contacts, rows_of, tracks_table

import wherewalk

SCANS = contacts_table([(1, 2, 0, 0), (1, 2, 100, 150), (2, 3, 40, 40), (3, 77, 50, 60), (10, 2, 300, 300)])


def test_the_shorter_of_two_ranges_counts():
    rng = np.random.default_rng(1)
    paths = {node: [(t, *rng.integers(0, 300, 2).tolist()) for t in range(0, 60, 10)] for node in range(8)}
    range_m = [20, 20, 20, 50, 50, 140, 140, 140]
    groups = ["nodes=0-4 range=20m", {"nodes": [3, 4], "range": 50}]
    found = sorted(rows_of(wherewalk.contacts(tracks_table(paths), range=140, group=groups).table))
    plain = [row for m in (20, 50, 140) for row in plain_contacts(paths, m) if range_m[row[0]] == m]
    assert np.array(found) == pytest.approx(np.array(sorted(plain)))
    assert {range_m[a] for a, *_ in found} == {20, 50, 140}


@pytest.mark.parametrize(
    ("options", "rows", "left_out"),
    [
        ({"nodes": "1-3"}, [(1, 2, 0, 0), (2, 3, 40, 40), (1, 2, 100, 150)], [2]),
        ({"nodes": [77, "3"]}, [(3, 77, 50, 60)], [4]),
        ({"nodes": range(1, 42), "zero_length": "drop"}, [(1, 2, 100, 150)], [1, 3]),
        ({"nodes": "1-10", "zero_length": "2min"}, [(1, 2, 0, 150), (2, 3, 40, 160), (2, 10, 300, 420)], [1]),
    ],
)
def test_a_trace_is_trimmed_and_what_goes_is_counted(options, rows, left_out):
    found = wherewalk.contacts(SCANS, **options)
    assert rows_of(found.table) == rows
    assert list(found.to_dict()["input"]["left_out"].values()) == left_out
    assert found.to_dict()["unused_options"] == []


def test_random_messages_stay_among_the_chosen_nodes():
    sent = wherewalk.route(SCANS, nodes="1-3", messages=50).table
    assert set(sent["source"].to_pylist()) == set(sent["destination"].to_pylist()) == {1, 2, 3}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"nodes": "20-30"}, "names no node"),
        ({"nodes": " "}, "list ids"),
        ({"zero_length": "x"}, "keep, drop"),
    ],
)
def test_bad_trimming_is_refused(options, complaint):
    with pytest.raises(wherewalk.InputError, match=complaint):
        wherewalk.contacts(SCANS, **options)
