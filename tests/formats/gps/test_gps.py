import gzip
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wherewalk
from wherewalk import InputError
from wherewalk.formats.traces.far import FAR_TIMES
from wherewalk.formats.write.tables import write_table

GEOD = pyproj.Geod(ellps="WGS84")
START = datetime(2024, 5, 1, 12, tzinfo=UTC)
# East for 300 m, two minutes' rest, and north for 200 m, at 30 s a sample.
PATH = [0, 100, 200, 300, 300, 300, 300, 300, 300 + 100j, 300 + 200j]
EXPECTED = [("flight", 90, 300), ("pause", 120, 0), ("flight", 60, 200)]
PLT_HEADER = (
    "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
)


def fixes(path=PATH, lon=116.4, lat=39.9, start=START, user="a"):
    at = np.array(path, complex)
    lons, lats, _ = GEOD.fwd([lon] * len(at), [lat] * len(at), 90 - np.angle(at, True), abs(at))
    times = [start + timedelta(seconds=30 * i) for i in range(len(at))]
    return pd.DataFrame({"user": user, "time": times, "lat": lats, "lon": lons})


def gpx(*segments):
    def point(row):
        return (
            f'<trkpt lat="{row.lat}" lon="{row.lon}"><ele>5</ele><time>{row.time.isoformat()}</time></trkpt>'
        )

    body = "".join(f"<trkseg>{''.join(map(point, one.itertuples()))}</trkseg>" for one in segments)
    extras = (
        '<metadata><time>2020-01-01T00:00:00Z</time></metadata><wpt lat="1" lon="1"><name>\u00e9</name></wpt>'
    )
    return (
        f'<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1">{extras}<trk>{body}</trk></gpx>'
    )


def plt(frame):
    return PLT_HEADER + "".join(
        f"{row.lat},{row.lon},0,-777,39873.25,{row.time:%Y-%m-%d,%H:%M:%S}\n" for row in frame.itertuples()
    )


CRAWDAD = "".join(
    f"  {30 * i:.7e}\t {at.real:.7e}\t  {at.imag:.7e}\t\r\n" for i, at in enumerate(map(complex, PATH))
)
FILES = {
    "a.gpx": gpx(fixes()).encode(),
    "bom.GPX": b"\xef\xbb\xbf\n" + gpx(fixes()).encode(),
    "utf16.gpx": gpx(fixes()).encode("utf-16"),
    "latin.gpx": gpx(fixes()).encode("latin-1"),
    "offset.gpx": gpx(fixes()).replace("T12:01:00+00:00", "T08:01:00.000000001-0400").encode(),
    "a.gpx.gz": gzip.compress(gpx(fixes()).encode()),
    "a.plt": plt(fixes()).replace("\n", "\r\n").encode(),
    "a.txt": CRAWDAD.replace("e+0", "e+00").encode(),
    "utf16.txt": CRAWDAD.encode("utf-16"),
    "a.csv": fixes().to_csv(index=False).encode(),
    "nobody.csv": fixes().drop(columns="user").to_csv(sep=";", decimal=",").encode(),
    "tracks.csv": b"node,t_s,x_m,y_m\n0,0,0,0\n0,90,300,0\n0,210,300,0\n0,270,300,200\n",
}


def steps(source, **options):
    table = wherewalk.flights(source, **options).table
    return [(row["kind"], row["duration_s"], round(row["length_m"])) for row in table.to_pylist()]


def saved(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_flights(tmp_path, name):
    assert steps(saved(tmp_path, name, FILES[name])) == EXPECTED


def test_frames_in_any_order_with_repeats():
    rival = fixes().iloc[[1]].assign(lon=116.41)
    frame = pd.concat([fixes(), fixes(user="007"), fixes().iloc[:2], rival]).sample(frac=1, random_state=1)
    assert steps(frame) == steps(pl.from_pandas(frame)) == 2 * EXPECTED
    result = wherewalk.flights(frame)
    assert result.table["source"].to_pylist()[::3] == ["007", "a"]
    assert result.to_dict()["reading"]["left_out"] == {
        "that repeat another row": 2,
        "at a second place at the same instant": 1,
    }


def test_places_far_apart_each_keep_true_distances():
    places = [(116.4, 39.9), (-122.3, 47.6), (179.999, -16.8), (15.6, 78.2)]
    days = [fixes(lon=lon, lat=lat, start=START + timedelta(days=i)) for i, (lon, lat) in enumerate(places)]
    assert steps(pd.concat(days)) == 4 * EXPECTED
    table = wherewalk.flights(pd.concat(days)).table
    assert np.array([table["lon"], table["lat"]]).T[::3] == pytest.approx(np.array(places))


def test_a_long_journey_is_cut_before_its_plane_distorts_it():
    result = wherewalk.flights(fixes(np.arange(300) * 7000j))
    assert result.traces == 6
    assert result.flights.values / result.study.steps.flights_s == pytest.approx(7000 / 30, rel=0.002)


def test_fixes_are_averaged_over_thirty_seconds():
    frame = fixes(np.repeat(PATH, 3) + np.tile([8j, -16j, 8j], len(PATH)))
    frame["time"] = [START + timedelta(seconds=10 * i) for i in range(len(frame))]
    assert steps(frame) == EXPECTED


@pytest.mark.parametrize(
    ("away_m", "later", "expected"),
    [
        (3, timedelta(hours=1), [("flight", 30, 100), ("pause", 3570, 0), ("flight", 30, 100)]),
        (15, timedelta(hours=1), [("flight", 30, 100), ("pause", 3540, 0), ("flight", 60, 115)]),
        (80, timedelta(hours=1), [("flight", 30, 100)] * 2),
        (3, timedelta(days=365), [("flight", 30, 100)] * 2),
    ],
)
def test_the_rule_for_gaps(away_m, later, expected):
    assert (
        steps(pd.concat([fixes([0, 100]), fixes([100 + away_m, 200 + away_m], start=START + later)]), gap=60)
        == expected
    )


def test_no_flight_crosses_from_one_gpx_segment_to_the_next(tmp_path):
    frame = fixes()
    path = saved(tmp_path, "a.gpx", gpx(frame[:2], frame[:0], frame[2:5], frame[5:]))
    assert steps(path) == [("flight", 30, 100), ("flight", 30, 100), *EXPECTED[1:]]


def test_a_wild_fix_is_left_out():
    frame = fixes()
    frame.loc[1, "lat"] = 45
    assert steps(frame) == EXPECTED
    assert wherewalk.flights(frame).reading.left_out.counts["impossibly far from their neighbours"] == 1


def test_clock_times_have_true_gaps_when_the_clocks_change():
    frame = fixes(lon=-74, lat=40.7, start=datetime(2024, 3, 10, 6, 58, tzinfo=UTC))
    frame["time"] = frame["time"].dt.tz_convert("America/New_York").dt.tz_localize(None)
    assert steps(frame) == EXPECTED
    assert steps(frame, tz="UTC") != EXPECTED


def test_the_reading_options_apply():
    frame = pd.concat([fixes(), fixes(start=START + timedelta(days=2)), fixes(lon=117, user="b")])
    assert steps(frame, since="2024-05-02") == steps(frame, bounds="116.9,39,118,41") == EXPECTED
    assert steps(frame, min_days=2) == 2 * EXPECTED
    renamed = fixes().set_axis(list("pqrs"), axis=1)
    assert steps(renamed, user_column="p", time_column=2, lat_column="r", lon_column="s") == EXPECTED
    towers = fixes().assign(tower=range(10))
    assert steps(towers[["user", "time", "tower"]], towers=towers[["tower", "lat", "lon"]]) == EXPECTED


def test_a_geolife_folder_with_labels_and_faults(tmp_path):
    saved(
        tmp_path, "Data/000/Trajectory/1.plt", plt(fixes()) + "400.1,116,0,0,0,2024-05-01,13:00:00\n39.9,11"
    )
    saved(tmp_path, "Data/000/labels.txt", "Start Time\tEnd Time\tTransportation Mode\n")
    saved(tmp_path, "Data/001/Trajectory/1.plt", plt(fixes()))
    saved(tmp_path, "Data/001/Trajectory/2.plt", PLT_HEADER)
    assert steps(tmp_path) == 2 * EXPECTED
    reading = wherewalk.flights(tmp_path).to_dict()["reading"]
    assert reading["left_out"] == {"with a position off the globe": 1, "with too few or too many fields": 1}
    assert list(reading["notes"].values()) == [1]
    assert "labels.txt" in reading["layout"]["Passed over"]


def test_two_runs_are_other_walkers_and_parts_are_one_run(tmp_path):
    for seed, name in enumerate(["a.parquet", "b.csv", "parts/"]):
        wherewalk.walk(None, f"{tmp_path}/{name}", nodes=2, duration="1h", seed=seed)
    assert wherewalk.flights(tmp_path).traces == 6


def test_generated_records_of_two_runs_are_other_walkers_and_real_files_are_one(tmp_path):
    for seed, name in enumerate(["a.parquet", "b.parquet"]):
        write_table(tmp_path / name, [pa.table(fixes(lon=116 + seed))], {"seed": seed})
    assert steps(tmp_path) == 2 * EXPECTED
    assert steps([fixes()[:5], fixes()[5:]]) == EXPECTED


def test_files_of_one_name_that_name_nobody_are_two_walkers(tmp_path):
    for lon in (116, 117):
        saved(tmp_path, f"{lon}/log.csv", fixes(lon=lon).drop(columns="user").to_csv())
    assert steps(tmp_path) == 2 * EXPECTED


def test_walkers_who_share_an_id_are_not_merged():
    crowd = pd.concat([fixes(lon=116 + i / 50).assign(beast=i) for i in range(4)]).drop(columns="user")
    with pytest.raises(InputError, match="two distant places at once"):
        wherewalk.flights(crowd)
    assert steps(crowd, user_column="beast") == 4 * EXPECTED


def test_walkers_whose_ids_differ_only_in_case_are_counted():
    two = pd.concat([fixes().assign(user=user) for user in ("ann", "Ann")])
    assert "2 differ from another only in case" in repr(wherewalk.flights(two))


def test_a_text_table_of_fixes_beside_logs_is_read(tmp_path):
    saved(tmp_path, "a.gpx", gpx(fixes()))
    saved(tmp_path, "more.txt", fixes().to_csv(sep="\t", index=False))
    saved(tmp_path, "licence.txt", "Free to use, with credit.\n")
    assert steps(tmp_path) == 2 * EXPECTED


@pytest.mark.parametrize("year", [1980, 2099])
def test_a_misdated_fix_changes_nothing_and_is_counted(year):
    frame = pd.concat([fixes(), fixes([0], start=START.replace(year=year))])
    assert steps(frame) == EXPECTED
    assert wherewalk.flights(frame).reading.left_out.counts.total() == 1


@pytest.mark.parametrize("t_s", [-2e8, 2e8])
def test_a_mistimed_waypoint_changes_nothing_and_is_counted(t_s):
    tracks = wherewalk.walk(nodes=3, duration="2h", seed=1).table.replace_schema_metadata().to_pandas()
    slipped = pd.concat([tracks, tracks.iloc[[5]].assign(t_s=t_s), tracks.iloc[[5]].assign(t_s=t_s, node=9)])
    assert steps(slipped) == steps(tracks)
    assert wherewalk.flights(slipped).to_dict()["reading"]["left_out"] == {FAR_TIMES: 2}


def test_what_would_not_fit_in_memory_is_refused_before_it_is_made(tmp_path):
    years = saved(tmp_path, "years.csv", "node,t_s,x_m,y_m\n0,0,0,0\n0,3e9,500,0\n")
    with pytest.raises(InputError, match=r"--memory 4GB; give at least 9.\dGB"):
        wherewalk.flights(years)
    bridged = fixes([0] * 1000).assign(time=pd.date_range(START, periods=1000, freq="23h"))
    with pytest.raises(InputError, match="longer --interval"):
        wherewalk.flights(bridged, interval=30, memory="500MB")
    assert wherewalk.flights(bridged, interval="1h", memory="500MB").pauses.count == 1
    with pytest.raises(InputError, match="do not fit in --memory"):
        wherewalk.flights(saved(tmp_path, "a.ns2", "$node_(0) set X_ 0\n" * 600_000), memory="500MB")


BOMB = "".join(f'<!ENTITY e{i} "{f"&e{i - 1};" * 10}">' for i in range(1, 10))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gpx", f'<!DOCTYPE gpx [<!ENTITY e0 "ha">{BOMB}]><gpx>&e9;</gpx>', "entities"),
        ("a.gpx", '<!DOCTYPE gpx [<!ENTITY e SYSTEM "other.txt">]><gpx>&e;</gpx>', "entities"),
        ("a.gpx", gpx(fixes())[:-30], "well-formed"),
        ("a.gpx", "", "well-formed"),
        ("a.gpx", "<osm/>", "not GPX"),
        ("a.gpx", "<gpx/>", "no usable track point"),
        ("a.gpx", gpx(fixes()).replace("2024", "1901"), "no readable time"),
        ("a.gpx.gz", "plain", "cannot be read"),
        ("a.txt", "0 1 2\n", "shorter than one interval"),
        ("a.csv", "user,time,lat,lon\n", "no fixes"),
        ("a.csv", "user,time,tower\n1,2024-01-01 10:00,a\n", "--towers"),
        ("a.csv", fixes().rename(columns={"lat": "lon", "lon": "lat"}).to_csv(), "swapped"),
        ("a.csv", fixes().rename(columns={"lat": "y", "lon": "x"}).to_csv(), "look like degrees"),
        ("a.csv", fixes(np.arange(200) * 50).iloc[::20].to_csv(), "--interval"),
    ],
)
def test_what_cannot_be_used_gets_a_message(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        wherewalk.flights(saved(tmp_path, name, content))


SCRAPS = [
    b"<",
    b">",
    b'"',
    b"&",
    b",",
    b"\n",
    b" ",
    b"-",
    b"e99",
    b"nan",
    b"9",
    b"\0",
    b"\xff",
    b"<trkseg>",
    b"",
]


@pytest.mark.parametrize("name", ["a.gpx", "a.plt", "a.txt"])
@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(SCRAPS) | st.binary(max_size=4)),
        max_size=4,
    )
)
def test_a_damaged_file_gives_a_result_or_a_message(tmp_path_factory, name, edits):
    content = bytearray(FILES[name])
    for where, size, scrap in edits:
        content[int(where * len(content)) : int(where * len(content)) + size] = scrap
    try:
        result = wherewalk.flights(saved(tmp_path_factory.getbasetemp(), name, bytes(content)))
    except InputError:
        return
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["traces"] >= 1
