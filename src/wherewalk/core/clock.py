"""Between instants and a city's clock time, both as seconds since 1970."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Ints
from wherewalk.core.errors import InputError
from wherewalk.core.units import DAY_S

_EPOCH = date(1970, 1, 1)
FIRST_DAY, LAST_DAY = 0, 84_005
"""Dates run from 1970 to 2199."""


@dataclass(frozen=True)
class Clock:
    """A time zone's offsets over some days. With no ``tz``, clock time is all that is known."""

    tz: str | None
    changes_s: Ints
    offsets_s: Ints

    @classmethod
    def of(cls, tz: str | None, first_day: int, last_day: int) -> Self:
        """Look up the offsets for these days, and a few on either side."""
        changes = []
        offsets = [0]
        if tz is not None:
            offset_at = partial(_offset_s, ZoneInfo(checked_tz(tz)))
            offsets = [offset_at((first_day - 2) * DAY_S)]
            for start in range((first_day - 2) * DAY_S, (last_day + 3) * DAY_S, DAY_S):
                if (offset := offset_at(start + DAY_S)) != offsets[-1]:
                    day = range(start, start + DAY_S + 1)
                    changes.append(day[bisect_left(day, True, key=lambda t: offset_at(t) != offsets[-1])])
                    offsets.append(offset)
        return cls(tz, np.array(changes, np.int64), np.array(offsets, np.int64))

    def local(self, utc_s: Ints) -> Ints:
        """The clock time at each instant."""
        return utc_s + self._offsets(self.changes_s, utc_s)

    def utc(self, local_s: Ints) -> Ints:
        """The instant of each clock time: the first of a repeated hour; a skipped hour moves forward."""
        changes = self.changes_s + np.maximum(self.offsets_s[:-1], self.offsets_s[1:])
        return local_s - self._offsets(changes, local_s)

    def column(self, utc_s: Ints) -> pa.Array:
        """Instants as an output column that carries the tz."""
        return pa.array(utc_s * 1000, pa.timestamp("ms", self.tz))

    def _offsets(self, changes: Ints, times: Ints) -> Ints:
        return self.offsets_s[np.searchsorted(changes, times, "right") if len(changes) else 0]


def _offset_s(tz: ZoneInfo, utc_s: int) -> int:
    moment = tz.fromutc(datetime(1970, 1, 1, tzinfo=tz) + timedelta(seconds=utc_s))
    return int((moment.utcoffset() or timedelta()).total_seconds())


def checked_tz(tz: str, option: str = "--tz") -> str:
    """Return ``tz`` if it names a time tz."""
    try:
        return ZoneInfo(tz).key
    except (KeyError, ValueError, OSError):
        raise InputError(f"{option} is {tz!r}; give a zone's name, such as America/New_York or UTC") from None


def tz_at(lon: float, lat: float) -> str:
    """The time zone in force at a position."""
    from tzfpy import get_tz

    return str(get_tz(lon, lat))


def day_number(value: str | date, option: str) -> int:
    """Days since 1970 of a date, or of its ISO spelling.

    >>> day_number("1970-02-01", "--since")
    31
    """
    try:
        day = (
            date.fromisoformat(value) if isinstance(value, str) else value
        ).toordinal() - _EPOCH.toordinal()
    except (ValueError, AttributeError):
        raise InputError(f"{option} is {value!r}; give a date such as 2024-12-31") from None
    if not FIRST_DAY <= day <= LAST_DAY:
        raise InputError(f"{option} is {value}; give a date from 1970 to 2199")
    return day


def day_text(day: int) -> str:
    """The ISO spelling of a day number."""
    return (_EPOCH + timedelta(days=int(day))).isoformat()


def iso_text(times: pa.Array, separator: str, colon: bool = True) -> pa.Array:
    """Timestamps as text, to the second, with the offset of the column's zone if it has one.

    Arrow's own formatting needs the system's time zones, and ends summer time in 2037. Without a
    ``colon``, the spelling is that of its CSV writer.

    >>> iso_text(pa.array([2_225_000_000, None], pa.timestamp("s", "Europe/Paris")), "T").to_pylist()
    ['2040-07-04T09:33:20+02:00', None]
    """
    tz = times.type.tz
    seconds = times.view(pa.timestamp(times.type.unit)).cast(pa.timestamp("s"), safe=False)
    offsets = ""
    if tz is not None and seconds.null_count < len(seconds):
        whole = seconds.view(pa.int64())
        utc_s = whole.fill_null(pc.min(whole)).to_numpy()
        clock = Clock.of(tz, int(utc_s.min()) // DAY_S, int(utc_s.max()) // DAY_S)
        period = np.searchsorted(clock.changes_s, utc_s, "right")
        seconds = pc.add(whole, clock.offsets_s[period]).view(pa.timestamp("s"))
        offsets = pa.array([_offset_text(offset_s, colon) for offset_s in clock.offsets_s.tolist()]).take(
            period
        )
        if tz == "UTC" and not colon:
            offsets = "Z"
    text = seconds.cast(pa.string())
    if separator != " ":
        text = pc.binary_replace_slice(text, 10, 11, separator)
    return pc.binary_join_element_wise(text, offsets, "")


def _offset_text(offset_s: int, colon: bool) -> str:
    hours, minutes = divmod(abs(offset_s) // 60, 60)
    return f"{'-' if offset_s < 0 else '+'}{hours:02d}{':' if colon else ''}{minutes:02d}"
