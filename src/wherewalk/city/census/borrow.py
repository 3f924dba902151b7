"""What a census city can take from a model fitted to records: its hourly maps, or its people's behaviour."""

import math
from dataclasses import replace

import numpy as np

from wherewalk.city.census.zoning import totals
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.model import bins as scales
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.errors import InputError
from wherewalk.people.customs import SLOTS
from wherewalk.stats.histograms import Histogram
from wherewalk.stats.quadtree import QuadMap, divide

_CALL_TABLES = ("classes", "minutes", "rate", "spread", "day_records", "roles")
_LEAST_OVERLAP = 0.01
_ZONES = 64
_MOST_TILT = 2.0


def with_hourly(city: City, donor: City) -> City:
    """WHERE's hybrid (section 4.3.2): homes, jobs and commutes stay; hourly maps and calls are the donor's.

    For ``routine`` the maps say where outings go, and tilt each part of town towards its busy hours.
    """
    grid, cells = city.grid, np.flatnonzero(city.maps["visits"].dense())
    theirs = _their_cells(city, donor, cells)
    surfaces, ratio = Surfaces(donor), (grid.cell_m / donor.grid.cell_m) ** 2

    def ours(by_cell: Floats) -> Floats:
        return totals(cells, np.r_[by_cell, 0][theirs].mean(axis=1) * ratio, grid.side**2)

    visits = ours(surfaces.visits)
    if visits.sum() < _LEAST_OVERLAP * surfaces.visits.sum():
        raise InputError(
            "--hourly-from: that model's records lie elsewhere, so it has no hourly maps of this area. "
            "To take only how its people behave, give it with --behaviour-from"
        )
    zones = divide(grid, visits, visits.sum() / _ZONES)
    labels, hours, by_zone = zones.labels() % (len(zones.keys) + 1), [], []
    for slot in range(SLOTS):
        hour = QuadMap.of_cells(grid, by_cell := ours(surfaces.dense("hourly", slot)))
        hours.append(replace(hour, keys=hour.keys + (slot * grid.side**2 << 4)))
        by_zone.append(np.bincount(labels, by_cell, len(zones.keys) + 1) + 1e-9)
    shares = by_zone / np.sum(by_zone, axis=1, keepdims=True)
    tilt = (shares / shares.mean(axis=0)).clip(1 / _MOST_TILT, _MOST_TILT)
    hourly = QuadMap(grid, *(np.concatenate([getattr(h, key) for h in hours]) for key in ("keys", "weights")))
    # Every inhabited cell keeps a little appeal, or those beyond the donor's area could never go out.
    finds = visits / visits.sum() + 0.01 * (own := city.maps["visits"].dense()) / own.sum()
    city = _with_calls(city, donor, "--hourly-from")
    return replace(
        city,
        maps=city.maps | {"hourly": hourly, "zones": zones, "finds": QuadMap.of_cells(grid, finds)},
        routine=city.routine._replace(zone=tilt.astype(np.float32)),
    )


def with_behaviour(city: City, donor: City) -> City:
    """People who call and move as the donor's do, wherever that is. Nothing of its maps is taken."""
    city = _with_calls(city, donor, "--behaviour-from")
    lengths_m = scales.middles(scales.length_edges_m(city.grid.cell_m))
    move = donor.routine.move[..., scales.length_bins(lengths_m, donor.grid.cell_m)]
    # Going elsewhere has a share for each length, not odds, so those are poured from bin to bin.
    shares = _rebinned(
        donor.routine.move[:, scales.NEW], *(scales.length_edges_m(one.grid.cell_m) for one in (donor, city))
    )
    move = np.ascontiguousarray(move)
    move[:, scales.NEW] = shares
    return replace(
        city,
        customs=replace(city.customs, place_radius_m=donor.customs.place_radius_m),
        routine=donor.routine._replace(move=move, zone=city.routine.zone),
    )


def _with_calls(city: City, donor: City, option: str) -> City:
    if donor.scenario:
        raise InputError(f"{option}: that model has a scenario, which cannot be borrowed; give its baseline")
    tables = city.tables | {name: donor.tables[name] for name in _CALL_TABLES if name in donor.tables}
    if further := donor.tables.get("further"):
        tables["further"] = _further(further, donor.grid.cell_m / city.grid.cell_m)
    clockwork = np.r_[donor.routine.clockwork[:4], city.routine.clockwork[4:]]
    routine = city.routine._replace(
        clockwork=clockwork, rhythm=donor.routine.rhythm, burst=donor.routine.burst
    )
    return replace(city, tables=tables, routine=routine)


def _further(table: Histogram, scale: float) -> Histogram:
    """Distances to further places, in cells that are ``scale`` times smaller."""
    if scale == 1:
        return table
    dense = table.dense().reshape(scales.FURTHER_PLACES, 1 + scales.RING_CLASSES, -1)
    dense[:, 1:] = 0  # classes of commute are in cells too, so only the table for all commutes carries over
    dense[..., 1:] = _rebinned(dense[..., 1:], scales.RING_EDGES * scale, scales.RING_EDGES)
    return Histogram.of_bins(table.shape, dense.reshape(table.shape.groups, -1))


def _rebinned(weights: Floats, old_edges: Floats, new_edges: Floats) -> Floats:
    """Histograms along the last axis, on other bins. The last bin takes what lies beyond it."""
    below = (np.r_[new_edges[:-1], np.inf] - old_edges[:-1, None]) / np.diff(old_edges)[:, None]
    poured: Floats = weights @ np.diff(below.clip(0, 1), axis=1)
    return poured


def _their_cells(city: City, donor: City, cells: Ints) -> Ints:
    """``[cell, point]``: the donor's cell under some points in each of these cells, or -1."""
    if "hourly" not in donor.maps:
        raise InputError("--hourly-from: that model has no hourly maps; give one that was fitted to records")
    if donor.area.projection.planar != city.area.projection.planar:
        raise InputError("--hourly-from: that model and the zones must both be in degrees, or both in metres")
    across = min(math.ceil(2 * city.grid.cell_m / donor.grid.cell_m), 16)
    steps = np.meshgrid(*[((np.arange(across) + 0.5) / across - 0.5) * city.grid.cell_m] * 2)
    points = (
        (centre[:, None] + step.ravel()).ravel()
        for centre, step in zip(city.grid.centres(cells), steps, strict=True)
    )
    x_m, y_m = donor.area.projection.to_metres(*city.area.projection.from_metres(*points))
    inside = np.maximum(np.abs(x_m), np.abs(y_m)) < donor.grid.side * donor.grid.cell_m / 2
    return np.where(inside, donor.grid.cells(x_m, y_m), -1).reshape(len(cells), -1)
