"""A whole run: its tables, made in parts and then held in memory or written."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import pyarrow as pa

from wherewalk.city.generate.calendar import Calendar
from wherewalk.city.generate.generator import STAYS_A_DAY, Generator
from wherewalk.city.generate.tables import frame_of
from wherewalk.city.model.city import City
from wherewalk.city.model.file import fingerprint
from wherewalk.city.model.landmarks import Landmarks
from wherewalk.core.clock import LAST_DAY, day_text
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.streams import seed_or_new
from wherewalk.formats.write.output import PathLike, is_folder_path
from wherewalk.formats.write.resume import Unfinished
from wherewalk.formats.write.tables import with_metadata, write_table

MAX_PEOPLE = 1_000_000_000
MAX_DAYS = 3660
MAX_ROWS_IN_MEMORY = 500_000_000
_CELL_BYTES, _ENTRY_BYTES = 90, 40

TableName = Literal["records", "diary", "people"]
_LABELS = {"records": "Generating", "diary": "Writing diaries", "people": "Writing people"}


class Made(NamedTuple):
    """``counted`` says how often a rule had to bend. The table is ``held`` if it was not written."""

    rows: int
    counted: Counter[str]
    held: pa.Table | None


@dataclass(frozen=True)
class Run:
    """``people`` is the number asked for. A scenario adds to them, and removes some."""

    generator: Generator
    people: int
    unfinished: Unfinished | None = None
    """Where the records' parts wait, if they go to a folder."""

    @classmethod
    def of(
        cls,
        city: City,
        method: str,
        people: int,
        dates: range,
        seed: int | None,
        output: PathLike | None,
        streets: PathLike | None = None,
    ) -> Self:
        """Prepare a run. If one into the same ``output`` was interrupted, this takes over its seed."""
        if dates.stop > LAST_DAY:
            raise InputError(
                f"--start {day_text(dates.start)} and --days {len(dates)} run past the year 2199"
            )
        drawn = seed_or_new(seed)
        unfinished = kerbs = None
        if streets is not None:
            from wherewalk.streets.extract import Extract
            from wherewalk.streets.kerbs import Kerbs

            kerbs = Kerbs.of(Extract.open(streets), city.area.projection, "the model's city")
        if output is not None and is_folder_path(output):
            job = {"people": people, "days": len(dates), "start": dates.start, "method": method}
            job |= {"streets": kerbs.extract.digest} if kerbs else {}
            model = {"model": fingerprint(city), "scenario": list(map(asdict, city.scenario))}
            unfinished = Unfinished(output, job | model | {"seed": None if seed is None else drawn})
            drawn = unfinished.seed(drawn)
        calendar = Calendar.of(city.tz, city.customs, dates.start, len(dates))
        return cls(Generator(city, method, calendar, drawn, kerbs), people, unfinished)

    @cached_property
    def parts(self) -> list[range]:
        """The people's numbers, a part at a time."""
        return self.generator.parts(self.people)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """What is saved with every table."""
        city, days = self.generator.city, self.generator.calendar.days
        return {
            "synthetic": True,
            "method": self.generator.method,
            "seed": self.generator.seed,
            "people": self.people,
            "days": len(days),
            "start": day_text(days[0]),
            "privacy": city.privacy.to_dict(),
            "baseline": fingerprint(city),
            "scenario": list(map(str, city.scenario)),
        } | ({"streets": kerbs.extract.digest} if (kerbs := self.generator.kerbs) else {})

    def make(self, name: TableName, output: PathLike | None, executor: Executor) -> Made:
        """Stream a table to ``output``, or without one hold it."""
        piece_of, metadata = getattr(self.generator, name), self.metadata
        if name != "people" and self.generator.city.scenario:  # for the maps of its effect
            metadata = metadata | {"landmarks": Landmarks.of_city(self.generator.city).to_dict()}
        if name == "diary":
            check_has_diary(self.generator.method)
            metadata = frame_of(self.generator.city, self.generator.calendar).to_dict() | metadata
        if name == "records" and self.unfinished:
            counted = self.unfinished.finish(piece_of, self.parts, metadata, executor)
            return Made(counted.pop("rows", 0), counted, None)
        counted = Counter[str]()

        def pieces() -> Iterator[pa.Table]:
            for piece, bent in executor.map(piece_of, self.parts, _LABELS[name]):
                counted.update(bent)
                yield piece

        if output is not None:
            return Made(write_table(output, pieces(), metadata), counted, None)
        self._check_fits(name)
        held = with_metadata(pa.concat_tables(pieces()), metadata)
        return Made(len(held), counted, held)

    def _check_fits(self, name: TableName) -> None:
        days = len(self.generator.calendar.days)
        each = {"records": days * self.generator.records_a_day, "diary": days * 2 * STAYS_A_DAY, "people": 1}
        rows = sum(map(len, self.parts)) * each[name]
        if rows > MAX_ROWS_IN_MEMORY:
            kind = "records" if name == "records" else "rows"
            raise InputError(f"about {rows:,.0f} {kind} would not fit in memory; give an output to stream to")


def reserve_maps(city: City, executor: Executor) -> None:
    """Claim the room in which a model's maps are laid out."""
    side = city.grid.side
    entries = sum(len(one.keys) for one in city.maps.values())
    if city.census:
        entries += len(city.census.commuters.count) + len(city.census.plots.squares)
    needed_bytes = _CELL_BYTES * side**2 + _ENTRY_BYTES * entries
    executor.reserve(
        needed_bytes, f"maps of {side:,} x {side:,} cells", "make the model with a larger --cell"
    )


def check_has_diary(method: str) -> None:
    """Refuse a diary for a method that has none."""
    if method != "routine":
        raise InputError(
            f"--diary needs --method routine: {method} places people only at their records. "
            "`wherewalk tracks --stays` joins those into stays and trips"
        )
