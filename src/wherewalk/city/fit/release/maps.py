"""The maps and commutes of a private model.

Homes and workplaces are counted only in districts that hold dozens of people, and take their finer shape from
the one fine map, of all records.
"""

from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from wherewalk.city.fit.privacy.mechanism import Mechanism, Noisy, in_units
from wherewalk.city.fit.release.density import level_entries, noisy_density
from wherewalk.city.fit.release.paper import commute_bins
from wherewalk.city.fit.release.shrinkage import shrunk
from wherewalk.city.fit.release.study import Loaders, Study
from wherewalk.city.fit.release.sums import Entries, summed
from wherewalk.city.model import bins
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition
from wherewalk.people.coverage import Coverage
from wherewalk.people.places import HOME, WORK, important_places
from wherewalk.stats.quadtree import QuadMap, divide
from wherewalk.stats.tally import UNIT, Tally

_RECORDS_FOR_A_HOME = 12
"""With fewer records a person may be a visitor, and their home and workplace weigh less."""
_DISTRICT_SDS, _REGION_SDS = 30, 120
"""A district, and a region of commutes, is split while it holds over this many times the noise in people."""
_MAX_DISTRICTS = 400
_USUAL_COMMUTES_SDS, _COMMUTE_SPREAD = 8, 0.9


def private_maps(
    mechanism: Mechanism,
    parts: Loaders,
    coverage: Coverage,
    allowed: Floats,
    study: Study,
    min_people: int,
    executor: Executor,
) -> tuple[dict[str, QuadMap], dict[str, Floats]]:
    """The maps, and the tables of commutes. The entries of ``homes`` are the districts."""
    grid = coverage.grid
    sums = summed(partial(_count, coverage, study), parts, executor, "Counting")
    visits = noisy_density(mechanism, sums, grid, allowed, study.people, min_people)
    prior = visits.smooth(allowed)
    district_people = max(
        _DISTRICT_SDS * mechanism.noise_sd("zones"), 4 * min_people, study.people / _MAX_DISTRICTS
    )
    districts = divide(grid, prior, district_people)
    district_of, count = districts.labels(), len(districts.keys)
    usual = np.bincount(district_of + 1, prior, count + 1)[1:]

    def anchors(name: str, people: float) -> QuadMap:
        noisy = mechanism.release("anchors", _sums_by(sums[name], district_of, count), 1.0, 0.5)
        weights = shrunk(noisy, usual, 0.5)
        return replace(districts, weights=(weights * people / weights.sum()).astype(np.float32))

    homes = anchors("homes", study.people)
    regions = divide(grid, homes.dense(0, prior), _REGION_SDS * mechanism.noise_sd("commute"))
    tables = _commutes(mechanism, sums["commute"], regions, study.people)
    jobs = anchors("jobs", max(tables["commute"][0, 1:].sum(), 1e-3))
    return {"visits": visits, "homes": homes, "jobs": jobs, "regions": regions}, tables


def _count(coverage: Coverage, study: Study, part: Partition) -> Entries:
    cells, sizes = coverage.cells(part), np.diff(part.starts)
    rows = important_places(part, study.customs).row
    places = np.where(rows < 0, -1, cells[rows]).astype(np.int64)
    evidence = in_units((sizes / min(_RECORDS_FOR_A_HOME, study.records)).clip(max=1))
    works = places[:, WORK] >= 0
    yield "homes", places[:, HOME], evidence
    yield "jobs", places[works, WORK], evidence[works]
    yield "commute", places[:, HOME] * bins.RINGS + commute_bins(places), evidence
    yield from level_entries(coverage.grid, study, sizes, cells)


def _faint_weight(counts: Floats, sd: Floats) -> Floats:
    """What faint counts are worth. Merely clipping them at zero would put people in empty country."""
    positive = counts.clip(0)
    return np.asarray(0.03 * sd + positive * positive**4 / (positive**4 + (1.5 * sd) ** 4 + 1e-300))


def _sums_by(tally: Tally, labels: Ints, count: int, width: int = 1) -> Ints:
    """A tally whose keys are a cell and one of ``width`` bins, by the cells' labels. Label -1 is left out."""
    keys, weights = tally.sums()
    sums = np.zeros((count + 1, width), np.int64)
    np.add.at(sums, (labels[keys // width], keys % width), weights)
    return sums[:-1] if width > 1 else sums[:-1, 0]


def _commutes(mechanism: Mechanism, tally: Tally, regions: QuadMap, people: float) -> dict[str, Floats]:
    """One fine histogram for the city, and for each home region the shares of a few classes."""
    exact = _sums_by(tally, regions.labels(), len(regions.keys), bins.RINGS)
    overall = _smoothed(mechanism.release("commute", exact.sum(axis=0), 1.0, 0.6))
    classes = np.eye(bins.RING_CLASSES, dtype=np.int64)[bins.ring_class(np.arange(bins.RINGS))]
    usual = overall @ classes
    by_class = shrunk(mechanism.release("commute", exact @ classes, 1.0, 0.4), usual, 0.4)
    by_home = (by_class / usual.clip(1e-300)) @ classes.T * overall
    return {"commute": overall[None] * people / overall.sum(), "commute_by_home": by_home}


def _smoothed(rings: Noisy) -> Floats:
    """Clear rings as they are, and faint ones averaged with their neighbours, out to where those vanish."""
    counts, sd = rings
    clear = counts > 5 * sd
    faint = ~clear & (np.arange(len(counts)) > 0)
    window = np.array([1, 2, 3, 2, 1]) / 9
    near = np.convolve(faint, window, "same").clip(1e-9)
    mean = np.convolve(counts * faint, window, "same") / near
    weights = np.where(faint, _faint_weight(mean, 0.5 * sd / np.sqrt(near)), counts.clip(0))
    sure = np.flatnonzero(clear | (mean * np.sqrt(near) > 1.7 * sd) & faint)
    weights[sure.max(initial=0) + 4 :] = 0
    weights[1:] += faint[1:] * _USUAL_COMMUTES_SDS * sd * _usual_commutes(weights[1:])
    weights[0] += 1 / UNIT
    return weights


def _usual_commutes(weights: Floats) -> Floats:
    """By ring, a log-normal law from these weights' median to six times that, for a tail lost in noise."""
    edges = bins.RING_EDGES[: len(weights)]
    median = edges[np.searchsorted(weights.cumsum(), weights.sum() / 2)] + 0.5
    law = NormalDist(np.log(median), _COMMUTE_SPREAD)
    return np.diff([law.cdf(edge) for edge in np.log(np.append(edges, np.inf).clip(median, 6 * median))])
