import numpy as np
import pytest
import shapely

from wherewalk import InputError
from wherewalk.formats.regions import outline


def star(folder, corners, depth):
    angle = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radius_m = 8000 * (1 - depth * (np.arange(corners) % 2))
    shape = shapely.Polygon(np.c_[radius_m * np.cos(angle), radius_m * np.sin(angle)])
    (path := folder / "star.geojson").write_text(shapely.to_geojson(shape))
    return path


def test_spikes_are_refused_and_as_many_corners_of_a_smooth_outline_are_not(tmp_path):
    assert outline(star(tmp_path, 12_000, 0), planar=True).area == pytest.approx(np.pi * 8000**2)
    with pytest.raises(InputError, match="too spiky"):
        outline(star(tmp_path, 12_000, 0.9), planar=True)
