"""A run of many walkers: its limits, and its division among threads or workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.progress import BAR
from wherewalk.core.units import DAY_S, show_duration
from wherewalk.walks.generate.stepper import Chunk, Tables, chunks, mean_step_s

MAX_DURATION_S = 36_525 * DAY_S
MAX_STEPS = 20_000_000_000
MAX_HELD_ROWS = 200_000_000

_BATCH_ROWS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Run:
    """``nodes`` walkers from time 0 to ``duration_s``: their waypoints, or their positions ``every_s``."""

    tables: Tables
    nodes: int
    duration_s: float
    every_s: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.duration_s > MAX_DURATION_S:
            raise InputError(f"--duration is {show_duration(self.duration_s)}; the limit is 100 years")
        for amount, what in ((self._node_flights, "flights"), (self._node_rows, "rows")):
            if self.nodes * amount > MAX_STEPS:
                raise InputError(
                    f"that would be about {self.nodes * amount:.1e} {what}, "
                    f"and the limit is {MAX_STEPS:.0e}; "
                    "lower --nodes or --duration, or raise --every or the scales"
                )

    def check_fits_in_memory(self) -> None:
        """Refuse a run that is too large to be held whole."""
        rows = self.nodes * self._node_rows
        if rows > MAX_HELD_ROWS:
            raise InputError(f"about {rows:.1e} rows are too many to hold in memory; give an output path")

    @property
    def in_parallel(self) -> bool:
        """A worker hands its batch back whole, so nodes that are too long for that are walked in turn."""
        return self._node_rows < 4 * _BATCH_ROWS

    def chunks(self, executor: Executor) -> Iterator[Chunk]:
        """The tracks table, in order of node and time."""
        size = max(int(_BATCH_ROWS / max(self._node_rows, self._node_flights)), 1)
        batches = (range(first, min(first + size, self.nodes)) for first in range(0, self.nodes, size))
        walked = executor.map(self._whole_batch, batches) if self.in_parallel else map(self._batch, batches)
        with BAR.get()("Walking", self.nodes * self.duration_s) as advance:
            done_s = 0.0
            for chunk in chain.from_iterable(walked):
                yield chunk
                now_s = float(chunk.node[-1] * self.duration_s + chunk.t_s[-1])
                advance(now_s - done_s)
                done_s = now_s

    @cached_property
    def _node_flights(self) -> float:
        return self.duration_s / mean_step_s(self.tables) + 1

    @property
    def _node_rows(self) -> float:
        return self.duration_s / self.every_s + 2 if self.every_s else 2 * self._node_flights

    def _batch(self, nodes: range) -> Iterator[Chunk]:
        rows = min(math.ceil(1.25 * len(nodes) * self._node_rows) + 1000, 2 * _BATCH_ROWS)
        return chunks(self.tables, nodes, self.duration_s, self.seed, self.every_s or 0.0, rows)

    def _whole_batch(self, nodes: range) -> list[Chunk]:
        return list(self._batch(nodes))
