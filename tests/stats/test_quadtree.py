import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.core.grid import Grid
from wherewalk.stats.quadtree import WHOLE, divide, unpacked

GRID = Grid(500, 3)
WEIGHTS = st.lists(st.integers(0, 63), min_size=1, max_size=150).map(
    lambda cells: np.bincount(cells, minlength=64) * 1.0
)


@given(WEIGHTS, st.integers(1, 50))
def test_dividing_quarters_just_the_heavy_squares(weights, limit):
    squares = divide(GRID, weights, limit)
    assert (squares.labels()[weights > 0] >= 0).all()
    for level, node, quadrants in zip(*unpacked(squares.keys), strict=True):
        assert quadrants == WHOLE
        assert level == 0 or weights.reshape(-1, 4**level)[node].sum() <= limit
        assert level == 3 or weights.reshape(-1, 4 ** (level + 1))[node // 4].sum() > limit


@given(WEIGHTS, st.integers(1, 50))
def test_smoothing_moves_weight_only_within_an_entry(weights, limit):
    squares = divide(GRID, weights, limit)
    by_entry = np.bincount(squares.labels() + 1, squares.smooth(), len(squares.keys) + 1)
    assert by_entry == pytest.approx(np.r_[0, squares.weights])
