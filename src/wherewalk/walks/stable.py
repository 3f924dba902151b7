"""The positive half of the symmetric stable law (Rhee et al. 2008, equation 4): its density and CDF.

The law has no closed form, but its Mellin transform has one:

    E |X| ** s = 2 ** s * gamma((1 + s) / 2) * gamma(1 - s / alpha) / (sqrt(pi) * gamma(1 - s / 2))

so one inverse FFT gives the whole CDF on a grid of ``log x``, for any alpha, with no special case at 1 or 2.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import loggamma

from wherewalk.core.arrays import Floats

LEAST_EXPONENT = 0.1

_POINTS = 1 << 15
_PERIOD = 160.0


@dataclass(frozen=True)
class HalfStable:
    """The law of ``|X|`` at scale 1, on a grid of ``log_x``. Each tail keeps its relative precision."""

    log_x: Floats
    below: Floats
    above: Floats
    density: Floats
    """Of ``log x``."""


@lru_cache(maxsize=16)
def half_stable(alpha: float) -> HalfStable:
    """Tabulate the law, wherever more than about 1e-16 of it lies on either side.

    >>> cauchy = half_stable(1.0)
    >>> bool(np.allclose(cauchy.below, np.arctan(np.exp(cauchy.log_x)) * 2 / np.pi))
    True
    """
    period = _PERIOD / min(alpha, 1.0)
    log_x = (np.arange(_POINTS) / _POINTS - 0.5) * period
    # The transform has fallen to 1e-20 by a frequency of 32 * alpha.
    frequency = np.arange(0, 32 * alpha, 2 * math.pi / period)

    def inverse(tilt: float) -> tuple[Floats, Floats]:
        """One tail's mass and the density, from a line on which the transform magnifies that tail."""
        s = tilt + 1j * frequency
        moments = np.exp(
            s * math.log(2) + loggamma((1 + s) / 2) + loggamma(1 - s / alpha) - loggamma(1 - s / 2)
        )
        both = np.fft.irfft(np.conj([moments / s * np.sign(tilt), moments]), _POINTS)
        mass, density = (
            np.fft.fftshift(both, 1) * np.exp(-tilt * log_x) * _POINTS / period / math.sqrt(math.pi)
        )
        return mass, density

    (below, rising), (above, falling) = inverse(-min(alpha, 1.0) / 2), inverse(min(alpha, 1.0) / 2)
    left = log_x < 0
    below, above = np.where(left, below, 1 - above), np.where(left, 1 - below, above)
    first = int(np.flatnonzero(left & (below < 1e-16))[-1]) + 1
    last = int(np.flatnonzero(~left & (above < 1e-16))[0])
    density = np.maximum(np.where(left, rising, falling), 1e-300)
    return HalfStable(*(array[first:last] for array in (log_x, below, above, density)))
