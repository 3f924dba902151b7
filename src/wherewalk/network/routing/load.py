"""What either event loop is given to carry."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Ints
from wherewalk.core.contacts import Messages
from wherewalk.core.streams import Purpose
from wherewalk.network.protocols.base import Protocol


@dataclass(frozen=True)
class Load:
    """All the messages, their protocol, and the seed of what is left to chance on their way."""

    messages: Messages
    protocol: Protocol
    seed: int

    def in_order(self, rows: Ints) -> Ints:
        """Of some rows, those whose two nodes are in the network, in order of creation."""
        rows = rows[(self.messages.source[rows] >= 0) & (self.messages.destination[rows] >= 0)]
        return rows[np.argsort(self.messages.created_s[rows], kind="stable")]

    def streams(self, rows: Ints) -> NDArray[np.uint64]:
        """Where the draws for these messages begin, whatever their batch, and then those for no message."""
        return self._streams.take(np.append(rows + 1, 0))

    @cached_property
    def _streams(self) -> NDArray[np.uint64]:
        generator = np.random.default_rng([self.seed, Purpose.ROUTING])
        return generator.integers(2**64, size=len(self.messages) + 1, dtype=np.uint64)
