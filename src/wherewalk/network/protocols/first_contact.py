"""First contact (Jain, Fall and Patra 2004), as in The ONE's ``FirstContactRouter``."""

from dataclasses import dataclass

import numpy as np

from wherewalk.core.contacts import Messages
from wherewalk.network.protocols.base import COPY, PEER_MAKES_ROOM, PEER_RELAYS, Memory, Protocol


@dataclass(frozen=True)
class FirstContact(Protocol):
    """There is one copy, which goes to the first node that has not had it.

    ``counts[message, node]`` is 1 once the node has passed the message on.
    """

    name = "first-contact"

    def memory(self, nodes: int, messages: Messages) -> Memory:
        return Memory(counts=np.zeros((len(messages), nodes), np.int32))

    def memory_bytes(self, nodes: int, messages: int) -> int:
        return 4 * nodes * messages

    @staticmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        return PEER_MAKES_ROOM if memory.counts[message, peer] else COPY | PEER_RELAYS

    @staticmethod
    def sent(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> None:
        memory.counts[message, holder] = 1

    @staticmethod
    def keeps(memory: Memory, message: int, destination: int, holder: int, now_s: float) -> bool:
        return not memory.counts[message, holder]
