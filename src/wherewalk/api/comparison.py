"""What `compare` returns."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from wherewalk.api.result import Result
from wherewalk.core.sections import Section
from wherewalk.report.text import compare as compare_tables
from wherewalk.report.text.effect import effect_sections
from wherewalk.validate.measures import MEASURES
from wherewalk.validate.scorecard import Scorecard, Scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Scorecard, Result):
    """Fields are in metres and seconds; ``units`` is for text and figures only.

    ``comparison["where2"].errors.daily_range_m`` stands beside ``comparison.floor.daily_range_m``.
    """

    units: str
    report: str | None

    def __getitem__(self, name: str) -> Scored:
        return {one.name: one for one in self.synthetic}[name]

    def plot(self) -> "Figure":
        """The EMD over the day, and every distribution; or, for scenarios, the difference maps."""
        if self.only_scenarios:
            from wherewalk.report.figures.effect import difference_maps

            return difference_maps(self.scenarios)
        from wherewalk.report.figures.compare import overview

        return overview(self, self.units)

    def to_dict(self) -> dict[str, Any]:
        return {
            "real": self.real.to_dict() | {"means": self.means},
            "synthetic": [
                one.to_dict() | {"grades": {m.key: self.grade(one.errors, m) for m in MEASURES}}
                for one in self.synthetic
            ],
            "floor": asdict(self.floor),
            "tuned_on": [m.key for m in MEASURES if m.tuned],
            "holdout": self.holdout and self.holdout.to_dict(),
            "scenarios": [effect.to_dict() for effect in self.scenarios],
            "messages": self.messages.to_dict() if self.messages else None,
            "warnings": self.warnings,
            "cell_m": self.cell_m,
            "emd_cell_m": self.emd_cell_m,
            "district_m": self.district_m,
            "min_people": self.min_people,
            "seed": self.seed,
            "report": self.report,
        }

    def sections(self) -> list[Section]:
        tables = compare_tables.Tables(self, self.units)
        return [
            self.real.reading.section(),
            tables.sets(),
            *(section for effect in self.scenarios for section in effect_sections(effect, self.units)),
            *([] if self.only_scenarios else [tables.errors(), tables.habits(), *tables.giveaways()]),
            tables.daily_ranges(),
            *([tables.fitted_errors()] if self.holdout else []),
            *tables.privacy(),
            *([self.messages.section()] if self.messages else []),
            *([] if self.only_scenarios else [Section("Verdict", note=tables.verdict())]),
            *(Section("Warning", note=text) for text in self.warnings),
            *([Section(f"Wrote {self.report}")] if self.report else []),
        ]
