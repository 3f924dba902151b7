"""The columns that together give a time: a clock, a date or its parts, and a zone."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.clock import LAST_DAY, Clock, checked_tz
from wherewalk.core.errors import InputError
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.formats.tables.columns import DATE, TIME, TIME_UNITS, Columns, ColumnSpec, plain, words
from wherewalk.formats.tables.table import Batch
from wherewalk.formats.tables.values import as_text

ZONE = ColumnSpec(
    "tz",
    "timezone tz tzone tz_name tz_id tz_info timezone_name timezone_id",
    "utc_offset gmt_offset tz_offset timezone_offset zone_offset | zone | offset",
    "--tz-column",
    TIME_UNITS,
)
_CLOCK_ALONE = r"^(\d\d?:\d\d|\d\d?\.\d\d\.\d\d$|\d{6}$)"

_YEAR, _MONTH = ColumnSpec("year", "year"), ColumnSpec("month", "month")
_HOUR = ColumnSpec("time", "hour")
_MINUTE, _SECOND = ColumnSpec("minute", "minute min"), ColumnSpec("second", "second sec")
_HALF = ColumnSpec("half", "am_pm meridiem")
_NO_ZONE = r"..?|-[1-9]\d*"
"""What is more likely a district or an amount, in a column that need not hold zones."""
_HOURS_AND_MINUTES = r"^([-+](?:0\d|1[0-4]))([034][05])$"
_OFFSET = r"(?:UTC|GMT) ?([-+])(\d\d?)(?::?(\d\d))?|^([-+])(\d\d):(\d\d)$"


def time_columns(columns: Columns, spec: ColumnSpec = TIME) -> dict[str, int]:
    """Where a table keeps its times: in ``time``, and in whichever other columns complete it."""
    time = columns.find(spec)
    found = {} if time is None else {"time": time}
    if time is None and columns.has(_HOUR) and columns.has(_MINUTE):
        found = columns.find_all(_HOUR, _MINUTE, _SECOND)
    # A logger may write both UTC DATE and LOCAL DATE.
    clock = {"utc", "gmt", "local"}.intersection(words("" if time is None else columns.heading(time)))
    date = columns.find(DATE.failing(f"{clock.pop()}_date") if clock else DATE)
    if not found:
        found = {"time": columns.need(spec) if date is None else date}
    elif date is not None:
        found["date"] = date
        if plain(columns.heading(date)) == "day" and columns.has(_YEAR) and columns.has(_MONTH):
            found |= columns.find_all(_YEAR, _MONTH)
    if columns.overrides.get(ZONE.key) != "none":
        found |= columns.find_all(ZONE)
    return found | columns.find_all(_HALF)


def joined_text(batch: Batch) -> pa.Array:
    """The text of the time, after that of the date if the time has none of its own."""
    time = _clock_text(batch)
    if "date" not in batch.values:
        return time
    if not pc.all(pc.equal(pc.find_substring(time, ":"), 2)).as_py():
        time = pc.replace_substring_regex(time, r"^(1899-12-3\d|1900-01-01) ", "")  # a spreadsheet's clock
        time = pc.if_else(pc.ascii_is_decimal(time), pc.utf8_lpad(time, 6, "0"), time)
    alone = pc.match_substring_regex(time, _CLOCK_ALONE)
    if not alone.true_count:
        return time
    return pc.if_else(alone, pc.binary_join_element_wise(date_text(batch), time, " "), time)


def date_text(batch: Batch) -> pa.Array:
    """The text of the date alone."""
    if "year" in batch.values:
        parts = (_two_digits(batch, key) for key in ("year", "month", "date"))
        return pc.binary_join_element_wise(*parts, "-")
    dates = as_text(batch, "date").dictionary_encode()
    return pc.replace_substring_regex(dates.dictionary, r"[ T]00:00(:00(\.0+)?)?$", "").take(dates.indices)


def _clock_text(batch: Batch) -> pa.Array:
    if pa.types.is_duration((column := batch.values["time"]).type):  # since midnight
        seconds = column.cast(pa.duration("s"), safe=False).view(pa.int64()).cast(pa.int32(), safe=False)
        batch = replace(batch, values=batch.values | {"time": seconds.view(pa.time32("s"))})
    if "minute" in batch.values:
        parts = [_two_digits(batch, key) for key in ("time", "minute", "second") if key in batch.values]
        time = pc.binary_join_element_wise(*parts, ":")
    else:
        time = as_text(batch, "time")
    if "half" in batch.values:
        twelve_hours = pc.match_substring_regex(time, r"(^|[ T])(0?[1-9]|1[0-2]):[\d:.]+$")
        with_half = pc.binary_join_element_wise(time, as_text(batch, "half"), " ")
        time = pc.coalesce(pc.if_else(twelve_hours, with_half, None), time)
    return time


def _two_digits(batch: Batch, key: str) -> pa.Array:
    return pc.utf8_lpad(as_text(batch, key), 2, "0")


def heading_offset_s(heading: str) -> int | None:
    """How far ahead of UTC a heading says that its times are, if it says.

    >>> [heading_offset_s(name) for name in ("utcTimestamp", "Time (GMT+5:30)", "outcall_time")]
    [0, 19800, None]
    """
    if (offset_s := _offset_s(heading)) is not None:
        return offset_s
    run_together = re.fullmatch(r"(utc|gmt)(date|time|stamp)+|(date|time|stamp)+(utc|gmt)", plain(heading))
    return 0 if run_together or {"utc", "gmt"}.intersection(words(heading)) else None


def zone_offsets_s(batch: Batch, local_s: Ints, wanted: Bools) -> tuple[Ints, Bools]:
    """How far ahead of UTC the ``tz`` column puts each ``wanted`` clock time, and which of them it places."""
    coded = as_text(batch, ZONE.key).dictionary_encode()
    zone = np.where(wanted, coded.indices.fill_null(-1), -1)
    offsets_s = np.zeros(len(zone), np.int64)
    placed = np.zeros(len(zone), np.bool_)
    # A column that is only called zone more often holds districts, and an offset may be of anything.
    vague = set(words(batch.heading(ZONE.key))) - set(TIME_UNITS) in ({"zone"}, {"offset"})
    doubtful = vague and not batch.table.columns.chosen(ZONE)
    for number, name in enumerate(coded.dictionary.to_pylist()):
        known = None if doubtful and re.fullmatch(_NO_ZONE, name) else _zone_named(name)
        if (known is None and doubtful) or not (rows := zone == number).any():
            continue
        if known is None:
            raise InputError(
                f"{batch.quote(ZONE.key, int(rows.argmax()))}, which does not say for certain what clock the "
                "time is on. Give --time-format utc if the times are in UTC, or --tz-column none if they are "
                "on the city's clock"
            )
        offsets_s[rows] = known if isinstance(known, int) else local_s[rows] - to_utc(known, local_s[rows])
        placed |= rows
    return offsets_s, placed


def to_utc(tz: str, local_s: Ints) -> Ints:
    """The instants of some clock times in a zone."""
    first, last = np.clip([local_s.min() // DAY_S, local_s.max() // DAY_S], 0, LAST_DAY).tolist()
    return Clock.of(tz, first, last).utc(local_s)


def _zone_named(name: str) -> str | int | None:
    """A zone's name or its offset. An abbreviation is neither: CST is in Chicago, Havana and Beijing."""
    if name.upper() in ("UTC", "GMT", "Z", "0"):
        return 0
    if "/" not in name:
        return _offset_s(re.sub(_HOURS_AND_MINUTES, r"\1:\2", name))
    try:
        return checked_tz(name)
    except InputError:
        return None


def _offset_s(text: str) -> int | None:
    if not (found := re.search(_OFFSET, text, re.IGNORECASE)):
        return None
    sign, hours, minutes = found.groups()[:3] if found[1] else found.groups()[3:]
    return (int(hours) * HOUR_S + int(minutes or 0) * 60) * (-1 if sign == "-" else 1)
