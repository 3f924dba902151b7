import numpy as np
import pytest
from trace_samples import samples_of

from wherewalk.walks.measure.homing import Homing


def test_only_a_walker_who_left_and_came_back_has_returned():
    stays, leaves, dawdles, returns = np.full((4, 20), 5000.0)
    leaves[10:] += 900
    dawdles[5:10] += 150
    returns[5:15] += 900
    homing = Homing.of(samples_of(stays, leaves, dawdles, returns))
    assert homing.returned_share == 0.25
    assert homing.near_shares == pytest.approx(np.repeat([1, 0.5, 0.5, 0.75], 5))
