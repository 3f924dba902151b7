"""Turning a column into times, however they are spelled."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools
from wherewalk.core.clock import LAST_DAY, checked_tz
from wherewalk.core.errors import InputError
from wherewalk.core.tracks import ReferenceFrame
from wherewalk.core.units import DAY_S, seconds, show_duration
from wherewalk.formats.tables.columns import DAY_NUMBER, TIME, TIME_UNITS, X
from wherewalk.formats.tables.sql import query
from wherewalk.formats.tables.table import Batch, TableSource
from wherewalk.formats.tables.values import PLAIN_NUMBER, as_numbers, as_text, decoded, first_match, is_null
from wherewalk.formats.times.columns import (
    ZONE,
    date_text,
    heading_offset_s,
    joined_text,
    zone_offsets_s,
)

UNREADABLE = "with no readable time"
EXCEL_EPOCH_DAYS = 25_569
FIRST_MILLISECONDS = 1e11

_WORDS = ("dmy", "mdy", "utc", "epoch", "excel")
_USUAL_ORIGIN = datetime(2001, 1, 1)
"""A Monday, for tracks that do not say when they begin."""
_MICROS = 10**6
_PARTS = ("date", "minute", "half")
_MAX_SLOTS = 1440
_MARK = "[-/., ]{1,3}"
_YEAR_LAST = rf"^(\d\d?)({_MARK})(\d\d?)({_MARK}(\d\d|\d{{4}})(\D|$))"
_ZONE_AFTER_CLOCK = r"(\d:\d\d|[ T]\d{6}).*([-+]\d|Z$|[A-Za-z]{3})"
# No zone by abbreviation: CST is Chicago to a parser and Beijing to whoever wrote it.
_ISO = r"\d{4}[-/]\d+[-/]\d+([ T][\d:.]+(Z|[-+][\d:]+| \w+/[\w/-]+)?)?"
_ISO_HOUR = r"^(\d{4}-\d\d-\d\d[ T]\d\d)(Z|[-+][\d:]+)?$"
_ISO_MINUTE = r"^(\d{4}-\d\d-\d\d[ T]\d\d:\d\d)(Z|[-+][\d:]+)$"
_EPOCH_UNITS = [FIRST_MILLISECONDS, 1e14, 1e17]
"""Numbers from these on are milliseconds, microseconds and nanoseconds."""
_EARLIEST_EPOCH_S = 6e8
"""Smaller numbers, which would lie before 1989, are more likely to be counters or packed dates."""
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


class TimeReader:
    """Reads some tables' `time_columns`, which settle together whether the day or the month comes first.

    Numbers are ``counted`` from an origin if the user gives a unit or an origin, and in tracks. Our own
    tracks have theirs in their ``frame``.
    """

    def __init__(
        self,
        columns: Sequence[tuple[TableSource, dict[str, int]]],
        options: Mapping[str, Any],
        *,
        counted: bool = False,
        frame: ReferenceFrame | None = None,
    ) -> None:
        self.format: str | None = options.get("time_format")
        self.is_pattern = "%" in (self.format or "")
        self.step_s = _step_s(self.format)
        self.tz = checked_tz(options["tz"]) if options.get("tz") else None
        self.seen: set[str] = set()
        """The ways in which times were written, for the summary."""
        self.used: set[str] = set()
        """Which of ``tz`` and ``time_origin`` have had an effect."""
        self._columns = columns
        self._origin = _origin(options.get("time_origin"))
        self._start_s = frame.start_utc_s if frame and not self._origin else None
        self._from_instant = bool(self._origin.tzinfo if self._origin else frame and frame.tz)
        own_origin = self.format == "excel" or (self.format == "epoch" and not self._origin)
        self._counted = bool(self.step_s or self._origin or counted) and not own_origin
        self._lock = Lock()
        self._order = self.format if self.format in ("dmy", "mdy") else None

    def __call__(self, batch: Batch) -> Times:
        """The times of a batch."""
        column = decoded(batch.values["time"])
        dated = "date" in batch.values
        if pa.types.is_timestamp(column.type):
            times = _from_timestamps(column)
        elif self.is_pattern:
            times = _by_sql(joined_text(batch), "try_strptime(t, $pattern)", pattern=self.format)
            times = replace(times, instant=np.full(len(column), "%z" in str(self.format)))
        elif self._counted:
            times = self._from_counts(batch)
        elif (numbers := plain_numbers(column, dated)) is not None:
            times = self._from_numbers(numbers)
        else:
            times = self._from_text(batch)
        # The first day of 1970 is what a missing time often turns into.
        earliest = 0 if self.format == "epoch" or self._origin else DAY_S * _MICROS
        plausible = (times.micros >= earliest) & (times.micros < LAST_DAY * DAY_S * _MICROS)
        return self._zoned(batch, replace(times, readable=times.readable & plausible))

    def saw_counts(self, unit_s: float) -> None:
        """Note that times were numbers in this unit."""
        self.seen.add("seconds" if unit_s == 1 else f"steps of {show_duration(unit_s)}")

    def described(self) -> str:
        """After reading, how the times were understood."""
        order = {"dmy": ["day first"], "mdy": ["month first"]}.get(self._order or "", [])
        return "; ".join([*sorted(self.seen), *order]) or "seconds"

    def advice(self) -> str:
        """What to do about times that could not be read, going by the first of them."""
        table, columns = self._columns[0]
        sample = table.sample(columns)
        text = as_text(sample, "time").drop_null()
        numbers = as_numbers(sample, "time", small=True) if len(text) else np.empty(0)
        if "date" not in columns and first_match(text, r"^\d\d?:\d\d") is not None:
            return (
                f"It has times of day and no dates; name those with --date-column. {table.columns.listing()}"
            )
        if self.format is None and len(numbers) and 0 <= np.median(numbers) < _EARLIEST_EPOCH_S:
            if np.median(numbers) < _MAX_SLOTS and (day := _day_column(table, columns)):
                grid = " --xy-unit 500m" if table.columns.has(X) else ""
                return (
                    "If these number the slots of a day, give their length, the column of days and the date "
                    f"of day 0, such as --time-format 30min --date-column {day} --time-origin "
                    f"2024-01-01{grid}"
                )
            return (
                "Give --time-format excel for a spreadsheet's days, or else what is counted and from when, "
                "such as --time-format 1s --time-origin 2024-01-01"
            )
        return "See --time-format and --time-column"

    def _zoned(self, batch: Batch, times: Times) -> Times:
        """Make instants of the clock times whose zone an option, a heading or another column gives."""
        local = times.readable & ~times.instant
        if np.count_nonzero(local) < np.count_nonzero(times.readable):
            self.seen.add("instants")
        if not local.any():
            return times
        offset_s = 0 if self.format == "utc" else heading_offset_s(batch.heading("time"))
        offset_s = heading_offset_s(batch.heading("date")) if offset_s is None else offset_s
        if offset_s is not None:
            self.seen.add(f"clock times at UTC{offset_s / 3600:+g}" if offset_s else "clock times in UTC")
            return replace(
                times, micros=times.micros - local * offset_s * _MICROS, instant=times.instant | local
            )
        if ZONE.key in batch.values:
            offsets_s, placed = zone_offsets_s(batch, times.micros // _MICROS, local)
            times = replace(times, micros=times.micros - offsets_s * _MICROS, instant=times.instant | placed)
            local &= ~placed
            if placed.any():
                self.seen.add("clock times in the zone of their row")
        if local.any():
            self.seen.add("clock times with no zone, read as local")
        return times

    def _from_counts(self, batch: Batch) -> Times:
        """Steps since the origin or, beside a date or the number of a day, since its midnight."""
        unit_s = self.step_s or TIME.unit(batch.heading("time")) or 1
        numbers = as_numbers(batch, "time")
        elapsed_s = numbers * unit_s
        origin = self._origin or _USUAL_ORIGIN
        origin_s = (origin.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        origin_s -= (origin.utcoffset() or timedelta()).total_seconds()
        since_s = np.full(len(numbers), origin_s if self._start_s is None else self._start_s, np.float64)
        from_origin = np.ones(len(numbers), np.bool_)
        if "date" in batch.values:
            dates = pc.replace_substring_regex(date_text(batch), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
            days = Batch(batch.table, batch.first_row, {"time": dates})
            numbered = as_numbers(days, "time", small=True)
            midnights = self._from_text(days)
            from_origin = ~midnights.readable
            since_s = np.where(from_origin, since_s + numbered * DAY_S, midnights.micros / _MICROS)
        instant = from_origin & self._from_instant
        if not self._origin and self._start_s is None:
            since_1970 = elapsed_s >= _EARLIEST_EPOCH_S
            since_s[since_1970] = 0
            instant |= since_1970
            from_origin &= ~since_1970
        if self._start_s is None and from_origin.any():
            self.used.add("time_origin")
            assumed = "" if self._origin else ", as no --time-origin was given"
            self.seen.add(f"counted from {origin:%Y-%m-%d %H:%M}{assumed}")
        self.saw_counts(unit_s)
        total_s = since_s + elapsed_s
        readable = np.abs(total_s) < FIRST_MILLISECONDS
        times = Times((np.where(readable, total_s, 0) * _MICROS).round().astype(np.int64), instant, readable)
        if (rest := np.flatnonzero(~readable)).size:  # any other spelling is read as it always is
            others = replace(batch, values={key: cells.take(rest) for key, cells in batch.values.items()})
            times = _mended(times, rest, self._from_text(others))
        return times

    def _from_text(self, batch: Batch) -> Times:
        text = decoded(batch.values["time"]) if batch.values.keys().isdisjoint(_PARTS) else joined_text(batch)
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
        instant = np.full(len(numbers), self.format != "excel")
        if self.format == "excel":
            since_s = np.round((numbers - EXCEL_EPOCH_DAYS) * DAY_S, 3).clip(-1, 1e11)
            return Times((since_s * 1e6).round().astype(np.int64), instant, numbers > 0)
        extremes = [numbers.min(initial=np.inf), numbers.max(initial=-np.inf)]
        first_unit, last_unit = np.searchsorted(_EPOCH_UNITS, extremes)
        unit = first_unit if first_unit == last_unit else np.searchsorted(_EPOCH_UNITS, numbers)
        micros = (numbers.clip(-1) * np.array([1e6, 1e3, 1, 1e-3])[unit]).round().astype(np.int64)
        times = Times(micros, instant, micros >= (0 if self.format == "epoch" else _EARLIEST_EPOCH_S * 1e6))
        compact = ((numbers > 1.97e13) & (numbers < 2.2e13)) | ((numbers > 1.97e11) & (numbers < 2.2e11))
        if self.format != "epoch" and (rest := np.flatnonzero(compact)).size:
            digits = pa.array(numbers[rest].astype(np.int64)).cast(pa.string())
            times = _mended(times, rest, _by_sql(digits, "try_strptime(rpad(t, 14, '0'), '%Y%m%d%H%M%S')"))
        return times

    def _from_words(self, text: pa.Array) -> Times:
        if first_match(text, _YEAR_LAST) is not None and self._day_order() == "mdy":
            text = pc.replace_substring_regex(text, _YEAR_LAST, r"\3\2\1\4")
        for pattern, replacement in (
            (
                r"^(\d+[-/.]\w+[-/.]\d+|\d\d? [A-Za-z]+ \d{4})$",
                r"\1 00:00",
            ),  # how some programs write midnight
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
        for table, columns in self._columns:
            for batch in table.batches(columns, Counter()):
                text = date_text(batch) if self.step_s and "date" in columns else joined_text(batch)
                joined = replace(batch, values={"time": text})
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


def plain_numbers(column: pa.Array, beside_date: bool = False) -> NDArray[np.float64] | None:
    """The column's numbers, if it holds nothing else, and they are no times of day."""
    if pa.types.is_string(column.type):
        column = _cast(column, pa.float64())
    if column is None or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return None
    numbers = np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    return None if beside_date and (numbers < 1e6).any() else numbers


def _mended(times: Times, rows: NDArray[np.intp], better: Times) -> Times:
    rows, found = rows[better.readable], better.readable
    micros, instant, readable = times.micros.copy(), times.instant.copy(), times.readable.copy()
    micros[rows], instant[rows], readable[rows] = better.micros[found], better.instant[found], True
    return Times(micros, instant, readable)


def _by_sql(text: pa.Array, expression: str, **parameters: object) -> Times:
    zoned = f"coalesce(regexp_matches(t, '{_ZONE_AFTER_CLOCK}'), false)"
    found = query(
        text, f"epoch_us({expression}) AS micros, {zoned} AS instant", "--time-format", **parameters
    )
    micros = found["micros"].combine_chunks()
    return Times(micros.fill_null(0).to_numpy(), found["instant"].to_numpy(), ~is_null(micros))


def _step_s(time_format: str | None) -> float | None:
    """Check ``--time-format``, and return the length of time that it is, if it is one."""
    if time_format is None or time_format in _WORDS:
        return None
    if "%Z" in time_format:
        raise InputError(
            "--time-format has %Z, but a zone's abbreviation can mean several zones: CST is in Chicago and "
            "in Beijing. Write the abbreviation itself in the pattern, and give the zone with --tz"
        )
    if "%" in time_format:
        return None
    if time_format[:1].isdigit() and time_format[-1].isalpha():
        return seconds(time_format, "--time-format")
    if time_format not in TIME_UNITS:
        raise InputError(
            f"--time-format is {time_format!r}; give {', '.join(_WORDS)}, a unit such as ms or 30min, "
            "or a pattern like '%d/%m/%Y %H:%M'"
        )
    return TIME_UNITS[time_format]


def _day_column(table: TableSource, columns: dict[str, int]) -> str | None:
    """How to name a column that may number the days."""
    found = [columns["date"]] if "date" in columns else table.columns.candidates(DAY_NUMBER)
    return str(found[0] + 1) if found else None


def _origin(given: object) -> datetime | None:
    try:
        origin = None if given is None else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(
            f"--time-origin is {given!r}; give such as 2024-12-31 or '2024-12-31 08:00'"
        ) from None
    return origin
