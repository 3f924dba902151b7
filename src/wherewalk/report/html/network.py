"""The pages of ``contacts --report`` and ``route --report``: the figure first, and the tables under it."""

from wherewalk.core.privacy import Privacy
from wherewalk.formats.write.output import PathLike
from wherewalk.network.routing.experiment import Experiment
from wherewalk.network.source import Provenance
from wherewalk.network.statistics import ContactStatistics
from wherewalk.report.figures.network import contacts_figure, delays_figure
from wherewalk.report.html.page import Block, Chart, Notice, write_page
from wherewalk.report.text.network import contacts_sections, routing_sections


def write_contacts_page(
    path: PathLike, found: ContactStatistics, provenance: Provenance, output: str | None
) -> None:
    """The distributions of inter-contact times and of durations."""
    chart = Chart(
        contacts_figure(found),
        "The share of inter-contact times and of contacts that last longer than each time. A power law is a "
        "straight line. The dashed laws are fitted to the tail alone.",
    )
    blocks = _opening(found.contacts.frame.privacy, chart)
    blocks += contacts_sections(found, provenance, output)
    write_page(path, f"Contacts in {provenance.name}", blocks, privacy=found.contacts.frame.privacy)


def write_routing_page(
    path: PathLike, experiment: Experiment, provenance: Provenance, output: str | None
) -> None:
    """The distribution of delays."""
    chart = Chart(
        delays_figure(experiment.outcome, experiment.runs),
        "The share of all messages that arrived within each delay, and on a logarithmic scale the share that "
        "had not. Undelivered messages stay in both, so the curves level off where deliveries end. If there "
        "are several runs, each is a grey line.",
    )
    blocks = _opening(experiment.frame.privacy, chart)
    blocks += routing_sections(experiment, provenance, output)
    write_page(
        path,
        f"Routing in {provenance.name}: {experiment.setup.protocol.name}",
        blocks,
        privacy=experiment.frame.privacy,
    )


def _opening(privacy: Privacy, chart: Chart) -> list[Block]:
    if privacy.level != "personal":
        return [chart]
    return [Notice("Made from personal data, or from data with no privacy label.", warning=True), chart]
