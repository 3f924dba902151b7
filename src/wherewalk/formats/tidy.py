"""The second pass over records: project and filter one shelf, order it by person and time, drop repeats."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints, grouped, kernel, starts_of
from wherewalk.core.clock import Clock
from wherewalk.core.projection import Area
from wherewalk.core.records import Part
from wherewalk.core.units import DAY_S
from wherewalk.formats.shelves import Rows, Shelf, StoredPart
from wherewalk.formats.towers import TowerTable
from wherewalk.formats.values import LeftOut

OUTSIDE = "outside the area"


@dataclass(frozen=True)
class Tidied:
    """A cleaned part and what it holds. ``corners`` are its least and greatest x and y."""

    part: StoredPart
    people: int
    records: int
    days: Ints
    corners: Floats
    timed: bool
    """Whether any record has a time of day other than midnight."""
    left_out: LeftOut


@dataclass(frozen=True, kw_only=True)
class Tidy:
    """The rules for every shelf of one set of records."""

    area: Area
    clock: Clock
    towers: TowerTable | None
    """Given only if the rows name towers."""
    days: tuple[int, int] | None
    min_days: int

    def __call__(self, shelf: Shelf) -> Tidied | LeftOut:
        """Clean a shelf. If nothing is left, say only why."""
        rows, left_out = shelf.rows(), LeftOut()
        keep = np.ones(rows.shape[1], np.bool_)
        east, north = positions(rows, self.towers)
        x_m, y_m = self.area.projection.to_metres(east, north)
        bounds = self.area.bounds
        utc_s, instant = rows[1] >> 1, (rows[1] & 1).astype(np.bool_)
        if not instant.all():
            utc_s = np.where(instant, utc_s, self.clock.utc(utc_s))
        if self.days:
            day = self.clock.local(utc_s) // DAY_S
            left_out.drop(keep, (day < self.days[0]) | (day > self.days[1]), "outside the dates")
        left_out.drop(
            keep, ~(bounds.contains(east, north) if bounds else self.area.contains(x_m, y_m)), OUTSIDE
        )
        if not keep.any():
            return left_out
        tower = rows[2].astype(np.int32) if self.towers else None
        part = self._ordered(
            rows[0], utc_s, x_m.astype(np.float32), y_m.astype(np.float32), tower, keep, left_out
        )
        day = part.local_s // DAY_S
        new_day = np.empty(len(day), np.bool_)
        new_day[1:], new_day[part.starts[:-1]] = day[1:] != day[:-1], True
        if self.min_days > 1:
            resident = np.add.reduceat(new_day, part.starts[:-1], dtype=np.int64) >= self.min_days
            new_day &= np.repeat(resident, np.diff(part.starts))
            part = part.people(resident)
            left_out.counts[f"of people seen on fewer than {self.min_days} days"] += len(day) - len(
                part.utc_s
            )
            if not resident.any():
                return left_out
        stored = StoredPart.of(part, self.clock, shelf.file and shelf.file.with_suffix(".npz"))
        corners = np.array([[part.x_m.min(), part.y_m.min()], [part.x_m.max(), part.y_m.max()]])
        timed = bool(part.local_s[0] % DAY_S or (part.local_s % DAY_S).any())
        return Tidied(
            stored, len(part.keys), len(part.utc_s), np.unique(day[new_day]), corners, timed, left_out
        )

    def _ordered(
        self,
        keys: Ints,
        utc_s: Ints,
        x_m: NDArray[np.float32],
        y_m: NDArray[np.float32],
        tower: NDArray[np.int32] | None,
        keep: Bools,
        left_out: LeftOut,
    ) -> Part:
        kept = None if keep.all() else np.flatnonzero(keep)
        people, order, starts = by_person(keys if kept is None else keys[kept])
        order = order if kept is None else kept[order]
        times = utc_s[order]
        backwards, ties = _disorder(starts, times)
        if backwards or ties:
            moment = np.repeat(np.arange(len(people)) << 34, np.diff(starts)) + (times - times.min())
            if backwards:
                by_time = np.argsort(moment)
                order, moment = order[by_time], moment[by_time]
            # Of the rows that share an instant, the westernmost stays, then the southernmost.
            again = np.r_[False, moment[1:] == moment[:-1]]
            tied = np.flatnonzero(again | np.r_[again[1:], False])
            rows = order[tied]
            last = rows if tower is None else tower[rows]
            order[tied] = rows = rows[np.lexsort((last, y_m[rows], x_m[rows], moment[tied]))]
            same = (np.diff(x_m[rows], prepend=0) == 0) & (np.diff(y_m[rows], prepend=0) == 0)
            left_out.counts["that repeat another row"] += int((again[tied] & same).sum())
            left_out.counts["at a second place at the same instant"] += int((again[tied] & ~same).sum())
            order, starts = order[~again], starts_of(np.add.reduceat(~again, starts[:-1], dtype=np.int64))
            times = utc_s[order]
        tower = None if tower is None else tower[order]
        return Part(people, starts, times, self.clock.local(times), x_m[order], y_m[order], tower)


def by_person(keys: Ints) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The distinct keys, rising; the order that groups rows by them; and where each group starts."""
    coded = pa.array(keys).dictionary_encode()
    people, rank = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return people, *grouped(rank[coded.indices.to_numpy()], len(people))


def positions(rows: Rows, towers: TowerTable | None) -> Iterable[Floats]:
    """East and north of shelved rows, in the file's own units."""
    return (towers.east[rows[2]], towers.north[rows[2]]) if towers else rows[2:].view(np.float64)


@kernel
def _disorder(starts: Ints, times: Ints) -> tuple[int, int]:
    backwards = ties = 0
    for person in range(len(starts) - 1):
        for i in range(starts[person] + 1, starts[person + 1]):
            backwards += times[i] < times[i - 1]
            ties += times[i] == times[i - 1]
    return backwards, ties
