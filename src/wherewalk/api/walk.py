"""``walk``: Levy walks, Brownian motion and the random waypoint."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from wherewalk.api.result import TableResult
from wherewalk.core.arrays import starts_of
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.progress import BAR
from wherewalk.core.sections import Section
from wherewalk.core.streams import seed_or_new
from wherewalk.core.tracks import MAX_NODES, ReferenceFrame, Tracks
from wherewalk.core.units import DAY_S, Quantity, seconds, show_duration
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.walks.model.choices import WalkOptions, chosen_walk
from wherewalk.walks.model.walk import Walk
from wherewalk.walks.stepper import Piece, WalkTables, pieces, walk_tables

if TYPE_CHECKING:
    pass

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DURATION_S = 36_525 * DAY_S
MAX_STEPS = 20_000_000_000
MAX_HELD_ROWS = 200_000_000

_PART_ROWS = 1 << 20


@dataclass(frozen=True, kw_only=True, repr=False)
class WalkResult(TableResult):
    """Generated tracks: ``node, t_s, x_m, y_m``, ordered by node and time."""

    model: Walk
    nodes: int
    duration_s: float
    every_s: float | None
    seed: int
    rows: int
    flights: int

    @cached_property
    def tracks(self) -> Tracks:
        """The tracks as arrays."""
        node, t_s, x_m, y_m = (
            np.require(column.to_numpy(), requirements="W") for column in self.table.columns
        )
        starts = starts_of(np.bincount(node, minlength=self.nodes))
        return Tracks(pa.array(np.arange(self.nodes)), starts, t_s, x_m, y_m, _scene(self.model))

    def plot(self) -> "Figure":
        """The paths of the first few nodes, like Figure 1 of the paper."""
        from wherewalk.report.figures.flights import paths

        return paths(self.tracks)

    def to_dict(self) -> dict[str, Any]:
        names = ("output", "nodes", "duration_s", "every_s", "seed", "rows", "flights")
        return {name: getattr(self, name) for name in names} | {"walk": self.model.to_dict()}

    def sections(self) -> list[Section]:
        what = f"positions, every {show_duration(self.every_s)}" if self.every_s else "waypoints"
        rows = [
            ("Nodes", f"{self.nodes:,} for {show_duration(self.duration_s)}"),
            ("Flights", f"{self.flights:,}"),
            ("Rows", f"{self.rows:,} {what}"),
            ("Seed", str(self.seed)),
        ]
        return [Section(f"Wrote {self.output}" if self.output else "Tracks", rows), *self.model.sections()]


def walk(
    model: Walk | PathLike | None = None,
    output: PathLike | None = None,
    *,
    nodes: int,
    duration: Quantity,
    every: Quantity | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    **options: Unpack[WalkOptions],
) -> WalkResult:
    """Generate tracks that start in the steady state, streamed to ``output`` or else held in memory.

    The walk is a ``model`` from `flights`, a ``preset``, or else that of Rhee et al. 2008, section V.C.
    ``kind``, ``area``, ``alpha``, ``beta``, ``flight_scale``, ``pause_scale``, ``max_flight`` and
    ``max_pause`` change single parts of it. ``speed="0.5-1.5"`` replaces the flight-time law by a range of
    speeds, and ``pause="0-120s"`` the stable pauses by uniform ones. With ``every``, rows are positions at
    that interval instead of exact waypoints.

    >>> walk(nodes=3, duration="1h", every="30min", seed=1).table["t_s"].to_pylist()[:4]
    [0.0, 1800.0, 3600.0, 0.0]
    """
    check_table_path(output)
    check_outputs([output], [model])
    chosen = chosen_walk(model, **options)
    nodes = whole_number(nodes, "--nodes", 1, MAX_NODES)
    every_s = None if every is None else seconds(every, "--every")
    run = _Run(walk_tables(chosen), seconds(duration, "--duration"), every_s or 0.0, seed_or_new(seed))
    run.check(nodes, held=output is None)
    settings = {"nodes": nodes, "duration_s": run.duration_s, "every_s": every_s, "seed": run.seed}
    metadata = _scene(chosen).to_dict() | settings | {"walk": chosen.to_dict()}
    flights, held = 0, None

    def tables(executor: Executor) -> Iterator[pa.Table]:
        nonlocal flights
        for piece in run.all_pieces(nodes, executor):
            flights += piece.flights
            yield pa.table({"node": piece.node, "t_s": piece.t_s, "x_m": piece.x_m, "y_m": piece.y_m})

    with Executor(threads, scheduler=scheduler) as executor:
        if output is None:
            held = with_metadata(pa.concat_tables(tables(executor)), metadata)
            rows = len(held)
        else:
            rows = write_table(output, tables(executor), metadata)
    return WalkResult(
        held=held,
        output=None if output is None else str(output),
        model=chosen,
        nodes=nodes,
        duration_s=run.duration_s,
        every_s=every_s,
        seed=run.seed,
        rows=rows,
        flights=flights,
    )


def _scene(model: Walk) -> ReferenceFrame:
    return ReferenceFrame(
        area_m=(0.0, 0.0, float(model.width_m), float(model.height_m)), privacy=model.privacy
    )


@dataclass(frozen=True)
class _Run:
    gait: WalkTables
    duration_s: float
    every_s: float
    seed: int

    @property
    def node_steps(self) -> float:
        return self.duration_s / self.gait.step_s + 1

    @property
    def node_rows(self) -> float:
        return self.duration_s / self.every_s + 2 if self.every_s else 2 * self.node_steps

    def check(self, nodes: int, held: bool) -> None:
        if self.duration_s > MAX_DURATION_S:
            raise InputError(f"--duration is {show_duration(self.duration_s)}; the limit is 100 years")
        for amount, what in ((self.node_steps, "flights"), (self.node_rows, "rows")):
            if nodes * amount > MAX_STEPS:
                raise InputError(
                    f"that would be about {nodes * amount:.1e} {what}, and the limit is {MAX_STEPS:.0e}; "
                    "lower --nodes or --duration, or raise --every or the scales"
                )
        if held and nodes * self.node_rows > MAX_HELD_ROWS:
            raise InputError(
                f"about {nodes * self.node_rows:.1e} rows are too many to hold in memory; give an output path"
            )

    def __call__(self, nodes: range) -> list[Piece]:
        return list(self._pieces(nodes))

    def _pieces(self, nodes: range) -> Iterator[Piece]:
        rows = min(math.ceil(1.25 * len(nodes) * self.node_rows) + 1000, 2 * _PART_ROWS)
        return pieces(self.gait, nodes, self.duration_s, self.seed, self.every_s, rows)

    def all_pieces(self, nodes: int, executor: Executor) -> Iterator[Piece]:
        size = max(int(_PART_ROWS / max(self.node_rows, self.node_steps)), 1)
        parts = (range(first, min(first + size, nodes)) for first in range(0, nodes, size))
        # A part is held whole, so nodes that are each too long for that are walked in turn.
        whole = self.node_rows < 4 * _PART_ROWS
        with BAR.get()("Walking", nodes * self.duration_s) as advance:
            done_s = 0.0
            for piece in chain.from_iterable(
                executor.map(self, parts) if whole else map(self._pieces, parts)
            ):
                yield piece
                now_s = float(piece.node[-1] * self.duration_s + piece.t_s[-1])
                advance(now_s - done_s)
                done_s = now_s
