"""A comparison from start to end: summarise the real set, then each other one, then score them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.records import Records
from wherewalk.people.customs import Customs
from wherewalk.validate.halves import EVERYONE, FITTED, SPLITS, half
from wherewalk.validate.heat import HeatMaps, heat_maps
from wherewalk.validate.matches import matches
from wherewalk.validate.paired import Pairing, is_scenario_of
from wherewalk.validate.scorecard import Described, Holdout, Scorecard, Scored
from wherewalk.validate.scores import Scorer
from wherewalk.validate.sets import OtherSets
from wherewalk.validate.summary import Settings, Summary

if TYPE_CHECKING:
    from wherewalk.validate.holdout import HoldoutPlan
    from wherewalk.validate.messages import MessageComparison


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked of a comparison. ``pictures`` are for a report."""

    cell_m: float
    customs: Customs
    min_people: int
    seed: int
    holdout: "HoldoutPlan | None"
    messages: bool
    pictures: bool


def compare_sets(
    real: Records, others: OtherSets, request: Request, executor: Executor
) -> tuple[Scorecard, HeatMaps | None]:
    """Score the other sets, or those that a holdout makes. Keep no reference to ``real``: it is let go."""
    if real.reading.people < 2:
        raise InputError(f"{real.reading.name} has one person; a comparison needs a population")
    plan = request.holdout
    settings = Settings.of(real, request.cell_m, request.customs, request.seed, fingerprinted=bool(plan))
    holdout = None
    if plan:
        fitted = half(real, FITTED, request.seed, executor)
        holdout = Holdout(fitted.reading.people, real.reading.people - fitted.reading.people)
        others = OtherSets(plan.sets(plan.model(fitted, executor), fitted, executor), {})
        del fitted
    real_summary = settings.summary(real, executor, split=True, visitors=request.pictures)
    pairing = None
    if "baseline" in real.metadata and any(is_scenario_of(real.metadata, s.metadata) for s in others.sources):
        pairing = Pairing(real, settings.grid, request.customs, executor)
    to_flood = []
    if request.messages:
        to_flood.append(half(real, ~FITTED, request.seed, executor) if plan else real)
    real = replace(real, parts=[])  # their memory goes to the next set

    described, summaries = [], []
    for records in others.read_like(real, executor):
        personal = records.privacy.level == "personal"
        summaries.append(settings.summary(records, executor, visitors=personal and request.pictures))
        described.append(Described.of(records, summaries[-1].distributions()))
        if pairing:
            pairing.add(records)
        if request.messages:
            to_flood.append(records)
        del records

    scorer = Scorer.of(real_summary, summaries, settings.grid, executor)
    against = ~FITTED if plan else EVERYONE
    scorecard = Scorecard(
        real=Described.of(real, scorer.distributions(against)),
        synthetic=[_scored(*one, scorer, bool(plan)) for one in zip(described, summaries, strict=True)],
        floor=scorer.floor(SPLITS[:1] if plan else SPLITS),
        means=scorer.means(against),
        holdout=holdout,
        cell_m=request.cell_m,
        emd_cell_m=scorer.grid.cell_m,
        min_people=request.min_people,
        seed=request.seed,
        scenarios=pairing.effects if pairing else [],
        unpaired=pairing.unpaired if pairing else {},
        messages=_flooded(to_flood, request.seed, executor) if request.messages else None,
    )
    if not request.pictures:
        return scorecard, None
    return scorecard, heat_maps([real_summary, *summaries], settings, request.min_people)


def _flooded(sets: list[Records], seed: int, executor: Executor) -> "MessageComparison":
    from wherewalk.validate.messages import compare_messages

    return compare_messages(sets[0], sets[1:], executor, seed=seed)


def _scored(one: Described, summary: Summary, scorer: Scorer, holdout: bool) -> Scored:
    if not holdout:
        return Scored(**vars(one), errors=scorer.errors(summary, one.name))
    return Scored(
        **vars(one),
        errors=scorer.errors(summary, one.name, ~FITTED),
        fitted_errors=scorer.errors(summary, one.name, FITTED),
        matches=matches(np.concatenate(scorer.real.fingerprints), np.concatenate(summary.fingerprints)),
    )
