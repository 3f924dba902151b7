"""A block of results in plain text, which the terminal, a notebook and a report each draw their own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """A titled table. Without a ``header`` its rows are labels and values. No string here is markup."""

    title: str
    rows: Sequence[Sequence[str]] = ()
    header: Sequence[str] = ()
    note: str = ""


def flags(names: Iterable[str]) -> list[str]:
    """Options as they are typed.

    >>> flags(["max_age"])
    ['--max-age']
    """
    return [f"--{name.replace('_', '-')}" for name in names]


def unused_rows(options: Sequence[str]) -> list[tuple[str, str]]:
    """The row of a summary that lists the options which were given and had no effect, if any were."""
    return [("Not used", f"{', '.join(options)}: no effect here")] if options else []
