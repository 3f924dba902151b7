"""Lengths, durations and sizes as people type and read them."""

import math
import re
from collections.abc import Callable, Sequence

from wherewalk.core.errors import InputError

Quantity = str | float
"""A number with a unit, such as ``"250m"``, or a bare number of metres, seconds or bytes."""
Range = Quantity | Sequence[Quantity]
"""One amount, or two: a pair, or text such as ``"0.5-1.5m/s"``."""
Unit = Callable[[Quantity, str], float]

MILE_M = 1609.344
HOUR_S = 3600
DAY_S = 86_400

_MAX_AMOUNT = 1e15
_LENGTHS = {"m": 1.0, "km": 1000.0, "mi": MILE_M, "mile": MILE_M, "miles": MILE_M, "ft": 0.3048}
_DURATIONS = {"s": 1.0, "min": 60.0, "h": HOUR_S, "d": DAY_S, "w": 7 * DAY_S}
_DURATIONS |= {"ms": 1e-3, "sec": 1.0, "hours": HOUR_S, "days": DAY_S, "weeks": 7 * DAY_S}
_SPEEDS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": MILE_M / HOUR_S}
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_SIZES = {f"{prefix}b": size for prefix, size in _PREFIXES.items()}
_SIZES |= {"kib": 2.0**10, "mib": 2.0**20, "gib": 2.0**30, "k": 1e3, "m": 1e6, "g": 1e9}
_BITS = {f"{prefix}bit": size / 8 for prefix, size in _PREFIXES.items()}
_DATA_RATES = {f"{name}/s": size for name, size in (_SIZES | _BITS).items() if name.endswith(("b", "bit"))}
_DATA_RATES |= {"k": 1e3, "m": 1e6}


def _parse(value: Quantity, option: str, units: dict[str, float], zero: bool) -> float:
    found = re.fullmatch(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z/]*)", str(value).strip().lower())
    if not found or (found[2] and found[2] not in units):
        raise InputError(f"{option} is {value!r}; give a number with one of the units {', '.join(units)}")
    amount = float(found[1]) * units.get(found[2], 1.0)
    if not math.isfinite(amount) or amount < 0 or (amount == 0 and not zero):
        raise InputError(f"{option} is {value}; give a finite amount {'of 0 or more' if zero else 'above 0'}")
    if amount > _MAX_AMOUNT or 0 < amount < 1 / _MAX_AMOUNT:
        raise InputError(f"{option} is {value}, which is out of all proportion; check its exponent and unit")
    return amount


def metres(value: Quantity, option: str, *, zero: bool = False) -> float:
    """Read a length.

    >>> metres("0.5mi", "--cell")
    804.672
    """
    return _parse(value, option, _LENGTHS, zero)


def seconds(value: Quantity, option: str, *, zero: bool = False) -> float:
    """Read a duration.

    >>> seconds("28h", "--max-pause")
    100800.0
    """
    return _parse(value, option, _DURATIONS, zero)


def metres_per_second(value: Quantity, option: str) -> float:
    """Read a speed.

    >>> metres_per_second("36km/h", "--max-speed")
    10.0
    """
    return _parse(value, option, _SPEEDS, zero=False)


def size_bytes(value: Quantity, option: str) -> int:
    """Read an amount of memory or data. A kB is 1,000 bytes.

    >>> size_bytes("1.5GB", "--memory")
    1500000000
    """
    return math.ceil(round(_parse(value, option, _SIZES, zero=False), 3)) or 1


def bytes_per_second(value: Quantity, option: str) -> float:
    """Read the speed of a link.

    >>> bytes_per_second("250kB/s", "--speed"), bytes_per_second("2Mbps", "--speed")
    (250000.0, 250000.0)
    """
    text = str(value).strip()
    if text.endswith("b/s"):
        raise InputError(f"{option} is {value}; write {text[:-3]}B/s for bytes, or {text[:-3]}bit/s for bits")
    return _parse(text.replace("bps", "bit/s").replace("Bps", "B/s"), option, _DATA_RATES, zero=False)


def amount_pair(value: Range, option: str, between: str, unit: Unit, example: str) -> tuple[float, float]:
    """Two amounts, or one that stands for both. A unit after the second counts for a bare first."""
    if isinstance(value, str):
        parts: list[Quantity] = [*re.split(between, value)]
        bare = re.fullmatch(r"\s*[\d.]+\s*", str(parts[0]))
        if len(parts) == 2 and bare and (named := re.search(r"[a-zA-Z/]+\s*$", value)):
            parts[0] = f"{parts[0]}{named[0]}"
    else:
        parts = [*value] if isinstance(value, Sequence) else [value]
    if len(parts) not in (1, 2) or "" in parts:
        raise InputError(f"{option} is {value!r}; write it like {example}")
    return unit(parts[0], option), unit(parts[-1], option)


def amount_range(value: Range, option: str, unit: Unit, example: str) -> tuple[float, float]:
    """The two ends of a range, or one amount as both."""
    low, high = amount_pair(value, option, r"(?<![eE])-|,|\.\.", unit, example)
    if low > high:
        raise InputError(f"{option} is {value!r}; give the lower end first, like {example}")
    return low, high


def show_bytes(amount: float) -> str:
    """A size for reading.

    >>> show_bytes(750), show_bytes(500_000), show_bytes(1_250_000)
    ('750 B', '500 kB', '1.25 MB')
    """
    for unit in ("TB", "GB", "MB", "kB"):
        if amount >= _SIZES[unit.lower()]:
            return f"{amount / _SIZES[unit.lower()]:.4g} {unit}"
    return f"{amount:.4g} B"


def show_length(length_m: float) -> str:
    """A length for reading.

    >>> show_length(500), show_length(12_345)
    ('500 m', '12.3 km')
    """
    return f"{length_m:.3g} m" if length_m < 999.5 else f"{float(f'{length_m / 1000:.3g}'):g} km"


def show_duration(duration_s: float) -> str:
    """A duration for reading.

    >>> show_duration(45), show_duration(1787), show_duration(400_000)
    ('45 s', '29.8 min', '4.63 d')
    """
    for unit, min_s in (("d", 2 * DAY_S), ("h", 2 * HOUR_S), ("min", 120)):
        if duration_s >= min_s:
            return f"{float(f'{duration_s / _DURATIONS[unit]:.3g}'):g} {unit}"
    return f"{duration_s:.3g} s"
