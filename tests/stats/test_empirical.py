import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wherewalk.stats.empirical import ecdf, ks_distance, quantiles, wasserstein_distance

samples = st.lists(st.integers(0, 20), min_size=2, max_size=40).map(lambda values: np.sort(values) / 2)


@given(samples)
def test_the_cdf_is_scipys_and_the_quantiles_numpys_with_or_without_counts(values):
    at, shares = np.linspace(-1, 11, 25), np.linspace(0, 1, 12)
    for ordered, counts in ((values, None), np.unique(values, return_counts=True)):
        assert ecdf(ordered, at, counts) == pytest.approx(stats.ecdf(values).cdf.evaluate(at))
        assert quantiles(ordered, shares, counts) == pytest.approx(np.quantile(values, shares))


@given(samples, samples)
def test_the_distances_are_scipys_with_ties(a, b):
    assert ks_distance(a, b) == pytest.approx(stats.ks_2samp(a, b, method="asymp").statistic)
    distinct, counts = np.unique(a, return_counts=True)
    assert wasserstein_distance(distinct, b, counts) == pytest.approx(stats.wasserstein_distance(a, b))


def test_an_empty_sample_is_as_far_as_can_be_from_any_other():
    assert ks_distance(np.empty(0), np.ones(3)) == 1
    assert ks_distance(np.empty(0), np.empty(0)) is None
