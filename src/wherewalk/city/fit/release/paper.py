"""The WHERE paper's maps and tables (section 2), counted exactly."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wherewalk.city.fit.measures.fortnights import live_numbers, presence_of
from wherewalk.city.fit.release.classes import call_profiles, nearest, x_means
from wherewalk.city.fit.release.flows import flow_keys
from wherewalk.city.fit.release.study import Loaders, Study, over_sample
from wherewalk.city.fit.release.sums import Entries, summed
from wherewalk.city.model import bins
from wherewalk.city.model.schema import MAPS, PAPER_TABLES, table_shape
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.grid import columns_and_rows
from wherewalk.core.records import Partition
from wherewalk.core.units import DAY_S
from wherewalk.formats.records.buckets import sample_hashes
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import SLOTS
from wherewalk.people.motion import person_days
from wherewalk.people.places import HOME, WORK, important_places
from wherewalk.stats.quadtree import WHOLE, QuadMap, key_of
from wherewalk.stats.tally import UNIT, Tally

_CLASS_PEOPLE = 5000
_CALL_PEOPLE, _CALL_RECORDS = 20_000, 5_000_000
"""The tables of calls come from a sample of the larger of these."""
_WARD_PEOPLE, _WARD_RECORDS = 250_000, 10_000_000
"""The hourly maps by home come from a sample of the smaller of these."""


class Counted(NamedTuple):
    """A city's ``maps`` and ``tables``, and its ``flows`` from cell to cell, which are not yet released."""

    maps: dict[str, QuadMap]
    tables: dict[str, Floats]
    flows: Tally


def paper_tables(parts: Loaders, coverage: Coverage, study: Study, executor: Executor) -> Counted:
    """Count the maps and the tables. Nothing protects the people in them."""
    grid = coverage.grid
    sampled = over_sample(
        partial(_profiles, study), parts, _CLASS_PEOPLE / study.people, executor, "Sampling"
    )
    hashes, profiles = map(np.concatenate, zip(*sampled, strict=True))
    count = _Counter(
        coverage=coverage,
        study=study,
        centres=x_means(profiles[np.argsort(hashes)]),
        call_share=max(_CALL_PEOPLE, _CALL_RECORDS / study.records) / study.people,
        ward_share=min(_WARD_PEOPLE, _WARD_RECORDS / study.records) / study.people,
    )
    tallies = summed(count, parts, executor, "Counting")
    sums = {name: tallies[name].sums() for name in (*MAPS, *PAPER_TABLES)}

    # Each cell with a home in it is a region of its own, and a ward. Until here those went by the cell.
    home_cells = sums["homes"][0]
    for name, size in (("commute_by_home", bins.RINGS), ("hourly_by_home", SLOTS * grid.side**2)):
        keys, weights = sums[name]
        sums[name] = np.searchsorted(home_cells, keys // size) * size + keys % size, weights
    maps = {
        name: QuadMap(grid, key_of(0, sums[name][0], WHOLE), (sums[name][1] / UNIT).astype(np.float32))
        for name in ("homes", "jobs", "visits", "hourly", "hourly_by_home")
    }
    maps["regions"] = maps["wards"] = maps["homes"].outline()
    tables: dict[str, Floats] = {}
    for name in PAPER_TABLES:
        tables[name] = np.zeros(table_shape(name, len(home_cells)))
        tables[name].flat[sums[name][0]] = sums[name][1] / UNIT
    return Counted(maps, tables, tallies["flows"])


def commute_bins(cells: Ints) -> Ints:
    """The ring of each commute, from ``cells[person, place]``, which is -1 where there is no such place."""
    points = _points(cells)
    return bins.ring_bins(np.abs(points[:, WORK] - points[:, HOME]))


def _points(cells: Ints) -> np.ndarray[tuple[int, ...], np.dtype[np.complex128]]:
    column, row = columns_and_rows(cells)
    return np.where(cells < 0, np.nan, column + 1j * row)


def _profiles(study: Study, part: Partition) -> tuple[Floats, Floats]:
    return sample_hashes(part.keys), call_profiles(part, study.customs.slots(part.local_s))


@dataclass(frozen=True, kw_only=True)
class _Counter:
    coverage: Coverage
    study: Study
    centres: Floats
    """The call-time classes."""
    call_share: float
    ward_share: float

    def __call__(self, part: Partition) -> Entries:
        customs, cell_count = self.study.customs, self.coverage.grid.side**2
        slots = customs.slots(part.local_s).astype(np.int64)
        cells = self.coverage.cells(part).astype(np.int64)
        sizes, hashes = np.diff(part.starts), sample_hashes(part.keys)
        sampled = hashes < self.call_share
        found = important_places(part, customs, 2 + bins.FURTHER_PLACES * bool(sampled.any()), slots)
        # A place counts in the cell of its most used position: the cluster's centre may be an empty cell.
        places = np.where(found.row < 0, -1, cells[found.row])
        commute = commute_bins(places)
        in_ward = np.repeat(hashes < self.ward_share, sizes)
        home_slots = np.repeat(places[:, HOME], sizes)[in_ward] * SLOTS + slots[in_ward]
        keys = {
            "homes": places[:, HOME],
            "jobs": places[places[:, WORK] >= 0, WORK],
            "flows": flow_keys(self.coverage.grid, places[places[:, WORK] >= 0]),
            "visits": cells,
            "hourly": slots * cell_count + cells,
            "hourly_by_home": home_slots * cell_count + cells[in_ward],
            "commute": commute,
            "commute_by_home": places[:, HOME] * bins.RINGS + commute,
            "roles": found.role.astype(np.int64) * SLOTS + slots,
        }
        if sampled.any():
            keys["further"] = _further(places[sampled], commute[sampled])
            keys |= self._calls(part.people(sampled), slots[np.repeat(sampled, sizes)])
        for name, own in keys.items():
            yield name, own, np.full(len(own), UNIT)

    def _calls(self, part: Partition, slots: Ints) -> dict[str, Ints]:
        """CallTime by class, and PerUserCallsPerDay over the live days on which each person takes part."""
        people, study = len(part.keys), self.study
        kind = nearest(call_profiles(part, slots), self.centres)
        group = 2 * np.repeat(kind, np.diff(part.starts)) + (slots >= 24)

        days = person_days(part)
        live: Bools = live_numbers(part.local_s[days.firsts], study.live_days) >= 0
        total, squares = (np.bincount(days.person, live * days.sizes**power, people) for power in (1, 2))
        first, stop = presence_of(part, study.live_days, study.idle_run)
        present = (stop - first)[total > 0]
        mean = total[total > 0] / present
        spread = np.sqrt((squares[total > 0] / present - mean**2).clip(0)) / mean
        rate, spread_bin = bins.bin_of(bins.RATE_EDGES, mean), bins.bin_of(bins.SPREAD_EDGES, spread)
        return {
            "classes": kind,
            "minutes": group * bins.MINUTES + part.local_s % DAY_S // 60,
            "rate": rate,
            "spread": np.r_[
                spread_bin, (1 + bins.RATE_CLASS[rate]) * PAPER_TABLES["spread"].bins + spread_bin
            ],
        }


def _further(cells: Ints, commute: Ints) -> Ints:
    """AverageDistance: how far a further place lies from those before it, overall and given the commute."""
    points, keys = _points(cells), []
    for number in range(bins.FURTHER_PLACES):
        so_far = np.arange(len(cells)) if number == 0 else np.flatnonzero(cells[:, number + 1] >= 0)
        distances = np.abs(points[so_far, : number + 2] - points[so_far, number + 2, None])
        with np.errstate(invalid="ignore"):
            rings = bins.ring_bins(np.nansum(distances, axis=1) / (~np.isnan(distances)).sum(axis=1))
        overall = number * (1 + bins.RING_CLASSES)
        keys += [
            group * bins.RINGS + rings for group in (overall, overall + 1 + bins.ring_class(commute[so_far]))
        ]
    return np.concatenate(keys)
