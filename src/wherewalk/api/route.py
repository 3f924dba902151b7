"""``route``: carry messages over tracks, contacts or records with an opportunistic protocol."""

from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa

from wherewalk.api.network_source import Account, NetworkSource, SourceOptions
from wherewalk.api.result import TableResult
from wherewalk.api.traffic import Traffic
from wherewalk.core.errors import one_of, whole_number
from wherewalk.core.privacy import Privacy
from wherewalk.core.sections import Section
from wherewalk.core.units import Quantity, seconds, show_duration
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.network.protocols import PROTOCOLS
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.routing.experiment import carry
from wherewalk.network.statistics import SHARES, Interval, Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class RouteResult(TableResult):
    """Deliveries: ``source, destination, created_s, delivered_s, copies, run``, in the messages' order."""

    protocol: Protocol
    nodes: int
    outcome: Outcome
    """Of all runs together."""
    runs: list[Outcome]
    undeliverable: dict[str, int]
    """Messages that could not have arrived, by reason. They count as undelivered."""
    privacy: Privacy
    account: Account

    @property
    def delivery_share(self) -> float:
        """The share of the messages that arrived."""
        return self.outcome.delivery_share

    @property
    def median_delay_s(self) -> float | None:
        """None if half of the messages never arrived."""
        return self.outcome.delay_s(0.5)

    def interval(self, figure: Callable[[Outcome], float | None], most: float = np.inf) -> Interval | None:
        """The 95% confidence interval over the runs of any figure, such as ``lambda run: run.copies``."""
        return Interval.over([figure(run) for run in self.runs], most)

    def plot(self) -> "Figure":
        """The share delivered against time, and the tail of the delays."""
        from wherewalk.report.figures.network import delays_figure

        return delays_figure(self.outcome, self.runs)

    def _intervals(self) -> tuple[Interval | None, Interval | None, list[Interval | None]]:
        return (
            self.interval(lambda run: run.delivery_share, 1),
            self.interval(lambda run: run.copies_per_message),
            [Interval.over([run.delay_s(share) for run in self.runs]) for share in SHARES],
        )

    def to_dict(self) -> dict[str, Any]:
        outcome, (share, copies, delays) = self.outcome, self._intervals()
        return {
            "output": self.output,
            "protocol": self.protocol.name,
            "nodes": self.nodes,
            "runs": len(self.runs),
            "messages": len(outcome.delays_s),
            "delivered": outcome.delivered,
            "delivery_share": outcome.delivery_share,
            "median_delay_s": self.median_delay_s,
            "delay_quantiles_s": {str(q): outcome.delay_s(q) for q in SHARES},
            "copies": outcome.copies,
            "copies_per_message": outcome.copies_per_message,
            "intervals_95": {
                "delivery_share": share and asdict(share),
                "copies_per_message": copies and asdict(copies),
                "delay_quantiles_s": {str(q): d and asdict(d) for q, d in zip(SHARES, delays, strict=True)},
            },
            "hopeless": self.undeliverable,
            "seed": self.account.settings["seed"],
            "privacy": self.privacy.to_dict(),
        } | self.account.to_dict()

    def sections(self) -> list[Section]:
        outcome, settings, runs = self.outcome, self.account.settings, len(self.runs)
        drawn = "as listed" if settings["seed"] is None else f"at random, seed {settings['seed']}"
        rows = [
            ("Protocol", str(self.protocol)),
            ("Nodes", f"{self.nodes:,}, in contact {self.account.rule}"),
            (
                "Messages",
                f"{len(self.runs[0].delays_s):,} {drawn}" + f", in each of {runs:,} runs" * (runs > 1),
            ),
            *([("Time to live", show_duration(settings["ttl_s"]))] if settings["ttl_s"] is not None else []),
            *(("Undeliverable", f"{count:,} {reason}") for reason, count in self.undeliverable.items()),
            *self.account.closing_rows(self.privacy),
        ]

        def row(
            name: str, value: float | None, interval: Interval | None, show: Callable[[float], str]
        ) -> list[str]:
            spread = "{} ({} to {})".format(*map(show, astuple(interval))) if interval else "-"
            return [name, "never" if value is None else show(value), *[spread] * (runs > 1)]

        share, copies, delays = self._intervals()
        figures = [
            row("Delivered", outcome.delivery_share, share, "{:.1%}".format),
            *(
                row(f"Delay, {q:.0%} quantile", outcome.delay_s(q), interval, show_duration)
                for q, interval in zip(SHARES, delays, strict=True)
            ),
            row("Copies per message", outcome.copies_per_message, copies, "{:,.2f}".format),
        ]
        header = ["", "All messages", "Mean of runs (95% interval)"] if runs > 1 else []
        note = "Quantiles are of all messages, the undelivered among them." * (outcome.delivery_share < 1)
        return [
            *self.account.sections,
            Section(f"Wrote {self.output}" if self.output else "Routing", rows),
            Section("Deliveries", figures, header, note),
        ]


def route(
    source: Source,
    output: PathLike | None = None,
    *,
    protocol: str | Protocol = "epidemic",
    messages: int | Source = 1000,
    relays: int | None = None,
    copies: int | None = None,
    time_unit: Quantity | None = None,
    ttl: Quantity | None = None,
    during: Quantity | None = None,
    runs: int = 1,
    seed: int | None = None,
    report: PathLike | None = None,
    **options: Unpack[SourceOptions],
) -> RouteResult:
    """Route ``messages``, a table of them or a number to draw, with instant transfers and endless buffers.

    ``relays`` belongs to two-hop, ``copies`` to spray and ``time_unit`` to prophet. Random messages are
    created at any time, or only ``during`` the first so long; each of the ``runs`` draws new ones.

    >>> import pyarrow as pa
    >>> chain = pa.table({"a": [0, 1], "b": [1, 2], "start_s": [5, 20], "end_s": [9, 25]})
    >>> route(chain, messages=pa.table({"source": [0], "destination": [2], "created_s": [0]})).median_delay_s
    20.0
    """
    check_table_path(output)
    check_outputs([output, report], [source, messages, options.get("towers")])
    rule, unused = _chosen(protocol, relays, copies, time_unit)
    traffic = Traffic.parse(messages, runs, seed, ttl, during)
    opened = NetworkSource(source, options)
    with opened.work:
        network = opened.network()
        listed = traffic.over(network)
        sent = listed.messages
        known = (sent.source >= 0) & (sent.destination >= 0)
        delivered_s, made = np.full(len(sent), np.nan), np.zeros(len(sent), np.int64)
        found = carry(network, sent[np.flatnonzero(known)], rule, opened.work)
        delivered_s[known], made[known] = found.delivered_s, found.copies
    undeliverable: dict[str, int] = {}
    for reason, bad in (
        (f"name a node that is not in the network, such as {listed.unknown_node!r}", ~known),
        (
            f"are created after the run ends, at {network.span_s[1]:.10g} s",
            sent.created_s > network.span_s[1],
        ),
    ):
        undeliverable |= {reason: int(bad.sum())} if bad.any() else {}
    account = opened.account(*unused, *["during"] * (during is not None and traffic.count is None))
    account.settings.update({"protocol": rule.name} | asdict(rule) | traffic.settings())
    metadata = network.frame.to_dict() | account.settings
    by_run = [column.reshape(runs, -1) for column in (sent.created_s, delivered_s, made)]
    table = pa.table(
        {
            "source": listed.source,
            "destination": listed.destination,
            "created_s": sent.created_s,
            "delivered_s": pa.array(delivered_s, mask=np.isnan(delivered_s)),
            "copies": made,
            "run": np.arange(runs).repeat(len(sent) // runs),
        }
    )
    result = RouteResult(
        held=with_metadata(table, metadata),
        output=None if output is None else str(output),
        protocol=rule,
        nodes=len(network.nodes),
        outcome=Outcome.of(sent.created_s, delivered_s, made),
        runs=[Outcome.of(*columns) for columns in zip(*by_run, strict=True)],
        undeliverable=undeliverable,
        privacy=network.frame.privacy,
        account=account,
    )
    if output is not None:
        write_table(output, [table], metadata)
    if report is not None:
        from wherewalk.report.figures.network import DELAYS_CAPTION, write_report

        title = f"Routing in {opened.name}: {rule.name}"
        write_report(report, title, result.plot(), DELAYS_CAPTION, result.sections(), result.privacy)
    return result


def _chosen(
    protocol: str | Protocol, relays: int | None, copies: int | None, time_unit: Quantity | None
) -> tuple[Protocol, list[str]]:
    """The protocol with the settings that it has a field for, and the names of the others."""
    rule = (
        protocol if isinstance(protocol, Protocol) else PROTOCOLS[one_of(protocol, "--protocol", PROTOCOLS)]()
    )
    own = {field.name for field in fields(rule)}
    if "copies" in own and copies is None and relays is not None:  # the source keeps one
        relays, copies = None, whole_number(relays, "--relays", 1, 2**20) + 1
    time_unit_s = None if time_unit is None else seconds(time_unit, "--time-unit")
    given = {"relays": relays, "copies": copies, "time_unit_s": time_unit_s}
    given = {name: value for name, value in given.items() if value is not None}
    unused = [name.removesuffix("_s") for name in given if name not in own]
    return replace(rule, **{name: value for name, value in given.items() if name in own}), unused
