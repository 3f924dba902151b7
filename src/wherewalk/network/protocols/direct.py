"""Direct delivery."""

from dataclasses import dataclass

from wherewalk.network.protocols.base import HOLDER_STOPS, Memory, Protocol


@dataclass(frozen=True)
class Direct(Protocol):
    """The source waits until it meets the destination."""

    name = "direct"

    @staticmethod
    def offer(memory: Memory, message: int, destination: int, holder: int, peer: int, now_s: float) -> int:
        return HOLDER_STOPS
