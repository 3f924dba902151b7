"""Finding the columns that a reader needs among the names that people give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from wherewalk.core.errors import InputError


@dataclass(frozen=True)
class ColumnSpec:
    """A column that a reader wants. ``names`` are its usual names, ``hints`` those that count only alone.

    Hints after a ``|`` count only where those before it fail.
    """

    key: str
    names: str
    hints: str = ""
    option: str | None = None

    def matches(self, columns: Sequence[str]) -> list[int]:
        """The positions of the columns that go by one of this spec's names."""
        bare = list(map(_bare, columns))
        for names in (self.names, *self.hints.split("|")):
            spellings = _spellings(names)
            if found := [i for i, column in enumerate(bare) if column in spellings]:
                return found
        return []


USER = ColumnSpec(
    "user",
    "user uid user_id userid msisdn imsi subscriber subscriber_id person person_id caller_id",
    "id device device_id phone imei caller traj_id individual_id agent_id node",
    "--user-column",
)
TIME = ColumnSpec(
    "time",
    "time datetime timestamp tracked_at start_time started_at event_time local_time utc_time",
    "ts t epoch unix_time call_time checkin_time time_of_day recorded_at local_datetime utc_timestamp",
    "--time-column",
)
DATE = ColumnSpec("date", "date", "day call_date event_date", "--date-column")
LAT = ColumnSpec("lat", "lat latitude", "", "--lat-column")
LON = ColumnSpec("lon", "lon lng long longitude", "", "--lon-column")
X = ColumnSpec("x", "x_m easting", "x", "--x-column")
Y = ColumnSpec("y", "y_m northing", "y", "--y-column")
TOWER = ColumnSpec(
    "tower",
    "tower tower_id antenna antenna_id cell_id location_id",
    "cell site site_id cgi bts bts_id base_station",
    "--tower-column",
)
POSITION = (LAT, LON, X, Y)

Overrides = Mapping[str, str | int | None]
"""The user's own choices, by a spec's key: a column's name, or its position from 1."""


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation.

    >>> plain(" User ID ") == plain("user_id")
    True
    """
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(1 << 12)
def _bare(name: str) -> str:
    """The plain name without a remark such as ``(deg)`` or ``_utc``."""
    return re.sub(r"(?<=.)(deg|degrees|wgs84|utc|gmt|local)$", "", plain(name))


@lru_cache
def _spellings(names: str) -> frozenset[str]:
    return frozenset(map(_bare, names.split()))


def position_columns(east: int, north: int, planar: bool) -> dict[str, int]:
    """The columns of a position, under the keys by which they are read."""
    return {"x": east, "y": north} if planar else {"lon": east, "lat": north}


def known_in(cells: Sequence[str], specs: Sequence[ColumnSpec], overrides: Overrides) -> int:
    """How many wanted columns a row names: the header is the row that names most."""
    named = {
        plain(choice) for choice in overrides.values() if isinstance(choice, str) and not choice.isdigit()
    }
    words = [cell for cell in cells if not cell[:1].isdigit()]  # no usual name starts with a digit
    usual = sum(bool(spec.matches(words)) for spec in specs) if _may_be_named(words, specs) else 0
    return usual + len(named and named & set(map(plain, cells)))


def _may_be_named(cells: Sequence[str], specs: Sequence[ColumnSpec]) -> bool:
    names = " ".join([f"{spec.names} {spec.hints}" for spec in specs])
    return not _spellings(names).isdisjoint(map(_bare, cells))


@dataclass(frozen=True)
class Columns:
    """The columns of one table, called ``source`` in messages."""

    source: str
    names: Sequence[str]
    overrides: Overrides

    @property
    def headless(self) -> bool:
        """Whether the names are really a first row of data: one is a time, or half of them are numbers."""
        numbers = sum(bool(re.match(r"\s*[-+]?\d", name)) for name in self.names)
        timed = any(re.fullmatch(r"[\d\W]*T?\d+:\d\d\S*|\d{10,}", name) for name in self.names)
        return len(self.names) > 1 and (timed or 2 * numbers >= len(self.names))

    def find(self, spec: ColumnSpec) -> int | None:
        """The position of a spec's column, if there is one. Two candidates are an error."""
        if (choice := self.overrides.get(spec.key)) is not None:
            found = self._named(choice)
            if not found:
                raise InputError(
                    f"{self.source} has no column {choice!r} for {spec.option}. {self.listing()}"
                )
        else:
            taken = {i for other in self.overrides.values() if other is not None for i in self._named(other)}
            found = [i for i in spec.matches(self.names) if i not in taken]
        if len(found) > 1:
            rivals = " and ".join(repr(self.names[i]) for i in found)
            way_out = f"choose with {spec.option}" if spec.option else "rename one"
            raise InputError(
                f"{self.source}: {rivals} could each be the {spec.key}; {way_out}. {self.listing()}"
            )
        return found[0] if found else None

    def need(self, spec: ColumnSpec) -> int:
        """The position of a spec's column, which must be there."""
        if (position := self.find(spec)) is None:
            if self.headless:
                raise InputError(
                    f"{self.source} has no header; add a first line that names the columns, "
                    f"with {spec.names.split()[0]} among them. {self.listing()}"
                )
            way_out = f", or give its name or position with {spec.option}" if spec.option else ""
            raise InputError(
                f"{self.source} has no {spec.key} column; call it {spec.names.split()[0]}{way_out}. "
                f"{self.listing()}"
            )
        return position

    def position(self) -> tuple[int, int, bool] | None:
        """The columns of east and north, and whether they are planar, if the table has coordinates."""
        pairs = [(LON, LAT, False), (X, Y, True)]
        if any(self.overrides.get(spec.key) is not None for spec in (X, Y)):
            pairs.reverse()
        for east, north, planar in pairs:
            if self.find(east) is not None or self.find(north) is not None:
                return self.need(east), self.need(north), planar
        return None

    def listing(self) -> str:
        """The columns that are there, for a message."""
        shown = ", ".join(f"{i} {name[:40]!r}" for i, name in enumerate(self.names[:30], 1))
        return f"Its columns are: {shown}{', ...' if len(self.names) > 30 else ''}"

    def _named(self, choice: str | int) -> list[int]:
        if str(choice).isdecimal():
            return [int(choice) - 1] if 1 <= int(choice) <= len(self.names) else []
        exact = [i for i, name in enumerate(self.names) if name == choice]
        return exact or [i for i, name in enumerate(self.names) if plain(name) == plain(str(choice))]
