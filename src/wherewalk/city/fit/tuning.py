"""One round of calibration: how each of the odds of ``routine`` should change, given what a trial did.

Most odds govern one table, and move by a power of ``real / simulated`` there. Traits govern whole days and
weeks, so a level gains when the days drawn with it are of a sort that the trial has too few of.
"""

import numpy as np

from wherewalk.city.fit.budget import noise_sd
from wherewalk.city.fit.simulation import Trial
from wherewalk.city.fit.traits import TraitTuner
from wherewalk.city.generate.surfaces import Surfaces
from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import BACK, MOVES, NEW, OVERNIGHT, PAUSES, ROLES, STAY, TURNS
from wherewalk.core.arrays import Floats, Ints
from wherewalk.people.customs import SLOTS

Logs = dict[str, Floats]
"""The logarithms of the arrays of a `Routine` and of ``appeal`` by zone; and, as they are, the numbers
``carry``, ``between``, ``link`` and ``fatigue``."""

_FENCES = dict.fromkeys(("carry", "between", "link"), (0.0, 0.95)) | dict.fromkeys(
    ("appeal", "zone", "turn"), (-3, 3)
)
_FENCES |= {"fatigue": (0, 0.4), "burst": (-12, 4), "move": (-20, 12)}
"""How far each may move from its first guess."""
_MOST_BACK = 3
"""Higher odds of going back would only make up for a short memory, and overshoot in a long run."""
_MOST_NEW = 7
_TRAITS = ("person", "keen", "day", "busy")


class Targets:
    """A city's tables, as what trials should come to."""

    def __init__(self, surfaces: Surfaces, zone_of: Ints, zones: int) -> None:
        city = surfaces.city
        self._tables = city.tables
        self._unseen = dict.fromkeys(
            ("roles", "stays", "turns", "novelty"), (city.privacy.min_people or 0) / 2
        )
        ledger = {spent["table"]: noise_sd(spent) for spent in city.notes.get("budget", [])}
        self._unseen |= {table: sd / 4 for table, sd in ledger.items()}
        real: Logs = {name: city.tables[name].dense() for name in scales.SHAPES}
        self.real = real
        # Wide entries of moves take the shape of the jumps, which are finer. Staying has no length.
        lengths = (real["jumps"][0] + 0.01 * real["moves"].sum(axis=0)) * (np.arange(scales.LENGTHS) > 0)
        stays = (np.arange(PAUSES * MOVES) % MOVES == STAY)[:, None]
        real["moves"] = (
            city.tables["moves"].gapless().dense(np.where(stays, np.eye(len(lengths))[0], lengths))
        )
        real["hours"] = real["minutes"].reshape(-1, 2, 24, 60).sum(axis=(0, 3))
        hourly = (city.maps["hourly"].dense(slot, surfaces.prior) for slot in range(SLOTS))
        real["zones"] = np.array([np.bincount(zone_of, by_cell, zones) for by_cell in hourly])
        real["appeal"] = np.bincount(zone_of, surfaces.visits, zones).astype(np.float64)
        lengths_m, counts = scales.middles(scales.length_edges_m(city.grid.cell_m)), scales.COUNT_EDGES
        self._values = dict.fromkeys(("range", "jumps", "gyration"), lengths_m)
        self._values |= {"places": scales.middles(counts), "gaps": scales.middles(scales.GAP_EDGES_S)}
        self._traits = TraitTuner(real, self._values)
        # With few people to a zone its shares are mostly chance, so its factors are pulled back towards 1.
        self._doubt = 0.01 + 0.2 * min(10 * zones / city.maps["homes"].weights.sum(), 1)
        # So are those of a zone and hour whose count is mostly the noise of a private fit.
        usual = np.outer(real["zones"].sum(axis=1), real["appeal"]) / real["appeal"].sum()
        self._noise = 4 * ledger.get("hourly", 0) ** 2 / usual.clip(1e-9) ** 2

    def improved(self, logs: Logs, first: Logs, trial: Trial, pace: float) -> Logs:
        """The odds after one step, ``pace`` times as long as usual. They began at ``first``."""
        made = trial.counts
        steps = self._timing(made) | self._moving(made) | self._fatigue(made) | self._traits.steps(trial)
        steps["zone"] = 0.5 * _log_ratio(self.real["zones"], made["zones"], 1)
        steps["appeal"] = 0.5 * _log_ratio(self.real["appeal"], made["zones"].sum(axis=0))
        # Tables can ask for what cannot all be had at once. Pulled back and fenced in, no odds run away.
        pulls = dict.fromkeys(_TRAITS, 0.03) | {"appeal": self._doubt, "zone": self._doubt + self._noise}
        new = {}
        for name, value in logs.items():
            moved = value - first[name]
            moved = (moved + pace * steps.get(name, 0)) / (1 + pace * pulls.get(name, 0))
            if name in (*_TRAITS, "role"):  # only differences matter
                moved -= moved.max(axis=-1, keepdims=True)
            new[name] = first[name] + moved.clip(*_FENCES.get(name, (-12, 12)))
        new["move"][:, BACK] = new["move"][:, BACK].clip(max=_MOST_BACK)
        new["move"][:, NEW] = new["move"][:, NEW].clip(max=first["move"][:, NEW] + _MOST_NEW)
        return new

    def misses(self, trial: Trial) -> dict[str, float]:
        """For each measure, the Wasserstein distance between table and trial, over the table's mean."""
        known = [name for name in self._values if self.real[name].any()]
        return {name: round(float(np.abs(self._shortfall(name, trial)).sum()), 4) for name in known}

    def _shortfall(self, table: str, trial: Trial) -> Floats:
        """The share of the real mean that the trial lacks between each bin and the next."""
        real, made, values = (
            self.real[table].sum(axis=0),
            trial.counts[table].sum(axis=0),
            self._values[table],
        )
        if not (real.any() and made.any()):
            return np.zeros(len(values) - 1)
        behind = (made / made.sum() - real / real.sum()).cumsum()[:-1]
        return np.asarray(behind * np.diff(values) / np.average(values, weights=real))

    def _timing(self, made: Logs) -> Logs:
        real, gaps = self.real["gaps"][0], made["gaps"][0]
        hours = made["roles"].sum(axis=0).reshape(2, 24)
        steps = {
            "burst": 0.7 * _log_ratio(real, gaps),
            "rhythm": 0.7 * _log_ratio(self.real["hours"], hours, 1).ravel(),
        }
        if real.any() and gaps.any():  # moods that last make idle days bunch, and so shorten the usual gap
            mean_s = [np.average(self._values["gaps"], weights=weights) for weights in (gaps, real)]
            steps["carry"] = np.log([mean_s[0] / mean_s[1]])
        if self.real["week_records"].any():  # the more people differ, the more weeks do
            squares = np.log(self._values["places"].clip(1)) ** 2
            mean = [
                np.average(squares, weights=counts["week_records"][0]) + 0.1 for counts in (self.real, made)
            ]
            steps["between"] = 0.5 * np.log([mean[0] / mean[1]])
        workers = [
            counts["roles"][ROLES:].sum() / max(counts["roles"].sum(), 1) for counts in (self.real, made)
        ]
        return steps | {"link": 2 * np.array([workers[0] - workers[1]])}

    def _choices(self, table: str, made: Logs, options: int) -> Floats:
        """Log ratios as ``[situation, option, bin]``, for a table that counts which option was taken."""
        counts = made[table].reshape(-1, options, made[table].shape[1])
        prior = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape).reshape(made[table].shape)
        real = self._tables[table].dense(prior).reshape(counts.shape)
        return self._compared(table, real, counts, 1)

    def _compared(self, table: str, real: Floats, made: Floats, axis: int | tuple[int, ...]) -> Floats:
        """Log ratios, where a missing entry means "too few to keep" rather than "never"."""
        ours = made * real.sum(axis, keepdims=True) / made.sum(axis, keepdims=True).clip(1)
        return _log_ratio(np.where(real > 0, real, ours.clip(max=self._unseen.get(table, 0))), made, axis)

    def _moving(self, made: Logs) -> Logs:
        real, moves = (counts["moves"].reshape(PAUSES, MOVES, -1).copy() for counts in (self.real, made))
        known = self._compared("moves", real[:, BACK:], moves[:, BACK:], 1)
        for counts in (
            real,
            moves,
        ):  # the odds under NEW are those of going elsewhere, to a known place or not
            counts[:, NEW] += counts[:, BACK]
            counts[:, BACK] = 0
        move = 0.5 * self._compared("moves", real, moves, (1, 2))
        stays, turns = self._choices("stays", made, 2), self._choices("turns", made, TURNS)[0].T
        stay = 0.6 * move[:, STAY, 0] + 0.25 * (stays[:, 1] - stays[:, 0])
        # The finer tables only share each length out. How common it is in all is left to the table of jumps.
        jumps, staying = 0.7 * _log_ratio(self.real["jumps"][0], made["jumps"][0]), made["stays"][1::2]
        within = slice(OVERNIGHT)
        move[within] += jumps - np.average(move[within], (0, 1), moves[within] + 1e-9)
        stay[:, within] += jumps[0] - np.average(stay[:, within], weights=staying[:, within] + 1e-9)
        move[:, BACK] = 0.5 * (known[:, 0] - known[:, 1])
        return {
            "move": move,
            "stay": stay,
            "turn": 0.5 * (turns - turns[:, 1:2]),
            "role": 0.5 * self._choices("roles", made, ROLES).swapaxes(1, 2),
        }

    def _fatigue(self, made: Logs) -> Logs:
        """The odds of a new place fall as a power of the places known, so they hold beyond what was seen."""
        ratio, weights = (
            self._choices("novelty", made, 2)[0],
            np.minimum(made["novelty"], self.real["novelty"]).min(axis=0),
        )
        if np.count_nonzero(weights) < 3:
            return {}
        known = np.log(self._values["places"].clip(1))
        return {"fatigue": -0.3 * np.polyfit(known, ratio[1] - ratio[0], 1, w=np.sqrt(weights))[:1]}


def _log_ratio(real: Floats, made: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The logarithm of real over simulated shares along ``axis``: 0 where either has nothing to say."""
    have, want = made.sum(axis=axis, keepdims=True), real.sum(axis=axis, keepdims=True)
    expected = np.where(want > 0, real * have / np.maximum(want, 1e-300), made)
    ratio: Floats = np.log((expected + 4) / (made + 4)).clip(-1.5, 1.5)
    return ratio
