"""Random streams for kernels, keyed by seed, purpose and person.

A stream is a counter passed through the SplitMix64 mixing function. It can start anywhere at no cost, so
a person's draws do not depend on who was drawn before them, or on which thread.
"""

import math
import secrets
from enum import IntEnum, unique
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import whole_number
from wherewalk.core.jit import kernel

Stream = NDArray[np.uint64]
"""An array of one element: the counter."""

_STEP = np.uint64(0x9E3779B97F4A7C15)


@unique
class Purpose(IntEnum):
    """What a stream is for. Changing a number changes what a seed means."""

    PLACES = 1
    TIMES = 2
    MOVES = 3
    SCENARIO = 4
    WALK = 5
    WANDER = 6
    MESSAGES = 7
    DEMO = 8
    HALVES = 9
    TOWER_CELLS = 10
    PEOPLE = 11
    COUNTS = 12


def seed_or_new(seed: int | None) -> int:
    """Check a seed, or make one up so that it can be shown and saved with the output."""
    return secrets.randbelow(2**31) if seed is None else whole_number(seed, "--seed", 0, 2**63 - 1)


@kernel
def mix(bits: Any) -> np.uint64:
    """Scramble 64 bits, one to one."""
    z = np.uint64(bits)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def restart(stream: Stream, seed: int, purpose: int, person: int) -> None:
    """Set ``stream`` to the beginning of one person's draws for one purpose."""
    stream[0] = mix(mix(mix(np.uint64(seed) + _STEP) + np.uint64(purpose)) + np.uint64(person) * _STEP)


@kernel
def uniform(stream: Stream) -> float:
    """The next draw, strictly between 0 and 1."""
    stream[0] += _STEP
    return (float(np.int64(mix(stream[0]) >> np.uint64(12))) + 0.5) * 2.0**-52


@kernel
def normal(stream: Stream) -> float:
    """A standard normal draw."""
    return math.sqrt(-2 * math.log(uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@kernel
def pick(stream: Stream, cumulative: Floats) -> int:
    """An index drawn in proportion to the weights whose running sum is ``cumulative``."""
    target = uniform(stream) * cumulative[-1]
    low, size = 0, len(cumulative)
    while size > 1:
        half = size >> 1
        low += half * (cumulative[low + half - 1] <= target)
        size -= half
    return low


@kernel
def uniforms(keys: NDArray[np.int64], seed: int, purpose: int) -> NDArray[np.float64]:
    """Each key's first draw. People with a lot under ``p`` are a sample that ignores the order of rows."""
    stream = np.empty(1, np.uint64)
    drawn = np.empty(len(keys))
    for i in range(len(keys)):
        restart(stream, seed, purpose, keys[i])
        drawn[i] = uniform(stream)
    return drawn
