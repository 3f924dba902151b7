"""The moments of weeks' portraits, summed for each person. Person ``p`` has ``starts[p]:starts[p + 1]``."""

import numpy as np

from wherewalk.city.fit.measures.weeks import FEATURES
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import kernel

_TELLING_RECORDS = 12
RAMPS = 5
"""A feature's range is cut into this many ramps, whose means give its distribution."""
_TYPICAL_SPREAD = 0.2


def week_weights(portraits: Floats) -> Floats:
    """A week with few records says little about habits, and weighs less."""
    return np.asarray(np.minimum(np.exp2(10 * portraits[:, FEATURES.index("records")]) / _TELLING_RECORDS, 1))


def total_weights(starts: Ints, weights: Floats) -> Floats:
    """What each person's moments are sums over."""
    whose = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.bincount(whose, weights, len(starts) - 1).astype(np.float32)


@kernel
def ramp_moments(starts: Ints, portraits: Floats, weights: Floats) -> Floats:
    """How far up each of its ramps each feature is."""
    features = portraits.shape[1]
    sums = np.zeros((len(starts) - 1, features * RAMPS), np.float32)
    for p in range(len(sums)):
        for week in range(starts[p], starts[p + 1]):
            for feature in range(features):
                for ramp in range(RAMPS):
                    height = min(max(portraits[week, feature] * RAMPS - ramp, 0), 1)
                    sums[p, feature * RAMPS + ramp] += weights[week] * height
    return sums


@kernel
def pair_moments(starts: Ints, portraits: Floats, weights: Floats, centre: Floats) -> Floats:
    """The product of each pair of different features, about their ``centre``."""
    features = portraits.shape[1]
    sums = np.zeros((len(starts) - 1, features * (features - 1) // 2), np.float32)
    scores = np.empty(features, np.float32)
    for p in range(len(sums)):
        for week in range(starts[p], starts[p + 1]):
            for feature in range(features):
                scores[feature] = min(
                    max((portraits[week, feature] - centre[feature]) / _TYPICAL_SPREAD, -2), 2
                )
            column = 0
            for one in range(features):
                row = sums[p, column : column + one]
                weighted = weights[week] * scores[one]
                for other in range(one):
                    row[other] += weighted * scores[other]
                column += one
    return sums
