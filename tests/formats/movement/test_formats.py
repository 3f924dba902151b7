"""Whatever holds movement is read by every command that can use it, and whatever we export we read."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from network_twins import rows_of
from record_samples import CALLS, CLEAN, HEADER, ROWS, TOWERS, outcome, read, save, table

import wherewalk
from wherewalk import InputError

# Node 0 walks 45 m east, waits, and goes north. Node 1 stands at (50, 0).
SAMPLES = [
    (t, node, *at)
    for t, own in [(0, (0, 0)), (10, (45, 0)), (20, (45, 0)), (30, (45, 60))]
    for node, at in [(0, own), (1, (50, 0))]
]
MEETING = [("0", "1", 80 / 9, 20 + 75**0.5 / 6)]
SCENES = {
    "a.tcl": "# setdest\n$node_(0) set X_ 0.0\n$node_(0) set Y_ 0.0\n$node_(0) set Z_ 0\n$god_ set-dist 0 1 "
    "2\n"
    '$ns_ at 0.0 "$node_(0) setdest 90.0 0.0 4.5"\n$ns_ at 10 "$node_(0) setdest 0 0 0"\n'
    '$ns_ at 20.0 "$node_(0) setdest 45.0 60.0 6.0";\r\n$node_(1) set X_ 5e1\n$node_(1) set Y_ 0.0\n',
    "a.movements": "0 0 0 10 45 0 20 45 0 30 45 60\n0 50 0\n",
    "b.movements": "#3D\n0 0 0 1 10 45 0 1 20 45 0 1 30 45 60 1\n0 50 0 1 5 50 0 1\n",
    "one.txt": "0 30 0 100 0 100\n" + "".join("{} {} {} {}\n".format(*row) for row in SAMPLES),
    "fcd.xml": '<?xml version="1.0"?>\n<!-- by SUMO -->\n<fcd-export>'
    + "".join(
        '<timestep time="{}"><vehicle id="{}" x="{}" y="{}"/></timestep>'.format(*row) for row in SAMPLES
    )
    + '<timestep time="30"><vehicle id="late" x="45" y="0"/></timestep></fcd-export>',
    "fcd.csv": "timestep_time;vehicle_id;vehicle_x;vehicle_y\n"
    + "".join("{};{};{};{}\n".format(*row) for row in SAMPLES),
    "ms.csv": "Time (ms),user,x_km,y_km\n"
    + "".join(f"{t * 1000},{n},{x / 1000},{y / 1000}\n" for t, n, x, y in SAMPLES),
}


def met(source, **options):
    found = wherewalk.contacts(source, **options).table
    return sorted((str(a), str(b), *times) for a, b, *times in rows_of(found))


def alike(found, expected, within_s=1e-6):
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    np.testing.assert_allclose([row[2:] for row in found], [row[2:] for row in expected], 0, within_s)


@pytest.mark.parametrize("name", SCENES)
def test_one_scene_in_every_format(tmp_path, name):
    path = save(tmp_path, SCENES[name], name)
    alike(met(path, range=10), MEETING)
    alike(met(wherewalk.tracks(path), range=10), MEETING)
    assert wherewalk.flights(path, interval=10).flights.values.tolist() == [45, 60]
    assert {"0", "1"} <= {str(row[0]) for row in outcome(path, time_origin="2024-01-09")[0]}


@pytest.mark.parametrize("header", ["", "who when east north\n"])
@pytest.mark.parametrize("options", [{}, {"time_format": "epoch"}])
def test_columns_by_position_with_small_times_are_tracks(tmp_path, header, options):
    path = save(tmp_path, header + "".join(f"{n} {t} {x} {y}\n" for t, n, x, y in SAMPLES))
    result = wherewalk.contacts(
        path, range=10, user_column=1, time_column=2, x_column=3, y_column=4, **options
    )
    assert (result.to_dict()["span_s"], result.to_dict()["input"]["left_out"]) == ([0, 30], {})


def test_crawdad_traces_are_nodes_named_after_their_files(tmp_path):
    for node in (0, 1):
        lines = [f" {t:.4e}\t {x:.4e}\t {y:.4e}\n" for t, n, x, y in SAMPLES if n == node]
        save(tmp_path, "".join(lines), f"{node}.txt")
    alike(met(tmp_path, range=10), MEETING)
    assert "no --time-origin was given" in wherewalk.measure(tmp_path).reading.layout["Time"]


@pytest.mark.parametrize(
    ("day", "message"), [("d", "--date-column 2"), ("run", "second place at the same time")]
)
def test_times_that_begin_again_are_not_one_run(day, message):
    rows = [(1, number, slot, 1000 + number, slot) for number in range(3) for slot in range(9)]
    with pytest.raises(InputError, match=message):
        met(table(rows, ("uid", day, "t", "x", "y")))


def test_a_spreadsheets_row_of_totals_is_no_node():
    tracks = table(
        [*((t, str(node), x, y) for t, node, x, y in SAMPLES), (120, "Total", 50, 0)],
        ("t_s", "node", "x", "y"),
    )
    alike(met(tracks, range=10), MEETING)


def test_records_with_seconds_beside_their_dates_keep_their_dates():
    assert outcome(table().append_column("t_s", pa.array(range(len(ROWS))))) == (CLEAN, {})


def test_options_for_a_table_leave_a_log_beside_it_alone(tmp_path):
    points = "".join(
        f'<trkpt lat="48.8{i}" lon="2.3"><time>2024-01-09T10:0{i}:00Z</time></trkpt>' for i in range(3)
    )
    save(tmp_path, f"<gpx><trk>{points}</trk></gpx>", "a.gpx")
    save(tmp_path, "b,24-01-09 1000,48.8,2.3\nb,24-01-09 1001,48.81,2.3\n", "b.csv")
    columns = {"user_column": 1, "time_column": 2, "lat_column": 3, "lon_column": 4}
    assert wherewalk.flights(tmp_path, time_format="%y-%m-%d %H%M", **columns).reading.points == 5


def test_portos_trips_have_a_fix_every_fifteen_seconds(tmp_path):
    lines = ['"1","7","1372636858","[[-8.61,41.14],[-8.62,41.15]]"', '"2","7","1372637000","[]"']
    rows, left_out = outcome(
        save(tmp_path, "\n".join(['"TRIP_ID","TAXI_ID","TIMESTAMP","POLYLINE"', *lines, ""]))
    )
    assert [(user, f"{time:%H:%M:%S}", lat) for user, time, lat, _ in rows] == [
        ("7", "01:00:58", 41.14),
        ("7", "01:01:13", 41.15),
    ]
    assert left_out == {"with no position": 1}


def test_json_lines_with_a_broken_one(tmp_path):
    lines = [json.dumps(dict(zip(HEADER, row, strict=True)), default=str) for row in ROWS]
    path = save(tmp_path, "\n".join([*lines, "", lines[0][:-9]]), "a.jsonl")
    assert outcome(path) == (CLEAN, {"that are no JSON object": 1})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Records.json", '{\n "locations": [\n {"latitudeE7": 1}]}', r"jq -c '.\"locations\"\[\]'"),
        ("a.json", '[{"user": 1}]', r"jq -c '.\[\]'"),
        ("a.xml", '<?xml version="1.0"?>\n<TrainingCenterDatabase>', "is TCX.*gpsbabel"),
        ("a.kml", "<kml>", "is KML.*ogr2ogr"),
        ("a.gpkg", b"SQLite format 3\0\x81", "is a GeoPackage.*ogr2ogr"),
        ("a.tar.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\3\3\0\0\0\0\0\0\0\0\0", "unpack it"),
        ("a.tcl", '$ns_ at 5 "$node_(0) set X_ 9"\n', "timed jump"),
        ("a.movements", "0 0 0 10 45\n", "may be cut off"),
        ("a.csv", "a,b,start,end\n1,2,3,4\n", "holds contacts"),
        ("a.csv", "origin,destination,count\n1,2,3\n", "`census`"),
    ],
    ids=range(10),
)
def test_what_is_not_read_is_named_with_a_way_out(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, content, name))


WAYPOINT = st.tuples(st.integers(0, 60), st.integers(-40, 40), st.integers(-40, 40))


@settings(max_examples=8)
@pytest.mark.parametrize("to", ["ns2", "bonnmotion", "one", "geojson"])
@given(
    st.lists(
        st.lists(WAYPOINT, min_size=1, max_size=4, unique_by=lambda one: one[0]), min_size=2, max_size=4
    ),
    st.sampled_from([0, 500, 1.7e9]),
)
def test_exported_tracks_give_the_same_contacts(tmp_path_factory, to, paths, start_s):
    rows = [(f"=n{9 + node}", start_s + t, x, y) for node, path in enumerate(paths) for t, x, y in path]
    tracks = table(rows, ("node", "t_s", "x_m", "y_m"))
    output = tmp_path_factory.mktemp("export") / "out"
    wherewalk.export(tracks, output, to=to, origin="8,47", range=25.3)
    alike(met(output, range=25.3), met(tracks, range=25.3), 0.05 if to in ("one", "geojson") else 1e-4)
    if to == "one":
        alike(met(output), met(tracks, range=25.3, hold=True))


def test_the_ones_events_route_as_their_source_did(tmp_path):
    walk = wherewalk.walk(nodes=12, duration="1h", area=900, seed=1)
    found = wherewalk.contacts(walk, range=60)
    wherewalk.export(found, tmp_path, to="one", messages=40, seed=2)
    direct = wherewalk.route(found, messages=40, seed=2)
    again = wherewalk.route(tmp_path, messages=tmp_path / "messages.txt")
    assert 0 < direct.delivery_share < 1
    assert again.table["delivered_s"] == direct.table["delivered_s"]
    assert again.experiment.frame.privacy.level == "public"
    with (tmp_path / "contacts.txt").open("a") as file:
        file.write("3000 CONN 0 1 up\n")
    assert wherewalk.route(tmp_path).experiment.frame.privacy.level == "personal"


def test_the_ones_messages_come_back_with_their_time_to_live(tmp_path):
    found = table([("p", "q", 0, 10), ("p", "q", 500, 510)], ("a", "b", "start_s", "end_s"))
    sent = table([("p", "q", 20, 60), ("p", "q", 445, 60)], ("source", "destination", "created_s", "ttl_s"))
    wherewalk.export(found, tmp_path, to="one", messages=sent)
    again = wherewalk.route(tmp_path, messages=tmp_path / "messages.txt")
    assert again.table["delivered_s"].to_pylist() == [None, 500]


@pytest.mark.parametrize("to", ["bandicoot", "flowkit", "geojson"])
def test_exported_records_are_the_same_records(tmp_path, to):
    names = {"a1": "../Ann", "NA": "people"}
    calls = table([(names.get(user, user), *rest) for user, *rest in CALLS], ("user", "time", "tower"))
    towers = table([(name, *at) for name, at in TOWERS.items()], ("tower", "lat", "lon"))
    wherewalk.export(calls, tmp_path / "out", to=to, towers=towers)
    assert outcome(tmp_path / "out") == outcome(calls, towers=towers)


@pytest.mark.parametrize("header", [HEADER, ("user", "time", "y_m", "x_m")])
def test_our_tracks_and_diaries_go_back_to_their_own_times_and_places(tmp_path, header):
    scale = 1 if "lat" in header else 100_000
    source = table([(user, time, lat * scale, lon * scale) for user, time, lat, lon in ROWS], header)
    made = wherewalk.tracks(source, tmp_path / "tracks.csv", stays=tmp_path / "diary.csv")
    for name in ("tracks.csv", "diary.csv"):
        alike(met(tmp_path / name, range=900), met(made, range=900), 0.1)
        rows, left_out = outcome(tmp_path / name)
        assert left_out == {}
        assert {row[2:] for row in rows} == {row[2:] for row in outcome(source)[0]}
        assert rows[0][1] == ROWS[0][1]


def test_a_diary_is_known_however_its_headings_are_typed():
    names = ["User", " Kind", "Start S", "END_S", "X (m)", "Y (m)", "To X (m)", "To Y (m)", "Distance (m)"]
    rows = [("a", "trip", 0, 600, 0, 0, 1000, 0, 1000), ("b", "trip", 0, 600, 1000, 0, 0, 0, 1000)]
    assert wherewalk.contacts(table(rows, names), range=500).table["start_s"].to_pylist() == [150]


def test_records_that_were_tracks_keep_the_name_of_their_run():
    run = table().replace_schema_metadata({"wherewalk": json.dumps({"synthetic": True, "seed": 1})})
    assert read(wherewalk.tracks(run)).run == read(run).run != read(wherewalk.tracks(table())).run
