"""Behaviour for a city of which only homes and jobs are known. Every number here is our assumption, except
the default of 18 records a day, which is the median in the WHERE paper's Table 3.

The odds are in closed form. Under ``routine``, someone in role ``i`` leaves for role ``j`` at
the rate ``role[j] / role[i] / patience[i]`` if ``stay`` is ``1 / (1 - exp(-gap / patience))``. That is a rate
in time, not in records, so the days are alike whether people make two records or two hundred.
"""

import math
from dataclasses import dataclass

import numpy as np

from wherewalk.city.generate.routine import STEPS
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import AGAIN, AT_HOME, AT_WORK, AWAY, BACK, NEAR_HOME, NEAR_WORK, NEW
from wherewalk.city.model.city import DUTY, LEVELS, Routine
from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.units import HOUR_S
from wherewalk.people.customs import Customs
from wherewalk.stats.histograms import Histogram

# Curves over the day, as values at some hours, joined by straight lines.
_Curves = tuple[dict[float, float], ...]
_CALLS: _Curves = (
    {0: 0.25, 3: 0.06, 5: 0.08, 7: 0.45, 9: 0.85, 12: 1.0, 15: 1.0, 17.5: 1.15, 21: 0.8, 24: 0.25},
    {0: 0.4, 4: 0.06, 6: 0.08, 8: 0.35, 11: 0.95, 13: 1.0, 18: 0.95, 21: 0.8, 24: 0.4},
)
_OUTINGS: _Curves = (
    {0: 0.02, 1: 0.004, 5: 0.004, 7: 0.08, 10: 0.5, 16: 0.6, 18: 0.8, 20: 0.5, 22: 0.12, 24: 0.02},
    {0: 0.05, 2: 0.004, 6: 0.004, 9: 0.3, 12: 0.95, 16: 0.95, 20: 0.55, 22: 0.2, 24: 0.05},
)
"""The odds of being out, against being at home."""
_AT_WORK, _OFF_WORK, _BY_WORK, _AT_LUNCH = 20.0, 1e-3, 0.05, 0.8
_PATIENCE_H = {AT_HOME: 4.0, AT_WORK: 8.0, NEAR_HOME: 2.0, NEAR_WORK: 1.5, AWAY: 3.0}
_GAPS_S = np.array([25, 140, 520, 1650, 4500, 11_000, 25_000, np.inf])
"""A typical time since the last record in each class of pause."""
_OUTING_M, _OUTING_SPREAD = 2000.0, 1.1
_RATE_SPREAD, _DAY_SPREAD = 0.6, 0.4
"""How much the logarithm of records a day varies between people, and between one person's days."""


@dataclass(frozen=True, kw_only=True)
class Generic:
    """Commuters with one working day, which each shifts by a normal draw with ``hours_spread_s``."""

    records_a_day: float = 18.0
    working_day: tuple[int, int] = (8, 17)
    hours_spread_s: float = HOUR_S
    attendance: float = 0.92
    """The share of working days on which a person goes to work."""
    weekend_attendance: float = 0.12

    def __post_init__(self) -> None:
        for option, value, least, most in (
            ("--records-a-day", self.records_a_day, 0.5, 500),
            ("--hours-spread, in hours,", self.hours_spread_s / HOUR_S, 0, 6),
            ("--attendance", self.attendance, 0, 1),
            ("--weekend-attendance", self.weekend_attendance, 0, 1),
        ):
            if not least <= value <= most:
                raise InputError(f"{option} is {value:g}; give a number from {least} to {most}")

    def tables(self) -> dict[str, Histogram]:
        """How many records people make, when, and in which roles."""
        minutes = np.zeros((2 * scales.MAX_CLASSES, scales.MINUTES))
        minutes[:2] = _curves(_CALLS, scales.MINUTES)
        daily = _log_normal(
            scales.COUNT_EDGES - 0.5, self.records_a_day, math.hypot(_RATE_SPREAD, _DAY_SPREAD)
        )
        roles = self._roles()
        dense = {
            "classes": np.ones((1, 1)),
            "minutes": minutes,
            "rate": _log_normal(scales.RATE_EDGES, self.records_a_day, _RATE_SPREAD)[None],
            "spread": _log_normal(scales.SPREAD_EDGES, _DAY_SPREAD, 0.2)[None],
            "day_records": np.array([daily, daily]),
            "roles": (roles / roles.sum(axis=2, keepdims=True)).swapaxes(1, 2).reshape(2 * scales.ROLES, -1),
        }
        return {name: Histogram.of_bins(scales.SHAPES[name], weights) for name, weights in dense.items()}

    def routine(self, cell_m: float) -> Routine:
        """The odds of ``routine``, in a city with no zones."""
        odds: dict[str, Floats] = {name: np.ones(shape) for name, shape in Routine.shapes(0).items()}
        between = _RATE_SPREAD**2 / (_RATE_SPREAD**2 + _DAY_SPREAD**2)
        odds["clockwork"] = np.array([1, between, 0.3, 0, self.hours_spread_s])
        odds["burst"] *= 0
        odds["role"] = self._roles()
        odds["role"][..., [AT_WORK, NEAR_WORK]] /= STEPS[DUTY, -1]
        patience_s = np.array([_PATIENCE_H[role] for role in range(scales.ROLES)]) * HOUR_S
        odds["stay"] = -1 / np.expm1(-_GAPS_S / patience_s[:, None])
        odds["move"][:, NEW] = _log_normal(
            scales.length_edges_m(cell_m), _OUTING_M, _OUTING_SPREAD, median=True
        )
        odds["move"][:, AGAIN], odds["move"][:, BACK] = 0.1, 8
        odds["novelty"] = (scales.middles(scales.COUNT_EDGES).clip(1) / 8) ** -0.4
        # People differ a little in every trait but duty, whose two extremes are a day at work and a day off.
        usual = np.eye(LEVELS)[LEVELS // 2]
        odds["person"] *= np.exp(-0.5 * ((np.arange(LEVELS) - LEVELS // 2) / 0.8) ** 2)
        odds["person"][:, DUTY] = usual
        odds["day"] *= usual
        for off, share in enumerate((self.attendance, self.weekend_attendance)):
            odds["day"][:, off, DUTY] = np.r_[1 - share, np.zeros(LEVELS - 2), share]
        return Routine(**{name: array.astype(np.float32) for name, array in odds.items()})

    def _roles(self) -> Floats:
        """``[has a workplace, slot, role]`` on a day when those who have one go there."""
        roles = np.zeros((2, 2, 24, scales.ROLES))
        roles[..., AT_HOME] = 1
        roles[..., NEAR_HOME] = roles[..., AWAY] = _curves(_OUTINGS, 24)
        working = Customs(work_hours=self.working_day).work_slots()[:24]
        hours = (self.working_day[0] + np.arange(working.sum())) % 24
        roles[1, ..., AT_WORK] = np.where(working, _AT_WORK, _OFF_WORK)
        roles[1, ..., NEAR_WORK] = np.where(working, _BY_WORK * _AT_WORK, roles[1, ..., AWAY] / 2)
        roles[1, :, hours[len(hours) // 2], NEAR_WORK] = _AT_LUNCH * _AT_WORK
        return roles.reshape(2, 48, scales.ROLES)


def _curves(marks: _Curves, steps: int) -> Floats:
    hours = (np.arange(steps) + 0.5) * 24 / steps
    return np.array([np.interp(hours, list(one), list(one.values())) for one in marks])


def _log_normal(edges: Floats, typical: float, spread: float, *, median: bool = False) -> Floats:
    """The share in each bin of a log-normal law whose mean, or ``median``, is ``typical``."""
    scores = np.log(edges.clip(1e-9) / typical) / spread + (0 if median else spread / 2)
    shares = np.diff([math.erf(score / math.sqrt(2)) / 2 for score in scores])
    return np.where(shares > 1e-6, shares, 0)
