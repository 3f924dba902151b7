from dataclasses import replace

import numpy as np
import pytest
from dense_gps import ARRIVALS_S, DEPARTURES_S, HOME, SHOP, WORK, commuter
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.core.arrays import starts_of
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition
from wherewalk.formats.records.read import read_records
from wherewalk.people.stays import dense_people, find_stays, through_stays


def partition(*people):
    t_s, places = (np.concatenate(column) for column in zip(*people, strict=True))
    starts = starts_of(np.array([len(times) for times, _ in people]))
    x_m, y_m = places.real.astype(np.float32), places.imag.astype(np.float32)
    return Partition(np.arange(len(people)), starts, t_s, t_s + 3600, x_m, y_m)


def places_of(part):
    return part.x_m.astype(float) + 1j * part.y_m.astype(float)


def plain_cluster(t_s, places, first):
    members = [first]
    for row in range(first + 1, len(t_s)):
        away = row > members[-1] + 1
        if away and t_s[row] - t_s[members[-1]] > min(t_s[members[-1]] - t_s[first], 300):
            break
        if abs(places[row] - places[members].mean()) <= 100:
            members.append(row)
    return first, members[-1], places[members].mean()


def plain_stays(t_s, places):
    """Each stay's first row, last row and centre."""
    stays, first = [], 0
    while first < len(t_s):
        first, last, centre = plain_cluster(t_s, places, first)
        later = plain_cluster(t_s, places, (first + last + 1) // 2)
        if 300 <= t_s[last] - t_s[first] <= 900 and t_s[later[1]] - t_s[last] >= 300:
            first, last, centre = later
        if t_s[last] - t_s[first] >= 300:
            rows = np.arange(first, last + 1)
            distance_m = abs(places - centre)
            near = distance_m <= 1.5 * distance_m[rows].clip(max=100).mean()
            near[first] |= first == 0 or t_s[first] - t_s[first - 1] > 330
            near[last] |= last == len(t_s) - 1 or t_s[last + 1] - t_s[last] > 330
            first, last = (
                next(row for row in rows if near[row] or t_s[row + 1] > t_s[first] + 150),
                next(row for row in rows[::-1] if near[row] or t_s[row - 1] < t_s[last] - 150),
            )
        if t_s[last] - t_s[first] >= 300:
            stays.append((first, last, centre))
        first = last + 1
    return stays


@given(st.integers(0, 10_000))
def test_the_kernel_equals_its_plain_twin(seed):
    rng = np.random.default_rng(seed)
    t_s = rng.choice([1, 20, 60, 4000], 300, p=[0.2, 0.5, 0.28, 0.02]).cumsum()
    steps = rng.normal(0, 150, (300, 2)) @ [1, 1j] * (rng.random(300) < 0.1)
    part = partition((t_s, steps.cumsum() + rng.standard_t(2, (300, 2)) @ [15, 15j]))
    expected, edges = places_of(part), []
    for first, last, centre in plain_stays(t_s, places_of(part)):
        expected[first : last + 1] = centre
        edges += [first, last]
    stays = find_stays(part)
    assert np.flatnonzero(stays.edge).tolist() == edges
    assert places_of(stays.snapped) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("step_s", "jitter_m"), [(1, 0), (1, 5), (1, 30), (10, 15), (60, 10), (300, 10)])
def test_a_commuters_stays_are_found_where_and_when_they_were(step_s, jitter_m):
    t_s, _, logged = commuter(step_s, jitter_m=jitter_m)
    part = partition((t_s, logged))
    thinned, edge = through_stays(part), find_stays(part).edge
    blur_s = max(step_s, 30 + 3 * jitter_m / 1.25)  # on foot, through three deviations of the jitter
    assert t_s[edge][2::2] == pytest.approx(ARRIVALS_S, abs=blur_s)
    assert t_s[edge][1:-1:2] == pytest.approx(DEPARTURES_S, abs=blur_s)
    assert 288 <= len(thinned.utc_s) <= 288 + 7
    assert set(t_s[edge]) <= set(thinned.utc_s)
    assert (thinned.local_s - thinned.utc_s == 3600).all()
    for place, from_s, to_s in ((HOME, 0, 28_700), (WORK, 29_700, 61_100), (SHOP, 61_800, 62_400)):
        (centre,) = set(places_of(thinned)[(from_s <= thinned.utc_s) & (thinned.utc_s <= to_s)])
        assert abs(centre - place) < 15


def test_wild_fixes_and_a_night_without_any_do_not_end_a_stay():
    t_s, _, logged = commuter()
    logged[1000:28_000:500] += 3000
    logged[40_000:40_120] += 400
    awake = (t_s < 5000) | (t_s > 20_000)
    stays = find_stays(partition((t_s[awake], logged[awake])))
    assert stays.edge.sum() == 2 * 4
    assert abs(places_of(stays.snapped)[t_s[awake] < 28_700] - HOME).max() < 1


def sparse_people():
    rng = np.random.default_rng(1)
    pings = np.arange(0, 30 * 86_400, 1800)
    calls = np.unique(rng.integers(0, 7 * 86_400, 7 * 200))
    bursts = np.unique(rng.integers(0, 30 * 86_400, (200, 1)) + rng.integers(0, 200, (200, 5)))
    return [(t_s, HOME + rng.normal(0, 20, len(t_s))) for t_s in (pings, calls, bursts, np.arange(40))]


def test_sparse_people_come_back_as_they_were():
    part = partition(*sparse_people())
    assert through_stays(part) is part


def test_a_person_depends_on_nobody_else():
    people = [commuter(5)[::2], *sparse_people(), commuter(30, seed=1)[::2], commuter(7, seed=2)[::2]]
    part = partition(*people)
    before = places_of(part)
    together = through_stays(part)
    alone = [through_stays(partition(person)) for person in people]
    assert together.starts.tolist() == starts_of(np.array([len(one.utc_s) for one in alone])).tolist()
    assert together.utc_s.tolist() == np.concatenate([one.utc_s for one in alone]).tolist()
    assert places_of(together).tolist() == np.concatenate(list(map(places_of, alone))).tolist()
    assert (places_of(part) == before).all()


def test_a_stay_among_towers_is_at_the_nearest_of_them():
    towers = np.array([HOME, HOME + 60, WORK])
    tower = np.r_[np.tile([1, 0, 0, 0], 500), np.full(2000, 2)].astype(np.int32)
    thinned = through_stays(replace(partition((np.arange(4000), towers[tower])), tower=tower))
    assert set(thinned.tower[1:]) == {0, 2}
    assert (places_of(thinned) == towers[thinned.tower]).all()


@pytest.mark.parametrize("name", ["foursquare_nyc", "yjmob", "hangzhou", "humob_a", "humob_b"])
def test_nobody_in_real_call_records_check_ins_or_pings_is_dense(name, real_data):
    folder = real_data / "records"
    options = {"towers": folder / "hangzhou_towers.csv"} if name == "hangzhou" else {}
    with Executor() as executor:
        records = read_records(folder / f"{name}.csv.gz", options, executor)
        assert not any(dense_people(load()).any() for load in records.parts)
