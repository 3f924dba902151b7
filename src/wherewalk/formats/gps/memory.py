"""The memory that measuring traces takes. They are held whole, so what would not fit is refused."""

import math
from dataclasses import dataclass

from wherewalk.core.errors import InputError

# Each is the peak for one item over all the stages, with a report and a table of steps.
_PROGRAM_BYTES = 400_000_000
_FIX_BYTES = 70
_SAMPLE_BYTES = 90
_STEP_BYTES = 110
_TRACE_BYTES = 500


@dataclass
class MemoryBudget:
    """What ``--memory`` allows, and how much of that is spoken for."""

    limit_bytes: int
    reserved_bytes: float = _PROGRAM_BYTES

    @property
    def free_bytes(self) -> int:
        """What is left."""
        return int(self.limit_bytes - self.reserved_bytes)

    def reserve(self, *, fixes: float = 0, samples: float = 0, steps: int = 0, traces: int = 0) -> None:
        """Claim room for what is about to be made."""
        self.reserved_bytes += (
            fixes * _FIX_BYTES + samples * _SAMPLE_BYTES + steps * _STEP_BYTES + traces * _TRACE_BYTES
        )
        if self.free_bytes < 0:
            raise InputError(
                f"these traces need {math.ceil(self.reserved_bytes / 1e8) / 10:,g}GB of memory or more, and "
                f"--memory is {self.limit_bytes / 1e9:g}GB; raise it, or give fewer traces"
                + (" or a longer --interval" if samples or steps else "")
            )

    def has_room(self, steps: int) -> bool:
        """Whether so many more steps could be held for a while."""
        return steps * _STEP_BYTES <= self.free_bytes
