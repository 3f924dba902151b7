"""What a comparison finds, as named values, and the verdict on each error."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from wherewalk.core.privacy import Privacy
from wherewalk.core.records import Reading, Records
from wherewalk.validate.hourly import HOURS
from wherewalk.validate.matches import KINDS, Match
from wherewalk.validate.measures import GYRATION, MEASURES, Measure
from wherewalk.validate.paired import Effect
from wherewalk.validate.scores import Distributions, Errors

if TYPE_CHECKING:
    from wherewalk.validate.messages import MessageComparison

PERCENTS = (2, 25, 50, 75, 98)
"""The five numbers of the WHERE paper's box plots (section 7.1)."""
GRADES = ("within noise", "close", "fair", "far")

_FEW_PEOPLE = 30
_CLOSE, _FAIR = 0.1, 0.25


@dataclass(frozen=True, kw_only=True)
class Described:
    """One set of people, and the distribution of each individual measure among them."""

    name: str
    reading: Reading
    privacy: Privacy
    distributions: Distributions

    @classmethod
    def of(cls, records: Records, distributions: Distributions) -> Self:
        """Keep what is known of a set, without its records."""
        reading = records.reading
        return cls(name=reading.name, reading=reading, privacy=records.privacy, distributions=distributions)

    @property
    def percentiles(self) -> dict[str, dict[int, float] | None]:
        """The 2nd, 25th, 50th, 75th and 98th of each measure."""
        return {
            key: dict(zip(PERCENTS, found.percentiles(PERCENTS).tolist(), strict=True)) if found else None
            for key, found in self.distributions.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The form for ``--json``."""
        return {
            "name": self.name,
            "reading": self.reading.to_dict(),
            "privacy": self.privacy.to_dict(),
            "percentiles": {
                key: found and {str(percent): value for percent, value in found.items()}
                for key, found in self.percentiles.items()
            },
        }


@dataclass(frozen=True, kw_only=True)
class Scored(Described):
    """A synthetic set. In a holdout, ``errors`` are from the unseen half and the last two fields are set."""

    errors: Errors
    fitted_errors: Errors | None = None
    matches: dict[str, Match | None] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "errors": asdict(self.errors),
            "fitted_errors": self.fitted_errors and asdict(self.fitted_errors),
            "matches": {k: m.to_dict() if m else None for k, m in self.matches.items()} or None,
        }


@dataclass(frozen=True)
class Holdout:
    """How many real people the model was fitted on, and how many it never saw."""

    fitted_people: int
    unseen_people: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Scorecard:
    """The real set and each synthetic one. In a holdout, the real distributions are the unseen half's."""

    real: Described
    synthetic: list[Scored]
    floor: Errors
    means: dict[str, float | None]
    """The real mean of each measure. For the hourly map, the records' mean distance from their centre."""
    holdout: Holdout | None
    messages: "MessageComparison | None" = None
    cell_m: float
    emd_cell_m: float
    min_people: int
    seed: int
    scenarios: list[Effect] = field(default_factory=list)
    """If the first set is a baseline: the effect of each other set that is a scenario of it."""
    unpaired: dict[str, list[str]] = field(default_factory=dict)
    """Scenarios that cannot be paired, and the options in which their runs differ from the baseline's."""

    @property
    def only_scenarios(self) -> bool:
        """Whether every set is a scenario, which is meant to differ, so that no verdict is due."""
        return len(self.scenarios) == len(self.synthetic)

    def grade(self, errors: Errors, measure: Measure) -> str | None:
        """Within the floor; within 10% of the real mean; within 25% of it or twice the floor; or beyond."""
        error, floor, mean = errors[measure.key], self.floor[measure.key], self.means[measure.key] or 0
        if error is None:
            return None
        limits = (-1 if floor is None else floor, _CLOSE * mean, max(_FAIR * mean, 2 * (floor or 0)))
        return next((grade for grade, most in zip(GRADES, limits, strict=False) if error <= most), GRADES[-1])

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        return [
            *(() if self.only_scenarios else self._about_real()),
            *(
                f"{name} is a scenario of {self.real.name}, but its people cannot be paired: "
                f"generate both with the same {' and '.join(options)}."
                for name, options in self.unpaired.items()
            ),
            *(f"{one.name} {text}" for one in self.synthetic for text in self._about(one)),
        ]

    def _about_real(self) -> Iterator[str]:
        if (people := self.real.reading.people) < _FEW_PEOPLE:
            yield f"With only {people} real people, the noise floor is too rough to judge a model by."
        elif rough := [
            m.name for m in MEASURES if (self.floor[m.key] or 0) > _FAIR * (self.means[m.key] or 0)
        ]:
            yield f"The real people are too few for a fine verdict on: {', '.join(rough)}."
        if absent := [m.name for m in MEASURES if self.means[m.key] is None]:
            yield f"The real records are too few to measure: {', '.join(absent)}."
        if self.emd_cell_m > self.cell_m:
            yield f"The maps use so many cells that their EMD was taken on cells of {self.emd_cell_m:g} m."

    def _about(self, one: Scored) -> Iterator[str]:
        if one.reading.records == self.real.reading.records and not any(one.errors[m.key] for m in MEASURES):
            yield "has no error at all, so it is a copy of the real records. Do not hand it out."
        lost = sum(one.reading.left_out.values())
        if lost > 0.01 * (lost + one.reading.records):
            reason = max(one.reading.left_out, key=one.reading.left_out.__getitem__)
            yield f"is scored without {lost / (lost + one.reading.records):.0%} of its rows, mostly {reason}."
        by_hour = one.errors.emd_by_hour_m
        if silent := sum(by_hour[h] is None and self.floor.emd_by_hour_m[h] is not None for h in HOURS):
            yield f"has no records in {silent} of the real set's hours, which its EMD leaves out."
        if absent := [
            m.name for m in MEASURES if one.errors[m.key] is None and self.means[m.key] is not None
        ]:
            yield f"has too few records to measure: {', '.join(absent)}."
        spans = [int(days[-1] - days[0]) + 1 for days in (one.reading.days, self.real.reading.days)]
        if spans[0] < min(7, spans[1]) and one.errors[GYRATION.key] is not None:
            yield "covers less than a week, so its gyration and time between records come out too short."
        if copied := [KINDS[kind].lower() for kind, m in one.matches.items() if m and m.memorised]:
            yield f"matches the fitted half more often than chance explains: {', '.join(copied)}."
