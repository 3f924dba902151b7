"""What a routing protocol is to the event loop: one rule, and the memory that the rule needs."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.contacts import Messages
from wherewalk.core.units import show_duration

REFUSE = 0
COPY = 1
"""The peer gets a copy, and will hand it to the destination."""
PEER_RELAYS = 2
"""With `COPY`: the peer will offer its copy to others too."""
HOLDER_STOPS = 4
"""From now on the holder hands its copy to the destination only."""


class Memory(NamedTuple):
    """All that a rule may read and write. A protocol gives its own meaning to each array."""

    counts: NDArray[np.int32] = np.zeros((0, 0), np.int32)
    scores: NDArray[np.float64] = np.zeros((0, 0))
    settings: NDArray[np.float64] = np.zeros(0)


@dataclass(frozen=True)
class Protocol(ABC):
    """A rule for passing messages on. Its static methods are compiled with Numba; its fields are reported."""

    name: ClassVar[str]

    def __str__(self) -> str:
        settings = [
            f"{key[:-2]} {show_duration(value)}" if key.endswith("_s") else f"{key} {value}"
            for key, value in asdict(self).items()
        ]
        return ", ".join([self.name, *settings]).replace("_", " ")

    @property
    def learns(self) -> bool:
        """Whether it has a `meet` of its own."""
        return self.meet is not Protocol.meet

    def check(self, nodes: int, contacts: int) -> None:  # noqa: B027
        """Refuse a network that is too large for this protocol."""

    def memory(self, nodes: int, messages: Messages) -> Memory:
        """The memory at the start of a run with these messages."""
        return Memory()

    def memory_bytes(self, nodes: int, messages: int) -> int:
        """How large `memory` is, if that matters. Batches are sized by it to keep within the budget."""
        return 0

    @staticmethod  # noqa: B027
    def meet(memory: Memory, a: int, b: int, now_s: float) -> None:
        """Learn from a contact that starts. The neighbours of both then offer them their messages again."""

    @staticmethod
    @abstractmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        """Decide about a peer that lacks the message and is not its destination: `REFUSE`, or the flags."""
