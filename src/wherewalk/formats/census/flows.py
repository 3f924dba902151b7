"""Reading commuter flows: how many jobs are held in one zone by people who live in another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats
from wherewalk.core.contacts import pair_keys
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.progress import BAR
from wherewalk.formats.census import lodes
from wherewalk.formats.census.breakdowns import (
    TOTAL_ZONE,
    check_counted_once,
    chosen_rows,
    conditions_of,
    unfolded_matrix,
)
from wherewalk.formats.census.zones import Zones
from wherewalk.formats.tables.columns import ColumnSpec
from wherewalk.formats.tables.sources import Source, files_and_frames, name_of, open_tables
from wherewalk.formats.tables.table import Batch, TableOptions, TableSource, formats_of
from wherewalk.formats.tables.values import LeftOut, as_ids, as_numbers, filled_rows, is_null

MAX_ROWS = 200_000_000
MAX_COUNT = 1e10

ORIGIN = ColumnSpec(
    "origin",
    "origin origin_id origin_zone origin_code h_geocode home home_zone home_id residence",
    "from from_zone from_id source orig o | home_area area_of_residence",
    "--origin-column",
)
DESTINATION = ColumnSpec(
    "destination",
    "destination destination_id destination_zone destination_code w_geocode work work_zone work_id workplace",
    "to to_zone to_id target dest d | work_area area_of_workplace",
    "--destination-column",
)
COUNT = ColumnSpec(
    "count",
    "count s000 flow jobs commuters workers",
    "total all n trips people persons value weight | all_people",
    "--count-column",
)
COLUMNS = (ORIGIN, DESTINATION, COUNT)

UNKNOWN_HOME, UNKNOWN_WORK = "with an unknown home zone", "with an unknown work zone"
OTHER_STATE = "with a home or workplace in a state whose zones were not given"
_UNKNOWN, _IN_OTHER_STATE = -1, -2
"""In place of a zone: no match, and a US block in a state of which there are no zones."""
_GROUP_ROWS = 1 << 20
_PREFIXES = (5, 11, 12)
"""A US block's code begins with those of its county, tract and block group."""

_ROLES = ("Home", "Work", "Count")
_LODES_COLUMNS = {"w_geocode", "h_geocode", "S000"}


@dataclass(frozen=True)
class Flows:
    """``count[i]`` people live in zone ``home[i]`` and work in zone ``work[i]``. A pair may come again."""

    home: NDArray[np.int32]
    work: NDArray[np.int32]
    count: NDArray[np.float32]
    lodes: bool = False
    """Whether every table has the columns of the Census Bureau's published files."""
    layout: dict[str, str] = field(default_factory=dict)


@dataclass
class Losses:
    """What was left out: ``rows`` that cannot be used, and the ``jobs`` of rows that name no known zone."""

    rows: LeftOut = field(default_factory=LeftOut)
    jobs: dict[str, float] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)
    totals: int = 0
    """Rows that sum up others, and so are no loss."""
    without_aux: list[str] = field(default_factory=list)
    """The US states whose jobs held from other states are in no file, and so cannot even be counted."""

    def add(self, other: "Losses") -> None:
        """Take in those of later rows."""
        self.rows.add(other.rows)
        self.jobs |= {reason: self.jobs.get(reason, 0) + jobs for reason, jobs in other.jobs.items()}
        self.examples = other.examples | self.examples
        self.totals += other.totals


def read_flows(
    source: Source, zones: Zones, options: TableOptions, executor: Executor, where: Sequence[str] = ()
) -> tuple[Flows, Losses]:
    """Read flows, and find their zones. Rows are matched on other threads while the next ones are split.

    Only the rows that meet each ``COLUMN=VALUE`` of ``where`` are read.
    """
    name = name_of(source)
    items = files_and_frames(source)
    lodes.check_distinct(items)
    tables = [
        table if table.columns.has(DESTINATION) else unfolded_matrix(table, zones.ids)
        for table in open_tables(items, COLUMNS, options.choosing(spec.key for spec in COLUMNS))
    ]
    conditions = conditions_of(where)
    tables = [chosen_rows(table, conditions) for table in tables]
    wanted = [{spec.key: table.columns.need(spec) for spec in COLUMNS} for table in tables]
    pieces = []
    losses = Losses(without_aux=lodes.without_aux(items))
    ragged = Counter[str]()
    for piece, lost in executor.map(_Matcher(zones.ids), _groups(name, tables, wanted, ragged), here=True):
        pieces.append(piece)
        losses.add(lost)
    losses.rows.counts += ragged
    kept = sum(len(piece.count) for piece in pieces)
    kept_jobs = sum(float(piece.count.sum(dtype=np.float64)) for piece in pieces)
    unknown_jobs = sum(jobs for reason, jobs in losses.jobs.items() if reason != OTHER_STATE)
    if unknown_jobs > kept_jobs or (losses.jobs and not kept):
        share = unknown_jobs / (unknown_jobs + kept_jobs) if kept_jobs else 1
        known = ", ".join(map(repr, zones.ids[:3].to_pylist()))
        example = losses.examples[max(losses.jobs, key=losses.jobs.__getitem__)]
        raise InputError(
            f"{share:.0%} of the jobs of {name} are in zones that {zones.name} lacks: {example}, but its ids "
            f"look like {known}. Give the zones of the same year and kind, or name their column with "
            "--zone-column"
        )
    if losses.rows.counts.total() > kept:
        raise InputError(f"most of {name} cannot be used: {losses.rows.commonest()}")
    if not any(piece.count.any() for piece in pieces):
        raise InputError(f"{name} has no commuters" + (f" where {' and '.join(where)}" if where else ""))
    columns = tables[0].columns
    roles = {label: columns.shown(wanted[0][spec.key]) for label, spec in zip(_ROLES, COLUMNS, strict=True)}
    flows = Flows(
        home=np.concatenate([piece.home for piece in pieces]),
        work=np.concatenate([piece.work for piece in pieces]),
        count=np.concatenate([piece.count for piece in pieces]),
        lodes=all(set(table.columns.names) >= _LODES_COLUMNS for table in tables),
        layout={"Read as": formats_of(tables)} | roles | ({"Only": ", ".join(where)} if where else {}),
    )
    may_break_down = len(tables) > 1 or len(columns.names) > len(COLUMNS)
    if may_break_down and not flows.lodes and not np.diff(np.sort(pair_keys(flows.home, flows.work))).all():
        check_counted_once(tables, wanted, conditions)
    return flows, losses


def _groups(
    name: str, tables: Sequence[TableSource], wanted: Sequence[dict[str, int]], ragged: Counter[str]
) -> Iterator[Batch]:
    """Long batches, since looking up each one begins with hashing all the zones."""
    total = 0
    with BAR.get()("Reading flows", sum(table.rows for table in tables)) as advance:
        for table, positions in zip(tables, wanted, strict=True):
            held: list[Batch] = []
            for batch in table.batches(positions, ragged):
                held.append(batch)
                rows = len(batch.values[COUNT.key])
                advance(rows)
                total += rows
                if total > MAX_ROWS:
                    raise InputError(f"{name} has over {MAX_ROWS:,} rows; keep those of one region")
                if batch.first_row + rows - held[0].first_row >= _GROUP_ROWS:
                    yield _joined(held)
                    held = []
            if held:
                yield _joined(held)


def _joined(batches: Sequence[Batch]) -> Batch:
    values = {key: pa.concat_arrays([batch.values[key] for batch in batches]) for key in batches[0].values}
    return replace(batches[0], values=values)


class _Matcher:
    """Turns a batch of rows into flows between the zones with these ``ids``."""

    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids

    def __call__(self, batch: Batch) -> tuple[Flows, Losses]:
        lost = Losses()
        keep = filled_rows(batch)
        count = as_numbers(batch, COUNT.key)
        lost.rows.drop(keep, np.isnan(count), "with no count", batch, COUNT.key)
        sound = (count >= 0) & (count <= MAX_COUNT)
        lost.rows.drop(keep, ~sound, "with a negative or impossible count", batch, COUNT.key)
        found = []
        for spec, reason in ((ORIGIN, UNKNOWN_HOME), (DESTINATION, UNKNOWN_WORK)):
            codes = as_ids(batch, spec.key).cast(pa.string())
            zone = np.array(pc.index_in(codes, self._ids).fill_null(_UNKNOWN))
            if len(missed := np.flatnonzero((zone < 0) & keep & ~is_null(codes))):
                spelled = codes.take(missed).dictionary_encode()
                zone[missed] = self._by_census_code(spelled.dictionary)[spelled.indices.to_numpy()]
                is_total = np.zeros(len(keep), np.bool_)
                is_total[missed] = pc.match_substring_regex(spelled.dictionary, TOTAL_ZONE).take(
                    spelled.indices
                )
                lost.totals += int(is_total.sum())
                keep &= ~is_total
            for mark, why in ((_UNKNOWN, reason), (_IN_OTHER_STATE, OTHER_STATE)):
                if (bad := (zone == mark) & keep).any():
                    lost.add(_unmatched(batch, spec.key, why, bad, count))
                    keep &= ~bad
            found.append(zone)
        home, work = found
        return Flows(home[keep], work[keep], count[keep].astype(np.float32)), lost

    def _by_census_code(self, codes: pa.Array) -> NDArray[np.int32]:
        """Match codes that lost a leading zero on one side, and US blocks to the larger zones they lie in."""
        numbers, zone_of, width = self._numbered
        blocks = pc.if_else(
            pc.match_substring_regex(codes, r"^\d{14,15}$"), pc.utf8_lpad(codes, 15, "0"), None
        )
        at = pc.index_in(_without_zeros(codes), numbers, skip_nulls=True)
        if width in _PREFIXES:
            within = _without_zeros(pc.utf8_slice_codeunits(blocks, 0, width))
            at = pc.coalesce(at, pc.index_in(within, numbers, skip_nulls=True))
        zone = np.array(zone_of.take(at).fill_null(_UNKNOWN), np.int32)
        if width in (*_PREFIXES, 15):
            states = pc.utf8_slice_codeunits(pc.utf8_lpad(numbers, width, "0"), 0, 2).unique()
            known = pc.is_in(pc.utf8_slice_codeunits(blocks, 0, 2), states).to_numpy(zero_copy_only=False)
            zone[~is_null(blocks) & ~known] = _IN_OTHER_STATE
        return zone

    @cached_property
    def _numbered(self) -> tuple[pa.Array, pa.Array, int]:
        """The numbers that stand for one zone each, those zones, and how many digits a US code would have."""
        table = pa.table({"number": _without_zeros(self._ids), "zone": np.arange(len(self._ids))}).drop_null()
        table = table.group_by("number").aggregate([("zone", "min"), ("zone", "count")])
        table = table.filter(pc.equal(table["zone_count"], 1))
        width = pc.max(pc.utf8_length(self._ids)).as_py() if len(table) else 0
        if width + 1 in (5, 11, 15):  # every code has lost its leading zero
            width += 1
        return table["number"].combine_chunks(), table["zone_min"].combine_chunks(), width


def _without_zeros(codes: pa.Array) -> pa.Array:
    """Codes of four or more digits without their leading zeros. Others, such as ``007``, give null."""
    return pc.if_else(pc.match_substring_regex(codes, r"^\d{4,}$"), pc.utf8_ltrim(codes, "0"), None)


def _unmatched(batch: Batch, key: str, reason: str, bad: NDArray[np.bool_], count: Floats) -> Losses:
    return Losses(
        jobs={reason: float(count[bad].sum())},
        examples={reason: batch.quote(key, int(bad.argmax()))},
    )
