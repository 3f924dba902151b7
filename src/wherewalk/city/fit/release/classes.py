"""Classes of people by when in the day they call (WHERE, section 2.3), found by X-means."""

import numpy as np

from wherewalk.city.model.bins import MAX_CLASSES
from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.records import Partition

_FEWEST_IN_CLASS = 2


def call_profiles(part: Partition, slots: Ints) -> Floats:
    """The square root of each person's share of records in each hour of the day.

    The paper clusters the shares themselves. But a busy hour's share varies more by chance than a quiet
    one's, so BIC would go on splitting people who all have one rhythm. The root evens that out.
    """
    people = len(part.keys)
    calls = np.bincount(
        np.repeat(np.arange(people), np.diff(part.starts)) * 24 + slots % 24, minlength=24 * people
    ).reshape(people, 24)
    shares: Floats = np.sqrt(calls / calls.sum(axis=1, keepdims=True))
    return shares


def nearest(profiles: Floats, centres: Floats) -> Ints:
    """The class of each profile."""
    # Not a matrix product: its rounding depends on how many rows come at once, and parts must not matter.
    return np.asarray(np.argmin([((profiles - centre) ** 2).sum(axis=1) for centre in centres], axis=0))


def x_means(profiles: Floats) -> Floats:
    """The centres of 1 to 20 classes (Pelleg and Moore, 2000): split a class in two while BIC improves.

    A split starts along the class's main axis, not at random.
    """
    centres: Floats = profiles.mean(axis=0, keepdims=True)
    for _ in range(MAX_CLASSES):
        labels = nearest(profiles, centres)
        splits = [_split(profiles[labels == c]) for c in range(len(centres))]
        gaining = [c for c in np.argsort([-gain for gain, _ in splits]) if splits[c][0] > 0]
        if not (chosen := gaining[: MAX_CLASSES - len(centres)]):
            break
        centres = _k_means(
            profiles, np.vstack([np.delete(centres, chosen, 0), *(splits[c][1] for c in chosen)])
        )
    return centres


def _k_means(points: Floats, centres: Floats) -> Floats:
    from scipy.cluster.vq import kmeans

    return np.asarray(kmeans(points, centres, check_finite=False)[0])


def _split(points: Floats) -> tuple[float, Floats]:
    """The gain in BIC from two classes in place of one, and their centres."""
    if len(points) < 2 * _FEWEST_IN_CLASS or not np.ptp(points, axis=0).any():
        return 0.0, points[:0]
    mean = points.mean(axis=0, keepdims=True)
    variances, axes = np.linalg.eigh(np.cov(points.T))
    step = axes[:, -1] * np.sqrt(variances[-1]) * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])
    pair = _k_means(points, np.vstack([mean - step, mean + step]))
    if np.bincount(nearest(points, pair), minlength=2).min() < _FEWEST_IN_CLASS:
        return 0.0, pair
    return _bic(points, pair) - _bic(points, mean), pair


def _bic(points: Floats, centres: Floats) -> float:
    """For round Gaussian classes with one variance."""
    (count, width), labels = points.shape, nearest(points, centres)
    sizes = np.bincount(labels)
    freedom = (count - len(centres)) * width
    variance = max(((points - centres[labels]) ** 2).sum() / freedom, 1e-12)
    likelihood = (
        sizes @ np.log(sizes / count) - count * width / 2 * np.log(2 * np.pi * variance) - freedom / 2
    )
    return float(likelihood - len(centres) * (width + 1) / 2 * np.log(count))
