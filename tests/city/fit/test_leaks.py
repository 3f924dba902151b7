"""What an attacker would try on a whole model, and the labels that say what may be shared."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import census_town
import numpy as np
import pandas as pd
import pytest
from city_samples import calibrating, generated, invented_frame, quick_fit

import wherewalk
from wherewalk.api.model import CityModel
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.core.privacy import Privacy

PEOPLE = 1000
# In the countryside and out at sea, 12 km or more apart.
HOMES = np.array(
    [(38 + 0.5 * np.sin(turn), -39.9 + 0.6 * np.cos(turn)) for turn in np.arange(20) * np.pi / 10]
)


def planted(homes, first_id):
    times = pd.date_range("2026-06-01", "2026-06-15", 400, tz="UTC", inclusive="left").floor("s")
    return pd.concat(
        pd.DataFrame({"user": first_id + number, "time": times, "lat": lat, "lon": lon})
        for number, (lat, lon) in enumerate(homes)
    )


@cache
def with_residents(min_people):
    """Twelve busy people who live alone, and eight busy couples."""
    records = pd.concat([invented_frame(PEOPLE), planted(HOMES, 10**6), planted(HOMES[:8], 10**7)])
    return quick_fit(records, min_people=min_people, tz="UTC")


def homes_m(model):
    return np.column_stack(model.city.area.projection.to_metres(*HOMES.T[::-1]))


def standing_out(model, name):
    """How many planted homes have a cell that holds a twentieth of a person or more."""
    weights = Surfaces(model.city).dense(name)
    return (weights[model.city.grid.cells(*homes_m(model).T.copy())] > weights.sum() / PEOPLE / 20).sum()


@pytest.mark.parametrize("name", ["homes", "visits"])
def test_planted_residents_show_in_an_unprotected_model_and_not_in_a_default_one(name):
    assert standing_out(with_residents(1), name) == len(HOMES)
    assert standing_out(with_residents(10), name) == 0


@pytest.mark.parametrize("method", ["routine", "where3"])
def test_a_couple_is_no_hot_spot(method):
    def share_near(model):
        records = generated(model, method, 4000, 3)
        xy_m = np.column_stack(model.city.area.projection.to_metres(records.lon, records.lat))
        return (np.linalg.norm(xy_m[:, None] - homes_m(model)[:8], axis=2) < 1000).any(axis=1).mean()

    assert share_near(with_residents(10)) < 2 / PEOPLE < share_near(with_residents(1))


def test_the_membership_test_does_little_better_than_chance_on_a_default_model():
    with calibrating(1):
        found = wherewalk.compare(
            invented_frame(2 * PEOPLE, 7), holdout=True, people=2000, tz="UTC", cell="1km"
        )
    printed = found.to_dict()
    assert printed["holdout"]["membership"]["everyone"]["auc"] < 0.6
    assert printed["synthetic"][0]["membership"]["everyone"]["auc"] < 0.6


@pytest.mark.parametrize(("min_people", "level"), [(1, "personal"), (10, "differential")])
def test_a_private_fit_of_synthetic_records_is_no_safer_than_their_model(min_people, level):
    records = wherewalk.generate(with_residents(min_people), people=600, days=3, seed=1)
    refitted = quick_fit(records, min_people=10, epsilon=7, cell="4km").city.privacy
    assert (refitted.level, refitted.epsilon) == (level, 8 if min_people > 1 else None)


def test_a_flow_table_is_public_only_if_it_is_lodes_or_said_to_be():
    flows, zones = census_town.flows()[:50], census_town.zones()
    lodes = flows.rename(columns={"origin": "h_geocode", "destination": "w_geocode", "count": "S000"})
    models = (wherewalk.census(flows, zones=zones), wherewalk.census(lodes, zones=zones), census_town.town())
    assert [model.city.privacy.level for model in models] == ["personal", "public", "public"]


@pytest.mark.parametrize(("epsilon", "safe"), [(20, True), (21, False)])
def test_a_huge_epsilon_is_not_safe_to_share(epsilon, safe):
    model = CityModel(replace(with_residents(10).city, privacy=Privacy("differential", epsilon=epsilon)))
    assert model.to_dict()["safe_to_share"] == safe == ("NOT SAFE" not in str(model))


def test_the_statement_gives_the_total_of_earlier_releases(cli, tmp_path):
    first = with_residents(10)
    second = CityModel(replace(first.city, first_day=first.city.first_day + 7))
    for name, model in (("first", first), ("second", second)):
        model.save(tmp_path / f"{name}.ww")
    shown = cli(
        "info",
        tmp_path / "second.ww",
        "--earlier",
        tmp_path / "first.ww",
        "--report",
        tmp_path / "page.html",
        "--json",
    )
    assert 8 * 2**0.5 < shown["total_privacy"]["epsilon"] < 12.5
    assert f"epsilon {shown['total_privacy']['epsilon']:.3g}" in (tmp_path / "page.html").read_text(
        encoding="utf-8"
    )
    assert wherewalk.info(first, earlier=[first]).to_dict()["total_privacy"]["epsilon"] == 8
    pooled = Path(__file__).parents[2] / "models" / "city-1.ww"
    assert "together they have no guarantee" in " ".join(str(wherewalk.info(first, earlier=[pooled])).split())
