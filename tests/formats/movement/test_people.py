"""Rows, calls, trips and days are never taken for people unasked."""

import re
import zipfile
from uuid import UUID

import pyarrow as pa
import pytest
from record_samples import CLEAN, HEADER, PEOPLE, ROWS, outcome, read, read_privately, save, table, text

import wherewalk
from wherewalk import InputError

PLACED = HEADER[1:]


def people(source, **options):
    return sorted({row[0] for row in outcome(source, **options)[0]})


def one_file_each(folder, name="{}.csv", header=PLACED, mark=",", more=()):
    for person in PEOPLE:
        rows = [(*row[1:], *more) for row in ROWS if row[0] == person]
        save(folder, text(rows, header, mark), name.format(person))
    return folder


@pytest.mark.parametrize("name", ["vehicle_id", "TAXI_ID", "device", "participant"])
def test_a_row_number_loses_to_a_column_that_names_people(name):
    numbered = table([(i, *row) for i, row in enumerate(ROWS)], ("id", name, *PLACED))
    assert outcome(numbered) == (CLEAN, {})
    assert read(numbered).reading.layout["Person"] == repr(name)


@pytest.mark.parametrize(
    ("header", "ids", "message"),
    [
        (("id", "note"), range(30), "seems to number the rows"),
        (("id", "note"), [i // 2 for i in range(30)], "seems to number the rows or the calls"),
        (("id", "bus_no"), [i % 3 for i in range(30)], "could each be the user"),
        (("trip_id", "note"), [i // 9 for i in range(30)], "no user column"),
        (("traj_id", "note"), [i // 9 for i in range(30)], "no user column"),
    ],
)
def test_ids_that_may_not_be_people_stop_the_reading_until_one_is_named(tmp_path, header, ids, message):
    for day in ("a.csv", "b.csv"):  # the numbers begin again in each file
        save(tmp_path, text([(i, *row) for i, row in zip(ids, ROWS, strict=True)], (*header, *PLACED)), day)
    with pytest.raises(InputError, match=message):
        read(tmp_path)
    assert people(tmp_path, user_column=header[1]) == sorted(PEOPLE)


def test_people_are_named_after_their_files_also_within_a_zip(tmp_path):
    folder = one_file_each(tmp_path / "in", header=(*PLACED, "Speed (km/h)"), more=[3])
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, f"in/{file.name}")
        archive.writestr("__MACOSX/in/._7.csv", b"\0\5")
    assert outcome(folder) == outcome(tmp_path / "in.zip") == (CLEAN, {})


@pytest.mark.parametrize("missing", ["NULL", r"\N", "#N/A"])
def test_a_mark_for_a_missing_value_is_no_person(tmp_path, missing):
    path = save(tmp_path, text([*ROWS, (missing, *ROWS[0][1:])]))
    assert outcome(path) == (CLEAN, {"with no user": 1})


def test_a_private_fit_asks_about_an_id_beside_a_column_of_any_unknown_name():
    trips = table([(i // 5, *row) for i, row in enumerate(ROWS)], ("id", "who", *PLACED))
    with pytest.raises(InputError, match="'id' and 'who' could each be the user"):
        read_privately(trips)
    assert read_privately(trips, user_column="who").reading.people == len(PEOPLE)
    assert read_privately(trips.rename_columns(["id", "speed", *PLACED])).reading.people == 6


def test_a_private_fit_asks_whether_a_file_is_a_person(tmp_path):
    with pytest.raises(InputError, match="--user-column file"):
        read_privately(one_file_each(tmp_path))
    assert read_privately(tmp_path, user_column="file").reading.people == len(PEOPLE)


@pytest.mark.parametrize(
    "name", ["{}/log.csv", "{0}/2024-01-09 {0}.csv", "{0}/June12 {0}.csv", "{0}/9.1.2024 {0}.csv"]
)
def test_files_that_are_named_like_days_or_alike_are_no_people(tmp_path, name):
    with pytest.raises(InputError, match="--user-column folder"):
        read(one_file_each(tmp_path, name))
    assert outcome(tmp_path, user_column="folder") == (CLEAN, {})


def test_a_column_that_may_name_people_is_not_passed_over_for_the_file(tmp_path):
    with pytest.raises(InputError, match="no user column"):
        read(one_file_each(tmp_path, header=(*PLACED, "beast"), more=["x"]))


def test_a_geolife_user_is_a_folder_of_many_trajectories(tmp_path):
    for user, day in [("000", 9), ("000", 10), ("001", 9)]:
        rows = "".join(f"39.9,116.4{i},0,9,0,2024-01-{day:02},03:0{i}:00\n" for i in range(3))
        save(tmp_path, "Geolife\nWGS 84\nFeet\n3\n0,2\n0\n" + rows, f"{user}/Trajectory/202401{day:02}.plt")
    save(tmp_path, "Start Time\tEnd Time\tTransportation Mode\n", "000/labels.txt")
    assert people(tmp_path) == ["000", "001"]
    assert outcome(tmp_path)[0][0][1].hour == 11  # in Beijing
    assert read_privately(tmp_path).reading.people == 2


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids(kind):
    ids = {person: UUID(int=2**127 + i) for i, person in enumerate(PEOPLE)}
    source = table().set_column(0, "user", pa.array([ids[row[0]].bytes for row in ROWS], kind))
    assert people(source) == sorted(map(str, ids.values()))


def test_ids_that_differ_only_in_case_are_counted():
    rows = [(name, *ROWS[1][1:]) for name in ("9f", "9F", "b")]
    assert "2 differ" in read(table(rows)).reading.layout["Ids"]
    assert "Ids" not in read(table()).reading.layout


PUBLISHED = {
    "T-Drive": ("{user},{time},{lon},{lat}", 116.4, 39.9),
    "Gowalla": ("{user}\t{time:%Y-%m-%dT%H:%M:%SZ}\t{lat}\t{lon}\t2284{user}", -97.7, 30.2),
    "Cabspotting": ("{lat} {lon} {flag} {epoch}", -122.4, 37.75),
    "numbered rows": ("{row};{user};{time:%d.%m.%Y};{time:%H:%M};{lat};{lon}", -3.7, 40.4),
    "PostGIS": ("{user},{time},SRID=4326;POINT({lon} {lat})", -87.6, 41.9),
}


@pytest.mark.parametrize("layout", PUBLISHED)
def test_the_advice_for_files_with_no_header_works_when_followed(tmp_path, layout):
    line, lon, lat = PUBLISHED[layout]
    for user in (11, 12):
        cells = [
            {"user": user, "time": time, "row": i, "flag": i % 2, "epoch": 1_704_800_000 + 60 * i}
            for i, (_, time, *_) in enumerate(ROWS[:9])
        ]
        save(tmp_path, "".join(line.format(lon=lon, lat=lat, **one) + "\n" for one in cells), f"{user}.txt")
    with pytest.raises(InputError, match="has no header") as refusal:
        wherewalk.measure(tmp_path)
    typed = {f"{key}_column": to for key, to in re.findall(r"--(\w+)-column (\w+)", str(refusal.value))}
    assert "or else" not in str(refusal.value)
    rows, _ = outcome(tmp_path, **typed)
    assert {(row[0], *row[2:]) for row in rows} == {("11", lat, lon), ("12", lat, lon)}
