import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wherewalk import InputError
from wherewalk.walks.model.laws import FlightTime, SpeedRange, Stable


@pytest.mark.parametrize("alpha", [0.3, 0.7, 1.0, 1.3, 1.9, 2.0])
def test_the_cdf_is_scipys(alpha):
    x = np.array([0.05, 0.5, 2, 7, 40])
    ours = Stable(exponent=alpha, scale=2, max=100).cdf(x)
    half = 2 * stats.levy_stable(alpha, 0, scale=2).cdf([*x, 100]) - 1
    assert ours == pytest.approx(half[:-1] / half[-1], abs=2e-4)


def test_far_tails_keep_their_precision():
    shares = np.array([1e-3, 1e-6, 1e-9])
    low, high = Stable(exponent=1, scale=1e-6, max=1e10).quantiles(shares)
    assert low == pytest.approx(1e-6 * np.tan(shares * np.pi / 2), rel=1e-4)
    assert high == pytest.approx(1e-6 / np.tan(shares * np.pi / 2), rel=1e-4)


def test_short_draws_are_a_half_normal_mixed_in():
    x = np.array([1, 5, 20, 300])
    law = Stable(exponent=1, scale=30, max=1e10, short_share=0.6, short_scale=4)
    expected = 0.4 * stats.halfcauchy(scale=30).cdf(x) + 0.6 * stats.halfnorm(scale=4 * 2**0.5).cdf(x)
    assert law.cdf(x) == pytest.approx(expected, abs=1e-5)


@given(st.floats(0.1, 2), st.floats(0.01, 1000), st.floats(0.1, 1e5), st.sampled_from([0, 0.5]))
def test_quantiles_invert_the_cdf(alpha, scale, ratio, short_share):
    law = Stable(exponent=alpha, scale=scale, max=scale * ratio, short_share=short_share, short_scale=scale)
    shares = np.array([1e-6, 0.01, 0.3, 0.5])
    assert law.cdf(law.quantiles(shares)) == pytest.approx(np.array([shares, 1 - shares]), abs=1e-9)


def test_flight_time_is_the_papers():
    expected = [18.72 * 499**0.21, 1.37 * 500**0.64]
    assert FlightTime().seconds([499, 500]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Stable(exponent=2.1, scale=1, max=1),
        lambda: Stable(exponent=float("nan"), scale=1, max=1),
        lambda: Stable(exponent=1, scale=0, max=1),
        lambda: Stable(exponent=1, scale=1, max=float("inf")),
        lambda: Stable(exponent=1, scale=1, max=1, short_share=1),
        lambda: FlightTime(rho=1.2),
        lambda: SpeedRange(min_m_s=2, max_m_s=1),
    ],
)
def test_impossible_parameters_are_refused(make):
    with pytest.raises(InputError, match="give"):
        make()
