"""What is compared, and how each measure is taken from people's records."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.core.records import Partition
from wherewalk.people import motion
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


def observed(
    part: Partition, places: Places, grid: Grid, live_days: Ints
) -> dict[str, tuple[Floats | Ints, Ints]]:
    """The values of each individual measure, and whose each value is."""
    person = np.repeat(np.arange(len(part.keys)), np.diff(part.starts))
    days = motion.person_days(part)
    weeks, whole = motion.person_weeks(part, live_days)
    jumps_m, jump_rows = motion.jumps_m(part, days)
    gaps_s, gap_rows = motion.gaps_s(part, live_days)
    commuters = np.flatnonzero(~np.isnan(places.commute_m))
    return {
        DAILY_RANGE.key: (motion.range_m(days.starts, part.x_m, part.y_m), days.person),
        JUMP.key: (jumps_m, person[jump_rows]),
        GYRATION.key: (motion.gyration_m(weeks.starts, part.x_m, part.y_m)[whole], weeks.person[whole]),
        PLACES.key: (motion.distinct_cells(days.starts, grid.cells(part.x_m, part.y_m)), days.person),
        RECORDS.key: (days.sizes, days.person),
        GAP.key: (gaps_s, person[gap_rows]),
        COMMUTE.key: (places.commute_m[commuters], commuters),
    }
