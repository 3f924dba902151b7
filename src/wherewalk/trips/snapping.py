"""Records on their way to tracks or cells: dense GPS goes through stay detection, and nothing is thinned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wherewalk.core.arrays import Bools
from wherewalk.core.clock import Clock
from wherewalk.core.observations import Observations
from wherewalk.core.records import Partition
from wherewalk.people.stays import find_stays


@dataclass(frozen=True)
class Snapped:
    """Observations in which the fixes of a stay lie at its centre."""

    observed: Observations
    clock: Clock
    en_route: Bools
    """The records that a trip passes through without a stop."""
    dense_people: int

    @classmethod
    def of(cls, observed: Observations, clock: Clock) -> Self:
        """People whose records are sparse stay as they are."""
        utc_s = observed.utc_s()
        x_m, y_m = np.asarray(observed.x_m, np.float32), np.asarray(observed.y_m, np.float32)
        stays = find_stays(Partition(observed.keys, observed.starts, utc_s, clock.local(utc_s), x_m, y_m))
        if stays is None:
            return cls(observed, clock, np.zeros(len(utc_s), np.bool_), 0)
        observed = replace(observed, x_m=stays.snapped.x_m, y_m=stays.snapped.y_m, tower=None)
        return cls(observed, clock, stays.en_route, int(stays.dense[observed.starts[:-1]].sum()))
