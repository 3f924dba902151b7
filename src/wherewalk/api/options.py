"""The keyword options that several commands share."""

from typing import Any, TypedDict, cast

from wherewalk.core.units import Quantity
from wherewalk.core.work import Work
from wherewalk.formats.records import ReadOptions
from wherewalk.people.habits import HabitOptions, Habits


class WorkOptions(TypedDict, total=False):
    """Threads (default: every core), a memory budget, and a Dask client or its scheduler's address."""

    threads: int | None
    memory: Quantity | None
    scheduler: Any


class RecordOptions(ReadOptions, HabitOptions, WorkOptions, total=False):
    """What every command takes that reads records and finds homes in them."""


def split(options: RecordOptions) -> tuple[ReadOptions, Habits, Work]:
    """Sort keyword options by what they are for."""
    rest: dict[str, Any] = dict(options)
    habits = Habits.parse(**{name: rest.pop(name, None) for name in HabitOptions.__annotations__})
    work = Work(**{name: rest.pop(name, None) for name in WorkOptions.__annotations__})
    return cast(ReadOptions, rest), habits, work
