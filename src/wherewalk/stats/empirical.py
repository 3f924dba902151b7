"""The empirical distribution of a sample: its CDF and quantiles, and its distance from another.

Values come in rising order. Where ``counts`` are given, each value stands for that many observations.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from wherewalk.core.arrays import Floats, Ints


def ecdf(ordered: Floats, at: ArrayLike, counts: Ints | None = None) -> Floats:
    """The share of the sample that is at most each of ``at``. It is 0 for an empty sample.

    >>> ecdf(np.array([1, 2, 2, 5]), [0, 2, 9]).tolist()
    [0.0, 0.75, 1.0]
    """
    ranks = np.searchsorted(ordered, np.asarray(at), "right")
    if counts is None:
        return np.asarray(ranks / max(len(ordered), 1))
    return np.asarray(np.r_[0, np.cumsum(counts)][ranks] / max(counts.sum(), 1))


def quantiles(ordered: Floats, shares: ArrayLike, counts: Ints | None = None) -> Floats:
    """Quantiles of one or more values, interpolated as NumPy's are, and infinite beside an infinity."""
    rank = np.asarray(shares) * ((len(ordered) if counts is None else counts.sum()) - 1)
    neighbours = np.array([np.floor(rank), np.ceil(rank)], np.int64)
    if counts is not None:
        neighbours = np.searchsorted(np.cumsum(counts), neighbours, "right")
    low, high = ordered[neighbours]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(np.isinf(high), high, low + (high - low) * (rank % 1)))


def quantile(ordered: Floats, share: float) -> float | None:
    """One quantile. None if the sample is empty, or if the quantile falls among its infinite values.

    >>> quantile(np.array([1, 3, np.inf]), 0.25), quantile(np.array([1, 3, np.inf]), 0.75)
    (2.0, None)
    """
    value = float(quantiles(ordered, share)) if len(ordered) else math.inf
    return None if math.isinf(value) else value


def ks_distance(a: Floats, b: Floats) -> float | None:
    """The largest gap between two samples' CDFs: 1 if one of them is empty, and None if both are."""
    both = np.concatenate([a, b])
    return float(np.abs(ecdf(a, both) - ecdf(b, both)).max()) if len(both) else None


def wasserstein_distance(
    a: Floats, b: Floats, a_counts: Ints | None = None, b_counts: Ints | None = None
) -> float:
    """The area between two samples' CDFs."""
    both = np.sort(np.concatenate([a, b]))
    gaps = np.abs(ecdf(a, both, a_counts) - ecdf(b, both, b_counts))
    return float((gaps[:-1] * np.diff(both)).sum())
