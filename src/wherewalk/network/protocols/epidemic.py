"""Epidemic routing (Vahdat and Becker 2000; WHERE, section 7.2)."""

from dataclasses import dataclass

from wherewalk.network.protocols.base import COPY, PEER_RELAYS, Memory, Protocol


@dataclass(frozen=True)
class Epidemic(Protocol):
    """Everyone passes everything on, so each message takes the earliest path that the contacts allow."""

    name = "epidemic"

    @staticmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        return COPY | PEER_RELAYS
