"""The one reader of location records, behind every command that takes them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import TypedDict, cast

import numpy as np

from wherewalk.core.arrays import Floats
from wherewalk.core.clock import FIRST_DAY, LAST_DAY, Clock, checked_tz, day_number, tz_at
from wherewalk.core.errors import InputError, whole_number
from wherewalk.core.executor import Executor
from wherewalk.core.privacy import PERSONAL, Privacy
from wherewalk.core.projection import Area, Bounds, Projection, looks_like_degrees
from wherewalk.core.records import Reading, Records, Towers
from wherewalk.core.units import DAY_S, HOUR_S
from wherewalk.formats.records.buckets import KEY, Bucket, sample_hashes
from wherewalk.formats.records.clean import OUTSIDE, Cleaned, Cleaner, by_person, positions
from wherewalk.formats.records.dates import near_dates
from wherewalk.formats.records.scan import ScanSummary, scan
from wherewalk.formats.records.towers import TowerTable, read_towers
from wherewalk.formats.tables.columns import DATE, POSITION, TIME, TOWER, USER, Overrides, plain
from wherewalk.formats.tables.runs import run_of
from wherewalk.formats.tables.sources import Source, TableSource, files_and_frames, name_of, open_tables
from wherewalk.formats.tables.times import UNREADABLE, time_columns
from wherewalk.formats.tables.values import LeftOut, check_usable

RECORD_COLUMNS = (USER, TIME, DATE, TOWER, *POSITION)
_CENTRE_PEOPLE = 300

Locate = Callable[[Floats, Floats, bool], tuple[float, float]]
"""Finds the middle of a city from one position for each person: east, north, and whether they are planar."""


class ReadOptions(TypedDict, total=False):
    """How to read records. A column is given by name, or by position from 1."""

    towers: Source
    tz: str | None
    bounds: str | Sequence[float] | None
    since: str | date | None
    until: str | date | None
    min_days: int | None
    user_column: str | int | None
    time_column: str | int | None
    date_column: str | int | None
    lat_column: str | int | None
    lon_column: str | int | None
    x_column: str | int | None
    y_column: str | int | None
    tower_column: str | int | None
    time_format: str | None


def column_overrides(options: ReadOptions) -> Overrides:
    """The columns that the user named, by the key of their spec."""
    if unknown := set(options) - set(ReadOptions.__annotations__):
        raise TypeError(f"unknown option {min(unknown)!r}")
    return {spec.key: cast("str | int | None", options.get(f"{spec.key}_column")) for spec in RECORD_COLUMNS}


def read_records(
    source: Source,
    options: ReadOptions,
    executor: Executor,
    like: Records | None = None,
    locate: Locate | None = None,
) -> Records:
    """Read, clean and split records. They stay loadable until ``executor`` ends.

    With ``like``, the area and the time zone are those of the other set, so that the two can be compared.
    With ``locate``, they are taken from the point that it returns, and no row has a say in what becomes of
    another.
    """
    overrides = column_overrides(options)
    name = name_of(source)
    days = day_range(options)
    min_days = whole_number(options.get("min_days") or 1, "--min-days", 1, LAST_DAY)
    tz = options.get("tz")
    tz = checked_tz(tz) if tz else None
    tables, towers = _open(source, options.get("towers"), overrides)
    if any({"kind", "start_s", "end_s", "distance_m"} <= set(table.columns.names) for table in tables):
        raise InputError(f"{name} is a diary of stays and trips; give the records or tracks that go with it")
    buckets, kind, found = scan(tables, towers, options.get("time_format"), executor)
    check_timed(name, found.rows, found.left_out, "records")
    if towers and towers.planar != kind.planar:
        raise InputError(f"{name} and {towers.name} must both be in degrees, or both in metres")
    named_towers = towers if kind.by_tower else None

    if like:
        if like.area.projection.planar != kind.planar:
            raise InputError(f"{name} and {like.reading.name} must both be in degrees, or both in metres")
        area = like.area
        tz, tz_source = like.clock.tz, f"as in {like.reading.name}"
    else:
        tz_source = "given"
        if not tz:
            tz, tz_source = _carried_tz(tables, found, kind.planar)
        area, east, north = _area(name, options, buckets, named_towers, kind.planar, locate)
        if not (tz or kind.planar):
            tz, tz_source = _zone_of(name, area, east, north)
    if tz is None and found.instants:
        raise InputError(
            f"{name} has times in UTC or with an offset, but its positions do not say where it is; give --tz"
        )
    clock = Clock.of(tz, found.first_s // DAY_S, found.last_s // DAY_S)
    off_sun_h = (clock.offsets_s[0] / HOUR_S - area.projection.east / 15 + 12) % 24 - 12
    if tz_source == "given" and not kind.planar and abs(off_sun_h) > 4:  # no country's clocks are
        tz_source = (
            f"given, but CHECK IT: {abs(off_sun_h):.0f} hours from the sun's time at these coordinates"
        )

    cleaner = Cleaner(area=area, clock=clock, towers=named_towers, days=days, min_days=min_days)
    outcomes = []
    for bucket, outcome in zip(buckets, executor.map(cleaner, buckets, "Sorting by person"), strict=True):
        if bucket.file:
            bucket.file.unlink()
        outcomes.append(outcome)
    if not locate:  # which dates are far depends on everybody's rows
        outcomes = _without_far_dates(outcomes, cleaner, options, executor)
    cleaned = [outcome for outcome in outcomes if isinstance(outcome, Cleaned)]
    filtered = LeftOut()
    for outcome in outcomes:
        filtered.add(outcome.left_out if isinstance(outcome, Cleaned) else outcome)
    _check_kept(name, cleaned, filtered, may_span=bool(like or area.bounds))
    _check_sense(name, cleaned, tables[0])
    found.left_out.add(filtered)
    if towers:
        found.left_out.counts.update({f"towers {why}": n for why, n in towers.left_out.counts.items()})

    corners = np.concatenate([one.corners for one in cleaned]).astype(np.float64)
    low, high = corners.min(axis=0), corners.max(axis=0)
    east, north = area.projection.from_metres([low[0], high[0]], [low[1], high[1]])
    privacy = set(map(_privacy, tables))
    return Records(
        parts=[one.part for one in cleaned],
        area=area,
        clock=clock,
        towers=Towers(towers.ids, *area.projection.to_metres(towers.east, towers.north)) if towers else None,
        reading=Reading(
            name=name,
            people=sum(one.people for one in cleaned),
            records=sum(one.records for one in cleaned),
            days=np.unique(np.concatenate([one.days for one in cleaned])),
            bounds=(float(east[0]), float(north[0]), float(east[1]), float(north[1])),
            size_m=(float(high[0] - low[0]), float(high[1] - low[1])),
            tz=tz,
            tz_source=tz_source,
            left_out=dict(sorted((+found.left_out.counts).items())),
            examples=found.left_out.examples,
        ),
        privacy=privacy.pop() if len(privacy) == 1 else PERSONAL,
        run=run_of(tables),
        metadata=tables[0].metadata,
        names=found.names,
        numbered=found.numbered,
    )


def _open(
    source: Source, towers: Source, overrides: Overrides
) -> tuple[list[TableSource], TowerTable | None]:
    if towers is None:
        return open_tables(source, RECORD_COLUMNS, overrides, telling=(TIME, DATE)), None
    # The tower table may lie in the folder of records. A single file may be both.
    items = files_and_frames(source)
    tower_files = {item.resolve() for item in files_and_frames(towers) if isinstance(item, Path)}
    others = [item for item in items if not (isinstance(item, Path) and item.resolve() in tower_files)]
    tables = open_tables(others or items, RECORD_COLUMNS, overrides, telling=(TIME, DATE))
    if (tower := tables[0].columns.find(TOWER)) is not None and not tables[0].columns.headless:
        overrides = {**overrides, TOWER.key: tables[0].columns.names[tower]}
    return tables, read_towers(towers, overrides)


def _without_far_dates(
    outcomes: list[Cleaned | LeftOut], cleaner: Cleaner, options: ReadOptions, executor: Executor
) -> list[Cleaned | LeftOut]:
    """Leave out far dates, at each end for which the user gave no date."""
    cleaned = [outcome for outcome in outcomes if isinstance(outcome, Cleaned)]
    if not cleaned:
        return outcomes
    days, day = np.unique(np.concatenate([one.days for one in cleaned]), return_inverse=True)
    people = np.bincount(day, np.concatenate([one.day_people for one in cleaned]))
    records = np.bincount(day, np.concatenate([one.day_records for one in cleaned]))
    first, last = near_dates(days, people, records)
    near = (
        first if options.get("since") is None else int(days[0]),
        last if options.get("until") is None else int(days[-1]),
    )
    trimmed = executor.map(partial(cleaner.without_far_dates, near), cleaned, here=True)
    return [next(trimmed) if isinstance(outcome, Cleaned) else outcome for outcome in outcomes]


def _privacy(table: TableSource) -> Privacy:
    try:
        return Privacy(**table.metadata["privacy"])
    except (KeyError, TypeError, ValueError):
        return PERSONAL


def day_range(options: ReadOptions) -> tuple[int, int] | None:
    """The first and the last day to keep, if either was given."""
    since, until = options.get("since"), options.get("until")
    if since is None and until is None:
        return None
    first = FIRST_DAY if since is None else day_number(since, "--since")
    last = LAST_DAY if until is None else day_number(until, "--until")
    if first > last:
        raise InputError(f"--since {since} is after --until {until}")
    return first, last


def check_timed(name: str, rows: int, left_out: LeftOut, what: str) -> None:
    """`check_usable` for a table that is read with the options for times."""
    unreadable = UNREADABLE in dict(left_out.counts.most_common(1))
    check_usable(name, rows, left_out, what, ". See --time-format and --time-column" if unreadable else "")


def _check_kept(name: str, cleaned: list[Cleaned], filtered: LeftOut, may_span: bool) -> None:
    kept, outside = sum(one.records for one in cleaned), filtered.counts[OUTSIDE]
    if not may_span and outside > (kept + outside) / 5:
        raise InputError(
            f"{name}: {outside / (kept + outside):.0%} of the records are over 100 km from the median one, "
            "so they span several cities; choose one with --bounds=W,S,E,N"
        )
    if not kept:
        raise InputError(f"no record of {name} is left: {filtered.commonest()}")


def _check_sense(name: str, cleaned: list[Cleaned], table: TableSource) -> None:
    """Refuse what parses but comes from the wrong column."""
    people, records = sum(one.people for one in cleaned), sum(one.records for one in cleaned)
    latest_s = max(one.latest_s for one in cleaned)
    if records > 10 and not latest_s:
        raise InputError(f"{name} has dates but no times of day; name the column that has with --time-column")
    if records > 10 and latest_s < 24 * 60 and "date" in time_columns(table):
        raise InputError(
            f"{name}: every time is before 00:24, so the times may be hours or HHMM. Write them as HH:MM, "
            "or give a pattern such as --time-format '%Y-%m-%d 00%H%M'"
        )
    user = table.columns.names[table.columns.need(USER)]
    if people == records > 100 and plain(user) == "id" and table.columns.overrides.get(USER.key) is None:
        raise InputError(
            f"{name}: {user!r} differs in every row, so it is no person's id; name that with --user-column. "
            f"{table.columns.listing()}"
        )


def _carried_tz(tables: list[TableSource], found: ScanSummary, planar: bool) -> tuple[str | None, str]:
    """The zone of every time column, if we wrote it or nothing else tells. Elsewhere UTC is storage."""
    tz = min(found.tz_names)
    ours = all(table.metadata for table in tables)
    if len(found.tz_names) == 1 and (ours or (planar and not tz.startswith(("UTC", "Etc/", "GMT")))):
        with suppress(InputError):
            return checked_tz(tz), "from the table"
    return None, "clock times as written"


def _area(
    name: str,
    options: ReadOptions,
    buckets: list[Bucket],
    towers: TowerTable | None,
    planar: bool,
    locate: Locate | None,
) -> tuple[Area, Floats, Floats]:
    """The study area, and some typical positions."""
    bounds = None if (box := options.get("bounds")) is None else Bounds.parse(box, planar)
    east, north = _typical_positions(buckets, towers)
    if planar and not bounds and looks_like_degrees(east, north):
        raise InputError(
            f"{name}: x and y look like degrees; name them with --lon-column and --lat-column, "
            "or give --bounds if they are metres"
        )
    if locate:
        east, north = _one_position_each(buckets, towers)
        inside = bounds.contains(east, north) if bounds else slice(None)
        east, north = np.array([locate(east[inside], north[inside], planar)]).T
    projection = bounds.projection() if bounds else Projection.around(east, north, planar)
    return Area(projection, bounds), east, north


def _zone_of(name: str, area: Area, east: Floats, north: Floats) -> tuple[str, str]:
    inside = np.flatnonzero(area.contains(*area.projection.to_metres(east, north)))
    if not len(inside):
        return tz_at(area.projection.east, area.projection.north), "from the coordinates"
    if np.median(north[inside]) < -62:
        raise InputError(f"{name} lies in Antarctica. Are the lat and lon columns swapped? If not, give --tz")
    # A vote among real positions: the middle of a city may be sea, or over a border.
    votes = [tz_at(east[i], north[i]) for i in inside[:: len(inside) // 50 + 1]]
    tz = max(sorted(set(votes)), key=votes.count)
    if not tz.startswith("Etc/"):
        return tz, "from the coordinates"
    lon, lat = east[inside[0]], north[inside[0]]
    if abs(lon) < 90 and not tz_at(lat, lon).startswith(("Etc/", "Antarctica/")):
        raise InputError(f"{name} lies at sea. Are the lat and lon columns swapped? If not, give --tz")
    return tz, "from the coordinates, which lie at sea"


def _one_position_each(buckets: list[Bucket], towers: TowerTable | None) -> tuple[Floats, Floats]:
    """The position in the middle one of each person's rows."""
    found = []
    for bucket in buckets:
        rows = bucket.rows()
        _, order, starts = by_person(rows[KEY])
        found.append(np.array(list(positions(rows[:, order[(starts[:-1] + starts[1:]) // 2]], towers))))
    east, north = np.concatenate(found, axis=1)
    return east, north


def _typical_positions(buckets: list[Bucket], towers: TowerTable | None) -> tuple[Floats, Floats]:
    """Nine positions for each of the people with the lowest hashes, so that nobody outweighs others."""
    samples: list[Floats] = []
    for bucket in buckets:
        rows = bucket.rows()
        people, order, starts = by_person(rows[KEY])
        for person in np.argsort(sample_hashes(people))[: _CENTRE_PEOPLE - len(samples)]:
            own = np.array(list(positions(rows[:, order[starts[person] : starts[person + 1]]], towers)))
            spread = np.linspace(0, own.shape[1], 19)[1::2].astype(np.int64)
            samples.append(own[:, np.argsort(own[0] + own[1])[spread]])
        if len(samples) == _CENTRE_PEOPLE:
            break
    east, north = np.concatenate(samples, axis=1)
    return east, north
