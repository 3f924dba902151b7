"""What is compared, and how each measure is taken from people's records."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wherewalk.core.arrays import Ints
from wherewalk.core.grid import Grid
from wherewalk.people.metrics import Metric, Metrics
from wherewalk.people.places import Places


@dataclass(frozen=True)
class Measure:
    """``key`` is its name in results, and ``meaning`` says in plain words what is measured."""

    key: str
    title: str
    kind: Literal["length", "duration", "count"]
    meaning: str

    @property
    def name(self) -> str:
        """What a sentence calls it."""
        return self.title[0].lower() + self.title[1:]


HOURLY_EMD = Measure("hourly_emd_m", "Hourly map (EMD)", "length", "where the records are, hour by hour")
DAILY_RANGE = Measure("daily_range_m", "Daily range", "length", "between a day's two farthest records")
JUMP = Measure("jump_m", "Jump", "length", "from one record to the next within a day")
GYRATION = Measure("gyration_m", "Radius of gyration", "length", "how widely a person's week is spread")
PLACES = Measure("places_a_day", "Places a day", "count", "different cells on a day with records")
RECORDS = Measure("records_a_day", "Records a day", "count", "on a day with records")
GAP = Measure("gap_s", "Time between records", "duration", "of one person, up to a week")
COMMUTE = Measure("commute_m", "Commute", "length", "from home to work in a straight line")

INDIVIDUAL = (DAILY_RANGE, JUMP, GYRATION, PLACES, RECORDS, GAP, COMMUTE)
MEASURES = (HOURLY_EMD, *INDIVIDUAL)


def observed(metrics: Metrics, places: Places, grid: Grid, live_days: Ints) -> dict[str, Metric]:
    """Each individual measure of some people."""
    commuters = np.flatnonzero(~np.isnan(places.commute_m))
    return {
        DAILY_RANGE.key: metrics.daily_range_m(),
        JUMP.key: metrics.jump_m(),
        GYRATION.key: metrics.weekly_gyration_m(live_days),
        PLACES.key: metrics.places_a_day(grid),
        RECORDS.key: metrics.records_a_day(),
        GAP.key: metrics.gap_s(live_days),
        COMMUTE.key: Metric(places.commute_m[commuters], commuters),
    }
