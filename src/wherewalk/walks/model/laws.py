"""The parts of a walk: the laws of flight lengths and pause times, and how long a flight takes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.core.units import show_length
from wherewalk.walks.model.stable import LEAST_EXPONENT, half_stable

SMALLEST = 1e-6
LARGEST = 1e10
"""No scale, truncation, speed or side of an area lies outside these, in metres and seconds."""


def check_amount(value: float, name: str, least: float = SMALLEST) -> None:
    """Refuse a length, time or speed that no walk has."""
    if isinstance(value, bool) or not least <= value <= LARGEST:
        raise InputError(f"{name} is {value}; give an amount from {least:g} to {LARGEST:g}")


def check_exponent(value: float, name: str) -> None:
    """Refuse an exponent that no stable law has."""
    if isinstance(value, bool) or not LEAST_EXPONENT <= value <= 2:
        raise InputError(f"{name} is {value}; give a stable exponent from {LEAST_EXPONENT} to 2, such as 1.5")


@dataclass(frozen=True, kw_only=True)
class Stable:
    """The positive half of a symmetric stable law, with whatever exceeds ``most`` drawn again.

    Its Fourier transform is ``exp(-|scale * t| ** exponent)`` (Rhee et al. 2008, equation 4): exponent 1
    is Cauchy's law, and 2 the normal with sigma ``sqrt(2) * scale``. Below 2 the CCDF has that slope.

    Beyond the paper, a ``short_share`` of the draws may come from the law of exponent 2 and ``short_scale``
    instead: milling about, or a receiver's drift, which some traces have more of than one stable law allows.

    >>> float(Stable(exponent=1, scale=10, most=1e9).cdf(10).round(6))
    0.5
    """

    exponent: float
    scale: float
    most: float
    short_share: float = 0.0
    short_scale: float = 1.0

    def __post_init__(self) -> None:
        check_exponent(self.exponent, "the exponent")
        for name in ("scale", "most", "short_scale"):
            check_amount(getattr(self, name), name)
        if not 0 <= self.short_share < 1:
            raise InputError(f"short_share is {self.short_share}; give a share from 0 to under 1")

    def kept(self, most: float = math.inf) -> float:
        """The share of untruncated draws that are within the truncation, and within ``most``."""
        return float(expit(self._log_odds(min(self.most, most))))

    def cdf(self, x: ArrayLike) -> Floats:
        """The share of the truncated law that is at most ``x``."""
        return np.asarray(expit(self._log_odds(np.clip(x, 1e-300, self.most))) / self.kept())

    def quantiles(self, shares: Floats, most: float = math.inf) -> Floats:
        """Two rows: the values with these shares of the law below them, and above. ``most`` cuts it too."""
        most = min(self.most, most)
        kept, lost = expit(self._log_odds(most) * np.array([1, -1]))
        below = np.array([shares, 1 - shares]) * kept
        log_x, log_odds = self._table
        values: Floats = np.exp(np.interp(np.log(below / (below[::-1] + lost)), log_odds, log_x))
        return values.clip(max=most)

    def _log_odds(self, x: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.log(x), *self._table))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        log_x, log_odds = half_stable(self.exponent)
        log_x = log_x + math.log(self.scale)
        if self.short_share:
            short = Stable(exponent=2, scale=self.short_scale, most=self.most)._table
            both = np.union1d(log_x, short[0])
            odds = np.array([np.interp(both, log_x, log_odds), np.interp(both, *short)])
            below, above = np.array([1 - self.short_share, self.short_share]) @ expit([odds, -odds])
            log_x, log_odds = both, np.log(below / above)
        return log_x, log_odds


@dataclass(frozen=True, kw_only=True)
class Uniform:
    """Any value from ``least`` to ``most`` alike, as the classic random waypoint draws its pauses."""

    least: float
    most: float

    def __post_init__(self) -> None:
        check_amount(self.least, "the shortest pause", 0)
        check_amount(self.most, "the longest pause", self.least)

    def quantiles(self, shares: Floats) -> Floats:
        """Two rows: the values with these shares of the law below them, and above."""
        return self.least + (self.most - self.least) * np.array([shares, 1 - shares])


Pace = tuple[float, float, float, float, float, float, float]
"""A flight time for kernels: ``k, rho, long_k, long_rho, long_m``, and the least and most speed factor."""


@dataclass(frozen=True, kw_only=True)
class FlightTime:
    """A flight of ``l`` metres takes ``k * l ** (1 - rho)`` seconds, with other constants from ``long_m`` on.

    The defaults are those of Rhee et al. 2008, section V.A.

    >>> FlightTime().seconds([10, 1000]).round().tolist()
    [30.0, 114.0]
    """

    k: float = 18.72
    rho: float = 0.79
    long_k: float = 1.37
    long_rho: float = 0.36
    long_m: float = 500.0

    def __post_init__(self) -> None:
        for name in ("k", "long_k", "long_m"):
            check_amount(getattr(self, name), name)
        if not (0 <= self.rho <= 1 and 0 <= self.long_rho <= 1):
            raise InputError(f"rho is {self.rho} and {self.long_rho}; give values from 0 to 1")

    @property
    def pace(self) -> Pace:
        """The form that `flight_seconds` takes."""
        k, rho, long_k, long_rho = map(float, (self.k, self.rho, self.long_k, self.long_rho))
        return k, rho, long_k, long_rho, float(self.long_m), 1.0, 1.0

    def __str__(self) -> str:
        short, long = f"k {self.k:.4g}, rho {self.rho:.2f}", f"k {self.long_k:.4g}, rho {self.long_rho:.2f}"
        return short if short == long else f"{short}; from {show_length(self.long_m)} on, {long}"

    def seconds(self, length_m: ArrayLike) -> Floats:
        """How long flights of these lengths take."""
        return flight_times(np.array(length_m, np.float64, ndmin=1), self.pace, 0.0)


@dataclass(frozen=True, kw_only=True)
class SpeedRange:
    """Each flight has one speed, drawn uniformly from a range."""

    least_m_s: float
    most_m_s: float

    def __post_init__(self) -> None:
        check_amount(self.least_m_s, "the lowest speed", 1e-3)
        check_amount(self.most_m_s, "the highest speed", self.least_m_s)

    @property
    def pace(self) -> Pace:
        """The form that `flight_seconds` takes."""
        return 1.0, 0.0, 1.0, 0.0, math.inf, float(self.least_m_s), float(self.most_m_s)


@kernel
def flight_seconds(length_m: float, pace: Pace, lot: float) -> float:
    """How long a flight takes. ``lot``, from 0 to 1, picks the speed if there is a range of them."""
    k, rho, long_k, long_rho, long_m, slowest, fastest = pace
    if length_m >= long_m:
        k, rho = long_k, long_rho
    return k * (length_m ** (1 - rho) if rho else length_m) / (slowest + lot * (fastest - slowest))


@kernel
def flight_times(length_m: Floats, pace: Pace, lot: float) -> Floats:
    """`flight_seconds` for each length."""
    return np.array([flight_seconds(one, pace, lot) for one in length_m])
