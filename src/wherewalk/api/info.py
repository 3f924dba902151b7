"""``info``: what a model holds, and whether it may be shared."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wherewalk.api.model import CityModel, Model, city_of
from wherewalk.api.result import Result
from wherewalk.city.opening import opened_city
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


def info(
    model: Model, *, report: PathLike | None = None, earlier: Sequence[Model] = ()
) -> CityModel | WalkInfo:
    """Describe a city or walk model. For a city, ``report`` is a path for a page with its maps.

    ``earlier`` names models of the same people that were already released. The statement gives the total.
    """
    check_outputs([], [model, *earlier], report)
    if isinstance(model, CityModel):
        city = model.city
    elif (file := ModelFile.load(model)).kind == "city":
        city = opened_city(file, model)
        with undamaged(model):  # its notes are only ever shown, so this is where they are checked
            CityModel(city).sections()
            release.statement(city)
    else:
        from wherewalk.walks.model.walk import load

        if earlier:
            raise InputError(f"--earlier adds up the privacy of city models, and {model} is a walk")
        if report is not None:
            raise InputError(f"--report shows a city model, and {model} is a walk; see `flights --report`")
        return WalkInfo(load(model))
    released = tuple(map(city_of, earlier))
    if report is not None:
        from wherewalk.report.html.city import write_report

        write_report(report, city, released)
    return CityModel(city, output=None if report is None else os.fspath(report), earlier=released)
