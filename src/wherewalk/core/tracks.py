"""Continuous movement in memory."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.core.privacy import PERSONAL, Privacy
from wherewalk.core.projection import Projection


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Where and when tracks take place. It travels with them as metadata."""

    area_m: tuple[float, float, float, float] | None = None
    """West, south, east and north, in the tracks' own metres."""
    projection: Projection | None = None
    """What turns ``x_m`` and ``y_m`` into the coordinates of the source, if there was one."""
    start_utc_s: int | None = None
    """The instant at which ``t_s`` is 0."""
    zone: str | None = None
    privacy: Privacy = PERSONAL

    def to_dict(self) -> dict[str, Any]:
        """The form kept in a table's metadata."""
        return asdict(self)

    @classmethod
    def from_dict(cls, metadata: dict[str, Any]) -> "Scene":
        """Read a table's metadata. A table that has none is taken to be personal."""
        area, projection, privacy = map(metadata.get, ("area_m", "projection", "privacy"))
        return cls(
            area_m=tuple(area) if area else None,
            projection=Projection(**projection) if projection else None,
            start_utc_s=metadata.get("start_utc_s"),
            zone=metadata.get("zone"),
            privacy=Privacy(**privacy) if privacy else PERSONAL,
        )


@dataclass(frozen=True)
class Tracks:
    """Waypoints joined by straight lines at constant speed. A pause repeats a position.

    Node ``i`` is called ``nodes[i]`` and has rows ``starts[i]:starts[i + 1]``, with rising times.
    """

    nodes: pa.Array
    starts: NDArray[np.int64]
    t_s: NDArray[np.float64]
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    scene: Scene

    def to_arrow(self) -> pa.Table:
        """The tracks table: ``node, t_s, x_m, y_m``."""
        node = self.nodes.take(np.repeat(np.arange(len(self.nodes)), np.diff(self.starts)))
        return pa.table({"node": node, "t_s": self.t_s, "x_m": self.x_m, "y_m": self.y_m})
