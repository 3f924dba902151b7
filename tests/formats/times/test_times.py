from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from record_samples import CLEAN, HEADER, ROWS, in_utc, outcome, read, rows_of, save, table, text

from wherewalk.core.errors import InputError
from wherewalk.formats.times.read import UNREADABLE

APART = ("user", "date", "time", "lat", "lon")


def spelled(spell, rows=ROWS):
    spell = spell if callable(spell) else spell.format
    return [(user, spell(time), lat, lon) for user, time, lat, lon in rows]


def at(*times, place=(48.8566, 2.3522)):
    return table([("a", time, *place) for time in times])


def epoch(time):
    return int(in_utc(time).timestamp())


SPELLINGS = [
    "{:%Y-%m-%dT%H:%M:%S}",
    "{:%Y-%m-%d %H:%M:%S}.999",
    "{:%Y-%m-%d %H:%M:%S},123456789",
    "{:%Y-%m-%dT%H:%M:%S}+01:00",
    "{:%Y-%m-%d %H:%M:%S} +0100",
    "{:%Y-%m-%d %H:%M:%S} Europe/Paris",
    "{:%Y-%m-%d %I:%M:%S %p}",
    "{:%Y/%m/%d %H:%M:%S}",
    "{0:%Y}年{0:%m}月{0:%d}日 {0:%H:%M:%S}",
    "{:%d/%m/%Y %H:%M:%S}",
    "{:%d/%m/%y %H:%M:%S}",
    "{:%d.%m.%Y %H.%M.%S}",
    "{:%m/%d/%Y %I:%M:%S %p}",
    "{0.month}/{0.day}/{0:%y, %I:%M:%S}\u202f{0:%p}",
    "{:%d-%b-%y %I.%M.%S.000000 %p}",
    "{:%B %d, %Y %H:%M:%S}",
    "{:%a, %d %b %Y %H:%M:%S} +0100",
    "{:%d/%m/%Y %I:%M:%S %p} GMT+1",
    lambda time: f"{in_utc(time) - timedelta(hours=3.5):%d-%m-%Y %H:%M:%S}-03:30",
    "{:%Y%m%d%H%M%S}",
    "{:%Y%m%dT%H%M%S}",
    lambda time: f"{in_utc(time):%Y-%m-%dT%H:%M:%S}Z",
    lambda time: f"{in_utc(time):%Y-%m-%d %H:%M:%S} UTC",
    lambda time: f"{in_utc(time):%a %b %d %H:%M:%S +0000 %Y}",
    lambda time: f"{in_utc(time):%Y-%m-%dT%H:%M:%S}Z" if time.second % 2 else str(time),
    lambda time: f"{time + timedelta(hours=8)} Asia/Tokyo" if time.second % 2 else str(time),
    lambda time: str(time).removesuffix(" 00:00:00"),
    lambda time: f"{time:%d/%m/%Y %H:%M:%S}".removesuffix(" 00:00:00"),
]
NUMBERS = [
    epoch,
    lambda time: epoch(time) + 0.75,
    lambda time: epoch(time) * 10**3,
    lambda time: epoch(time) * 10**6,
    lambda time: epoch(time) * 10**9,
    lambda time: epoch(time) * 1000 ** (time.second % 2),
    lambda time: int(f"{time:%Y%m%d%H%M%S}"),
]


@pytest.mark.parametrize("spell", SPELLINGS + NUMBERS, ids=lambda spell: str(spelled(spell)[1][1]))
def test_spellings_of_time(tmp_path, spell):
    assert outcome(save(tmp_path, text(spelled(spell), mark="\t"))) == (CLEAN, {})


@pytest.mark.parametrize("spell", NUMBERS)
def test_typed_numbers(spell):
    assert outcome(table(spelled(spell))) == (CLEAN, {})


@pytest.mark.parametrize(
    "split",
    [
        lambda t: (t.date(), t.time()),
        lambda t: (datetime(t.year, t.month, t.day), t - datetime(t.year, t.month, t.day)),
        lambda t: (f"{t:%d/%m/%Y}", f"{t:%I:%M:%S %p}"),
        lambda t: (int(f"{t:%Y%m%d}"), int(f"{t:%H%M%S}")),
        lambda t: (f"{t:%Y%m%d}", str(int(f"{t:%H%M%S}"))),
        lambda t: (t.date(), epoch(t)),
        lambda t: (t.strftime("%A"), str(t)),
    ],
)
def test_date_and_time_in_two_columns(split):
    assert outcome(table([(user, *split(time), *place) for user, time, *place in ROWS], APART)) == (CLEAN, {})


def test_hhmm_is_not_taken_for_minutes_and_seconds():
    source = table(
        [(user, time.date(), time.hour * 100 + time.minute, *rest) for user, time, *rest in ROWS], APART
    )
    with pytest.raises(InputError, match="--time-format '%Y-%m-%d 00%H%M'"):
        read(source)
    minutes = sorted(spelled(lambda time: time.replace(second=0)))
    assert outcome(source, time_format="%Y-%m-%d 00%H%M") == (minutes, {})


def test_a_heading_or_an_option_says_that_bare_times_are_utc():
    rows = spelled(lambda time: f"{in_utc(time):%Y-%m-%d %H:%M:%S}")
    assert outcome(table(rows, ("user", "Time (UTC)", "lat", "lon"))) == (CLEAN, {})
    assert outcome(table(rows), time_format="utc") == (CLEAN, {})
    assert outcome(table(header=("user", "time (UTC+1)", "lat", "lon")), time_column=2) == (CLEAN, {})


@pytest.mark.parametrize(
    ("order", "first"), [("dmy", datetime(2024, 2, 1, 9)), ("mdy", datetime(2024, 1, 2, 9))]
)
def test_day_and_month_either_way_round_need_the_option(order, first):
    source = at("01/02/2024 09:00", "03/04/2024 09:00")
    with pytest.raises(InputError, match=r"row 1: time is '01/02/2024 09:00'.*--time-format dmy"):
        read(source)
    assert rows_of(read(source, time_format=order))[0][1] == first


def test_one_file_settles_the_order_for_the_others_unless_they_disagree():
    early, late = at("01/02/2024 09:00"), at("01/13/2024 09:00")
    assert rows_of(read([early, late]))[0][1] == datetime(2024, 1, 2, 9)
    with pytest.raises(InputError, match="some dates have the day first"):
        read([late, at("14/01/2024 09:00")])


@pytest.mark.parametrize(
    ("spell", "way_out"),
    [
        ("{:%y/%m/%d %H:%M:%S}", "%y/%m/%d %H:%M:%S"),
        ("{:%y%m%d%H%M%S}", "%y%m%d%H%M%S"),
        ("{:%Y-%m-%d %H:%M:%S} CST", "%Y-%m-%d %H:%M:%S CST"),
        (lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1), "excel"),
    ],
)
def test_what_could_be_misread_is_refused_until_the_format_is_given(spell, way_out):
    with pytest.raises(InputError, match="--time-format"):
        read(table(spelled(spell)))
    assert outcome(table(spelled(spell)), time_format=way_out) == (CLEAN, {})


@pytest.mark.parametrize("time_format", ["iso", "%Q", "%Y-%m-%d %H:%M:%S %Z"])
def test_a_format_that_is_none(time_format):
    with pytest.raises(InputError, match="--time-format"):
        read(table(spelled(str)), time_format=time_format)


def test_dates_with_no_time_of_day_are_refused():
    with pytest.raises(InputError, match="no times of day"):
        read(table(spelled(datetime.date)))


def test_missing_and_impossible_times_are_counted():
    bad = [
        "",
        None,
        "n/a",
        "2024-02-30 10:00:00",
        "1970-01-01 00:00:00",
        "0",
        "9999-12-31 00:00:00",
        "infinity",
    ]
    records = read(table(spelled(str) + [("b", time, 48.8, 2.3) for time in bad]))
    assert (rows_of(records), records.reading.left_out) == (CLEAN, {UNREADABLE: len(bad)})
    assert "row 31" in records.reading.examples[UNREADABLE]


def test_instants_become_the_citys_clock_time():
    records = read(at("2024-07-01T22:00:00Z", "2024-07-02T07:30:00Z", place=(34.05, -118.24)))
    assert records.clock.tz == "America/Los_Angeles"
    assert [f"{row[1]:%H:%M}" for row in rows_of(records)] == ["15:00", "00:30"]


@pytest.mark.parametrize(
    ("times", "gaps_min"),
    [
        (["2024-03-31 01:50", "2024-03-31 03:10"], [20]),
        (["2024-03-31 01:50", "2024-03-31 02:30", "2024-03-31 04:00"], [40, 30]),  # 02:30 was skipped
        (["2024-10-27 01:50", "2024-10-27 02:30", "2024-10-27 03:10"], [40, 100]),  # 02:30 came twice
        (["2024-10-27 02:30+02:00", "2024-10-27 02:30+01:00"], [60]),
    ],
)
def test_gaps_are_true_across_clock_changes(times, gaps_min):
    instants = read(at(*times)).parts[0]().utc_s
    assert ((instants[1:] - instants[:-1]) / 60).tolist() == gaps_min


def test_midnight_belongs_to_the_later_day():
    source = at("2024-01-01 23:59:59", "2024-01-02 00:00:00")
    assert [row[1].day for row in rows_of(read(source, until="2024-01-01"))] == [1]
    assert [row[1].day for row in rows_of(read(source, since="2024-01-02"))] == [2]


def test_planar_instants_need_a_zone_and_utc_is_no_evidence_of_one():
    def planar(zone):
        return table(
            [("a", datetime(2024, 1, 1, 3, tzinfo=UTC).astimezone(zone), 500, 900)],
            ("user", "time", "x_m", "y_m"),
        )

    with pytest.raises(InputError, match="give --tz"):
        read(planar(UTC))
    for records in (read(planar(UTC), tz="Asia/Tokyo"), read(planar(ZoneInfo("Asia/Tokyo")))):
        assert rows_of(records) == [("a", datetime(2024, 1, 1, 12), 500, 900)]


@pytest.mark.parametrize(
    ("zone", "ahead_h"),
    [("UTC", 0), ("Asia/Tokyo", 9), ("-03:30", -3.5), ("GMT+2", 2), ("+0100", 1), ("", 1)],
)
@pytest.mark.parametrize("name", ["timezone", "zone", "TZID", "offset"])
def test_a_column_of_zones_is_used(name, zone, ahead_h):
    rows = [(*row, zone) for row in spelled(lambda time: time + timedelta(hours=ahead_h - 1))]
    assert outcome(table(rows, (*HEADER, name))) == (CLEAN, {})


@pytest.mark.parametrize("zone", ["CST", "-240", "-3600", "-1800"])
@pytest.mark.parametrize("name", ["tz", "utc_offset_minutes"])
def test_a_zone_that_could_mean_several_stops_the_reading_unless_the_time_needs_none(name, zone):
    clock, instants = (
        table([(*row, zone) for row in rows], (*HEADER, name)) for rows in (ROWS, spelled(epoch))
    )
    with pytest.raises(InputError, match="--tz-column none"):
        read(clock)
    assert outcome(clock, tz_column="none") == outcome(instants) == (CLEAN, {})
    for vague in ("zone", "offset_ms"):
        assert outcome(clock.rename_columns([*HEADER, vague])) == (CLEAN, {})


@pytest.mark.parametrize(
    ("names", "split", "options"),
    [
        (["outcall_time"], lambda t: [t], {"time_column": 2}),
        (["Time (GMT+3)"], lambda t: [t + timedelta(hours=2)], {}),
        (["UTC DATE", "UTC TIME"], lambda t: f"{in_utc(t):%Y/%m/%d %H:%M:%S}".split(), {}),
        (["year", "month", "day", "hour", "minute", "second"], lambda t: t.timetuple()[:6], {}),
        (["date", "time", "AM/PM"], lambda t: f"{t:%Y-%m-%d %I:%M:%S %p}".split(), {}),
        (["time", "am_pm"], lambda t: [str(t), f"{t:%p}"], {}),
        (["date", "time"], lambda t: [t.date(), (t - ROWS[0][1]).seconds], {"time_format": "1s"}),
        (["time_min"], lambda t: [(t - ROWS[0][1]).total_seconds() / 60], {"time_origin": "2024-01-09"}),
        (["time"], lambda t: [1000 * epoch(t)], {"time_format": "ms"}),
    ],
)
def test_headings_and_other_columns_complete_a_time(names, split, options):
    source = table([(user, *split(time), *at) for user, time, *at in ROWS], ("user", *names, "lat", "lon"))
    assert outcome(source, **options) == (CLEAN, {})


def test_dates_beside_hours_are_refused_though_few_rows_differ():
    rows = [("a", "2024-01-09", hour, 48.8, 2.3) for hour in range(24)]
    with pytest.raises(InputError, match="no times of day"):
        read(table(rows, ("user", "date", "hour", "lat", "lon")))


def test_times_of_day_alone_ask_for_their_dates():
    source = table(
        [(user, time.date(), f"{time:%H:%M:%S}", *at) for user, time, *at in ROWS],
        ("user", "Tag", *HEADER[1:]),
    )
    with pytest.raises(InputError, match="--date-column"):
        read(source)
    assert outcome(source, date_column="Tag") == (CLEAN, {})
