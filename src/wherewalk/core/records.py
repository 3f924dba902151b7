"""Location records in memory: whole people, a part of them at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints, starts_of
from wherewalk.core.clock import Clock, day_text
from wherewalk.core.privacy import Privacy
from wherewalk.core.projection import Area
from wherewalk.core.sections import Section, flags, unused_rows
from wherewalk.core.units import show_length


@dataclass(frozen=True)
class Partition:
    """All the records of some people. Person ``i`` has rows ``starts[i]:starts[i + 1]``, in time order.

    A person's key is their id if that is a plain number, and a hash of its text otherwise.
    No two of a person's records share an instant.
    """

    keys: NDArray[np.int64]
    starts: NDArray[np.int64]
    utc_s: Ints
    local_s: Ints
    x_m: NDArray[np.float32]
    y_m: NDArray[np.float32]
    tower: NDArray[np.int32] | None = None

    def people(self, chosen: Bools) -> "Partition":
        """The part that holds only the ``chosen`` people."""
        if chosen.all():
            return self
        counts = np.diff(self.starts)
        return self._taken(chosen, counts, np.repeat(chosen, counts))

    def rows(self, kept: Bools) -> "Partition":
        """The part that holds only the ``kept`` rows, and the people who have any."""
        counts = np.add.reduceat(kept, self.starts[:-1], dtype=np.int64)
        return self._taken(counts > 0, counts, kept)

    def _taken(self, people: Bools, counts: Ints, rows: Bools) -> "Partition":
        columns = (self.utc_s[rows], self.local_s[rows], self.x_m[rows], self.y_m[rows])
        tower = None if self.tower is None else self.tower[rows]
        return Partition(self.keys[people], starts_of(counts[people]), *columns, tower)


@dataclass(frozen=True)
class Towers:
    """A tower table, projected. `Partition.tower` counts its rows."""

    ids: pa.Array
    x_m: Floats
    y_m: Floats


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the reader understood. It describes real people, so it is shown but never stored in a model."""

    name: str
    people: int
    records: int
    days: Ints
    """The local days on which anybody has a record, in order."""
    bounds: tuple[float, float, float, float]
    size_m: tuple[float, float]
    tz: str | None
    tz_source: str
    left_out: dict[str, int]
    examples: dict[str, str] = field(default_factory=dict)
    layout: dict[str, str] = field(default_factory=dict)
    """The kind of file, and the columns that were taken for each role, as the rows of a summary."""
    unused: list[str] = field(default_factory=list)
    """The options of the reader that had no effect."""

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return {
            "name": self.name,
            "people": self.people,
            "records": self.records,
            "first_date": day_text(self.days[0]),
            "last_date": day_text(self.days[-1]),
            "days": len(self.days),
            "bounds": list(self.bounds),
            "tz": self.tz,
            "left_out": self.left_out,
            "layout": self.layout,
            "unused_options": flags(self.unused),
        }

    def section(self) -> Section:
        """The same for reading."""
        width, height = map(show_length, self.size_m)
        box = ",".join(f"{round(edge, 3):.10g}" for edge in self.bounds)
        rows = [
            *self.layout.items(),
            ("People", f"{self.people:,}"),
            ("Records", f"{self.records:,}"),
            (
                "Dates",
                f"{day_text(self.days[0])} to {day_text(self.days[-1])}, {len(self.days):,} with records",
            ),
            ("Area", f"{width} by {height} ({box})"),
            ("Time zone", f"{self.tz or 'unknown'} ({self.tz_source})"),
        ]
        rows += left_out_rows(self.left_out, self.examples) + unused_rows(flags(self.unused))
        return Section(f"Read {self.name}", rows)


def left_out_rows(left_out: dict[str, int], examples: dict[str, str]) -> list[tuple[str, str]]:
    """Rows for a `Section` that say how many input rows were dropped, and why."""
    return [
        ("Left out", f"{count:,} {reason}" + (f" ({examples[reason]})" if reason in examples else ""))
        for reason, count in left_out.items()
    ] or [("Left out", "nothing")]


@dataclass(frozen=True, kw_only=True)
class Records:
    """A set of records, cleaned and split by person. Calling one of ``parts`` loads it; they all pickle."""

    parts: Sequence[Callable[[], Partition]]
    area: Area
    clock: Clock
    towers: Towers | None
    reading: Reading
    privacy: Privacy
    run: str | None
    """As in a `ReferenceFrame`."""
    metadata: dict[str, Any]
    """What wherewalk saved with the table, if it wrote it."""
    names: pa.Table
    """``key`` and ``name`` of each person whose id is not a plain number."""
    numbered: bool
    """Whether the ids came from an integer column."""

    def ids(self, keys: NDArray[np.int64]) -> pa.Array:
        """People's ids, spelled and typed as they came."""
        numbers = pa.array(keys)
        if self.numbered:
            return numbers
        names = self.names["name"].take(pc.index_in(numbers, self.names["key"])).combine_chunks()
        return pc.coalesce(names, numbers.cast(pa.string()))
