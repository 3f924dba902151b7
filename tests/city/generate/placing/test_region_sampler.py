from unittest.mock import Mock

import numpy as np
import pytest
import shapely

from wherewalk.city.generate.placing.region_sampler import RegionSampler
from wherewalk.core.grid import Grid
from wherewalk.formats.regions import Region


def test_a_jagged_region_is_covered_exactly_and_no_cell_is_cut_from_all_of_it(monkeypatch):
    rng = np.random.default_rng(1)
    angle, radius_m = np.linspace(0, 2 * np.pi, 3000, endpoint=False), rng.uniform(3400, 3600, 3000)
    star = shapely.Polygon(np.c_[radius_m * np.cos(angle), radius_m * np.sin(angle)])
    region, grid = Region.of("a star with a hole", star - shapely.box(0, 0, 600, 250)), Grid(250, 5)
    x_m, y_m = grid.centres(np.arange(grid.side**2))
    squares = shapely.box(x_m - 125, y_m - 125, x_m + 125, y_m + 125)
    expected = shapely.area(shapely.intersection(squares, region.shape())) / 250**2

    monkeypatch.setattr(shapely, "intersection", cuts := Mock(wraps=shapely.intersection))
    sampler = RegionSampler(region, grid)
    assert sampler.cover == pytest.approx(expected, abs=1e-9)
    assert sum(shapely.get_num_coordinates(call.args[0]).sum() for call in cuts.call_args_list) < 40 * 3000
    cells = np.flatnonzero(sampler.cover).repeat(5)
    x_m, y_m = sampler.points_m(cells, rng.random((3, len(cells)))).T
    assert region.contains(x_m, y_m).all()
    assert (grid.cells(x_m.copy(), y_m.copy()) == cells).all()
