"""Splitting the real people in two, by a hash of their ids, so that the order of rows cannot matter.

People fall into eight groups. Seven ways of putting four groups against the other four are independent of one
another (the rows of a Hadamard matrix), so one pass over the records yields seven splits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Bools, Ints
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.records import Partition, Records
from wherewalk.core.streams import Purpose, uniforms
from wherewalk.core.units import DAY_S

GROUPS = 8
EVERYONE = np.ones(GROUPS, np.bool_)
SPLITS = np.array(
    [[(g & bits).bit_count() % 2 == 0 for g in range(GROUPS)] for bits in (4, 2, 1, 6, 5, 3, 7)]
)
"""``[split, group]``: whether the group is in the first half."""
FITTED = SPLITS[0]
"""The half that a holdout is fitted on."""


def groups_of(keys: NDArray[np.int64], seed: int) -> Ints:
    """Each person's group."""
    return (uniforms(keys, seed, Purpose.HALVES.value) * GROUPS).astype(np.int64)


@dataclass(frozen=True)
class _HalfPart:
    whole: Callable[[], Partition]
    groups: Bools
    seed: int

    def __call__(self) -> Partition:
        part = self.whole()
        return part.people(self.groups[groups_of(part.keys, self.seed)])


def half(real: Records, groups: Bools, seed: int, executor: Executor) -> Records:
    """The people in some groups, as a set of their own."""
    parts = [_HalfPart(whole, groups, seed) for whole in real.parts]
    people, records, days = zip(*executor.map(_contents, parts), strict=True)
    if not 0 < sum(people) < real.reading.people:
        raise InputError(f"{real.reading.name} has too few people for --holdout: one half is empty")
    reading = replace(
        real.reading,
        name=f"the {'fitted' if groups is FITTED else 'unseen'} half of {real.reading.name}",
        people=sum(people),
        records=sum(records),
        days=np.unique(np.concatenate(days)),
    )
    return replace(real, parts=[part for part, n in zip(parts, people, strict=True) if n], reading=reading)


def _contents(load: _HalfPart) -> tuple[int, int, Ints]:
    part = load()
    return len(part.keys), len(part.utc_s), np.unique(part.local_s // DAY_S)
