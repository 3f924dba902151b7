"""Records meet the right row of the tower table."""

from datetime import datetime

import pytest
from record_samples import outcome, read, table

from wherewalk import InputError
from wherewalk.formats.movement.towers import OUT_OF_SERVICE, UNKNOWN_TOWER

NORTH, SOUTH = (48.9, 2.3), (48.8, 2.4)


def calls(header, *towers):
    rows = [("a", datetime(2024, 1, 9 + day, 0, 30), *tower) for day, tower in enumerate(towers)]
    return table(rows, ("user", "time", *header))


def towers(header, *rows):
    return table([(*row[:-1], *row[-1]) for row in rows], (*header, "lat", "lon"))


def places(source, **options):
    rows, left_out = outcome(source, **options)
    return [row[2:] for row in rows], left_out


@pytest.mark.parametrize(
    ("named", "right", "wrong"),
    [
        ("location_id", "id", "site_id"),
        ("location_id", "id", "cell_id"),
        ("cell_id", "id", "site_id"),
        ("site_id", "site_id", "id"),
        ("cell_id", "cell", "id"),
        ("caller_antenna", "antenna_id", "tower_id"),
    ],
)
def test_the_column_of_ids_is_the_one_that_the_records_name(named, right, wrong):
    cells = towers((wrong, right), (2, 1, NORTH), (1, 2, SOUTH))
    assert places(calls([named], [1]), towers=cells) == ([NORTH], {})
    assert places(calls([named], [1]), towers=cells, tower_id_column=wrong) == ([SOUTH], {})


def test_two_columns_that_could_each_be_it_need_the_option():
    with pytest.raises(InputError, match="--tower-id-column"):
        read(calls(["tower"], [1]), towers=towers(("id", "site_id"), (2, 1, NORTH)))


OPENCELLID = towers(
    ("radio", "mcc", "net", "area", "cell"),
    ("GSM", 208, 1, 100, 7, NORTH),
    ("GSM", 208, 1, 200, 7, SOUTH),
    ("GSM", 208, 2, 200, 7, NORTH),
)


def test_a_cell_is_told_by_its_area_and_network():
    source = calls(("mnc", "lac", "ci"), ("01", 100, 7), ("01", 200, 7), ("02", 200, 7), ("01", 300, 7))
    assert places(source, towers=OPENCELLID) == ([NORTH, SOUTH, NORTH], {UNKNOWN_TOWER: 1})


def test_columns_of_other_names_are_listed_as_the_message_says():
    source = calls(("op", "region", "cell"), (1, 100, 7), (1, 200, 7))
    with pytest.raises(InputError, match=r"'net', 'area' may tell them apart.*--tower-id-column"):
        read(source, towers=OPENCELLID)
    listed = {"tower_column": "op,region,cell", "tower_id_column": "net,area,cell"}
    assert places(source, towers=OPENCELLID, **listed) == ([NORTH, SOUTH], {})


def test_an_lte_cell_is_told_by_its_base_station():
    cells = towers(("enodeb_id", "cell_id"), (1, 7, NORTH), (2, 8, SOUTH))
    assert places(calls(("eNB", "cell_id"), (1, 7), (2, 7)), towers=cells) == ([NORTH], {UNKNOWN_TOWER: 1})


def test_the_advice_for_cells_that_are_numbered_within_a_site_works():
    source = calls(("site", "cell_id"), (1, 7), (2, 7))
    cells = towers(("site", "cell_id"), (1, 7, NORTH), (2, 7, SOUTH))
    with pytest.raises(InputError, match="--tower-column site,cell --tower-id-column site,cell"):
        read(source, towers=cells)
    listed = dict.fromkeys(("tower_column", "tower_id_column"), "site,cell_id")
    assert places(source, towers=cells, **listed) == ([NORTH, SOUTH], {})


def test_an_area_that_the_tower_table_lacks_is_not_ignored():
    source, cells = calls(("lac", "cell_id"), (100, 7), (200, 7)), towers(["cell_id"], (7, NORTH))
    with pytest.raises(InputError, match="in several 'lac'"):
        read(source, towers=cells)
    assert places(source, towers=cells, tower_column="cell_id") == ([NORTH, NORTH], {})


def test_a_tower_that_moved_is_where_it_was_on_the_local_day():
    cells = towers(
        ("cell_id", "date_of_first_service", "date_of_last_service"),
        ("A", "2024-01-12", "9999-12-31", SOUTH),
        ("A", None, "2024-01-10", NORTH),
        ("B", "2025-01-01", None, NORTH),
    )
    source = calls(["cell_id"], "A", "A", "A", "A", "B")
    assert places(source, towers=cells) == ([NORTH, NORTH, SOUTH, NORTH], {OUT_OF_SERVICE: 1})
    assert read(source, towers=cells).towers.ids.to_pylist() == ["A@1970-01-01", "A@2024-01-12", "B"]
