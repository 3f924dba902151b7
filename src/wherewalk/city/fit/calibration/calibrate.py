"""Tuning ``routine`` by the simulated method of moments. It reads the released targets alone.

The loadings take damped Gauss-Newton steps, drawn towards where they started. The rhythm and the maps'
factors each govern one table, and move by its ratio of observed to simulated.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wherewalk.city.fit.calibration.factors import (
    improved_clumping,
    improved_commutes,
    improved_maps,
    improved_rhythm,
)
from wherewalk.city.fit.calibration.loss import Loss, shares_of_mean
from wherewalk.city.fit.calibration.simulation import Simulation, Simulator
from wherewalk.city.fit.calibration.start import starting_point, with_rate
from wherewalk.city.fit.measures.tallies import MEASURES, RATIOS, columns_of, records_a_day
from wherewalk.city.fit.release.targets import Targets
from wherewalk.city.model.city import City
from wherewalk.city.model.file import ROUTINE_ARRAYS
from wherewalk.city.model.routine import Routine
from wherewalk.core.arrays import Floats
from wherewalk.core.progress import BAR

CLOSE_ENOUGH = 0.15
"""Converged means that no measure's Wasserstein distance from its target is over this share of its mean."""


class Effort(NamedTuple):
    """Up to ``rounds`` while the loss falls, then ``settling`` ones whose mean is the result.

    Each simulates ``work`` records, counting the other work of a person as `_RECORDS_A_PERSON`.
    """

    rounds: int
    settling: int
    work: int


EFFORT = Effort(rounds=22, settling=12, work=1_500_000)
MIGRATION_EFFORT = Effort(rounds=7, settling=7, work=500_000)

_RECORDS_A_PERSON = 120
_SLOPE_MEMORY = 0.75
_COVARIANCE_EVERY = 4
_ROUGH_ROUNDS = 6
"""The first rounds are far from the targets, and need only half the people to tell the way."""
_SETTLING_TWINS_EVERY = 3
"""Slopes change little once the loss is level."""


def calibrated(
    city: City, targets: Targets, simulate: Simulator, effort: Effort
) -> tuple[Routine, dict[str, Any]]:
    """The tuned parameters, and a note of how close they came."""
    start, settled_traits = starting_point(targets, city)
    records = targets.records_a_day * targets.days_present
    people = max(int(effort.work / (records + _RECORDS_A_PERSON)), 200)
    for seed in range(2):
        start = with_rate(
            start, targets.records_a_day / records_a_day(simulate(start, people // 2, seed).ratios)
        )
    loss = Loss(targets, start, settled_traits)
    routine = start
    slopes: Floats = np.zeros(0)
    settled: list[Routine] = []
    number = 0
    with BAR.get()("Calibrating", None) as advance:
        while len(settled) < effort.settling:
            settling = bool(settled) or number >= effort.rounds or loss.is_level
            reweighing = targets.weeks is not None and not settled and number % _COVARIANCE_EVERY == 0
            size = people // 2 if number < _ROUGH_ROUNDS and not settling else people
            twins = not settling or len(settled) % _SETTLING_TWINS_EVERY == 0
            simulation = simulate(routine, size, number, slopes=twins, covariance=reweighing)
            if simulation.week_covariance is not None:
                loss.weigh_weeks(simulation.week_covariance)
            if simulation.slopes is not None:
                memory = min(_SLOPE_MEMORY, number / (number + 3))
                slopes = memory * slopes + (1 - memory) * simulation.slopes if number else simulation.slopes
            pace = 0.4 if settling else 0.8
            routine = replace(routine, loadings=loss.stepped(routine.loadings, simulation, slopes, pace))
            routine = improved_rhythm(routine, targets, simulation, pace)
            routine = improved_maps(routine, targets, simulation, pace)
            routine = improved_clumping(routine, city, targets, simulation, pace)
            routine = improved_commutes(routine, city, simulation, pace)
            if settling:
                settled.append(routine)
            number += 1
            advance(1)
    routine = _mean(settled)
    last = simulate(routine, 3 * people, number)
    distances = _distances(targets, last)
    # Whatever else is left over, the volume need not be.
    routine = replace(
        routine, rhythm=routine.rhythm * np.clip(targets.records_a_day / records_a_day(last.ratios), 0.7, 1.4)
    )
    converged = max(distances.values(), default=0) <= CLOSE_ENOUGH
    return routine, {"rounds": number, "converged": converged, "misses": distances}


def _mean(routines: list[Routine]) -> Routine:
    means: dict[str, Any] = {
        name: np.mean([getattr(one, name) for one in routines], axis=0) for name in ROUTINE_ARRAYS
    }
    return replace(routines[-1], **means)


def _distances(targets: Targets, simulation: Simulation) -> dict[str, float]:
    """For each measure, the Wasserstein distance from its target beyond the noise, over the target's mean."""
    distances = {}
    for name in MEASURES:
        columns, knots = columns_of(name), RATIOS[name].knots
        wanted, sd = targets.ratios.values[columns], targets.ratios.sd[columns]
        if np.isfinite(sd).all():
            residuals = (np.abs(wanted - simulation.ratios[columns]) - 2 * sd).clip(0)
            distances[name] = round(float(residuals @ shares_of_mean(wanted, knots)), 4)
    return distances
