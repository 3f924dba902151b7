"""What a routing protocol is to the event loops: a few rules, and the memory that they need."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats
from wherewalk.core.contacts import Contacts, Messages
from wherewalk.core.executor import Executor
from wherewalk.core.jit import inlined
from wherewalk.core.streams import uniform
from wherewalk.core.units import show_duration

REFUSE = 0
COPY = 1
"""The peer gets a copy, and will hand it to the destination."""
PEER_RELAYS = 2
"""With `COPY`: the peer will offer its copy to others too."""
HOLDER_STOPS = 4
"""From now on the holder hands its copy to the destination only."""
HOLDER_DROPS = 8
"""The holder gives up its copy."""
PEER_MAKES_ROOM = 16
"""Without `COPY`: the peer turns the message away only after it has made room for it."""

BUFFERED = np.dtype(
    [
        *((name, np.int64) for name in ("message", "destination", "hops")),
        *((name, np.float64) for name in ("size", "created_s", "expires_s", "received_s", "rank")),
    ]
)
"""A copy in a node's buffer, as the rules that order them see it."""
Buffer = NDArray[Any]


class Memory(NamedTuple):
    """All that a rule may read and write. A protocol gives its own meaning to each array.

    Any other named tuple of arrays serves as well.
    """

    counts: NDArray[np.int32] = np.zeros((0, 0), np.int32)
    scores: NDArray[np.float64] = np.zeros((0, 0))
    settings: NDArray[np.float64] = np.zeros(0)
    """If left empty, it is filled with the protocol's numeric fields, in their order."""
    streams: NDArray[np.uint64] = np.zeros((0, 1), np.uint64)
    """Filled from the seed, for `draw`."""


@inlined
def draw(memory: Memory, message: int = -1) -> float:
    """A uniform variate between 0 and 1, from the run's seed. Each message has a stream of its own."""
    return uniform(memory.streams[message])


@dataclass(frozen=True)
class Protocol(ABC):
    """Rules for passing messages on. Its static methods are compiled with Numba; its fields are reported."""

    name: ClassVar[str]

    def __str__(self) -> str:
        settings = [
            f"{key[:-2]} {show_duration(value)}" if key.endswith("_s") else f"{key} {value}"
            for key, value in asdict(self).items()
        ]
        return ", ".join([self.name, *settings]).replace("_", " ")

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether it has such a method of its own."""
        return getattr(cls, method) is not getattr(Protocol, method)

    @classmethod
    def is_built_in(cls) -> bool:
        """Ours are trusted to stay within their memory, and are compiled once for all runs."""
        return cls.__module__.startswith("wherewalk.")

    def check(self, nodes: int, contacts: int) -> None:  # noqa: B027
        """Refuse a network that is too large for this protocol."""

    def memory(self, nodes: int, messages: Messages) -> Any:
        """The `Memory` at the start of a run with these messages."""
        return Memory()

    def prepare(
        self, contacts: Contacts, buffer_bytes: Floats, executor: Executor
    ) -> Callable[[Messages], Any]:
        """What makes each `memory`, for a protocol that needs the whole trace or the nodes' buffers first."""
        return partial(self.memory, len(contacts.nodes))

    def memory_bytes(self, nodes: int, messages: int) -> int:
        """How large `memory` is, if that matters. Batches are sized by it to keep within the budget."""
        return 0

    @staticmethod
    @abstractmethod
    def offer(memory: Any, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        """Decide about a peer that lacks the message and is not its destination: `REFUSE`, or the flags.

        With `COPY`, the flags take effect when the transfer ends, and not at all if it breaks off.
        """

    @staticmethod  # noqa: B027
    def sent(memory: Any, message: int, destination: int, holder: int, peer: int, now_s: float) -> None:
        """Learn from a transfer that has ended well, be it to a relay or to the destination."""

    @staticmethod  # noqa: B027
    def meet(memory: Any, a: int, b: int, now_s: float) -> None:
        """Learn from a contact that starts. The neighbours of both then offer them their messages again."""

    @staticmethod  # noqa: B027
    def part(memory: Any, a: int, b: int, sent_bytes: int, now_s: float) -> None:
        """Learn from a contact that ends, over which so many bytes went."""

    @staticmethod
    def keeps(memory: Any, message: int, destination: int, holder: int, now_s: float) -> bool:
        """Whether to keep a copy. Asked when its holder has sent it, and when its holder meets anyone."""
        return True

    @staticmethod  # noqa: B027
    def send_order(memory: Any, buffer: Buffer, holder: int, peer: int, now_s: float) -> None:
        """Set the ``rank`` of each copy in the holder's buffer. The lowest is offered first."""

    @staticmethod  # noqa: B027
    def drop_order(memory: Any, buffer: Buffer, holder: int, now_s: float) -> None:
        """Set the ``rank`` of each copy in a buffer that is full. The lowest is dropped first."""
