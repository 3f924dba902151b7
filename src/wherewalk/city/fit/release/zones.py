"""Where the records are in each band of hours, and how often people share a cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wherewalk.city.fit.privacy.mechanism import Mechanism, Noisy, in_units, shortening
from wherewalk.city.fit.release.maps import shrunk
from wherewalk.city.fit.release.study import Loaders, Study
from wherewalk.city.fit.release.sums import Entries, summed
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.model.routine import BAND_OF_HOUR, BANDS
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.people.coverage import Coverage
from wherewalk.stats.tally import UNIT, Tally, counts_by_person

_BOUND = 0.5
_QUIET_SHARE, _BOOST_POWER = 0.1, 0.8
"""The records of a band with less than this share count for more, or its map would be all noise."""
_MIX_SPREAD = 0.3
_VARIATION = 0.18


class Meeting(NamedTuple):
    """The ``chance`` that records of two people share a cell, less the square of whatever share of the
    records a cell has beyond ``crowded``."""

    chance: float
    crowded: float


def by_zone(
    mechanism: Mechanism,
    parts: Loaders,
    coverage: Coverage,
    study: Study,
    surfaces: Surfaces,
    by_slot: Floats,
    executor: Executor,
) -> tuple[Floats, Meeting | None]:
    """Each band's shares by zone, and the chance of meeting. ``by_slot`` is as released."""
    visits, zone_of = surfaces.visits, surfaces.zone_of
    if mechanism.private:
        homes = surfaces.city.maps["homes"]
        district_of = homes.labels() % np.int32(len(homes.keys) + 1)
        quiet = _QUIET_SHARE / np.bincount(np.tile(BAND_OF_HOUR, 2), by_slot)
        boosts = (quiet**_BOOST_POWER).clip(1, max(0.3 * _BOUND * study.record_cap, 1))
        count = _Counter(coverage, study.record_cap, district_of, boosts, _BOUND)
    else:
        count = _Counter(coverage, study.record_cap, zone_of, np.ones(BANDS), np.inf)
    sums = summed(count, parts, executor, "Zoning")

    usual = np.bincount(count.district_of, visits)
    keys = np.arange(len(usual)) * BANDS + np.arange(BANDS)[:, None]
    by_band, sd = mechanism.release("zones", sums["zones"].at(keys), _BOUND)
    all_hours = Noisy((by_band / count.boosts[:, None]).sum(axis=0), sd * np.linalg.norm(1 / count.boosts))
    maps = [shrunk(all_hours, usual, _VARIATION / 1.5)]
    for name in ("homes", "jobs"):
        maps.append(np.bincount(count.district_of, surfaces.dense(name)).astype(np.float64))
    expected = np.array([_likeliest_mix(maps, Noisy(counts, sd)) for counts in by_band])
    factors = shrunk(Noisy(by_band, sd), expected, _VARIATION) / usual.clip(1e-300)
    zones = np.array([np.bincount(zone_of, visits * band[count.district_of]) for band in factors], np.float64)
    meeting = _meeting(mechanism, sums, visits, max(all_hours.values.sum(), 1.0), study.people)
    return zones / zones.sum(axis=1, keepdims=True).clip(1e-300), meeting


def _likeliest_mix(maps: list[Floats], noisy: Noisy) -> Floats:
    """The mix of some maps that is nearest to noisy counts, and leans to the first if those say little.

    A night's records are too few to map, but enough to show that they lie where the homes are.
    """
    from scipy.optimize import nnls

    shares = np.array([one / max(one.sum(), 1e-300) for one in maps]).T
    total = max(noisy.values.sum(), noisy.sd, 1e-9)
    errors = np.hypot(noisy.sd, _VARIATION * total * shares.mean(axis=1)) + 1e-9 * total
    prior = np.eye(len(maps)) / _MIX_SPREAD
    weights, _ = nnls(
        np.vstack([total * shares / errors[:, None], prior]), np.r_[noisy.values / errors, prior[0]]
    )
    return np.asarray(shares @ weights + 0.02 * shares[:, 0])


def _meeting(
    mechanism: Mechanism, sums: dict[str, Tally], visits: Floats, total: float, people: float
) -> Meeting | None:
    # Over cells, f(all people's weight) less the sum of f(each one's), where f(x) is x * x / 2 up to a limit
    # and then straight. That is the sum over pairs of people where cells are not crowded, and one person,
    # whose weights add up to 1 at most, changes it by no more than the limit.
    limit = int(UNIT * (1 + 4 * total * ((visits / visits.sum()) ** 2).sum())) if mechanism.private else 2**62
    crowds = sums["cells"].sums()[1].astype(object)
    twice = (np.minimum(crowds, limit) * (2 * crowds - np.minimum(crowds, limit))).sum()
    twice -= int(sums["own"].at(np.zeros(1, np.int64))[0])
    (pairs,), sd = mechanism.release("meeting", np.array([twice // (2 * UNIT)]), limit / UNIT + 1 / UNIT)
    if pairs <= 0:
        return None
    return Meeting(2 * max(pairs, sd) / total**2 / (1 - 1 / people), limit / UNIT / total)


@dataclass(frozen=True)
class _Counter:
    coverage: Coverage
    record_cap: float
    district_of: Ints
    boosts: Floats
    """What a record of each band counts for."""
    bound: float

    def __call__(self, part: Partition) -> Entries:
        sizes = np.diff(part.starts)
        whose = np.repeat(np.arange(len(sizes)), sizes)
        band = BAND_OF_HOUR[part.local_s % DAY_S // HOUR_S]
        district = self.district_of[self.coverage.cells(part)]
        person, keys, records = counts_by_person(whose, district * BANDS + band)
        boosted = records * self.boosts[keys % BANDS]
        weight = 1 / sizes.clip(self.record_cap)
        weight *= shortening(weight * np.sqrt(np.bincount(person, boosted**2)), self.bound)
        yield "zones", keys, in_units(boosted * weight[person])

        person, cells, records = counts_by_person(whose, self.coverage.grid.cells(part.x_m, part.y_m))
        weights = in_units(records * weight[person])
        yield "cells", cells, weights
        yield "own", np.zeros(1, np.int64), np.array([(weights * weights).sum()])
