"""A walk as a value, and its file."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from wherewalk.core.errors import InputError
from wherewalk.core.privacy import PUBLIC, Privacy
from wherewalk.core.tracks import ReferenceFrame
from wherewalk.core.units import HOUR_S
from wherewalk.formats.modelfile import ModelFile, undamaged
from wherewalk.formats.write.output import PathLike
from wherewalk.walks.model.laws import FlightTime, SpeedRange, Stable, Uniform, check_amount
from wherewalk.walks.model.places import Places

KINDS = ("levy", "brownian", "waypoint", "places")
DEFAULT_FLIGHTS_M = Stable(exponent=1.0, scale=10.0, max=3000.0)
DEFAULT_PAUSES_S = Stable(exponent=1.0, scale=1.0, max=28 * HOUR_S)

_LAWS: dict[str, type] = {"stable": Stable, "uniform": Uniform, "power": FlightTime, "speed": SpeedRange}
_FILE_KEYS = {"min": "least", "max": "most", "min_m_s": "least_m_s", "max_m_s": "most_m_s"}
"""The parameters that go by another name in a model file."""
_PARTS: dict[str, tuple[type, ...]] = {
    "flights_m": (Stable, type(None)),
    "pauses_s": (Stable, Uniform),
    "timing": (FlightTime, SpeedRange),
}


@dataclass(frozen=True, kw_only=True)
class Walk:
    """Flights and pauses in turn, inside a rectangle (Rhee et al. 2008, section V.A).

    A flight has a uniform heading and a length from ``flights_m``, and is drawn again if it would leave the
    area. With no ``flights_m`` it goes to a uniform point of the area: the random waypoint.
    The defaults are the paper's setting for inter-contact times.

    With ``places``, the two laws are those of milling about during a stay, and trips lead from stay to stay.
    """

    flights_m: Stable | None = DEFAULT_FLIGHTS_M
    pauses_s: Stable | Uniform = DEFAULT_PAUSES_S
    timing: FlightTime | SpeedRange = field(default_factory=FlightTime)
    width_m: float = 3500.0
    height_m: float = 3500.0
    privacy: Privacy = PUBLIC
    places: Places | None = None
    levy: "Walk | None" = None
    """Beside fitted ``places``, the paper's model of the same traces."""

    def __post_init__(self) -> None:
        check_amount(self.width_m, "the area's width")
        check_amount(self.height_m, "the area's height")
        for name, laws in _PARTS.items():
            if not isinstance(getattr(self, name), laws):
                raise TypeError(f"{name} cannot be a {type(getattr(self, name)).__name__}")
        if self.places and self.flights_m is None:
            raise InputError("a walk among places needs a law of flight lengths")
        if self.levy and (self.levy.places or not self.places):
            raise InputError("a second walk goes only beside places, and has none of its own")

    @property
    def kind(self) -> str:
        """One of `KINDS`."""
        if self.places:
            return "places"
        if self.flights_m is None:
            return "waypoint"
        return "brownian" if self.flights_m.exponent == 2 else "levy"

    @property
    def diagonal_m(self) -> float:
        """No longer flight fits in the area."""
        return math.hypot(self.width_m, self.height_m)

    @property
    def reference_frame(self) -> ReferenceFrame:
        """That of this walk's tracks."""
        area_m = (0.0, 0.0, float(self.width_m), float(self.height_m))
        return ReferenceFrame(area_m=area_m, privacy=self.privacy)

    def to_dict(self) -> dict[str, Any]:
        """All there is to the model, in plain values. It is the header of its file."""
        parts = {name: _part_to_dict(getattr(self, name)) for name in _PARTS}
        form: dict[str, Any] = (
            {"kind": self.kind} | parts | {"width_m": self.width_m, "height_m": self.height_m}
        )
        form["privacy"] = self.privacy.to_dict()
        if self.places:
            form |= {"places": asdict(self.places), "levy": self.levy and self.levy.to_dict()}
        return form

    @classmethod
    def from_dict(cls, form: dict[str, Any]) -> "Walk":
        """Read what `to_dict` wrote."""
        return cls(
            **{name: _part_from_dict(form[name]) for name in _PARTS},
            width_m=form["width_m"],
            height_m=form["height_m"],
            privacy=Privacy(**form["privacy"]),
            places=Places(**form["places"]) if form.get("kind") == "places" else None,
            levy=cls.from_dict(form["levy"]) if form.get("levy") else None,
        )

    def save(self, path: PathLike) -> None:
        """Write the model file."""
        ModelFile("walk", self.to_dict(), {}).save(path)


def load(path: PathLike) -> Walk:
    """Read and check a walk model file."""
    header = ModelFile.load(path, "walk").header
    with undamaged(path):
        try:
            return Walk.from_dict(header)
        except ValueError as error:  # a parameter's own complaint would not name the file
            raise ValueError(error) from None


def _part_to_dict(part: Any) -> dict[str, Any] | None:
    if part is None:
        return None
    law = next(name for name, kind in _LAWS.items() if kind is type(part))
    return {"law": law} | {_FILE_KEYS.get(name, name): value for name, value in asdict(part).items()}


def _part_from_dict(form: Any) -> Any:
    if form is None:
        return None
    names = {key: name for name, key in _FILE_KEYS.items()}
    parameters = {names.get(key, key): value for key, value in dict(form).items()}
    return _LAWS[parameters.pop("law")](**parameters)
