"""The people table: one row for each person, with where they live and work and how far they move."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.executor import Executor
from wherewalk.core.projection import Projection
from wherewalk.core.records import Partition, Records
from wherewalk.people.customs import Customs
from wherewalk.people.metrics import Metrics
from wherewalk.people.places import HOME, WORK, important_places


def people_table(records: Records, customs: Customs, executor: Executor) -> pa.Table:
    """Measure everybody, in the order of their ids. What a person does not have is null."""
    rows = partial(_rows, customs, records.area.projection)
    table = pa.concat_tables(executor.map(rows, records.parts, "Measuring"))
    ids = records.ids(table["user"].to_numpy())
    # Short ids first, so that numbers written as text come in their natural order.
    by = {"id": ids} if records.numbered else {"length": pc.binary_length(ids), "id": ids}
    order = pc.sort_indices(pa.table(by), [(name, "ascending") for name in by])
    return table.set_column(0, "user", ids).take(order)


def _rows(customs: Customs, projection: Projection, load: Callable[[], Partition]) -> pa.Table:
    part = load()
    people = len(part.keys)
    places = important_places(part, customs)
    metrics = Metrics(part)
    ranges_m = metrics.daily_range_m()
    jumps_m = metrics.jump_m()
    columns = {
        "user": part.keys,
        **projection.columns(places.x_m[:, HOME], places.y_m[:, HOME], "home_"),
        **projection.columns(places.x_m[:, WORK], places.y_m[:, WORK], "work_"),
        "commute_m": places.commute_m.astype(np.float64).round(2),
        "records": np.diff(part.starts),
        "gyration_m": metrics.total_gyration_m().values.round(2),
        "daily_range_m": ranges_m.medians().round(2),
        "active_days": np.bincount(metrics.days.person),
        "longest_range_m": ranges_m.maxima(people).round(2),
        "mean_jump_m": jumps_m.means(people).round(2),
        "longest_jump_m": jumps_m.maxima(people).round(2),
    }
    return pa.table({name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()})
