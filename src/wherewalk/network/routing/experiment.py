"""A routing experiment: some traffic carried over a network, in one or more runs, and how it fared."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from wherewalk.core.contacts import Contacts
from wherewalk.core.executor import Executor
from wherewalk.core.tracks import ReferenceFrame
from wherewalk.network.contacts.cells import Occupancy
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.routing.engine import carry
from wherewalk.network.routing.traffic import Traffic
from wherewalk.network.statistics import SHARES, Interval, Outcome

_LINK_BYTES = 25
"""For putting a contact, or a visit to a cell, on the timeline."""


@dataclass(frozen=True)
class Intervals:
    """95% confidence intervals over the runs. Each is None for one run, or if a run lacks the figure."""

    delivery_share: Interval | None
    copies_per_message: Interval | None
    delay_quantiles_s: dict[float, Interval | None]


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """What became of each message, and of each run."""

    protocol: Protocol
    traffic: Traffic
    nodes: int
    frame: ReferenceFrame
    deliveries: pa.Table
    outcome: Outcome
    """Of all runs together."""
    runs: list[Outcome]
    undeliverable: dict[str, int]
    """Messages that could not have arrived, by reason. They count as undelivered."""

    @classmethod
    def run(
        cls, network: Contacts | Occupancy, traffic: Traffic, protocol: Protocol, executor: Executor
    ) -> Self:
        """Carry the messages of all the runs."""
        listed = traffic.over(network, executor)
        messages = listed.messages
        known = (messages.source >= 0) & (messages.destination >= 0)
        links = len(network.start_s)
        executor.reserve(links * _LINK_BYTES, f"{links:,} contacts or visits", "use a shorter run")
        carried = carry(network, messages[np.flatnonzero(known)], protocol, executor)
        delivered_s = np.full(len(messages), np.nan)
        delivered_s[known] = carried.delivered_s
        copies = np.zeros(len(messages), np.int64)
        copies[known] = carried.copies

        last_s = network.span_s[1]
        reasons = {
            f"name a node that is not in the network, such as {listed.unknown_node!r}": ~known,
            f"are created after the run ends, at {last_s:.10g} s": messages.created_s > last_s,
        }
        columns = messages.created_s, delivered_s, copies
        by_run = zip(*(column.reshape(traffic.runs, -1) for column in columns), strict=True)
        deliveries = {
            "source": listed.source,
            "destination": listed.destination,
            "created_s": messages.created_s,
            "delivered_s": pa.array(delivered_s, mask=np.isnan(delivered_s)),
            "copies": copies,
            "run": np.arange(traffic.runs).repeat(len(messages) // traffic.runs),
        }
        return cls(
            protocol=protocol,
            traffic=traffic,
            nodes=len(network.nodes),
            frame=network.frame,
            deliveries=pa.table(deliveries),
            outcome=Outcome.of(*columns),
            runs=[Outcome.of(*run) for run in by_run],
            undeliverable={reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()},
        )

    def interval(self, figure: Callable[[Outcome], float | None], maximum: float = np.inf) -> Interval | None:
        """The 95% confidence interval over the runs of any figure that lies from 0 to ``maximum``."""
        return Interval.over([figure(run) for run in self.runs], maximum)

    @cached_property
    def intervals(self) -> Intervals:
        """Those of the figures that are reported."""
        return Intervals(
            self.interval(lambda run: run.delivery_share, maximum=1),
            self.interval(lambda run: run.copies_per_message),
            {share: Interval.over([run.delay_s(share) for run in self.runs]) for share in SHARES},
        )

    def settings(self) -> dict[str, Any]:
        """What to save with the output."""
        return {"protocol": self.protocol.name} | asdict(self.protocol) | self.traffic.settings()

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        outcome = self.outcome
        intervals = asdict(self.intervals)
        intervals["delay_quantiles_s"] = {str(q): one for q, one in intervals["delay_quantiles_s"].items()}
        return {
            "protocol": self.protocol.name,
            "nodes": self.nodes,
            "runs": len(self.runs),
            "messages": len(outcome.delays_s),
            "delivered": outcome.delivered,
            "delivery_share": outcome.delivery_share,
            "median_delay_s": outcome.delay_s(0.5),
            "delay_quantiles_s": {str(share): outcome.delay_s(share) for share in SHARES},
            "copies": outcome.copies,
            "copies_per_message": outcome.copies_per_message,
            "intervals_95": intervals,
            "hopeless": self.undeliverable,
            "seed": self.traffic.seed,
            "privacy": self.frame.privacy.to_dict(),
        }
