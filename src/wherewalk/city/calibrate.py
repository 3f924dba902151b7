"""Tuning ``routine`` until simulated people give the model's tables. It reads the protected tables alone.

Each round simulates a few thousand people, observes them as the real ones were, and multiplies every odds
by a power of ``real / simulated`` for what it governs. Traits govern whole days and weeks, so a level gains
when the days drawn with it are of a sort that the simulation has too few of.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wherewalk.city import scales
from wherewalk.city.ground import Ground
from wherewalk.city.jobs import job_factors
from wherewalk.city.maps import divide
from wherewalk.city.model import COMMUTERS, LEVELS, TRAITS, City, Routine
from wherewalk.city.observe import observe
from wherewalk.city.population import draw_people, draws_of
from wherewalk.city.routine import Roaming, commuter_class
from wherewalk.city.scales import AGAIN, MOVES, NEW, OVERNIGHT, PAUSES, ROLES, SHAPES, STAY
from wherewalk.city.times import Calendar, Timing, call_minutes, spreads_by_rate
from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.progress import track
from wherewalk.core.records import Part
from wherewalk.core.work import Work
from wherewalk.people.habits import SLOTS

ROUNDS = 48
CLOSE_ENOUGH = 0.1
"""Converged means that no measure's Wasserstein distance from its table is over this share of its mean."""

_AVERAGED = 16
"""The result is the mean of the last rounds, which averages out the noise of each."""
_CHUNKS = 4
_LONGEST_BURST_S = 12 * 3600

Logs = dict[str, Floats]
"""The logarithms of the arrays of a `Routine`, and of ``appeal`` by zone; and ``carry`` and ``fatigue``."""


@dataclass(frozen=True)
class Trial:
    """What some simulated people did. ``levels`` rows go with ``days``; ``weeks`` says which week each is in."""

    counts: dict[str, Floats]
    person: Ints
    commuter: Ints
    off: Ints
    person_levels: Ints
    day_levels: Ints
    bins: dict[str, Ints]
    """For each day: the bin of its range, of its places, and of its week's gyration, or -1."""


def calibrated(city: City, work: Work) -> City:
    """The city with its `Routine` tuned, and a note of how close it came."""
    people, ground = float(city.maps["homes"].weights.sum()), Ground(city)
    zones = divide(city.grid, ground.visits, ground.visits.sum() / np.clip(people / 25, 1, 150))
    ground.city = city = replace(
        city, maps=city.maps | {"zones": zones, "job_factors": job_factors(ground, work)}
    )
    tuner = _Tuner(ground, work, people)
    logs, late = tuner.first_guess(), []
    for number in track(range(ROUNDS), "Calibrating", ROUNDS):
        settling = number >= ROUNDS - _AVERAGED
        logs = tuner.improved(
            logs, tuner.trials(logs, number, 1 if settling else 0.4), 0.6 if settling else 1
        )
        late += [logs] * settling
    logs = {name: np.mean([one[name] for one in late], axis=0) for name in logs}
    misses = tuner.misses(tuner.trials(logs, ROUNDS, 2))
    outcome = {
        "rounds": ROUNDS,
        "converged": max(misses.values(), default=0) <= CLOSE_ENOUGH,
        "misses": misses,
    }
    return replace(
        city,
        routine=tuner.routine(logs),
        maps=city.maps | {"zones": replace(zones, weights=np.exp(logs["appeal"][:-1]).astype(np.float32))},
        notes=city.notes | {"calibration": outcome},
    )


def _log_ratio(real: Floats, simulated: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The logarithm of real over simulated shares along ``axis``: 0 where either has nothing to say."""
    have, want = simulated.sum(axis=axis, keepdims=True), real.sum(axis=axis, keepdims=True)
    expected = np.where(want > 0, real * have / np.maximum(want, 1e-300), simulated)
    ratio: Floats = np.log((expected + 4) / (simulated + 4)).clip(-1.5, 1.5)
    return ratio


class _Tuner:
    def __init__(self, ground: Ground, work: Work, people: float) -> None:
        city = self._city = ground.city
        self._ground, self._work, self._finds = ground, work, ground.dense("finds")
        self._draws = draws_of(ground, ground.dense("jobs") * ground.factors("job_factors"), 2)
        self._zones = len(city.maps["zones"].keys) + 1
        self._labels = city.maps["zones"].labels() % self._zones
        self._people = people

        real = self._real = {name: city.tables[name].dense() for name in SHAPES if name in city.tables}
        real["moves"] = city.tables["moves"].dense(real["moves"].sum(axis=0))
        real["zones"] = np.array(
            [
                np.bincount(self._labels, city.maps["hourly"].dense(s, ground.prior), self._zones)
                for s in range(SLOTS)
            ]
        )
        real["appeal"] = np.bincount(self._labels, ground.visits, self._zones)
        real["hours"] = city.tables["minutes"].dense().reshape(-1, 2, 24, 60).sum(axis=(0, 3))

        # Simulate for about as long as a real person was seen: how many places people know depends on it.
        days = real["day_records"].sum()
        a_day = max((real["day_records"] @ scales.middles(scales.COUNT_EDGES)).sum() / days, 0.01)
        self._records = np.clip(40 * people, 300_000, 900_000)
        weeks = max(min(round(days / people / 7), int(self._records / 1500 / a_day / 7), 26), 1)
        self._calendar = Calendar.of(None, city.habits, 4, 7 * weeks)
        self._simulated = max(self._records / a_day / (7 * weeks), 200)

    def first_guess(self) -> Logs:
        moves = self._real["moves"].reshape(PAUSES, MOVES, -1)
        move = np.ones_like(moves) * (moves.sum(axis=(0, 2)) > 0)[:, None]
        move[:, NEW] = moves[:, NEW].sum(axis=0) / max(moves[:, NEW].sum(), 1e-9)
        bell = -0.5 * ((np.arange(LEVELS) - LEVELS // 2) / 1.5) ** 2
        burst = 0.3 * self._real["gaps"][0] / max(self._real["gaps"].sum(), 1e-9)
        logs = {name: np.zeros(shape) for name, shape in Routine.shapes(self._zones - 1).items()}
        return logs | {
            "move": np.log(move + 1e-30),
            "burst": np.log(burst * (scales.GAP_EDGES_S[1:] <= _LONGEST_BURST_S) + 1e-30),
            "person": logs["person"] + bell,
            "day": logs["day"] + bell,
            "appeal": np.zeros(self._zones),
            "carry": np.zeros(1),
            "fatigue": np.full(1, 0.3),
        }

    def routine(self, logs: Logs) -> Routine:
        odds = {name: np.exp(logs[name]) for name in Routine._fields}
        odds["novelty"] = (np.maximum(scales.middles(scales.COUNT_EDGES), 1) / 8) ** -logs["fatigue"]
        tick_s = scales.TICKS_S[np.argmax(self._real["tick"][:, 0].cumsum() > 0.1 * self._real["tick"].sum())]
        odds["clockwork"] = np.array([tick_s, self._between(), logs["carry"][0], 0])
        return Routine(
            **{name: np.where(array < 1e-20, 0, array).astype(np.float32) for name, array in odds.items()}
        )

    def _between(self) -> float:
        """The share of the variance of records a day that lies between people."""
        share, mean = self._real["rate"][0] / self._real["rate"].sum(), scales.middles(scales.RATE_EDGES)
        spreads = spreads_by_rate(self._city)
        within = share @ (
            mean**2 * (spreads @ scales.middles(scales.SPREAD_EDGES) ** 2) / spreads.sum(axis=1)
        )
        between = share @ mean**2 - (share @ mean) ** 2
        return float(np.clip(between / (between + within), 0, 0.95))

    def trials(self, logs: Logs, seed: int, size: float) -> list[Trial]:
        routine = self.routine(logs)
        timing = Timing(replace(self._city, routine=routine), bursty=True)
        roaming = Roaming(self._ground, routine, self._finds * np.exp(logs["appeal"])[self._labels])
        chunks = np.array_split(np.arange(int(size * self._simulated)), _CHUNKS)
        return list(self._work.map(partial(self._trial, timing, roaming, seed), chunks, here=True))

    def _trial(self, timing: Timing, roaming: Roaming, seed: int, numbers: Ints) -> Trial:
        city, calendar = self._city, self._calendar
        people = draw_people(self._draws, self._ground.sites, numbers.astype(np.int64), 2, seed)
        schedule = timing(people, calendar, seed)
        visits, levels = roaming.with_levels(people, schedule, calendar, seed)
        x_m, y_m = (np.ascontiguousarray(axis, np.float32)[visits.at] for axis in visits.points_m.T)
        some = np.diff(schedule.starts) > 0
        starts = starts_of(np.diff(schedule.starts)[some])
        part = Part(people.numbers[some], starts, schedule.utc_s, schedule.local_s, x_m, y_m)
        slots = city.habits.slots(part.local_s)
        seen = observe(
            part, slots, people.points_m[some].astype(np.float32), city.grid, city.habits, calendar.days
        )

        def count(group: Ints | int, at: Ints, groups: int, bins: int) -> Floats:
            codes = np.asarray(group, np.int64) * bins + at
            return np.bincount(codes, minlength=groups * bins).reshape(groups, bins).astype(np.float64)

        counts = {n: count(s.group, s.at, SHAPES[n].groups, SHAPES[n].bins) for n, s in seen.tables.items()}
        counts["zones"] = count(slots, self._labels[city.grid.cells(x_m, y_m)], SLOTS, self._zones)
        person, day = np.nonzero(schedule.counts)
        week = np.searchsorted(seen.week_starts[:, 0], seen.days.starts[:-1], "right") - 1
        gyration = np.where(
            seen.days.starts[:-1] < seen.week_starts[week, 1], seen.tables["gyration"].at[week], -1
        )
        bins = {"range": seen.tables["range"].at, "places": seen.tables["places"].at, "gyration": gyration}
        off = calendar.off[day].astype(np.int64)
        return Trial(
            counts, person, commuter_class(people)[person], off, levels[person, -1], levels[person, day], bins
        )

    def improved(self, logs: Logs, trials: list[Trial], pace: float) -> Logs:
        simulated = {name: np.sum([t.counts[name] for t in trials], axis=0) for name in trials[0].counts}
        steps = (
            self._timing_steps(simulated)
            | self._moving_steps(simulated)
            | self._trait_steps(trials, simulated)
        )
        steps |= self._zone_steps(logs, simulated)
        new = {name: value + pace * steps.get(name, 0) for name, value in logs.items()}
        for name, least, most in (
            ("carry", 0, 0.97),
            ("fatigue", 0, 1.5),
            ("appeal", -3, 3),
            ("zone", -3, 3),
        ):
            new[name] = new[name].clip(least, most)
        for name in ("role", "person", "day"):  # only differences matter
            new[name] = (new[name] - new[name].max(axis=-1, keepdims=True)).clip(-12)
        return new

    def _timing_steps(self, simulated: dict[str, Floats]) -> Logs:
        real, gaps = self._real["gaps"][0], simulated["gaps"][0]
        hours = simulated["roles"].sum(axis=0).reshape(2, 24)
        steps = {
            "burst": 0.7 * _log_ratio(real, gaps),
            "rhythm": 0.7 * _log_ratio(self._real["hours"], hours, 1).ravel(),
        }
        if real.any() and gaps.any():
            gap_s = scales.middles(scales.GAP_EDGES_S)
            steps["carry"] = np.log([np.average(gap_s, weights=gaps) / np.average(gap_s, weights=real)])
        return steps

    def _moving_steps(self, simulated: dict[str, Floats]) -> Logs:
        def both(table: str, *shape: int) -> tuple[Floats, Floats]:
            """A table whose wide entries are spread as the simulation's records are, and the simulated one."""
            prior = simulated[table].reshape(*shape).sum(axis=1, keepdims=True)
            real = self._city.tables[table].dense(
                np.broadcast_to(prior, shape).reshape(simulated[table].shape)
            )
            return real.reshape(shape), simulated[table].reshape(shape)

        real, made = (counts["moves"].reshape(PAUSES, MOVES, -1) for counts in (self._real, simulated))
        move = 0.5 * _log_ratio(real, made, (1, 2))
        stays = _log_ratio(*both("stays", ROLES, 2, PAUSES), 1)
        stay = 0.5 * move[:, STAY, 0] + 0.25 * (stays[:, 1] - stays[:, 0])
        jumps = 0.3 * _log_ratio(self._real["jumps"][0], simulated["jumps"][0])
        move[:OVERNIGHT] += jumps
        stay[:, :OVERNIGHT] += jumps[0]
        steps = {
            "move": move,
            "stay": stay,
            "role": 0.5 * _log_ratio(*both("roles", 2, ROLES, SLOTS), 1).swapaxes(1, 2),
        }

        real, made = both("novelty", 1, 2, SHAPES["novelty"].bins)
        ratio = _log_ratio(real, made, 1)[0]
        weights = np.minimum(made[0].min(axis=0), real[0].min(axis=0))
        if np.count_nonzero(weights) > 2:
            known = np.log(np.maximum(scales.middles(scales.COUNT_EDGES), 1))
            steps["fatigue"] = -0.3 * np.polyfit(known, ratio[1] - ratio[0], 1, w=np.sqrt(weights))[:1]
        return steps

    def _trait_steps(self, trials: list[Trial], simulated: dict[str, Floats]) -> Logs:
        ratios = {
            name: _log_ratio(self._real[name], simulated[name], 1) for name in ("range", "places", "gyration")
        }
        sums = {name: np.zeros((2, COMMUTERS * 2 * TRAITS * LEVELS)) for name in ("person", "day")}
        for trial in trials:
            daily = (
                ratios["range"][trial.off, trial.bins["range"]] + ratios["places"][0, trial.bins["places"]]
            )
            weekly = np.r_[ratios["gyration"][0], 0][trial.bins["gyration"]]
            for name, group, levels, credit in (
                ("person", 2 * trial.commuter, trial.person_levels, daily + 2 * weekly),
                ("day", 2 * trial.commuter + trial.off, trial.day_levels, 2 * daily + weekly),
            ):
                codes = ((group[:, None] * TRAITS + np.arange(TRAITS)) * LEVELS + levels).ravel()
                sums[name] += [
                    np.bincount(codes, w, sums[name].shape[1]) for w in (credit.repeat(TRAITS), None)
                ]
        steps = {}
        for name, (credit, count) in (
            (n, s.reshape(2, COMMUTERS, 2, TRAITS, LEVELS)) for n, s in sums.items()
        ):
            usual = credit.sum(axis=-1, keepdims=True) / (count.sum(axis=-1, keepdims=True) + 1e-9)
            steps[name] = 1.0 * (credit - usual * count) / (count + 20)
        return {"person": steps["person"][:, 0], "day": steps["day"]}

    def _zone_steps(self, logs: Logs, simulated: dict[str, Floats]) -> Logs:
        # With few people to a zone, its hourly shares are mostly chance: pull its factors back towards 1.
        doubt = 0.01 + 0.2 * min(10 * self._zones / self._people, 1)
        return {
            "appeal": 0.5 * _log_ratio(self._real["appeal"], simulated["zones"].sum(axis=0))
            - doubt * logs["appeal"],
            "zone": 0.5 * _log_ratio(self._real["zones"], simulated["zones"], 1) - doubt * logs["zone"],
        }

    def misses(self, trials: list[Trial]) -> dict[str, float]:
        """For each measure, the Wasserstein distance between table and simulation, over the table's mean."""
        lengths_m, found = scales.middles(scales.length_edges_m(self._city.grid.cell_m)), {}
        others = {"places": scales.middles(scales.COUNT_EDGES), "gaps": scales.middles(scales.GAP_EDGES_S)}
        for name in ("range", "jumps", "gyration", "places", "gaps"):
            real, made = self._real[name].sum(axis=0), np.sum([t.counts[name] for t in trials], axis=(0, 1))
            if real.any() and made.any():
                values, real, made = others.get(name, lengths_m), real / real.sum(), made / made.sum()
                found[name] = round(
                    float(np.abs((real - made).cumsum()[:-1]) @ np.diff(values) / (real @ values)), 4
                )
        return found
