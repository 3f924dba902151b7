"""What a report may show: the scorecard, less every figure that rests on too few people.

The distance from an hour with one person in it to a known synthetic map says where that person was.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.validate.halves import EVERYONE, FITTED
from wherewalk.validate.measures import CLASSIFIER, ENTROPY, HABITS, HOURLY_EMD, INDIVIDUAL, RANK, VOLUME
from wherewalk.validate.scorecard import Described, Scorecard, Scored
from wherewalk.validate.scores import Errors, mean_of_known
from wherewalk.validate.summary import Summary

_Set = TypeVar("_Set", bound=Described)


@dataclass(frozen=True)
class _Thin:
    """The hours and the measures that rest on too few people."""

    hours: Bools
    measures: frozenset[str]

    @classmethod
    def of(cls, summary: Summary, groups: Bools, min_people: int) -> Self:
        support = summary.support
        people = {m.key: int(support.values.counts(m.key, groups).sum()) for m in INDIVIDUAL}
        people |= {m.key: int(summary.weeks.people_of(m.key, groups).counts.max(initial=0)) for m in HABITS}
        people[CLASSIFIER.key] = people[ENTROPY.key]
        hours = ~support.crowded_hours(summary.totals.hourly, groups, min_people)
        measures = {key for key, count in people.items() if count < min_people}
        return cls(hours, frozenset(measures | {HOURLY_EMD.key} if hours.all() else measures))

    def __or__(self, other: "_Thin") -> "_Thin":
        return _Thin(self.hours | other.hours, self.measures | other.measures)

    def hidden_in(self, errors: Errors) -> Errors:
        by_hour_m = [
            None if thin else emd for thin, emd in zip(self.hours, errors.emd_by_hour_m, strict=True)
        ]
        # The mean is taken again, or subtracting the hours that are shown would give those that are not.
        hidden = dict.fromkeys(self.measures) | {HOURLY_EMD.key: mean_of_known(by_hour_m)}
        return replace(errors, **hidden, emd_by_hour_m=by_hour_m)


def disclosable(scorecard: Scorecard, real: Summary, others: Sequence[Summary]) -> Scorecard:
    """Apply the scorecard's ``min_people`` to the real set, and to any other that is personal."""
    min_people = scorecard.min_people
    if min_people == 1:
        return scorecard
    against = ~FITTED if scorecard.holdout else EVERYONE
    thin = _Thin.of(real, against, min_people)
    if scorecard.holdout:
        thin |= _Thin.of(real, FITTED, min_people)

    def scored(one: Scored, summary: Summary) -> Scored:
        either = thin
        if one.personal:
            either |= _Thin.of(summary, EVERYONE, min_people)
            one = _described(one, summary, EVERYONE, min_people)
        return replace(
            one,
            errors=either.hidden_in(one.errors),
            fitted_errors=one.fitted_errors and either.hidden_in(one.fitted_errors),
            giveaways=[] if CLASSIFIER.key in either.measures else one.giveaways,
        )

    return replace(
        scorecard,
        real=_described(scorecard.real, real, against, min_people),
        synthetic=[scored(*one) for one in zip(scorecard.synthetic, others, strict=True)],
        floor=thin.hidden_in(scorecard.floor),
        means=scorecard.means | dict.fromkeys(thin.measures),
    )


def _described(one: _Set, summary: Summary, groups: Bools, min_people: int) -> _Set:
    representatives = summary.support.values
    distributions = {
        key: found and summary.totals.histograms.pooled(key, groups, representatives, min_people)
        for key, found in one.distributions.items()
    }

    def crowded(key: str, series: Floats | None) -> Floats | None:
        if series is None:
            return None
        people: Ints = summary.weeks.people_of(key, groups).dense(len(series))
        return np.where(people >= min_people, series, np.nan)

    activity = summary.activity
    return replace(
        one,
        reading=replace(one.reading, days=activity.days[activity.people >= min_people]),
        distributions=distributions,
        habits=one.habits | dict.fromkeys(_Thin.of(summary, groups, min_people).measures & one.habits.keys()),
        shares_by_rank=crowded(RANK.key, one.shares_by_rank),
        records_by_weekday=crowded(VOLUME.key, one.records_by_weekday),
    )
