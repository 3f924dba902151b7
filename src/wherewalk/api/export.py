"""``export``: tracks, contacts and records in the formats of simulators, maps and call-record software."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from wherewalk.api.result import Result
from wherewalk.core.errors import InputError, one_of
from wherewalk.core.privacy import Privacy
from wherewalk.core.projection import Projection
from wherewalk.core.sections import Section
from wherewalk.core.tracks import ReferenceFrame, Tracks
from wherewalk.core.units import DAY_S, Quantity, seconds, show_duration, show_length
from wherewalk.formats.exports import bonnmotion, cdr, geojson, ns2, one
from wherewalk.formats.exports.text import described, export_folder, write_numbering
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs, is_folder_path, whole_file
from wherewalk.formats.write.tables import SIDECAR
from wherewalk.network.routing.traffic import Traffic
from wherewalk.network.source import NetworkSource, Provenance, SourceOptions
from wherewalk.report.text.network import closing_rows, input_sections

_TAKES = {
    "ns2": ("tracks", "records"),
    "one": ("tracks", "contacts", "records"),
    "bonnmotion": ("tracks", "records"),
    "geojson": ("tracks", "records"),
    "bandicoot": ("records",),
    "flowkit": ("records",),
}
_LATEST_START_S = 366 * DAY_S


@dataclass(frozen=True, kw_only=True, repr=False)
class ExportResult(Result):
    """What was written. ``shift`` holds what was added to ``t_s``, ``x_m`` and ``y_m``, if anything."""

    to: str
    output: str
    files: list[str]
    nodes: int
    shift: dict[str, float]
    notes: dict[str, str]
    privacy: Privacy
    provenance: Provenance

    def to_dict(self) -> dict[str, Any]:
        about = {name: getattr(self, name) for name in ("to", "output", "files", "nodes", "shift", "notes")}
        return about | {"privacy": self.privacy.to_dict()} | self.provenance.to_dict()

    def sections(self) -> list[Section]:
        more = f" and {len(self.files) - 7:,} more" * (len(self.files) > 7)
        rows = [
            ("Format", self.to),
            ("Nodes", f"{self.nodes:,}"),
            ("Files", ", ".join(self.files[:7]) + more),
        ]
        if self.shift:
            rows.append(("Shifted", ", ".join(f"{name} by {by:+.12g}" for name, by in self.shift.items())))
        rows += [*self.notes.items(), *closing_rows(self.provenance, self.privacy)]
        return [*input_sections(self.provenance), Section(f"Wrote {self.output}", rows)]


def export(
    source: Source,
    output: PathLike,
    *,
    to: str,
    step: Quantity | None = None,
    messages: int | Source | None = None,
    seed: int | None = None,
    origin: str | Sequence[float] | None = None,
    **options: Unpack[SourceOptions],
) -> ExportResult:
    """Write ``source`` for another program. ``ns2`` and ``geojson`` are a file; the others are a folder.

    For The ONE, ``step`` is the sampling interval, and ``messages`` a table or a number to draw.
    ``origin`` is the longitude and latitude at which to put the point 0, 0 of data that is in metres.
    """
    one_of(to, "--to", _TAKES)
    if to in ("ns2", "geojson") and is_folder_path(output):
        raise InputError(f"--to {to} writes one file; name it, not the folder {output}")
    beside = [f"{output}.nodes.csv", f"{output}{SIDECAR}"] if to == "ns2" else []
    check_outputs([output, *beside], [source, messages, options.get("towers")])
    traffic = None if messages is None else Traffic.parse(messages, seed=seed)
    step_s = None if step is None else seconds(step, "--step")
    if step_s is not None and step_s < 1e-3:
        raise InputError(f"--step is {step}; give a millisecond or more")
    opened = NetworkSource(source, options)
    if opened.kind not in _TAKES[to]:
        raise InputError(f"--to {to} needs {' or '.join(_TAKES[to])}, and {opened.name} holds {opened.kind}")
    job = _Job(opened, output, to)
    given = {"step": step, "messages": messages, "seed": seed, "origin": origin}
    with opened.executor:
        if to == "one":
            used = job.write_one(step_s, traffic, by_cell=bool(options.get("cell") or options.get("max_age")))
        elif to in ("ns2", "bonnmotion"):
            used = job.write_ns2(*beside) if to == "ns2" else job.write_bonnmotion()
        else:
            used = job.write_geojson(origin) if to == "geojson" else job.write_calls(origin)
    return ExportResult(
        to=to,
        output=str(output),
        files=job.about.get("files") or [Path(path).name for path in (output, *beside)],
        nodes=job.about["nodes"],
        shift=job.shift,
        notes=job.notes,
        privacy=Privacy(**job.about["privacy"]),
        provenance=opened.provenance(
            job.settings, [name for name, value in given.items() if value is not None and name not in used]
        ),
    )


@dataclass
class _Job:
    """One export. Each ``write_`` method returns the names of the options that it had a use for."""

    source: NetworkSource
    output: PathLike
    to: str
    about: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    shift: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def write_ns2(self, numbering: str, sidecar: str) -> list[str]:
        tracks = self._shifted(self.source.tracks)
        with whole_file(numbering) as ids, whole_file(sidecar) as about, whole_file(self.output) as draft:
            ns2.write_ns2(draft, tracks)
            write_numbering(ids, tracks.nodes)
            about.write_text(described(self._describe(tracks.frame, len(tracks.nodes))), encoding="utf-8")
        return []

    def write_bonnmotion(self) -> list[str]:
        tracks = self._shifted(self.source.tracks, from_corner=True)
        with export_folder(
            self.output, self._describe(self.source.tracks.frame, len(tracks.nodes))
        ) as folder:
            bonnmotion.write_bonnmotion(folder, tracks)
            write_numbering(folder / "nodes.csv", tracks.nodes)
        return []

    def write_one(self, step_s: float | None, traffic: Traffic | None, by_cell: bool) -> list[str]:
        source, final, messages = self.source, Path(self.output).resolve(), None
        moves = source.kind == "tracks" or (source.kind == "records" and not by_cell)
        if moves:
            tracks = self._shifted(source.tracks)
            self.settings["step_s"] = step_s = one.sampling_step(tracks, step_s)
        # The ONE keeps a node standing at both ends of its track, so its contacts are those of held tracks.
        contacts = source.within_range(hold=True) if moves else source.contacts()
        later_s = self._time_shift(contacts.span_s[0])
        if traffic:
            listed, self.settings["seed"] = traffic.over(contacts), traffic.seed
            messages = replace(listed.messages, created_s=listed.messages.created_s + later_s)
            if listed.unknown_node is not None or messages.created_s.min() < 0:
                raise InputError(
                    "The ONE cannot create a message before the run, or for a node that it lacks"
                )
        first_s, last_s = (edge_s + later_s for edge_s in contacts.span_s)
        contacts = replace(
            contacts,
            start_s=contacts.start_s + later_s,
            end_s=contacts.end_s + later_s,
            span_s=(first_s, last_s),
        )
        with export_folder(self.output, self._describe(contacts.frame, len(contacts.nodes))) as folder:
            one.write_events(folder, final, contacts, messages)
            write_numbering(folder / "nodes.csv", contacts.nodes)
            self.notes["Contacts"] = f"{len(contacts.a):,}, {source.rule}"
            if moves and step_s:
                error_m = one.write_movement(folder, final, tracks, step_s, source.range_m, bool(traffic))
                self.notes["Sampled"] = (
                    f"every {show_duration(step_s)}, which strays up to {show_length(error_m)}"
                )
        self.notes["Run with"] = f"./one.sh -b 1 {final / ('movement' if moves else 'contacts')}_settings.txt"
        return ["messages", *["step"] * moves, *["seed"] * bool(traffic and traffic.count)]

    def write_geojson(self, origin: str | Sequence[float] | None) -> list[str]:
        with whole_file(self.output) as draft:
            if self.source.kind == "tracks":
                tracks = self.source.tracks
                projection = self._on_globe(tracks.frame.projection, origin)
                geojson.write_tracks(
                    draft, tracks, projection, self._describe(tracks.frame, len(tracks.nodes))
                )
            else:
                seen = self.source.observations
                projection = self._on_globe(seen.projection, origin)
                seen = seen.in_own_metres()
                geojson.write_records(draft, seen, projection, self._describe(seen.frame, len(seen.nodes)))
        return ["origin"] * ("origin" in self.settings)

    def write_calls(self, origin: str | Sequence[float] | None) -> list[str]:
        seen, write = (
            self.source.observations,
            cdr.write_bandicoot if self.to == "bandicoot" else cdr.write_flowkit,
        )
        projection = self._on_globe(seen.projection, origin)
        self.notes["Placeholders"] = f"every record is an outgoing call of 60 s to {cdr.PARTNER!r}"
        with export_folder(self.output, self._describe(seen.frame, len(seen.nodes))) as folder:
            write(folder, self.source.records, seen.in_own_metres(), projection)
        return ["origin"] * ("origin" in self.settings)

    def _describe(self, frame: ReferenceFrame, nodes: int) -> dict[str, Any]:
        self.about |= {"format": self.to, "nodes": nodes, "shift": self.shift} | frame.to_dict()
        self.about |= self.source.settings | self.settings | {"privacy_note": str(frame.privacy)}
        return self.about

    def _time_shift(self, first_s: float) -> float:
        """A simulator's clock starts at 0, so times before that, or since 1970, are moved there."""
        if not 0 <= first_s <= _LATEST_START_S:
            self.shift["t_s"] = -first_s
        return self.shift.get("t_s", 0.0)

    def _shifted(self, tracks: Tracks, from_corner: bool = False) -> Tracks:
        for name, least_m in zip(("x_m", "y_m"), tracks.box_m, strict=False):
            if from_corner and least_m < 0:
                self.shift[name] = float(-math.floor(least_m))
        self._time_shift(tracks.span_s[0])
        moved: dict[str, Any] = {name: getattr(tracks, name) + by for name, by in self.shift.items()}
        return replace(tracks, **moved)

    def _on_globe(self, projection: Projection | None, origin: str | Sequence[float] | None) -> Projection:
        if projection is not None and not projection.planar:
            return projection
        if origin is None:
            raise InputError(
                f"--to {self.to} needs degrees, and {self.source.name} is in metres; say where on Earth its "
                "point 0, 0 lies with --origin=LON,LAT"
            )
        try:
            lon, lat = map(float, origin.split(",") if isinstance(origin, str) else origin)
        except (ValueError, TypeError):
            lon = lat = np.nan
        if not (abs(lon) <= 180 and abs(lat) < 90):
            raise InputError(
                f"--origin is {origin!r}; give longitude,latitude, such as --origin=-78.67,35.78"
            )
        self.settings["origin"] = [lon, lat]
        return Projection(lon, lat)
