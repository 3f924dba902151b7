import numpy as np
import pytest

from wherewalk.stats.inversion import inverted


def solved(residuals, low, high):
    def trials(runs):
        return [residuals(point) + np.random.default_rng(noise).normal(0, 0.3, 3) for point, noise in runs]

    return inverted(trials, np.array(low, float), np.array(high, float), rounds=30, pairs=10)


def curved(point):
    x, y, _ = point
    return 4 * np.array([x + y - 1, np.exp(x / 2) - np.e, x * y + 2])


def test_it_finds_a_root_through_noise_and_leaves_alone_what_does_not_matter():
    assert solved(curved, [-5] * 3, [5] * 3) == pytest.approx([2, -1, 0], abs=0.1)


def test_a_bound_holds_and_the_rest_make_up_for_it():
    def straight(point):
        return 4 * np.array([point[0] - 3, point[1] - point[0], point[2]])

    assert solved(straight, [-5] * 3, [1, 5, 5]) == pytest.approx([1, 1, 0], abs=0.1)
