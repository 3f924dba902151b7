"""``generate``: from a city model to synthetic records, diaries and people."""

import os
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from wherewalk.api.model import Model, city_of
from wherewalk.api.options import ExecutorOptions
from wherewalk.api.result import TableResult
from wherewalk.city.generate.generator import places_in
from wherewalk.city.generate.run import (
    MAX_DAYS,
    MAX_PEOPLE,
    Made,
    Run,
    TableName,
    check_has_diary,
    reserve_maps,
)
from wherewalk.core.clock import day_number
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.sections import Section
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path
from wherewalk.report.text.run import COUNTED, run_section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class Synthetic(TableResult):
    """Synthetic records, ordered by user and time. A table that was not asked for is made on request."""

    run: Run
    made: dict[TableName, Made]
    outputs: dict[str, str | None]

    @property
    def seed(self) -> int:
        """The seed that was given or made up."""
        return self.run.generator.seed

    @property
    def people(self) -> int:
        """The number asked for. A scenario adds to them, and removes some."""
        return self.run.people

    @property
    def people_added(self) -> int:
        """By a scenario."""
        return sum(map(len, self.run.parts)) - self.people

    @property
    def people_removed(self) -> int:
        """By a scenario."""
        return next(iter(self.made.values())).counted["people_removed"]

    @property
    def records(self) -> int:
        """How many there are."""
        return self.made["records"].rows if "records" in self.made else len(self.table)

    @property
    def table(self) -> pa.Table:
        """The records."""
        return super().table if "records" in self.made else self._late_records

    @property
    def population(self) -> pa.Table:
        """Each person's home, workplace and commute."""
        return self._held("people")

    @property
    def diary(self) -> pa.Table:
        """Each person's stays and trips."""
        return self._held("diary")

    @property
    def counted(self) -> dict[str, int]:
        """How often a rule had to bend."""
        counted = next(iter(self.made.values())).counted
        return {name: counted[name] for name in COUNTED if counted[name]}

    def plot(self) -> "Figure":
        """Where and when the records are."""
        from wherewalk.report.figures.city import records_figure

        return records_figure(self.table, self.run.generator.city)

    def to_dict(self) -> dict[str, Any]:
        sizes = {
            "people_added": self.people_added,
            "people_removed": self.people_removed,
            "records": self.made["records"].rows if "records" in self.made else None,
            "diary_rows": self.made["diary"].rows if "diary" in self.made else None,
        }
        return self.run.metadata | sizes | dict.fromkeys(COUNTED, 0) | self.counted | self.outputs

    def sections(self) -> list[Section]:
        return [run_section(self.run.generator, self.to_dict())]

    @cached_property
    def _late_records(self) -> pa.Table:
        return self._held("records")

    def _held(self, name: TableName) -> pa.Table:
        with Executor() as executor:
            return self.run.make(name, None, executor).held


def generate(
    model: Model,
    output: PathLike | None = None,
    *,
    people: int,
    days: int,
    start: str | date | None = None,
    seed: int | None = None,
    method: str = "routine",
    diary: PathLike | None = None,
    population: PathLike | None = None,
    streets: PathLike | None = None,
    **options: Unpack[ExecutorOptions],
) -> Synthetic:
    """Make records of ``people`` over ``days``. They stream to ``output``, or without one stay in memory.

    ``method`` is ``routine``, the WHERE paper's ``where2``, ``where3`` and so on, or its baselines ``rwp``
    and ``wrwp``. A person depends on the seed and their number alone. ``diary`` is a path for the stays and
    trips that the records are glimpses of, and ``population`` one for homes and workplaces. If a run into a
    folder is interrupted, the same call again finishes it. With ``streets``, an OpenStreetMap extract, every
    place is put beside a street.
    """
    people = whole_number(people, "--people", 1, MAX_PEOPLE)
    days = whole_number(days, "--days", 1, MAX_DAYS)
    places_in(method)
    for name, given in (("diary", diary), ("population", population)):
        if isinstance(given, bool):
            raise InputError(
                f"{name} is {given}; give a path to write it to, or leave it out and use result.{name}"
            )
    if diary is not None:
        check_has_diary(method)
    paths: dict[TableName, PathLike | None] = {"records": output, "diary": diary, "people": population}
    for path in paths.values():
        check_table_path(path)
    check_outputs(paths.values(), [model, streets])
    city = city_of(model)
    first_day = max(city.first_day, 1) if start is None else day_number(start, "--start")
    executor = Executor(**options)
    reserve_maps(city, executor)
    run = Run.of(city, method, people, range(first_day, first_day + days), seed, output, streets)
    asked: dict[TableName, PathLike | None] = {name: path for name, path in paths.items() if path is not None}
    asked = asked or {"records": None}
    with executor:
        made = {name: run.make(name, path, executor) for name, path in asked.items()}
    outputs = {
        name: None if path is None else os.fspath(path)
        for name, path in (("output", output), ("diary", diary), ("population", population))
    }
    held = made["records"].held if "records" in made else None
    return Synthetic(held=held, output=outputs["output"], run=run, made=made, outputs=outputs)
