"""A city model, and how it is kept in a file."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wherewalk.city.model import bins as scales
from wherewalk.core.arrays import Floats
from wherewalk.core.clock import LAST_DAY, checked_tz
from wherewalk.core.grid import MAX_DEPTH, Grid
from wherewalk.core.privacy import Privacy
from wherewalk.core.projection import MAX_REACH_M, Area
from wherewalk.core.records import Towers
from wherewalk.formats.modelfile import ModelFile, undamaged
from wherewalk.formats.scenario import MAX_CHANGES, Change
from wherewalk.formats.write.output import PathLike
from wherewalk.people.customs import SLOTS, Customs
from wherewalk.stats.histograms import Histogram, Shape
from wherewalk.stats.quadtree import QuadMap, unpacked

REACH, ZEST, DUTY, STRIDE, DRIVE = range(5)
"""The traits of a person or a day: how far from home they roam, how readily they move, how surely they go to
work, how long their moves are, and how much they keep going one way."""
_HEAVIEST = 1e15
"""No sum of weights below this overflows."""
TRAITS, LEVELS, COMMUTERS, KEEN, BUSY = 5, 7, 4, 4, 7


class Routine(NamedTuple):
    """The odds of the method ``routine``. `wherewalk.city.generate.routine` says how they are used."""

    clockwork: Floats
    """Five numbers: the tick in seconds; the share of variation in records a day that lies between people;
    how much of the rest carries over to the next day; how much busier people with a workplace are, as a
    correlation; and the spread of people's working hours in seconds."""
    rhythm: Floats
    """``[slot]``: corrects call times for the bursts that follow them."""
    burst: Floats
    """``[gap bin]``: the odds that a record follows the last at this gap, against being timed afresh."""
    role: Floats
    """``[has a workplace, slot, role]``"""
    stay: Floats
    """``[role, pause]``"""
    move: Floats
    """``[pause, move, length bin]``. `NEW` is going elsewhere; `BACK` is a known place standing in."""
    turn: Floats
    """``[pause, turn]``"""
    novelty: Floats
    """``[count bin of places known]``: the odds of a new place."""
    person: Floats
    """``[class of commute, trait, level]``"""
    keen: Floats
    """``[quarter of people by how many records they make, trait, level]``: multiplies ``person``."""
    day: Floats
    """``[class of commute, day off, trait, level]``"""
    busy: Floats
    """``[class of the day's number of records, trait, level]``: multiplies ``day``."""
    zone: Floats
    """``[slot, entry of the map "zones"]``, with one more column for everywhere else."""

    @staticmethod
    def shapes(zones: int) -> dict[str, tuple[int, ...]]:
        """The shape of each array."""
        return {
            "clockwork": (5,),
            "rhythm": (SLOTS,),
            "burst": (len(scales.GAP_EDGES_S) - 1,),
            "role": (2, SLOTS, scales.ROLES),
            "stay": (scales.ROLES, scales.PAUSES),
            "move": (scales.PAUSES, scales.MOVES, scales.LENGTHS),
            "turn": (scales.PAUSES, scales.TURNS),
            "novelty": (len(scales.COUNT_EDGES) - 1,),
            "person": (COMMUTERS, TRAITS, LEVELS),
            "keen": (KEEN, TRAITS, LEVELS),
            "day": (COMMUTERS, 2, TRAITS, LEVELS),
            "busy": (BUSY, TRAITS, LEVELS),
            "zone": (SLOTS, zones + 1),
        }


@dataclass(frozen=True, kw_only=True)
class City:
    """Protected tables, and what was worked out from them alone. `docs/methods.md` lists them."""

    area: Area
    grid: Grid
    tz: str | None
    customs: Customs
    privacy: Privacy
    first_day: int
    """Where generated records start unless told otherwise."""
    maps: dict[str, QuadMap]
    tables: dict[str, Histogram]
    routine: Routine
    towers: Towers | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """For `info`: the source, how calibration went, how a privacy budget was spent."""
    scenario: tuple[Change, ...] = ()
    """Applied in order to each person as they are drawn. The maps and tables are the baseline's."""

    @property
    def fingerprint(self) -> str:
        """Names the baseline: a model and those that `whatif` makes from it share one."""
        digest = hashlib.sha256()
        for _, array in sorted(self._arrays().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            f"routine/{name}": odds for name, odds in self.routine._asdict().items()
        }
        for name, pooled in self.maps.items():
            arrays |= {f"maps/{name}/keys": pooled.keys, f"maps/{name}/weights": pooled.weights}
        for name, table in self.tables.items():
            arrays |= {f"tables/{name}/spans": table.spans, f"tables/{name}/weights": table.weights}
        if self.towers:
            arrays |= {"towers/x_m": self.towers.x_m, "towers/y_m": self.towers.y_m}
        return arrays

    def save(self, path: PathLike) -> None:
        """Write the model file."""
        header = {name: asdict(getattr(self, name)) for name in ("area", "grid", "privacy")}
        header["habits"] = asdict(self.customs)
        rest = {"zone": self.tz, "first_day": self.first_day, "notes": self.notes}
        names = {"maps": sorted(self.maps), "tables": sorted(self.tables)}
        towers = {"towers": self.towers.ids.to_pylist() if self.towers else None}
        scenario = {"scenario": list(map(asdict, self.scenario))}
        ModelFile("city", header | rest | names | towers | scenario, self._arrays()).save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file."""
        return cls.of(ModelFile.load(path, "city"), path)

    @classmethod
    def of(cls, file: ModelFile, name: object) -> Self:
        """Unpack a model file, and check it: kernels index arrays with what it holds."""
        header, arrays = file.header, file.arrays

        def array(key: str, kind: type[np.generic]) -> Any:
            values = np.array(arrays[key], order="C").astype(kind, casting="same_kind")
            least, most = (-MAX_REACH_M, MAX_REACH_M) if key.startswith("towers") else (0, _HEAVIEST)
            _need(bool(((values >= least) & ((values <= most) | (values.dtype.kind == "i"))).all()), key)
            return values

        with undamaged(name):
            grid = Grid(float(header["grid"]["cell_m"]), int(header["grid"]["depth"]))
            _need(2 <= grid.depth <= MAX_DEPTH and 0 < grid.cell_m < MAX_REACH_M, "grid")
            maps = {
                name: QuadMap(
                    grid, array(f"maps/{name}/keys", np.int64), array(f"maps/{name}/weights", np.float32)
                )
                for name in header["maps"]
            }
            shapes = scales.SHAPES | {"commute_by_home": Shape(len(maps["regions"].keys), 64)}
            tables = {
                name: Histogram(
                    shapes[name],
                    array(f"tables/{name}/spans", np.int32),
                    array(f"tables/{name}/weights", np.float32),
                )
                for name in header["tables"]
            }
            towers = None
            if header["towers"] is not None:
                ids = pa.array(header["towers"], pa.string())
                towers = Towers(ids, array("towers/x_m", np.float64), array("towers/y_m", np.float64))
                _need(len(ids) > 0 and towers.x_m.shape == towers.y_m.shape == (len(ids),), "towers")
            days = {
                key: tuple(map(int, header["habits"][key])) for key in ("home_hours", "work_hours", "weekend")
            }
            city = cls(
                area=Area.from_dict(header["area"]),
                grid=grid,
                tz=None if header["zone"] is None else checked_tz(header["zone"]),
                customs=Customs(**days, place_radius_m=float(header["habits"]["place_radius_m"])),  # type: ignore[arg-type]
                privacy=Privacy(**header["privacy"]),
                first_day=int(header["first_day"]),
                maps=maps,
                tables=tables,
                routine=Routine(*(array(f"routine/{name}", np.float32) for name in Routine._fields)),
                towers=towers,
                notes=dict(header["notes"]),
                scenario=tuple(map(Change.from_dict, header.get("scenario", ()))),
            )
            city._check()
            return city

    def _check(self) -> None:
        _need(-7 <= self.first_day <= LAST_DAY and self.area.reach_m <= MAX_REACH_M, "area and date")
        _need(len(self.scenario) <= MAX_CHANGES, "scenario")
        origin, epsilon = self.area.projection, self.privacy.epsilon
        _need(
            abs(origin.east) + abs(origin.north) < _HEAVIEST and (origin.planar or abs(origin.north) <= 90),
            "origin",
        )
        _need(0 < self.customs.place_radius_m <= MAX_REACH_M and (epsilon is None or epsilon > 0), "options")
        _need({"commute_by_home", "roles"} <= self.tables.keys(), "list of tables")
        _need(
            "jobs" in self.maps and ("wards" not in self.maps or "hourly_by_home" in self.maps),
            "list of maps",
        )
        for name in ("homes", "visits"):
            _need(self.maps[name].weights.sum() > 0, name)
        for name, pooled in self.maps.items():
            _need(bool(pooled.weights.any()) or not pooled.weights.size, name)
            level, _, quadrants = unpacked(pooled.keys)
            _need(pooled.keys.ndim == 1 and pooled.keys.shape == pooled.weights.shape, name)
            _need(
                bool(
                    ((level <= self.grid.depth) & (quadrants > 0) & ((level > 0) | (quadrants == 15))).all()
                ),
                name,
            )
            start, stop, _ = pooled.runs
            _need(bool((start[1:] >= stop[:-1]).all()), name)
        for name in ("classes", "minutes", "rate", "spread", "commute", "day_records"):
            _need(self.tables[name].weights.sum() > 0, name)
        for name, table in self.tables.items():
            _need(table.spans.shape == (len(table.weights), 3) and table.weights.ndim == 1, name)
            group, first, last = table.spans.T
            _need(
                bool(((group < table.shape.groups) & (first <= last) & (last < table.shape.bins)).all()), name
            )
        for name, shape in Routine.shapes(len(self.maps["zones"].keys)).items():
            _need(getattr(self.routine, name).shape == shape, name)
        tick_s, *shares, spread_s = self.routine.clockwork
        _need(tick_s in scales.TICKS_S and max(shares) <= 1 and spread_s < 86_400, "clockwork")


def _need(sound: bool, what: str) -> None:
    if not sound:
        raise ValueError(f"its {what} makes no sense")
