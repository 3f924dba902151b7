"""For each point, the cheapest of many suppliers once distance is added to their price."""

import math

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import kernel

_LANES = 16
_ROUNDING = 1e-6
"""Bounds are in single precision, and are lowered by this share of their terms to stay bounds."""


@kernel
def cheapest(x: Floats, y: Floats, price: Floats, to_x: Floats, to_y: Floats) -> tuple[Floats, Ints]:
    """The least ``price + distance`` at each of the points ``to``, and the supplier that offers it.

    The answer is exact. It is quick if neighbours in each list are near each other: suppliers are taken in
    blocks, and a plane laid under a block's prices shows at a glance that most blocks cannot win.
    """
    width = _LANES * max(1, round(math.sqrt(len(x)) / 2 / _LANES))
    blocks = (len(x) + width - 1) // width
    planes = np.empty((6, blocks), np.float32)
    middle_x, middle_y, radius = planes[0], planes[1], planes[2]
    slope_x, slope_y, base = planes[3], planes[4], planes[5]
    for b in range(blocks):
        run = slice(b * width, (b + 1) * width)
        middle_x[b], middle_y[b], radius[b], slope_x[b], slope_y[b], base[b] = _plane(
            x[run], y[run], price[run]
        )

    least, supplier = np.empty(len(to_x)), np.empty(len(to_x), np.int64)
    bound = np.full(blocks + _LANES, np.inf, np.float32)
    offer = np.empty(width)
    best = 0
    for j in range(len(to_x)):
        here_x, here_y = to_x[j], to_y[j]
        cost = price[best] + math.sqrt((x[best] - here_x) ** 2 + (y[best] - here_y) ** 2)
        margin = np.float32(_ROUNDING * (abs(cost) + abs(here_x) + abs(here_y)))
        for b in range(blocks):
            # Distance is convex, so it lies above its tangent plane at the middle of the block.
            dx, dy = middle_x[b] - np.float32(here_x), middle_y[b] - np.float32(here_y)
            far = math.sqrt(dx * dx + dy * dy)
            near = np.float32(1) / (far + np.float32(1e-15))
            tilt = math.sqrt((dx * near + slope_x[b]) ** 2 + (dy * near + slope_y[b]) ** 2)
            bound[b] = base[b] + far - tilt * radius[b] - margin
        # Counting runs on vectors and choosing does not, so each choice is made only if a count calls for it.
        for lane in range(0, blocks, _LANES):
            hopeful = 0
            for b in range(_LANES):
                hopeful += bound[np.uint64(lane + b)] <= np.float32(cost)
            for b in range(lane, lane + _LANES if hopeful else 0):
                if bound[b] < cost:
                    first = b * width
                    count = min(width, len(x) - first)
                    better = 0
                    for i in range(count):
                        k = np.uint64(first + i)
                        offer[i] = price[k] + math.sqrt((x[k] - here_x) ** 2 + (y[k] - here_y) ** 2)
                        better += offer[i] < cost
                    for i in range(count if better else 0):
                        if offer[i] < cost:
                            best, cost = first + i, offer[i]
        least[j], supplier[j] = cost, best
    return least, supplier


@kernel
def _plane(x: Floats, y: Floats, price: Floats) -> tuple[float, float, float, float, float, float]:
    """The middle and radius of some points, then the slopes and height of a plane under their prices."""
    middle_x = middle_y = 0.0
    for i in range(len(x)):
        middle_x, middle_y = middle_x + x[i] / len(x), middle_y + y[i] / len(x)
    xx = yy = 0.1  # keeps the least squares sound when the points lie on a line
    xy = xp = yp = radius = 0.0
    for i in range(len(x)):
        dx, dy, rise = x[i] - middle_x, y[i] - middle_y, price[i] - price[0]
        xx, xy, yy, xp, yp = xx + dx * dx, xy + dx * dy, yy + dy * dy, xp + dx * rise, yp + dy * rise
        radius = max(radius, math.sqrt(dx * dx + dy * dy))
    slope_x, slope_y = (xp * yy - yp * xy) / (xx * yy - xy * xy), (yp * xx - xp * xy) / (xx * yy - xy * xy)
    base = math.inf
    for i in range(len(x)):
        base = min(base, price[i] - slope_x * (x[i] - middle_x) - slope_y * (y[i] - middle_y))
    base -= _ROUNDING * (
        abs(base) + abs(middle_x) + abs(middle_y) + radius * (1 + abs(slope_x) + abs(slope_y))
    )
    return middle_x, middle_y, radius, slope_x, slope_y, base
