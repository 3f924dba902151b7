"""Where calibration starts."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from wherewalk.city.fit.measures.tallies import columns_of
from wherewalk.city.fit.release.targets import Estimate, Targets
from wherewalk.city.model.city import City
from wherewalk.city.model.routine import CONSTANT, TRAIT_ROW, TRAITS, Routine
from wherewalk.people.customs import Customs

_OUTINGS = ("outings_at_work", "outings_free", "other_site", "sleep_away", "off_target", "minutes_5km")
_TIMETABLE = ("start_h", "work_h", "jitter_h", "night_shift")


def starting_point(targets: Targets, city: City) -> tuple[Routine, frozenset[str]]:
    """The city's untuned routine at about the right volume and hours, and the traits that need no tuning."""
    active = float(np.clip(targets.ratios.values[columns_of("active")][0], 0.01, 0.999))
    typical = {
        "active": 1.4 * NormalDist().inv_cdf(active) + 0.7,
        "rate": 0.75 * max(targets.records_a_day / active - 0.9, 0.2),
        "start_h": TRAITS["start_h"].typical + city.customs.work_hours[0] - Customs().work_hours[0],
    }
    loadings = city.routine.loadings.copy()
    for name, value in typical.items():
        loadings[TRAIT_ROW[name], CONSTANT] = TRAITS[name].linked(value)
    routine = replace(city.routine, loadings=loadings)
    if _only_two_places(targets.ratios):
        return _shuttling(routine, targets.ratios), frozenset([*_OUTINGS, *_TIMETABLE])
    return routine, frozenset()


def with_rate(routine: Routine, factor: float) -> Routine:
    """The same, with the sensor's rate multiplied by a factor, within reason."""
    loadings = routine.loadings.copy()
    loadings[TRAIT_ROW["rate"], CONSTANT] += np.log(np.clip(factor, 0.3, 3))
    return replace(routine, loadings=loadings)


def _only_two_places(ratios: Estimate) -> bool:
    """Whether most days have several records, and yet none has a third place."""
    third_place, fourth_record = columns_of("places").start + 1, columns_of("day_records").start + 2
    unseen = ratios.values[third_place] < 2 * ratios.sd[third_place] + 1e-4 < 0.05
    return bool(
        unseen and ratios.values[fourth_record] > 0.5 and np.isfinite(ratios.sd[columns_of("away")]).all()
    )


def _shuttling(routine: Routine, ratios: Estimate) -> Routine:
    """People who are only ever at home or at work, as in the WHERE paper's artificial cases (section 4.4).

    Steps on a logarithm would never bring their outings to nothing, and their timetable can be read off.
    """
    away, records = (ratios.values[columns_of(name)].reshape(2, 24) for name in ("away", "slots"))
    shares = (away / records.clip(1e-4)).clip(0, 1)
    at_work = shares[0] / max(shares[0].max(), 1e-9)
    middle_h = np.angle(at_work @ np.exp(2j * np.pi * (np.arange(24) + 0.5) / 24)) / (2 * np.pi) * 24
    length_h = float(np.clip(at_work.sum(), 1, 16))
    spread_h = float(at_work @ (1 - at_work)) * np.pi**0.5 / 2
    everyone_goes = shares[0].max() > 0.97
    values = dict.fromkeys((*_OUTINGS, "night_shift", "jitter_h"), 0.0) | {
        "work_h": length_h,
        "attendance": 1 if everyone_goes else 0.98,
        "attendance_off": shares[1] @ at_work / length_h / max(shares[0].max(), 1e-9),
    }
    for name, value in values.items():
        routine = routine.with_trait(name, value)
    return routine.with_trait("start_h", (middle_h - length_h / 2) % 24, spread_h)
