"""The CDF of the positive half of the symmetric stable law (Rhee et al. 2008, equation 4).

The law has no closed form, but its Mellin transform has one:

    E |X| ** s = 2 ** s * gamma((1 + s) / 2) * gamma(1 - s / alpha) / (sqrt(pi) * gamma(1 - s / 2))

so an inverse FFT gives the whole CDF on a grid of ``log x``, for any alpha, with no special case at 1 or 2.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import loggamma

from wherewalk.core.arrays import Floats

MIN_EXPONENT = 0.1

_POINTS = 1 << 15
_PERIOD = 160.0


@lru_cache(maxsize=48)
def half_stable(alpha: float) -> tuple[Floats, Floats]:
    """A grid of ``log x``, and the logit of the chance that ``|X| <= x`` at scale 1, out to tails of 1e-16.

    The two are nearly in a straight line in both tails, so they interpolate well either way.

    >>> log_x, logit = half_stable(1.0)
    >>> bool(np.allclose(1 / (1 + np.exp(-logit)), np.arctan(np.exp(log_x)) * 2 / np.pi))
    True
    """
    period = _PERIOD / min(alpha, 1.0)
    log_x = (np.arange(_POINTS) / _POINTS - 0.5) * period
    frequency = np.arange(0, 32 * alpha, 2 * math.pi / period)  # beyond, the transform is under 1e-20

    def tail(tilt: float) -> Floats:
        """One tail's mass, from a line on which the transform magnifies it above the rounding errors."""
        s = tilt + 1j * frequency
        log_moments = s * math.log(2) + loggamma((1 + s) / 2) + loggamma(1 - s / alpha) - loggamma(1 - s / 2)
        tilted = np.fft.fftshift(np.fft.irfft(np.conj(np.exp(log_moments) / s), _POINTS))
        return np.asarray(
            np.sign(tilt) * tilted * np.exp(-tilt * log_x) * _POINTS / period / math.sqrt(math.pi)
        )

    left = log_x < 0
    tilt = min(alpha, 1.0) / 2
    outer = np.where(left, tail(-tilt), tail(tilt))
    beyond = outer < 1e-16
    inner = slice(np.flatnonzero(beyond & left)[-1] + 1, np.flatnonzero(beyond & ~left)[0])
    logit = np.log(outer[inner] / (1 - outer[inner])) * np.where(left[inner], 1, -1)
    return log_x[inner], np.maximum.accumulate(logit)
