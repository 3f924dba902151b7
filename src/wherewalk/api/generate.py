"""``generate``: from a city model to synthetic records."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from wherewalk.api.model import Model, city_of
from wherewalk.api.options import ExecutorOptions
from wherewalk.api.result import TableResult
from wherewalk.city.generate.generator import Generator, places_in
from wherewalk.city.generate.times import Calendar
from wherewalk.core.clock import LAST_DAY, day_number, day_text
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.sections import Section
from wherewalk.core.streams import seed_or_new
from wherewalk.formats.write.output import PathLike, check_outputs, is_folder_path
from wherewalk.formats.write.resume import Unfinished
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PEOPLE = 1_000_000_000
MAX_DAYS = 3660
MAX_RECORDS_IN_MEMORY = 500_000_000

_COUNTED = {
    "resumed": "parts taken over from a run that was interrupted",
    "rings_widened": "places drawn from a wider ring, as theirs was empty",
    "city_shares": "records placed by the city's shares, as none of their places has weight at that hour",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Synthetic(TableResult):
    """Synthetic records, ordered by user and time. ``counted`` says how often a rule had to bend.

    ``people`` is the number asked for. A scenario adds to them, and removes some.
    """

    people: int
    people_added: int
    people_removed: int
    records: int
    counted: dict[str, int]
    population_output: str | None
    generator: Generator

    @property
    def seed(self) -> int:
        """The seed that was given or made up."""
        return self.generator.seed

    @property
    def population(self) -> pa.Table:
        """Each person's home, workplace and commute."""
        pieces = map(self.generator.people, self.generator.parts(self.people))
        return with_metadata(pa.concat_tables(pieces), _metadata(self.generator, self.people))

    def plot(self) -> "Figure":
        """Where and when the records are."""
        from wherewalk.report.figures.city import records_figure

        return records_figure(self.table, self.generator.city)

    def to_dict(self) -> dict[str, Any]:
        outputs = {"output": self.output, "population": self.population_output}
        counted = {name: self.counted.get(name, 0) for name in _COUNTED}
        sizes = {name: getattr(self, name) for name in ("people_added", "people_removed", "records")}
        return _metadata(self.generator, self.people) | sizes | counted | outputs

    def sections(self) -> list[Section]:
        days = self.generator.calendar.days
        people = f"{self.people + self.people_added - self.people_removed:,}"
        if self.people_added or self.people_removed:
            people += f"; the scenario added {self.people_added:,} and removed {self.people_removed:,}"
        rows = [
            ("People", people),
            ("Records", f"{self.records:,}"),
            ("Dates", f"{day_text(days[0])} to {day_text(days[-1])}"),
            ("Method", self.generator.method),
            ("Seed", str(self.seed)),
            ("Privacy", str(self.generator.city.privacy)),
        ]
        rows += [("Scenario", str(change)) for change in self.generator.city.scenario]
        rows += [("Note", f"{_COUNTED[name]}: {count:,}") for name, count in self.counted.items()]
        rows += [("Wrote", path) for path in (self.output, self.population_output) if path]
        return [Section("Synthetic records", rows)]


def generate(
    model: Model,
    output: PathLike | None = None,
    *,
    people: int,
    days: int,
    start: str | date | None = None,
    seed: int | None = None,
    method: str = "routine",
    population: PathLike | None = None,
    **options: Unpack[ExecutorOptions],
) -> Synthetic:
    """Make records of ``people`` over ``days``. They stream to ``output``, or without one stay in memory.

    ``method`` is ``routine``, the WHERE paper's ``where2``, ``where3`` and so on, or its baselines ``rwp``
    and ``wrwp``. A person depends on the seed and their number alone. ``population`` is a path for their
    homes and workplaces. If a run into a folder is interrupted, the same call again finishes it.
    """
    people, days = whole_number(people, "--people", 1, MAX_PEOPLE), whole_number(days, "--days", 1, MAX_DAYS)
    places_in(method)
    for path in (output, population):
        check_table_path(path)
    check_outputs([output, population], [model])
    city = city_of(model)
    first_day = max(city.first_day, 1) if start is None else day_number(start, "--start")
    if first_day + days > LAST_DAY:
        raise InputError(f"--start {day_text(first_day)} and --days {days} run past the year 2199")
    drawn, unfinished = seed_or_new(seed), None
    if output is not None and is_folder_path(output):
        changes = list(map(asdict, city.scenario))
        run = {"people": people, "days": days, "start": first_day, "seed": seed and drawn, "method": method}
        unfinished = Unfinished(output, run | {"model": city.fingerprint, "scenario": changes})
        drawn = unfinished.seed(drawn)
    generator = Generator(city, method, Calendar.of(city.tz, city.customs, first_day, days), drawn)
    everyone = people * (1 + sum(change.share for change in city.scenario if change.adds))
    if output is None and (expected := everyone * days * generator.records_a_day) > MAX_RECORDS_IN_MEMORY:
        raise InputError(
            f"about {expected:,.0f} records would not fit in memory; give an output to stream to"
        )
    parts, metadata, counted = generator.parts(people), _metadata(generator, people), Counter[str]()

    with Executor(**options) as executor:

        def pieces() -> Iterator[pa.Table]:
            for piece, bent in executor.map(generator.records, parts, "Generating"):
                counted.update(bent)
                yield piece

        held = None
        if unfinished:
            counted = unfinished.finish(generator.records, parts, metadata, executor)
            records = counted.pop("rows", 0)
        elif output is not None:
            records = write_table(output, pieces(), metadata)
        else:
            records = len(held := with_metadata(pa.concat_tables(pieces()), metadata))
        if population is not None:
            write_table(population, executor.map(generator.people, parts, "Writing people"), metadata)
    return Synthetic(
        held=held,
        output=None if output is None else os.fspath(output),
        people=people,
        people_added=sum(map(len, parts)) - people,
        people_removed=counted.pop("people_removed", 0),
        records=records,
        counted=dict(+counted),
        population_output=None if population is None else os.fspath(population),
        generator=generator,
    )


def _metadata(generator: Generator, people: int) -> dict[str, Any]:
    return {
        "synthetic": True,
        "method": generator.method,
        "seed": generator.seed,
        "people": people,
        "days": len(generator.calendar.days),
        "start": day_text(generator.calendar.days[0]),
        "privacy": generator.city.privacy.to_dict(),
        "baseline": generator.city.fingerprint,
        "scenario": list(map(str, generator.city.scenario)),
    }
