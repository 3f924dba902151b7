import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from wherewalk import InputError, emd
from wherewalk.core.units import MILE_M
from wherewalk.stats.emd import transport
from wherewalk.stats.emd.pricing import cheapest
from wherewalk.stats.emd.simplex import improve, tree_of


def by_pot(a, b):
    """The dense problem, nothing cancelled, solved to the end by another library."""
    lengths = cdist(np.argwhere(a), np.argwhere(b))
    cost, log = ot.emd2(a[a > 0] / a.sum(), b[b > 0] / b.sum(), lengths, numItermax=10**8, log=True)
    assert log["warning"] is None
    return cost


def hill(side, x, y, width):
    rows, columns = np.mgrid[:side, :side]
    return np.exp(-np.hypot(columns - x, rows - y) / width)


def pairs_of_maps():
    rng = np.random.default_rng(1)
    town = hill(36, 12, 20, 4)
    return {
        "two towns": (town, hill(36, 25, 9, 7)),
        "similar": (town * rng.lognormal(0, 0.2, town.shape), town * rng.lognormal(0, 0.2, town.shape)),
        "sparse against even": (rng.poisson(town), np.ones(town.shape)),
        "chessboard": (board := np.indices((30, 30)).sum(axis=0) % 2, 1 - board),
        "ring against its centre": (np.pad(np.zeros((9, 9)), 1, constant_values=1), np.pad([[1]], 5)),
        "one line": (rng.random((1, 700)), rng.random((1, 700))),
        "weights of all sizes": tuple(10 ** rng.uniform(-30, 0, (2, 30, 30))),
    }


@pytest.mark.parametrize("name", pairs_of_maps())
def test_the_bounds_hold_the_exact_answer_and_are_a_thousandth_apart(name):
    a, b = pairs_of_maps()[name]
    row, column = np.indices(a.shape).reshape(2, -1)
    lower, upper = transport.transport(column, row, (a / a.sum() - b / b.sum()).ravel())
    assert lower - 1e-9 <= by_pot(a, b) <= upper + 1e-9
    assert upper <= 1.001 * lower


@given(
    array_shapes(min_dims=2, max_dims=2, max_side=12)
    .flatmap(lambda shape: arrays(np.int64, (2, *shape), elements=st.integers(0, 3)))
    .filter(lambda maps: maps[0].any() and maps[1].any())
)
def test_small_maps_full_of_ties_agree_with_pot_both_ways_round(maps):
    a, b = maps
    assert [emd(a, b, 10), emd(b, 7 * a, 10)] == pytest.approx([10 * by_pot(a, b)] * 2, rel=5e-4, abs=1e-9)


@pytest.mark.parametrize("miles", [1, 2, 5, 10, 25, 50])
def test_a_map_shifted_by_some_miles_has_that_emd(miles):
    for shape in (np.ones((1, 1)), hill(20, 8, 11, 3)):
        here = np.pad(shape, (0, 250))
        for east, north in ((5, 0), (3, 4)):
            there = np.roll(here, (north * miles, east * miles), (0, 1))
            assert emd(here, there, cell_m="0.2mi") == pytest.approx(miles * MILE_M, rel=5e-4)


def test_a_point_against_a_large_even_map_is_the_mean_distance():
    point = np.zeros((512, 512))
    point[100, 300] = 1
    rows, columns = np.indices(point.shape)
    assert emd(point, np.ones_like(point), 1) == pytest.approx(
        np.hypot(rows - 100, columns - 300).mean(), 5e-4
    )


def test_the_scale_of_a_map_does_not_matter():
    town = hill(50, 20, 20, 5)
    assert emd(town * 1e308, town / 3, 500) == 0


@pytest.mark.parametrize(
    ("b", "cell_m", "message"),
    [
        (np.zeros((2, 2)), 1, "b is empty"),
        ([[1, -1], [1, 1]], 1, "negative"),
        ([[1, np.nan], [1, 1]], 1, "missing"),
        ([1, 2], 1, "2-D"),
        ([["a", "b"]], 1, "no array of numbers"),
        (np.ones((2, 3)), 1, "same grid"),
        (np.ones((2, 2)), 0, "cell_m"),
    ],
)
def test_bad_maps_are_refused(b, cell_m, message):
    with pytest.raises(InputError, match=message):
        emd(np.ones((2, 2)), b, cell_m)


def test_maps_past_the_limit_are_refused():
    with pytest.raises(InputError, match="over the limit"):
        emd(np.ones((1100, 1000)), np.eye(1100, 1000), 1)


def test_a_solver_that_stops_early_gives_no_number(monkeypatch):
    monkeypatch.setattr(transport, "_MAX_PIVOTS_A_NODE", 0)
    with pytest.raises(InputError, match="could not be proved"):
        emd(*pairs_of_maps()["similar"], 1)


@given(st.integers(1, 600), st.sampled_from([0, 0.1, 30]), st.sampled_from([0, 1]), st.integers(0, 99))
def test_cheapest_is_the_least_of_all_offers(count, noise, slope, seed):
    rng = np.random.default_rng(seed)
    suppliers, buyers = (
        np.sort(rng.integers(0, 40, (count, 2)), axis=0) * 1.0,
        rng.integers(0, 40, (50, 2)) * 1.0,
    )
    price = slope * suppliers[:, 0] + rng.normal(0, noise, count)
    offers = cdist(buyers, suppliers) + price
    least, supplier = cheapest(*suppliers.T.copy(), price, *buyers.T.copy())
    assert least == pytest.approx(offers.min(axis=1))
    assert least == pytest.approx(offers[np.arange(50), supplier])


@given(st.integers(1, 25), st.integers(0, 99))
def test_the_simplex_solves_assignments_where_every_pivot_may_be_a_tie(n, seed):
    x, y = np.random.default_rng(seed).integers(0, 6, (2, 2 * n)) * 1.0
    lengths = cdist(np.c_[x, y][:n], np.c_[x, y][n:])
    tree = tree_of(np.arange(n), n + np.arange(n), np.ones(n, np.int64), x, y, n)
    source, sink = np.indices((n, n), np.uint32).reshape(2, -1)
    improve(tree, source, sink + n, lengths.ravel(), n, 1e-9, 10**6)
    node = np.flatnonzero(tree.flow)
    ends = np.sort([node, tree.parent[node]], axis=0)
    assert sorted(ends.ravel()) == list(range(2 * n))
    assert lengths[ends[0], ends[1] - n].sum() == pytest.approx(lengths[linear_sum_assignment(lengths)].sum())
