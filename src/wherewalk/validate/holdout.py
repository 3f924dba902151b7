"""The synthetic sets of ``compare --holdout``: fit on half of the people, then generate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wherewalk.city.fit.pipeline import FitSettings, fit_city
from wherewalk.city.model.city import City
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.records import Records
from wherewalk.validate.halves import FITTED, half
from wherewalk.validate.privacy.membership import MembershipTest
from wherewalk.validate.scorecard import Holdout
from wherewalk.validate.sets import NamedSource, OtherSets

_ENOUGH_RECORDS = 300_000
"""Far fewer synthetic records would add noise of their own to the hourly maps."""
_ENOUGH_PEOPLE = 50_000
_PILOT_PEOPLE = 100
_MAX_RECORDS = 3_000_000
_USUAL_DAYS = 14


class Generate(Protocol):
    """Makes records as the command ``generate`` does, and says how many."""

    def __call__(self, city: City, output: Path | None, *, method: str, people: int, days: int) -> int: ...


@dataclass(frozen=True, kw_only=True)
class HoldoutPlan:
    """How to fit, and what to generate: by default, ten times the fitted people, for up to two weeks."""

    fit: FitSettings
    generate: Generate
    methods: tuple[str, ...]
    people: int | None
    days: int | None

    def run(self, real: Records, seed: int, executor: Executor) -> tuple[Holdout, MembershipTest, OtherSets]:
        """Fit one half, attack the model, and generate. The test is returned, to attack the records with."""
        fitted, unseen = half(real, FITTED, seed, executor), half(real, ~FITTED, seed, executor)
        try:
            city = fit_city(fitted, self.fit, executor)
        except InputError as error:
            raise InputError(f"--holdout, which fits half of the people: {error}") from error
        test = MembershipTest.of(city, fitted, unseen, executor)
        holdout = Holdout(fitted.reading.people, unseen.reading.people, city.privacy, test.from_model())
        return holdout, test, OtherSets(self._sets(city, fitted, executor), {})

    def _sets(self, city: City, fitted: Records, executor: Executor) -> list[NamedSource]:
        """Each method's records, in a file that lasts as long as ``executor``."""
        dates = fitted.reading.days
        days = self.days or min(int(dates[-1] - dates[0]) + 1, _USUAL_DAYS)
        folder = executor.scratch()
        made = []
        for method in self.methods:
            path = folder / f"{method}.parquet"
            people = self.people or self._enough_people(city, method, days, fitted.reading.people)
            self.generate(city, path, method=method, people=people, days=days)
            made.append(NamedSource(method, path))
        return made

    def _enough_people(self, city: City, method: str, days: int, fitted_people: int) -> int:
        records_each = (
            self.generate(city, None, method=method, people=_PILOT_PEOPLE, days=days) / _PILOT_PEOPLE
        )
        enough = _ENOUGH_RECORDS / max(records_each, _ENOUGH_RECORDS / _ENOUGH_PEOPLE)
        # Few people add noise too, however many records each has.
        tenfold = min(10 * fitted_people, _MAX_RECORDS / max(records_each, 1))
        return max(fitted_people, int(enough), int(tenfold))
