"""Slips that a hurried user makes cost no data and get a message."""

import pyarrow as pa
import pytest
from pyarrow import csv

import wherewalk
from wherewalk import InputError
from wherewalk.city import demo as invented

RECORDS = pa.concat_tables(invented.invented_records(40, 3, seed=4))


@pytest.mark.parametrize("command", ["fit", "measure", "tracks"])
def test_a_pattern_after_the_output_flag_does_not_cost_its_first_file(cli, tmp_path, command):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        csv.write_csv(RECORDS, file)
    before = files[0].read_bytes()
    assert "name missing" in cli(command, "-o", *files, status=2).output
    assert files[0].read_bytes() == before


def test_a_model_or_a_report_is_not_given_a_tables_name(tmp_path):
    with pytest.raises(InputError, match="not a name for a model"):
        wherewalk.fit(RECORDS, tmp_path / "records.csv")
    with pytest.raises(InputError, match="not a name for a report"):
        wherewalk.compare(RECORDS, RECORDS, report=tmp_path / "records.parquet")
    with pytest.raises(InputError, match="for an output"):
        wherewalk.fit(RECORDS, RECORDS)


def test_real_records_given_as_synthetic_are_called_a_copy():
    assert any("copy of the real records" in text for text in wherewalk.compare(RECORDS, RECORDS).warnings)


@pytest.mark.parametrize(("zone", "doubted"), [("Asia/Tokyo", True), ("Atlantic/Azores", False)])
def test_a_zone_from_the_other_side_of_the_world_is_doubted(zone, doubted):
    assert ("CHECK IT" in str(wherewalk.measure(RECORDS, tz=zone))) == doubted


def test_tower_ids_that_lost_their_zeros_are_recognised():
    records = pa.table(
        {"user": [1, 1], "time": ["2024-01-01 10:00", "2024-01-01 11:00"], "tower": ["007"] * 2}
    )
    with pytest.raises(InputError, match="leading zeros"):
        wherewalk.measure(records, towers=pa.table({"tower": [7], "lat": [48.0], "lon": [2.0]}))
