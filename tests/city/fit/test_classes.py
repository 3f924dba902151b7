import numpy as np
from city_samples import part_of

from wherewalk.city.fit.release.classes import call_profiles, nearest, x_means


def callers(hours, seed=0):
    """The profiles of people who each make 100 calls by their own row of odds by hour."""
    rng = np.random.default_rng(seed)
    slots = np.concatenate([rng.choice(24, 100, p=odds / odds.sum()) for odds in hours])
    return call_profiles(part_of([np.zeros((100, 3))] * len(hours)), slots)


EARLY, LATE = (0.2 + np.exp(-(((np.arange(24) - peak) / 4) ** 2)) for peak in (10, 19))


def test_x_means_finds_two_planted_classes():
    profiles = callers([EARLY] * 300 + [LATE] * 100)
    labels = nearest(profiles, x_means(profiles))
    assert len(set(labels)) == 2
    assert (labels == labels[0]).tolist() == [True] * 300 + [False] * 100


def test_x_means_finds_one_class_where_there_is_one():
    assert len(x_means(callers([EARLY] * 400))) == 1
