"""`compare` with a table of flows as the real side."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wherewalk.api.od import zoner_of
from wherewalk.api.result import Result
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.sections import Section, flags
from wherewalk.formats.census.flows import by_purpose, holds_flows, own_zones, read_flows
from wherewalk.formats.census.people import PeopleReader
from wherewalk.formats.diaries.reader import DiaryReader
from wherewalk.formats.movement.source import Movement
from wherewalk.formats.tables.sources import Source, name_of
from wherewalk.formats.tables.table import TableOptions
from wherewalk.formats.write.output import PathLike
from wherewalk.report.text.flows import flows_sections
from wherewalk.trips.od import Zoner, commutes_of_diary, commutes_of_people
from wherewalk.validate.flows import FlowSet, ScoredFlows, scored
from wherewalk.validate.sets import NamedSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USED = (
    "zones",
    "zone_column",
    "zone_digits",
    "where",
    "encoding",
    "threads",
    "memory",
    "origin_column",
    "destination_column",
    "count_column",
)


@dataclass(frozen=True, kw_only=True, repr=False)
class FlowComparison(Result):
    """``comparison["people.parquet"].main.common_part`` is one set's score."""

    real: FlowSet
    layout: dict[str, str]
    synthetic: list[ScoredFlows]
    unused_options: list[str]
    report: str | None

    def __getitem__(self, name: str) -> ScoredFlows:
        return {one.name: one for one in self.synthetic}[name]

    def plot(self) -> "Figure":
        """Each pair of zones, real against synthetic."""
        from wherewalk.report.figures.flows import pairs_figure

        return pairs_figure(float(self.real.count.sum()), self.synthetic)

    def to_dict(self) -> dict[str, Any]:
        real = self.real
        about = {"name": real.name, "commuters": float(real.count.sum()), "zones": len(real.ids)}
        return {
            "real": about | {"layout": self.layout, "left_out": real.left_out},
            "synthetic": [one.to_dict() for one in self.synthetic],
            "unused_options": self.unused_options,
            "report": self.report,
        }

    def sections(self) -> list[Section]:
        wrote = [Section(f"Wrote {self.report}")] if self.report else []
        return flows_sections(self.real, self.layout, self.synthetic, self.unused_options) + wrote


def compare_flows(
    real: Source,
    sets: Sequence[NamedSource],
    options: Mapping[str, Any],
    executor: Executor,
    *,
    seed: int,
    report: PathLike | None,
    title: str | None,
) -> FlowComparison:
    """Score each set's commuters. ``options`` are those of `compare` that were given."""
    zones, digits, where = map(options.get, ("zones", "zone_digits", "where"))
    zoner = zoner_of(zones, options.get("zone_column"), digits, options.get("encoding"))
    layout = TableOptions.parse(options)
    real_flows, understood, public = _flows(real, layout, zoner, executor, where or ())
    synthetic: list[ScoredFlows] = []
    for one in sets:
        name = one.name or name_of(one.source)
        if _counts_trips(one.source) and not _counts_trips(real):
            raise InputError(
                f"{name} counts trips, and {name_of(real)} is taken for commuters; give the diary or the "
                "people that it was made from. To compare trips with trips, give both a purpose column"
            )
        name += f" ({len(synthetic) + 1})" if any(name == other.name for other in synthetic) else ""
        synthetic.append(
            scored(real_flows, replace(_commuters(one.source, zoner, executor), name=name), seed)
        )
    result = FlowComparison(
        real=real_flows,
        layout=understood,
        synthetic=synthetic,
        unused_options=flags(name for name in options if name not in _USED),
        report=None if report is None else os.fspath(report),
    )
    if report is not None:
        from wherewalk.report.html.flows import write_flows_page

        public = public and all(one.privacy.safe_to_share for one in sets)
        write_flows_page(report, title, result.plot(), result.sections()[:-1], public)
    return result


def _counts_trips(source: Source) -> bool:
    """Whether it is a matrix by purpose, as `od` makes of a diary."""
    return holds_flows(source, TableOptions()) and by_purpose(source)


def _flows(
    source: Source, layout: TableOptions, zoner: Zoner, executor: Executor, where: str | Sequence[str] = ()
) -> tuple[FlowSet, dict[str, str], bool]:
    """A table of flows, how it was understood, and whether it is known to be published."""
    zones = own_zones(source, layout)
    flows, losses = read_flows(source, zones, layout, executor, [where] if isinstance(where, str) else where)
    left_out = {f"rows {why}": float(count) for why, count in (+losses.rows.counts).items()}
    left_out |= {f"jobs {why}": count for why, count in losses.jobs.items()}
    merged = zoner.merged(zones.ids)
    found = FlowSet(
        zones.name, zoner.labels.names, merged[flows.home], merged[flows.work], flows.count, left_out
    )
    return found.compact(), flows.layout, flows.lodes


def _commuters(source: Source, zoner: Zoner, executor: Executor) -> FlowSet:
    if holds_flows(source, TableOptions()):
        return _flows(source, TableOptions(), zoner, executor)[0]
    movement = Movement.open(source, {}, executor)
    diary = DiaryReader.of(movement)
    if diary and diary.has("purpose"):
        matrix = commutes_of_diary(diary, zoner, executor)
    else:
        if (people := PeopleReader.of(movement)) is None:
            from wherewalk.api.measure import measure

            zoner.check_by_position(movement.name)
            found = measure(movement, threads=executor.threads, memory=executor.memory_bytes)
            people = PeopleReader(Movement.open(found.table, {}))
        matrix = commutes_of_people(people, zoner, executor)
    return FlowSet.of_table(movement.name, matrix.table, dict(matrix.left_out.counts))
