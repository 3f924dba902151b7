"""Contacts from records: people meet while their last known positions share a cell (WHERE, section 7.2)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.contacts import Contacts, merged, reserve_contacts
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.observations import Observations
from wherewalk.core.projection import Projection
from wherewalk.core.tracks import ReferenceFrame
from wherewalk.core.units import Quantity, metres, show_length

_EDGE_M = 0.02
"""Positions are held to a centimetre, so one this little short of a cell's edge was written on the edge."""
_DEGREE_M = 111_000.0
_MEETING_BYTES = 100
"""For listing a pair that shares a cell, and joining it to the pair's others."""


@dataclass(frozen=True)
class Cell:
    """The side of a cell, in degrees or in metres. Edges lie at multiples of it."""

    size: float
    degrees: bool

    @classmethod
    def parse(cls, value: Quantity | None, planar: bool) -> Self:
        """Read ``0.01deg`` or a length. The default is the paper's 0.01 degree, or 1 km for planar data."""
        text = str(("1km" if planar else "0.01deg") if value is None else value).strip().lower()
        degrees = text.endswith("deg")
        if degrees and planar:
            raise InputError(f"--cell is {value}, but these records are in metres; give a length such as 1km")
        cell = cls(metres(text.removesuffix("deg"), "--cell"), degrees)
        if cell.size * (_DEGREE_M if degrees else 1) < 1:
            raise InputError(f"--cell is {value}; give at least 1m, or degrees such as 0.01deg")
        return cell

    def __str__(self) -> str:
        return f"{self.size:g} degree" if self.degrees else show_length(self.size)

    def numbers(self, projection: Projection, x_m: Floats, y_m: Floats) -> NDArray[np.int32]:
        """Number the cells that these positions fall in, from 0."""
        if self.degrees or projection.planar:
            x_m, y_m = projection.from_metres(x_m, y_m)
        edge = _EDGE_M / (_DEGREE_M if self.degrees else 1)
        column, row = (np.floor((axis + edge) / self.size).astype(np.int64) for axis in (x_m, y_m))
        coded = pa.array((column << 32) + row).dictionary_encode()
        return np.array(coded.indices)


@dataclass(frozen=True, kw_only=True)
class Occupancy:
    """Who is in which cell from ``start_s`` until just before ``end_s``, in order of start.

    Times are whole seconds. A visit that lasts to the end of the run ends at infinity.
    """

    nodes: pa.Array
    node: NDArray[np.int32]
    cell: NDArray[np.int32]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    span_s: tuple[float, float]
    frame: ReferenceFrame

    @classmethod
    def of(
        cls, observed: Observations, cell: Cell, max_age_s: float = np.inf, gone_s: Floats | None = None
    ) -> Self:
        """A person is at their last record, until it is ``max_age_s`` old or their ``gone_s`` has come."""
        node = observed.node()
        cells = cell.numbers(observed.projection, observed.x_m, observed.y_m)
        end_s = observed.t_s + np.ceil(max_age_s)
        end_s = end_s if gone_s is None else np.minimum(end_s, gone_s[node])
        own = np.diff(node) == 0
        np.minimum(end_s[:-1], observed.t_s[1:], out=end_s[:-1], where=own)
        fresh = np.ones(len(node), np.bool_)
        fresh[1:] = ~own | (np.diff(cells) != 0) | (end_s[:-1] < observed.t_s[1:])
        first, last = np.flatnonzero(fresh), np.flatnonzero(np.roll(fresh, -1))
        order = np.argsort(observed.t_s[first], kind="stable")
        first = first[order]
        end_s = end_s[last[order]]
        last_s = float(observed.t_s.max() if gone_s is None else gone_s.max())
        span_s = float(observed.t_s.min(initial=last_s)), last_s
        return cls(
            nodes=observed.nodes,
            node=node[first],
            cell=cells[first],
            start_s=observed.t_s[first],
            end_s=np.where(end_s > span_s[1], np.inf, end_s),
            span_s=span_s,
            frame=observed.frame,
        )

    def meetings(self) -> int:
        """How often somebody arrives where somebody else is. Counting them lists no pair."""
        return int(self._arrivals[1].sum())

    def contacts(self, executor: Executor) -> Contacts:
        """Every pair that shares a cell. Two who move on together stay in one contact."""
        way_out = "use fewer people or a smaller --cell, or route straight from the records"
        reserve_contacts(self.meetings(), executor, way_out, _MEETING_BYTES)
        order, counts = self._arrivals
        earlier: Ints = np.repeat(np.arange(len(order), dtype=np.int32), counts)
        later = order[np.arange(len(earlier)) - starts_of(counts)[earlier] + earlier + 1]
        earlier = order[earlier]
        last_s = self.span_s[1]
        # A contact that a move ends at the run's last instant must not pass for one that lasts to the end.
        a, b, start_s, ends_s = merged(
            self.node[earlier],
            self.node[later],
            self.start_s[later],
            np.minimum(self.end_s[earlier], self.end_s[later]),
        )
        return Contacts(
            nodes=self.nodes,
            a=a,
            b=b,
            start_s=start_s,
            end_s=np.where(ends_s == last_s, np.nextafter(last_s, -np.inf), ends_s.clip(max=last_s)),
            span_s=self.span_s,
            frame=self.frame,
            open_end=True,
        )

    @cached_property
    def _arrivals(self) -> tuple[Ints, Ints]:
        """The visits by cell and start, and for each how many of the next ones begin while it lasts."""
        order = np.argsort(self.cell, kind="stable").astype(np.int32)
        cell = self.cell[order].astype(np.int64) << 34
        beyond_s = self.span_s[1] + 1
        starts = cell + self.start_s[order].astype(np.int64)
        ends = cell + self.end_s[order].clip(max=beyond_s).astype(np.int64)
        return order, np.searchsorted(starts, ends) - np.arange(len(order)) - 1
