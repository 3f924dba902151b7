"""Real against synthetic, for what a network sees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wherewalk.core.arrays import Floats
from wherewalk.crowds.meetings import RANGE_M, Meetings
from wherewalk.crowds.overlay import Crowds, overlaid
from wherewalk.stats.empirical import ks_distance
from wherewalk.stats.tails import MIN_VALUES
from wherewalk.walks.fit.fidelity import walked_samples
from wherewalk.walks.fit.pipeline import CHECKING_SEED
from wherewalk.walks.generate.stepper import tables_of
from wherewalk.walks.measure.homing import Homing
from wherewalk.walks.measure.samples import Samples
from wherewalk.walks.model.walk import Walk

UNSEEN_RANGE_M = 250.0
CONTACTS_GOAL = 2.0
DELIVERY_GOAL = 0.15
INTER_CONTACT_GOAL = 0.15

_SAMPLES = 600_000
_CONTACTS = 150_000
_MAX_CROWDS = 20


def _ks(real: Floats, walked: Floats) -> float | None:
    """None if the traces have too few such times to show their law."""
    return ks_distance(real, walked) if len(real) >= MIN_VALUES else None


@dataclass(frozen=True)
class AtRange:
    """The meetings of the traces and of the walk, within one range."""

    range_m: float
    real: Meetings
    walked: Meetings

    @property
    def contacts_ratio(self) -> float | None:
        """The walk's contacts over the traces', if those have any."""
        return self.walked.contacts / self.real.contacts if self.real.contacts else None

    @property
    def durations_ks(self) -> float | None:
        """The KS distance between the durations of contacts."""
        return _ks(self.real.durations_s, self.walked.durations_s)

    @property
    def inter_contact_ks(self) -> float | None:
        """The KS distance between inter-contact times."""
        return _ks(self.real.inter_contact_s, self.walked.inter_contact_s)

    @property
    def delivery_error(self) -> float:
        """The share of messages that the walk delivers, less that of the traces."""
        return self.walked.flooding.delivery_share - self.real.flooding.delivery_share

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        names = ("range_m", "contacts_ratio", "durations_ks", "inter_contact_ks", "delivery_error")
        sides = {"traces": self.real.to_dict(), "walk": self.walked.to_dict()}
        return {name: getattr(self, name) for name in names} | sides


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """The traces overlaid from second 0, against fresh ``crowds`` of as many walkers, each for as long."""

    real: Samples
    walked: Samples
    """The first of the crowds."""
    crowds: int
    tuned: AtRange
    unseen: AtRange
    real_homing: Homing
    walked_homing: Homing

    @classmethod
    def of(cls, walk: Walk, samples: Samples, seed: int = CHECKING_SEED) -> Self | None:
        """None for a single trace, which meets nobody."""
        real = overlaid(samples)
        if len(real) < 2:
            return None
        meetings = {range_m: Meetings.of(Crowds.of(real), range_m) for range_m in (RANGE_M, UNSEEN_RANGE_M)}
        affordable = min(_SAMPLES / len(real.x_m), _CONTACTS / (meetings[RANGE_M].contacts + 1))
        count = min(max(int(affordable), 1), _MAX_CROWDS)
        tables = tables_of(walk)
        crowds = Crowds.walked(tables, real.durations_s, count, seed)
        tuned, unseen = (AtRange(m, found, Meetings.of(crowds, m)) for m, found in meetings.items())
        walked = walked_samples(tables, np.tile(np.diff(real.starts), count), real.interval_s, seed)
        return cls(
            real=real,
            walked=walked.of_traces(np.arange(len(walked)) < len(real)),
            crowds=count,
            tuned=tuned,
            unseen=unseen,
            real_homing=Homing.of(real),
            walked_homing=Homing.of(walked),
        )

    @property
    def close(self) -> bool:
        """Whether contacts meet their goal at both ranges, and the rest theirs at the tuned one."""
        counts = [sorted([one.real.contacts, one.walked.contacts]) for one in (self.tuned, self.unseen)]
        return (
            all(more <= CONTACTS_GOAL * max(fewer, 1) for fewer, more in counts)
            and abs(self.tuned.delivery_error) <= DELIVERY_GOAL
            and (self.tuned.inter_contact_ks or 0) <= INTER_CONTACT_GOAL
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "nodes": len(self.real),
            "crowds": self.crowds,
            "ranges": [self.tuned.to_dict(), self.unseen.to_dict()],
            "returned_share": {
                "traces": self.real_homing.returned_share,
                "walk": self.walked_homing.returned_share,
            },
            "close": self.close,
        }
