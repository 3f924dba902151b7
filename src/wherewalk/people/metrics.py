"""One row for each person: where they live and work, and how far they move."""

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.projection import Projection
from wherewalk.core.records import Partition
from wherewalk.people.customs import Customs
from wherewalk.people.motion import gyration_m, person_days, range_m, steps_m
from wherewalk.people.places import HOME, WORK, important_places


def portraits(part: Partition, customs: Customs, projection: Projection) -> pa.Table:
    """The people table of a part, with keys for ids. What a person does not have is null."""
    places, days = important_places(part, customs), person_days(part)
    active_days, records = np.bincount(days.person), np.diff(part.starts)
    ranges_m = _sorted_within(days.person, range_m(days.starts, part.x_m, part.y_m))
    first_day, last_day = starts_of(active_days)[:-1], starts_of(active_days)[1:] - 1
    middle = first_day + last_day
    jumps_m = steps_m(part)
    jumps_m[days.starts[:-1]] = 0
    jumps = np.where(records > active_days, records - active_days, np.nan)

    def rounded(lengths_m: Floats) -> Floats:
        return lengths_m.astype(np.float64).round(2)

    columns = {
        "user": part.keys,
        **projection.columns(places.x_m[:, HOME], places.y_m[:, HOME], "home_"),
        **projection.columns(places.x_m[:, WORK], places.y_m[:, WORK], "work_"),
        "commute_m": rounded(places.commute_m),
        "records": records,
        "gyration_m": rounded(gyration_m(part.starts, part.x_m, part.y_m)),
        "daily_range_m": rounded((ranges_m[middle // 2] + ranges_m[(middle + 1) // 2]) / 2),
        "active_days": active_days,
        "longest_range_m": rounded(ranges_m[last_day]),
        "mean_jump_m": rounded(np.add.reduceat(jumps_m, part.starts[:-1], dtype=np.float64) / jumps),
        "longest_jump_m": rounded(
            np.where(jumps > 0, np.maximum.reduceat(jumps_m, part.starts[:-1]), np.nan)
        ),
    }
    return pa.table({name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()})


def _sorted_within(person: Ints, lengths_m: Floats) -> Floats:
    """Each person's lengths, rising, to the millimetre. One sort of integers does it."""
    packed: Ints = np.sort(person << 32 | np.rint(lengths_m * 1000).astype(np.int64))
    return (packed & 0xFFFFFFFF).astype(np.float64) / 1000
