"""When two nodes are in contact. Each rule knows the options that set it, and the settings to save."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from wherewalk.core.errors import InputError
from wherewalk.core.units import Quantity, metres, seconds, show_duration, show_length
from wherewalk.network.contacts.cells import Cell

DEFAULT_RANGE = "250m"


@dataclass(frozen=True)
class WithinRange:
    """Tracks are at most ``range_m`` apart. With ``hold``, nodes also stand at their two ends."""

    range_m: float
    hold: bool
    options: ClassVar = ("range", "hold")

    @classmethod
    def parse(cls, radio_range: Quantity | None, hold: bool) -> Self:
        """From the options."""
        range_m = metres(DEFAULT_RANGE if radio_range is None else radio_range, "--range")
        if not 1e-3 <= range_m <= 1e8:
            raise InputError(f"--range is {radio_range}; give from a millimetre to 100000km")
        return cls(range_m, hold)

    def __str__(self) -> str:
        return f"within {show_length(self.range_m)}"

    def settings(self) -> dict[str, Any]:
        """What to save with the output."""
        return asdict(self)


@dataclass(frozen=True)
class SameCell:
    """People's last records share a cell, and neither is ``max_age_s`` old."""

    cell: Cell
    max_age_s: float | None
    options: ClassVar = ("cell", "max_age")

    @classmethod
    def parse(cls, cell: Quantity | None, max_age: Quantity | None, planar: bool) -> Self:
        """From the options."""
        return cls(Cell.parse(cell, planar), None if max_age is None else seconds(max_age, "--max-age"))

    def __str__(self) -> str:
        age = f", under {show_duration(self.max_age_s)} ago" if self.max_age_s else ""
        return f"last seen in the same {self.cell} cell{age}"

    def settings(self) -> dict[str, Any]:
        """What to save with the output."""
        return {"cell_deg" if self.cell.degrees else "cell_m": self.cell.size, "max_age_s": self.max_age_s}


@dataclass(frozen=True)
class AsTraced:
    """A contact trace says so. ``slot_s`` is the length of a time slot, if each row was one."""

    slot_s: float | None

    @property
    def options(self) -> tuple[str, ...]:
        """A trace of intervals has no use for a slot."""
        return ("slot",) if self.slot_s else ()

    def __str__(self) -> str:
        return "as in the trace"

    def settings(self) -> dict[str, Any]:
        """What to save with the output."""
        return {"slot_s": self.slot_s} if self.slot_s else {}


ContactRule = WithinRange | SameCell | AsTraced
