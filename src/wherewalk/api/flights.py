"""``flights``: the flights and pauses in GPS traces, and a walk fitted to them."""

import os
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from wherewalk.api.result import TableResult
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import Privacy
from wherewalk.core.sections import Section
from wherewalk.core.units import Quantity, metres, seconds
from wherewalk.formats.gps.fixes import TraceReading
from wherewalk.formats.gps.read import TraceReader
from wherewalk.formats.records.read import ReadOptions
from wherewalk.formats.tables.sources import Source, name_of
from wherewalk.formats.write.output import PathLike, check_outputs, is_table_path
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.report.text import flights as text
from wherewalk.report.text.walk import walk_section
from wherewalk.walks.fit.fidelity import Fidelity
from wherewalk.walks.fit.pipeline import fit_walk
from wherewalk.walks.measure import statistics
from wherewalk.walks.measure.load import load_traces
from wherewalk.walks.measure.samples import INTERVAL_S
from wherewalk.walks.measure.steps import FlightRule, exact_steps
from wherewalk.walks.measure.study import CutTraces, Flights, Pauses, Study
from wherewalk.walks.model.walk import Walk

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class FlightsResult(TableResult):
    """What some traces are like. The table has a row for each flight and pause.

    ``study`` has the rest of the paper's statistics. ``model`` and ``fidelity`` are None unless a walk was
    fitted, and ``sweep`` unless it or a report was asked for.
    """

    name: str
    study: Study
    reading: TraceReading
    privacy: Privacy
    sweep: dict[str, statistics.Slopes | None] | None
    model: Walk | None
    fidelity: Fidelity | None
    written: dict[str, str]

    @property
    def traces(self) -> int:
        """How many unbroken traces there are."""
        return len(self.study.traces.samples)

    @property
    def flights(self) -> Flights:
        """Their ``count``, ``values`` in metres, ``alpha`` and ``tail``."""
        return self.study.flights

    @property
    def pauses(self) -> Pauses:
        """Their ``count``, ``values`` in seconds, ``beta`` and ``tail``."""
        return self.study.pauses

    @property
    def msd(self) -> statistics.Diffusion:
        """The mean squared displacement, with ``gamma_short`` and ``gamma_long``."""
        return self.study.traces.diffusion

    @cached_property
    def table(self) -> pa.Table:
        """Each flight and pause: its trace, source, kind, start, duration, length, turn and position."""
        return with_metadata(self.study.table(), self._metadata)

    @property
    def _metadata(self) -> dict[str, Any]:
        return {"privacy": self.privacy.to_dict(), "rule": self.study.settings}

    def plot(self) -> "Figure":
        """The tails of flights and pauses and the displacement, beside the fitted walk's if there is one."""
        from wherewalk.report.figures.flights import summary

        return summary(self.study, self.fidelity)

    def to_dict(self) -> dict[str, Any]:
        sweep = {name: cell and asdict(cell) for name, cell in (self.sweep or {}).items()}
        return self.study.to_dict() | {
            "sweep": sweep or None,
            "model": self.model and self.model.to_dict(),
            "fidelity": self.fidelity and self.fidelity.to_dict(),
            "reading": self.reading.to_dict(),
            "privacy": self.privacy.to_dict(),
            "written": self.written,
        }

    def sections(self) -> list[Section]:
        sections = [
            text.reading_section(self.name, self.reading),
            text.overview_section(self.study),
            *text.tail_sections(self.study),
        ]
        if self.sweep:
            sections.append(text.sweep_section(self.sweep))
        if self.model and self.fidelity:
            sections += [walk_section(self.model), text.fidelity_section(self.fidelity)]
        if self.written:
            rows = [(what.capitalize(), path) for what, path in self.written.items()]
            shows_places = self.privacy.level == "personal" and set(self.written) != {"model"}
            sections.append(Section("Wrote", rows, note=str(self.privacy) if shows_places else ""))
        return sections


def flights(
    traces: Source,
    output: PathLike | None = None,
    *,
    pause_radius: Quantity = 5,
    width: Quantity = 5,
    angle: float = 30,
    interval: Quantity = INTERVAL_S,
    gap: Quantity | None = None,
    tail_from: Quantity = statistics.TAIL_FROM_M,
    pause_tail_from: Quantity | None = None,
    exact: bool = False,
    sweep: bool = False,
    fit: bool = False,
    steps: PathLike | None = None,
    report: PathLike | None = None,
    threads: int | None = None,
    **reading: Unpack[ReadOptions],
) -> FlightsResult:
    """Cut traces into flights and pauses and measure them, as Rhee et al. 2008 do in sections III and IV.

    ``traces`` are GPX, GeoLife or CRAWDAD files, tables of fixes, tracks, or folders of these. ``angle`` 0 is
    the rectangular model and 180 the pause-based one. With ``output``, or ``fit`` to keep it in memory, a
    walk is fitted to the traces. ``steps`` saves the table of flights and pauses, and ``report`` a page.
    """
    rule = FlightRule(
        pause_radius_m=metres(pause_radius, "--pause-radius"),
        width_m=metres(width, "--width"),
        angle_deg=angle,
    )
    interval_s = seconds(interval, "--interval")
    gap_s = None if gap is None else seconds(gap, "--gap")
    if not 0.1 <= interval_s <= 86_400:
        raise InputError(f"--interval is {interval}; give a time from 0.1s to 24h")
    tail_from_m = metres(tail_from, "--tail-from")
    pause_from_s = (
        2 * interval_s if pause_tail_from is None else seconds(pause_tail_from, "--pause-tail-from")
    )
    if output is not None and is_table_path(output):
        raise InputError("-o names the walk model, such as walk.ww; save the table of flights with --steps")
    check_table_path(steps)
    outputs = {"model": output, "steps": steps, "report": report}
    written = {what: os.fspath(path) for what, path in outputs.items() if path is not None}
    fit = fit or output is not None

    with Executor(threads) as executor:
        reader = TraceReader(traces, reading, executor)
        check_outputs(outputs.values(), [traces, reader.files, reading.get("towers")])
        samples, tracks = load_traces(reader, interval_s, gap_s, exact)
        waypoints = exact_steps(tracks, interval_s) if exact else None
        study = Study(CutTraces(samples, rule, tail_from_m), pause_from_s, waypoints)
        model = fidelity = None
        if fit:
            model, fidelity = fit_walk(study, tracks if exact or reader.generated else [], executor)
        result = FlightsResult(
            name=name_of(traces),
            study=study,
            reading=reader.reading,
            privacy=reader.privacy,
            sweep=statistics.sweep(samples, executor, tail_from_m) if sweep or report is not None else None,
            model=model and replace(model, privacy=reader.privacy.summarised()),
            fidelity=fidelity,
            written=written,
        )
    if report is not None:
        from wherewalk.report.html.flights import write_report

        read = text.reading_section(result.name, result.reading)
        write_report(report, study, read, result.privacy, result.sweep, result.model, fidelity)
    if steps is not None:
        write_table(steps, [result.table], result._metadata)
    if result.model and output is not None:
        result.model.save(output)
    return result
