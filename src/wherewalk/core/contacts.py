"""Who could reach whom and when, and the messages that they carry, in memory."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.jit import kernel
from wherewalk.core.tracks import ReferenceFrame, id_bytes

MAX_CONTACTS = 100_000_000
MAX_MESSAGES = 10_000_000
CONTACT_BYTES = 110
"""The memory for a contact from its finding to its statistics, apart from its nodes' ids."""
MESSAGE_BYTES = 240
"""Likewise for a message, up to its row among the deliveries."""


@dataclass(frozen=True)
class Contacts:
    """One row for each unbroken contact of nodes ``a < b``, in order of start, then ``a``, then ``b``."""

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    _: KW_ONLY
    nodes: pa.Array
    """Every node's id, also of those that meet nobody. ``a`` and ``b`` count in it."""
    span_s: tuple[float, float]
    """When the run began and ended."""
    frame: ReferenceFrame
    open_end: bool = False
    """True for contacts from records: at ``end_s`` itself, one of the two is already elsewhere."""

    def to_arrow(self) -> pa.Table:
        """The contacts table: ``a, b, start_s, end_s``."""
        a, b = self.nodes.take(self.a), self.nodes.take(self.b)
        return pa.table({"a": a, "b": b, "start_s": self.start_s, "end_s": self.end_s})

    def metadata(self) -> dict[str, Any]:
        """What the rows alone do not say, so that routing on the saved table gives the same result."""
        alone = np.ones(len(self.nodes), np.bool_)
        alone[self.a] = alone[self.b] = False
        about = {"span_s": list(self.span_s), "open_end": self.open_end}
        return self.frame.to_dict() | about | {"alone": self.nodes.filter(alone).to_pylist()}

    def lasting(self, duration_s: float) -> "Contacts":
        """Those that last at least this long."""
        keep = self.end_s - self.start_s >= duration_s
        return replace(
            self, a=self.a[keep], b=self.b[keep], start_s=self.start_s[keep], end_s=self.end_s[keep]
        )

    def gaps_s(self) -> Floats:
        """The inter-contact times, from each end to that pair's next start.

        The wait before a pair's first contact and the time after its last are not gaps.
        """
        pair = pair_keys(self.a, self.b)
        order = np.argsort(pair, kind="stable")
        again = np.diff(pair[order]) == 0
        return np.asarray(self.start_s[order[1:][again]] - self.end_s[order[:-1][again]])


@dataclass(frozen=True)
class Messages:
    """Messages between numbered nodes. Each may move from ``created_s`` to ``expires_s``, inclusive."""

    source: NDArray[np.int32]
    destination: NDArray[np.int32]
    created_s: NDArray[np.float64]
    expires_s: NDArray[np.float64]
    size_bytes: NDArray[np.float64] | None = None
    """Whole numbers, or NaN for a message that was given none."""

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: Ints) -> "Messages":
        columns = self.source, self.destination, self.created_s, self.expires_s, self.size_bytes
        return Messages(*cast(Any, (None if column is None else column[rows] for column in columns)))


@dataclass(frozen=True)
class Deliveries:
    """What became of each message."""

    delivered_s: NDArray[np.float64]
    """NaN if it never arrived."""
    copies: NDArray[np.int64]
    """The transfers that ended well, the delivery included."""
    hops: NDArray[np.int64]
    """Of the copy that arrived."""
    drops: NDArray[np.int64]
    """The copies that were dropped for room, or expired."""
    aborts: NDArray[np.int64]
    """The transfers that broke off."""

    @classmethod
    def none(cls, messages: int) -> Self:
        """Those of messages that never moved."""
        return cls(np.full(messages, np.nan), *np.zeros((4, messages), np.int64))

    def __getitem__(self, rows: Ints | slice) -> "Deliveries":
        return Deliveries(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: Ints, other: "Deliveries") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)


def pair_keys(a: Ints, b: Ints) -> NDArray[np.int64]:
    """One number for each pair, which orders pairs by ``a`` and then ``b``."""
    return a.astype(np.int64) << 32 | b


def start_order(a: Ints, b: Ints, start_s: Floats) -> NDArray[np.intp]:
    """The order of the rows of `Contacts`. Few contacts share a start, so only those are sorted by pair."""
    order = np.argsort(start_s)
    same = np.diff(start_s[order]) == 0
    if same.any():
        tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
        rows = order[tied]
        rows = rows[np.argsort(pair_keys(a[rows], b[rows]))]
        order[tied] = rows[np.argsort(start_s[rows], kind="stable")]
    return order


def check_contact_count(count: float, way_out: str) -> None:
    """Refuse more contacts than any budget allows."""
    if count > MAX_CONTACTS:
        raise InputError(f"there are over {MAX_CONTACTS:,} contacts; {way_out}")


def reserve_contacts(count: int, nodes: pa.Array, executor: Executor, way_out: str) -> None:
    """Keep room for so many contacts, or refuse them."""
    check_contact_count(count, way_out)
    executor.reserve(count * contact_bytes(nodes), f"{count:,} contacts", way_out)


def contact_bytes(nodes: pa.Array) -> float:
    """The memory for each contact among these nodes."""
    return CONTACT_BYTES + 2 * id_bytes(nodes)


def merged(
    one: Ints, other: Ints, start_s: Floats, end_s: Floats
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]:
    """The rows of `Contacts` from intervals in any order. Those of a pair that touch or overlap join.

    >>> [c.tolist() for c in merged(*map(np.array, ([1, 0, 0], [0, 1, 1], [5.0, 0, 9], [7.0, 5, 9])))]
    [[0, 0], [1, 1], [0.0, 9.0], [7.0, 9.0]]
    """
    pair = pair_keys(np.minimum(one, other), np.maximum(one, other))
    order = np.argsort(pair)
    pair = pair[order]
    start_s, end_s = start_s[order].astype(np.float64), end_s[order].astype(np.float64)
    rows = _join(pair, start_s, end_s)
    a, b = (pair[:rows] >> 32).astype(np.int32), pair[:rows].astype(np.int32)
    order = start_order(a, b, start_s[:rows])
    return a[order], b[order], start_s[order], end_s[order]


@kernel
def _join(pair: Ints, start_s: Floats, end_s: Floats) -> int:
    """Join each pair's intervals in place, and return how many are left.

    Starts and ends are sorted apart: a union breaks where the k-th end comes before the next start.
    """
    rows = first = 0
    for end in range(1, len(pair) + 1):
        if end < len(pair) and pair[end] == pair[first]:
            continue
        if end - first > 1:
            start_s[first:end].sort()
            end_s[first:end].sort()
        for i in range(first, end):
            if i == first or start_s[i] > end_s[rows - 1]:
                pair[rows], start_s[rows] = pair[i], start_s[i]
                rows += 1
            end_s[rows - 1] = end_s[i]
        first = end
    return rows
