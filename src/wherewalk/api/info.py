"""``info``: what a model holds, and whether it may be shared."""

import os
from dataclasses import dataclass
from typing import Any

from wherewalk.api.model import CityModel, Model
from wherewalk.api.result import Result
from wherewalk.city.model.city import City
from wherewalk.core.errors import InputError
from wherewalk.core.sections import Section
from wherewalk.formats.modelfile import ModelFile, undamaged
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.report.text import release


@dataclass(frozen=True, repr=False)
class WalkInfo(Result):
    """A walk ``model`` that was read from a file."""

    model: Any

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "walk", "privacy": self.model.privacy.to_dict(), "model": self.model.to_dict()}

    def sections(self) -> list[Section]:
        from wherewalk.report.text.walk import walk_section

        return [walk_section(self.model)]


def info(model: Model, *, report: PathLike | None = None) -> CityModel | WalkInfo:
    """Describe a city or walk model. For a city, ``report`` is a path for a page with its maps."""
    check_outputs([report], [model])
    if isinstance(model, CityModel):
        city = model.city
    elif (file := ModelFile.load(model)).kind == "city":
        city = City.of(file, model)
        with undamaged(model):  # its notes are only ever shown, so this is where they are checked
            CityModel(city).sections()
            release.statement(city)
    else:
        from wherewalk.walks.model.walk import load

        if report is not None:
            raise InputError(f"--report shows a city model, and {model} is a walk; see `flights --report`")
        return WalkInfo(load(model))
    if report is not None:
        from wherewalk.report.figures.city import write_report

        write_report(report, city)
    return CityModel(city, output=None if report is None else os.fspath(report))
