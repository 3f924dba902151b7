"""`measure`: each person's home, workplace and reach."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from wherewalk.api.options import RecordOptions, split
from wherewalk.api.result import TableResult
from wherewalk.core.arrays import Floats
from wherewalk.core.privacy import Privacy
from wherewalk.core.records import Reading
from wherewalk.core.sections import Section
from wherewalk.core.units import show_length
from wherewalk.formats.records.read import read_records
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.people.table import people_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARISED = {"commute_m": "Commute", "gyration_m": "Radius of gyration", "daily_range_m": "Daily range"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Measured(TableResult):
    """The people table. Made from real records, it is personal data."""

    reading: Reading
    privacy: Privacy
    lengths_m: dict[str, Floats]
    """The columns that are summarised, without their nulls."""

    @property
    def with_work(self) -> int:
        """How many people have a workplace."""
        return len(self.lengths_m["commute_m"])

    @property
    def medians_m(self) -> dict[str, float | None]:
        """Of the commute, the radius of gyration and the daily range, over the people who have one."""
        return {
            name: round(float(np.median(values)), 2) if len(values) else None
            for name, values in self.lengths_m.items()
        }

    def plot(self) -> "Figure":
        """The distributions of those three over people."""
        from wherewalk.report.figures.compare import people_chart

        return people_chart({title: self.lengths_m[name] for name, title in _SUMMARISED.items()})

    def to_dict(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "people": self.reading.people,
            "with_work": self.with_work,
            "medians": self.medians_m,
            "privacy": self.privacy.to_dict(),
            "read": self.reading.to_dict(),
        }

    def sections(self) -> list[Section]:
        rows = [("With a workplace", f"{self.with_work:,} of {self.reading.people:,}")]
        rows += [
            (_SUMMARISED[name], f"median {show_length(median)}")
            for name, median in self.medians_m.items()
            if median is not None
        ]
        personal = "personal data, " if self.privacy.level == "personal" else ""
        rows.append(("Privacy", f"{personal}{self.privacy}"))
        return [self.reading.section(), Section(f"Wrote {self.output}" if self.output else "People", rows)]


def measure(records: Source, output: PathLike | None = None, **options: Unpack[RecordOptions]) -> Measured:
    """Make a table with one row for each person, in the order of their ids.

    It has ``user``, home and work positions, ``commute_m``, ``records``, ``gyration_m`` over all of them,
    ``daily_range_m`` (the median of the person's days), ``active_days``, ``longest_range_m``, and the
    ``mean_jump_m`` and ``longest_jump_m`` between consecutive records of one day.
    """
    reading, customs, executor = split(options)
    check_table_path(output)
    check_outputs([output], [records, reading.get("towers")])
    lengths_m: dict[str, list[Floats]] = {name: [] for name in _SUMMARISED}

    def noted(piece: pa.Table) -> pa.Table:
        for name, pieces in lengths_m.items():
            pieces.append(piece[name].drop_null().to_numpy().astype(np.float32))
        return piece

    with executor:
        read = read_records(records, reading, executor)
        metadata = {"privacy": read.privacy.to_dict()}
        pieces = map(noted, people_table(read, customs, executor))
        held = None
        if output is None:
            held = with_metadata(pa.concat_tables(pieces), metadata)
        else:
            write_table(output, pieces, metadata)
    return Measured(
        held=held,
        output=None if output is None else str(output),
        reading=read.reading,
        privacy=read.privacy,
        lengths_m={name: np.concatenate(pieces) for name, pieces in lengths_m.items()},
    )
