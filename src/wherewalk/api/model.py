"""A city model as the API hands it out and takes it back."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from wherewalk.api.result import Result
from wherewalk.city.fit.privacy.budget import total_privacy
from wherewalk.city.model.city import City
from wherewalk.city.model.file import packed
from wherewalk.city.opening import opened_city
from wherewalk.core.errors import InputError
from wherewalk.core.sections import Section
from wherewalk.formats.modelfile import ModelFile
from wherewalk.formats.write.output import PathLike
from wherewalk.report.text import city as describe
from wherewalk.report.text import release

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Understood(Protocol):
    """What was understood of the records or the flows that a model was made from."""

    def to_dict(self) -> dict[str, Any]: ...

    def section(self) -> Section: ...


@dataclass(frozen=True, repr=False)
class CityModel(Result):
    """A ``city``, with what was understood of its input if it has just been made, and where it is saved."""

    city: City
    reading: Understood | None = None
    output: str | None = None
    earlier: tuple[City, ...] = field(default=(), kw_only=True)
    """Models of the same people that were released before."""

    def save(self, path: PathLike) -> None:
        """Write the model file."""
        packed(self.city).save(path)

    def plot(self) -> "Figure":
        """Maps of homes and workplaces, commute lengths and the daily rhythm."""
        from wherewalk.report.figures.city import overview

        return overview(self.city)

    def to_dict(self) -> dict[str, Any]:
        reading = self.reading.to_dict() if self.reading else None
        facts = describe.facts(self.city)
        if reading and facts["safe_to_share"]:
            # Each edge of the records' extent, in space or in time, is one person's.
            reading = {
                key: one for key, one in reading.items() if key not in ("bounds", "first_date", "last_date")
            }
        about = facts | {"reading": reading, "output": self.output}
        if self.earlier:
            about["total_privacy"] = total_privacy([self.city, *self.earlier]).to_dict()
        return about

    def sections(self) -> list[Section]:
        read = [self.reading.section()] if self.reading else []
        statement = release.statement(self.city, self.earlier) if self.earlier else []
        wrote = [Section(f"Wrote {self.output}")] if self.output else []
        return read + describe.sections(self.city) + statement + wrote


Model = PathLike | CityModel
"""A model file, or what `fit`, `census` or `whatif` returned."""


def city_of(model: Model) -> City:
    """Open a model, if it is not open yet."""
    if isinstance(model, CityModel):
        return model.city
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"got a {type(model).__name__} for a city model; give a .ww file, or what fit returned"
        )
    return opened_city(ModelFile.load(model, "city"), model)
