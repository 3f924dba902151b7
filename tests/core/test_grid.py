import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.core.arrays import grouped
from wherewalk.core.errors import InputError
from wherewalk.core.grid import Grid, cell_at, column_and_row, columns_and_rows


def interleaved(column, row):
    return int("".join(r + c for r, c in zip(f"{row:012b}", f"{column:012b}", strict=True)), 2)


@given(st.integers(0, 4095), st.integers(0, 4095))
def test_the_bits_of_column_and_row_take_turns(column, row):
    cell = cell_at(column, row)
    assert cell == interleaved(column, row)
    assert column_and_row(cell) == columns_and_rows(np.int64(cell)) == (column, row)
    assert cell >> 2 == interleaved(column // 2, row // 2)


def test_a_position_is_in_the_cell_that_holds_it_or_else_the_nearest():
    grid, (x_m, y_m) = Grid(500, 4), np.random.default_rng(1).uniform(-5000, 5000, (2, 500))
    columns, rows = (np.clip(axis // 500 + 8, 0, 15).astype(int) for axis in (x_m, y_m))
    assert grid.cells(x_m, y_m).tolist() == list(map(interleaved, columns, rows))
    assert grid.cells(*grid.centres(np.arange(256))).tolist() == list(range(256))


def test_an_image_has_its_first_row_in_the_south():
    grid = Grid(100, 2)
    x_m, y_m = grid.centres(np.arange(16))
    assert grid.image(x_m)[0].tolist() == grid.image(y_m)[:, 0].tolist() == [-150, -50, 50, 150]
    assert (grid.by_cell(grid.image(x_m)) == x_m).all()


def test_a_grid_is_the_smallest_that_reaches_and_has_a_limit():
    assert Grid.reaching(100_000, 500).side == 512
    with pytest.raises(InputError, match="a cell of 49 m or more"):
        Grid.reaching(100_000, 10)
    assert Grid.reaching(100_000, 49).side == 4096


@given(st.lists(st.integers(0, 5)))
def test_grouping_is_a_stable_sort(labels):
    order, starts = grouped(np.array(labels, np.int64), 6)
    assert order.tolist() == sorted(range(len(labels)), key=labels.__getitem__)
    assert starts.tolist() == [sum(label < group for label in labels) for group in range(7)]
