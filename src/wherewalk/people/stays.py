"""Stay detection for dense GPS, whose fixes jitter while their owner stands still.

A stay is a run of fixes that keep near their own running centre for long enough. Fixes that stray and soon
come back belong to it, and its ends are trimmed of the walk up to it and away from it.

Each person is read alone, and one whose records are sparse is left as they are.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.jit import kernel, lean_kernel
from wherewalk.core.records import Partition

STAY_RADIUS_M = 100.0
MIN_STAY_S = 300
THINNED_STEP_S = 300

_DENSE_GAP_S = 330
"""A logger that is set to five minutes keeps within this."""
_DENSE_SHARE = 0.9
_DENSE_FIXES = 60
_MAX_APPROACH_S = 900
_MAX_TRIM_S = 150
"""The time that it takes to walk across a stay."""
_TRIM_SPREADS = 1.5

_MOVING, _STAYING, _ARRIVING_OR_LEAVING = range(3)


class _Fixes(NamedTuple):
    """The rows of a partition. ``tower`` is empty if they name none."""

    utc_s: NDArray[np.int64]
    x_m: NDArray[np.float32]
    y_m: NDArray[np.float32]
    tower: NDArray[np.int32]
    followed: Bools
    """Whether the same person has another fix soon after."""
    state: NDArray[np.int8]


@dataclass(frozen=True)
class Stays:
    """What stay detection made of each row of a partition."""

    snapped: Partition
    """Every row, with those of a stay at its centre."""
    dense: Bools
    """The rows of people who are sampled densely."""
    edge: Bools
    """The first and the last fix of each stay."""
    en_route: Bools
    """The fixes that a trip passes through: in no stay, and soon followed by another."""


def through_stays(part: Partition) -> Partition:
    """Snap dense GPS to its stays, and thin it to a record every five minutes and each stay's two ends."""
    stays = find_stays(part)
    if stays is None:
        return part
    keep = ~stays.dense | stays.edge
    keep[1:] |= np.diff(part.utc_s // THINNED_STEP_S) != 0
    keep[part.starts[:-1]] = True
    snapped = stays.snapped
    rows = np.flatnonzero(keep)
    return Partition(
        keys=part.keys,
        starts=np.searchsorted(rows, part.starts),
        utc_s=part.utc_s[rows],
        local_s=part.local_s[rows],
        x_m=snapped.x_m[rows],
        y_m=snapped.y_m[rows],
        tower=None if snapped.tower is None else snapped.tower[rows],
    )


def dense_people(part: Partition) -> Bools:
    """Who has 60 fixes or more, nine in ten of them followed by another within about five minutes."""
    counts = np.diff(part.starts)
    enough = counts >= _DENSE_FIXES
    if not enough.any():
        return enough
    followed = np.add.reduceat(_soon_followed(part), part.starts[:-1], dtype=np.int32)
    return enough & (followed >= _DENSE_SHARE * counts)


def find_stays(part: Partition) -> Stays | None:
    """The stays of those who are sampled densely. None if nobody is."""
    people = dense_people(part)
    if not people.any():
        return None
    fixes = _Fixes(
        utc_s=np.require(part.utc_s, np.int64, ["C", "W"]),
        x_m=part.x_m.copy(),
        y_m=part.y_m.copy(),
        tower=np.empty(0, np.int32) if part.tower is None else part.tower.copy(),
        followed=_soon_followed(part),
        state=np.full(len(part.utc_s), _MOVING, np.int8),
    )
    _snap_to_stays(fixes, part.starts[:-1][people], part.starts[1:][people])
    dense = np.repeat(people, np.diff(part.starts))
    en_route = dense & (fixes.state == _MOVING) & fixes.followed
    en_route[part.starts[:-1]] = False
    tower = None if part.tower is None else fixes.tower
    return Stays(
        snapped=replace(part, x_m=fixes.x_m, y_m=fixes.y_m, tower=tower),
        dense=dense,
        edge=fixes.state == _ARRIVING_OR_LEAVING,
        en_route=en_route,
    )


def _soon_followed(part: Partition) -> Bools:
    followed = np.empty(len(part.utc_s), np.bool_)
    np.less_equal(np.diff(part.utc_s), _DENSE_GAP_S, out=followed[:-1])
    followed[part.starts[1:] - 1] = False
    return followed


@kernel
def _snap_to_stays(fixes: _Fixes, firsts: Ints, ends: Ints) -> None:
    """Find the stays in each person's rows, ``firsts[i]:ends[i]``, and move their fixes in place."""
    utc_s = fixes.utc_s
    for person in range(len(firsts)):
        first = firsts[person]
        while first < ends[person]:
            last, x_m, y_m = _cluster(fixes, first, ends[person])
            if MIN_STAY_S <= utc_s[last] - utc_s[first] <= _MAX_APPROACH_S:
                # One that began on the way to a place may have stuck with its centre short of it.
                middle = (first + last + 1) // 2
                later, later_x_m, later_y_m = _cluster(fixes, middle, ends[person])
                if utc_s[later] - utc_s[last] >= MIN_STAY_S:
                    first, last = middle, later
                    x_m, y_m = later_x_m, later_y_m
            if utc_s[last] - utc_s[first] >= MIN_STAY_S:
                first, last = _trimmed(fixes, first, last, x_m, y_m)
            if utc_s[last] - utc_s[first] >= MIN_STAY_S:
                _snap(fixes, first, last, x_m, y_m)
            first = last + 1


@lean_kernel
def _distance_m(fixes: _Fixes, row: int, x_m: float, y_m: float) -> float:
    return math.sqrt((fixes.x_m[row] - x_m) ** 2 + (fixes.y_m[row] - y_m) ** 2)


@lean_kernel
def _cluster(fixes: _Fixes, first: int, end: int) -> tuple[int, float, float]:
    """The last row, and the centre, of the fixes from ``first`` on that keep together.

    An absence ends the cluster if it is longer than the cluster is old, or than a stay. So the search ahead
    never costs more than the cluster itself.
    """
    utc_s = fixes.utc_s
    x_m = y_m = 0.0
    last = first
    members = 0
    for row in range(first, end):
        if row > last + 1 and utc_s[row] - utc_s[last] > min(utc_s[last] - utc_s[first], MIN_STAY_S):
            break
        if row == first or _distance_m(fixes, row, x_m, y_m) <= STAY_RADIUS_M:
            last = row
            members += 1
            x_m += (fixes.x_m[row] - x_m) / members
            y_m += (fixes.y_m[row] - y_m) / members
    return last, x_m, y_m


@lean_kernel
def _trimmed(fixes: _Fixes, first: int, last: int, x_m: float, y_m: float) -> tuple[int, int]:
    """A cluster's first and last row, less those at its ends that lie farther out than its jitter reaches."""
    utc_s = fixes.utc_s
    total_m = 0.0
    for row in range(first, last + 1):
        total_m += min(_distance_m(fixes, row, x_m, y_m), STAY_RADIUS_M)
    jitter_m = _TRIM_SPREADS * total_m / (last + 1 - first)
    # An end with no fix beyond it shows no coming or going.
    latest_s = utc_s[first] + (_MAX_TRIM_S if first and fixes.followed[first - 1] else 0)
    earliest_s = utc_s[last] - (_MAX_TRIM_S if fixes.followed[last] else 0)
    while utc_s[first + 1] <= latest_s and _distance_m(fixes, first, x_m, y_m) > jitter_m:
        first += 1
    while utc_s[last - 1] >= earliest_s and _distance_m(fixes, last, x_m, y_m) > jitter_m:
        last -= 1
    return first, last


@lean_kernel
def _snap(fixes: _Fixes, first: int, last: int, x_m: float, y_m: float) -> None:
    """Move a stay's fixes to its centre, or if they name towers to the nearest of those."""
    if len(fixes.tower):
        nearest = first
        for row in range(first, last + 1):
            if _distance_m(fixes, row, x_m, y_m) < _distance_m(fixes, nearest, x_m, y_m):
                nearest = row
        x_m, y_m = fixes.x_m[nearest], fixes.y_m[nearest]
        for row in range(first, last + 1):
            fixes.tower[row] = fixes.tower[nearest]
    for row in range(first, last + 1):
        fixes.x_m[row], fixes.y_m[row] = x_m, y_m
        fixes.state[row] = _STAYING
    fixes.state[first] = fixes.state[last] = _ARRIVING_OR_LEAVING
