"""Two-hop relay (Rhee et al. 2008, section V.D)."""

from dataclasses import dataclass

import numpy as np

from wherewalk.core.contacts import Messages
from wherewalk.core.errors import whole_number
from wherewalk.core.tracks import MAX_NODES
from wherewalk.network.protocols.base import COPY, HOLDER_STOPS, Memory, Protocol


@dataclass(frozen=True)
class TwoHop(Protocol):
    """The source hands a copy to the first ``relays`` nodes that it meets, and may also deliver itself."""

    name = "two-hop"
    relays: int = 1

    def __post_init__(self) -> None:
        whole_number(self.relays, "--relays", 1, MAX_NODES)

    def memory(self, nodes: int, messages: Messages) -> Memory:
        return Memory(counts=np.full((len(messages), 1), self.relays, np.int32))

    @staticmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        return COPY if memory.counts[message, 0] > 1 else COPY | HOLDER_STOPS

    @staticmethod
    def sent(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> None:
        if peer != destination:
            memory.counts[message, 0] -= 1
