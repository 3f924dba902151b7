"""What `routine` is tuned on. Real people and simulated ones are observed by this same code."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.city.model import bins as scales
from wherewalk.city.model.bins import (
    AGAIN,
    AT_WORK,
    BACK,
    NEW,
    OVERNIGHT,
    STAY,
    TO_HOME,
    length_bin,
    pause_class,
    role_of,
    turn_of,
)
from wherewalk.core.arrays import Bools, Floats, Ints
from wherewalk.core.grid import Grid
from wherewalk.core.jit import kernel
from wherewalk.core.records import Partition
from wherewalk.core.units import DAY_S
from wherewalk.people import motion
from wherewalk.people.customs import Customs


class Seen(NamedTuple):
    """Observations for one table: whose each is, its group, and its bin or cell."""

    person: Ints
    group: Ints | Bools | int
    at: Ints


@dataclass(frozen=True)
class Behaviour:
    """Observations by table, and what else is known of each record and day on the way."""

    tables: dict[str, Seen]
    person: Ints
    slot: Ints
    move: Ints
    days: motion.Runs
    weeks: Ints
    """The first record of each week in the table ``gyration``, and its last record plus one."""


def observe(
    part: Partition, slots: Ints, anchors: Floats, grid: Grid, customs: Customs, live_days: Ints
) -> Behaviour:
    """Observe people whose homes and workplaces are ``anchors[person, place]``: x and y, or NaN."""
    person = np.repeat(np.arange(len(part.keys), dtype=np.int32), np.diff(part.starts))
    cells, scale = grid.cells(part.x_m, part.y_m), float(scales.length_scale(grid.cell_m))
    role, move, pause, length, known, turn = _steps(
        *(part.starts, part.utc_s, part.local_s, part.x_m, part.y_m, cells),
        *(anchors, scale, customs.place_radius_m**2 * scale, grid.side**2),
    )
    works = ~np.isnan(anchors[:, 1, 0])
    follows = np.ones(len(person), np.bool_)
    follows[part.starts[:-1]] = False
    later, same_day, roams = (np.flatnonzero(rows) for rows in (follows, pause < OVERNIGHT, move >= AGAIN))
    turning, days = np.flatnonzero(turn), motion.person_days(part)
    day_off = slots[days.starts[:-1]] >= 24
    weeks, whole = motion.person_weeks(part, live_days)
    gaps_s, gap_rows = motion.gaps_s(part, live_days)

    def lengths(lengths_m: Floats) -> Ints:
        return scales.length_bins(lengths_m, grid.cell_m)

    def counts(values: Ints) -> Ints:
        return scales.bin_of(scales.COUNT_EDGES, values)

    tables = {
        "gaps": Seen(person[gap_rows], 0, _GAP_BINS[gaps_s.clip(0)]),
        "roles": Seen(person, works[person] * np.uint8(scales.ROLES) + role, slots),
        "stays": Seen(person[later], 2 * role[later - 1] + (move[later] == STAY), pause[later]),
        "moves": Seen(person[later], pause[later] * scales.MOVES + move[later], length[later]),
        "turns": Seen(person[turning], turn[turning] - 1, pause[turning]),
        "novelty": Seen(person[roams], move[roams] == NEW, counts(np.arange(256))[known[roams]]),
        "jumps": Seen(person[same_day], 0, length[same_day]),
        "range": Seen(days.person, day_off, lengths(motion.range_m(days.starts, part.x_m, part.y_m))),
        "places": Seen(days.person, 0, counts(motion.distinct_cells(days.starts, cells))),
        "week_records": Seen(weeks.person[whole], 0, counts(weeks.sizes[whole])),
        "gyration": Seen(
            weeks.person[whole], 0, lengths(motion.gyration_m(weeks.starts, part.x_m, part.y_m)[whole])
        ),
    }
    return Behaviour(tables, person, slots, move, days, np.c_[weeks.starts[whole], weeks.starts[whole + 1]])


_GAP_BINS = np.repeat(
    np.arange(64, dtype=np.uint8), np.diff(np.r_[0, np.ceil(scales.GAP_EDGES_S[1:])]).astype(int)
)


@kernel
def _steps(
    starts: Ints,
    utc_s: Ints,
    local_s: Ints,
    x_m: Floats,
    y_m: Floats,
    cells: Ints,
    anchors: Floats,
    scale: float,
    radius: float,
    cell_count: int,
) -> NDArray[np.uint8]:
    """For each record: role, move, pause, length bin, cells known before, and its turn plus one, or 0."""
    steps = np.zeros((6, len(cells)), np.uint8)
    last_row = np.zeros(cell_count, np.int32)  # plus one, so that 0 is never
    for p in range(len(starts) - 1):
        known, day_start, last_x, last_y = 0, starts[p], 0.0, 0.0
        for i in range(starts[p], starts[p + 1]):
            from_home = ((x_m[i] - anchors[p, 0, 0]) ** 2 + (y_m[i] - anchors[p, 0, 1]) ** 2) * scale
            from_work = ((x_m[i] - anchors[p, 1, 0]) ** 2 + (y_m[i] - anchors[p, 1, 1]) ** 2) * scale
            role, before = role_of(from_home, from_work, radius), max(i - 1, starts[p])
            east, north = x_m[i] - x_m[before], y_m[i] - y_m[before]
            length = length_bin((east * east + north * north) * scale)
            if local_s[i] // DAY_S != local_s[before] // DAY_S:
                day_start, last_x, last_y = i, 0.0, 0.0
            elif length:
                if last_x or last_y:
                    steps[5, i] = 1 + turn_of(east * last_x + north * last_y, east * east + north * north)
                last_x, last_y = east / math.hypot(east, north), north / math.hypot(east, north)
            seen = last_row[cells[i]] - 1
            move = NEW if seen < starts[p] else BACK if seen < day_start else AGAIN
            steps[0, i] = role
            steps[1, i] = STAY if length == 0 else TO_HOME + role if role <= AT_WORK else move
            steps[2, i] = OVERNIGHT if i == day_start else pause_class(utc_s[i] - utc_s[before])
            steps[3, i], steps[4, i] = length, min(known, 255)
            known += move == NEW
            last_row[cells[i]] = i + 1
    return steps
