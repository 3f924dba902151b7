"""Where the records are at each hour of the day, and the EMD between two such maps."""

from typing import Self

import numpy as np

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.grid import MAX_DEPTH, columns_and_rows
from wherewalk.stats.emd.transport import transport
from wherewalk.validate.counts import Counts, GroupCounts
from wherewalk.validate.halves import EVERYONE

HOURS = range(24)
CELL_BITS = 2 * MAX_DEPTH


class HourlyMaps(GroupCounts):
    """Counts of records by hour, cell and group of people."""

    @classmethod
    def of_records(cls, hour: Ints, cells: Ints, group: Ints) -> Self:
        """Count some records."""
        return cls.of(hour.astype(np.int64) << CELL_BITS | cells, group)

    def at(self, hour: int, groups: Bools = EVERYONE, coarser: int = 0) -> Counts:
        """The map of some groups of people, on cells that are doubled in size ``coarser`` times."""
        cells, counts = self.over(groups, range(hour << CELL_BITS, hour + 1 << CELL_BITS))
        return Counts.summed(cells >> 2 * coarser, counts) if coarser else Counts(cells, counts)


def cells_apart(maps: tuple[Counts, Counts]) -> float | None:
    """The EMD between two maps, in cells. If either has no records there is none."""
    a, b = maps
    if not (len(a.values) and len(b.values)):
        return None
    cells, surplus = a.surplus_over(b)
    return transport(*columns_and_rows(cells), surplus).middle
