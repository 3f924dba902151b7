import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shapely
from census_town import LAT, LON, box, people, points_m, records, ring, town, write_polygons
from city_samples import generated
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, kstest

import wherewalk
from wherewalk import InputError
from wherewalk.api.model import CityModel
from wherewalk.city.generate.placing.region_sampler import RegionSampler
from wherewalk.city.generate.placing.scenario import NEWCOMERS
from wherewalk.core.grid import Grid
from wherewalk.core.records import Towers
from wherewalk.formats.regions import Region

EAST = {"box": box(0, -9000, 9000, 9000)}
FIELD = {"box": box(6100, 6100, 7300, 6800)}
CHANGES = [
    {"kind": "telecommute", "share": 0.2, "region": EAST},
    {"kind": "remove_jobs", "share": 0.2},
    {"kind": "move_jobs", "share": 0.2, "to": FIELD},
    {"kind": "move_homes", "share": 0.2, "to": FIELD},
    {"kind": "remove_homes", "share": 0.2},
    {"kind": "add_homes", "share": 0.2, "region": EAST},
    {"kind": "add_jobs", "count": 3000, "region": FIELD},
    {"kind": "call_rate", "share": 0.2, "factor": 2},
    {"kind": "working_hours", "share": 0.2, "shift": "2h"},
]


def changed(*changes):
    return wherewalk.whatif(town(), changes)


@pytest.mark.parametrize("method", ["routine", "where2"])
@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change["kind"])
def test_the_untouched_keep_every_record(change, method):
    before, after = (
        records(model, 400, 2, method=method).groupby("user").apply(lambda one: hash((*one.time, *one.lat)))
        for model in (town(), changed(change))
    )
    assert not before.equals(after)
    assert (after.reindex(before.index, fill_value=0) == before).mean() > 0.74


def test_a_share_of_a_regions_workers_work_at_home(cli, tmp_path):
    (folder := tmp_path / "plans").mkdir()
    write_polygons(folder / "east.geojson", [({}, [ring(0, -9000, 9000, 9000)])])
    (folder / "plan.toml").write_text(
        '[[change]]\nkind = "telecommute"\nshare = 0.1\nregion = "east.geojson"\n'
    )
    town().save(tmp_path / "city.ww")
    shown = cli("whatif", tmp_path / "city.ww", folder / "plan.toml", "-o", tmp_path / "new.ww", "--json")
    assert (
        "would replace"
        in cli(
            "whatif", tmp_path / "city.ww", folder / "plan.toml", "-o", folder / "east.geojson", status=2
        ).stderr
    )
    (folder / "east.geojson").unlink()  # the model holds its regions
    before, after = people(town()), people(tmp_path / "new.ww")
    touched, eligible = (before != after).any(axis=1), before.work_lon > LON
    assert eligible[touched].all()
    assert after[touched].eval("work_lat == home_lat and work_lon == home_lon and commute_m == 0").all()
    assert after.home_lat.equals(before.home_lat)
    assert binomtest(touched.sum(), eligible.sum(), 0.1).pvalue > 1e-3
    assert binomtest(touched.sum(), eligible.sum(), 0.12).pvalue < 1e-6
    assert shown["touched"] == [pytest.approx(0.1 * eligible.mean(), rel=0.05)]


@pytest.mark.parametrize(
    ("kind", "moves", "stays"), [("move_jobs", "work_", "home_"), ("move_homes", "home_", "work_")]
)
def test_places_move_evenly_into_a_region(kind, moves, stays):
    before, after = people(town()), people(changed({"kind": kind, "share": 1, "to": FIELD}))
    assert after[f"{stays}lat"].equals(before[f"{stays}lat"])
    west, _, east, _ = FIELD["box"]
    places = after[f"{moves}lon"].unique()  # workplaces are shared
    assert kstest(places, "uniform", (west, east - west)).pvalue > 1e-3
    assert kstest(places, "uniform", (west, (1 + 4 / len(places) ** 0.5) * (east - west))).pvalue < 1e-6


@pytest.mark.parametrize("method", ["routine", "where2"])
def test_people_go_to_jobs_that_moved_to_empty_land(method):
    fitted = wherewalk.info(Path(__file__).parents[3] / "models/city-2.ww")
    at_sea = {"lat": 38.25, "lon": -40.3, "radius": "1km"}
    moved = wherewalk.whatif(fitted, [{"kind": "move_jobs", "share": 1, "to": at_sea}])
    before, after = ((generated(model, method, 1000).place == "work").mean() for model in (fitted, moved))
    assert after > 0.5 * before > 0.03


def test_maps_that_would_outgrow_the_memory_are_refused():
    wide = CityModel(replace(town().city, grid=Grid(100, 12)))
    with pytest.raises(InputError, match=r"4,096 x 4,096 cells do not fit in --memory"):
        wherewalk.generate(wide, people=1, days=1, memory="500MB")


@pytest.mark.parametrize(("kind", "place"), [("add_homes", "home_"), ("add_jobs", "work_")])
def test_newcomers_get_new_numbers_and_do_not_depend_on_the_size_of_the_run(kind, place):
    centre = {"lat": LAT, "lon": LON, "radius": "600m"}
    model = changed({"kind": kind, "count": town().reading.jobs / 10, "region": centre})
    many, few = people(model, 5000), people(model, 100)
    assert many.index.tolist() == [*range(5000), *range(NEWCOMERS, NEWCOMERS + 500)]
    assert many.loc[few.index].equals(few)
    assert 550 < np.hypot(*points_m(many[5000:], place).T).max() < 601
    assert 1500 < many.commute_m[5000:].median() < 4000


def test_a_share_that_is_added_is_of_those_in_the_region_and_can_follow_them():
    model = changed({"kind": "add_jobs", "share": 1, "region": EAST, "spread": "existing"})
    drawn = people(model)
    old, new = drawn[:20_000].query(f"work_lon > {LON}"), drawn[20_000:]
    assert len(new) == pytest.approx(len(old), rel=0.02)
    assert points_m(new, "work_").mean(axis=0) == pytest.approx(points_m(old, "work_").mean(axis=0), abs=50)


def test_calls_and_hours_shift():
    before = records(town())
    after = records(changed({"kind": "call_rate", "factor": 1.5}, {"kind": "working_hours", "shift": "-2h"}))
    assert len(after) / len(before) == pytest.approx(1.5, rel=0.01)
    at_work = [(t.place == "work")[~t.off].groupby(t.hour).mean() for t in (before, after)]
    assert at_work[1][[5, 6, 14, 15]].to_numpy() == pytest.approx(
        at_work[0][[7, 8, 16, 17]].to_numpy(), abs=0.06
    )


def test_scenarios_stack_as_if_written_together_whatever_the_threads(tmp_path):
    wherewalk.whatif(changed(*CHANGES[:6]), CHANGES[6:], tmp_path / "stacked.ww")
    runs = [
        wherewalk.generate(model, people=2500, days=1, seed=3, threads=threads)
        for model, threads in ((changed(*CHANGES), 1), (tmp_path / "stacked.ww", 3))
    ]
    assert runs[0].table.equals(runs[1].table, check_metadata=True)
    assert len(runs[0].population) == 2500 + runs[0].people_added - runs[0].people_removed
    assert (np.diff(runs[0].table["user"]) >= 0).all()


def test_the_picture_of_a_scenario_shows_what_moved():
    homes, jobs = (axes.images[0].get_array() for axes in changed(CHANGES[2]).plot().axes[:2])
    assert not homes.any()
    assert jobs[jobs > 0].sum() == pytest.approx(20, abs=0.5)


def test_a_telecommuter_who_moves_house_still_works_at_home():
    model = changed({"kind": "telecommute", "share": 1}, {"kind": "move_homes", "share": 1, "to": FIELD})
    assert not people(model, 200).commute_m.any()


def test_a_city_that_everyone_leaves_gives_an_empty_table(tmp_path):
    made = wherewalk.generate(
        changed({"kind": "remove_homes", "share": 1}), tmp_path / "none.parquet", people=50, days=1
    )
    assert (made.records, made.people_removed, len(made.table)) == (0, 50, 0)


def test_moved_places_settle_on_the_nearest_public_tower():
    x_m, y_m = np.array([0.0, 6700, -3000]), np.array([0.0, 6400, 900])
    model = CityModel(replace(town().city, towers=Towers(pa.array(["a", "b", "c"]), x_m, y_m)))
    moved = wherewalk.whatif(model, [{"kind": "move_jobs", "share": 1, "to": FIELD}])
    at_work = records(moved, 100, 1).query("place == 'work'")
    assert set(at_work.tower) == {"b"}
    assert at_work.lat.nunique() == 1


@given(st.lists(st.tuples(st.integers(-1900, 1900), st.integers(-1900, 1900)), min_size=3, max_size=8))
def test_a_plot_covers_exactly_its_region(corners):
    shape = (
        shapely.make_valid(shapely.Polygon(corners), method="structure")
        .buffer(40)
        .difference(shapely.box(0, 0, 30, 700))
    )
    if shape.area:
        region, rng = Region.of("", shape), np.random.default_rng(0)
        plot = RegionSampler(region, Grid(250, 5))
        assert plot.cover.sum() * 250**2 == pytest.approx(region.shape().area)
        cells = rng.choice(1024, 200, p=plot.cover / plot.cover.sum())
        drawn = plot.points_m(cells, rng.random((3, 200)))
        assert region.contains(*drawn.T).all()
        assert (Grid(250, 5).cells(*drawn.T.copy()) == cells).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('kind = "telecommute"\nshar = 0.1', "change 1: telecommute has no key 'shar'; did you mean share"),
        ('kind = "telecomute"\nshare = 0.1', "kind is 'telecomute'; choose from telecommute"),
        ("share = 0.1", "has no kind"),
        ('kind = "telecommute"', "needs share"),
        ('kind = "telecommute"\nshare = 10', "0.1 for 10%"),
        ('kind = "telecommute"\nshare = "10%"', "0.1 for 10%"),
        ('kind = "telecommute"\nshare = nan', "plain number"),
        ('kind = "telecommute"\nshare = 0,1', "not TOML.*line 3"),
        ('kind = "telecommute"\nshare = 1\nregion = "none.geojson"', "none.geojson: no such file"),
        ('kind = "telecommute"\nshare = 1\nregion = { lat = 16.4, lon = 48.2, radius = 9 }', "swapped"),
        ('kind = "telecommute"\nshare = 1\nregion = { box = [48.1, 16.3, 48.3, 16.5] }', "outside the city"),
        ('kind = "telecommute"\nshare = 1\nregion = [1, 2, 3, 4]', "box = "),
        ('kind = "add_homes"\nregion = { lat = 48.3, lon = 16.4, radius = 900 }', "either count"),
        ('kind = "add_homes"\nshare = 1\nregion = { lat = 48.3, lon = 16.4, radius = 900 }', "no homes yet"),
        ('kind = "add_homes"\ncount = 1e9\nregion = { lat = 48.3, lon = 16.4, radius = 900 }', "to 10 times"),
        (
            'kind = "add_homes"\ncount = 9\nregion = { lat = 49.3, lon = 16.4, radius = 900 }',
            "beyond the model's map",
        ),
        ('kind = "working_hours"\nshift = 1', "with a unit"),
        ('kind = "call_rate"\nfactor = 2\n[[chnage]]', "no key 'chnage'; did you mean change"),
    ],
)
def test_mistakes_in_a_scenario_are_named(text, message, tmp_path):
    (path := tmp_path / "plan.toml").write_text(f"[[change]]\n{text}\n")
    with pytest.raises(InputError, match=message):
        wherewalk.whatif(town(), path, tmp_path / "new.ww")
    assert not (tmp_path / "new.ww").exists()


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "vanish"},
        {"share": 7},
        {"share": "1"},
        {"to": None},
        {"more": 1},
        {"to": {"name": "", "polygons": [[[[0, 0], [1, 1]]]]}},
    ],
)
def test_a_damaged_scenario_is_refused_on_load(fault, tmp_path):
    changed(CHANGES[2]).save(tmp_path / "good.ww")
    with zipfile.ZipFile(tmp_path / "good.ww") as good, zipfile.ZipFile(tmp_path / "bad.ww", "w") as bad:
        header = json.loads(good.read("header.json"))
        header["model"]["scenario"][0] |= fault
        for name in good.namelist():
            bad.writestr(name, json.dumps(header) if name == "header.json" else good.read(name))
    with pytest.raises(InputError, match="damaged"):
        wherewalk.info(tmp_path / "bad.ww")
