"""A damaged model is refused with a message, or works. Kernels check no bounds, so loading has to."""

from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from city_samples import assert_sound, generated, invented_frame, quick_fit, with_towers

import wherewalk
from wherewalk import InputError
from wherewalk.city import demo as invented
from wherewalk.formats.modelfile import ModelFile

GONE = object()
ODD_VALUES = (GONE, None, 0, -1, 10**30, 1e300, "x", [], [[1]], {}, {"x": 1})


def with_first(array, value):
    changed = array.copy()
    changed.flat[:1] = value
    return changed


def largest(array):
    return (np.finfo if array.dtype.kind == "f" else np.iinfo)(array.dtype).max


DAMAGE = {
    "emptied": lambda array: array[:0],
    "cut short": lambda array: array[:-1],
    "with another axis": lambda array: array[None],
    "one number": lambda array: array.sum(),
    "zeroed": np.zeros_like,
    "reversed": lambda array: array[::-1],
    "negative": lambda array: with_first(array.astype(np.result_type(array, np.int8)), -1),
    "not a number": lambda array: with_first(array.astype(float), np.nan),
    "text": lambda array: array.astype("S4"),
    "one huge": lambda array: with_first(array, largest(array)),
    "all huge": lambda array: np.full_like(array, largest(array)),
    "shifted": lambda array: array.astype(np.result_type(array, np.int32)) + (1 << 20),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    records, towers = with_towers(invented_frame(120, 7), 0.05)
    path = tmp_path_factory.mktemp("sound") / "city.ww"
    quick_fit(records, path, towers=towers, public_towers=True, bounds=invented.BOUNDS, tz="UTC", cell="8km")
    return ModelFile.load(path)


def failure(header, arrays, path):
    """What went wrong with this model, other than being refused."""
    ModelFile("city", header, arrays).save(path)
    try:
        model = wherewalk.info(path)
        repr(model)
        for method in ("routine", "where3", "rwp"):
            if not np.isfinite(generated(model, method, 10, 2, threads=1).select_dtypes("float")).all(
                axis=None
            ):
                return f"{method} gives NaN"
    except InputError:
        pass
    except Exception as error:
        return repr(error)
    return None


def some(cases, count=30):
    return [cases[i] for i in np.random.default_rng(0).permutation(len(cases))[:count]]


def paths_in(value, path=()):
    if isinstance(value, dict | list) and path != ("towers",):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


def changed(header, path, value):
    header = deepcopy(header)
    if value is GONE:
        del reduce(getitem, path[:-1], header)[path[-1]]
    else:
        reduce(getitem, path[:-1], header)[path[-1]] = value
    return header


# Kinds of damage that are always tried, since a sample of all kinds would seldom hit them.
ARRAY_CASES = [
    ("maps/visits/weights", "all huge"),
    ("maps/homes/weights", "all huge"),
    ("maps/jobs/weights", "zeroed"),
    ("towers/x_m", "all huge"),
]
HEADER_CASES = [
    (("area", "projection", "east"), "x"),
    (("customs", "weekend", 0), []),
    (("customs", "place_radius_m"), 1e300),
    (("privacy", "epsilon"), "x"),
    (("tz",), 0),
    (("notes", "calibration", "misses"), None),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_arrays_are_refused_or_work(sound, tmp_path):
    for name, how in ARRAY_CASES + some([(name, how) for name in sound.arrays for how in DAMAGE]):
        arrays = {**sound.arrays, name: DAMAGE[how](sound.arrays[name])}
        assert failure(sound.header, arrays, tmp_path / "city.ww") is None, (name, how)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_header_is_refused_or_works(sound, tmp_path):
    unlisted = [((kind, i), GONE) for kind in ("maps", "tables") for i in range(len(sound.header[kind]))]
    others = some([(path, value) for path in paths_in(sound.header) for value in ODD_VALUES])
    for path, value in HEADER_CASES + unlisted + others:
        header = changed(sound.header, path, value)
        assert failure(header, sound.arrays, tmp_path / "city.ww") is None, (path, value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_census_is_refused_or_works(tmp_path):
    sound = ModelFile.load(Path(__file__).parents[2] / "models/census-2.ww")
    cases = [(name, how) for name in sound.arrays if name.startswith("census") for how in DAMAGE]
    for name, how in cases:
        arrays = {**sound.arrays, name: DAMAGE[how](sound.arrays[name])}
        assert failure(sound.header, arrays, tmp_path / "city.ww") is None, (name, how)
    for path, value in some(
        [(("census", key), value) for key in sound.header["census"] for value in ODD_VALUES]
    ):
        assert failure(changed(sound.header, path, value), sound.arrays, tmp_path / "city.ww") is None, (
            path,
            value,
        )


def test_the_model_works_before_it_is_damaged(sound, tmp_path):
    sound.save(tmp_path / "city.ww")
    assert_sound(wherewalk.info(tmp_path / "city.ww"))
