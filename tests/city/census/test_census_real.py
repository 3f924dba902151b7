"""Flows of the US Census Bureau's LEHD programme; New York's as cut by Liu et al. (2020)."""

import runpy
from pathlib import Path

import census_fidelity
import epidemic
import numpy as np
import pandas as pd
import pytest
import shapely
from census_town import people
from city_samples import calibrating

import wherewalk
from wherewalk.formats.regions import outline

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("flows", "zones", "columns", "jobs", "quartiles_m"),
    [
        (
            "dc_od_main_JT00_2023.csv.gz",
            "dc_xwalk.csv.gz",
            ["tabblk2020", "blklondd", "blklatdd"],
            220_857,
            [2390, 4180, 6470],
        ),
        (
            "nyc_tract_od_2015.csv.gz",
            "ny_tracts.csv",
            ["geoid", "lon", "lat"],
            1_215_148,
            [4050, 8170, 13_300],
        ),
    ],
)
def test_commutes_and_jobs_match_the_census(flows, zones, columns, jobs, quartiles_m, real_data):
    folder = real_data / "census"
    model = wherewalk.census(folder / flows, zones=folder / zones)
    drawn, city = people(model, 100_000), model.city
    assert model.reading.jobs == jobs
    assert drawn.commute_m.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx(quartiles_m, rel=0.03)

    def image(lon, lat, weights=None):
        cells = city.grid.cells(*city.area.projection.to_metres(lon, lat))
        return city.grid.image(np.bincount(cells, weights, city.grid.side**2))

    true = pd.read_csv(folder / flows).merge(
        pd.read_csv(folder / zones)[columns], left_on="w_geocode", right_on=columns[0]
    )
    workplaces = image(drawn.work_lon, drawn.work_lat)
    assert wherewalk.emd(workplaces, city.grid.image(city.maps["jobs"].dense()), cell_m=500) < 150
    centres = image(true[columns[1]], true[columns[2]], true.S000)  # employers lie all over their zone
    assert wherewalk.emd(workplaces, centres, cell_m=500) < 175
    if flows.startswith("nyc"):
        manhattan = outline(folder / "manhattan.geojson", planar=False)
        assert 0.47 <= shapely.contains_xy(manhattan, drawn.work_lon, drawn.work_lat).mean() <= 0.55


def test_telecommuting_shortens_daily_ranges_a_little_as_in_figure_13(real_data):
    example = runpy.run_path(EXAMPLES / "where_telecommuting.py")
    for found in example["comparisons"](real_data, 2000).values():
        paired = found.scenarios[0].differences["daily_range_m"]
        assert -0.1 * paired.baseline < paired.low < paired.high < 0


def test_more_records_bring_a_model_closer_as_in_figure_10(real_data):
    with calibrating(1):  # the figure uses only the paper's methods
        found = runpy.run_path(EXAMPLES / "where_public_data.py")["comparison"](real_data, 10_000)
    errors_m = [one.errors.hourly_emd_m for one in found.synthetic]
    assert errors_m == sorted(errors_m, reverse=True)


def test_dc_workers_make_few_trips_and_leave_home_when_the_acs_says(real_data):
    folder = real_data / "census"
    model = wherewalk.census(folder / "dc_od_main_JT00_2023.csv.gz", zones=folder / "dc_xwalk.csv.gz")
    diary = wherewalk.generate(model, people=3000, days=5, start="2024-03-18", seed=1).diary.to_pandas()
    diary = diary.assign(day=diary.start.dt.day, before=diary.purpose.shift())
    trips = diary[diary.kind != "stay"]
    assert 3 <= len(trips) / 3000 / 5 <= 5

    # The last departure from home before a day's first arrival at work.
    left = trips.start.dt.hour.where(trips.before == "home").groupby([trips.user, trips.day]).ffill()
    hours = left[trips.purpose == "work"].groupby([trips.user, trips.day]).first().dropna()
    shares = 100 * hours.clip(4, 9).value_counts(normalize=True).reindex(range(4, 10), fill_value=0)
    acs = pd.read_csv(real_data / "travel/acs_commuting_2018.csv")
    by_half_hour = acs.dc[acs.label.str.contains("TIME LEAVING HOME")].to_numpy()
    wanted = np.add.reduceat(by_half_hour, [0, 1, 3, 5, 7, 9])
    assert shares.to_numpy() == pytest.approx(wanted, abs=10)


def test_dc_keeps_its_flows_between_tracts(real_data):
    drawn = people(census_fidelity.city(real_data, "DC"), 220_857)
    found = wherewalk.compare(real_data / "census/dc_od_main_JT00_2023.csv.gz", drawn.reset_index())
    tracts = found.synthetic[0].main
    assert (tracts.zones, tracts.floor) == (206, pytest.approx(0.90, abs=0.005))
    assert tracts.common_part >= 0.88


@pytest.mark.parametrize(("name", "residents"), [("DC", False), ("DC", True), ("New York", True)])
def test_given_londons_shares_modes_by_distance_are_londons(name, residents, real_data):
    gaps, _ = census_fidelity.gaps_from_london(real_data, name, residents, 10_000)
    assert len(gaps) >= 6
    assert gaps.max() <= 10


def test_given_its_own_shares_dcs_commute_takes_about_as_long_as_the_acs_says(real_data):
    commutes, acs = census_fidelity.dc_commutes(real_data, 5000)
    assert commutes.minutes.mean() == pytest.approx(acs["S0801_C01_046E"], rel=0.25)


def test_dcs_residents_meet_a_believable_number_of_people_and_sleep_at_home(real_data):
    city = census_fidelity.city(real_data, "DC", residents=True)
    diary = wherewalk.generate(city, people=450_000, days=1, start="2024-03-19", seed=1).diary
    assert 5 <= np.mean(wherewalk.contacts(diary, min_duration="15min").per_person["contacts"]) <= 30
    night = (
        diary.select(["kind", "purpose", "start_s", "end_s"]).to_pandas().query("start_s <= 10800 < end_s")
    )
    assert ((night.kind != "stay") | (night.purpose != "home")).mean() < 0.02
    baseline, telecommuting = epidemic.outbreaks(city, 20_000, 1, 0.015, 100, 2).values()
    assert (
        baseline[:, -1, epidemic.SUSCEPTIBLE].max() < telecommuting[:, -1, epidemic.SUSCEPTIBLE].min() < 0.9
    )
