"""The one error that is the user's to mend, and checks that raise it."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """A file, option or model cannot be used. The message says what arrived and what would work."""


def whole_number(value: object, option: str, minimum: int, maximum: int) -> int:
    """Return ``value`` if it is an integer within a stated limit."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{option} is {value}; give a whole number from {minimum:,} to {maximum:,}")
    return int(value)


def one_of(value: str, option: str, choices: Collection[str]) -> str:
    """Return ``value`` if it is among ``choices``."""
    if value not in choices:
        raise InputError(f"{option} is {value!r}; choose from {', '.join(choices)}")
    return value
