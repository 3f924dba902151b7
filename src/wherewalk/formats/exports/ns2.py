"""ns-2 movement, as ns-3's ``Ns2MobilityHelper`` reads it.

That reader gives a node with no start position no mobility at all, works out velocities in file order, and
turns a node from wherever rounded speeds have left it. So every node is placed, a node's lines are in time
order, and numbers keep all their digits.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from wherewalk.core.tracks import Tracks
from wherewalk.formats.exports.text import lines, slices, write_lines


def write_ns2(path: Path, tracks: Tracks) -> None:
    """Write tracks whose times are not negative."""
    write_lines(path, "", _lines(tracks))


def _lines(tracks: Tracks) -> Iterator[pa.Array]:
    t_s, x_m, y_m = tracks.t_s, tracks.x_m, tracks.y_m
    for some in slices(len(tracks.nodes)):
        node, first = lines("$node_(", np.arange(some.start, some.stop), ") set "), tracks.starts[some]
        yield lines(node, "X_ ", x_m[first], "\n", node, "Y_ ", y_m[first], "\n")
    for some in slices(len(t_s) - 1):
        rows = np.arange(some.start, some.stop)
        number = np.searchsorted(tracks.starts, rows, "right") - 1
        length_m = np.hypot(x_m[rows + 1] - x_m[rows], y_m[rows + 1] - y_m[rows])
        moves = (length_m > 0) & (rows + 1 < tracks.starts[number + 1])
        rows, number = rows[moves], number[moves]
        speed = length_m[moves] / (t_s[rows + 1] - t_s[rows])
        target = lines(x_m[rows + 1], " ", y_m[rows + 1], " ", speed)
        yield lines("$ns_ at ", t_s[rows], ' "$node_(', number, ") setdest ", target, '"\n')
