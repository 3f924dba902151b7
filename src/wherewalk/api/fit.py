"""``fit``: from records to a city model."""

import os
from functools import partial
from typing import Unpack

from wherewalk.api.model import CityModel
from wherewalk.api.options import RecordOptions, split
from wherewalk.city.fit.pipeline import FitSettings, fit_city, reserve_for_calibration
from wherewalk.city.fit.release.study import noisy_centre
from wherewalk.city.model.file import packed
from wherewalk.core.clock import day_number
from wherewalk.core.units import Quantity, metres
from wherewalk.formats.records.read import read_records
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_not_table, check_outputs
from wherewalk.people.customs import CustomOptions, Customs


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

    The model is differentially private for each person. By default ``epsilon`` is 8 for a small set, and
    falls to 2 for 100,000 people. An area of its map needs a noisy count of ``min_people``. With a
    ``min_people`` of 1 and no ``epsilon``, nothing is protected and the model is not for sharing.

    With ``public_towers`` the tower table is stored, and synthetic records sit on towers.
    """
    reading, customs, executor = split(options)
    settings = fit_settings(options, customs, metres(cell, "--cell"), min_people, public_towers, epsilon)
    check_outputs([output], [records, reading.get("towers")])
    check_not_table(output, "a model", "city.ww")
    mechanism = settings.mechanism()
    reserve_for_calibration(executor)
    with executor:
        locate = partial(noisy_centre, mechanism) if mechanism.private else None
        real = read_records(records, reading, executor, locate=locate)
        city = fit_city(real, settings, executor, mechanism)
    if output is not None:
        packed(city).save(output)
    return CityModel(city, real.reading, None if output is None else os.fspath(output))


def fit_settings(
    options: RecordOptions,
    customs: Customs,
    cell_m: float,
    min_people: int,
    public_towers: bool,
    epsilon: float | None,
) -> FitSettings:
    """The options of a fit, checked."""
    since = options.get("since")
    return FitSettings(
        cell_m=cell_m,
        min_people=min_people,
        public_towers=public_towers,
        customs=customs,
        given_customs=frozenset(
            name for name in CustomOptions.__annotations__ if options.get(name) is not None
        ),
        epsilon=epsilon,
        first_day=None if since is None or epsilon is None else day_number(since, "--since"),
    )
