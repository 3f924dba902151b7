from io import StringIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyproj import Geod
from scipy.spatial.distance import pdist
from townsfolk import commuters

from wherewalk import measure

OFFICE, FLAT = (34.05, -118.25), (34.15, -118.45)


@pytest.fixture
def angelenos(tmp_path):
    """At the office at 22:00 UTC and at home at 07:30 UTC, and three people with one record."""
    rows = [
        f"007,2024-03-0{day}T{time}Z,{lat},{lon}"
        for day in (5, 6, 7)
        for time, (lat, lon) in (("07:30:00", FLAT), ("22:00:00", OFFICE))
    ]
    rows += [f"{user},2024-03-05T20:00:00Z,34.1,-118.3" for user in ("NA", "7", "a1")]
    (path := tmp_path / "la.csv").write_text("\n".join(["user,time,lat,lon", *rows]))
    return path


def test_home_is_where_the_local_night_is_spent(angelenos):
    people = {row["user"]: row for row in pa.table(measure(angelenos)).to_pylist()}
    assert list(people) == ["007", "7", "NA", "a1"]
    commuter = people["007"]
    found = [commuter[f"{place}_{axis}"] for place in ("home", "work") for axis in ("lat", "lon")]
    assert found == pytest.approx([*FLAT, *OFFICE], abs=1e-6)
    commute_m = Geod(ellps="WGS84").inv(*FLAT[::-1], *OFFICE[::-1])[2]
    assert [commuter["commute_m"], commuter["gyration_m"]] == pytest.approx([commute_m, commute_m / 2], 1e-4)
    lone = people["NA"]
    assert (lone["work_lat"], lone["commute_m"], lone["mean_jump_m"], lone["daily_range_m"]) == (
        None,
        None,
        None,
        0,
    )


def test_the_columns_agree_with_pandas():
    records = commuters(30)
    people = measure(records).table.to_pandas()
    by_user, by_day = records.groupby("user"), records.groupby(["user", records.time.dt.date])[["x_m", "y_m"]]
    ranges = by_day.apply(lambda day: pdist(day).max(initial=0)).groupby("user")
    jumps = np.hypot(*by_day.diff().to_numpy().T)
    jumps = pd.Series(jumps).groupby(records.user)
    expected = {
        "records": by_user.size(),
        "gyration_m": np.sqrt(by_user.x_m.var(ddof=0) + by_user.y_m.var(ddof=0)),
        "daily_range_m": ranges.median(),
        "longest_range_m": ranges.max(),
        "active_days": ranges.size(),
        "mean_jump_m": jumps.mean(),
        "longest_jump_m": jumps.max(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(people[name], values, atol=0.02, err_msg=name)


def test_row_order_and_threads_change_nothing():
    records = commuters(50).astype({"user": str})
    table = measure(records, threads=1).table
    assert table.equals(measure(records.sample(frac=1, random_state=1), threads=2).table)
    assert table["user"].to_pylist() == list(map(str, range(50)))


@pytest.mark.parametrize("prefix", ["", "p"])
def test_a_table_too_large_for_memory_is_sorted_in_pieces(prefix, monkeypatch, tmp_path):
    records = commuters(120, each=10).assign(user=lambda table: prefix + table.user.astype(str))
    whole = measure(records)
    monkeypatch.setattr("wherewalk.people.table._ROW_BYTES", 100_000_000)
    monkeypatch.setattr("wherewalk.formats.records.buckets._BUCKET_ROWS", 200)
    streamed = measure(records, tmp_path / "people.parquet")
    assert streamed.table.to_pylist() == whole.table.to_pylist()
    assert (streamed.with_work, streamed.medians_m) == (whole.with_work, whole.medians_m)
    assert whole.table["user"].to_pylist() == sorted(set(records.user), key=str if prefix else int)


def test_the_command_says_that_it_wrote_personal_data(cli, angelenos, tmp_path):
    assert "personal data" in cli("measure", angelenos, "-o", output := tmp_path / "people.csv").stdout
    assert pd.read_csv(StringIO(output.read_text()), dtype=str).user.iloc[0] == "007"
    facts = cli("measure", angelenos, "--json")
    assert (facts["people"], facts["with_work"], facts["privacy"]["level"]) == (4, 1, "personal")
    assert "replace the input" in cli("measure", angelenos, "-o", angelenos, status=2).stderr


def test_the_plot_counts_everybody(angelenos):
    commutes, radii, _ = measure(angelenos).plot().axes
    assert [sum(bar.get_height() for bar in axes.patches) for axes in (commutes, radii)] == [1, 4]
