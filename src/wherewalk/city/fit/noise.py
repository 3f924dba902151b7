"""Differential privacy for a person's whole set of records: bound what each gives, then add noise.

Exact counts leave this module only through `Budget.look`. Everything that is decided on the way, from the
caps to where the quadtree splits, is decided on counts that already have their noise.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from wherewalk.city.fit.budget import Budget, Noisy
from wherewalk.city.fit.count import ContributionBounds, Counts, Partitions, Plan, count
from wherewalk.city.fit.protect import Protected
from wherewalk.city.model.bins import MAX_ZONES, SHAPES
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.clock import day_text
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.grid import Grid
from wherewalk.core.privacy import Privacy
from wherewalk.core.units import DAY_S
from wherewalk.people.coverage import Coverage
from wherewalk.people.customs import SLOTS, Customs
from wherewalk.people.motion import person_days
from wherewalk.stats.histograms import Histogram, Shape, count_histogram, exact_counts, regrouped
from wherewalk.stats.quadtree import WHOLE, QuadMap, divide, key_of, pyramid, unpacked
from wherewalk.stats.tally import UNIT, Tally

LEAST_PEOPLE_TIMES_EPSILON = 10_000

_SIZES = np.unique(np.ceil(2 ** (np.arange(49) / 2)).astype(np.int64))
"""The caps to choose from."""
_OVER_CAP = 1500
"""About this many people, over epsilon, are weighed down: with fewer, the noise outweighs the bias."""
_REGION_PEOPLE = 10_000
_ZONE_PEOPLE = 6000
_WIDTHS = {"minutes": 15, "moves": 3, "novelty": 4, "further": 2, "spread": 2, "rate": 2}
"""Bins that are joined before the noise, which is the same for a wide bin as for a narrow one."""
_AMPLE = 20_000
_WIDER = {"minutes": 180, "moves": 12, "roles": 4, "gaps": 4, "spread": 4, "rate": 4}
"""The same where people times epsilon is not ample."""
_NEEDED = ("minutes", "rate", "spread", "commute", "day_records")
_SURE = 5.5
"""Standard deviations beyond which a count is not noise, even among hundreds of empty bins."""


def noised(
    parts: Partitions,
    coverage: Coverage,
    customs: Customs,
    days: tuple[int, int],
    budget: Budget,
    executor: Executor,
) -> Protected:
    """Count records and add noise to the counts. The grid and ``days`` must not come from the records."""
    grid, dates = coverage.grid, np.arange(days[0], days[1] + 1)
    sizes = count(partial(count_sizes, days), parts, executor, "Sizing")

    def look(table: str, bins: int) -> Noisy:
        return budget.look(table, exact_counts(sizes[table], Shape(1, bins))[0], 1)

    people = float(look("people", 1).counts[0])
    if people * budget.epsilon < LEAST_PEOPLE_TIMES_EPSILON:
        raise _too_few(budget)
    over = min(_OVER_CAP / budget.epsilon, 0.2 * people)
    records, spans = (look(table, len(_SIZES)) for table in ("records_each", "days_each"))
    caps = ContributionBounds(
        _cap(records, people / 8), min(_cap(spans, over), len(dates)), _cap(records, people / 2)
    )
    by_day = look("days", len(dates))
    live = by_day.counts + 4 * by_day.sd > 0.25 * people / len(dates)
    plan = Plan(
        coverage=coverage,
        customs=customs,
        live_days=dates[live] if live.any() else dates,
        centres=np.zeros((1, 24)),
        caps=caps,
        every_level=False,
    )
    counts = count(plan, parts, executor, "Counting")

    visits = _noisy_map("visits", counts["visits"], grid, budget, caps.shares, None)
    if not len(visits.keys):
        raise _too_few(budget)
    prior, maps = visits.smooth(), {"visits": visits}
    for name in ("homes", "jobs", "finds"):
        maps[name] = _noisy_map(name, counts[name], grid, budget, caps.of(name), prior)
    zones = np.clip(people * budget.epsilon / _ZONE_PEOPLE, 1, MAX_ZONES)
    maps["zones"] = divide(grid, prior, prior.sum() / zones)
    maps["hourly"] = _noisy_hours(counts["hourly"], maps["zones"], prior, budget, caps.shares)
    maps["regions"] = divide(grid, maps["homes"].dense(), _REGION_PEOPLE / min(budget.epsilon, 10))

    shapes = SHAPES | {"commute_by_home": Shape(len(maps["regions"].keys), SHAPES["commute"].bins)}
    counts["commute_by_home"] = regrouped(
        counts["commute_by_home"], SHAPES["commute"], maps["regions"].labels()
    )
    tables = {"classes": Histogram.of_bins(shapes.pop("classes"), np.array([[people]]))}
    widths = _WIDTHS | (_WIDER if people * budget.epsilon < _AMPLE else {})
    for name, shape in shapes.items():
        exact, width = exact_counts(counts[name], shape), widths.get(name, 1)
        exact = exact[: 2 if name == "minutes" else None]  # there is one class of callers
        noisy = budget.look(
            name, np.add.reduceat(exact, np.arange(0, shape.bins, width), axis=1), caps.of(name)
        )
        tables[name] = (_best_signal if name in _NEEDED else _signal)(noisy, shape, width)
    needed: list[QuadMap | Histogram] = [
        maps["homes"],
        *(tables[name] for name in _NEEDED),
    ]
    # Days that have a range, but no jump that stands out: such a model's people would never move.
    ranges, jumps = (tables[name].dense().sum(axis=0) for name in ("range", "jumps"))
    still = ranges[1:].sum() > 0.2 * ranges.sum() and not jumps[1:].any()
    if still or not all(table.weights.any() for table in needed):
        raise _too_few(budget)
    notes = {"budget": budget.ledger(), "since": day_text(days[0]), "until": day_text(days[1])}
    return Protected(maps, tables, days[0], Privacy("differential", epsilon=budget.epsilon), notes)


def _too_few(budget: Budget) -> InputError:
    return InputError(
        f"by a noisy count there are too few people for --epsilon {budget.epsilon:g}: the model would be "
        f"mostly noise. It needs about {LEAST_PEOPLE_TIMES_EPSILON / budget.epsilon:,.0f} or more within "
        "--bounds and the dates. Give more people or a larger --epsilon, or leave it out to pool instead"
    )


def count_sizes(days: tuple[int, int], parts: Partitions) -> Counts:
    """The tables that come before the caps. Each person weighs 1 at most in each."""
    counts: Counts = defaultdict(Tally)
    for load in parts:
        part = load()
        everyone, day, active = np.arange(len(part.keys)), part.local_s // DAY_S - days[0], person_days(part)
        count_histogram(counts["people"], Shape(1, 1), everyone, 0, 0 * everyone)
        spans = day[part.starts[1:] - 1] - day[part.starts[:-1]] + 1
        for table, size in (("records_each", np.diff(part.starts)), ("days_each", spans)):
            count_histogram(
                counts[table], Shape(1, len(_SIZES)), everyone, 0, np.searchsorted(_SIZES[:-1], size)
            )
        shape, weights = Shape(1, days[1] - days[0] + 1), UNIT // np.bincount(active.person)
        count_histogram(counts["days"], shape, active.person, 0, day[active.starts[:-1]], weights)
    return counts


def _cap(sizes: Noisy, over: float) -> int:
    """The least size that no more than about ``over`` people exceed."""
    people = _best_signal(Noisy(sizes.counts[None], sizes.sd), Shape(1, len(_SIZES)), 1).dense()[0]
    return int(_SIZES[np.argmax(people.sum() - people.cumsum() <= over)])


def _best_signal(noisy: Noisy, shape: Shape, width: int) -> Histogram:
    """`_signal` for a table that is known to hold people: if nothing is sure, take what is likeliest."""
    for sure in (_SURE, 4, 3, 2, 1, 0):
        if (table := _signal(noisy, shape, width, sure)).weights.any():
            break
    return table


def _signal(noisy: Noisy, shape: Shape, width: int, sure: float = _SURE) -> Histogram:
    """What stands out from the noise. Merely clipping negative counts would put people in every empty bin."""
    spans, weights = [], []

    def keep(group: int, first: int, stop: int, weight: float) -> None:
        if weight > 0 and first < stop:
            spans.append((group, first * width, stop * width - 1))
            weights.append(weight)

    for group, counts in enumerate(noisy.counts):
        if not (found := _extent(counts, noisy.sd, sure)):
            continue
        first, stop = found
        beyond = counts[stop:].sum()
        if shape.tail:  # a tail holds little beside its last clear bin, however the noise falls
            beyond = min(counts[stop : stop + 6].sum() - noisy.sd, 3 * counts[stop - 1])
        keep(group, stop, len(counts), beyond)
        for at in range(stop - 1, first - 1, -1):
            if (weight := counts[at:stop].sum()) > noisy.sd * np.sqrt(stop - at) or at == first:
                keep(group, at, at + 1 if counts[at] > _SURE * noisy.sd else stop, weight)
                stop = at
        if (weight := counts[:first].sum()) > noisy.sd * np.sqrt(first):
            keep(group, 0, first, weight)
    return Histogram(shape, np.array(spans, np.int32).reshape(-1, 3), np.array(weights, np.float32))


def _extent(counts: Floats, sd: float, least: float) -> tuple[int, int] | None:
    """The bins from the first to the last that surely hold people, alone or with a few neighbours."""
    first, stop = len(counts), 0
    for width in (1, 3, 3, 9, 9, 27):
        # Only what lies outside the bins found so far counts, or a peak would vouch for its empty neighbours.
        outside = counts * ((np.arange(len(counts)) < first) | (np.arange(len(counts)) >= stop))
        sums = np.convolve(outside, np.ones(width))[width // 2 :][: len(counts)]
        sure = np.flatnonzero((sums > least * sd * np.sqrt(width)) & ((width == 1) | (sums == sums.max())))
        if len(sure):
            first, stop = min(first, int(sure[0])), max(stop, int(sure[-1]) + 1)
            # Next to bins that are sure, a much weaker sign is enough.
            while first > 0 and counts[max(first - 2, 0) : first].mean() > sd:
                first -= 1
            while stop < len(counts) and counts[stop : stop + 2].mean() > 1.5 * sd:
                stop += 1
    return (first, stop) if stop else None


def _sums(cells: Tally, level: Ints | int, nodes: Ints) -> Ints:
    """The exact weight under some nodes."""
    keys, _, weights, _ = cells.entries()
    codes, running = unpacked(keys)[1], np.r_[0, weights.cumsum()]
    first, stop = (running[np.searchsorted(codes, nodes + end << 2 * level)] for end in (0, 1))
    return np.asarray(stop - first)


def _noisy_hours(cells: Tally, zones: QuadMap, prior: Floats, budget: Budget, cap: int) -> QuadMap:
    """Each slot's weight in each zone, in one look. Finer detail than that comes from the other maps."""
    level, node, _ = unpacked(zones.keys)
    nodes = np.arange(SLOTS)[:, None] << 2 * (zones.grid.depth - level) | node
    counts = budget.look("hourly", _sums(cells, level, nodes), cap).counts
    usual = np.bincount(zones.labels() + 1, prior)[1:] / prior.sum()
    weights = counts.clip(0.05 * usual * counts.sum(axis=1, keepdims=True).clip(0))
    return QuadMap(zones.grid, key_of(level, nodes, WHOLE).ravel(), weights.astype(np.float32).ravel())


def _noisy_map(
    name: str, cells: Tally, grid: Grid, budget: Budget, cap: int, prior: Floats | None
) -> QuadMap:
    """Go down the quadtree two levels at a time, looking only under nodes that stand out from the noise.

    The nodes of one level share no record, so each level is one look. Faint nodes take after the ``prior``,
    a map that is already private, or else after their siblings.
    """
    levels = [*range(grid.depth - 2, 0, -2), 0]
    priors = pyramid(np.ones(grid.side**2) if prior is None else prior)
    nodes, mass, above = np.zeros(1, np.int64), None, grid.depth
    keys, weights = [], []
    for level in levels:
        children = nodes[:, None] << 2 * (above - level) | np.arange(4 ** (above - level))
        noisy = budget.look(name, _sums(cells, level, children), cap, len(levels))
        shares, telling = _estimates(noisy, priors[level][children], 2.5 if mass is None else 0.5)
        if mass is not None:
            # A node stays whole if its children tell nothing. Its own count is better than the sum of theirs.
            keys.append(key_of(above, nodes[~telling], WHOLE))
            weights.append(mass[~telling])
            shares = shares * (telling * mass / shares.sum(axis=1).clip(1e-9))[:, None]
        deeper = (shares > 6 * noisy.sd) & (level > 0)
        leaves = (shares > 0) & ~deeper
        keys.append(key_of(level, children[leaves], WHOLE))
        weights.append(shares[leaves])
        nodes, mass, above = children[deeper], shares[deeper], level
    return QuadMap(grid, np.concatenate(keys), np.concatenate(weights).astype(np.float32))


def _estimates(noisy: Noisy, prior: Floats, least: float) -> tuple[Floats, Bools]:
    """The weight of each of some sets of siblings, and whether any in a set is clear of the noise.

    The faint ones share their sum if it is ``least`` deviations above nothing, each between its own count and
    what the prior expects, by how far its count can be trusted.
    """
    clear = noisy.counts > 4 * noisy.sd
    faint = ~clear & (prior > 0)
    rest = noisy.counts.sum(axis=1, keepdims=True, where=faint)
    rest *= rest > least * noisy.sd * np.sqrt(faint.sum(axis=1, keepdims=True))
    expected = rest * prior * faint / prior.sum(axis=1, keepdims=True, where=faint).clip(1e-300)
    trust = expected**2 / (expected**2 + 2 * noisy.sd**2)
    guess = (expected + trust * (noisy.counts - expected)).clip(0)
    guess *= rest / guess.sum(axis=1, keepdims=True).clip(1e-9)
    return np.where(clear, noisy.counts, guess), clear.sum(axis=1) > 0
