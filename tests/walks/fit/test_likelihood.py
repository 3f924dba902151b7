import numpy as np
import pytest
from scipy import stats

from wherewalk.walks.fit.likelihood import fit_stable


def test_the_likelihood_recovers_scipys_draws():
    draws = np.abs(stats.levy_stable(1.4, 0, scale=10).rvs(30_000, random_state=np.random.default_rng(1)))
    law = fit_stable(draws[draws < 500], 500, short=True)
    assert (law.exponent, law.scale, law.short_share) == pytest.approx((1.4, 10, 0), rel=0.03)
