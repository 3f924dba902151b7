"""Turning a column into times, however they are spelled."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools
from wherewalk.core.clock import LAST_DAY
from wherewalk.core.errors import InputError
from wherewalk.core.units import DAY_S
from wherewalk.formats.tables.columns import DATE, TIME
from wherewalk.formats.tables.sources import Batch, TableSource
from wherewalk.formats.tables.values import PLAIN_NUMBER, as_numbers, as_text, decoded, first_match, is_null

UNREADABLE = "with no readable time"

_WORDS = ("dmy", "mdy", "utc", "epoch", "excel")
_MARK = "[-/., ]{1,3}"
_YEAR_LAST = rf"^(\d\d?)({_MARK})(\d\d?)({_MARK}(\d\d|\d{{4}})(\D|$))"
_ZONE_AFTER_CLOCK = r"(\d:\d\d|[ T]\d{6}).*([-+]\d|Z$|[A-Za-z]{3})"
_SAYS_UTC = r"(?i)(utc|gmt)(?![-+ ]*\d)"
# No zone by abbreviation: CST is Chicago to a parser and Beijing to whoever wrote it.
_ISO = r"\d{4}[-/]\d+[-/]\d+([ T][\d:.]+(Z|[-+][\d:]+| \w+/[\w/-]+)?)?"
_ISO_HOUR = r"^(\d{4}-\d\d-\d\d[ T]\d\d)(Z|[-+][\d:]+)?$"
_ISO_MINUTE = r"^(\d{4}-\d\d-\d\d[ T]\d\d:\d\d)(Z|[-+][\d:]+)$"
_EPOCH_UNITS = [1e11, 1e14, 1e17]
"""Numbers from these on are milliseconds, microseconds and nanoseconds."""
_EARLIEST_EPOCH_S = 6e8
"""Smaller numbers, which would lie before 1989, are more likely to be counters or packed dates."""
_EXCEL_EPOCH_DAYS = 25_569
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H%M%S", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S.%f %p"]
_OFFSET = r"[-+]\d\d(:?\d\d)?\b"
_DAY_FIRST = [
    "%d %m %y",
    "%d %m %Y",
    "%d %b %y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a %d %b %Y",
    "%A %B %d %Y",
    "%A %d %B %Y",
]
_YEAR_FIRST = ["%Y %m %d", "%Y%m%d"]


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970: in UTC where ``instant``, else on the local clock."""

    micros: NDArray[np.int64]
    instant: Bools
    readable: Bools
    tz: str | None = None
    """The zone that a typed column carries."""


def time_columns(table: TableSource) -> dict[str, int]:
    """Where a table keeps its times: in ``time``, or in ``date`` and ``time``."""
    time, date = table.columns.find(TIME), table.columns.find(DATE)
    if time is not None and date is not None:
        return {"time": time, "date": date}
    return {"time": table.columns.need(TIME) if date is None else date}


class TimeReader:
    """Reads the times of some tables, which settle together whether the day or the month comes first."""

    def __init__(self, tables: Sequence[TableSource], time_format: str | None = None) -> None:
        if time_format is not None and time_format not in _WORDS and "%" not in time_format:
            raise InputError(
                f"--time-format is {time_format!r}; give {', '.join(_WORDS)}, "
                "or a pattern like '%d/%m/%Y %H:%M'"
            )
        self._tables = tables
        self._format = time_format
        self._lock = Lock()
        self._order = time_format if time_format in ("dmy", "mdy") else None

    def __call__(self, batch: Batch) -> Times:
        """The times of a batch that was read with `time_columns`."""
        column = decoded(batch.values["time"])
        if pa.types.is_timestamp(column.type):
            times = _from_timestamps(column)
        elif self._format and "%" in self._format:
            times = _by_sql(_joined(batch), "try_strptime(t, $pattern)", pattern=self._format)
            times = replace(times, instant=np.full(len(column), "%z" in self._format.lower()))
        elif (numbers := _plain_numbers(column, "date" in batch.values)) is not None:
            times = self._from_numbers(numbers)
        else:
            times = self._from_text(batch)
        heading = batch.headings.get("time", "") + batch.headings.get("date", "")
        if self._format == "utc" or re.search(_SAYS_UTC, heading):
            times = replace(times, instant=np.ones(len(column), np.bool_))
        # The first day of 1970 is what a missing time often turns into.
        earliest = 0 if self._format == "epoch" else DAY_S * 10**6
        plausible = (times.micros >= earliest) & (times.micros < LAST_DAY * DAY_S * 10**6)
        return replace(times, readable=times.readable & plausible)

    def _from_text(self, batch: Batch) -> Times:
        text = _joined(batch) if "date" in batch.values else decoded(batch.values["time"])
        if pa.types.is_string(text.type):
            for tz in (None, "UTC"):
                if (typed := _cast(text, pa.timestamp("us", tz))) is not None:
                    return replace(_from_timestamps(typed), tz=None)
        # Other spellings are slow to read, but many rows share a time.
        coded = as_text(replace(batch, values={"time": text}), "time").dictionary_encode("encode")
        text, rows = coded.dictionary, coded.indices.to_numpy()
        # Whatever the quick ways read, these must read alike, or one odd row would change its neighbours.
        iso = pc.replace_substring_regex(text, _ISO_HOUR, r"\1:00\2")
        iso = pc.replace_substring_regex(iso, _ISO_MINUTE, r"\1:00\2")
        times = _by_sql(iso, f"CASE WHEN regexp_full_match(t, '{_ISO}') THEN try_cast(t AS TIMESTAMPTZ) END")
        if (rest := np.flatnonzero(~times.readable & ~is_null(text))).size:
            numbers = as_numbers(replace(batch, values={"time": text.take(rest)}), "time", small=True)
            times = _mended(times, rest, self._from_numbers(numbers))
        wordy = ~np.asarray(pc.match_substring_regex(text, PLAIN_NUMBER).fill_null(True))
        if (rest := np.flatnonzero(~times.readable & wordy)).size:
            times = _mended(times, rest, self._from_words(text.take(rest)))
        return Times(times.micros[rows], times.instant[rows], times.readable[rows])

    def _from_numbers(self, numbers: NDArray[np.float64]) -> Times:
        numbers = np.where(np.abs(numbers) < 8e18, numbers, -1.0)
        instant = np.full(len(numbers), self._format != "excel")
        if self._format == "excel":
            seconds = np.round((numbers - _EXCEL_EPOCH_DAYS) * DAY_S, 3).clip(-1, 1e11)
            return Times((seconds * 1e6).round().astype(np.int64), instant, numbers > 0)
        first_unit, last_unit = np.searchsorted(_EPOCH_UNITS, [numbers.min(), numbers.max()])
        unit = first_unit if first_unit == last_unit else np.searchsorted(_EPOCH_UNITS, numbers)
        micros = (numbers.clip(-1) * np.array([1e6, 1e3, 1, 1e-3])[unit]).round().astype(np.int64)
        times = Times(micros, instant, micros >= (0 if self._format == "epoch" else _EARLIEST_EPOCH_S * 1e6))
        compact = ((numbers > 1.97e13) & (numbers < 2.2e13)) | ((numbers > 1.97e11) & (numbers < 2.2e11))
        if self._format != "epoch" and (rest := np.flatnonzero(compact)).size:
            digits = pa.array(numbers[rest].astype(np.int64)).cast(pa.string())
            times = _mended(times, rest, _by_sql(digits, "try_strptime(rpad(t, 14, '0'), '%Y%m%d%H%M%S')"))
        return times

    def _from_words(self, text: pa.Array) -> Times:
        if first_match(text, _YEAR_LAST) is not None and self._day_order() == "mdy":
            text = pc.replace_substring_regex(text, _YEAR_LAST, r"\3\2\1\4")
        for pattern, replacement in (
            (r"^(\d+[-/.]\w+[-/.]\d+)$", r"\1 00:00"),  # how some programs write midnight
            (r"^(\w+)[-/. 年]+(\w+)[-/., 月]+(\d+)[T, 日]+", r"\1 \2 \3 "),
            (r" (\d\d?)\.(\d\d)\.(\d\d)", r" \1:\2:\3"),
            (r"^(\d{8})T", r"\1 "),
            (r"(:\d\d)[.,](\d{1,6})\d*", r"\1.\2"),
            (r"(?i)(\d)[ \x{a0}\x{202f}]*([ap])\.?m\.?$", r"\1 \2m"),
            (r" ?(Z|UTC|GMT)$", "+00"),
            (r" ?(?:UTC|GMT)?([-+])(\d)$", r"\10\2"),
            (r" ?(?:UTC|GMT)?([-+]\d)", r"\1"),
            (",", ""),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        # A year comes first only if it has four digits: the parser would take 31/12/24 for the year 31.
        first, last = ([f"{d} {c}" for d in dates for c in _CLOCKS] for dates in (_YEAR_FIRST, _DAY_FIRST))
        # The offset is read apart: with %z in a pattern, the parser takes 30 February for 1 March.
        bare = f"regexp_replace(t, '{_OFFSET}', '')"
        offset = f"try_cast('1970-01-01 00:00:00' || regexp_extract(t, '{_OFFSET}') AS TIMESTAMPTZ)"
        clock = (
            f"if(regexp_matches(t, '^[0-9]{{4}}'), try_strptime({bare}, $first), try_strptime({bare}, $last))"
        )
        instant = f"{clock} + to_microseconds(epoch_us({offset}))"
        return _by_sql(text, instant, first=first, last=[*last, "%a %b %d %H:%M:%S %Y"])

    def _day_order(self) -> str:
        with self._lock:
            self._order = self._order or self._settle_day_order()
            return self._order

    def _settle_day_order(self) -> str:
        """No evidence, and evidence both ways, are errors. So more rows never change how a date is read."""
        signs = {
            "dmy": rf"^(1[3-9]|[23]\d){_MARK}\d\d?{_MARK}",
            "mdy": rf"^\d\d?{_MARK}(1[3-9]|[23]\d){_MARK}",
            "dotted": rf"^\d\d?\. ?\d\d?{_MARK}",  # nobody puts the month first between dots
            "either": rf"^\d\d?(?!\. ?\d){_MARK}\d\d?{_MARK}",
        }
        seen: dict[str, str] = {}
        dates: set[str] = set()
        for table in self._tables:
            for batch in table.batches(time_columns(table), Counter()):
                joined = replace(batch, values={"time": _joined(batch)})
                text = pc.utf8_slice_codeunits(joined.values["time"], 0, 10)
                for date in pc.unique(text.drop_null()).to_pylist():
                    dates.update(re.findall(r"^\d\d[-/.]\d\d[-/.]\d\d\b", date))
                    for order, sign in signs.items():
                        if order not in seen and re.match(sign, date):
                            seen[order] = joined.quote("time", pc.index(text, date).as_py())
        if len({date[-2:] for date in dates}) > len({date[:2] for date in dates}):
            pattern = min(dates)[2].join(["%y", "%m", "%d %H:%M:%S"])
            raise InputError(
                f"dates such as {min(dates)} seem to have the year first; "
                f"give their pattern, such as --time-format '{pattern}'"
            )
        way_out = "say which with --time-format dmy or --time-format mdy"
        day_first = seen.get("dmy") or seen.get("dotted")
        if day_first and "mdy" in seen:
            raise InputError(
                f"some dates have the day first ({day_first}), some the month ({seen['mdy']}); {way_out}"
            )
        if "either" in seen and not ("dmy" in seen or "mdy" in seen):
            raise InputError(f"{seen['either']}, and day and month could be either way round; {way_out}")
        return "mdy" if "mdy" in seen else "dmy"


def _from_timestamps(column: pa.Array) -> Times:
    micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).view(pa.int64())
    instant = np.full(len(column), column.type.tz is not None)
    micros = micros.fill_null(0) if micros.null_count else micros
    return Times(micros.to_numpy(), instant, ~is_null(column), column.type.tz)


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The column as another type, if every cell allows it. Failing is slow, so a few cells go first."""
    try:
        column[:16].cast(kind)
        return column.cast(kind)
    except pa.ArrowException:
        return None


def _plain_numbers(column: pa.Array, beside_date: bool) -> NDArray[np.float64] | None:
    """The column's numbers, if it holds nothing else, and they are no times of day."""
    if pa.types.is_string(column.type):
        column = _cast(column, pa.float64())
    if column is None or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return None
    numbers = np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    return None if beside_date and (numbers < 1e6).any() else numbers


def _joined(batch: Batch) -> pa.Array:
    """The text of the time, after that of the date if the time has none of its own."""
    if pa.types.is_duration((column := batch.values["time"]).type):  # since midnight
        seconds = column.cast(pa.duration("s"), safe=False).view(pa.int64())
        batch = replace(
            batch, values=batch.values | {"time": seconds.cast(pa.int32(), safe=False).view(pa.time32("s"))}
        )
    time = as_text(batch, "time")
    if "date" not in batch.values:
        return time
    if not pc.all(pc.equal(pc.find_substring(time, ":"), 2)).as_py():
        time = pc.replace_substring_regex(
            time, r"^(1899-12-3\d|1900-01-01) ", ""
        )  # a spreadsheet's time of day
        time = pc.if_else(pc.ascii_is_decimal(time), pc.utf8_lpad(time, 6, "0"), time)
    dates = as_text(batch, "date").dictionary_encode()
    date = pc.replace_substring_regex(dates.dictionary, r"[ T]00:00(:00(\.0+)?)?$", "").take(dates.indices)
    alone = pc.match_substring_regex(time, r"^(\d\d?:\d\d|\d\d?\.\d\d\.\d\d$|\d{6}$)")
    return pc.if_else(alone, pc.binary_join_element_wise(date, time, " "), time)


def _mended(times: Times, rows: NDArray[np.intp], better: Times) -> Times:
    rows, found = rows[better.readable], better.readable
    micros, instant, readable = times.micros.copy(), times.instant.copy(), times.readable.copy()
    micros[rows], instant[rows], readable[rows] = better.micros[found], better.instant[found], True
    return Times(micros, instant, readable)


def _by_sql(text: pa.Array, expression: str, **parameters: object) -> Times:
    import duckdb

    zoned = f"coalesce(regexp_matches(t, '{_ZONE_AFTER_CLOCK}'), false)"
    query = f"SELECT epoch_us({expression}) AS micros, {zoned} AS instant FROM times"
    with _database().cursor() as cursor:
        cursor.register("times", pa.table({"t": text}))
        try:
            found = cursor.execute(query, parameters).fetchnumpy()
        except duckdb.Error as error:
            reason = re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])
            raise InputError(f"the times cannot be read: {reason}. See --time-format") from error
    return Times(np.ma.filled(found["micros"], 0), found["instant"], ~np.ma.getmaskarray(found["micros"]))


@cache
def _database() -> Any:
    import duckdb

    # Batches are already spread over threads, and nothing here may fetch an extension or touch a file.
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")
    return database
