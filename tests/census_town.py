"""An invented census: 12 x 12 zones about 700 m apart, with jobs gathered downtown."""

import json
from functools import cache

import numpy as np
import pandas as pd

import wherewalk

LAT, LON = 48.2, 16.4
NORTH_M, EAST_M = 111_196, 74_336  # in a degree, there


def zones():
    east, north = np.divmod(np.arange(144), 12) + np.random.default_rng(0).uniform(-0.3, 0.3, (2, 144))
    ids = [f"Z{number:03}" for number in range(144)]
    return pd.DataFrame(
        {"zone": ids, "lat": LAT + (north - 5.5) * 700 / NORTH_M, "lon": LON + (east - 5.5) * 700 / EAST_M}
    )


def points_m(table, prefix=""):
    return np.c_[(table[f"{prefix}lon"] - LON) * EAST_M, (table[f"{prefix}lat"] - LAT) * NORTH_M]


def flows():
    places = zones()
    xy_m, ids = points_m(places), places.zone.to_numpy()
    apart_m = np.linalg.norm(xy_m[:, None] - xy_m, axis=2)
    appeal = 1 + 30 * np.exp(-((np.linalg.norm(xy_m - 1000, axis=1) / 900) ** 2))
    counts = np.random.default_rng(0).poisson(2 * appeal * np.exp(-apart_m / 4000))
    home, work = np.nonzero(counts)
    table = {"origin": ids[home], "destination": ids[work], "count": counts[home, work]}
    return pd.DataFrame(table | {"apart_m": apart_m[home, work]})


@cache
def town():
    return wherewalk.census(flows(), zones=zones(), public_flows=True)


@cache
def with_residents():
    total = 2 * flows()["count"].sum()
    return wherewalk.census(flows(), zones=zones(), residents=total, public_flows=True)


def common_part(one, other):
    return np.minimum(one / one.sum(), (other / other.sum()).reindex(one.index, fill_value=0)).sum()


def diary(model, count, days):
    return wherewalk.generate(model, people=count, days=days, seed=1).diary.to_pandas()


def box(west_m, south_m, east_m, north_m):
    return [LON + west_m / EAST_M, LAT + south_m / NORTH_M, LON + east_m / EAST_M, LAT + north_m / NORTH_M]


def ring(*edges_m):
    west, south, east, north = box(*edges_m)
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def write_polygons(path, polygons):
    """``polygons`` pairs properties with rings."""
    features = [
        {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": rings}}
        for properties, rings in polygons
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def people(model, count=20_000, **options):
    return (
        wherewalk.generate(model, people=count, days=1, seed=1, **options)
        .population.to_pandas()
        .set_index("user")
    )


def records(model, count=1500, days=7, **options):
    table = wherewalk.generate(model, people=count, days=days, seed=1, **options).table.to_pandas()
    return table.assign(hour=table.time.dt.hour, off=table.time.dt.day_of_week >= 5)
