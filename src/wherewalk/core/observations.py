"""A whole set of records at once, on the seconds of a run: what tracks, cells and exports start from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.projection import Projection
from wherewalk.core.records import Partition, Records
from wherewalk.core.tracks import MAX_NODES, ReferenceFrame, number_nodes
from wherewalk.core.units import DAY_S

MAX_RECORDS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Person ``i`` is called ``nodes[i]`` and has rows ``starts[i]:starts[i + 1]``, with rising times.

    People are in the order of their ids. Time 0 is the local midnight that opens the first day.
    """

    nodes: pa.Array
    keys: NDArray[np.int64]
    starts: NDArray[np.int64]
    t_s: NDArray[np.float64]
    x_m: Floats
    y_m: Floats
    tower: NDArray[np.int32] | None
    projection: Projection
    frame: ReferenceFrame

    @classmethod
    def of(cls, records: Records, parts: list[Partition] | None = None) -> Self:
        """Gather all the people of a set, or those of some ``parts`` of it."""
        if parts is None:
            if records.reading.records > MAX_RECORDS or records.reading.people > MAX_NODES:
                raise InputError(
                    f"{records.reading.name} has over {MAX_RECORDS:,} records or {MAX_NODES:,} people; "
                    "choose a part with --since, --until or --bounds"
                )
            parts = [load() for load in records.parts]

        def joined(name: str) -> NDArray[np.generic]:
            return np.concatenate([getattr(part, name) for part in parts])

        keys = np.concatenate([part.keys for part in parts])
        nodes, number = number_nodes([records.ids(keys)])
        counts = np.concatenate([np.diff(part.starts) for part in parts])
        order = np.argsort(number)
        rows = rows_of(starts_of(counts), order)
        start_utc_s = int(records.clock.utc(records.reading.days[:1].astype(np.int64) * DAY_S)[0])
        projection = records.area.projection
        return cls(
            nodes=nodes,
            keys=keys[order],
            starts=starts_of(counts[order]),
            t_s=joined("utc_s")[rows].astype(np.float64) - start_utc_s,
            x_m=joined("x_m")[rows].astype(np.float32, copy=False),
            y_m=joined("y_m")[rows].astype(np.float32, copy=False),
            tower=None if parts[0].tower is None else joined("tower")[rows].astype(np.int32, copy=False),
            projection=projection,
            frame=ReferenceFrame(
                projection=projection,
                start_utc_s=start_utc_s,
                tz=records.clock.tz,
                privacy=records.privacy,
                run=records.run,
            ),
        )

    def in_own_metres(self) -> Self:
        """Planar records at the positions that their table gave, not counted from a nearby origin."""
        if not self.projection.planar:
            return self
        x_m, y_m = self.projection.from_metres(self.x_m, self.y_m)
        plain = Projection(0.0, 0.0, planar=True)
        return replace(self, x_m=x_m, y_m=y_m, projection=plain, frame=replace(self.frame, projection=plain))

    def node(self) -> NDArray[np.int32]:
        """The person of each row."""
        return np.repeat(np.arange(len(self.nodes), dtype=np.int32), np.diff(self.starts))

    def utc_s(self) -> NDArray[np.int64]:
        """The instant of each row."""
        return self.t_s.astype(np.int64) + (self.frame.start_utc_s or 0)


def rows_of(starts: Ints, people: Ints) -> NDArray[np.int64]:
    """The rows of some people, in the order given.

    >>> rows_of(np.array([0, 2, 3, 5]), np.array([2, 0])).tolist()
    [3, 4, 0, 1]
    """
    counts = np.diff(starts)[people]
    return np.repeat(starts[people] - starts_of(counts)[:-1], counts) + np.arange(counts.sum())
