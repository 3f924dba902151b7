"""Reading a diary as stays and trips, with what its tracks would lose: purposes, modes, venues and zones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.clock import LAST_DAY, Clock, checked_tz, day_number, tz_at
from wherewalk.core.errors import InputError
from wherewalk.core.units import DAY_S
from wherewalk.formats.movement.options import ReadOptions, day_range
from wherewalk.formats.movement.reshaped import DIARY_COLUMNS, MAX_DIARY_DAYS
from wherewalk.formats.movement.source import Movement
from wherewalk.formats.tables.labels import Labels
from wherewalk.formats.tables.runs import check_one_run, frame_of
from wherewalk.formats.tables.table import Batch, TableSource, formats_of
from wherewalk.formats.tables.values import LeftOut, as_ids, as_numbers, check_usable, filled_rows, is_null
from wherewalk.formats.times.read import UNREADABLE, TimeReader

_USUAL_ORIGIN_S = day_number("2001-01-01", "the origin") * DAY_S


@dataclass(frozen=True, kw_only=True)
class TableReading:
    """What a diary or a table of people held."""

    rows: int
    left_out: LeftOut
    layout: dict[str, str]
    unused: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return {"rows": self.rows, "left_out": dict(+self.left_out.counts), "layout": self.layout}


class Rows(NamedTuple):
    """A batch, and which of its rows are sound ``stays`` and ``trips`` within the dates.

    A stay is cut to the dates. A trip counts whole on the date on which it starts.
    """

    batch: Batch
    people: pa.Array
    stays: Bools
    trips: Bools
    start_s: Floats
    end_s: Floats


class DiaryReader:
    """The tables of one diary."""

    def __init__(self, name: str, tables: list[TableSource], options: ReadOptions) -> None:
        self.name = name
        self._tables = tables
        check_one_run(tables, [table.columns.all_named("user") for table in tables])
        self.frame = frame_of(tables)
        self.planar = not self.has("lat")
        self.axes = ("x_m", "y_m") if self.planar else ("lon", "lat")
        if self.frame.start_utc_s is None:
            self._find_origin(checked_tz(tz) if (tz := options.get("tz")) else None)
        dates = day_range(options)
        self._dates_s = (
            (self.midnight_s(dates[0]), self.midnight_s(dates[1] + 1)) if dates else (-np.inf, np.inf)
        )
        self.span_s = (np.inf, -np.inf)
        """Of the rows that have been read."""
        self.left_out = LeftOut()
        self._rows = 0

    @classmethod
    def of(cls, movement: Movement) -> Self | None:
        """If that is what the tables hold."""
        tables = [table.origin for table in movement.tables if table.origin]
        if len(tables) == len(movement.tables) and all(t.columns.has_named(*DIARY_COLUMNS) for t in tables):
            return cls(movement.name, tables, movement.options)
        return None

    @property
    def metadata(self) -> dict[str, Any]:
        """What wherewalk saved with it."""
        return self._tables[0].metadata

    @property
    def expected_rows(self) -> int:
        """About how many there are."""
        return sum(table.rows for table in self._tables)

    @property
    def days(self) -> range:
        """The local dates of the rows that have been read."""
        first, last = (
            self.local_s(np.array([self.span_s[0], max(self.span_s[0], self.span_s[1] - 1)])) // DAY_S
        )
        return range(first, last + 1)

    def has(self, *names: str) -> bool:
        """Whether it has these columns."""
        return all(table.columns.has_named(*names) for table in self._tables)

    def on(self, day: str) -> Self:
        """A new reader, of one date."""
        return type(self)(self.name, self._tables, {"since": day, "until": day, "tz": self.frame.tz})

    def midnight_s(self, day: int) -> float:
        """The second of the run at which a local date begins."""
        return float(Clock.of(self.frame.tz, day, day).utc(np.array([day * DAY_S]))[0] - self._origin_s)

    def local_s(self, t_s: Floats) -> Ints:
        """Seconds of the rows that have been read, as clock times."""
        first, last = (np.array(self.span_s) + self._origin_s) // DAY_S
        return Clock.of(self.frame.tz, int(first), int(last)).local(
            np.floor(t_s).astype(np.int64) + self._origin_s
        )

    def rows(self, names: Iterable[str]) -> Iterator[Rows]:
        """Read it once, with those of these further columns that it has."""
        wanted = ["user", "kind", "start_s", "end_s", *filter(self.has, names)]
        kinds, (since_s, until_s) = Labels(["stay", "trip"]), self._dates_s
        sound = 0
        for table in self._tables:
            for batch in table.batches(table.columns.all_named(*wanted), self.left_out.counts):
                people, kind = as_ids(batch, "user"), kinds.codes(batch, "kind")
                start_s, end_s = as_numbers(batch, "start_s"), as_numbers(batch, "end_s")
                keep = filled_rows(batch) if people.null_count else np.ones(len(batch), np.bool_)
                self.left_out.drop(keep, is_null(people), "with no user", batch, "user")
                self.left_out.drop(keep, (kind < 0) | (kind > 1), "that are no stay or trip", batch, "kind")
                timed = (start_s + self._origin_s >= -DAY_S) & (end_s + self._origin_s < LAST_DAY * DAY_S)
                self.left_out.drop(keep, ~(timed & (start_s <= end_s)), UNREADABLE, batch, "start_s")
                sound += int(keep.sum())
                keep &= (start_s < until_s) & np.where(kind == 0, end_s > since_s, start_s >= since_s)
                if keep.any():
                    self._note(
                        int(keep.sum()), max(start_s[keep].min(), since_s), min(end_s[keep].max(), until_s)
                    )
                    end_s = np.where(kind == 0, end_s.clip(max=until_s), end_s)
                    yield Rows(
                        batch, people, keep & (kind == 0), keep & (kind == 1), start_s.clip(since_s), end_s
                    )
        check_usable(self.name, sound, self.left_out, "stays or trips")
        if not self._rows:
            raise InputError(
                f"{self.name} has nothing between --since and --until; give dates that it covers"
            )

    def reading(self) -> TableReading:
        """After reading, a summary."""
        first, last = (np.datetime64(day, "D") for day in (self.days[0], self.days[-1]))
        layout = {
            "Read as": f"a diary, as {formats_of(self._tables)}",
            "Dates": f"{first} to {last}, {self.frame.tz or 'as written'}",
        }
        return TableReading(rows=self._rows, left_out=self.left_out, layout=layout, unused=[])

    @property
    def _origin_s(self) -> int:
        return self.frame.start_utc_s or 0

    def _note(self, rows: int, first_s: float, last_s: float) -> None:
        self._rows += rows
        self.span_s = min(self.span_s[0], float(first_s)), max(self.span_s[1], float(last_s))
        if self.span_s[1] - self.span_s[0] > MAX_DIARY_DAYS * DAY_S:
            raise InputError(
                f"{self.name} spans over {MAX_DIARY_DAYS:,} days; choose some with --since and --until"
            )

    def _find_origin(self, tz: str | None) -> None:
        """A diary that has lost its metadata still has the date of each row beside its seconds."""
        table, origin_s = self._tables[0], _USUAL_ORIGIN_S
        if self.has("start"):
            names = {"time": "start", "start_s": "start_s", "east": self.axes[0], "north": self.axes[1]}
            columns = {key: table.columns.named(name)[0] for key, name in names.items() if self.has(name)}
            sample = table.sample(columns)
            times = TimeReader([(table, {"time": columns["time"]})], {})(sample)
            origins_s = np.where(times.readable, times.micros / 1e6 - as_numbers(sample, "start_s"), np.nan)
            if len(known := np.flatnonzero(np.isfinite(origins_s))):
                origin_s, tz = round(origins_s[known[0]]), tz or times.tz
                if not times.instant[known[0]]:
                    tz = None
                elif tz is None and not self.planar:
                    tz = tz_at(*(np.nanmedian(as_numbers(sample, axis)) for axis in ("east", "north")))
        self.frame = replace(self.frame, start_utc_s=origin_s, tz=tz if self.has("start") else None)
