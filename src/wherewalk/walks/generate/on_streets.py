"""Keeping walkers on a map, as The ONE's shortest-path map-based movement does.

Each waypoint of a free walk moves onto the walking network, and each flight takes the shortest way there at
its own speed. So flights take longer than they did, and pauses as long.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats, Ints, distinct, starts_of
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.streams import Purpose, uniforms
from wherewalk.core.tracks import ReferenceFrame, Tracks
from wherewalk.formats.diaries.diary import MODES
from wherewalk.streets.extract import Extract
from wherewalk.streets.following import Routed
from wherewalk.streets.network import WALK
from wherewalk.walks.generate.run import Run
from wherewalk.walks.model.walk import Walk

SPARE_TIME = 1.5
"""The free walk lasts this much longer than is asked for, in case paths turn out shorter than flights."""

_FINEST_STEP_M, _MOST_SITES = 2, 1_000_000
_BEYOND_BOX = 0.01
_WAYPOINT_BYTES = 300
_SAMPLES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class WalkMap:
    """Sites along the largest piece of the walking network, and a box that holds nearly all of them."""

    extract: Extract
    sites_m: Floats
    box_m: Floats
    """``[low or high, axis]``"""

    @classmethod
    def of(cls, extract: Extract) -> Self:
        """Lay out an extract."""
        streets = extract.streets
        if not (links := streets.largest_piece(WALK)).any():
            raise InputError(f"{streets.name} has no streets to walk on; give a larger extract")
        step_m = max(streets.lengths_m[links].sum() / _MOST_SITES, _FINEST_STEP_M)
        sites_m = streets.between(*streets.steps(links, step_m)).points_m
        return cls(
            extract,
            sites_m,
            np.quantile(sites_m, [_BEYOND_BOX, 1 - _BEYOND_BOX], axis=0) + np.array([[-1], [1]]),
        )

    @property
    def extent_m(self) -> list[float]:
        """The width and the height of the box."""
        return [float(side_m) for side_m in self.box_m[1] - self.box_m[0]]

    def frame(self, walk: Walk) -> ReferenceFrame:
        """Where the tracks take place."""
        return replace(walk.reference_frame, area_m=None, projection=self.extract.streets.projection)

    def sized(self, walk: Walk) -> Walk:
        """A random waypoint goes anywhere on the map, so that is its area."""
        width_m, height_m = self.extent_m
        return replace(walk, width_m=width_m, height_m=height_m) if walk.kind == "waypoint" else walk

    def routed(self, walk: Walk, run: Run, executor: Executor) -> Routed:
        """The run's walkers, with a path for each flight."""
        chunks = []
        for chunk in run.chunks(executor):
            executor.reserve(len(chunk.node) * _WAYPOINT_BYTES, "the walkers' flights", "fewer --nodes")
            chunks.append((chunk.node, chunk.t_s, chunk.x_m, chunk.y_m))
        node, t_s, x_m, y_m = map(np.concatenate, zip(*chunks, strict=True))
        sites_m = self.sites_m[self._sites(walk, x_m, y_m, run.seed)]
        starts = starts_of(np.bincount(node))
        east_m, north_m = sites_m.T.copy()
        tracks = Tracks(pa.array(np.arange(run.nodes)), starts, t_s, east_m, north_m, self.frame(walk))
        routed = Routed.of(
            self.extract, tracks, np.full(len(node), MODES.index("walk")), "the walk", executor
        )
        flown_m, path_m = np.hypot(np.diff(x_m), np.diff(y_m)), routed.measured()[0][:-1]
        took_s = np.diff(t_s) * np.divide(
            path_m, flown_m, out=np.ones(len(path_m)), where=path_m * flown_m > 0
        )
        return routed.at_times(
            np.concatenate([np.r_[0, own[:-1].cumsum()] for own in np.split(np.r_[took_s, 0], starts[1:-1])])
        )

    def _sites(self, walk: Walk, x_m: Floats, y_m: Floats, seed: int) -> Ints:
        """For a random waypoint any site. Other walks are centred on the box, and folded at its edges."""
        from scipy.spatial import KDTree

        sample, which = distinct(x_m, y_m)
        if walk.kind == "waypoint":
            lots = uniforms(
                (x_m[sample] * 100).astype(np.int64) << 32 | (y_m[sample] * 100).astype(np.int64),
                seed,
                Purpose.WALK.value,
            )
            return (lots * len(self.sites_m)).astype(np.int64)[which]
        low_m, size_m = self.box_m[0], self.box_m[1] - self.box_m[0]
        from_low_m = np.c_[x_m[sample] - walk.width_m / 2, y_m[sample] - walk.height_m / 2] + size_m / 2
        folded_m = low_m + size_m - np.abs(from_low_m % (2 * size_m) - size_m)
        return np.asarray(KDTree(self.sites_m, balanced_tree=False).query(folded_m)[1][which])


def street_tables(
    routed: Routed, duration_s: float, every_s: float | None, executor: Executor
) -> Iterator[pa.Table]:
    """The tracks table up to ``duration_s``: waypoints, or positions ``every_s``."""
    for piece in routed.pieces(executor):
        tracks = routed.tracks_of(*piece)
        if every_s is None:
            yield tracks.until(duration_s).to_arrow()
            continue
        times_s = np.unique(np.append(np.arange(0, duration_s, every_s), duration_s))
        at_once = max(_SAMPLES_AT_ONCE // len(times_s), 1)
        for first in range(0, len(tracks.nodes), at_once):
            some = replace(
                tracks,
                nodes=tracks.nodes[first : first + at_once],
                starts=tracks.starts[first : first + at_once + 1],
            )
            x_m, y_m = (axis.T.ravel() for axis in some.positions(times_s))
            starts = np.arange(len(some.nodes) + 1) * len(times_s)
            yield replace(
                some, starts=starts, t_s=np.tile(times_s, len(some.nodes)), x_m=x_m, y_m=y_m
            ).to_arrow()
