import gzip
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from census_town import ring, write_polygons
from hypothesis import given
from hypothesis import strategies as st

from wherewalk import InputError
from wherewalk.core.executor import Executor
from wherewalk.formats.census import lodes
from wherewalk.formats.census.flows import OTHER_STATE, UNKNOWN_HOME, UNKNOWN_WORK, read_flows
from wherewalk.formats.census.zones import read_zones
from wherewalk.formats.geojson import read_features
from wherewalk.formats.tables.table import TableOptions

A, B, C = "090010101011000", "090010102011000", "360610001001000"
HEADER = "w_geocode,h_geocode,S000,SA01,createdate\n"
CROSSWALK = "tabblk2020,st,ctyname,trct,blklatdd,blklondd\n"
FILES = {
    "/ct/od/ct_od_main_JT01_2023.csv.gz": f"{HEADER}{A},{B},5,1,20240101\n",
    "/ct/od/ct_od_aux_JT01_2023.csv.gz": f"{HEADER}{A},{C},2,1,20240101\n",
    "/ct/ct_xwalk.csv.gz": f'{CROSSWALK}{A},09,"W, CT",1,41.02,-73.62\n{B},09,"W, CT",2,41.03,-73.61\n',
    "/ny/od/ny_od_main_JT01_2023.csv.gz": f"{HEADER}{C},{C},7,1,20240101\n",
    "/ny/od/ny_od_aux_JT01_2023.csv.gz": f"{HEADER}{C},{B},3,1,20240101\n",
    "/ny/ny_xwalk.csv.gz": f'{CROSSWALK}{C},36,"New York, NY",3,40.75,-73.99\n',
}


def centres(*ids):
    return {"zone": list(ids), "lat": [40.0 + i for i in range(len(ids))], "lon": [5.0] * len(ids)}


def read(flows, zones, **chosen):
    options = TableOptions(overrides=chosen)
    places = read_zones(zones, options)
    with Executor(1) as executor:
        found, losses = read_flows(flows, places, options, executor)
    ids, counts = places.ids.to_pylist(), Counter()
    for home, workplace, count in zip(found.home, found.work, found.count, strict=True):
        counts[ids[home], ids[workplace]] += count
    return counts, losses


@pytest.fixture
def write(tmp_path):
    def file(text, name="flows.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return file


@given(
    st.lists(
        st.tuples(*[st.sampled_from(["7", "007", "NA", "é", "gone"])] * 2, st.integers(1, 9)), max_size=20
    )
)
def test_every_job_is_kept_or_counted(rows):
    rows += [("7", "007", 9)] * 20
    table = dict(zip(("origin", "destination", "count"), map(list, zip(*rows, strict=True)), strict=True))
    counts, losses = read(table, centres("7", "007", "NA", "é"))
    expected = Counter()
    for home, work, count in rows:
        expected[UNKNOWN_HOME if home == "gone" else UNKNOWN_WORK if work == "gone" else (home, work)] += (
            count
        )
    assert counts + Counter(losses.jobs) == expected


@pytest.mark.parametrize(
    ("in_flows", "in_zones"),
    [
        (slice(1, 15), slice(15)),
        (slice(15), slice(1, 15)),
        (slice(1, 15), slice(11)),
        (slice(15), slice(1, 11)),
    ],
)
def test_codes_that_lost_a_zero_are_matched_and_blocks_find_their_tracts(in_flows, in_zones, write):
    path = write(f"{HEADER}{A[in_flows]},{B[in_flows]},5,1,2\n{A},{C},2,1,2\n{A},{C},1,1,2\n")
    counts, losses = read(path, centres(A[in_zones], B[in_zones]))
    assert (counts, losses.jobs) == ({(B[in_zones], A[in_zones]): 5}, {OTHER_STATE: 3})


def test_a_spreadsheets_table_with_columns_named_by_option(write):
    path = write(
        "\ufeffPendler 2021\n\nWohnort;Arbeitsort;Anzahl\na;b;1.234,5\nb;a;2\nb;b;3\n;;\na;a;-4\na;a;*\n"
    )
    counts, losses = read(path, centres("a", "b"), origin="Wohnort", destination="Arbeitsort", count=3)
    assert counts == {("a", "b"): 1234.5, ("b", "a"): 2, ("b", "b"): 3}
    assert losses.rows.counts == {"with no count": 1, "with a negative or impossible count": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}9.001E+13,{B},5,1,2\n", "row 2.*spreadsheet has rounded"),
        ("origin,destination,count\nx,y,1\n", f"origin is 'x', but its ids look like '{A}'"),
        ("origin,destination\nx,y\n", "no count column.*--count-column"),
        ("origin,destination,count\n", "no commuters"),
        (f"origin,destination,count\n{A},{B},0\n", "no commuters"),
        (f"origin,destination,count\n{A},{B},many\n", "count is 'many'"),
    ],
)
def test_unusable_flows_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        read(write(text), centres(A, B))


def test_two_years_of_one_state_are_refused(write):
    paths = [write(HEADER, f"ct_od_main_JT01_{year}.csv") for year in (2020, 2021)]
    with pytest.raises(InputError, match="same jobs twice"):
        read(paths, centres(A))


def test_features_that_share_an_id_are_one_zone(tmp_path):
    parts = [
        ({"name": "x", "id": 1.0}, [ring(0, 0, 9, 9)]),
        ({"id": 1}, [ring(50, 0, 59, 9)]),
        ({}, [ring(0, 0, 1, 1)]),
    ]
    zones = read_zones(write_polygons(tmp_path / "zones.geojson", parts), TableOptions())
    assert (zones.ids.to_pylist(), len(zones.outlines[0].geoms), zones.left_out.counts) == (
        ["1"],
        2,
        {"with no id": 1},
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("z.csv", "zone,lat,lon\na,1,2\na,3,4\n", "'a' two positions"),
        ("z.csv", "zone,lat,lon\na,139,35\n", "swapped"),
        ("z.csv", "zone,x,y\na,13.9,35.1\n", "look like degrees"),
        ("z.csv", "zone,area\na,1\n", "no lat column"),
        ("z.geojson", '{"type": "FeatureCollection", "features": [', "cannot be read as GeoJSON"),
        ("z.geojson", "[]", "cannot be read as GeoJSON"),
        ("z.geojson", '{"type": "FeatureCollection", "features": []}', "no shape"),
        (
            "z.geojson",
            '{"type": "Feature", "id": 1, "geometry": {"type": "Point", "coordinates": [500000, 4100000]}}',
            "EPSG:4326",
        ),
        ("z.geojson", '{"type": "Point", "coordinates": [5, 41]}', "--zone-column"),
        ("z.shp", "", "convert it"),
    ],
)
def test_unusable_zones_are_refused(name, text, message, write):
    with pytest.raises(InputError, match=message):
        read_zones(write(text, name), TableOptions())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_geojson_ids_keep_their_spelling(encoding, tmp_path):
    text = '{"id": "Zürich", "properties": {"a": "北京"}, "type": "Feature", "geometry": %s}'
    (path := tmp_path / "z.json").write_text(text % '{"type": "Point", "coordinates": [8, 47]}', encoding)
    assert read_zones(path, TableOptions()).ids.to_pylist() == ["Zürich"]


@pytest.mark.parametrize(
    ("crs", "in_degrees"),
    [("urn:ogc:def:crs:OGC:1.3:CRS84", True), ("EPSG:4269", True), ("urn:ogc:def:crs:EPSG::27700", False)],
)
def test_geojson_is_used_only_as_its_crs_allows(crs, in_degrees, tmp_path):
    named = {"type": "name", "properties": {"name": crs}}
    (path := tmp_path / "z.json").write_text(
        json.dumps({"type": "Point", "coordinates": [8, 47], "crs": named})
    )
    assert read_features(path, planar=not in_degrees).shapes[0].x == 8
    with pytest.raises(InputError, match="crs"):
        read_features(path, planar=in_degrees)


class Bureau(BaseHTTPRequestHandler):
    """Serves ``FILES``. Each of the server's ``faults`` spoils one answer."""

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path not in FILES:
            return self.send_error(404)
        fault = self.server.faults.pop() if self.server.faults else None
        body = (
            b"<html>Down for maintenance</html>"
            if fault == "page"
            else gzip.compress(FILES[self.path].encode())
        )
        self.send_response({"busy": 503, "slow down": 429}.get(fault, 200))
        if fault == "slow down":
            self.send_header("Retry-After", "3")
        if fault != "cut, with no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[:30] if fault and fault.startswith("cut") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def bureau(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Bureau) as server:
        server.asked, server.faults, server.waits_s = [], [], []
        monkeypatch.setattr(lodes, "sleep", server.waits_s.append)
        monkeypatch.setenv("WHEREWALK_LODES_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("WHEREWALK_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_states_are_downloaded_once_and_joined(bureau, cli, tmp_path):
    for _ in range(2):
        made = cli("census", "--state", "NY", "--state", "ct", "-o", tmp_path / "city.ww", "--json")
        assert (made["reading"]["jobs"], made["reading"]["jobs_left_out"]) == (17, {})
        assert sorted(bureau.asked) == sorted(FILES)


def test_one_state_counts_the_commuters_from_others(bureau, cli, tmp_path):
    shown = cli("census", "--state", "ct", "-o", tmp_path / "city.ww").stdout
    assert f"2 jobs {OTHER_STATE}" in shown


def test_a_main_file_alone_is_said_to_lack_commuters_from_other_states(cli, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name.rpartition("/")[2].removesuffix(".gz")).write_text(content)
    options = ["--zones", tmp_path / "ct_xwalk.csv", "-o", tmp_path / "city.ww"]
    shown = cli("census", tmp_path / "ct_od_main_JT01_2023.csv", *options).stdout
    assert "commute into CT from other states" in shown
    assert not re.search("Left out +nothing", shown)
    assert lodes.without_aux(tmp_path.glob("??_od_*")) == []


def test_a_missing_year_is_explained(bureau, cli, tmp_path):
    failed = cli("census", "--state", "mi", "--year", 2022, "-o", tmp_path / "city.ww", status=2)
    assert "no primary jobs for MI in 2022; it is known to have 2002 to 2021" in failed.stderr


@pytest.mark.parametrize("fault", ["cut", "cut, with no length", "page", "busy", "slow down"])
def test_a_broken_download_is_tried_again_and_never_kept(fault, bureau, tmp_path):
    bureau.faults += [fault] * 5
    with pytest.raises(InputError, match=r"cannot download.*Nothing of it was kept"):
        lodes.download("ct")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert bureau.waits_s == ([3, 3, 4, 8] if fault == "slow down" else [1, 2, 4, 8])
    bureau.faults += [fault] * 2
    assert (
        gzip.decompress(lodes.download("ct").flows[1].read_bytes()).decode()
        == FILES["/ct/od/ct_od_aux_JT01_2023.csv.gz"]
    )


@pytest.mark.parametrize(
    "options", [{"states": "new york"}, {"states": ""}, {"year": 23}, {"jobs": "JT9"}, {"address": "lodes"}]
)
def test_bad_requests_are_refused_before_any_download(options, bureau):
    with pytest.raises(InputError, match=r"^--"):
        lodes.download(**{"states": "ct"} | options)
    assert not bureau.asked
