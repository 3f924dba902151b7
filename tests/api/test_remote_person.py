"""One person who lives and works far from everybody else must not show in a model or in its records."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from city_samples import REAL_SETS, generated, invented_frame, quick_fit, real_set, with_towers
from scipy.spatial import KDTree

from wherewalk.city.generate.surfaces import Surfaces

NEAR_M = 3000


def metres(model, table):
    east, north = ("x_m", "y_m") if "x_m" in table else ("lon", "lat")
    return np.column_stack(model.city.area.projection.to_metres(table[east], table[north]))


def remote_places(model, positions):
    """Two points of the study area, 20 km or more apart, as far as can be from any of these positions."""
    ring = 85_000 * np.exp(2j * np.pi * np.arange(72) / 72)
    lonely_m = KDTree(metres(model, positions)).query(np.c_[ring.real, ring.imag])[0]
    home = ring[lonely_m.argmax()]
    work = ring[(lonely_m * (abs(ring - home) > 20_000)).argmax()]
    return np.array([[home.real, home.imag], [work.real, work.imag]])


def with_hermit(model, records, towers, places_m, count):
    """The records and towers with one more person, who is at the second place from 9:00 to 17:00."""
    places = pd.DataFrame(model.city.area.projection.columns(*places_m.T))
    time = pd.Series(pd.date_range(records.time.min(), records.time.max(), count)).dt.floor("s")
    hour = (time.dt.tz_convert(model.city.tz) if time.dt.tz else time).dt.hour
    if towers is not None:
        names = {"tower": ["remote home", "remote work"]}
        towers, places = pd.concat([towers, places.assign(**names)]), pd.DataFrame(names)
    rows = places.iloc[hour.between(9, 16).astype(int)].reset_index(drop=True)
    return pd.concat([records, rows.assign(user=records.user.max() + 1, time=time)]), towers


def traces(model, places_m):
    """The share of each stored map, and of each method's records, that lies near each place."""
    city = model.city
    centres_m = np.column_stack(city.grid.centres(np.arange(city.grid.side**2)))
    near = np.linalg.norm(centres_m - places_m[:, None], axis=-1) < NEAR_M
    maps, shares = {"smoothed": Surfaces(city).visits}, {}
    for name in ("homes", "jobs", "visits", "finds", "hourly", "hourly_by_home"):
        pooled = city.maps[name]
        start, stop, entry = pooled.runs
        density = (pooled.weights / (pooled.sizes_m / city.grid.cell_m) ** 2)[entry]
        steps, first = np.zeros(len(centres_m) + 1), start % len(centres_m)
        np.add.at(steps, np.r_[first, first + stop - start], np.r_[density, -density])
        maps[name] = steps.cumsum()[:-1]  # summed over hours and wards
    for name, weights in maps.items():
        shares[name] = near @ weights / max(weights.sum(), 1)
    for method in ("routine", "where3"):
        xy_m = metres(model, generated(model, method, 3000, 3))
        shares[method] = (np.linalg.norm(xy_m - places_m[:, None], axis=-1) < NEAR_M).mean(axis=1)
    return shares


def assert_hidden(before, records, towers, count, **options):
    places_m = remote_places(before, records if towers is None else towers)
    more, towers = with_hermit(before, records, towers, places_m, count)
    after = quick_fit(more, towers=towers, **options)
    assert after.reading.people == before.reading.people + 1
    assert after.reading.records == before.reading.records + count
    for name in ("area", "grid", "tz", "first_day", "towers"):
        assert getattr(after.city, name) == getattr(before.city, name)
    # Unprotected, each place would hold about one person's share.
    usual, allowed = traces(before, places_m), 0.1 / after.reading.people
    for name, share in traces(after, places_m).items():
        assert (share <= usual[name] + allowed).all(), name


@cache
def town(by_tower):
    records, towers = with_towers(invented_frame(200)) if by_tower else (invented_frame(200), None)
    return quick_fit(records, towers=towers, cell="2km"), records, towers


@pytest.mark.parametrize("count", [100, 100_000])
@pytest.mark.parametrize("by_tower", [False, True], ids=["coordinates", "towers"])
def test_a_remote_person_does_not_show(by_tower, count):
    assert_hidden(*town(by_tower), count, cell="2km")


def test_a_remote_person_shows_without_pooling():
    before, records, _ = town(False)
    places_m = remote_places(before, records)
    after = quick_fit(with_hermit(before, records, None, places_m, 100)[0], cell="2km", min_people=1)
    shares = traces(after, places_m)
    assert min(shares["homes"][0], shares["jobs"][1], *shares["where3"]) > 0.1 / 201


def test_the_model_is_the_same_wherever_nearby_the_remote_person_lives():
    before, records, _ = town(False)
    places_m = remote_places(before, records)
    first, second = (
        quick_fit(with_hermit(before, records, None, places, 5000)[0], cell="2km").city
        for places in (places_m, places_m + 2000)
    )
    assert first.fingerprint == second.fingerprint
    assert first.notes == second.notes


@pytest.mark.parametrize("count", [300, 100_000])
@pytest.mark.parametrize("name", REAL_SETS)
def test_a_remote_person_does_not_show_in_a_real_set(real_data, name, count):
    path, options = real_set(real_data, name)
    records = pd.read_csv(path, dtype={"tower": str})
    records["time"] = pd.to_datetime(records.time, utc=name != "yjmob")
    towers = pd.read_csv(options["towers"], dtype={"tower": str}) if options else None
    assert_hidden(quick_fit(records, towers=towers), records, towers, count)
