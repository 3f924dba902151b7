"""``route``: carry messages over tracks, contacts or records with an opportunistic protocol."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from wherewalk.api.result import TableResult
from wherewalk.core.sections import Section
from wherewalk.core.units import Quantity
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.network.protocols import configured
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.routing.experiment import Experiment
from wherewalk.network.routing.traffic import Traffic
from wherewalk.network.source import NetworkSource, Provenance, SourceOptions
from wherewalk.network.statistics import Outcome
from wherewalk.report.text.network import routing_sections

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class RouteResult(TableResult):
    """Deliveries: ``source, destination, created_s, delivered_s, copies, run``, in the messages' order."""

    experiment: Experiment
    provenance: Provenance

    @property
    def outcome(self) -> Outcome:
        """How the messages of all runs fared."""
        return self.experiment.outcome

    @property
    def delivery_share(self) -> float:
        """The share of the messages that arrived."""
        return self.outcome.delivery_share

    @property
    def median_delay_s(self) -> float | None:
        """None if half of the messages never arrived."""
        return self.outcome.delay_s(0.5)

    def plot(self) -> "Figure":
        """The share delivered against time, and the tail of the delays."""
        from wherewalk.report.figures.network import delays_figure

        return delays_figure(self.outcome, self.experiment.runs)

    def to_dict(self) -> dict[str, Any]:
        return {"output": self.output} | self.experiment.to_dict() | self.provenance.to_dict()

    def sections(self) -> list[Section]:
        return routing_sections(self.experiment, self.provenance, self.output)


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
    check_outputs([output], [source, messages, options.get("towers")], report)
    chosen, unused = configured(protocol, relays, copies, time_unit)
    traffic = Traffic.parse(messages, runs, seed, ttl, during, options)
    opened = NetworkSource(source, options)
    with opened.executor:
        experiment = Experiment.run(opened.network(), traffic, chosen, opened.executor)
    provenance = opened.provenance(experiment.settings(), [*unused, *traffic.unused])
    metadata = experiment.frame.to_dict() | provenance.settings
    result = RouteResult(
        held=with_metadata(experiment.deliveries, metadata),
        output=None if output is None else str(output),
        experiment=experiment,
        provenance=provenance,
    )
    if output is not None:
        write_table(output, [result.table], metadata)
    if report is not None:
        from wherewalk.report.html.network import write_routing_page

        write_routing_page(report, experiment, provenance, result.output)
    return result
