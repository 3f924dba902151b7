import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from record_samples import read, rows_of

import wherewalk
from wherewalk.core.executor import Executor
from wherewalk.formats.records import buckets
from wherewalk.formats.records.dates import FAR_DATES, is_live, near_dates
from wherewalk.formats.records.read import read_records

START = 19_730  # 2024-01-08


def records_on(days, people=200, seed=1):
    rng = np.random.default_rng(seed)
    time = pa.array(np.asarray(days) * 86_400 + rng.integers(0, 86_400, len(days)), pa.timestamp("s"))
    x_m, y_m = rng.integers(0, 5000, (2, len(days)))
    return pa.table({"user": rng.integers(0, people, len(days)), "time": time, "x_m": x_m, "y_m": y_m})


WEEK = records_on(START + np.arange(14_000) % 7)
STRAYS = {
    "months early": START - np.linspace(2, 200, 14).astype(int),
    "every day before": START - np.arange(2, 100),
    "1970": [3] * 12,
    "2099": [47_200],
    "a tenth in another era": [10_957] * 1500,
}


@pytest.mark.parametrize("kind", STRAYS)
def test_far_dates_are_left_out_and_counted(kind):
    strays = records_on(STRAYS[kind], people=400, seed=2)
    records = read([WEEK, strays])
    assert records.reading.left_out[FAR_DATES] == pytest.approx(len(strays), abs=2)  # some may be repeats
    assert rows_of(records) == rows_of(read(WEEK))
    assert records.reading.people == 200


def test_dates_that_the_user_gives_are_kept_and_a_private_fit_keeps_all():
    source = [WEEK, records_on([3, 47_200], seed=2)]
    assert read(source, since="1970-01-01").reading.days[[0, -1]].tolist() == [3, START + 6]
    with Executor() as executor:
        assert (
            FAR_DATES
            not in read_records(
                source, {}, executor, locate=lambda east, north, _: (east[0], north[0])
            ).reading.left_out
        )


def test_far_dates_leave_parts_on_disk_and_do_not_count_as_days_seen(monkeypatch):
    monkeypatch.setattr(buckets, "_BUCKET_ROWS", 3000)
    visitor = records_on([START, 3]).set_column(0, "user", [[999, 999]])
    with Executor() as executor:
        executor.memory_bytes = 0
        records = read_records([WEEK, visitor], {"min_days": 2}, executor)
        assert rows_of(records) == rows_of(read(WEEK))


def test_one_misdated_row_does_not_change_what_is_delivered():
    plain, misdated = (
        wherewalk.route(source, messages=50, seed=1, cell="100m").table
        for source in (WEEK[:2000], [WEEK[:2000], records_on([47_200])])
    )
    assert plain.equals(misdated)


@pytest.mark.parametrize(
    ("days", "people"),
    [
        ([*range(10), *range(200, 203)], [100] * 13),  # two spells
        (list(range(14)), [2, *[100] * 11, 3, 1]),  # a partial first day, and a quiet last weekend
        (list(range(0, 3000, 45)), [1] * 67),  # one person, seldom seen
        (list(range(400)), [50] * 100 + [1] * 300),  # one of them goes on alone
        (list(range(0, 60, 2)), [1000] * 20 + [512 >> n for n in range(10)]),  # they leave one by one
    ],
)
def test_real_calendars_keep_their_dates(days, people):
    days, people = np.array(days), np.array(people)
    assert near_dates(days, people, 10 * people) == (days[0], days[-1])


@given(st.dictionaries(st.integers(0, 1800), st.integers(1, 10**4), min_size=1))
def test_within_five_years_under_a_hundredth_of_the_records_on_each_side_is_far(counts):
    days, records = np.array(sorted(counts.items())).T
    first, last = near_dates(days, records // 5 + 1, records)
    assert max(records[days < first].sum(), records[days > last].sum()) < 0.01 * records.sum()


def test_many_nearly_empty_days_do_not_pass_for_the_usual_day():
    assert is_live(np.array([1000] * 7 + [2] * 300)).sum() == 7
