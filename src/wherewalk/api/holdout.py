"""The synthetic sets of ``compare --holdout``: fit on half of the people, then generate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from wherewalk.api.generate import MAX_DAYS, MAX_PEOPLE, generate
from wherewalk.api.model import CityModel
from wherewalk.city.fit.pipeline import FitSettings, fit_city
from wherewalk.city.generate.generator import places_in
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.records import Records
from wherewalk.validate.profile import Survey

_ENOUGH_RECORDS = 300_000
"""Far fewer synthetic records would add noise of their own to the hourly maps."""
_ENOUGH_PEOPLE = 50_000
_PILOT_PEOPLE = 100
_MOST_RECORDS = 3_000_000
_USUAL_DAYS = 14


@dataclass(frozen=True)
class Trial:
    """What to generate. By default, ten times the people that were fitted, for up to two weeks."""

    methods: tuple[str, ...]
    people: int | None
    days: int | None

    @classmethod
    def parse(cls, method: str | Sequence[str] | None, people: int | None, days: int | None) -> Self:
        """Check the options before any work. Methods come in a list, or with commas between them."""
        listed = [method] if isinstance(method, str) else method or ["routine"]
        methods = tuple(dict.fromkeys(name.strip() for item in listed for name in item.split(",")))
        for name in methods:
            places_in(name)
        return cls(
            methods,
            None if people is None else whole_number(people, "--people", 1, MAX_PEOPLE),
            None if days is None else whole_number(days, "--days", 1, MAX_DAYS),
        )

    def run(
        self, fitted: Records, survey: Survey, min_people: int, executor: Executor
    ) -> Iterator[tuple[str, Path]]:
        """Each method's name, and its records in a file that lasts as long as ``executor``."""
        settings = FitSettings(cell_m=survey.grid.cell_m, min_people=min_people, customs=survey.customs)
        try:
            model = CityModel(fit_city(fitted, settings, executor))
        except InputError as error:
            raise InputError(f"--holdout: {error}") from error
        dates, folder = fitted.reading.days, executor.scratch()
        days = self.days or min(int(dates[-1] - dates[0]) + 1, _USUAL_DAYS)
        for method in self.methods:
            make = partial(
                generate, model, days=days, seed=survey.seed, method=method, threads=executor.threads
            )
            if (people := self.people) is None:
                each = make(people=_PILOT_PEOPLE).records / _PILOT_PEOPLE
                enough = _ENOUGH_RECORDS / max(each, _ENOUGH_RECORDS / _ENOUGH_PEOPLE)
                # Few people add noise too, however many records each has.
                tenfold = min(10 * fitted.reading.people, _MOST_RECORDS / max(each, 1))
                people = max(fitted.reading.people, int(enough), int(tenfold))
            make(path := folder / f"{method}.parquet", people=people, scheduler=executor.scheduler)
            yield method, path
