"""Running work in parts: on threads or on a cluster, within a memory budget."""

import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor as Pool
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.progress import track
from wherewalk.core.units import Quantity, size_bytes

DEFAULT_MEMORY = "4GB"
MIN_MEMORY_BYTES = 500_000_000
PROGRAM_BYTES = 400_000_000
"""What the program takes before it holds any data."""
_KEPT_BYTES = 40_000_000
_THREAD_BYTES = 125_000_000
"""By default there are no more threads than the budget allows at this much each."""

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


class Executor:
    """What one command may use: threads or a Dask cluster, memory, and a private temporary folder.

    Use it in a ``with`` block, which stops the threads and removes the folder however the block ends.
    """

    def __init__(
        self, threads: int | None = None, memory: Quantity | None = None, scheduler: Any = None
    ) -> None:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.memory_bytes = size_bytes(DEFAULT_MEMORY if memory is None else memory, "--memory")
        if self.memory_bytes < MIN_MEMORY_BYTES:
            raise InputError(f"--memory is {memory}; the program itself needs 500MB, so give that or more")
        usable = min(usable, self.memory_bytes // _THREAD_BYTES)
        self.threads = usable if threads is None else whole_number(threads, "--threads", 1, 1024)
        self.scheduler = scheduler
        self.spare_bytes = self.memory_bytes - PROGRAM_BYTES
        """What no stage of the work has reserved."""
        self.stop = np.zeros(1, np.int64)
        """Set as the ``with`` block ends. A kernel that may run for long watches it, or Ctrl-C would wait."""
        self._cleanup = ExitStack()
        self._pools = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop[0] = 1
        with self._cleanup:  # the folder goes last, when nothing writes to it any more
            self._pools.close()

    def require(self, needed_bytes: float, what: str, way_out: str) -> None:
        """Refuse ``what``, a plural, unless the budget has that much to spare."""
        if needed_bytes > self.spare_bytes:
            total_gb = math.ceil((self.memory_bytes - self.spare_bytes + needed_bytes) / 1e8) / 10
            raise InputError(
                f"{what} do not fit in --memory {self.memory_bytes / 1e9:g}GB; "
                f"give at least {total_gb:g}GB, or {way_out}"
            )

    def reserve(self, needed_bytes: float, what: str, way_out: str) -> None:
        """`require` memory, and keep it for the rest of the command."""
        self.require(needed_bytes, what, way_out)
        self.spare_bytes -= int(needed_bytes)

    def scratch(self) -> Path:
        """A new folder that only this user can read."""
        folder = tempfile.TemporaryDirectory(prefix="wherewalk-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder))

    def map(
        self,
        function: Callable[[_Item], _Outcome],
        items: Iterable[_Item],
        label: str = "",
        *,
        here: bool = False,
    ) -> Iterator[_Outcome]:
        """Yield ``function(item)`` for each item, in order, working only a few items ahead.

        With a cluster, ``function`` and the items must pickle; ``here`` keeps small work on local threads.
        """
        pool, width = self._local if here or self.scheduler is None else self._cluster
        outcomes = _in_order(pool, function, items, ahead=width + 1)
        return track(outcomes, label, len(items) if isinstance(items, Sized) else None) if label else outcomes

    @cached_property
    def _local(self) -> tuple[Pool, int]:
        # glibc returns freed memory to the system, and faults it in again, for every part: a third of the
        # time of array code. Once it has seen one large block freed, it keeps twice that much at hand.
        np.empty(_KEPT_BYTES // 2, np.uint8)
        pool = ThreadPoolExecutor(self.threads)
        self._pools.callback(pool.shutdown, cancel_futures=True)
        return pool, self.threads

    @cached_property
    def _cluster(self) -> tuple[Pool, int]:
        client = self.scheduler
        if isinstance(client, str):
            try:
                from distributed import Client
            except ImportError:
                raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from None
            try:
                client = self._pools.enter_context(Client(client, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"--scheduler {self.scheduler}: no Dask scheduler answers there") from error
        width = sum(client.nthreads().values())
        if not width:
            raise InputError("--scheduler: the cluster has no workers; start some with `dask worker ADDRESS`")
        return client.get_executor(pure=False), 2 * width


def _in_order(
    pool: Pool, function: Callable[[_Item], _Outcome], items: Iterable[_Item], ahead: int
) -> Iterator[_Outcome]:
    running: deque[Future[_Outcome]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
