"""Tuning ``routine`` until simulated people give the model's tables. It reads the protected tables alone."""

from dataclasses import replace

import numpy as np

from wherewalk.city.fit.simulation import Simulator
from wherewalk.city.fit.tuning import Logs, Targets
from wherewalk.city.generate.jobs import job_factors
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.generate.times import spreads_by_rate
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import BACK, MOVES, NEW, PAUSES, STAY
from wherewalk.city.model.city import LEVELS, City, Routine
from wherewalk.core.executor import Executor
from wherewalk.core.progress import track
from wherewalk.stats.quadtree import divide

ROUNDS = 48
CLOSE_ENOUGH = 0.15
"""Converged means that no measure's Wasserstein distance from its table is over this share of its mean."""

_AVERAGED = 16
"""The result is the mean of the last rounds, which are larger and slower, so that their noise cancels."""
_LONGEST_BURST_S = 12 * 3600
_NEVER = 1e-30


def calibrated(city: City, executor: Executor) -> City:
    """The city with its `Routine` tuned, and a note of how close it came."""
    surfaces = Surfaces(city)
    zone_count = np.clip(city.maps["homes"].weights.sum() / 25, 1, scales.MAX_ZONES)
    zones = city.maps.get("zones") or divide(city.grid, surfaces.visits, surfaces.visits.sum() / zone_count)
    surfaces.city = city = replace(
        city, maps=city.maps | {"zones": zones, "job_factors": job_factors(surfaces, executor)}
    )
    simulate = Simulator(surfaces, executor)
    targets = Targets(surfaces, simulate.zone_of, simulate.zones)
    fixed = _tick_s(city), _between(city)

    logs = first = _first_guess(targets.real, len(zones.keys), noisy="budget" in city.notes)
    late: list[Logs] = []
    for number in track(range(ROUNDS), "Calibrating", ROUNDS):
        settling = number >= ROUNDS - _AVERAGED
        trial = simulate(_routine(logs, *fixed), np.exp(logs["appeal"]), number, 1 if settling else 0.4)
        logs = targets.improved(logs, first, trial, 0.6 if settling else 1)
        late += [logs] * settling
    logs = {name: np.mean([one[name] for one in late], axis=0) for name in logs}

    routine, appeal = _routine(logs, *fixed), np.exp(logs["appeal"])
    misses = targets.misses(simulate(routine, appeal, ROUNDS, 2))
    outcome = {
        "rounds": ROUNDS,
        "converged": max(misses.values(), default=0) <= CLOSE_ENOUGH,
        "misses": misses,
    }
    maps = city.maps | {"zones": replace(zones, weights=appeal[:-1].astype(np.float32))}
    return replace(city, routine=routine, maps=maps, notes=city.notes | {"calibration": outcome})


def _first_guess(real: Logs, zones: int, noisy: bool) -> Logs:
    """Even odds, except that what the tables never show never happens."""
    moves = real["moves"].reshape(PAUSES, MOVES, -1).sum(axis=0)
    if noisy:  # whole kinds of move can drown in noise while the jumps still show them
        moves[STAY + 1 :, 1:] += real["jumps"][0, 1:] / MOVES
    move = np.ones_like(moves) * moves.any(axis=1, keepdims=True)
    move[NEW] = (moves[NEW] + moves[BACK]) / max(moves[BACK:].sum(), _NEVER)
    burst = (
        0.3 * real["gaps"][0] / max(real["gaps"].sum(), _NEVER) * (scales.GAP_EDGES_S[1:] <= _LONGEST_BURST_S)
    )
    bell = -0.5 * ((np.arange(LEVELS) - LEVELS // 2) / 2) ** 2
    logs: Logs = {name: np.zeros(shape) for name, shape in Routine.shapes(zones).items()}
    return logs | {
        "move": logs["move"] + np.log(move + _NEVER),
        "burst": np.log(burst + _NEVER),
        "person": logs["person"] + bell,
        "day": logs["day"] + bell,
        "appeal": np.zeros(zones + 1),
        "carry": np.zeros(1),
        "link": np.zeros(1),
        "between": np.zeros(1),
        "fatigue": np.zeros(1),
    }


def _routine(logs: Logs, tick_s: int, between: float) -> Routine:
    odds = {name: np.exp(logs[name]) for name in Routine._fields}
    odds["novelty"] = (scales.middles(scales.COUNT_EDGES).clip(1) / 8) ** -logs["fatigue"]
    odds["burst"] *= (
        np.diff(np.ceil(scales.GAP_EDGES_S / tick_s)) > 0
    )  # some bins hold no multiple of the tick
    odds["clockwork"] = np.array(
        [tick_s, max(between, logs["between"][0]), logs["carry"][0], logs["link"][0], 0]
    )
    return Routine(
        **{name: np.where(array < 1e-15, 0, array).astype(np.float32) for name, array in odds.items()}
    )


def _tick_s(city: City) -> int:
    """The longest step that nine people in ten have all their times on."""
    people = city.tables["tick"].dense()[:, 0]
    return int(scales.TICKS_S[np.argmax(people.cumsum() > 0.1 * people.sum())])


def _between(city: City) -> float:
    """The share of the variance of records a day that lies between people."""
    share, mean, spreads = (
        city.tables["rate"].dense()[0],
        scales.middles(scales.RATE_EDGES),
        spreads_by_rate(city),
    )
    within = np.average(
        mean**2 * (spreads @ scales.middles(scales.SPREAD_EDGES) ** 2) / spreads.sum(axis=1), weights=share
    )
    between = np.average((mean - np.average(mean, weights=share)) ** 2, weights=share)
    return float(min(between / (between + within), 0.95))
