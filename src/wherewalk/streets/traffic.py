"""How many trips enter each link, by hour and by mode."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.formats.diaries.diary import MODES
from wherewalk.formats.osm import CLASSES
from wherewalk.stats.tally import Tally
from wherewalk.streets.following import Followed
from wherewalk.streets.network import Streets


class LinkTraffic:
    """Sums over a run's days, and over both directions. ``local_s`` turns its seconds into clock times."""

    def __init__(self, streets: Streets, local_s: Callable[[Floats], Ints]) -> None:
        self.streets = streets
        self._local_s = local_s
        self._tally = Tally()

    def add(self, piece: Followed) -> None:
        """Count some more nodes."""
        entered = np.flatnonzero((piece.arcs[1:] >= 0) & (piece.arcs[1:] != piece.arcs[:-1])) + 1
        hour = self._local_s(piece.t_s[entered - 1]) % DAY_S // HOUR_S
        keys = ((piece.arcs[entered].astype(np.int64) >> 1) * 24 + hour) * len(MODES) + piece.modes[entered]
        self._tally.add(keys, np.ones(len(keys), np.int64))

    def counts(self) -> tuple[Ints, Ints, Ints]:
        """The links with any traffic, and theirs as ``[link, hour]`` and as ``[link, mode]``."""
        keys, trips = self._tally.sums()
        link, hour, mode = np.unravel_index(keys, (len(self.streets.lengths_m), 24, len(MODES)))
        links, row = np.unique(link, return_inverse=True)
        by_hour, by_mode = np.zeros((len(links), 24), np.int64), np.zeros((len(links), len(MODES)), np.int64)
        np.add.at(by_hour, (row, hour), trips)
        np.add.at(by_mode, (row, mode), trips)
        return links, by_hour, by_mode

    def features(self) -> tuple[list[Floats], dict[str, list[Any]]]:
        """Each link with any traffic as longitudes and latitudes, and their properties by name."""
        streets, (links, by_hour, by_mode) = self.streets, self.counts()
        points = np.column_stack(streets.projection.from_metres(*streets.points_m.T)).round(6)
        properties = {
            "osm_id": streets.way_ids[links],
            "highway": np.array(CLASSES)[streets.classes[links]],
            "trips": by_mode.sum(axis=1),
            **dict(zip(MODES, by_mode.T, strict=True)),
            **{f"h{hour:02}": trips for hour, trips in enumerate(by_hour.T)},
        }
        lines: list[Floats] = [points[streets.starts[link] : streets.starts[link + 1]] for link in links]
        return lines, {name: values.tolist() for name, values in properties.items()}
