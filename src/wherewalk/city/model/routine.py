"""The parameters of ``routine``: how people differ, and what the sensor that watches them is like.

A person is a vector of traits. On its ``scale``, each trait is a linear function of the person's covariates,
whose coefficients are the ``loadings``. A saved model's numbers mean what `TRAITS` and `COVARIATES` say, so
changing the order or the meaning of either needs a new format version.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from wherewalk.city.model.bins import RINGS
from wherewalk.core.arrays import Floats
from wherewalk.people.customs import SLOTS

COVARIATES = ("constant", "own", "own_skew", "commute", "factor_1", "factor_2", "factor_3")
"""``own`` is a normal score of the trait's own, and ``own_skew`` its square less 1. ``commute`` is 0 at
5 km. The factors are normal scores that all of a person's traits share."""
CONSTANT, OWN, OWN_SKEW, COMMUTE, FIRST_FACTOR = range(5)

BAND_OF_HOUR = np.repeat(np.arange(6), [4, 3, 4, 5, 4, 4])
"""Night, dawn, morning, afternoon, evening and late evening."""
BANDS = 6
HOMES, JOBS, OUTINGS, FIRST_BAND = range(4)
"""The rows of `Routine.zone_factors`."""
BELTS = 3
"""Country, suburbs and centre: the city by its density, with a third of the records in each."""
TICKS_S = (1, 60, 300, 600, 900, 1800, 3600)


class Trait(NamedTuple):
    """``typical`` and ``spread`` are where calibration starts: round figures near those of fits to public
    data sets. With no spread, everyone is alike in the trait.
    """

    scale: Literal["linear", "log", "logit"]
    typical: float
    spread: float
    limits: tuple[float, float]

    @property
    def nudge(self) -> float:
        """A small change on the trait's scale: calibration's unit."""
        if self.scale == "linear":
            return min((self.limits[1] - self.limits[0]) / 25, 0.6)
        return 0.5 if self.scale == "logit" else 0.25

    def linked(self, value: float) -> float:
        """A value on the trait's scale."""
        value = min(max(value, self.limits[0]), self.limits[1])
        if self.scale == "logit":
            return float(np.log(value / (1 - value)))
        return float(np.log(value)) if self.scale == "log" else value


def _chance(typical: float, spread: float = 0) -> Trait:
    return Trait("logit", typical, spread, (1e-9, 1 - 1e-9))


def _amount(typical: float, spread: float, low: float, high: float) -> Trait:
    return Trait("log", typical, spread, (low, high))


def _offset(typical: float, spread: float, low: float, high: float) -> Trait:
    return Trait("linear", typical, spread, (low, high))


LIFE = {
    "attendance": _chance(0.78, 1.4),  # of going to work on a working day
    "attendance_off": _chance(0.25, 1.5),  # and on a day off
    "other_site": _chance(0.03, 1.3),  # that a day's work is somewhere new
    "start_h": _offset(8.5, 1.4, -12, 36),  # when work starts
    "night_shift": _chance(0.02),  # of starting twelve hours later than that
    "work_h": _amount(8, 0.2, 0.2, 23),
    "jitter_h": _amount(0.2, 0.6, 0.001, 4),  # of both ends of the working day
    "weekly": _chance(0.3),  # that a day follows the plan of its day of the week
    "outings_at_work": _amount(0.9, 0.7, 1e-6, 15),  # on a day at work
    "outings_free": _amount(1.8, 0.6, 1e-6, 15),  # on any other day
    "outings_off": _amount(1.0, 0, 0.05, 20),  # a factor on days off
    "outings_spread": _amount(0.35, 0, 0.01, 2),  # between one person's days
    "by_work": _chance(0.45, 1.2),  # that an outing of a day at work is near the workplace
    "errand": _chance(0.6, 1.0),  # that such an outing interrupts work, and does not wait
    "outing_h": _offset(14, 1.5, 4, 24),  # the middle of the hours of outings
    "outing_off_h": _offset(0.5, 0, -8, 8),  # later on days off
    "outing_spread_h": _amount(3.1, 0.3, 0.1, 10),  # between places
    "outing_jitter_h": _amount(1.2, 0.4, 0.02, 8),  # between visits to one place
    "stay_h": _amount(0.7, 0.4, 0.02, 10),
    "stay_spread": _amount(0.6, 0, 0.05, 2.5),
    "exploration": _chance(0.35, 1.3),  # that an outing goes to a new place
    "zipf": _amount(2, 0.4, 0.1, 6),  # how fast visits fall with a usual place's rank
    "usual_m": _amount(3000, 0.7, 30, 100_000),  # from its anchor to a usual place
    "usual_spread": _amount(0.9, 0, 0.05, 2.5),
    "corridor": _chance(0.3),  # that its anchor lies on the way between home and work
    "new_m": _amount(2500, 0.5, 30, 100_000),  # to a new place
    "new_spread": _amount(0.8, 0, 0.05, 2.5),
    "reach_spread": _amount(0.9, 0, 0.01, 2.5),  # of that distance between days
    "reach_skew": _offset(0, 0, -0.6, 0.6),
    "reach_off": _amount(1, 0, 0.1, 10),  # a factor on days off
    "chain": _chance(0.28, 0.8),  # of one more stop near the last
    "hop_m": _amount(900, 0.4, 30, 50_000),
    "slack_h": _amount(1.0, 0, 0.02, 12),  # the least time worth going back for between outings
    "minutes_5km": _amount(22, 0.25, 0.05, 180),  # the time that a trip of 5 km takes
    "travel_power": _amount(0.6, 0, 0.2, 1),  # how it grows with distance
    "sleep_away": _chance(0.02, 1.0),
}
SENSOR = {
    "active": _offset(1.8, 0.9, -4, 9),  # the probit of a day on which the sensor is on
    "active_off": _offset(0, 0, -4, 4),  # added on days off
    "spell": _chance(0.45),  # the share of a day's variance that lasts several days
    "rate": _amount(10, 0.6, 1e-4, 5000),  # records a day, before factors, arrivals and bursts
    "rate_spread": _amount(0.25, 0.5, 0.01, 2.5),  # between one person's days
    "at_home": _amount(0.35, 0.7, 1e-3, 100),  # factors on the rate
    "at_work": _amount(0.5, 0.7, 1e-3, 100),
    "on_trips": _amount(2.5, 0.6, 1e-3, 100),
    "at_night": _amount(0.8, 0.8, 1e-4, 100),
    "own_rhythm": _amount(0.35, 0.5, 1e-3, 4),  # the depth of a person's own peaks and troughs
    "on_arrival": _chance(0.15, 1.1),  # of a record on reaching a place
    "on_arrival_home": _chance(0.1, 1.1),
    "on_arrival_work": _chance(0.12, 1.2),
    "burst": Trait("logit", 0.3, 0.9, (1e-9, 0.93)),  # that another record follows one
    "burst_s": _amount(500, 0.6, 1, 20_000),
    "burst_spread": _amount(1.3, 0, 0.05, 3),
    "off_target": _chance(0.6, 1.0),  # that a position is off
    "error_m": _amount(260, 0.45, 10, 20_000),
    "error_spread": _amount(0.6, 0, 0.05, 2),
    "error_spots": _amount(3, 0.5, 0.1, 200),  # how many wrong positions a place has
    "sticky": _chance(0.05),  # that a record repeats the last one's error
    "detour": _amount(0.08, 0, 1e-4, 1),  # how far a path strays to busy ground, as a share of its length
}
TRAITS = LIFE | SENSOR
TRAIT_ROW = {name: row for row, name in enumerate(TRAITS)}
_FACTOR_SEEDS = (
    {"usual_m": 0.4, "new_m": 0.4, "hop_m": 0.2},
    {"outings_at_work": 0.4, "outings_free": 0.4, "exploration": 0.4, "attendance": -0.4},
    {"rate": 0.3, "active": 0.3, "at_night": 0.4, "at_home": 0.3},
)
"""Calibration could never give a meaning to a factor that starts with none."""


@dataclass(frozen=True, kw_only=True)
class Routine:
    """All that ``routine`` needs beside a city's maps and commutes."""

    loadings: Floats
    """``[trait, covariate]``"""
    rhythm: Floats
    """``[slot]``: a factor on the sensor's rate."""
    weekdays: Floats
    """``[day of the week]``: another."""
    zone_factors: Floats
    """``[row, zone]``: corrections to three maps, and to the sensor's rate in each band of hours. The last
    column is for everywhere else."""
    commute_factors: Floats
    """``[ring]``: corrections to the commutes, since records miss some workplaces and invent others."""
    clumping: Floats
    """``[belt]``: down to -1 the maps are blurred. Above 0 they gain clumps of this logarithmic spread."""
    tick_s: int = 1
    """Records are made at multiples of this."""
    in_cell: float | None = None
    """If the sensor reports one point of each cell: 0 for its south-west corner, and 0.5 for its middle."""

    @classmethod
    def default(cls, zones: int) -> Self:
        """Where calibration starts."""
        loadings = np.zeros((len(TRAITS), len(COVARIATES)))
        loadings[:, CONSTANT] = [trait.linked(trait.typical) for trait in TRAITS.values()]
        loadings[:, OWN] = [trait.spread for trait in TRAITS.values()]
        for factor, moving_together in enumerate(_FACTOR_SEEDS, FIRST_FACTOR):
            for name, loading in moving_together.items():
                loadings[TRAIT_ROW[name], factor] = loading
        return cls(
            loadings=loadings,
            rhythm=np.ones(SLOTS),
            weekdays=np.ones(7),
            clumping=np.zeros(BELTS),
            commute_factors=np.ones(RINGS),
            zone_factors=np.ones((FIRST_BAND + BANDS, zones + 1)),
        )

    def with_trait(self, name: str, typical: float, spread: float = 0.0) -> Self:
        """The same, but with one trait set, and varying on its own."""
        loadings = self.loadings.copy()
        loadings[TRAIT_ROW[name]] = 0
        loadings[TRAIT_ROW[name], [CONSTANT, OWN]] = TRAITS[name].linked(typical), spread
        return replace(self, loadings=loadings)
