"""Dealing rows out by person, so that each bucket holds all the rows of some people and fits in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Ints, read_only
from wherewalk.core.clock import Clock
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.jit import kernel
from wherewalk.core.records import Partition
from wherewalk.core.streams import Purpose, mix, uniforms

PackedRows = NDArray[np.int64]
"""Shape ``(4, n)``: the person's key, the time, and the bits of two floats that give the position."""

_BUCKET_ROWS = 1 << 18
_MAX_BUCKETS = 1 << 11
_PROGRAM_BYTES = 400_000_000


def keys_of(ids: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each id's key, and which keys are hashes. An id has one key, as text or as an integer."""
    if pa.types.is_integer(ids.type):
        return (ids.fill_null(0) if ids.null_count else ids).to_numpy(), np.zeros(len(ids), np.bool_)
    _, offsets, letters = ids.buffers()
    starts = np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset)
    return _text_keys(starts, np.frombuffer(letters or b"", np.uint8))


@kernel
def _text_keys(starts: Ints, letters: Ints) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    keys, hashed = np.empty(len(starts) - 1, np.int64), np.empty(len(starts) - 1, np.bool_)
    for i in range(len(keys)):
        first, stop = starts[i], starts[i + 1]
        minus = int(stop - first > 1 and letters[first] == 45)
        plain = 0 < stop - first - minus < 20 and (letters[first + minus] != 48 or stop - first == 1)
        number, bits = np.uint64(0), np.uint64(0xCBF29CE484222325)
        for j in range(first, stop):
            bits = (bits ^ np.uint64(letters[j])) * np.uint64(0x100000001B3)  # FNV-1a
            if j >= first + minus:
                plain = plain and 48 <= letters[j] <= 57
                number = number * np.uint64(10) + np.uint64(letters[j]) - np.uint64(48)
        hashed[i] = not plain or np.int64(number) < 0
        keys[i] = np.int64(mix(bits)) if hashed[i] else np.int64(number) * (1 - 2 * minus)
    return keys, hashed


def sample_hashes(keys: NDArray[np.int64]) -> NDArray[np.float64]:
    """People's fixed lots between 0 and 1. Shelves, and so parts, come in the order of these lots."""
    return uniforms(np.require(keys, requirements=["C", "W"]), 0, Purpose.PEOPLE.value)


@kernel
def _seats(lot: NDArray[np.float64], count: int, seats: NDArray[np.int32]) -> NDArray[np.int64]:
    """Give each row its place in a stable sort by bucket, and return where each bucket starts."""
    starts = np.zeros(count + 2, np.int64)
    for i in range(len(lot)):
        starts[np.uint64(lot[i] * count) + np.uint64(2)] += 1
    for bucket in range(count):
        starts[bucket + 2] += starts[bucket + 1]
    for i in range(len(lot)):
        free = np.uint64(lot[i] * count) + np.uint64(1)
        seats[i] = starts[free]
        starts[free] += 1
    return starts[:-1]


@kernel
def _seat(values: NDArray[np.int64], seats: NDArray[np.int32], seated: NDArray[np.int64]) -> None:
    for i in range(len(values)):
        seated[np.uint32(seats[i])] = values[i]


@contextmanager
def _spilling(file: Path, mode: str) -> Iterator[IO[bytes]]:
    try:
        with file.open(mode) as opened:
            yield opened
    except OSError as error:
        raise InputError(
            f"cannot write to the temporary folder {file.parent.parent} ({error.strerror or error}); "
            "give more --memory, or point the TMPDIR variable at a larger disk"
        ) from error


@dataclass(frozen=True)
class Bucket:
    """PackedRows of some people: the earlier ones in a file, if memory ran short, and the rest at hand."""

    file: Path | None
    held: list[PackedRows]

    def rows(self) -> PackedRows:
        """All the rows, in the order in which they came."""
        pieces = []
        if self.file:
            with self.file.open("rb") as file:
                while file.peek(1):
                    pieces.append(np.load(file))
        return np.concatenate([*pieces, *self.held, np.empty((4, 0), np.int64)], axis=1)


class Buckets:
    """Takes rows in any order, and moves them to a temporary folder when they outgrow the memory budget."""

    def __init__(self, expected_rows: int, executor: Executor) -> None:
        self.count = min(expected_rows // _BUCKET_ROWS + 1, _MAX_BUCKETS)
        self.folder: Path | None = None
        self._executor, self._dealt, self._bytes = executor, list[tuple[PackedRows, Ints]](), 0

    def deal(self, columns: Sequence[NDArray[Any]]) -> tuple[PackedRows, Ints]:
        """Make `PackedRows` of four columns of 64-bit values, ordered by bucket. Any thread may do this."""
        seats, rows = np.empty(len(columns[0]), np.int32), np.empty((4, len(columns[0])), np.int64)
        starts = _seats(sample_hashes(columns[0]), self.count, seats)
        for column, seated in zip(columns, rows, strict=True):
            _seat(read_only(column.view(np.int64)), seats, seated)
        return rows, starts

    def add(self, dealt: tuple[PackedRows, Ints]) -> None:
        """Keep what `deal` returned."""
        self._dealt.append(dealt)
        self._bytes += dealt[0].nbytes
        if self._bytes > (self._executor.memory_bytes - _PROGRAM_BYTES) // 3:
            self._spill()

    def close(self) -> list[Bucket]:
        """Hand the buckets over."""
        if self.folder:
            self._spill()
        buckets = [Bucket(self._file(number), self._held(number)) for number in range(self.count)]
        self._dealt = []
        return buckets

    def _file(self, number: int) -> Path | None:
        return self.folder and self.folder / f"bucket-{number}"

    def _held(self, number: int) -> list[PackedRows]:
        return [rows[:, starts[number] : starts[number + 1]] for rows, starts in self._dealt]

    def _spill(self) -> None:
        folder = self.folder = self.folder or self._executor.scratch()

        def write(number: int) -> None:
            with _spilling(folder / f"bucket-{number}", "ab") as file:
                np.save(file, Bucket(None, self._held(number)).rows())

        list(self._executor.map(write, range(self.count), here=True))
        self._dealt, self._bytes = [], 0


@dataclass(frozen=True)
class StoredPartition:
    """A cleaned part, in memory or in a file. Calling it gives the `Partition`."""

    clock: Clock
    arrays: dict[str, Any] | Path

    @classmethod
    def of(cls, part: Partition, clock: Clock, file: Path | None) -> "StoredPartition":
        """Keep a part, in ``file`` if there is one. Clock times are cheap to work out again."""
        arrays = {name: array for name, array in vars(part).items() if array is not None}
        del arrays["local_s"]
        if file is None:
            return cls(clock, arrays)
        with _spilling(file, "wb") as opened:
            np.savez(opened, **arrays)
        return cls(clock, file)

    def __call__(self) -> Partition:
        arrays = self.arrays
        if isinstance(arrays, Path):
            with np.load(arrays) as saved:
                arrays = dict(saved)
        return Partition(local_s=self.clock.local(arrays["utc_s"]), **arrays)
