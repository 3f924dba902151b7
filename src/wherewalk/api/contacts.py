"""``contacts``: who was near whom and when, and the laws of contact durations and inter-contact times."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from wherewalk.api.result import TableResult
from wherewalk.core.sections import Section
from wherewalk.core.units import Quantity, seconds
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.network.source import NetworkSource, Provenance, SourceOptions
from wherewalk.network.statistics import ContactStatistics, TimeSample
from wherewalk.report.text.network import contacts_sections

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class ContactsResult(TableResult):
    """Contacts: ``a, b, start_s, end_s``, in order of start. Their statistics are worked out on request."""

    statistics: ContactStatistics
    provenance: Provenance

    @property
    def durations(self) -> TimeSample:
        """How long contacts last."""
        return self.statistics.durations

    @property
    def inter_contact(self) -> TimeSample:
        """The times between a pair's contacts."""
        return self.statistics.inter_contact

    @property
    def slope(self) -> float | None:
        """Of the inter-contact times' log-log CCDF."""
        return self.statistics.slope

    def plot(self) -> "Figure":
        """The two distributions, with the fitted laws."""
        from wherewalk.report.figures.network import contacts_figure

        return contacts_figure(self.statistics)

    def to_dict(self) -> dict[str, Any]:
        return {"output": self.output} | self.statistics.to_dict() | self.provenance.to_dict()

    def sections(self) -> list[Section]:
        return contacts_sections(self.statistics, self.provenance, self.output)


def contacts(
    source: Source,
    output: PathLike | None = None,
    *,
    tail_from: Quantity | None = None,
    report: PathLike | None = None,
    **options: Unpack[SourceOptions],
) -> ContactsResult:
    """Find the contacts in tracks or records, or read a contact trace, and describe them.

    Tracks are in contact within ``range`` (default 250 m), at exact times. Records are in contact while
    their last known positions share a ``cell`` (default 0.01 degree). Tails are fitted from ``tail_from``,
    by default the median.

    >>> import pyarrow as pa
    >>> passing = pa.table({"node": [0, 0, 1], "t_s": [0, 100, 0], "x_m": [0, 100, 50], "y_m": [0, 0, 0]})
    >>> contacts(passing, range="10m").table.to_pylist()
    [{'a': 0, 'b': 1, 'start_s': 40.0, 'end_s': 60.0}]
    """
    check_table_path(output)
    check_outputs([output], [source, options.get("towers")], report)
    tail_from_s = None if tail_from is None else seconds(tail_from, "--tail-from")
    opened = NetworkSource(source, options)
    with opened.executor:
        found = opened.contacts()
    provenance = opened.provenance()
    metadata = found.metadata() | provenance.settings
    result = ContactsResult(
        held=with_metadata(found.to_arrow(), metadata),
        output=None if output is None else str(output),
        statistics=ContactStatistics(found, tail_from_s, provenance.settings.get("slot_s")),
        provenance=provenance,
    )
    if output is not None:
        write_table(output, [result.table], metadata)
    if report is not None:
        from wherewalk.report.html.network import write_contacts_page

        write_contacts_page(report, result.statistics, provenance, result.output)
    return result
