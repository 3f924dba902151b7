"""Walkers who keep to a map."""

import numpy as np
import pytest
from scipy.stats import kstest
from street_samples import judged, lattice, legs_of, write_extract

import wherewalk


@pytest.fixture(scope="module")
def extract(tmp_path_factory):
    island = [({}, [(x_m + 3000, y_m) for x_m, y_m in points]) for _, points in lattice(300)]
    return write_extract(tmp_path_factory.mktemp("streets") / "town.osm", lattice(900) + island)


@pytest.mark.parametrize("options", [{"kind": "waypoint"}, {"kind": "levy"}, {"preset": "kaist"}], ids=str)
def test_walkers_never_leave_the_streets_and_last_the_whole_run(options, extract):
    run = {"duration": "3h", "seed": 1, "streets": extract, **options}
    made = wherewalk.walk(nodes=12, **run)
    assert judged(extract, made, legs_of(made)) == (1, 0)
    table = made.table.to_pandas()
    assert (table.groupby("node").t_s.agg(["first", "last"]) == [0, 10_800]).all(axis=None)
    assert (table.groupby("node").t_s.diff().dropna() > 0).all()
    assert table[table.node < 3].equals(wherewalk.walk(nodes=3, **run).table.to_pandas())
    sampled = wherewalk.walk(nodes=12, every="1h", **run).table.to_pandas()
    assert sampled.x_m.to_numpy() == pytest.approx(made.tracks.positions(np.arange(4) * 3600.0)[0].T.ravel())


def test_a_random_waypoint_keeps_its_speeds_and_pauses_and_stops_evenly_along_the_streets(tmp_path):
    path = write_extract(tmp_path / "road.osm", [({}, [(0, 0), (1000, 0), (1000, 1000)])])
    made = wherewalk.walk(
        kind="waypoint", speed="1-2m/s", pause="50-51s", nodes=100, duration="4h", seed=1, streets=path
    )
    legs, table = legs_of(made), made.table.to_pandas()
    assert (np.abs(legs.step) / legs.took_s).between(0.999, 2.001).all()
    stops = table[(table.x_m.diff() == 0) & (table.y_m.diff() == 0) & table.t_s.between(1000, 14_000)]
    assert (table.t_s.diff()[stops.index] < 51.01).mean() > 0.98
    assert kstest(stops.x_m + stops.y_m, "uniform", (0, 2000)).pvalue > 1e-3
    assert kstest(stops.x_m + stops.y_m, "uniform", (0, 1800)).pvalue < 1e-6


def test_the_summary_gives_the_streets_as_the_area(tmp_path):
    path = write_extract(tmp_path / "road.osm", [({}, [(0, 0), (500, 0), (500, 800)])])
    made = wherewalk.walk(preset="kaist", nodes=2, duration="1h", seed=1, streets=path)
    assert made.extent_m == pytest.approx([500, 800], rel=0.05)
    assert "the streets of road.osm, about 4" in repr(made)
