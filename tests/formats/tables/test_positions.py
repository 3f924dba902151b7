"""The same positions, however they are written."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from record_samples import CLEAN, ROWS, outcome, read, save, table, text

import wherewalk
from wherewalk import InputError


def written(spell, *names):
    return table([(user, time, *spell(lon, lat)) for user, time, lat, lon in ROWS], ("user", "time", *names))


def onto(crs):
    return pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform


MERCATOR, LAMBERT = onto(3857), onto(2154)
WAYS = {
    "WKT": (lambda *at: [shapely.Point(at).wkt], ["geom"], {}),
    "WKT with a height": (lambda *at: [shapely.Point(*at, 35).wkt], ["location"], {}),
    "EWKT": (lambda *at: [f"SRID=2154;{shapely.Point(LAMBERT(*at)).wkt}"], ["geom"], {}),
    "WKT on a map": (lambda *at: [shapely.Point(LAMBERT(*at)).wkt], ["wkt"], {"crs": "EPSG:2154"}),
    "WKT the wrong way round": (
        lambda lon, lat: [f"POINT({lat} {lon})"],
        ["geom"],
        {"point_order": "lat,lon"},
    ),
    "hexadecimal WKB": (lambda *at: [shapely.Point(at).wkb_hex], ["the_geom"], {}),
    "a pair that its heading orders": (lambda lon, lat: [f"({lat}, {lon})"], ["LatLng"], {}),
    "a pair": (lambda lon, lat: [f"[{lon},{lat}]"], ["where"], {"point_column": 3, "point_order": "lon,lat"}),
    "Web Mercator": (MERCATOR, ["x", "y"], {"crs": 3857}),
    "kilometres on a map": (lambda *at: [m / 1000 for m in LAMBERT(*at)], ["x_km", "y_km"], {"crs": 2154}),
    "degrees called x and y": (lambda *at: at, ["x", "y"], {"crs": "EPSG:4326"}),
    "whole numbers": (lambda *at: [round(one * 1e7) for one in at], ["longitudeE7", "latitudeE7"], {}),
}


@pytest.mark.parametrize("way", WAYS)
def test_ways_to_write_a_position(way):
    spell, names, options = WAYS[way]
    assert outcome(written(spell, *names), **options) == (CLEAN, {})


def test_geoparquet_and_geojson_carry_their_own_system(tmp_path):
    about = {"primary_column": "g", "columns": {"g": {"crs": pyproj.CRS(2154).to_json_dict()}}}
    points = written(lambda *at: [shapely.Point(LAMBERT(*at)).wkb], "g")
    pq.write_table(points.replace_schema_metadata({"geo": json.dumps(about)}), tmp_path / "no_ending")
    features = [
        {
            "properties": {"user": user, "time": str(time)},
            "geometry": {"type": "Point", "coordinates": MERCATOR(lon, lat)},
        }
        for user, time, lat, lon in ROWS
    ]
    crs = {"properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    geojson = save(
        tmp_path, json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}), "a.json"
    )
    assert outcome(tmp_path) == outcome(geojson) == (CLEAN, {})


@pytest.mark.parametrize(
    ("north", "east"),
    [("N/S", "E/W"), ("N/S Indicator", "E/W Indicator"), ("lat_direction", "longitude_direction")],
)
def test_columns_of_hemispheres_are_used(tmp_path, north, east):
    rows = [("a", ROWS[1][1], 34.6, "S", 58.4, "W")]
    path = save(tmp_path, text(rows, ("user", "time", "LATITUDE", north, "LONGITUDE", east)))
    assert outcome(path)[0][0][2:] == (-34.6, -58.4)


@pytest.mark.parametrize(
    ("spell", "names", "message"),
    [
        (lambda lon, lat: MERCATOR(lon - 90, lat), ["x", "y"], "--crs EPSG:3857"),
        (MERCATOR, ["x", "y"], "--crs EPSG:3857"),  # in Paris, these numbers would do for UTM too
        (lambda *at: at, ["x", "y"], "--crs EPSG:4326"),
        (lambda *at: ["4\u00b08'N", "2\u00b03'E"], ["lat", "lon"], "with no position"),
        (lambda *at: [round(one * 1e6) for one in at], ["lon", "lat"], "call them lat_e6"),
        (lambda lon, lat: [round(lon * 100), round(lat * 10)], ["x", "y"], "--xy-unit 500m"),
        (lambda *at: [*LAMBERT(*at), 2154], ["x", "y", "epsg"], "'epsg' says what x and y mean"),
        (lambda lon, lat: [f"{lat},{lon}"], ["location"], "--point-order lat,lon"),
        (lambda *at: [shapely.Point(LAMBERT(*at)).wkt], ["geom"], "give its --crs"),
        (lambda *at: [shapely.LineString([at, (2, 48)]).wkt], ["geom"], "holds a LineString"),
        (lambda *at: ["at home"], ["location"], "no lat column"),
    ],
)
def test_what_could_be_misread_stops_the_reading(spell, names, message):
    with pytest.raises(InputError, match=message):
        read(written(spell, *names))


def test_utm_that_would_lie_at_sea_as_web_mercator_needs_no_option():
    chicago = written(lambda *at: [447_000, 4_636_000], "x", "y")
    assert {row[2:] for row in outcome(chicago)[0]} == {(447_000, 4_636_000)}


def test_a_grid_of_days_slots_and_cells_is_read_as_the_message_says(cli, tmp_path):
    path = save(tmp_path, "uid,d,t,x,y\n1,0,12,88,115\n1,6,47,100,100\n")
    advice = cli("measure", path, status=2).stderr.partition("such as")[2].split()
    found = cli("measure", path, *advice, "--json")["read"]
    assert (found["first_date"], found["last_date"]) == ("2024-01-01", "2024-01-07")
    assert found["bounds"] == [44_000, 50_000, 50_000, 57_500]


def test_tracks_in_degrees_are_projected_and_a_small_field_is_not_taken_for_them():
    def passing(west, east, north, *names):
        columns = [[0, 0, 1, 1], [0, 600, 0, 600], [west, east, east, west], [north] * 4]
        return pa.table(columns, ["node", "t", *names])

    with pytest.raises(InputError, match="look like degrees"):
        wherewalk.contacts(passing(-87.7, -87.6, 41.9, "x", "y"))
    speed_m_s = pyproj.Geod(ellps="WGS84").inv(-87.7, 41.9, -87.6, 41.9)[2] / 600
    for names, options in [(["lon", "lat"], {}), (["x", "y"], {"crs": "EPSG:4326"})]:
        found = wherewalk.contacts(passing(-87.7, -87.6, 41.9, *names), range=100, **options)
        assert found.durations.values_s == pytest.approx([100 / speed_m_s], rel=1e-3)
    assert wherewalk.contacts(passing(0.5, 60.5, 9, "x", "y"), range=10).durations.values_s == pytest.approx(
        [100]
    )
