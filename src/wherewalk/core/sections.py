"""A block of results in plain text, which the terminal, a notebook and a report each draw their own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """A titled table. Without a ``header`` its rows are labels and values. No string here is markup."""

    title: str
    rows: Sequence[Sequence[str]] = ()
    header: Sequence[str] = ()
    note: str = ""
