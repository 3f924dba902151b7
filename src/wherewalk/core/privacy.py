"""How safe a model or table is to hand out. All that is made from it carries the same label."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Level = Literal["personal", "summary", "pooled", "differential", "public"]
_WEAKEST_FIRST: tuple[Level, ...] = ("personal", "summary", "pooled", "differential", "public")


@dataclass(frozen=True)
class Privacy:
    """``personal`` is real records or an unpooled model; ``public`` rests on no personal data at all.

    A ``summary`` is a few numbers about personal data, none of them a place or a date: a fitted walk.
    """

    level: Level
    min_people: int | None = None
    epsilon: float | None = None

    def __post_init__(self) -> None:
        if self.level not in _WEAKEST_FIRST:
            raise ValueError(f"unknown privacy level {self.level!r}")

    def __str__(self) -> str:
        return {
            "personal": "NOT FOR SHARING: it can show where single people live, work and go",
            "summary": "summary of personal traces: it holds no real place, but may rest on few people",
            "pooled": f"pooled: everything learned rests on at least {self.min_people} people",
            "differential": f"differentially private for each person, at epsilon {self.epsilon or 0:g}",
            "public": "public: made from no personal records",
        }[self.level]

    def to_dict(self) -> dict[str, Any]:
        """The form kept in files; ``Privacy(**form)`` reads it back."""
        return asdict(self)

    def summarised(self) -> "Privacy":
        """The label of a few statistics of this data, with no position among them."""
        return Privacy("summary") if self.level == "personal" else self

    def mixed_with(self, other: "Privacy") -> "Privacy":
        """The label of something made from both: the weaker one. Two budgets add up."""
        if self.epsilon and other.epsilon:
            return Privacy("differential", epsilon=self.epsilon + other.epsilon)
        return min(self, other, key=lambda p: (_WEAKEST_FIRST.index(p.level), p.min_people or 0))


PERSONAL = Privacy("personal")
PUBLIC = Privacy("public")
