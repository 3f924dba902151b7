"""What ``contacts``, ``route`` and ``export`` start from: tracks, contacts or records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from wherewalk.core.contacts import Contacts
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.observations import Observations
from wherewalk.core.privacy import Privacy
from wherewalk.core.records import Records, left_out_rows
from wherewalk.core.sections import Section
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import Quantity, metres, metres_per_second, seconds, show_duration, show_length
from wherewalk.formats.records.read import ReadOptions, read_records
from wherewalk.formats.tables.sources import Source, name_of
from wherewalk.formats.tables.values import LeftOut
from wherewalk.formats.traces.contacts import read_contacts
from wherewalk.formats.traces.tracks import Kind, kind_of, read_tracks
from wherewalk.network.contacts.cells import Cell, Occupancy
from wherewalk.network.contacts.proximity import contacts_within

DEFAULT_RANGE = "250m"


class RunOptions(ReadOptions, total=False):
    """How to read records, and the threads and the memory to do it with."""

    threads: int | None
    memory: Quantity | None


class SourceOptions(RunOptions, total=False):
    """When two nodes are in contact.

    Tracks: within ``range``; with ``hold``, also before their first and after their last waypoint.
    Records: in one ``cell``, by a record younger than ``max_age``; or with ``range``, once made into tracks.
    Contact traces: ``slot`` is the length of a time slot, and ``columns`` says what each column holds.
    """

    range: Quantity | None
    hold: bool | None
    cell: Quantity | None
    max_age: Quantity | None
    slot: Quantity | None
    columns: str | Sequence[str] | None


@dataclass(frozen=True)
class Account:
    """What was read and by which rule, to show and to save with the output."""

    facts: dict[str, Any]
    settings: dict[str, Any]
    sections: list[Section]
    rule: str
    unused: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The keys that every result has in JSON."""
        return {"input": self.facts, "settings": self.settings, "unused_options": self.unused}

    def closing_rows(self, privacy: Privacy) -> list[tuple[str, str]]:
        """The rows that end a result's summary."""
        unused = [("Not used", f"{', '.join(self.unused)}: no effect here")] if self.unused else []
        return [*unused, ("Privacy", str(privacy))]


class NetworkSource:
    """One input, read when it is first needed. Use it in a ``with source.work`` block."""

    def __init__(self, source: Source, options: SourceOptions, kind: Kind | None = None) -> None:
        if unknown := set(options) - set(SourceOptions.__annotations__):
            raise TypeError(f"unknown option {min(unknown)!r}")
        self._source = source
        self._left = {
            k: v for k, v in cast("dict[str, Any]", options).items() if v is not None and v is not False
        }
        self.work = Executor(self._left.pop("threads", None), self._left.pop("memory", None))
        named = any(name.endswith("_column") for name in self._left)
        self.kind: Kind = kind or ("contacts" if "columns" in self._left else kind_of(source, named))
        self.name = name_of(source)
        self.rule = "as in the trace"
        self.settings: dict[str, Any] = {}
        self._facts: dict[str, Any] = {"name": self.name, "kind": self.kind}
        self._sections: list[Section] = []

    def account(self, *unused: str) -> Account:
        """Call this last: options that nothing has asked for by then are reported as not used."""
        names = [f"--{name.replace('_', '-')}" for name in (*self._left, *unused)]
        return Account(self._facts, self.settings, self._sections, self.rule, names)

    @cached_property
    def records(self) -> Records:
        """The records, if that is the kind."""
        options = {name: self._left.pop(name) for name in ReadOptions.__annotations__ if name in self._left}
        records = read_records(self._source, cast(ReadOptions, options), self.work)
        self._facts |= records.reading.to_dict()
        self._sections.append(records.reading.section())
        return records

    @cached_property
    def observations(self) -> Observations:
        """All the records at once."""
        return Observations.of(self.records)

    @cached_property
    def tracks(self) -> Tracks:
        """The tracks; records are made into tracks as `tracks` does by default."""
        if self.kind == "records":
            from wherewalk.trips.journeys import TOWN_SPEED, journeys

            speed_m_s = metres_per_second(TOWN_SPEED, "--max-speed")
            tracks, legs = journeys(self.observations, self.records.clock, speed_m_s)
            self._facts |= legs.to_dict()
            self._sections.append(Section("Made into tracks", legs.rows(speed_m_s)))
            return tracks
        tracks, left_out = read_tracks(self._source)
        first_s, last_s = tracks.span_s
        counts = np.diff(tracks.starts)
        begin_s, end_s = tracks.t_s[tracks.starts[:-1]], tracks.t_s[tracks.starts[1:] - 1]
        partial = int(np.count_nonzero((counts > 1) & ((begin_s > first_s) | (end_s < last_s))))
        rows = [("Nodes", f"{len(tracks.nodes):,}"), ("Waypoints", f"{len(tracks.t_s):,}")]
        rows += [("Part of the run", f"{partial:,} nodes start late or end early (see --hold)")] * bool(
            partial
        )
        self._read(
            {"nodes": len(tracks.nodes), "rows": len(tracks.t_s), "partial_nodes": partial}, rows, left_out
        )
        return tracks

    @cached_property
    def range_m(self) -> float:
        """The radio range."""
        given = self._left.pop("range", DEFAULT_RANGE)
        self.settings["range_m"] = range_m = metres(given, "--range")
        if not 1e-3 <= range_m <= 1e8:
            raise InputError(f"--range is {given}; give from a millimetre to 100000km")
        return range_m

    def within_range(self, hold: bool = False) -> Contacts:
        """The contacts of the tracks."""
        self.rule = f"within {show_length(self.range_m)}"
        self.settings["hold"] = hold = bool(self._left.pop("hold", hold))
        return contacts_within(self.tracks.held() if hold else self.tracks, self.range_m, self.work)

    def network(self) -> Contacts | Occupancy:
        """Who could reach whom and when. From records that is who was in which cell, with no pair listed."""
        if self.kind == "contacts":
            return self._trace()
        if self.kind == "tracks" or "range" in self._left:
            return self.within_range()
        max_age_s = seconds(self._left.pop("max_age"), "--max-age") if "max_age" in self._left else None
        cell = Cell.parse(self._left.pop("cell", None), self.records.area.projection.planar)
        self.settings |= {"cell_deg" if cell.degrees else "cell_m": cell.size, "max_age_s": max_age_s}
        self.rule = f"last seen in the same {cell} cell"
        self.rule += f", under {show_duration(max_age_s)} ago" if max_age_s else ""
        return Occupancy.of(self.observations, cell, max_age_s or np.inf)

    def contacts(self) -> Contacts:
        """The network, pair by pair."""
        network = self.network()
        return network.contacts() if isinstance(network, Occupancy) else network

    def _trace(self) -> Contacts:
        slot_s = seconds(self._left["slot"], "--slot") if "slot" in self._left else None
        columns, time_format = self._left.pop("columns", None), self._left.pop("time_format", None)
        trace = read_contacts(self._source, slot_s, columns, time_format)
        rows = [("Rows", f"{trace.rows:,}")]
        if trace.slot_s:
            how = "given" if self._left.pop("slot", None) else "the step of the times; see --slot"
            rows.append(("Time slots", f"{show_duration(trace.slot_s)}, ending at each row's time ({how})"))
            self.settings["slot_s"] = trace.slot_s
        self._read({"rows": trace.rows}, rows, trace.left_out)
        return trace.contacts

    def _read(self, facts: dict[str, int], rows: list[tuple[str, str]], left_out: LeftOut) -> None:
        counts = dict(+left_out.counts)
        self._facts |= facts | {"left_out": counts}
        self._sections.append(Section(f"Read {self.name}", rows + left_out_rows(counts, left_out.examples)))
