"""The diary against days worked out by hand, its laws, and what must hold of any day at all."""

import census_town
import numpy as np
import pandas as pd
import pytest
from city_samples import p_value
from hypothesis import given, settings
from hypothesis import strategies as st
from routine_samples import HOME, model_with, plain_city, run_of
from scipy.stats import kstest, norm, poisson

import wherewalk
from wherewalk import InputError
from wherewalk.city.model.routine import TRAITS
from wherewalk.stats.quadtree import QuadMap

FITS, FAILS = 1e-3, 1e-6
AT_LEISURE = {"attendance": 0, "outings_free": 1, "outing_h": 12, "outing_spread_h": 0, "stay_h": 0.2}


def stays(diary, purpose):
    return diary[(diary.kind == "stay") & (diary.purpose == purpose)]


def test_a_plain_working_day_is_as_worked_out_by_hand():
    diary, _ = run_of(model_with(), people=1, days=1)
    trip_h = 0.5 * diary.distance_m.max() / 5000
    assert list(zip(diary.kind, diary.purpose, strict=True)) == [
        *(("stay", "home"), ("trip", "work"), ("stay", "work"), ("trip", "home"), ("stay", "home"))
    ]
    assert diary.end_h.tolist() == pytest.approx([9 - trip_h, 9, 17, 17 + trip_h, 24], abs=0.01)


def test_night_work_runs_over_midnight_and_into_the_weekend():
    diary, _ = run_of(model_with(night_shift=1), people=1)
    work = stays(diary, "work")
    assert work.start_h.tolist() == pytest.approx(21 + 24 * np.arange(5), abs=0.01)
    assert (work.end_h - work.start_h).tolist() == pytest.approx([8] * 5, abs=0.01)


@pytest.mark.parametrize(
    ("hour", "errand", "between"),
    [
        (12, 1, ["work", "other", "work"]),
        (17.2, 0, ["work", "other"]),
        (22, 0, ["work", "home", "other"]),
        (12, 0, ["work", "other"]),
    ],
    ids=["lunch", "on the way home", "after supper", "put off until after work"],
)
def test_an_outing_takes_its_place_in_the_working_day(hour, errand, between):
    timing = {"outing_h": hour, "outing_spread_h": 0, "outing_jitter_h": 0, "stay_h": 0.5, "stay_spread": 0}
    model = model_with(outings_at_work=0.1, exploration=0, by_work=1, errand=errand, usual_m=300, **timing)
    diary, _ = run_of(model, days=1)
    days = diary[diary.kind == "stay"].groupby("user").purpose.agg(tuple)
    assert days[days.map(lambda day: "other" in day)].mode()[0] == ("home", *between, "home")


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.3, 3, 30]))
def test_any_diary_is_continuous_in_time_and_space(seed, wildness):
    rng = np.random.default_rng(seed)
    wild = {name: (trait.typical, wildness * trait.nudge * rng.random()) for name, trait in TRAITS.items()}
    diary, records = run_of(model_with(**wild), people=30, days=4, seed=seed)
    follows = diary.user == diary.user.shift()
    assert (diary.end_s > diary.start_s).all()
    assert (diary.start_s == diary.end_s.shift().where(follows, 0)).all()
    assert (diary.groupby("user").end_h.max() == 96).all()
    assert (diary["at"] == diary.to.shift())[follows].all()
    trips = (diary.kind == "trip") & follows.shift(-1, fill_value=False)
    assert (diary.purpose == diary.purpose.shift(-1))[trips].all()
    assert (records.groupby("user").hour.diff().dropna() > 0).all()
    assert records.hour.between(0, 96, inclusive="left").all()


def test_a_day_depends_on_its_date_and_not_on_when_the_run_began():
    long, short = (
        wherewalk.generate(census_town.town(), people=60, days=days, start=start, seed=3)
        for start, days in (("2024-01-01", 90), ("2024-03-26", 5))
    )
    since = short.diary.to_pandas().start.min()
    for name, time in (("table", "time"), ("diary", "start")):
        whole, part = (
            getattr(one, name).to_pandas().drop(columns=["start_s", "end_s"], errors="ignore")
            for one in (long, short)
        )
        assert (
            whole[whole[time] > since]
            .reset_index(drop=True)
            .equals(part[part[time] > since].reset_index(drop=True))
        )


def test_the_diary_is_the_same_however_often_the_phone_rings():
    flows, zones = census_town.flows()[:300], census_town.zones()
    few, many = (
        wherewalk.generate(
            wherewalk.census(flows, zones=zones, records_a_day=rate), people=200, days=7, seed=1
        )
        for rate in (4, 200)
    )
    assert many.records > 30 * few.records
    assert few.diary.to_pandas().equals(many.diary.to_pandas())


def test_outings_a_day_are_poisson():
    diary, _ = run_of(
        model_with(**AT_LEISURE | {"outings_free": 1.5, "exploration": 1}), people=20_000, days=1
    )
    counts = np.bincount(stays(diary, "other").groupby("user").size().reindex(range(20_000), fill_value=0))
    assert p_value(counts, poisson(1.5).pmf(range(len(counts)))) > FITS
    assert p_value(counts, poisson(1.6).pmf(range(len(counts)))) < FAILS


def test_attendance_and_the_start_of_work_follow_their_laws():
    diary, _ = run_of(model_with(attendance=0.7, start_h=(9, 0.8), jitter_h=0.6), people=10_000, days=1)
    starts_h = stays(diary, "work").start_h
    counts = [len(starts_h), 10_000 - len(starts_h)]
    assert p_value(counts, [7, 3]) > FITS > FAILS > p_value(counts, [3, 1])
    assert kstest(starts_h, norm(9, 1).cdf).pvalue > FITS
    assert kstest(starts_h, norm(9, 0.8).cdf).pvalue < FAILS


def test_usual_places_are_visited_by_a_power_law_of_their_rank():
    diary, _ = run_of(
        model_with(**AT_LEISURE | {"outings_free": 0.2}, exploration=0, zipf=2), people=12, days=3000
    )
    visits = stays(diary, "other").groupby("user").venue.value_counts()
    counts = np.bincount(visits.groupby("user").cumcount().clip(upper=2), visits)

    def law(exponent):
        return -np.diff(np.array([1.0, 2, 3, 33]) ** (1 - exponent))

    assert counts / counts.sum() == pytest.approx(law(2) / law(2).sum(), abs=0.03)
    assert p_value(counts, law(1.6)) < FAILS


def first_outings(**changes):
    diary, _ = run_of(model_with(**AT_LEISURE, exploration=1, new_spread=0.5, **changes), people=8000, days=1)
    return diary[(diary.kind == "trip") & (diary.purpose == "other")].drop_duplicates("user")


def test_a_new_place_lies_at_about_the_drawn_distance():
    distances_m = first_outings(new_m=4000).distance_m
    # On an even map the search takes any distance within an e-fold, and ends somewhere in a block.
    rng = np.random.default_rng(0)
    expected_m = 4000 * rng.lognormal(0, 0.5, 50_000) * np.exp(rng.uniform(-1, 1, 50_000))
    assert kstest(distances_m, expected_m).statistic < 0.05
    assert kstest(distances_m, 1.2 * expected_m).statistic > 0.08


def test_people_in_empty_country_go_further_to_reach_a_town():
    grid = plain_city().grid
    east_m = grid.centres(np.arange(grid.side**2))[0] + plain_city().area.projection.east
    town = {"outings": QuadMap.of_cells(grid, np.where(east_m > HOME.real + 3500, 30.0, 1.0))}
    even, drawn = (first_outings(maps=maps, new_m=3000).distance_m.median() for maps in (None, town))
    assert drawn > 1.2 * even


def test_a_new_place_follows_the_map():
    grid = plain_city().grid
    columns = grid.centres(np.arange(grid.side**2))[0] // 500
    stripes = {"outings": QuadMap.of_cells(grid, 1.0 + 2 * (columns % 2))}
    counts = np.bincount((first_outings(maps=stripes, new_m=8000).to_x_m // 500 % 2).astype(int))
    assert p_value(counts, [1, 3]) > FITS
    assert p_value(counts, [1, 2.4]) < FAILS


def test_venues_are_shared_by_people_and_seeds_with_zipfs_popularity():
    diary = pd.concat(run_of(model_with(), people=4000, days=1, seed=seed)[0] for seed in (1, 2))
    work = stays(diary, "work")
    assert (work.groupby("venue")["at"].nunique() == 1).all()
    counts = work.venue.value_counts().to_numpy()
    assert len(counts) == 4
    assert p_value(counts, np.diff(np.log(np.arange(1, 6)))) > FITS
    assert p_value(counts, 1 / np.arange(1, 5) ** 1.2) < FAILS
    assert (stays(diary, "home").groupby("venue").user.nunique() == 1).all()


def test_any_one_output_is_enough(cli, tmp_path):
    census_town.town().save(model := tmp_path / "city.ww")
    run = ("generate", model, "--people", 30, "--days", 2, "--seed", 1)
    assert "--diary" in cli(*run, status=2).stderr
    made = cli(*run, "--diary", tmp_path / "diary.csv", "--json")
    assert (made["records"], made["diary_rows"]) == (None, len(pd.read_csv(tmp_path / "diary.csv")))
    cli(*run, "--population", tmp_path / "people.parquet")
    assert len(pd.read_parquet(tmp_path / "people.parquet")) == 30
    with pytest.raises(InputError, match="--method routine"):
        wherewalk.generate(model, people=3, days=1, method="where2", diary=tmp_path / "other.csv")
