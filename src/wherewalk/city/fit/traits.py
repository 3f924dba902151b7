"""Calibrating the traits, which govern whole days and weeks rather than any one table.

A trial shows what each level of each trait does to the distributions of range, jumps, places and gyration:
compare the days drawn with that level to the rest. With those slopes we take one damped Gauss-Newton step,
the smallest change in the levels' shares that closes the gaps. Plain gradient steps would all push the same
way, make everyone roam more or less, and swing back and forth long before the shapes were right.
"""

import numpy as np

from wherewalk.city.fit.simulation import Trial
from wherewalk.city.model.city import BUSY, COMMUTERS, KEEN, LEVELS, TRAITS
from wherewalk.core.arrays import Floats, Ints

_DAMPING = 0.003
_EVERY, _MEMORY = 2, 0.6
"""Slopes are noisy and change slowly: they are measured every other round, and averaged with those before."""
_EVEN_WEIGHT = 0.15
"""Every bin counts this much, beside its width over the mean, so that the tail does not outweigh the bulk."""
_DISTRIBUTIONS = (("range", 0), ("range", 1), ("places", 0), ("gyration", 0), ("jumps", 0))
_GROUPS = {"person": (COMMUTERS,), "keen": (KEEN,), "day": (COMMUTERS, 2), "busy": (BUSY,)}
_JUMP_SAMPLE = 4


class TraitTuner:
    """Aims at the ``real`` tables, whose bins have these ``values``."""

    def __init__(self, real: dict[str, Floats], values: dict[str, Floats]) -> None:
        self._marks: dict[tuple[str, int], tuple[Ints, Floats, Floats]] = {}
        self._slopes: dict[str, Floats] = {}
        self._rounds, self._normal = 0, np.zeros(0)
        for table, group in _DISTRIBUTIONS:
            if (wanted := real[table][group]).any():
                # The distribution function is held to its target at every other bin, where it says anything.
                below = wanted.cumsum() / wanted.sum()
                at = np.flatnonzero((below > 0) & (below - wanted / wanted.sum() < 0.999))[
                    :: 1 + (table != "places")
                ]
                widths = np.gradient(values[table])[at] / np.average(values[table], weights=wanted)
                weights = np.sqrt((widths.clip(max=1) + _EVEN_WEIGHT) * wanted.sum() / real[table].sum())
                self._marks[table, group] = at, below[at], weights

    def steps(self, trial: Trial) -> dict[str, Floats]:
        """Changes to the logarithms of ``person``, ``keen``, ``day`` and ``busy``."""
        gaps = []
        for (table, group), (at, below, weights) in self._marks.items():
            made = trial.counts[table][group]
            gaps.append(weights * (below - made.cumsum()[at] / made.sum()) if made.any() else 0 * weights)
        if self._rounds % _EVERY == 0:
            self._measure(trial)
        self._rounds += 1
        gap = np.concatenate(gaps)
        pull = np.linalg.solve(self._normal + _DAMPING * np.eye(len(gap)), gap)
        return {
            name: (0.5 * (slopes * pull).sum(axis=1)).clip(-0.5, 0.5).reshape(*_GROUPS[name], TRAITS, LEVELS)
            for name, slopes in self._slopes.items()
        }

    def _measure(self, trial: Trial) -> None:
        days, terms = trial.days, []
        groups = {"person": days["commuter"], "keen": days["keen"], "busy": days["busy"]}
        for name, group in (groups | {"day": 2 * days["commuter"] + days["off"]}).items():
            personal = name in ("person", "keen")
            levels = days["own" if personal else "today"]
            cells = (group[:, None] * TRAITS + np.arange(TRAITS)) * LEVELS + levels
            counts = np.bincount(cells.ravel(), minlength=np.prod(_GROUPS[name]) * TRAITS * LEVELS)
            columns = [
                weights * _slopes(cells, counts.reshape(-1, LEVELS), *_observed(trial, *key, personal))[:, at]
                for key, (at, _, weights) in self._marks.items()
            ]
            # Kept as the change in the distributions for a unit of share, which holds as the shares move.
            fresh = np.hstack(columns) * len(group) / (counts[:, None] + 30)
            slopes = self._slopes[name] = _MEMORY * self._slopes.get(name, fresh) + (1 - _MEMORY) * fresh
            terms.append(np.einsum("ci,cj->ij", slopes * counts[:, None] / len(group), slopes))
        self._normal = np.sum(terms, axis=0)


def _observed(trial: Trial, table: str, group: int, personal: bool) -> tuple[Ints, Ints, Floats]:
    """The day and the bin of each observation in a distribution, and how many there are in each bin."""
    days, made = trial.days, trial.counts[table][group]
    if table == "jumps":
        day = np.repeat(np.arange(len(days["off"])), days["records"] - 1)
        return (
            day[::_JUMP_SAMPLE],
            (bins := trial.jumps[::_JUMP_SAMPLE]),
            np.bincount(bins, minlength=len(made)) * 1.0,
        )
    chosen = days["off"] == group if table == "range" else days[table] >= 0
    if table == "gyration" and personal:  # a person's level counts once for a week, and each day's once
        chosen &= days["opens_week"]
    return np.flatnonzero(chosen), days[table][chosen], made


def _slopes(cells: Ints, counts: Ints, day: Ints, bins: Ints, made: Floats) -> Floats:
    """``[cell, bin]``: how a distribution function moves with the logarithm of one level's odds."""
    joint = np.bincount((cells[day] * len(made) + bins[:, None]).ravel(), minlength=counts.size * len(made))
    below, total = joint.reshape(*counts.shape, -1).cumsum(axis=2), max(made.sum(), 1)
    excess = (below - below[:, :, -1:] * made.cumsum() / total) / total
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    slopes: Floats = excess - shares[:, :, None] * excess.sum(axis=1, keepdims=True)
    return slopes.reshape(counts.size, -1)
