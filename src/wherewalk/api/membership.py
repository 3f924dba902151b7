"""`membership`: whether a model or its records show who took part."""

from dataclasses import dataclass
from typing import Any, Unpack

from wherewalk.api.model import Model, city_of
from wherewalk.api.options import RecordOptions, split
from wherewalk.api.result import Result
from wherewalk.core.privacy import Privacy
from wherewalk.core.sections import Section
from wherewalk.formats.records.read import read_records
from wherewalk.formats.tables.sources import Source
from wherewalk.report.text.membership import membership_section
from wherewalk.validate.privacy.membership import Membership, MembershipTest


@dataclass(frozen=True, repr=False)
class Exposure(Result):
    """The attack on the ``model``'s file, and on its ``records`` if some were given."""

    privacy: Privacy
    model: Membership
    records: Membership | None

    def to_dict(self) -> dict[str, Any]:
        attacks = {"model": self.model.to_dict(), "records": self.records and self.records.to_dict()}
        return {"privacy": self.privacy.to_dict()} | attacks

    def sections(self) -> list[Section]:
        return [
            membership_section(
                self.privacy, self.model, {"Its records": self.records} if self.records else {}
            )
        ]


def membership(
    model: Model, fitted: Source, unseen: Source, synthetic: Source = None, **options: Unpack[RecordOptions]
) -> Exposure:
    """Try to tell the people who were ``fitted`` into a model from ``unseen`` ones, as a holdout does.

    The two must be a random split of one population. ``synthetic`` is records that the model generated.
    """
    reading, _, executor = split(options)
    city = city_of(model)
    with executor:
        members = read_records(fitted, reading, executor)
        others = read_records(unseen, reading, executor, like=members)
        test = MembershipTest.of(city, members, others, executor)
        from_records = None
        if synthetic is not None:
            from_records = test.from_records(read_records(synthetic, {}, executor, like=members), executor)
    return Exposure(city.privacy, test.from_model(), from_records)
