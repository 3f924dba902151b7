"""Each person's important places, after Isaacman et al. (Pervasive 2011), as WHERE uses them (section 2.1).

A person's positions are clustered in one pass, most-used first, where use is counted in distinct days. Home
is the cluster with most records in home hours. Work is the other cluster with most records in work hours,
if it has two or more. Plain counts stand in for that paper's regressions, whose coefficients we do not have.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.jit import kernel
from wherewalk.core.records import Partition
from wherewalk.core.streams import mix
from wherewalk.core.units import DAY_S
from wherewalk.people.customs import Customs

HOME, WORK, OTHER = 0, 1, 2
"""The role of a place."""
ROLE_NAMES = ("home", "work", "other")

_LEAST_DAY_SHARE = 0.05
_LEAST_WORK_RECORDS = 2


@dataclass(frozen=True)
class Places:
    """Column 0 is home, column 1 is work, and further places follow, most days first."""

    x_m: Floats
    y_m: Floats
    """``[person, place]``: the centre of the cluster, or NaN if the person has no such place."""
    row: Ints
    """``[person, place]``: a record at the cluster's most used position, or -1."""
    role: NDArray[np.uint8]
    """The role of the cluster that each record lies in."""

    @property
    def commute_m(self) -> Floats:
        """From home to work in a straight line, or NaN."""
        return np.hypot(self.x_m[:, WORK] - self.x_m[:, HOME], self.y_m[:, WORK] - self.y_m[:, HOME])


def important_places(part: Partition, customs: Customs, keep: int = 2, slots: Ints | None = None) -> Places:
    """Find the first ``keep`` places of everyone in a part. Pass the records' ``slots`` if at hand."""
    slots = customs.slots(part.local_s) if slots is None else slots
    site, first_row, site_starts, use = _sites(
        part.starts, part.x_m, part.y_m, part.local_s, slots, customs.home_slots(), customs.work_slots()
    )
    x_m, y_m = part.x_m[first_row], part.y_m[first_row]
    person = np.repeat(np.arange(len(part.keys)), np.diff(site_starts))
    # Most days first; among equals the earliest visited, which is how the sites are numbered.
    rank, bits = (person + 1) * use[:, 0].max(initial=0) - use[:, 0], len(person).bit_length()
    order = np.sort(rank << bits | np.arange(len(person))) & (1 << bits) - 1
    cluster, centres, leader = _clusters(site_starts, order, x_m, y_m, use, customs.place_radius_m)
    chosen, role = _choose(part.starts, part.local_s, site, site_starts, cluster, use, keep)
    missing = chosen < 0
    return Places(
        np.where(missing, np.nan, centres[chosen, 0]),
        np.where(missing, np.nan, centres[chosen, 1]),
        np.where(missing, -1, first_row[leader[chosen]]),
        role,
    )


@kernel
def _sites(
    starts: Ints, x_m: Floats, y_m: Floats, local_s: Ints, slots: Ints, at_home: Bools, at_work: Bools
) -> tuple[Ints, Ints, Ints, Ints]:
    """Number each person's distinct positions; count their days, home-hour records and work-hour records."""
    site, first_row = np.empty(len(x_m), np.int32), np.empty(len(x_m), np.int32)
    use = np.empty((len(x_m), 4), np.int32)
    site_starts = np.zeros(len(starts), np.int64)
    x_bits, y_bits = x_m.view(np.uint32), y_m.view(np.uint32)
    count = 0
    for person in range(len(starts) - 1):
        size = 16
        while size < 2 * (starts[person + 1] - starts[person]):
            size *= 2
        table = np.full(size, -1, np.int32)
        for i in range(starts[person], starts[person + 1]):
            at = np.int64(mix(np.uint64(x_bits[i]) << np.uint64(32) | np.uint64(y_bits[i]))) & (size - 1)
            while table[at] >= 0 and (
                x_m[first_row[table[at]]] != x_m[i] or y_m[first_row[table[at]]] != y_m[i]
            ):
                at = (at + 1) & (size - 1)
            if table[at] < 0:
                table[at], first_row[count] = count, i
                use[count, 0], use[count, 1], use[count, 2], use[count, 3] = 0, 0, 0, -9
                count += 1
            here, day = table[at], local_s[i] // DAY_S
            site[i] = here
            use[here, 0] += use[here, 3] != day
            use[here, 1] += at_home[slots[i]]
            use[here, 2] += at_work[slots[i]]
            use[here, 3] = day
        site_starts[person + 1] = count
    return site, first_row[:count], site_starts, use[:count]


@kernel
def _clusters(
    site_starts: Ints, order: Ints, x_m: Floats, y_m: Floats, use: Ints, radius_m: float
) -> tuple[Ints, Floats, Ints]:
    """Each site joins the first cluster near enough. A person's clusters are numbered like their sites."""
    cluster, leader = np.empty(len(order), np.int64), np.zeros(len(order), np.int64)
    centres = np.zeros((len(order), 3))
    for person in range(len(site_starts) - 1):
        stop = first = site_starts[person]
        for site in order[first : site_starts[person + 1]]:
            c = first
            while (
                c < stop and (centres[c, 0] - x_m[site]) ** 2 + (centres[c, 1] - y_m[site]) ** 2 > radius_m**2
            ):
                c += 1
            if c == stop:
                leader[c] = site
                stop += 1
            cluster[site] = c
            centres[c, 2] += use[site, 0]
            share = use[site, 0] / centres[c, 2]
            centres[c, 0] += share * (x_m[site] - centres[c, 0])
            centres[c, 1] += share * (y_m[site] - centres[c, 1])
    return cluster, centres, leader


@kernel
def _choose(
    starts: Ints, local_s: Ints, site: Ints, site_starts: Ints, cluster: Ints, use: Ints, keep: int
) -> tuple[Ints, NDArray[np.uint8]]:
    """Each person's first ``keep`` clusters, and the role of each record."""
    chosen, role = np.full((len(starts) - 1, keep), -1), np.empty(len(site), np.uint8)
    score: Any = np.zeros((len(cluster), 4), np.int64)  # days, home hours, work hours, the last day seen
    for person in range(len(starts) - 1):
        active_days, today, stop = 0, -9, 0
        for i in range(starts[person], starts[person + 1]):
            c, day = cluster[site[i]], local_s[i] // DAY_S + 9
            active_days += day != today
            score[c, 0] += score[c, 3] != day
            score[c, 3] = today = day
        for s in range(site_starts[person], site_starts[person + 1]):
            score[cluster[s], 1] += use[s, 1]
            score[cluster[s], 2] += use[s, 2]
            stop = max(stop, cluster[s] + 1)
        for place in range(keep):
            best, best_score = -1, -1
            for c in range(site_starts[person], stop):
                records = score[c, 1 + place] if place < OTHER else 0
                if score[c, 0] == 0 or (place == WORK and records < _LEAST_WORK_RECORDS):
                    continue
                important = score[c, 0] >= _LEAST_DAY_SHARE * active_days
                rank = (important << 60) + (records << 20) + score[c, 0]
                if rank > best_score and (important or place == HOME):
                    best, best_score = c, rank
            if best >= 0:
                chosen[person, place], score[best, 0] = best, 0
        for i in range(starts[person], starts[person + 1]):
            c = cluster[site[i]]
            role[i] = HOME if c == chosen[person, HOME] else WORK if c == chosen[person, WORK] else OTHER
    return chosen, role
