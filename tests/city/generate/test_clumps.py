"""Clumps and blur change how often people meet, and not where a map has its weight."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.city.generate.clumps import Clumps
from wherewalk.core.grid import Grid
from wherewalk.stats.quadtree import divide

GRID = Grid(500, 6)
TOWN = np.exp(-np.hypot(*GRID.centres(np.arange(GRID.side**2))) / 4000)
ROUGH = TOWN * np.random.default_rng(0).lognormal(0, 1, len(TOWN))
ZONE_OF = divide(GRID, TOWN, TOWN.sum() / 30).labels()


def clumps():
    return Clumps(GRID, TOWN, ZONE_OF, np.ones(len(TOWN)))


@given(st.lists(st.floats(-1, 3), min_size=3, max_size=3))
def test_no_weight_leaves_its_zone_or_its_square(clumping):
    changed = clumps().applied("homes", ROUGH, np.array(clumping))
    assert changed.min() >= 0
    for labels in (ZONE_OF, np.arange(len(TOWN)) // 64):
        assert np.bincount(labels, changed) == pytest.approx(np.bincount(labels, ROUGH), rel=1e-5)


def test_belts_hold_a_third_each_from_the_country_inwards():
    belts = np.repeat(clumps().belt_of_block, 4)
    assert np.bincount(belts, TOWN) / TOWN.sum() == pytest.approx([1 / 3] * 3, abs=0.08)
    assert (belts[TOWN.argmin()], belts[TOWN.argmax()]) == (0, 2)


def test_clumps_raise_the_chance_of_sharing_a_cell_in_their_own_belt_and_blur_lowers_it():
    belts = np.repeat(clumps().belt_of_block, 4)

    def gains(weights, *clumping):
        changed = clumps().applied("homes", weights, np.array(clumping))
        return np.bincount(belts, changed**2) / np.bincount(belts, weights**2)

    country, _, centre = gains(TOWN, 0.6, 0, 0)
    # A log-normal's second moment is the ceiling. The clumping tapers off towards the next belt.
    assert 1.15 < country < np.exp(0.6**2)
    assert centre == pytest.approx(1, abs=0.01)
    assert (gains(ROUGH, -1, -1, -1) < 0.6).all()
