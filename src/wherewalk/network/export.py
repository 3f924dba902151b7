"""The registry of exporters: what each format takes, and how it gets from a source to its writer."""

import math
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from wherewalk.core.contacts import Contacts, Messages, reserve_contacts
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.observations import Observations
from wherewalk.core.projection import Projection, parse_point
from wherewalk.core.tracks import ReferenceFrame, Tracks
from wherewalk.core.units import DAY_S, show_duration, show_length
from wherewalk.formats.diaries.diary import LONGEST_WALK_M, Diary
from wherewalk.formats.diaries.whole import read_diary
from wherewalk.formats.exports import bonnmotion, cdr, geojson, ns2, one, plans
from wherewalk.formats.exports.text import described, export_folder, own_export, write_numbering
from wherewalk.formats.movement.kinds import TableKind
from wherewalk.formats.write.output import (
    PathLike,
    check_file,
    check_files,
    check_folder,
    check_paths,
    is_folder_path,
    whole_file,
)
from wherewalk.formats.write.ownership import GEOJSON, NUMBERING, SIDECAR, fingerprint, is_personal, unedited
from wherewalk.network.routing.traffic import Traffic
from wherewalk.network.source import NetworkSource

_LATEST_START_S = 366 * DAY_S
_ROW_BYTES = 40
_TEXT_ROW_BYTES = 300


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for. ``by_cell`` is whether they gave a rule for contacts in cells."""

    source: NetworkSource
    output: PathLike
    to: str
    step_s: float | None
    traffic: Traffic | None
    origin: str | Sequence[float] | None
    by_cell: bool
    antenna_spacing_m: float
    database_tz: str


@dataclass
class Exported:
    """What an exporter did. ``shift`` was added to the columns that it names; ``used`` lists options."""

    frame: ReferenceFrame
    nodes: int
    shift: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    extent: dict[str, Any] = field(default_factory=dict)
    """When the run and its nodes begin and end, which a simulator's files do not say."""

    def metadata(self, request: Request) -> dict[str, Any]:
        """What to save with the output."""
        about = {"format": request.to, "nodes": self.nodes, "shift": self.shift} | self.frame.to_dict()
        return (
            about
            | self.extent
            | request.source.settings
            | self.settings
            | {"privacy_note": str(self.frame.privacy)}
        )


@dataclass(frozen=True)
class Exporter:
    """One format. It writes a file for each of ``endings``, added to the output's name, or else a folder."""

    write: Callable[[Request], Exported]
    takes: tuple[TableKind, ...]
    endings: tuple[str, ...] = ()
    has_antennas: bool = False

    def files(self, output: PathLike) -> list[str]:
        """The paths that it writes, unless it writes a folder."""
        return [f"{output}{ending}" for ending in self.endings]

    def check(self, output: PathLike, inputs: Iterable[object]) -> None:
        """Refuse, before the work starts, an output that cannot or must not be written."""
        if self.endings and is_folder_path(output):
            raise InputError(f"this format is one file; name it, not the folder {output}")
        check_paths(self.files(output) or [output], inputs)
        if not self.endings:
            check_folder(output, own_export)
        elif SIDECAR in self.endings:
            check_files(self.files(output), unedited(Path(f"{output}{SIDECAR}")))
        else:
            check_file(output, GEOJSON)


def _ns2(request: Request) -> Exported:
    tracks, done = _shifted(request.source.tracks)
    about = done.metadata(request)
    name = Path(request.output).name
    with (
        whole_file(f"{request.output}{SIDECAR}", private=is_personal(about)) as sidecar,
        whole_file(f"{request.output}{NUMBERING}", private=is_personal(about)) as numbering,
        whole_file(request.output, private=is_personal(about)) as movement,
    ):
        ns2.write_ns2(movement, tracks)
        write_numbering(numbering, tracks.nodes)
        about["fingerprints"] = {name: fingerprint(movement), f"{name}{NUMBERING}": fingerprint(numbering)}
        sidecar.write_text(described(about), encoding="utf-8")
    return done


def _bonnmotion(request: Request) -> Exported:
    tracks, done = _shifted(request.source.tracks, from_corner=True)
    with export_folder(request.output, done.metadata(request)) as folder:
        bonnmotion.write_bonnmotion(folder, tracks)
        write_numbering(folder / "nodes.csv", tracks.nodes)
    return done


def _one(request: Request) -> Exported:
    source = request.source
    moves = source.kind == "tracks" or (source.kind == "records" and not request.by_cell)
    if moves:
        tracks, done = _shifted(source.tracks)
        done.settings["step_s"] = step_s = one.sampling_step(tracks, request.step_s)
        done.used.add("step")
        # The ONE keeps a node standing at both ends of its track, so its contacts are those of held tracks.
        contacts = source.within_range(hold=True)
    else:
        contacts = source.contacts()
        done = Exported(contacts.frame, len(contacts.nodes), _time_shift(contacts.span_s[0]))
        done.extent = {"span_s": contacts.span_s, "open_end": contacts.open_end}
    reserve_contacts(len(contacts.a), source.executor, "use a shorter run", one.CONTACT_BYTES)
    messages = _messages(request.traffic, contacts, done, source.executor) if request.traffic else None
    later_s = done.shift.get("t_s", 0.0)
    contacts = replace(
        contacts,
        start_s=contacts.start_s + later_s,
        end_s=contacts.end_s + later_s,
        span_s=(contacts.span_s[0] + later_s, contacts.span_s[1] + later_s),
    )
    done.settings["ttl_s"] = one.shared_ttl_s(messages, contacts.span_s[1])
    final = Path(request.output).resolve()
    done.notes["Contacts"] = f"{len(contacts.a):,}, {source.rule}"
    with export_folder(request.output, done.metadata(request)) as folder:
        one.write_events(folder, final, contacts, messages)
        write_numbering(folder / "nodes.csv", contacts.nodes)
        if moves:
            error_m = one.write_movement(folder, final, tracks, step_s, source.range_m, messages)
            strays = f"which strays up to {show_length(error_m)}"
            done.notes["Sampled"] = f"every {show_duration(step_s)}, {strays}"
    done.notes["Run with"] = f"./one.sh -b 1 {final / ('movement' if moves else 'contacts')}_settings.txt"
    return done


def _messages(traffic: Traffic, contacts: Contacts, done: Exported, executor: Executor) -> Messages:
    """The messages on the simulator's clock."""
    listed = traffic.over(contacts, executor)
    later_s = done.shift.get("t_s", 0.0)
    messages = listed.messages
    messages = replace(
        messages, created_s=messages.created_s + later_s, expires_s=messages.expires_s + later_s
    )
    if listed.unknown_node is not None or messages.created_s.min() < 0:
        raise InputError("The ONE cannot create a message before the run, or for a node that it lacks")
    done.settings["seed"] = traffic.seed if traffic.count else None
    done.used |= {"messages", "seed"} if traffic.count else {"messages"}
    return messages


def _geojson(request: Request) -> Exported:
    source = request.source
    data = source.tracks if source.kind == "tracks" else source.observations.in_own_metres()
    projection, done = _on_globe(request, data)
    _reserve(request, data, held_whole=isinstance(data, Tracks))
    about = done.metadata(request)
    with whole_file(request.output, GEOJSON, private=is_personal(about)) as draft:
        if isinstance(data, Tracks):
            geojson.write_tracks(draft, data, projection, about)
        else:
            geojson.write_records(draft, data, projection, about)
    return done


def _bandicoot(request: Request) -> Exported:
    seen, antennas, done = _calls(request, held_whole=True)
    with export_folder(request.output, done.metadata(request)) as folder:
        cdr.write_bandicoot(folder, seen, antennas, request.source.records.clock)
    return done


def _flowkit(request: Request) -> Exported:
    seen, antennas, done = _calls(request, held_whole=False)
    done.settings["database_tz"] = request.database_tz
    done.used.add("database_tz")
    done.notes["Days"] = f"those of a FlowDB on {request.database_tz} (see --database-tz)"
    with export_folder(request.output, done.metadata(request)) as folder:
        cdr.write_flowkit(folder, seen, antennas, request.database_tz)
    return done


def _calls(request: Request, held_whole: bool) -> tuple[Observations, cdr.Antennas, Exported]:
    seen = request.source.observations.in_own_metres()
    _reserve(request, seen, held_whole)
    towers = request.source.records.towers
    projection, done = _on_globe(request, seen)
    if towers is not None and seen.tower is not None:
        antennas = cdr.Antennas.of_towers(towers.ids, seen, seen.tower, projection)
        done.notes["Antennas"] = f"{len(antennas.ids):,} towers"
    else:
        antennas = cdr.Antennas.on_grid(request.antenna_spacing_m, seen, projection)
        done.notes["Antennas"] = (
            f"{len(antennas.ids):,}, on a grid of {show_length(request.antenna_spacing_m)}"
        )
        done.settings["antenna_spacing_m"] = request.antenna_spacing_m
        done.used.add("antenna_spacing")
    done.notes["Placeholders"] = f"every record is an outgoing call of 60 s to {cdr.PARTNER!r}"
    return seen, antennas, done


def _plans(request: Request) -> Exported:
    """For SUMO or MATSim, whose clock starts at the first date's midnight."""
    reader = request.source.diary()
    diary = read_diary(reader, request.source.executor)
    done = Exported(diary.frame, len(diary.nodes))
    if midnight_s := reader.midnight_s(reader.days[0]):
        done.shift["t_s"] = -midnight_s
    planned = plans.Plans.of(diary, -midnight_s)
    legs = planned.moves if request.to == "sumo" else ~planned.first
    done.notes["Legs"] = f"{np.count_nonzero(legs):,}"
    if guessed := np.count_nonzero(legs & planned.guessed):
        done.notes["With no mode"] = (
            f"{guessed:,}, taken for walks up to {show_length(LONGEST_WALK_M)} and drives beyond"
        )
    name, private = Path(request.output).name, diary.frame.privacy.level == "personal"
    with (
        whole_file(f"{request.output}{SIDECAR}", private=private) as sidecar,
        whole_file(request.output, private=private) as draft,
    ):
        zipped, projection = name.endswith(".gz"), diary.frame.projection
        assert projection is not None
        if request.to == "sumo":
            if projection.planar:
                planned = replace(
                    planned, points_m=np.column_stack(projection.from_metres(*planned.points_m.T))
                )
                projection, done = _on_globe(request, diary)[0], replace(done, used={"origin"})
            plans.write_sumo(draft, planned, projection, zipped)
            done.notes["Build with"] = (
                f"netconvert --osm-files city.osm -o city.net.xml {plans.NETCONVERT_OPTIONS}"
            )
            done.notes["Run with"] = f"sumo -n city.net.xml -r {shlex.quote(name)} {plans.SUMO_OPTIONS}"
        else:
            done.notes["Positions"] = (
                plans.write_matsim(draft, planned, projection, zipped) or "the diary's metres"
            )
        about = done.metadata(request) | {"fingerprints": {name: fingerprint(draft)}}
        sidecar.write_text(described(about), encoding="utf-8")
    return done


EXPORTERS = {
    "ns2": Exporter(_ns2, ("tracks", "records"), endings=("", NUMBERING, SIDECAR)),
    "one": Exporter(_one, ("tracks", "contacts", "records")),
    "bonnmotion": Exporter(_bonnmotion, ("tracks", "records")),
    "geojson": Exporter(_geojson, ("tracks", "records"), endings=("",)),
    "bandicoot": Exporter(_bandicoot, ("records",), has_antennas=True),
    "flowkit": Exporter(_flowkit, ("records",), has_antennas=True),
    "sumo": Exporter(_plans, ("tracks", "records"), endings=("", SIDECAR)),
    "matsim": Exporter(_plans, ("tracks", "records"), endings=("", SIDECAR)),
}


def _reserve(request: Request, data: Tracks | Observations, held_whole: bool) -> None:
    """Claim memory for the rows in degrees, and for the text of a node whose rows are ``held_whole``."""
    text_rows = int(np.diff(data.starts).max()) if held_whole else 0
    needed_bytes = len(data.t_s) * _ROW_BYTES + text_rows * _TEXT_ROW_BYTES
    request.source.executor.reserve(needed_bytes, f"{len(data.t_s):,} exported rows", "export a part")


def _time_shift(first_s: float) -> dict[str, float]:
    """A simulator's clock starts at 0, so times before that, or since 1970, are moved there."""
    return {} if 0 <= first_s <= _LATEST_START_S else {"t_s": -first_s}


def _shifted(tracks: Tracks, from_corner: bool = False) -> tuple[Tracks, Exported]:
    west_m, south_m, _, _ = tracks.box_m
    corner = {"x_m": west_m, "y_m": south_m} if from_corner else {}
    shift = {name: float(-math.floor(min_m)) for name, min_m in corner.items() if min_m < 0}
    shift |= _time_shift(tracks.span_s[0])
    moved: dict[str, Any] = {name: getattr(tracks, name) + by for name, by in shift.items()}
    spans_s = [[str(node), span_s] for node, span_s in tracks.partial_spans_s().items()]
    extent = {"span_s": tracks.span_s, "spans_s": spans_s}
    return replace(tracks, **moved), Exported(tracks.frame, len(tracks.nodes), shift, extent=extent)


def _on_globe(request: Request, data: Tracks | Observations | Diary) -> tuple[Projection, Exported]:
    """What turns the data's metres into degrees: its own projection, or else the user's origin."""
    done = Exported(data.frame, len(data.nodes))
    if data.frame.projection is not None and not data.frame.projection.planar:
        return data.frame.projection, done
    if request.origin is None:
        raise InputError(
            f"--to {request.to} needs degrees, and {request.source.name} is in metres; say where on Earth "
            "its point 0, 0 lies with --origin=LON,LAT"
        )
    lon, lat = parse_point(request.origin, "--origin", "LON,LAT")
    done.settings["origin"] = [lon, lat]
    done.used.add("origin")
    return Projection(lon, lat), done
