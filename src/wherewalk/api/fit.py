"""``fit``: from records to a city model."""

import os
from typing import Unpack

from wherewalk.api.model import CityModel
from wherewalk.api.options import RecordOptions, split
from wherewalk.city.fit.budget import opendp
from wherewalk.city.fit.pipeline import FitSettings, fit_city
from wherewalk.core.clock import day_number
from wherewalk.core.errors import InputError
from wherewalk.core.units import Quantity, metres
from wherewalk.formats.records.read import ReadOptions, read_records
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_not_table, check_outputs


def fit(
    records: Source,
    output: PathLike | None = None,
    *,
    cell: Quantity = "500m",
    min_people: int = 10,
    public_towers: bool = False,
    epsilon: float | None = None,
    **options: Unpack[RecordOptions],
) -> CityModel:
    """Learn how the people in ``records`` move, and save the model to ``output`` if one is given.

    Everything stored rests on at least ``min_people`` people; 1 gives the WHERE paper's model, which is not
    for sharing. With ``public_towers`` the tower table is stored, and synthetic records sit on towers.

    With ``epsilon`` the model is differentially private instead of pooled. It must then be told ``bounds``,
    ``tz``, ``since`` and ``until``, so that it takes none of them from the data.
    """
    reading, customs, executor = split(options)
    settings = FitSettings(
        cell_m=metres(cell, "--cell"),
        min_people=min_people,
        public_towers=public_towers,
        customs=customs,
        epsilon=epsilon,
        days=None if epsilon is None else _public_days(reading),
    )
    check_outputs([output], [records, reading.get("towers")])
    check_not_table(output, "a model", "city.ww")
    with executor:
        real = read_records(records, reading, executor)
        city = fit_city(real, settings, executor)
    if output is not None:
        city.save(output)
    return CityModel(city, real.reading, None if output is None else os.fspath(output))


def _public_days(reading: ReadOptions) -> tuple[int, int]:
    """Check, before any work, that a private fit has all that it needs."""
    if missing := [f"--{name}" for name in ("bounds", "tz", "since", "until") if reading.get(name) is None]:
        raise InputError(
            f"--epsilon also needs {', '.join(missing)}: taken from the records, these would give people away"
        )
    opendp()
    return day_number(reading["since"] or "", "--since"), day_number(reading["until"] or "", "--until")
