"""From records to counts, against plain loops."""

import math
from functools import partial

import numpy as np
from city_samples import MONDAY_NUMBER, part_of
from hypothesis import given, settings
from hypothesis import strategies as st

from wherewalk.city.fit.classes import call_profiles, nearest, x_means
from wherewalk.city.fit.count import ContributionBounds, Plan
from wherewalk.city.fit.observe import observe
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import (
    AGAIN,
    AT_HOME,
    AT_WORK,
    AWAY,
    BACK,
    NEAR_HOME,
    NEAR_WORK,
    NEW,
    OVERNIGHT,
    STAY,
)
from wherewalk.core.grid import Grid
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import Customs
from wherewalk.stats.histograms import exact_counts
from wherewalk.stats.tally import UNIT, Tally

GRID, HABITS, DAYS = Grid(500, 6), Customs(), MONDAY_NUMBER + np.arange(10)


def wanderers(seed, people=4):
    """Each person's rows, and their home and workplace. Every other person has no workplace."""
    rng = np.random.default_rng(seed)
    rows, anchors = [], []
    for _ in range(people):
        places = rng.normal(0, rng.choice([100, 1000, 3000]), (8, 2)).astype(np.float32)
        seconds = np.unique(
            np.cumsum(np.exp(rng.uniform(0, 11.5, rng.integers(1, 60)))).astype(int) % 864_000
        )
        rows.append(np.c_[DAYS[0] * 86_400 + seconds, places[rng.integers(8, size=len(seconds))]])
        anchors.append(places[:2])
    anchors = np.array(anchors)
    anchors[::2, 1] = np.nan
    return rows, anchors


def plain_steps(rows, home, work):
    """Yield a table, a group and a bin for each observation of one person."""
    edges_m, days_seen, before, heading = scales.length_edges_m(500), {}, None, None
    for t_s, *xy in rows:
        day, cell = t_s // 86_400, (xy[0] // 500, xy[1] // 500)
        to_home, to_work = math.dist(xy, home), math.inf if np.isnan(work[0]) else math.dist(xy, work)
        role = AT_HOME if to_home < 50 else AT_WORK if to_work < 50 else AWAY
        if role == AWAY and min(to_home, to_work) < HABITS.place_radius_m:
            role = NEAR_WORK if to_work < to_home else NEAR_HOME
        yield (
            "roles",
            scales.ROLES * (to_work < math.inf) + role,
            t_s // 3600 % 24 + 24 * ((day + 3) % 7 >= 5),
        )
        if before:
            last_s, last_xy, last_role = before
            step, today = complex(*xy) - complex(*last_xy), last_s // 86_400 == day
            length = sum(edges_m[1:-1] <= abs(step))
            pause = sum(t_s - last_s >= scales.PAUSE_EDGES_S) if today else OVERNIGHT
            move = NEW if cell not in days_seen else AGAIN if days_seen[cell] == day else BACK
            move = STAY if not length else {AT_HOME: scales.TO_HOME, AT_WORK: scales.TO_WORK}.get(role, move)
            yield "stays", 2 * last_role + (move == STAY), pause
            yield "moves", pause * scales.MOVES + move, length
            if move >= AGAIN:
                yield "novelty", move == NEW, None
            if not today:
                heading = None
            else:
                yield "jumps", 0, length
                if length and heading:
                    yield "turns", 2 - min(int(abs(np.angle(step / heading, deg=True)) // 60), 2), pause
                heading = step if length else heading
        days_seen[cell], before = day, (t_s, xy, role)


@given(st.integers(0, 10**6))
def test_steps_are_observed_as_a_plain_loop_observes_them(seed):
    people, anchors = wanderers(seed)
    part = part_of(people)
    tables = observe(part, HABITS.slots(part.local_s), anchors, GRID, HABITS, DAYS).tables
    plain = [(p, *seen) for p, rows in enumerate(people) for seen in plain_steps(rows, *anchors[p])]
    for name in ("roles", "stays", "moves", "jumps", "turns", "novelty"):
        width = 2 if name == "novelty" else 3
        expected = [[p, group, at][:width] for p, table, group, at in plain if table == name]
        assert np.column_stack(np.broadcast_arrays(*tables[name])[:width]).tolist() == expected, name


def test_novelty_is_counted_by_the_cells_found_so_far():
    x_m = [0, 2000, 4000, 2000, 0, 6000]
    part = part_of([np.c_[DAYS[0] * 86_400 + 600 * np.arange(6), x_m, np.zeros(6)]])
    anchors = np.array([[[0, 0], [np.nan, np.nan]]], np.float32)
    novelty = observe(part, HABITS.slots(part.local_s), anchors, GRID, HABITS, DAYS).tables["novelty"]
    assert (novelty.group.tolist(), novelty.at.tolist()) == ([1, 1, 0, 1], [1, 2, 3, 3])


def test_lengths_fall_in_the_bins_that_their_edges_name():
    edges_m = scales.length_edges_m(500)
    for lengths_m in (edges_m[:-1] * 1.001, edges_m[1:] * 0.999):
        assert scales.length_bins(lengths_m, 500).tolist() == list(range(scales.LENGTHS))
        assert [scales.length_bin(v) for v in lengths_m**2 * scales.length_scale(500)] == list(
            range(scales.LENGTHS)
        )
    assert scales.length_bins(np.array([1e7]), 500) == scales.LENGTHS - 1


def counts_of(people, keys=None, caps=None, share=1.0):
    plan = Plan(
        coverage=Coverage(GRID),
        customs=HABITS,
        live_days=DAYS,
        centres=np.eye(24)[[0, 12]],
        caps=caps,
        wards=np.arange(GRID.side**2, dtype=np.int32) % 3 - 1,
        ward_share=0.7,
        behaviour_share=share,
    )
    return plan([partial(part_of, people, keys)])


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.permutations(range(6)),
    st.integers(1, 5),
    st.sampled_from([None, ContributionBounds(9, 3, 5)]),
)
def test_every_table_adds_up_over_parts(seed, order, cut, caps):
    people = wanderers(seed, 6)[0]
    halves = [counts_of([people[p] for p in some], some, caps, 0.6) for some in (order[:cut], order[cut:])]
    for name, whole in counts_of(people, caps=caps, share=0.6).items():
        total = Tally()
        for half in halves:
            total += half[name]
        assert total.entries().tolist() == whole.entries().tolist(), name


def test_idle_days_count_for_records_a_day():
    seconds = DAYS[0] * 86_400 + np.array([0, 10, 20, 5 * 86_400])  # three on Monday, one on Saturday
    tally = counts_of([np.c_[seconds, np.zeros((4, 2))]])["day_records"]
    assert (exact_counts(tally, scales.SHAPES["day_records"])[:, :4] / UNIT).tolist() == [
        [7, 0, 0, 1],
        [1, 1, 0, 0],
    ]


def callers(hours, seed=0):
    """The profiles of people who each make 100 calls by their own row of odds by hour."""
    rng = np.random.default_rng(seed)
    slots = np.concatenate([rng.choice(24, 100, p=odds / odds.sum()) for odds in hours])
    return call_profiles(np.repeat(np.arange(len(hours)), 100), slots, len(hours))


EARLY, LATE = (0.2 + np.exp(-(((np.arange(24) - peak) / 4) ** 2)) for peak in (10, 19))


def test_x_means_finds_two_planted_classes():
    profiles = callers([EARLY] * 300 + [LATE] * 100)
    labels = nearest(profiles, x_means(profiles, 10))
    assert len(set(labels)) == 2
    assert (labels == labels[0]).tolist() == [True] * 300 + [False] * 100


def test_x_means_finds_one_class_where_there_is_one():
    assert len(x_means(callers([EARLY] * 400), 10)) == 1


def test_x_means_keeps_no_class_of_too_few_people():
    profiles = callers([EARLY] * 100 + [np.eye(24)[3]] * 9)
    assert [len(x_means(profiles, least)) for least in (9, 10)] == [2, 1]
