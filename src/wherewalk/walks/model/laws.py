"""The parts of a walk: the laws of flight lengths and pause times, and how long a flight takes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.jit import kernel
from wherewalk.walks.model.stable import MIN_EXPONENT, half_stable

MIN_AMOUNT = 1e-6
MAX_AMOUNT = 1e10
"""No scale, truncation, speed or side of an area lies outside these, in metres and seconds."""


def check_amount(value: float, name: str, minimum: float = MIN_AMOUNT) -> None:
    """Refuse a length, time or speed that no walk has."""
    if isinstance(value, bool) or not minimum <= value <= MAX_AMOUNT:
        raise InputError(f"{name} is {value}; give an amount from {minimum:g} to {MAX_AMOUNT:g}")


def check_exponent(value: float, name: str) -> None:
    """Refuse an exponent that no stable law has."""
    if isinstance(value, bool) or not MIN_EXPONENT <= value <= 2:
        raise InputError(f"{name} is {value}; give a stable exponent from {MIN_EXPONENT} to 2, such as 1.5")


@dataclass(frozen=True, kw_only=True)
class Stable:
    """The positive half of a symmetric stable law, with whatever exceeds ``max`` drawn again.

    Its Fourier transform is ``exp(-|scale * t| ** exponent)`` (Rhee et al. 2008, equation 4): exponent 1
    is Cauchy's law, and 2 the normal with sigma ``sqrt(2) * scale``. Below 2 the CCDF has that slope.

    Beyond the paper, a ``short_share`` of the draws may come from the law of exponent 2 and ``short_scale``
    instead: milling about, or a receiver's drift, which some traces have more of than one stable law allows.

    >>> float(Stable(exponent=1, scale=10, max=1e9).cdf(10).round(6))
    0.5
    """

    exponent: float
    scale: float
    max: float
    short_share: float = 0.0
    short_scale: float = 1.0

    def __post_init__(self) -> None:
        check_exponent(self.exponent, "the exponent")
        for name in ("scale", "max", "short_scale"):
            check_amount(getattr(self, name), name)
        if not 0 <= self.short_share < 1:
            raise InputError(f"short_share is {self.short_share}; give a share from 0 to under 1")

    def kept(self, limit: float = math.inf) -> float:
        """The share of untruncated draws that are within the truncation, and within ``limit``."""
        return float(expit(self._logit(min(self.max, limit))))

    def cdf(self, x: ArrayLike) -> Floats:
        """The share of the truncated law that is at most ``x``."""
        return np.asarray(expit(self._logit(np.clip(x, 1e-300, self.max))) / self.kept())

    def quantiles(self, shares: Floats, limit: float = math.inf) -> Floats:
        """Two rows: the values with these shares of the law below them, and above. ``limit`` cuts it too."""
        limit = min(self.max, limit)
        kept, lost = expit(self._logit(limit) * np.array([1, -1]))
        below = np.array([shares, 1 - shares]) * kept
        log_x, logit = self._table
        values: Floats = np.exp(np.interp(np.log(below / (below[::-1] + lost)), logit, log_x))
        return values.clip(max=limit)

    def _logit(self, x: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.log(x), *self._table))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        log_x, logit = half_stable(self.exponent)
        log_x = log_x + math.log(self.scale)
        if self.short_share:
            short = Stable(exponent=2, scale=self.short_scale, max=self.max)._table
            both = np.union1d(log_x, short[0])
            logits = np.array([np.interp(both, log_x, logit), np.interp(both, *short)])
            below, above = np.array([1 - self.short_share, self.short_share]) @ expit([logits, -logits])
            return both, np.log(below / above)
        return log_x, logit


@dataclass(frozen=True, kw_only=True)
class Uniform:
    """Any value from ``min`` to ``max`` alike, as the classic random waypoint draws its pauses."""

    min: float
    max: float

    def __post_init__(self) -> None:
        check_amount(self.min, "the shortest pause", 0)
        check_amount(self.max, "the longest pause", self.min)

    def quantiles(self, shares: Floats) -> Floats:
        """Two rows: the values with these shares of the law below them, and above."""
        return self.min + (self.max - self.min) * np.array([shares, 1 - shares])


NO_PAUSES = Uniform(min=0.0, max=0.0)


class FlightTimeLaw(NamedTuple):
    """`FlightTime` or `SpeedRange` for kernels: a power law's time, divided by a uniform factor of speed."""

    k: float
    rho: float
    long_k: float
    long_rho: float
    long_m: float
    min_speed: float
    max_speed: float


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
    def time_law(self) -> FlightTimeLaw:
        """The form that `flight_seconds` takes."""
        constants = self.k, self.rho, self.long_k, self.long_rho, self.long_m, 1, 1
        return FlightTimeLaw(*map(float, constants))

    def seconds(self, length_m: ArrayLike) -> Floats:
        """How long flights of these lengths take."""
        return flight_times(np.array(length_m, np.float64, ndmin=1), self.time_law, 0.0)


@dataclass(frozen=True, kw_only=True)
class SpeedRange:
    """Each flight has one speed, drawn uniformly from a range."""

    min_m_s: float
    max_m_s: float

    def __post_init__(self) -> None:
        check_amount(self.min_m_s, "the lowest speed", 1e-3)
        check_amount(self.max_m_s, "the highest speed", self.min_m_s)

    @property
    def time_law(self) -> FlightTimeLaw:
        """The form that `flight_seconds` takes."""
        return FlightTimeLaw(
            k=1.0,
            rho=0.0,
            long_k=1.0,
            long_rho=0.0,
            long_m=math.inf,
            min_speed=float(self.min_m_s),
            max_speed=float(self.max_m_s),
        )


@kernel
def flight_seconds(length_m: float, time_law: FlightTimeLaw, variate: float) -> float:
    """How long a flight takes. ``variate``, from 0 to 1, picks the speed if there is a range of them."""
    k, rho = (
        (time_law.long_k, time_law.long_rho) if length_m >= time_law.long_m else (time_law.k, time_law.rho)
    )
    speed = time_law.min_speed + variate * (time_law.max_speed - time_law.min_speed)
    return k * (length_m ** (1 - rho) if rho else length_m) / speed


@kernel
def flight_times(length_m: Floats, time_law: FlightTimeLaw, variate: float) -> Floats:
    """`flight_seconds` for each length."""
    return np.array([flight_seconds(one, time_law, variate) for one in length_m])
