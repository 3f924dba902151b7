"""A walk as a value, and its file."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from wherewalk.core.privacy import PUBLIC, Privacy
from wherewalk.core.sections import Section
from wherewalk.core.units import HOUR_S, show_duration, show_length
from wherewalk.formats.modelfile import ModelFile, undamaged
from wherewalk.formats.write.output import PathLike
from wherewalk.walks.model.laws import FlightTime, SpeedRange, Stable, Uniform, check_amount

KINDS = ("levy", "brownian", "waypoint")

_LAWS: dict[str, type] = {"stable": Stable, "uniform": Uniform, "power": FlightTime, "speed": SpeedRange}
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
    """

    flights_m: Stable | None = field(default_factory=lambda: Stable(exponent=1.0, scale=10.0, most=3000.0))
    pauses_s: Stable | Uniform = field(
        default_factory=lambda: Stable(exponent=1.0, scale=1.0, most=28 * HOUR_S)
    )
    timing: FlightTime | SpeedRange = field(default_factory=FlightTime)
    width_m: float = 3500.0
    height_m: float = 3500.0
    privacy: Privacy = PUBLIC

    def __post_init__(self) -> None:
        check_amount(self.width_m, "the area's width")
        check_amount(self.height_m, "the area's height")
        for name, laws in _PARTS.items():
            if not isinstance(getattr(self, name), laws):
                raise TypeError(f"{name} cannot be a {type(getattr(self, name)).__name__}")

    @property
    def kind(self) -> str:
        """One of `KINDS`."""
        return (
            "waypoint" if self.flights_m is None else "brownian" if self.flights_m.exponent == 2 else "levy"
        )

    @property
    def diagonal_m(self) -> float:
        """No longer flight fits in the area."""
        return math.hypot(self.width_m, self.height_m)

    def to_dict(self) -> dict[str, Any]:
        """All there is to the model, in plain values. It is the header of its file."""
        form = {"kind": self.kind} | asdict(self)
        for name in _PARTS:
            if (part := getattr(self, name)) is not None:
                form[name] = {"law": next(key for key, law in _LAWS.items() if law is type(part))} | asdict(
                    part
                )
        return form

    @classmethod
    def from_dict(cls, form: dict[str, Any]) -> "Walk":
        """Read what `to_dict` wrote."""

        def part(numbers: Any) -> Any:
            return None if numbers is None else _LAWS[(numbers := dict(numbers)).pop("law")](**numbers)

        return cls(
            **{name: part(form[name]) for name in _PARTS},
            width_m=form["width_m"],
            height_m=form["height_m"],
            privacy=Privacy(**form["privacy"]),
        )

    def save(self, path: PathLike) -> None:
        """Write the model file."""
        ModelFile("walk", self.to_dict(), {}).save(path)

    def sections(self) -> list[Section]:
        """What a person reads."""
        flights, pauses, timing = self.flights_m, self.pauses_s, self.timing
        rows = {"Area": f"{show_length(self.width_m)} by {show_length(self.height_m)}"}
        rows["Flights"] = "to a uniform point of the area"
        if flights:
            rows["Flights"] = (
                f"alpha {flights.exponent:.3g}, scale {show_length(flights.scale)}, "
                f"up to {show_length(min(flights.most, self.diagonal_m))}"
            )
            if flights.short_share:
                share, scale = flights.short_share, show_length(flights.short_scale)
                rows["Short flights"] = f"{share:.0%} of all are Brownian instead, with scale {scale}"
        if isinstance(pauses, Stable):
            rows["Pauses"] = (
                f"beta {pauses.exponent:.3g}, scale {show_duration(pauses.scale)}, "
                f"up to {show_duration(pauses.most)}"
            )
        else:
            span = f"uniform from {show_duration(pauses.least)} to {show_duration(pauses.most)}"
            rows["Pauses"] = span if pauses.most else "none"
        if isinstance(timing, FlightTime):
            rows["Flight time"] = str(timing)
        else:
            rows["Speed"] = f"{timing.least_m_s:.3g} to {timing.most_m_s:.3g} m/s"
        title = {"levy": "Levy walk", "brownian": "Brownian motion", "waypoint": "Random waypoint"}[self.kind]
        return [Section(title, [*rows.items(), ("Privacy", str(self.privacy))])]


def load(path: PathLike) -> Walk:
    """Read and check a walk model file."""
    header = ModelFile.load(path, "walk").header
    with undamaged(path):
        try:
            return Walk.from_dict(header)
        except ValueError as error:  # a parameter's own complaint would not name the file
            raise ValueError(error) from None
