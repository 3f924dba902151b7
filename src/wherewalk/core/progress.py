"""Progress of long work. The library reports it; the command line decides how to show it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Bar = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]
"""Given a label and a total, if one is known, opens a function to call with each amount done."""

_Item = TypeVar("_Item")


def _no_bar(label: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda amount: None)


BAR: ContextVar[Bar] = ContextVar("bar", default=_no_bar)


def track(items: Iterable[_Item], label: str, total: int | None = None) -> Iterator[_Item]:
    """Yield ``items``, moving a bar one step for each."""
    with BAR.get()(label, total) as advance:
        for item in items:
            yield item
            advance(1)
