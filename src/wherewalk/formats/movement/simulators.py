"""The files of network simulators as tables: ns-2 and BonnMotion movement, and The ONE's events."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.errors import InputError
from wherewalk.formats.files import Text
from wherewalk.formats.tables.table import TableOptions, TableSource, selecting, text_table
from wherewalk.formats.tables.values import first_match, is_null

NS2 = "ns-2 movement"
BONNMOTION = "BonnMotion"
ONE_MOVEMENT = "The ONE's movement"
ONE_EVENTS = "The ONE's events"
MOVEMENTS = (NS2, BONNMOTION, ONE_MOVEMENT)
TRACK_COLUMNS = ["node", "t_s", "x_m", "y_m"]
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?\d?)?"
EVENT = rf"^\s*{NUMBER}\s+(CONN\s+\S+\s+\S+|C(\s+\S+){{3}})\s+\w"

_WAYPOINT_BYTES = 30
_NS2_START = rf"^\s*\$node_\((?P<node>\d+)\)\s+set\s+(?P<axis>[XYZ])_\s+(?P<at>{NUMBER})[\s;]*(?:#.*\s*)?$"
_NS2_AT = rf'^\s*\$ns_\s+at\s+(?P<t>{NUMBER})\s+"\s*\\?\$node_\((?P<node>\d+)\)\s+'
_NS2_MOVE = rf'{_NS2_AT}setdest\s+(?P<x>{NUMBER})\s+(?P<y>{NUMBER})\s+(?P<speed>{NUMBER})\s*"'
_NS2_OTHER = r"^\s*($|#)|\$god_"
_CONN = rf"^\s*(?P<t_s>{NUMBER})\s+CONN\s+(?P<a>\S+)\s+(?P<b>\S+)\s+(?P<state>(?i:up|down))\b"
_CREATE = rf"^\s*(?P<created_s>{NUMBER})\s+C\s+\S+\s+(?P<source>\S+)\s+(?P<destination>\S+)\s+(?P<size>\d\S*)"
_OTHER_THAN = r"^\s*($|#|\S+\s+({}|S|DE|A|DR|R)\s)"


def events_table(text: Text, options: TableOptions, messages: bool) -> TableSource:
    """The ``CONN`` lines of The ONE's events, or else those that create ``messages``."""
    wanted, other = (_CREATE, "CONN") if messages else (_CONN, "C")

    def pieces(left_out: Counter[str]) -> Iterator[pa.Table]:
        for lines in text.line_batches():
            found = pc.extract_regex(lines, wanted)
            rest = pc.match_substring_regex(lines.filter(is_null(found)), _OTHER_THAN.format(other))
            left_out["that are no event"] += rest.false_count
            yield pa.Table.from_struct_array(found.drop_null())

    names = ["created_s", "source", "destination", "size"] if messages else ["t_s", "a", "b", "state"]
    return text_table(text, ONE_EVENTS, names, selecting(pieces), options)


def bonnmotion_table(text: Text, options: TableOptions) -> TableSource:
    """Line k holds the waypoints of node k: ``t x y``, or ``t x y z`` after a first line of ``#3D``."""
    width = 4 if text.head[0].strip() == "#3D" else 3

    def pieces(left_out: Counter[str]) -> Iterator[pa.Table]:
        nodes = 0
        for lines in text.line_batches():
            lines = pc.utf8_trim_whitespace(lines)
            cells = pc.utf8_split_whitespace(lines.filter(pc.invert(pc.starts_with(lines, "#"))))
            counts = np.asarray(pc.list_value_length(cells))
            if (broken := (counts % width != 0) & (counts > 1)).any():
                raise InputError(
                    f"{text.file.path}: node {nodes + broken.argmax()} has {counts[broken][0]:,} numbers, "
                    f"which are not waypoints of {width} each; the file may be cut off"
                )
            flat = cells.filter(counts > 1).flatten()
            node = np.repeat(np.arange(nodes, nodes + len(counts)), counts // width)
            axes = (flat.take(np.arange(axis, len(flat), width)) for axis in range(3))
            yield pa.table([node, *axes], TRACK_COLUMNS)
            nodes += len(counts)

    table = text_table(text, BONNMOTION, TRACK_COLUMNS, selecting(pieces), options)
    return replace(table, rows=text.file.size // _WAYPOINT_BYTES)


def ns2_table(text: Text, options: TableOptions) -> TableSource:
    """Start positions and ``setdest`` lines as waypoints."""

    def pieces(left_out: Counter[str]) -> Iterator[pa.Table]:
        starts: dict[int, dict[str, float]] = defaultdict(dict)
        moves = [np.empty((0, 5))]
        for lines in text.line_batches():
            moved = pc.extract_regex(lines, _NS2_MOVE)
            moves.append(np.column_stack([part.cast(pa.float64()) for part in moved.drop_null().flatten()]))
            lines = lines.filter(is_null(moved))
            if (jump := first_match(lines, rf"{_NS2_AT}set\s+[XY]_")) is not None:
                raise InputError(
                    f"{text.file.path} has a timed jump, {lines[jump].as_py().strip()[:60]!r}, which ns-2 "
                    "and ns-3 read differently; write it as a fast setdest"
                )
            placed = pc.extract_regex(lines, _NS2_START)
            for start in placed.drop_null().to_pylist():
                starts[int(start["node"])][start["axis"]] = float(start["at"])
            rest = pc.match_substring_regex(lines.filter(is_null(placed)), _NS2_OTHER)
            left_out["that are no ns-2 movement"] += rest.false_count
        rows = np.concatenate(moves)
        by_node: dict[int, list[list[float]]] = {node: [] for node in starts}
        for t_s, node, *move in rows[np.argsort(rows[:, 0], kind="stable")].tolist():
            by_node.setdefault(int(node), []).append([t_s, *move])
        waypoints = [
            (node, t_s, at.real, at.imag)
            for node, own in sorted(by_node.items())
            for t_s, at in _followed(complex(starts[node].get("X", 0), starts[node].get("Y", 0)), own)
        ]
        if waypoints:
            yield pa.table(list(zip(*waypoints, strict=True)), TRACK_COLUMNS)

    return replace(text_table(text, NS2, TRACK_COLUMNS, selecting(pieces), options), rows=2 * text.lines)


def _followed(start: complex, moves: list[list[float]]) -> list[tuple[float, complex]]:
    """A node leaves at each move's time from wherever it then is, and stops when it arrives.

    >>> _followed(0j, [[0, 40, 0, 4], [5, 20, 30, 3]])
    [(0.0, 0j), (5, (20+0j)), (15.0, (20+30j))]
    """
    waypoints = [(0.0, start)]
    for leave_s, x_m, y_m, speed_m_s in moves:
        last_s, here = waypoints[-1]
        if leave_s < last_s and len(waypoints) > 1:  # under way
            waypoints.pop()
            since_s, origin = waypoints[-1]
            if not math.isclose(leave_s, last_s, rel_tol=1e-12):
                here = origin + (here - origin) * (leave_s - since_s) / (last_s - since_s)
        if leave_s > waypoints[-1][0]:
            waypoints.append((leave_s, here))
        goal = complex(x_m, y_m)
        if speed_m_s > 0 and (arrive_s := leave_s + abs(goal - here) / speed_m_s) > waypoints[-1][0]:
            waypoints.append((arrive_s, goal))
    return waypoints
