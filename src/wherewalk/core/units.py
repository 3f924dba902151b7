"""Lengths, durations and sizes as people type and read them."""

import math
import re

from wherewalk.core.errors import InputError

Quantity = str | float
"""A number with a unit, such as ``"250m"``, or a bare number of metres, seconds or bytes."""

MILE_M = 1609.344
HOUR_S = 3600
DAY_S = 86_400

_MAX_AMOUNT = 1e15
_LENGTHS = {"m": 1.0, "km": 1000.0, "mi": MILE_M, "mile": MILE_M, "miles": MILE_M, "ft": 0.3048}
_DURATIONS = {"s": 1.0, "min": 60.0, "h": HOUR_S, "d": DAY_S, "w": 7 * DAY_S}
_DURATIONS |= {"ms": 1e-3, "sec": 1.0, "hours": HOUR_S, "days": DAY_S, "weeks": 7 * DAY_S}
_SPEEDS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": MILE_M / HOUR_S}
_SIZES = {"gb": 1e9, "mb": 1e6, "tb": 1e12, "gib": 2.0**30, "mib": 2.0**20, "g": 1e9}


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
    """Read an amount of memory.

    >>> size_bytes("1.5GB", "--memory")
    1500000000
    """
    return int(_parse(value, option, _SIZES, zero=False))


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
