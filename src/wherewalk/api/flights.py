"""``flights``: the flights and pauses in GPS traces, and a walk fitted to them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from wherewalk.api.result import TableResult
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import Privacy
from wherewalk.core.records import left_out_rows
from wherewalk.core.sections import Section
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import Quantity, metres, seconds
from wherewalk.formats.gps.fixes import Tally
from wherewalk.formats.gps.read import TraceReader
from wherewalk.formats.records.read import ReadOptions
from wherewalk.formats.tables.sources import Source, name_of
from wherewalk.formats.write.output import PathLike, check_outputs, is_table_path
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.walks.fit.fidelity import Fidelity, Observed
from wherewalk.walks.fit.likelihood import likeliest
from wherewalk.walks.fit.search import frame_of, searched
from wherewalk.walks.measure import statistics
from wherewalk.walks.measure.samples import ALONE, INTERVAL_S, Samples, check_size, cleaned, sampled
from wherewalk.walks.measure.steps import FlightRule, Steps, exact_steps
from wherewalk.walks.model.walk import Walk
from wherewalk.walks.study import Flights, Pauses, Study, sweep_section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHECKING_SEED = 2
"""The search uses seeds 0 and 1, so the fidelity shown is that of a walk that it has not seen."""


@dataclass(frozen=True, kw_only=True, repr=False)
class FlightsResult(TableResult):
    """What some traces are like. The table has a row for each flight and pause.

    ``study`` has the rest of the paper's statistics. ``model`` and ``fidelity`` are None unless a walk was
    fitted, and ``sweep`` unless it or a report was asked for.
    """

    name: str
    study: Study
    reading: Tally
    privacy: Privacy
    sweep: dict[str, statistics.Slopes | None] | None
    model: Walk | None
    fidelity: Fidelity | None
    written: dict[str, str]

    @property
    def traces(self) -> int:
        """How many unbroken traces there are."""
        return len(self.study.observed.samples)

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
        return self.study.observed.diffusion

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
            "reading": {
                "files": self.reading.files,
                "points": self.reading.points,
                "left_out": dict(+self.reading.left_out.counts),
                "notes": dict(self.reading.notes.counts),
                "tz": sorted(self.reading.zones),
            },
            "privacy": self.privacy.to_dict(),
            "written": self.written,
        }

    def sections(self) -> list[Section]:
        sections = [self._read(), self.study.overview(), *self.study.tail_sections()]
        if self.sweep:
            sections.append(sweep_section(self.sweep))
        if self.model and self.fidelity:
            sections += [*self.model.sections(), self.fidelity.section()]
        if self.written:
            rows = [(what.capitalize(), path) for what, path in self.written.items()]
            shows_places = self.privacy.level == "personal" and set(self.written) != {"model"}
            sections.append(Section("Wrote", rows, note=str(self.privacy) if shows_places else ""))
        return sections

    def _read(self) -> Section:
        tally = self.reading
        rows = [("Points", f"{tally.points:,}" + (f" in {tally.files:,} files" if tally.files > 1 else ""))]
        if tally.zones:
            rows.append(("Time zone", ", ".join(sorted(tally.zones))))
        rows += left_out_rows(+tally.left_out.counts, tally.left_out.examples)
        return Section(f"Read {self.name}", rows + [("Note", note) for note in tally.worded()])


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
    interval_s, gap_s = seconds(interval, "--interval"), None if gap is None else seconds(gap, "--gap")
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
        samples, tracks = _samples(reader, interval_s, gap_s, exact)
        observed = Observed(samples, rule, tail_from_m)
        waypoints = exact_steps(tracks, interval_s) if exact or (fit and reader.generated) else None
        study = Study(observed, pause_from_s, waypoints if exact else None)
        _refuse_degrees(study)
        model, fidelity = _fitted(study, waypoints, tracks, executor) if fit else (None, None)
        result = FlightsResult(
            name=name_of(traces),
            study=study,
            reading=reader.tally,
            privacy=reader.privacy,
            sweep=statistics.sweep(samples, executor, tail_from_m) if sweep or report is not None else None,
            model=model and replace(model, privacy=reader.privacy.summarised()),
            fidelity=fidelity,
            written=written,
        )
    if report is not None:
        from wherewalk.report.html.flights import write_report

        write_report(report, study, result._read(), result.privacy, result.sweep, result.model, fidelity)
    if steps is not None:
        write_table(steps, [result.table], result._metadata)
    if result.model and output is not None:
        result.model.save(output)
    return result


def _samples(
    reader: TraceReader, interval_s: float, gap_s: float | None, exact: bool
) -> tuple[Samples, list[Tracks]]:
    """The cleaned traces, and those of the inputs that were tracks."""
    parts, tracks, size, tally = [], [], 0, reader.tally
    for traces in reader:
        if isinstance(traces, Tracks):
            tracks.append(traces)
            parts.append(sampled(traces, tally, interval_s))
        elif exact:
            raise InputError("--exact needs tracks, whose waypoints are exact; leave it out for GPS fixes")
        else:
            parts.append(cleaned(traces, tally, interval_s, gap_s))
        check_size(size := size + len(parts[-1].x_m))
    if not size or (tally.left_out.counts[ALONE] > max(tally.points, 100)):
        causes = [tally.left_out.commonest()] if +tally.left_out.counts else []
        way_out = (
            ". If the fixes are far apart, raise --interval or --gap" if tally.left_out.counts[ALONE] else ""
        )
        raise InputError(
            f"{name_of(reader.source)} has too few fixes in unbroken traces: "
            f"{'; '.join(causes + tally.worded()) or 'it has no track points'}{way_out}"
        )
    return Samples.joined(parts), tracks


def _refuse_degrees(study: Study) -> None:
    samples = study.observed.samples
    still = not study.steps.flying.any() and np.isnan(samples.origins).all()
    if still and np.abs(samples.x_m).max() <= 180 and np.abs(samples.y_m).max() <= 90 and np.ptp(samples.x_m):
        raise InputError(
            "nobody moves, and x and y look like degrees; name them with --lon-column and --lat-column"
        )


def _fitted(
    study: Study, waypoints: Steps | None, tracks: Sequence[Tracks], executor: Executor
) -> tuple[Walk, Fidelity]:
    """By likelihood where the legs are known exactly and that gives a faithful walk, and else by search."""
    observed = study.observed

    def checked(model: Walk) -> tuple[Walk, Fidelity]:
        return model, Fidelity(real=observed, walked=observed.imitated(model, _CHECKING_SEED, size=4))

    if waypoints:
        frame = frame_of(observed.samples, waypoints)
        if len(areas := {one.frame.area_m for one in tracks}) == 1 and (area := areas.pop()):
            frame = replace(frame, width_m=area[2] - area[0], height_m=area[3] - area[1])
        model, fidelity = checked(likeliest(frame, waypoints, observed.samples.durations_s))
        if study.exact or fidelity.miss <= 1:
            return model, fidelity
    return checked(searched(observed, executor))
