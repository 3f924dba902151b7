"""The default protection: whatever is kept rests on at least ``min_people`` different people."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wherewalk.city.fit.classes import call_profiles, x_means
from wherewalk.city.fit.count import MAPS, ContributionBounds, Partitions, Plan, count
from wherewalk.city.model.bins import SHAPES
from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import PERSONAL, Privacy
from wherewalk.core.records import Partition, Records
from wherewalk.core.units import DAY_S
from wherewalk.formats.records.buckets import sample_hashes
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import Customs
from wherewalk.people.places import HOME, important_places
from wherewalk.stats.histograms import Histogram, Shape, pool, regrouped
from wherewalk.stats.quadtree import QuadMap, count_map, peel
from wherewalk.stats.tally import Tally

_REGION_PEOPLE = 4
"""A home region holds this many times ``min_people``, so that its own tables can have several entries."""
_CLASS_SAMPLE = 5000
_BEHAVIOUR_PEOPLE = 2000
"""This many times ``min_people``, and 5 million records, fix a histogram more finely than calibration can."""
_CAP = 4
"""Nobody counts for more than this many times the records of the ``min_people``-th busiest person."""


@dataclass(frozen=True)
class Protected:
    """All that is known of the people from here on."""

    maps: dict[str, QuadMap]
    tables: dict[str, Histogram]
    first_day: int
    privacy: Privacy
    notes: dict[str, Any]


def pooled(
    records: Records, coverage: Coverage, customs: Customs, min_people: int, executor: Executor
) -> Protected:
    """Count records and pool the counts. With ``min_people`` 1 nothing is pooled, capped or rounded."""
    reading, grid, pooling = records.reading, coverage.grid, min_people > 1
    if reading.people < min_people:
        raise InputError(
            f"{reading.name} has {reading.people:,} people, and a model that can be shared needs at least "
            f"{min_people} (--min-people). For your own use only, give --min-people 1"
        )
    people, rows = (20_000, 2_000_000) if pooling else (250_000, 10_000_000)
    share = max(min(people / reading.people, rows / reading.records), 100 * min_people / reading.people)
    lot, home, first_day, last_day, calls, *hours = _sample(records.parts, share, coverage, customs, executor)
    busy = partial(np.quantile, q=1 - min_people / len(lot), method="higher")
    most_records, most_days = int(_CAP * busy(calls)), int(_CAP * busy(last_day - first_day + 1))
    region_people = _REGION_PEOPLE * min_people if pooling else 1

    count_map(homes := Tally(), grid, np.arange(len(home)), home.astype(np.int64))
    wards = peel(homes, grid, region_people)
    plan = Plan(
        coverage=coverage,
        customs=customs,
        live_days=reading.days,
        centres=x_means(np.array(hours).T[np.argsort(lot)[:_CLASS_SAMPLE]], min_people),
        caps=ContributionBounds(most_records, most_days, most_records) if pooling else None,
        wards=wards.labels(),
        ward_share=share,
        behaviour_share=max(_BEHAVIOUR_PEOPLE * max(min_people, 10) / reading.people, 5e6 / reading.records),
        every_level=pooling,
    )
    counts = count(plan, records.parts, executor, "Counting")

    maps = {name: peel(counts[name], grid, min_people) for name in MAPS}
    regions = peel(counts["homes"], grid, region_people)
    tables = {name: pool(counts[name], shape, min_people) for name, shape in SHAPES.items()}
    shape = Shape(len(regions.keys), SHAPES["commute"].bins)
    by_region = regrouped(counts["commute_by_home"], shape, regions.labels())
    tables["commute_by_home"] = pool(by_region, shape, min_people)
    start = int(np.sort(first_day)[min_people - 1])
    maps |= {"wards": wards.outline(), "regions": regions.outline()}
    privacy = Privacy("pooled", min_people) if pooling else PERSONAL
    return Protected(maps, tables, start - (start + 3) % 7, privacy, {})


def _sample(
    parts: Partitions, share: float, coverage: Coverage, customs: Customs, executor: Executor
) -> Floats:
    """A column for each person with a lot under ``share``: lot, home, first and last day, records, hours."""
    found = []
    for columns, complete in executor.map(partial(_describe, share, coverage, customs), parts, "Sampling"):
        found.append(columns)
        if complete:
            break
    return np.hstack(found)


def _describe(
    share: float, coverage: Coverage, customs: Customs, load: Callable[[], Partition]
) -> tuple[Floats, bool]:
    chosen = sample_hashes((part := load()).keys) < share
    if not chosen.any():
        return np.empty((29, 0)), True
    part = part.people(chosen)
    slots, calls = customs.slots(part.local_s), np.diff(part.starts)
    home = coverage.cells(part)[important_places(part, customs, slots=slots).row[:, HOME]]
    days = part.local_s[[part.starts[:-1], part.starts[1:] - 1]] // DAY_S
    profiles = call_profiles(np.repeat(np.arange(len(calls)), calls), slots, len(calls))
    return np.vstack([sample_hashes(part.keys), home, days, calls, profiles.T]), not chosen.all()
