"""Models that released versions saved open whole. Both files were fitted to invented data."""

from pathlib import Path

import numpy as np
import pytest

import wherewalk
from wherewalk.formats.modelfile import ModelFile

MODELS = Path(__file__).parents[1] / "models"


def test_a_city_of_format_1_opens_whole(tmp_path):
    model = wherewalk.info(MODELS / "city-1.ww")
    about = model.to_dict()
    assert (about["people"], about["towers"], about["tz"]) == (298, 434, "Atlantic/Azores")
    assert about["commute_quartiles_m"] == [7977, 12920, 20491]
    assert about["scenario"] == ["50% of those working in 5 km around lat 38, lon -40 work at home"]
    model.save(tmp_path / "again.ww")
    before, after = ModelFile.load(MODELS / "city-1.ww"), ModelFile.load(tmp_path / "again.ww")
    assert before.header == after.header
    assert all(np.array_equal(array, after.arrays[name]) for name, array in before.arrays.items())


@pytest.mark.parametrize("method", ["routine", "where2", "where3", "rwp", "wrwp"])
def test_a_city_of_format_1_generates(method):
    made = wherewalk.generate(MODELS / "city-1.ww", people=2000, days=7, seed=1, method=method)
    assert made.records / 2000 / 7 == pytest.approx(5.68, rel=0.12)
    assert made.table["tower"].null_count == 0


def test_a_walk_of_format_1_opens_whole():
    about = wherewalk.info(MODELS / "walk-1.ww").to_dict()
    assert about["kind"] == "walk"
    assert about["model"]["flights_m"]["exponent"] == pytest.approx(1.0093, abs=1e-4)
    assert about["model"]["pauses_s"]["most"] == pytest.approx(4843.007, abs=1e-3)
    assert (
        wherewalk.walk(MODELS / "walk-1.ww", nodes=2, duration="1h", seed=1).table["t_s"][-1].as_py() == 3600
    )
