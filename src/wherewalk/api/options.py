"""The keyword options that several commands share."""

from typing import Any, TypedDict, cast

from wherewalk.core.executor import Executor
from wherewalk.core.units import Quantity
from wherewalk.formats.movement.options import ReadOptions
from wherewalk.people.customs import CustomOptions, Customs


class ExecutorOptions(TypedDict, total=False):
    """Threads (default: every core), a memory budget, and a Dask client or its scheduler's address."""

    threads: int | None
    memory: Quantity | None
    scheduler: Any


class RecordOptions(ReadOptions, CustomOptions, ExecutorOptions, total=False):
    """What every command takes that reads records and finds homes in them."""


def split(options: RecordOptions) -> tuple[ReadOptions, Customs, Executor]:
    """Sort keyword options by what they are for."""
    rest: dict[str, Any] = dict(options)
    customs = Customs.parse(**{name: rest.pop(name, None) for name in CustomOptions.__annotations__})
    executor = Executor(**{name: rest.pop(name, None) for name in ExecutorOptions.__annotations__})
    return cast(ReadOptions, rest), customs, executor
