"""One more person can stop the reading with an error, but never changes how anyone else is read."""

import json
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from record_samples import HEADER, ROWS, read, read_privately, rows_of, save, table, text

from wherewalk.core.errors import InputError
from wherewalk.core.privacy import PERSONAL, PUBLIC
from wherewalk.formats.tables import delimited
from wherewalk.formats.write.tables import read_back, with_metadata, write_table

PLANAR = ("user", "time", "x_m", "y_m")
PUBLIC_CHOICES = {"bounds": "-10,-10,9000,9000", "tz": "Europe/Paris"}
NOON = "2024-01-09 12:00:00"


def others(folder, rows, header=PLANAR, mark=",", **options):
    """What is read of everyone but the guest, or None if reading stops."""
    with suppress(InputError):
        records = read_privately(save(folder, text(rows, header, mark)), **PUBLIC_CHOICES, **options)
        return [row for row in rows_of(records) if "guest" not in row[0]]


def check_neighbours(folder, rows, guest, **layout):
    outcomes = [others(folder, some, **layout) for some in (rows, guest + rows, rows + guest)]
    outcomes = [outcome for outcome in outcomes if outcome is not None]
    assert all(outcome == outcomes[0] for outcome in outcomes)
    return outcomes


def test_a_guest_does_not_split_people_whose_ids_were_saved_as_floats(tmp_path):
    floats = save(tmp_path, text([("7.0", NOON, 5, 5), ("guest", NOON, 5, 5)], PLANAR), "a.csv")
    whole = save(tmp_path, text([("7", "2024-01-09 13:00", 5, 5)], PLANAR), "b.csv")
    assert [row[0] for row in rows_of(read([floats, whole]))] == ["7", "7", "guest"]


QUICK_TIMES = [
    f"2024-01-09{mark}{clock}{offset}"
    for mark, clock in [("T", "12"), (" ", "12"), ("T", "12:30"), (" ", "12:30:15"), ("T", "12:30:15.999999")]
    for offset in ("", "Z", "+03", "-0330", "+05:45")
] + ["2024-01-09", "1704801600", "1704801600123", "1.7048016e9", "20240109123015", "202401091230"]


@pytest.mark.parametrize("time", QUICK_TIMES)
def test_an_odd_time_sends_others_the_slow_way_to_the_same_result(tmp_path, time):
    outcomes = check_neighbours(tmp_path, [("a", time, 5, 5)], [("guest", "n/a", 5, 5)])
    assert [len(outcome) for outcome in outcomes] == [1, 1, 1]


@pytest.mark.parametrize("date", ["01.02.2024", "01 02 2024", "01/02/2024", "1. 2. 2024"])
@pytest.mark.parametrize("apart", [False, True])
def test_a_guest_does_not_swap_day_and_month(tmp_path, date, apart):
    rows, guest = [("a", "", f"{date} 09:00", 5, 5)], [("guest", "01/13/2024", "01/13/2024 09:00", 5, 5)]
    header = ("user", "date" if apart else "note", *PLANAR[1:])
    assert check_neighbours(tmp_path, rows, guest, header=header)


@pytest.mark.parametrize("mark", "\t;")
@pytest.mark.parametrize("chunk", [30, 1 << 20])
@pytest.mark.parametrize("own", [["1.234"], ["1,234"], ["1.234", "7.5"], ["1,234", "7,5"], ["1.234", "7,5"]])
def test_a_guest_does_not_turn_fractions_into_thousands(tmp_path, monkeypatch, mark, chunk, own):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", chunk)
    rows = [(f"p{i}", NOON, x, 5) for i, x in enumerate(own)]
    for x in ("5,5", "5.5", "n/a"):
        check_neighbours(tmp_path, rows, [("guest", NOON, x, 5)], mark=mark)


def test_the_whole_column_settles_what_one_batch_cannot(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 5)
    rows = others(tmp_path, [("a", NOON, "1.234", 5), ("b", NOON, "7,5", 5)], mark=";")
    assert [row[2] for row in rows] == [1234, 7.5]


def test_a_busy_guest_does_not_decide_how_many_fields_a_row_has(tmp_path):
    rows = [("a", NOON, 5, 5), ("b", NOON, 5, 5, ""), ("c", NOON, 5, 5, 5), ("d", NOON, 5, 5, "", "")]
    for ending in [(), ("",)]:
        outcomes = check_neighbours(tmp_path, rows, [("guest", NOON, 5, 5, *ending)] * 60)
        assert [[row[0] for row in outcome] for outcome in outcomes] == [["a", "b", "d"]] * 3


IDS = st.sampled_from(["7", "7.0", "007", "-7.0", " 7", "a b", 'a"b', '"a"', '"a', "'=1"])
TIMES = st.sampled_from([NOON, "2024-01-09T13", "13/01/2024 09:00", "02.01.2024 09:00", "1704801600", ""])
NUMBERS = st.sampled_from(["5", "5.5", "1.234", "1,234", "1.234,5", '"6"', '"6', '6"', "", "1e3"])
CELLS = st.tuples(TIMES, NUMBERS, NUMBERS) | st.lists(TIMES | NUMBERS, max_size=5)


@settings(max_examples=100)
@example([("7", NOON, "5", '"6')], [[NOON, NOON, NOON, '6"']], 1, ";")
@given(
    st.lists(st.tuples(IDS, TIMES, NUMBERS, NUMBERS), min_size=1, max_size=4),
    st.lists(CELLS, min_size=1, max_size=2),
    st.integers(0, 4),
    st.sampled_from("\t;"),
)
def test_any_rows_of_a_guest_among_any_others(tmp_path_factory, rows, guest, at, mark):
    folder = tmp_path_factory.getbasetemp()
    rows = [(f"sound{i}", NOON, 5, 5) for i in range(6)] + rows
    joined = rows[: 6 + at] + [("guest", *cells) for cells in guest] + rows[6 + at :]
    alone, together = others(folder, rows, mark=mark), others(folder, joined, mark=mark)
    assert alone is None or together is None or alone == together


def kept_of_others(folder, content, name="calls.csv", **options):
    with suppress(InputError):
        records = read_privately(save(folder, content, name), **PUBLIC_CHOICES, **options)
        return [row for row in rows_of(records) if "guest" not in row[0]]


def test_a_guests_byte_does_not_respell_the_others(tmp_path):
    own = text([("Zoë", NOON, 5, 5)], PLANAR).encode()
    joined = own + f"guest\xe9,{NOON},5,5\n".encode("cp1252")
    assert kept_of_others(tmp_path, joined) is None
    assert kept_of_others(tmp_path, joined, encoding="utf-8") == kept_of_others(tmp_path, own) != []


def test_a_guests_keys_do_not_choose_the_columns_of_json(tmp_path):
    own = json.dumps({"device": "a", "time": NOON, "x_m": 5, "y_m": 5}) + "\n"
    assert kept_of_others(tmp_path, own, "a.jsonl")
    assert (
        kept_of_others(tmp_path, own + 9 * own.replace('"device": "a"', '"user": "guest"'), "a.jsonl") is None
    )


def test_a_guests_first_rows_do_not_say_whether_times_are_counted(tmp_path):
    header, own = ("node", *PLANAR[1:]), [("a", 3600, 5, 5)]
    alone = kept_of_others(tmp_path, text(own, header))
    assert (
        kept_of_others(tmp_path, text([("guest", "2001-01-02 10:00", 5, 5)] * 60 + own, header))
        == alone
        != []
    )


BY_POSITION = {"user_column": 1, "time_column": 2, "x_column": 3, "y_column": 4}
GUEST_ROWS = [
    ("guest", NOON, 5, 5),
    ("guest", NOON, 5, 5, 5),
    ("guest", "time", "y_m", "x_m", "user", "tower"),
]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(GUEST_ROWS), st.sampled_from(",;\t"), st.sampled_from([1, 60])), max_size=2
    ),
    st.sampled_from([None, PLANAR]),
    st.booleans(),
)
def test_a_guest_does_not_choose_the_header_delimiter_or_width(tmp_path_factory, lines, header, first):
    folder, options = tmp_path_factory.getbasetemp(), {} if header else BY_POSITION
    own = text([("a", NOON, 5, 7), ("b", NOON, 6, 8)], None)
    guest = "".join(text([row] * count, None, mark) for row, mark, count in lines)
    alone = kept_of_others(folder, text([], header) + own, **options)
    together = kept_of_others(folder, text([], header) + (guest + own if first else own + guest), **options)
    assert len(alone) == 2
    assert together in (None, alone)


def test_real_rows_do_not_inherit_the_label_of_a_table_they_are_added_to(tmp_path):
    about = {"privacy": PUBLIC.to_dict()}
    write_table(path := tmp_path / "ours.parquet", [table(ROWS[:9]), table(ROWS[9:])], about)
    real = table([("real", *ROWS[1][1:])], HEADER)
    for ours in (path, read_back(path), with_metadata(table(), about)):
        assert read(ours).privacy == PUBLIC
    for ours in (pq.read_table(path), read_back(path)):
        pq.write_table(mixed := pa.concat_tables([ours, real]), tmp_path / "mixed.parquet")
        assert read(mixed).privacy == read(tmp_path / "mixed.parquet").privacy == PERSONAL
