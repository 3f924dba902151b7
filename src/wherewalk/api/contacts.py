"""``contacts``: who was near whom and when, and the laws of contact durations and inter-contact times."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from wherewalk.api.network_source import Account, NetworkSource, SourceOptions
from wherewalk.api.result import TableResult
from wherewalk.core.contacts import Contacts
from wherewalk.core.sections import Section
from wherewalk.core.units import Quantity, seconds, show_duration
from wherewalk.formats.tables.sources import Source
from wherewalk.formats.write.output import PathLike, check_outputs
from wherewalk.formats.write.tables import check_table_path, with_metadata, write_table
from wherewalk.network.statistics import SHARES, SLOPE_RANGE_S, Spread, ccdf_slope
from wherewalk.report.text.tails import tail_section
from wherewalk.stats.empirical import quantile

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class ContactsResult(TableResult):
    """Contacts: ``a, b, start_s, end_s``, in order of start. Their statistics are worked out on request."""

    contacts: Contacts
    tail_from_s: float | None
    account: Account

    @cached_property
    def durations(self) -> Spread:
        """How long contacts last. Those cut by the start or the end of the run count as cut."""
        values_s = self.contacts.end_s - self.contacts.start_s
        return Spread.of(values_s, self.tail_from_s, self.account.settings.get("slot_s"))

    @cached_property
    def inter_contact(self) -> Spread:
        """The times from the end of a contact to the start of the same pair's next."""
        return Spread.of(self.contacts.gaps_s(), self.tail_from_s, self.account.settings.get("slot_s"))

    @property
    def pairs(self) -> int:
        """How many pairs ever meet."""
        return len(self.contacts.a) - len(self.inter_contact.values_s)

    @property
    def slope(self) -> float | None:
        """Of the inter-contact times' log-log CCDF from 10 minutes to 12 hours, if they reach that far."""
        return ccdf_slope(self.inter_contact.values_s)

    def plot(self) -> "Figure":
        """The two distributions, with the fitted laws."""
        from wherewalk.report.figures.network import contacts_figure

        return contacts_figure(self.inter_contact, self.durations)

    def to_dict(self) -> dict[str, Any]:
        contacts = self.contacts
        return {
            "output": self.output,
            "nodes": len(contacts.nodes),
            "contacts": len(contacts.a),
            "pairs": self.pairs,
            "span_s": list(contacts.span_s),
            "inter_contact": self.inter_contact.to_dict() | {"slope": self.slope},
            "durations": self.durations.to_dict(),
            "privacy": contacts.frame.privacy.to_dict(),
        } | self.account.to_dict()

    def sections(self) -> list[Section]:
        contacts, nodes = self.contacts, len(self.contacts.nodes)
        rows = [
            ("Nodes", f"{nodes:,} for {show_duration(contacts.span_s[1] - contacts.span_s[0])}"),
            ("In contact", self.account.rule),
            ("Contacts", f"{len(contacts.a):,}, among {self.pairs:,} of {nodes * (nodes - 1) // 2:,} pairs"),
            *self.account.closing_rows(contacts.frame.privacy),
        ]
        spreads = {"Inter-contact times": self.inter_contact, "Durations": self.durations}
        figures = [
            [name, f"{len(one.values_s):,}"]
            + [show_duration(x or 0) for x in (one.mean_s, *(quantile(one.values_s, s) for s in SHARES))]
            for name, one in spreads.items()
            if len(one.values_s)
        ]
        low, high = map(show_duration, SLOPE_RANGE_S)
        note = f"From {low} to {high}, the CCDF of inter-contact times has the slope {self.slope or 0:.2f}."
        header = ["", "Count", "Mean", *(f"{share:.0%}" for share in SHARES)]
        return [
            *self.account.sections,
            Section(f"Wrote {self.output}" if self.output else "Contacts", rows),
            *[Section("Times", figures, header, "" if self.slope is None else note)] * bool(figures),
            *(tail_section(one.tail, name, show_duration) for name, one in spreads.items() if one.tail),
        ]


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
    check_outputs([output, report], [source, options.get("towers")])
    tail_from_s = None if tail_from is None else seconds(tail_from, "--tail-from")
    opened = NetworkSource(source, options)
    with opened.work:
        found = opened.contacts()
    account = opened.account()
    metadata = found.metadata() | account.settings
    result = ContactsResult(
        held=with_metadata(found.to_arrow(), metadata),
        output=None if output is None else str(output),
        contacts=found,
        tail_from_s=tail_from_s,
        account=account,
    )
    if output is not None:
        write_table(output, [result.table], metadata)
    if report is not None:
        from wherewalk.report.figures.network import CONTACTS_CAPTION, write_report

        title = f"Contacts in {opened.name}"
        write_report(report, title, result.plot(), CONTACTS_CAPTION, result.sections(), found.frame.privacy)
    return result
