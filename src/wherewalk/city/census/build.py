"""From commuter flows to a city model: WHERE's "All Public" inputs (section 4.3.2)."""

from dataclasses import dataclass, replace

import numpy as np

from wherewalk.city.census.generic import Generic
from wherewalk.city.census.jobs import job_factors
from wherewalk.city.census.zoning import Cut, Layout, lay_out, totals, within
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.model import bins
from wherewalk.city.model.city import City
from wherewalk.core.arrays import Floats
from wherewalk.core.clock import day_number, tz_at
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.grid import columns_and_rows
from wherewalk.core.privacy import PERSONAL, PUBLIC
from wherewalk.core.streams import Purpose, uniforms
from wherewalk.formats.census.flows import Flows
from wherewalk.formats.census.zones import Zones
from wherewalk.people.customs import Customs
from wherewalk.stats.quadtree import QuadMap, divide

_FIRST_DAY = day_number("2024-01-08", "the first day")
_COMMUTERS = 1_500_000
"""Commutes are measured on this many people, each at a point of their own in their two zones."""
_REGIONS = 1500


@dataclass(frozen=True, kw_only=True)
class CensusSettings:
    """The choices that turn flows into a city."""

    cut: Cut
    cell_m: float
    zone_radius_m: float
    tz: str | None
    customs: Customs
    generic: Generic
    public: bool
    """Whether the user says that the flows are published."""


@dataclass(frozen=True)
class Kept:
    """The study ``area`` in words, and what fell in it."""

    area: str
    jobs: float
    jobs_outside: float
    zones: int


def census_city(
    flows: Flows, zones: Zones, settings: CensusSettings, executor: Executor
) -> tuple[City, Kept]:
    """Build a city of the people who both live and work in the study area."""
    privacy = PUBLIC if settings.public or flows.lodes else PERSONAL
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
    grid = layout.grid
    by_cell = {
        "homes": layout.spread(homes),
        "jobs": layout.spread(jobs),
        "visits": layout.spread(homes + jobs),
    }
    maps = {name: QuadMap.of_cells(grid, weights) for name, weights in by_cell.items()}
    maps["regions"] = divide(grid, by_cell["homes"], kept.jobs / _REGIONS)
    maps["zones"] = QuadMap.of_cells(grid, np.zeros(0))
    commutes = _commutes(flows, layout, maps["regions"], kept.jobs)
    city = City(
        area=layout.area,
        grid=grid,
        tz=settings.tz or _time_zone(zones, int(jobs.argmax())),
        customs=settings.customs,
        privacy=privacy,
        first_day=_FIRST_DAY,
        maps=maps,
        tables=settings.generic.tables()
        | {"commute": commutes.sum(axis=0, keepdims=True), "commute_by_home": commutes},
        routine=settings.generic.routine(),
    )
    return replace(city, maps=maps | {"job_factors": job_factors(Surfaces(city), executor)}), kept


def _time_zone(zones: Zones, busiest: int) -> str | None:
    if zones.planar:
        return None
    if zones.north[busiest] < -62:
        raise InputError(f"{zones.name} lies in Antarctica. Are lat and lon swapped? If not, give --tz")
    return tz_at(zones.east[busiest], zones.north[busiest])


def _commutes(flows: Flows, layout: Layout, regions: QuadMap, total: float) -> Floats:
    """Commuters as ``[home region, ring]``, from people taken at even steps through the sorted flows."""
    from scipy.sparse import csr_array

    pairs = csr_array((flows.count.astype(np.float64), (flows.home, flows.work)))
    pairs.sum_duplicates()  # so that neither the order of rows nor how they are split can matter
    person, sums = np.arange(_COMMUTERS), pairs.data.cumsum()
    pair = np.searchsorted(sums, (person + 0.5) * sums[-1] / _COMMUTERS)
    home = np.searchsorted(pairs.indptr, pair, "right") - 1
    lives = layout.cells_of(home, uniforms(person, 0, Purpose.PLACES.value))
    works = layout.cells_of(pairs.indices[pair], uniforms(person, 1, Purpose.PLACES.value))
    east, north = np.subtract(columns_and_rows(lives), columns_and_rows(works))
    rings = bins.ring_bins(np.sqrt(east * east + north * north))
    counts = np.bincount(
        regions.labels()[lives] * bins.RINGS + rings, minlength=len(regions.keys) * bins.RINGS
    )
    return counts.reshape(-1, bins.RINGS) * (total / _COMMUTERS)
