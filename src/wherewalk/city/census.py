"""From commuter flows to a city model: WHERE's "All Public" inputs (section 4.3.2)."""

from dataclasses import dataclass, replace

import numpy as np

from wherewalk.city import scales
from wherewalk.city.generic import Generic
from wherewalk.city.ground import Ground
from wherewalk.city.histograms import Histogram, Shape
from wherewalk.city.jobs import job_factors
from wherewalk.city.maps import PooledMap, divide
from wherewalk.city.model import City
from wherewalk.city.zoning import Cut, Layout, lay_out, totals, within
from wherewalk.core.arrays import Floats, starts_of
from wherewalk.core.clock import day_number, zone_at
from wherewalk.core.errors import InputError
from wherewalk.core.grid import columns_and_rows
from wherewalk.core.privacy import PUBLIC
from wherewalk.core.streams import Purpose, lots
from wherewalk.core.work import Work
from wherewalk.formats.flows import Flows
from wherewalk.formats.zones import Zones
from wherewalk.people.habits import Habits

_FIRST_DAY = day_number("2024-01-08", "the first day")
_COMMUTERS = 1_500_000
"""Commutes are measured on about this many people, each at a point of their own in their two zones."""
_REGIONS = 1500
_CHUNK_ROWS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class CensusSettings:
    """The choices that turn flows into a city."""

    cut: Cut
    cell_m: float
    zone_radius_m: float
    tz: str | None
    habits: Habits
    generic: Generic


@dataclass(frozen=True)
class Kept:
    """The study ``area`` in words, and what fell in it."""

    area: str
    jobs: float
    jobs_outside: float
    zones: int


def census_city(flows: Flows, zones: Zones, settings: CensusSettings, work: Work) -> tuple[City, Kept]:
    """Build a city of the people who both live and work in the study area."""
    projection, region = settings.cut.resolved(zones, totals(flows.work, flows.count, len(zones.ids)))
    flows, outside = within(flows, region.contains(*projection.to_metres(zones.east, zones.north)))
    homes, jobs = (totals(ends, flows.count, len(zones.ids)) for ends in (flows.home, flows.work))
    if settings.cut == Cut() and outside > (outside + jobs.sum()) / 5:
        raise InputError(
            f"{outside / (outside + jobs.sum()):.0%} of the jobs start or end over 100 km from the median, "
            "so they span several cities; choose one with --radius and --centre, --bounds or --region"
        )
    if not jobs.any():
        raise InputError(
            f"nobody both lives and works in {region.name}; the zones lie at east {zones.east.min():.6g} to "
            f"{zones.east.max():.6g}, north {zones.north.min():.6g} to {zones.north.max():.6g}"
        )
    used = homes + jobs > 0
    layout = lay_out(zones, used, projection, region, settings.cell_m, settings.zone_radius_m)
    kept = Kept(region.name, float(jobs.sum()), outside, int(used.sum()))
    grid, busiest = layout.grid, jobs.argmax()
    by_cell = {
        "homes": layout.spread(homes),
        "jobs": layout.spread(jobs),
        "visits": layout.spread(homes + jobs),
    }
    maps = {name: PooledMap.of_cells(grid, weights) for name, weights in by_cell.items()}
    maps["regions"] = divide(grid, by_cell["homes"], kept.jobs / _REGIONS)
    maps["zones"] = PooledMap.of_cells(grid, np.zeros(0))
    commutes = _commutes(flows, layout, maps["regions"], kept.jobs)
    city = City(
        area=layout.area,
        grid=grid,
        zone=settings.tz or (None if zones.planar else zone_at(zones.east[busiest], zones.north[busiest])),
        habits=settings.habits,
        privacy=PUBLIC,
        first_day=_FIRST_DAY,
        maps=maps,
        tables=settings.generic.tables()
        | {
            "commute": Histogram.of_bins(scales.SHAPES["commute"], commutes.sum(axis=0, keepdims=True)),
            "commute_by_home": Histogram.of_bins(Shape(*commutes.shape), commutes),
        },
        routine=settings.generic.routine(grid.cell_m),
    )
    return replace(city, maps=maps | {"job_factors": job_factors(Ground(city), work, exact=True)}), kept


def _commutes(flows: Flows, layout: Layout, regions: PooledMap, total: float) -> Floats:
    """Commuters as ``[home region, ring]``. Draws are keyed by the zones, so row order cannot matter."""
    labels, bins = regions.labels(), scales.SHAPES["commute"].bins
    counts = np.zeros(len(regions.keys) * bins, np.int64)
    for first in range(0, len(flows.count), _CHUNK_ROWS):
        rows = slice(first, first + _CHUNK_ROWS)
        home, work, count = flows.home[rows], flows.work[rows], flows.count[rows]
        pair = home.astype(np.int64) << 32 | work
        copies = (count * np.float64(_COMMUTERS / total) + lots(pair, 0, Purpose.PLACES.value)).astype(
            np.int64
        )
        row = np.repeat(np.arange(len(pair)), copies)
        key = pair[row] * 2_000_003 + np.arange(len(row)) - starts_of(copies)[row]
        lives = layout.cells_of(home[row], lots(key, 1, Purpose.PLACES.value))
        works = layout.cells_of(work[row], lots(key, 2, Purpose.PLACES.value))
        east, north = np.subtract(columns_and_rows(lives), columns_and_rows(works))
        rings = scales.ring_bins(np.sqrt(east * east + north * north))
        counts += np.bincount(labels[lives] * bins + rings, minlength=len(counts))
    return counts.reshape(-1, bins) * (total / float(counts.sum()))
