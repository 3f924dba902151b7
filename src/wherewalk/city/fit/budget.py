"""The privacy budget: how it is shared out among the tables, and the one place where noise is added."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.errors import InputError
from wherewalk.stats.tally import UNIT

SHARES = {
    "people": (5, "How many people there are"),
    "records_each": (10, "Records per person, to set the cap on them"),
    "days_each": (5, "Days per person, to set the cap on them"),
    "days": (10, "Which days are silent"),
    "homes": (80, "Map of homes"),
    "jobs": (60, "Map of workplaces"),
    "visits": (70, "Map of records"),
    "finds": (20, "Map of first visits"),
    "hourly": (160, "Maps by hour"),
    "commute": (20, "Commutes"),
    "commute_by_home": (40, "Commutes by home region"),
    "further": (5, "Distances to further places"),
    "minutes": (15, "Call times"),
    "rate": (10, "A person's mean records a day"),
    "spread": (10, "The spread of those"),
    "tick": (5, "How finely times are written"),
    "day_records": (100, "Records a day"),
    "week_records": (10, "Records a week"),
    "gaps": (30, "Time between records"),
    "roles": (35, "At home, at work or away, by hour"),
    "stays": (15, "Staying or moving on"),
    "moves": (60, "Moves by kind and length"),
    "turns": (5, "Turns between moves"),
    "novelty": (5, "New places against known ones"),
    "jumps": (100, "Jumps"),
    "range": (50, "Daily range"),
    "places": (30, "Places a day"),
    "gyration": (35, "Weekly gyration"),
}
"""Each table's part of the budget, in thousandths, and what the table is."""


def opendp() -> Any:
    """The library that draws the noise."""
    try:
        import opendp.prelude
    except ImportError:
        raise InputError('--epsilon needs OpenDP: pip install ".[privacy]"') from None
    opendp.prelude.enable_features("contrib")
    return opendp.prelude


def noise_sd(spent: dict[str, Any]) -> float:
    """The standard deviation of the noise in a table's counts, from its line of the ledger."""
    return float(np.sqrt(2) * spent["sensitivity"] * spent["looks"] / spent["epsilon"])


@dataclass(frozen=True)
class Noisy:
    """Counts with noise in them, in records or people, and the standard deviation of that noise."""

    counts: Floats
    sd: float


class Budget:
    """Hands out noisy counts, and refuses to spend more on a table than its share."""

    def __init__(self, epsilon: float) -> None:
        self.epsilon = float(epsilon)
        self._looks: dict[str, int] = {}
        self._spent: dict[str, dict[str, Any]] = {}

    def look(self, table: str, counts: Ints, sensitivity: int, looks: int = 1) -> Noisy:
        """Add discrete Laplace noise to integer weights, to which one person adds ``sensitivity`` at most.

        The table's share is split evenly among ``looks``, such as the levels of a quadtree.
        """
        epsilon = self.epsilon * SHARES[table][0] / 1000
        entry = {"table": table, "epsilon": epsilon, "sensitivity": sensitivity, "looks": looks}
        self._looks[table] = self._looks.get(table, 0) + 1
        if self._spent.setdefault(table, entry) != entry or self._looks[table] > looks:
            raise RuntimeError(f"the budget of {table} is spent")
        scale = sensitivity * UNIT * looks / epsilon * (1 + 1e-9)
        noisy = self._laplace(counts.ravel(), scale, sensitivity * UNIT, epsilon / looks)
        return Noisy(noisy.reshape(counts.shape) / UNIT, noise_sd(entry))

    def ledger(self) -> list[dict[str, Any]]:
        """What was spent on each table."""
        return list(self._spent.values())

    def _laplace(self, counts: Ints, scale: float, sensitivity: int, epsilon: float) -> Floats:
        dp = opendp()
        add_noise = dp.m.make_laplace(
            dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64"), scale
        )
        if add_noise.map(sensitivity) > epsilon:
            raise RuntimeError("OpenDP does not certify this noise for its budget")
        return np.array(add_noise(counts.tolist()), np.float64)
