"""A diary, records or tracks, laid on the streets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.clock import Clock
from wherewalk.core.executor import Executor
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import DAY_S
from wherewalk.formats.diaries.diary import MODES, with_usual_modes
from wherewalk.streets.extract import Extract
from wherewalk.streets.following import Routed
from wherewalk.streets.traffic import LinkTraffic

_WAYPOINT_BYTES = 120


@dataclass(frozen=True, kw_only=True)
class StreetTrips:
    """Each trip arrives when it did. If its path needs longer, it takes up to half of the stay before it."""

    routed: Routed
    by_mode: dict[str, int]
    guessed: int
    """Trips that had no mode."""
    earlier: int
    hurried: int
    """Those that are still faster than their streets allow."""
    distance_m: float
    off_streets_m: float

    @classmethod
    def of(cls, extract: Extract, tracks: Tracks, modes: Ints | None, name: str, executor: Executor) -> Self:
        """``modes`` are by waypoint: that of the leg which begins there, or -1."""
        executor.reserve(
            len(tracks.t_s) * _WAYPOINT_BYTES, f"{len(tracks.t_s):,} legs", "use fewer people or days"
        )
        given = np.full(len(tracks.t_s), -1) if modes is None else modes
        straight_m = np.hypot(np.diff(tracks.x_m, append=0), np.diff(tracks.y_m, append=0))
        routed = Routed.of(extract, tracks, with_usual_modes(given, straight_m), name, executor)
        length_m, off_m, needed_s = routed.measured()
        moves = routed.routes.mode >= 0
        stay_s = np.diff(tracks.t_s, prepend=0) * ~np.roll(moves, 1)
        stay_s[tracks.starts[:-1]] = 0
        lacking_s = (needed_s - np.diff(tracks.t_s, append=0)).clip(0) * moves
        sooner_s = np.minimum(lacking_s, stay_s / 2)
        counts = np.bincount(routed.routes.mode[moves], minlength=len(MODES))
        return cls(
            routed=routed.at_times(tracks.t_s - sooner_s),
            by_mode=dict(zip(MODES, counts.tolist(), strict=True)),
            guessed=int(np.count_nonzero(moves & (given < 0))),
            earlier=int(np.count_nonzero(sooner_s)),
            hurried=int(np.count_nonzero(lacking_s > sooner_s)),
            distance_m=float(length_m.sum()),
            off_streets_m=float(off_m.sum()),
        )

    def traffic(self) -> LinkTraffic:
        """An empty count, on the run's clock."""
        tracks = self.routed.tracks
        origin_s = tracks.frame.start_utc_s or 0
        clock = Clock.of(tracks.frame.tz, *(int(at_s + origin_s) // DAY_S for at_s in tracks.span_s))

        def local_s(t_s: Floats) -> Ints:
            return clock.local(np.floor(t_s).astype(np.int64) + origin_s)

        return LinkTraffic(self.routed.streets, local_s)

    def tables(self, traffic: LinkTraffic | None, executor: Executor) -> Iterator[pa.Table]:
        """The tracks table, a piece at a time. Each piece is counted into ``traffic``."""
        for nodes, piece in self.routed.pieces(executor):
            if traffic:
                traffic.add(piece)
            yield self.routed.tracks_of(nodes, piece).to_arrow()

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        about = {name: value for name, value in vars(self).items() if name != "routed"}
        return {"trips": self.routed.trips, "no_path": dict(self.routed.no_path)} | about
