"""A commuter whose phone logs its position all day, with known stays."""

import numpy as np

HOME, WORK, SHOP = 1000 + 1000j, 6000 + 3000j, 6400 + 3300j
DAY = [
    (0, HOME),
    (28_800, HOME),
    (29_100, 3500 + 1000j),
    (29_160, 3500 + 1000j),  # a red light
    (29_500, WORK),
    (61_200, WORK),
    (61_600, SHOP),  # on foot
    (62_500, SHOP),
    (63_300, HOME),
    (86_400, HOME),
]
ARRIVALS_S = [29_500, 61_600, 63_300]
DEPARTURES_S = [28_800, 61_200, 62_500]


def commuter(step_s=1, days=1, jitter_m=5, seed=0):
    """The times, the true positions and the logged ones, as complex numbers."""
    t_s = np.arange(0, days * 86_400, step_s)
    true = np.interp(t_s % 86_400, *zip(*DAY, strict=True))
    noise = np.random.default_rng(seed).normal(0, jitter_m, (len(t_s), 2)) @ [1, 1j]
    return t_s, true, true + noise
