"""Can a classifier tell a synthetic person's week from a real one? A two-sample test by cross-validation."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.stats.roc import auc, null_standard_error

MAX_WEEKS = 2000
"""From each set."""
_MIN_PEOPLE = 10
_FOLDS = 4
_GIVEAWAYS = 5
_SHUFFLED_WEEKS = 600
"""From each fold, to find the giveaways."""


class Examples(NamedTuple):
    """``features[week, name]`` of some person-weeks, in a random order, and the key of each one's person."""

    names: list[str]
    features: Floats
    keys: NDArray[np.int64]

    def rows(self, chosen: Bools | Ints | slice) -> "Examples":
        """Some of the weeks."""
        return Examples(self.names, self.features[chosen], self.keys[chosen])

    @property
    def people(self) -> int:
        """How many people the weeks belong to."""
        return len(np.unique(self.keys))


@dataclass(frozen=True)
class Giveaway:
    """A feature, how much of the AUC is lost when it is shuffled, and its mean in each set.

    A mean is None if it rests on under ten people.
    """

    feature: str
    auc_lost: float
    real: float | None
    synthetic: float | None


class Classification(NamedTuple):
    """The area under the ROC curve, on people whom the classifier has not seen: 0.5 is chance."""

    auc: float
    giveaways: list[Giveaway]


def chance_auc(real: Examples) -> float | None:
    """The AUC that chance seldom exceeds: two standard errors above a half, counting people and not weeks."""
    people = real.rows(slice(MAX_WEEKS)).people
    return 0.5 + 2 * null_standard_error(people, people) if people >= _MIN_PEOPLE else None


def classify(real: Examples, synthetic: Examples) -> Classification | None:
    """Train gradient-boosted trees on as many weeks of each set. With too few people there is no result."""
    size = min(len(real.keys), len(synthetic.keys), MAX_WEEKS)
    real, synthetic = real.rows(slice(size)), synthetic.rows(slice(size))
    if min(real.people, synthetic.people) < _MIN_PEOPLE:
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import GroupKFold
    from threadpoolctl import threadpool_limits

    # The trees' binning needs a value in every column; below all others, this stands for none.
    features = np.nan_to_num(np.vstack([real.features, synthetic.features]), nan=-2)
    is_synthetic = np.arange(2 * size) >= size
    # One id is in one fold in both sets, or a copied person would be learned as real and tested as synthetic.
    folds = GroupKFold(_FOLDS).split(features, groups=np.r_[real.keys, synthetic.keys])
    rng = np.random.default_rng(0)
    scores = np.empty(2 * size)
    probed, probe_scores = [], []
    with threadpool_limits(1, "openmp"):  # a few thousand rows are quicker on one thread
        for train, test in folds:
            if len(np.unique(is_synthetic[train])) < 2:
                return None
            trees = HistGradientBoostingClassifier(
                learning_rate=0.2,
                max_iter=50,
                max_leaf_nodes=8,
                min_samples_leaf=10,
                l2_regularization=3,
                max_bins=32,
                early_stopping=False,
                random_state=0,
            ).fit(features[train], is_synthetic[train])
            # Less the fold's own prior odds, which lean against the class that was held out more.
            prior = math.log(is_synthetic[train].sum() / (~is_synthetic[train]).sum())
            scores[test] = trees.decision_function(features[test]) - prior
            probed.append(rng.permutation(test)[:_SHUFFLED_WEEKS])
            probe_scores.append(_with_each_shuffled(trees, features[probed[-1]]) - prior)
    rows = np.concatenate(probed)
    lost = auc(is_synthetic[rows], scores[rows]) - auc(is_synthetic[rows], np.hstack(probe_scores))
    giveaways = [
        Giveaway(real.names[column], float(lost[column]), _mean(real, column), _mean(synthetic, column))
        for column in np.argsort(-lost, kind="stable")[:_GIVEAWAYS]
        if lost[column] > 0
    ]
    return Classification(float(auc(is_synthetic, scores)), giveaways)


def _with_each_shuffled(trees: Any, features: Floats) -> Floats:
    """``[column, row]``: the score of each row, with that column taken from the row before."""
    count = features.shape[1]
    copies = np.tile(features, (count, 1, 1))
    copies[np.arange(count), :, np.arange(count)] = np.roll(features, 1, axis=0).T
    return np.asarray(trees.decision_function(copies.reshape(-1, count)).reshape(count, -1))


def _mean(examples: Examples, column: int) -> float | None:
    known = examples.rows(~np.isnan(examples.features[:, column]))
    return float(known.features[:, column].mean(dtype=np.float64)) if known.people >= _MIN_PEOPLE else None
