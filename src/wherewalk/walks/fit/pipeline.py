"""From measured traces to a walk, and how like them it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.tracks import Tracks
from wherewalk.walks.fit.fidelity import Fidelity, simulate
from wherewalk.walks.fit.likelihood import likeliest
from wherewalk.walks.fit.search import searched
from wherewalk.walks.measure.samples import Samples
from wherewalk.walks.measure.statistics import flight_time
from wherewalk.walks.measure.steps import Steps, exact_steps
from wherewalk.walks.measure.study import Study
from wherewalk.walks.model.walk import Walk

MIN_FLIGHTS = 20

_CHECKING_SEED = 2
"""The search uses seeds 0 and 1, so the fidelity shown is that of a walk that it has not seen."""


class Fitted(NamedTuple):
    """A walk, and how a fresh run of it compares with the traces."""

    walk: Walk
    fidelity: Fidelity


def fit_walk(study: Study, exact_tracks: Sequence[Tracks], executor: Executor) -> Fitted:
    """By likelihood where the legs are known exactly and that gives a faithful walk, and else by search.

    ``exact_tracks`` are the tracks that were sampled if each of their legs is a flight or a pause.
    """
    traces = study.traces

    def checked(walk: Walk) -> Fitted:
        simulated = simulate(walk, traces, _CHECKING_SEED, size=4)
        return Fitted(walk, Fidelity(observed=traces, simulated=simulated))

    if exact_tracks:
        steps = study.exact or exact_steps(exact_tracks, traces.samples.interval_s)
        template = _template(traces.samples, steps)
        areas = {tracks.frame.area_m for tracks in exact_tracks}
        if len(areas) == 1 and (area := areas.pop()):
            west, south, east, north = area
            template = replace(template, width_m=east - west, height_m=north - south)
        fitted = checked(likeliest(template, steps, traces.samples.durations_s))
        if study.exact or fitted.fidelity.close:
            return fitted
    return checked(searched(traces, _template(traces.samples, traces.steps), executor))


def _template(samples: Samples, steps: Steps) -> Walk:
    """What is measured and not searched for: flight time, and an area that holds any one trace."""
    if len(steps.flights_m) < MIN_FLIGHTS:
        raise InputError(
            f"there are {len(steps.flights_m)} flights, and a walk needs {MIN_FLIGHTS}; "
            "give more traces, or leave out -o"
        )
    first = samples.starts[:-1]
    sides = [
        (np.maximum.reduceat(column, first) - np.minimum.reduceat(column, first)).max()
        for column in (samples.x_m, samples.y_m)
    ]
    width_m, height_m = np.maximum(sides, max(sides) / 4).tolist()  # a mere strip would dictate the headings
    return Walk(timing=flight_time(steps), width_m=width_m, height_m=height_m)
