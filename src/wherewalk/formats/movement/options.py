"""The options of every command that reads movement."""

from collections.abc import Sequence
from datetime import date

from wherewalk.core.clock import FIRST_DAY, LAST_DAY, day_number
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.tables.table import PositionOptions

BY_PATH = ("file", "folder")
"""What ``user_column`` may be in place of a column."""


class LayoutOptions(PositionOptions, total=False):
    """How a table of movement is written."""

    user_column: str | int | None
    time_column: str | int | None
    date_column: str | int | None
    tz_column: str | int | None
    time_format: str | None


class ReadOptions(LayoutOptions, total=False):
    """How to read records, and which of them to keep."""

    towers: Source
    tower_column: str | int | None
    tower_id_column: str | int | None
    time_origin: str | date | None
    tz: str | None
    bounds: str | Sequence[float] | None
    since: str | date | None
    until: str | date | None
    min_days: int | None


def check_known(options: ReadOptions) -> None:
    """Refuse a misspelt keyword, as Python would."""
    if unknown := set(options) - set(ReadOptions.__annotations__):
        raise TypeError(f"unknown option {min(unknown)!r}")


def day_range(options: ReadOptions) -> tuple[int, int] | None:
    """The first and the last day to keep, if either was given."""
    since, until = options.get("since"), options.get("until")
    if since is None and until is None:
        return None
    first = FIRST_DAY if since is None else day_number(since, "--since")
    last = LAST_DAY if until is None else day_number(until, "--until")
    if first > last:
        raise InputError(f"--since {since} is after --until {until}")
    return first, last
