"""PRoPHET, with the rules and constants of The ONE's ``ProphetRouter``."""

import math
from dataclasses import dataclass

import numpy as np

from wherewalk.core.contacts import Messages
from wherewalk.core.errors import InputError
from wherewalk.network.protocols.base import COPY, PEER_RELAYS, REFUSE, Buffer, Memory, Protocol

MAX_NODES = 10_000
MAX_UPDATES = 10**12
"""Each contact updates a row of the table of all pairs: this bounds contacts times nodes."""

_INITIAL, _BETA, _GAMMA = 0.75, 0.25, 0.98
_FORGOTTEN = 1e-290  # arithmetic is many times slower on the numbers that lie far below this


@dataclass(frozen=True)
class Prophet(Protocol):
    """A peer gets a copy if it is strictly likelier than the holder to meet the destination.

    ``scores[a, b]`` is that predictability as of the time in ``scores[a, -1]``. It ages by 0.98 in each
    ``time_unit_s``.
    """

    name = "prophet"
    time_unit_s: float = 30.0

    def check(self, nodes: int, contacts: int) -> None:
        if nodes > MAX_NODES or nodes * contacts > MAX_UPDATES:
            raise InputError(
                f"prophet updates a table of all pairs at each contact, and {nodes:,} nodes with "
                f"{contacts:,} contacts are too many; keep to {MAX_NODES:,} nodes, and to {MAX_UPDATES:.0e} "
                "for nodes times contacts"
            )

    def memory(self, nodes: int, messages: Messages) -> Memory:
        scores = np.zeros((nodes, nodes + 1))
        scores[:, -1] = -np.inf
        return Memory(scores=scores, settings=np.array([math.log(_GAMMA) / self.time_unit_s]))

    def memory_bytes(self, nodes: int, messages: int) -> int:
        return 8 * nodes * (nodes + 1)

    @staticmethod
    def meet(memory: Memory, a: int, b: int, now_s: float) -> None:
        # Ageing, the meeting and transitivity, in one pass. The second sees the first's new row.
        first, second = memory.scores[a], memory.scores[b]
        first_age = math.exp(memory.settings[0] * (now_s - first[-1]))
        second_age = math.exp(memory.settings[0] * (now_s - second[-1]))
        to_b = _INITIAL + (1 - _INITIAL) * first[b] * first_age
        to_a = _INITIAL + (1 - _INITIAL) * second[a] * second_age
        first_min = _FORGOTTEN / max(first_age, _FORGOTTEN)
        second_min = _FORGOTTEN / max(second_age, _FORGOTTEN)
        for other in range(len(first) - 1):
            one = (first[other] if first[other] > first_min else 0.0) * first_age
            two = (second[other] if second[other] > second_min else 0.0) * second_age
            one += (1 - one) * (to_b * _BETA) * two
            first[other], second[other] = one, two + (1 - two) * (to_a * _BETA) * one
        first[a], first[b], first[-1] = 0.0, to_b, now_s
        second[a], second[b], second[-1] = to_a, 0.0, now_s

    @staticmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        mine, theirs = memory.scores[holder], memory.scores[peer]
        # Ageing both to now changes nothing, so only the one that was updated earlier is aged to the other.
        lead_s = theirs[-1] - mine[-1]
        held, offered = mine[destination], theirs[destination]
        if lead_s > 0:
            if offered <= held and offered:
                held *= math.exp(memory.settings[0] * lead_s)
        elif lead_s < 0 and offered > held:
            offered *= math.exp(-memory.settings[0] * lead_s)
        return COPY | PEER_RELAYS if offered > held else REFUSE

    @staticmethod
    def send_order(memory: Memory, buffer: Buffer, holder: int, peer: int, now_s: float) -> None:
        # The peer's best first. As logarithms, which ageing cannot take to zero.
        ageing = memory.settings[0] * (now_s - memory.scores[peer, -1])
        for copy in buffer:
            copy.rank = -math.log(memory.scores[peer, copy.destination]) - ageing
