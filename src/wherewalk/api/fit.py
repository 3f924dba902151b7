"""``fit``: from records to a city model."""

import os
from typing import Unpack

from wherewalk.api.model import CityModel
from wherewalk.api.options import RecordOptions, split
from wherewalk.city.fit import FitSettings, fit_city
from wherewalk.core.units import Quantity, metres
from wherewalk.formats.output import PathLike, check_outputs
from wherewalk.formats.records import read_records
from wherewalk.formats.sheets import Source


def fit(
    records: Source,
    output: PathLike | None = None,
    *,
    cell: Quantity = "500m",
    min_people: int = 10,
    public_towers: bool = False,
    **options: Unpack[RecordOptions],
) -> CityModel:
    """Learn how the people in ``records`` move, and save the model to ``output`` if one is given.

    Everything stored rests on at least ``min_people`` people; 1 gives the WHERE paper's model, which is not
    for sharing. With ``public_towers`` the tower table is stored, and synthetic records sit on towers.
    """
    reading, habits, work = split(options)
    settings = FitSettings(
        cell_m=metres(cell, "--cell"), min_people=min_people, public_towers=public_towers, habits=habits
    )
    check_outputs([output], [records, reading.get("towers")])
    with work:
        real = read_records(records, reading, work)
        city = fit_city(real, settings, work)
    if output is not None:
        city.save(output)
    return CityModel(city, real.reading, None if output is None else os.fspath(output))
