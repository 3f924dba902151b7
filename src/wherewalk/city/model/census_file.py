"""The part of a model file that holds a `Census`."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.city.model.census import Census, Commuters, Demography, Plots
from wherewalk.city.model.checks import checked_array, need
from wherewalk.core.arrays import Ints
from wherewalk.core.errors import InputError
from wherewalk.formats.census.groups import GROUPS, WHOLE_PAIR
from wherewalk.formats.diaries.diary import MODES
from wherewalk.formats.modelfile import ModelFile
from wherewalk.trips.zone_map import ZoneMap

_FAR_M = 1e7
_MAX_CONSTANT = 100
_LEVELS = ("rings", "polygons", "outlines")
"""Corners make rings, which make polygons, which make outlines."""


def census_contents(census: Census) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Its part of the header, and its arrays."""
    zones, commuters = census.zones, census.commuters
    arrays: dict[str, Any] = {
        "ids": np.frombuffer(json.dumps(zones.ids.to_pylist()).encode(), np.uint8),
        "centres_m": zones.centres_m,
        "plot_starts": census.plots.starts,
        "plots": census.plots.squares,
        "pair_starts": commuters.starts,
        "work": commuters.work,
        "count": commuters.count,
        "group_cuts": commuters.group_cuts,
        "residents": census.residents,
        "mode_constants": census.mode_constants,
    }
    if len(zones.outlined):
        import shapely

        polygons, owner = shapely.get_parts(zones.outlines[zones.outlined], return_index=True)
        _, corners, starts = shapely.to_ragged_array(
            np.asarray(shapely.multipolygons(polygons, indices=owner))
        )
        arrays |= {"outlined": zones.outlined, "corners_m": corners} | dict(zip(_LEVELS, starts, strict=True))
    present = {f"census/{name}": array for name, array in arrays.items() if array is not None}
    return asdict(census.demography), present


def unpacked_census(file: ModelFile) -> Census:
    """The census of a file that has one."""
    zones = _zones(file)
    count = len(zones.ids)
    squares = checked_array(file, "census/plots", np.float32, -_FAR_M, _FAR_M)
    need(squares.shape[1:] == (3,), "plots")
    plots = Plots(_starts(file, "plot_starts", len(squares)), squares)
    commuters = _commuters(file, count)
    residents = checked_array(file, "census/residents", np.float64) if _has(file, "residents") else None
    need(len(plots.starts) == len(commuters.starts) == count + 1, "zones")
    need(residents is None or (residents.shape == (count,) and residents.any()), "residents")
    used = commuters.by_home + commuters.by_work + (0 if residents is None else residents) > 0
    need(bool(np.diff(plots.starts)[used].all()), "plots")
    constants = checked_array(file, "census/mode_constants", np.float64, -_MAX_CONSTANT, _MAX_CONSTANT)
    need(constants.shape == (2, len(MODES)), "modes")
    form = file.header["census"]
    try:
        demography = Demography(**form | {"household_sizes": tuple(form["household_sizes"])})
    except InputError as error:
        raise ValueError(error) from error
    return Census(
        zones=zones,
        plots=plots,
        commuters=commuters,
        residents=residents,
        demography=demography,
        mode_constants=constants,
    )


def _has(file: ModelFile, name: str) -> bool:
    return f"census/{name}" in file.arrays


def _starts(file: ModelFile, name: str, rows: int) -> Ints:
    starts = checked_array(file, f"census/{name}", np.int64)
    need(starts.ndim == 1 and starts[0] == 0 and starts[-1] == rows and (np.diff(starts) >= 0).all(), name)
    return starts


def _zones(file: ModelFile) -> ZoneMap:
    ids = pa.array(json.loads(file.arrays["census/ids"].tobytes()), pa.string())
    centres_m = checked_array(file, "census/centres_m", np.float64, -_FAR_M, _FAR_M)
    need(centres_m.shape == (len(ids), 2) and not ids.null_count, "zones")
    outlines = np.full(len(ids), None)
    if _has(file, "outlined"):
        import shapely

        corners_m = checked_array(file, "census/corners_m", np.float64, -_FAR_M, _FAR_M)
        need(corners_m.shape[1:] == (2,), "outlines")
        starts: list[Any] = []
        for name in _LEVELS:
            starts.append(_starts(file, name, len(starts[-1]) - 1 if starts else len(corners_m)))
        need(np.diff(starts[0]).min() >= 4 and all(np.diff(one).all() for one in starts), "outlines")
        shapes = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, corners_m, starts)
        outlined = checked_array(file, "census/outlined", np.int64)
        need(outlined.shape == shapes.shape, "outlines")
        outlines[outlined] = shapes
    return ZoneMap(ids, centres_m, outlines)


def _commuters(file: ModelFile, zones: int) -> Commuters:
    work = checked_array(file, "census/work", np.int32, high=zones - 1)
    count = checked_array(file, "census/count", np.float32, 1e-45)
    need(count.ndim == 1 and count.size > 0 and work.shape == count.shape, "flows")
    cuts = None
    if _has(file, "group_cuts"):
        cuts = checked_array(file, "census/group_cuts", np.uint8, high=WHOLE_PAIR)
        need(cuts.shape == (len(count), len(GROUPS), 2), "groups")
    return Commuters(_starts(file, "pair_starts", len(count)), work, count, cuts)
