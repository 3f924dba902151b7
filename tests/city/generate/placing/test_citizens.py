"""The people of a census city: flows, households, schools, and what scenarios do to them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from census_town import (
    LAT,
    LON,
    box,
    common_part,
    diary,
    flows,
    people,
    points_m,
    town,
    with_residents,
    zones,
)
from city_samples import p_value
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import wherewalk
from wherewalk import InputError
from wherewalk.city.generate.placing.households import Households
from wherewalk.city.model.census import Demography

JOBS = int(flows()["count"].sum())


@cache
def residents():
    return people(with_residents(), 2 * JOBS)


def pairs(drawn):
    return drawn[drawn.status == "worker"].groupby(["home_zone", "work_zone"]).size()


def test_pairs_hold_better_than_in_a_sample_and_where_loses_them():
    real = flows().set_index(["origin", "destination"])["count"].rename_axis(["home_zone", "work_zone"])
    sample = pd.Series(np.random.default_rng(0).multinomial(JOBS, real / JOBS), real.index)
    routine, where = (pairs(people(town(), JOBS, method=method)) for method in ("routine", "where2"))
    assert set(routine.index) <= set(real.index)
    assert common_part(real, routine) > common_part(real, sample) + 0.05
    assert common_part(real, where) < common_part(real, sample) - 0.03
    assert common_part(real, pairs(residents())) > common_part(real, sample)
    homes = routine.groupby("home_zone").sum() - real.groupby("home_zone").sum()
    assert homes.abs().max() <= 5


def test_every_place_lies_in_the_zone_that_it_names():
    places, nearest = zones(), KDTree(points_m(zones())).query
    drawn, stays = residents().dropna(subset="work_lat"), diary(with_residents(), 300, 3)
    for table, prefix in ((drawn, "home_"), (drawn, "work_"), (stays, ""), (stays, "to_")):
        table = table[table.kind == "stay"] if table is stays else table
        found = places.zone.to_numpy()[nearest(points_m(table, prefix))[1]]
        assert (found == table[f"{prefix}zone"]).mean() > 0.999
    follows = stays.user == stays.user.shift()
    assert (stays.zone.astype(str) == stays.to_zone.astype(str).shift())[follows].all()


def test_age_and_earnings_come_along_with_their_pair():
    groups = {
        "SA01": [9, 0],
        "SA02": [0, 10],
        "SA03": [1, 20],
        "SE01": [0, 30],
        "SE02": [5, 0],
        "SE03": [5, 0],
    }
    lodes = pd.DataFrame({"w_geocode": ["Z001", "Z002"], "h_geocode": "Z000", "S000": [10, 30]} | groups)
    drawn = people(wherewalk.census(pd.concat([lodes, lodes]), zones=zones()), 8000)
    ages = pd.crosstab(drawn.work_zone, drawn.age)[["29 or under", "30 to 54", "55 or over"]]
    assert p_value(ages, [9, 0, 1, 0, 10, 20]) > 1e-3 > 1e-6 > p_value(ages, [8, 0, 2, 0, 10, 20])
    assert set(drawn.earnings[drawn.work_zone == "Z002"]) == {"$1,250 or less"}
    for table, options in ((lodes, {"count_column": "SA03"}), (lodes.assign(S000=[11, 30]), {})):
        assert "age" not in people(wherewalk.census(table, zones=zones(), **options), 5)


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any), st.integers(0, 9000), st.integers(1, 40)
)
def test_a_household_follows_from_its_numbers_as_if_all_before_were_counted(sizes, first, count):
    households = Households(Demography(household_sizes=tuple(sizes), children=0))
    everybody, some = households.around(range(first + count)), households.around(range(first, first + count))
    assert everybody.numbers.tolist() == list(range(len(everybody.numbers)))
    assert all(np.array_equal(part, whole[some.numbers]) for part, whole in zip(some, everybody, strict=True))
    assert some.rank[0] == 0
    assert some.numbers[0] <= first < first + count <= some.numbers[-1] + 1


def test_households_have_their_sizes_one_home_and_an_adult():
    drawn = residents()
    homes = drawn.groupby("household")
    assert (homes.home_lat.nunique() == 1).all()
    assert homes.size().value_counts(normalize=True).sort_index().tolist() == pytest.approx(
        [0.28, 0.35, 0.15, 0.13, 0.06, 0.03], abs=0.005
    )
    assert set(homes.status.first()) == {"worker", "non_worker"}
    counts = drawn.status.replace("child", "pupil").value_counts()[["worker", "pupil", "non_worker"]]
    assert p_value(counts, [50, 22, 28]) > 1e-3 > 1e-6 > p_value(counts, [50, 24, 26])
    assert drawn[:101].equals(people(with_residents(), 101))


def test_pupils_go_to_shared_schools_near_home_and_small_children_stay_with_an_adult():
    pupils = residents().query("status == 'pupil'")
    assert 1000 < pupils.commute_m.median() < 2200
    assert 350 < len(pupils) / pupils.work_lat.nunique() < 700
    days = diary(with_residents(), 1500, 7).join(residents()[["status", "household"]], on="user")
    lessons = days[(days.purpose == "school") & (days.kind == "stay")]
    assert set(lessons.status) == {"pupil"} == set(days.status[days.purpose == "school"])
    assert lessons.start.dt.day_of_week.max() == 4
    assert (lessons.start.dt.hour.median(), lessons.end.dt.hour.median()) == (8, 15)
    lives = days.groupby(["household", "status", "user"]).start_s.agg(tuple)
    children = lives.xs("child", level="status")
    assert len(children) > 20
    assert all(life in set(lives[household, "non_worker"]) for (household, _), life in children.items())


@pytest.mark.parametrize("digits", [15, 11], ids=["by block", "by tract"])
def test_a_table_gives_each_zone_its_residents(digits, tmp_path):
    blocks = ["060010001001000", "060010001001001", "060010002001000", "060010003001000"]
    places = zones()[:4].assign(zone=blocks)
    table = pd.DataFrame({"origin": blocks[:3], "destination": blocks[2], "count": [100, 300, 200]})
    codes = [f"1000000US{block[:digits]}" for block in blocks]
    rows = pd.DataFrame({"GEO_ID": codes, "Population": [250, 750, 150, 300]}).groupby("GEO_ID").sum()
    rows.loc["Total"], rows.loc["1000000US" + "069990001001000"[:digits]] = 1520, 70
    rows.to_csv(tmp_path / "residents.csv")
    model = wherewalk.census(table, zones=places, residents=tmp_path / "residents.csv")
    assert (model.reading.residents_added, model.reading.residents_left_out) == (50, 70)
    drawn = people(model, 30_000)
    assert (drawn.home_zone.value_counts()[blocks] / 20).tolist() == pytest.approx(
        [250, 750, 200, 300], rel=0.05
    )
    working = (drawn.status == "worker").groupby(drawn.home_zone).mean()
    assert working.tolist() == pytest.approx([0.4, 0.4, 1, 0], abs=0.02)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"residents": "1,000"}, "the flows alone have"),
        ({"residents": 0}, "how many people live"),
        ({"residents": {"zone": ["Z001"], "population": [5]}}, "no room for"),
        ({"residents": {"zone": ["Z001", "Z001"], "population": [5, 6]}}, "in several rows"),
        ({"residents": {"zone": ["x"], "population": [5]}}, "its ids look like 'x'"),
        ({"residents": 10**6, "household_sizes": "1"}, "each household has an adult"),
        ({"residents": 10**6, "household_sizes": "big"}, "households of one, two"),
        ({"residents": 10**6, "children": 22}, "from 0 to 1"),
    ],
)
def test_residents_that_cannot_be_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        wherewalk.census(flows(), zones=zones(), **options)


def test_a_scenario_moves_whole_households_and_only_workers_telecommute():
    corner, downtown = {"box": box(-3500, -3500, -2500, -2500)}, {"lat": LAT, "lon": LON, "radius": "2km"}
    changes = [
        {"kind": "move_homes", "share": 0.3, "to": corner, "working_in": downtown},
        {"kind": "telecommute", "share": 1},
        {"kind": "add_homes", "count": JOBS // 5, "region": corner},
    ]
    model = wherewalk.whatif(with_residents(), changes)
    before, after = residents()[:5000], people(model, 5000)
    assert (after.groupby("household").home_lat.nunique() == 1).all()
    assert after[["home_zone", "work_zone"]][after.status.isin(["worker", "pupil"])].notna().all(axis=None)
    stayers, newcomers = after.loc[before.index], after.drop(before.index)
    assert ((stayers.commute_m == 0) == (before.status == "worker")).all()
    moved = stayers.home_lat != before.home_lat
    assert 200 < moved.sum() < 1500
    assert stayers[moved].query("status == 'pupil'").commute_m.median() < 2200
    assert len(newcomers) == pytest.approx(500, abs=1)
    assert (newcomers.work_lat.notna() == newcomers.status.isin(["worker", "pupil"])).all()
    assert after.loc[:999].equals(people(model, 1000).loc[:999])
