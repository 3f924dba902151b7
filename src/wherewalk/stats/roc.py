"""The area under a ROC curve: the chance that a positive case outscores a negative one. Ties count half."""

import math

import numpy as np

from wherewalk.core.arrays import Bools, Floats


def auc(positive: Bools, scores: Floats) -> Floats:
    """The area for the scores along the last axis.

    >>> float(auc(np.array([True, True, False, False]), np.array([3, 1, 1, 0])))
    0.875
    """
    from scipy.stats import rankdata

    ranks = rankdata(scores, axis=-1)[..., positive]
    return np.asarray((ranks.mean(axis=-1) - (positive.sum() + 1) / 2) / (~positive).sum())


def null_standard_error(positives: int, negatives: int) -> float:
    """Of the area, when the scores say nothing. Ties, or scores that say much, make the true one smaller."""
    return math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
