"""Tallies, pooled maps and pooled histograms, against plain counting."""

import pickle
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wherewalk.core.grid import Grid
from wherewalk.stats.histograms import Histogram, Shape, count_histogram, exact_counts, pool, regrouped
from wherewalk.stats.quadtree import WHOLE, count_map, divide, peel, unpacked
from wherewalk.stats.tally import UNIT, Tally, blurred, by_person

GRID, SHAPE = Grid(500, 3), Shape(2, 64)
ROUNDING = 1 / 32
LEAST = st.integers(2, 5)


@st.composite
def observations(draw):
    """Rows of person, group, and cell or bin. They crowd into some places, and a few people are very busy."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    people, rows = draw(st.integers(1, 30)), draw(st.integers(1, 150))
    at = rng.choice(64, rows, p=rng.dirichlet(np.full(64, draw(st.sampled_from([0.05, 0.3, 3])))))
    found = np.c_[rng.integers(people, size=rows), rng.random(rows) < 0.3, at]
    return found.repeat(np.where(rng.random(rows) < 0.05, 300, 1), axis=0)


def map_tally(rows):
    person, group, at = rows.T
    count_map(tally := Tally(), GRID, person, at, group)
    return tally


def histogram_tally(rows):
    count_histogram(tally := Tally(), SHAPE, *rows.T)
    return tally


def codes_of(key):
    level, node, quadrants = map(int, unpacked(key))
    codes = range(node * 4**level, (node + 1) * 4**level)
    return [code for code in codes if not level or quadrants >> (code // 4 ** (level - 1) % 4) & 1]


@given(st.integers(0, 10**6), st.sampled_from([5, 300, 2**60]))
def test_a_tally_counts_like_a_dictionary_and_survives_pickling(seed, keys):
    rng, tally, plain = np.random.default_rng(seed), Tally(), defaultdict(list)
    for _ in range(6):
        own = np.unique(rng.integers(keys, size=rng.integers(100)))
        tally.add(own, weights := rng.integers(0, 2**40, len(own)))
        for key, weight in zip(own, weights, strict=True):
            plain[key].append(weight)
    expected = [[key, len(given), sum(given), max(given)] for key, given in sorted(plain.items())]
    assert tally.entries().T.tolist() == pickle.loads(pickle.dumps(tally)).entries().T.tolist() == expected


@given(observations(), st.sampled_from([0, 56]))
def test_each_persons_codes_are_weighed_however_wide_they_are(rows, shift):
    person, codes, weights = rows[:, 0], rows[:, 2] << shift, np.arange(1, 31)
    expected = [
        [p, code, n * weights[p]] for (p, code), n in sorted(Counter(zip(person, codes, strict=True)).items())
    ]
    assert np.column_stack(by_person(person, codes, weights)).tolist() == expected


@pytest.mark.parametrize("tally_of", [map_tally, histogram_tally])
@given(rows=observations(), part=st.lists(st.integers(0, 3), min_size=30, max_size=30))
def test_counts_add_up_over_any_split_of_the_people(tally_of, rows, part):
    total = Tally()
    for number in range(4):
        total += tally_of(rows[np.array(part)[rows[:, 0]] == number][::-1])
    assert total.entries().tolist() == tally_of(rows).entries().tolist()


def given_to(rows, codes):
    """What each person gives to some codes, most first."""
    return sorted(Counter(rows[np.isin(rows[:, 1] * 64 + rows[:, 2], codes), 0]).values(), reverse=True) or [
        0
    ]


def plain_peel(rows, level, node, least):
    """The sets of codes that the entries under a node cover."""

    def codes(nodes, level):
        return [code for one in nodes for code in range(one * 4**level, (one + 1) * 4**level)]

    def enough(given):
        return given[0] and len(given) >= least

    if not enough(whole := given_to(rows, codes([node], level))):
        return []
    if level == 0:
        return [[node]]
    given = {child: given_to(rows, codes([child], level - 1)) for child in range(4 * node, 4 * node + 4)}
    split = [
        child
        for child, own in given.items()
        if enough(own) and (2 * own[0] <= sum(own) or len(own) >= 2 * least)
    ]
    if split and (rest := sorted(given.keys() - split)):
        together, tops = given_to(rows, codes(rest, level - 1)), [given[child][0] for child in rest]
        sound = enough(together) and 2 * min(sum(tops), whole[0]) <= sum(together)
        lightest = min(split, key=lambda child: sum(given[child]))
        if not sound and sum(together) - max(tops) > 0.15 * sum(given[lightest]):
            split.remove(lightest)
    rest = codes(sorted(given.keys() - split), level - 1)
    found = [entry for child in split for entry in plain_peel(rows, level - 1, child, least)]
    return found + [rest] * bool(enough(given_to(rows, rest)))


@given(observations(), LEAST)
def test_peeling_keeps_just_the_areas_with_enough_people(rows, least):
    pooled = peel(map_tally(rows), GRID, least)
    expected = plain_peel(rows, 3, 0, least) + plain_peel(rows, 3, 1, least)
    assert sorted(map(codes_of, pooled.keys)) == sorted(expected)
    labels = np.r_[pooled.labels(0), pooled.labels(1)]
    for entry, key in enumerate(pooled.keys):
        assert np.flatnonzero(labels == entry).tolist() == codes_of(key)
        assert len(set(rows[labels[rows[:, 1] * 64 + rows[:, 2]] == entry, 0])) >= least
    assert (pooled.weights > 0).all()
    assert pooled.dense(0).sum() + pooled.dense(1).sum() == pytest.approx(pooled.weights.sum())


@given(observations(), LEAST)
def test_a_map_of_one_record_each_keeps_its_weight_as_far_as_its_entries_can_hold_it(rows, least):
    rows = np.c_[np.arange(len(rows)), rows[:, 1:]]
    sizes = np.bincount(rows[:, 1], minlength=2)
    pooled = peel(map_tally(rows), GRID, least)
    totals = [pooled.dense(group).sum() for group in (0, 1)]
    for group, (total, size) in enumerate(zip(totals, sizes * (sizes >= least), strict=True)):
        room = max(2 * (least - 1), 1) * np.count_nonzero(pooled.groups == group)
        assert min(size, room) * (1 - ROUNDING) <= total <= size * (1 + ROUNDING)


@given(observations(), LEAST)
def test_nobody_gives_over_half_of_an_entry(rows, least):
    pooled = peel(map_tally(rows), GRID, least)
    for key, weight in zip(pooled.keys, pooled.weights, strict=True):
        assert weight <= 2 * sum(given_to(rows, codes_of(key))[1:]) * (1 + ROUNDING)


def test_a_very_busy_person_leaves_no_peak():
    rows = np.array([(person, 0, cell) for person in range(10) for cell in range(64)] + [(10, 0, 0)] * 10_000)
    by_cell = peel(map_tally(rows), GRID, 10).dense()
    assert by_cell.max() <= 2 * by_cell.min()


@settings(max_examples=150)
@given(observations(), LEAST)
def test_every_entry_of_a_histogram_has_enough_people_and_nobody_gives_over_half(rows, least):
    table = pool(histogram_tally(rows), SHAPE, least)
    covered = np.zeros((2, 64), int)
    for (group, first, last), weight in zip(table.spans, table.weights, strict=True):
        (person, _, at), firsts = rows[rows[:, 1] == group].T, table.spans[table.spans[:, 0] == group, 1]
        covered[group, first : last + 1] += 1
        assert len(set(person[(first <= at) & (at <= last)])) >= least
        # Its weight includes that of the sparse bins up to the next entry, and of those below the lowest.
        given = np.bincount(
            person[(at >= first * (first > firsts.min())) & (at < min([64, *firsts[firsts > first]]))]
        )
        assert 0 < weight <= min(given.sum(), 2 * (given.sum() - given.max())) * (1 + ROUNDING)
    assert covered.max() <= 1
    assert covered.any(axis=1).tolist() == [len(set(rows[rows[:, 1] == g, 0])) >= least for g in (0, 1)]


@pytest.mark.parametrize("busiest", [100, 10_000])
def test_the_floor_under_a_cut_weight_says_only_how_many_the_others_are(busiest):
    person, weights = np.r_[np.arange(9), np.full(busiest, 9)], np.r_[np.full(9, UNIT // 100), UNIT]
    count_histogram(tally := Tally(), SHAPE, person, 0, 0 * person, weights)
    assert pool(tally, SHAPE, 10).weights.tolist() == [2 * 9]


def test_a_busy_person_beside_a_few_others_is_pooled_with_them_and_weighed_down():
    rows = np.c_[np.arange(21), np.zeros(21, int), [0] * 10 + [63] * 10 + [1]].repeat(
        [1] * 20 + [10_000], axis=0
    )
    by_cell = peel(map_tally(rows), GRID, 10).dense()
    assert by_cell[1] == by_cell[2]
    assert by_cell.sum() <= 2 * 20


def test_no_entry_ends_at_one_persons_value():
    near, far = (np.c_[np.arange(21), np.zeros(21, int), np.r_[[5] * 10, 8:18, last]] for last in (40, 60))
    first, second = (pool(histogram_tally(rows), SHAPE, 10) for rows in (near, far))
    assert first.spans.tolist() == second.spans.tolist()
    assert first.weights.tolist() == second.weights.tolist()


@given(observations())
def test_a_least_of_one_keeps_exact_counts(rows):
    exact = np.bincount(rows[:, 1] * 64 + rows[:, 2], minlength=128).reshape(2, 64)
    pooled, tally = peel(map_tally(rows), GRID, 1), histogram_tally(rows)
    assert [pooled.dense(group).tolist() for group in (0, 1)] == exact.tolist()
    assert (
        pool(tally, SHAPE, 1).dense().tolist()
        == (exact_counts(tally, SHAPE) / UNIT).tolist()
        == exact.tolist()
    )


@given(observations())
def test_merging_groups_is_like_counting_them_together(rows):
    rows[:, 0] = 2 * rows[:, 0] + rows[:, 1]
    merged, dropped = (regrouped(histogram_tally(rows), SHAPE, np.array(to)) for to in ([0, 0], [0, -1]))
    assert merged.entries().tolist() == histogram_tally(rows * [1, 0, 1]).entries().tolist()
    assert dropped.entries().tolist() == histogram_tally(rows[rows[:, 1] == 0]).entries().tolist()


@given(observations(), LEAST)
def test_smoothing_moves_weight_only_within_an_entry(rows, least):
    pooled = peel(map_tally(rows * [1, 0, 1]), GRID, least)
    by_entry = np.bincount(pooled.labels() + 1, pooled.smooth(), len(pooled.keys) + 1)
    assert by_entry == pytest.approx(np.r_[0, pooled.weights])


def test_a_wide_entry_of_a_histogram_follows_the_prior_or_falls_off():
    table = Histogram(Shape(1, 6), np.array([[0, 0, 1], [0, 3, 5]], np.int32), np.array([8, 49], np.float32))
    assert table.dense()[0] == pytest.approx([4, 4, 0, 25, 15, 9])
    assert table.dense(np.array([1, 3, 9, 0, 0, 0]))[0] == pytest.approx([2, 6, 0, 25, 15, 9])


@given(observations(), st.integers(1, 50))
def test_dividing_quarters_just_the_heavy_squares(rows, most):
    weights = np.bincount(rows[:, 2], minlength=64).astype(float)
    squares = divide(GRID, weights, most)
    assert (squares.labels()[weights > 0] >= 0).all()
    for level, node, quadrants in zip(*unpacked(squares.keys), strict=True):
        assert quadrants == WHOLE
        assert level == 0 or weights.reshape(-1, 4**level)[node].sum() <= most
        assert level == 3 or weights.reshape(-1, 4 ** (level + 1))[node // 4].sum() > most


def test_blurring_is_slight_and_hides_single_people():
    weights = np.arange(1000.0, 2000)
    assert blurred(weights, 10) == pytest.approx(weights, rel=ROUNDING)
    assert len(set(blurred(weights, 10))) < 20
    assert blurred(weights, 1).tolist() == weights.tolist()
