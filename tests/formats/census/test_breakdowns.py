"""Each job is counted once, whatever the shape of the table."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from record_samples import save

from wherewalk import InputError
from wherewalk.core.executor import Executor
from wherewalk.formats.census.flows import read_flows
from wherewalk.formats.census.zones import read_zones
from wherewalk.formats.tables.table import TableOptions

ZONES = read_zones({"zone": ["1", "2", "B"], "lat": [48.8, 48.9, 49], "lon": [2.3] * 3}, TableOptions())
EXPECTED = {(0, 1): 500, (1, 0): 30}


def jobs(source, where=(), **overrides):
    with Executor(1) as executor:
        flows, losses = read_flows(source, ZONES, TableOptions(overrides=overrides), executor, where)
    assert not losses.jobs
    found = {}
    for pair, count in zip(zip(flows.home, flows.work, strict=True), flows.count, strict=True):
        found[pair] = found.get(pair, 0) + count
    return found


def broken_down(name, **counts):
    rows = (f"1,2,{value[1:]},{one}\n2,1,{value[1:]},{other}\n" for value, (one, other) in counts.items())
    return f"origin,destination,{name},count\n{''.join(rows)}"


@pytest.mark.parametrize(
    "content",
    [
        "zone,1,2,B\n1,0,500,\n2,30,0,0\n",
        "Commuters\n\n;2;1;Total\n1;500;;500\n2;0;30;30\nTotal;500;30;530\n",
        "from,B,2,1\n1,0,500,0\n2,0,0,30\n",
        "Home area,Work area,All people\n1,2,500\n2,1,30\n",
        "origin,destination,count\n1,2,500\n2,1,30\n1,Total,500\nAll zones,Total,530\n",
        broken_down("mode", _car=(300, 20), _bus=(150, 5), _foot=(50, 5)),
        broken_down("year", _2021=(500, 30)),
    ],
)
def test_shapes_of_one_table(tmp_path, content):
    assert jobs(save(tmp_path, content)) == EXPECTED


def test_a_header_of_unknown_names_is_no_row_and_is_split_at_its_commas(tmp_path):
    path = save(tmp_path, "Place of home,Place of work,Number of jobs\n1,2,500\n2,1,30\n")
    assert jobs(path, origin=1, destination=2, count=3) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        broken_down("year", _2011=(400, 9), _2021=(500, 30)),
        broken_down("TIME_PERIOD", _a=(400, 9), _b=(500, 30)),
        broken_down("Sex of worker", _Men=(200, 9), _Total=(500, 30)),
        broken_down("age", _0=(500, 30), _1=(200, 10), _2=(301, 20)),
    ],
)
def test_periods_and_totals_stop_the_reading_with_advice_that_works(tmp_path, content):
    with pytest.raises(InputError, match="--where") as refusal:
        jobs(path := save(tmp_path, content))
    assert jobs(path, [re.search(r"--where '?([^',]+)", str(refusal.value))[1]]) == EXPECTED
    assert jobs(path, [re.search(r"--where '([^']+\*)'", str(refusal.value))[1]])[0, 1] > 500


@pytest.mark.parametrize(
    ("name", "message"), [("od_{}.csv", "different years"), ("year={}/od.csv", "--where")]
)
def test_years_in_the_names_of_files(tmp_path, name, message):
    for year in (2011, 2021):
        save(tmp_path, "origin,destination,count\n1,2,500\n2,1,30\n", name.format(year))
    with pytest.raises(InputError, match=message):
        jobs(tmp_path)
    if message == "--where":
        assert jobs(tmp_path, ["year=2011"]) == EXPECTED


def test_few_rows_that_hold_most_jobs_are_not_lost(tmp_path):
    with pytest.raises(InputError, match="90% of the jobs"):
        jobs(save(tmp_path, "origin,destination,count\n1,2,5\n2,1,5\n1,9,90\n"))


def test_zones_as_geoparquet_on_a_map(tmp_path):
    onto_map = pyproj.Transformer.from_crs(4326, 2154, always_xy=True).transform
    square = shapely.Point(onto_map(2.3, 48.8)).buffer(500, cap_style="square")
    about = {"primary_column": "geometry", "columns": {"geometry": {"crs": pyproj.CRS(2154).to_json_dict()}}}
    zones = pa.table({"zone": [7], "geometry": [square.wkb]}, metadata={"geo": json.dumps(about)})
    pq.write_table(zones, tmp_path / "zones.parquet")
    found = read_zones(tmp_path / "zones.parquet", TableOptions())
    assert (found.east[0], found.north[0]) == pytest.approx((2.3, 48.8))
    assert pyproj.Geod(ellps="WGS84").geometry_area_perimeter(found.outlines[0])[1] == pytest.approx(
        4000, 1e-3
    )
