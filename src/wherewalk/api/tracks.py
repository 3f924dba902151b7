"""``tracks``: records as continuous movement, and as a diary of stays and trips."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, cast

import pyarrow as pa

from wherewalk.api.network_source import Account, NetworkSource, RunOptions, SourceOptions
from wherewalk.api.result import TableResult
from wherewalk.core.sections import Section
from wherewalk.core.streams import seed_or_new
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import Quantity, metres, metres_per_second, seconds, show_duration, show_length
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.trips.journeys import TOWN_SPEED, Legs, diary, journeys, wandering

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class TracksResult(TableResult):
    """Tracks made from records: ``node, t_s, x_m, y_m``, ordered by node and time."""

    tracks: Tracks
    journeys: Tracks
    """The tracks without any wandering."""
    legs: Legs
    stays_output: str | None
    account: Account

    @cached_property
    def stays(self) -> pa.Table:
        """The diary: each person's stays and trips, with no gap."""
        return with_metadata(diary(self.journeys), self.journeys.frame.to_dict() | self.account.settings)

    def plot(self) -> "Figure":
        """A map of some of the tracks, and the share of people who are on the move at each time."""
        from wherewalk.report.figures.network import tracks_figure

        return tracks_figure(self.tracks, self.journeys)

    def to_dict(self) -> dict[str, Any]:
        tracks = self.tracks
        about: dict[str, Any] = {
            "output": self.output,
            "stays_output": self.stays_output,
            "nodes": len(tracks.nodes),
        }
        about |= {"rows": len(tracks.t_s), "duration_s": tracks.span_s[1]}
        return about | self.legs.to_dict() | tracks.frame.to_dict() | self.account.to_dict()

    def sections(self) -> list[Section]:
        tracks, settings = self.tracks, self.account.settings
        rows = [
            ("Nodes", f"{len(tracks.nodes):,} for {show_duration(tracks.span_s[1])}"),
            ("Waypoints", f"{len(tracks.t_s):,}"),
            *self.legs.rows(settings["max_speed_m_s"]),
        ]
        if settings["wander_m"]:
            rows.append(("Wander", f"within {show_length(settings['wander_m'])}, seed {settings['seed']}"))
        rows += [("Diary", self.stays_output)] if self.stays_output else []
        rows += self.account.closing_rows(tracks.frame.privacy)
        return [*self.account.sections, Section(f"Wrote {self.output}" if self.output else "Tracks", rows)]


def tracks(
    records: Source,
    output: PathLike | None = None,
    *,
    stays: PathLike | None = None,
    max_speed: Quantity = TOWN_SPEED,
    wander: Quantity = 0,
    wander_pause: Quantity = "2min",
    seed: int | None = None,
    **options: Unpack[RunOptions],
) -> TracksResult:
    """Turn records into tracks that pass through every one of them: stay, then travel to arrive in time.

    Travel follows the flight-time law of Rhee et al. 2008, no faster than ``max_speed`` unless the records
    leave no choice; such legs are counted. With ``wander``, a stay is a Levy walk within that distance of the
    place, with pauses of the scale ``wander_pause``. ``stays`` is a path for the diary of stays and trips.
    """
    check_table_path(output)
    check_table_path(stays)
    check_outputs([output, stays], [records, options.get("towers")])
    speed_m_s, wander_m = metres_per_second(max_speed, "--max-speed"), metres(wander, "--wander", zero=True)
    pause_s, seed = seconds(wander_pause, "--wander-pause"), seed_or_new(seed)
    source = NetworkSource(records, cast(SourceOptions, options), "records")
    with source.work:
        seen, clock = source.observations, source.records.clock
    plain, legs = journeys(seen, clock, speed_m_s)
    made = plain
    account = source.account()
    account.settings.update(max_speed_m_s=speed_m_s, wander_m=wander_m)
    if wander_m:
        anchored, _ = journeys(seen, clock, speed_m_s, every_record=True)
        made = wandering(anchored, seen.keys, wander_m, pause_s, speed_m_s, seed)
        account.settings.update(wander_pause_s=pause_s, seed=seed)
    metadata = made.frame.to_dict() | account.settings
    result = TracksResult(
        held=with_metadata(made.to_arrow(), metadata),
        output=None if output is None else str(output),
        stays_output=None if stays is None else str(stays),
        tracks=made,
        journeys=plain,
        legs=legs,
        account=account,
    )
    if stays is not None:
        write_table(stays, [result.stays], metadata)
    if output is not None:
        write_table(output, [result.table], metadata)
    return result
