"""Who each row is about: a column, or the name of its file or folder.

Taking rows, trips or days for people would make one person's places look like a crowd's, so in doubt we ask.
"""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow.compute as pc

from wherewalk.core.errors import InputError
from wherewalk.formats.movement.logs import GEOLIFE
from wherewalk.formats.movement.options import BY_PATH
from wherewalk.formats.movement.xml_logs import GPX
from wherewalk.formats.tables.columns import USER, ColumnSpec, plain, words
from wherewalk.formats.tables.table import TableSource
from wherewalk.formats.tables.values import as_ids

_BANDICOOT = {"interaction", "direction", "correspondent_id", "datetime"}
_MEASURED = (
    r"alt|altitude|ele|elevation|height|z|speed|velocity|accuracy|heading|bearing|course|[hvp]dop|sats?|"
    r"satellites|battery|occupancy|occupied|provider|mode|distance|duration|rssi|index|valid|unnamed|lac"
)
_ID_WORDS = r"id|ids|no|nr|num|number|name|plate|serial|token|hash|uuid|guid|tag|member|customer|account"
_NO_PERSON = (
    r"cell|tower|antenna|site|location|venue|place|zone|stop|route|trip|traj|trajectory|call|event|row"
)
_MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    r"(nov|dec)(ember)?"
)
_PART_OF_A_SERIES = (
    r"(19|20)\d\d[-_.]?[01]\d|\d[-_.]\d\d?[-_.](19|20)\d\d|(mon|tues|wednes|thurs|fri|satur|sun)day|"
    rf"(?<![a-z])({_MONTH})[-_ ]?\d|\d[-_ ]?({_MONTH})(?![a-z])|"
    r"^(part|chunk|day|week|month|batch|export|data|trip)[-_ ]?\d"
)


def with_people(
    tables: Sequence[TableSource], spec: ColumnSpec, used: Sequence[dict[str, int]], *, walkers: bool
) -> list[tuple[TableSource, int]]:
    """Each table and its column of people, which is added if the path names them.

    ``used`` are its other columns. ``walkers`` need only be told apart, so any file may be one, under its
    number.
    """
    found: dict[object, int | None] = {}
    longest = {table.columns.layout: table for table in sorted(tables, key=lambda table: table.rows)}
    unnamed = []
    people = []
    for number, (table, others) in enumerate(zip(tables, used, strict=True)):
        choice = table.options.overrides.get(USER.key)
        by_path = choice in BY_PATH and not table.columns.named(str(choice))
        layout = table.columns.layout
        if layout not in found:
            found[layout] = None if by_path else _column(longest[layout], spec, others)
        if (position := found[layout]) is not None:
            people.append((table, position))
            continue
        level = str(choice) if by_path else "folder" if _is_geolife(table) and not walkers else "file"
        if not (by_path or walkers or level == "folder" or set(table.columns.names) >= _BANDICOOT):
            unnamed.append((table, others))
        person = str(number) if walkers and not by_path else _named_by_path(table, level)
        people.append((table.with_constant(f"name of the {level}", person), len(table.columns.names)))
    _check_files_are_people(unnamed, len(tables))
    return people


def _column(table: TableSource, spec: ColumnSpec, others: dict[str, int]) -> int | None:
    columns = table.columns
    position = columns.find(spec)
    if position is None or columns.chosen(spec) or plain(columns.names[position]) != "id":
        return position
    spare = [at for at in range(table.width) if at != position and at not in others.values()]
    # A private fit that took trips for people would protect nobody, so there any unknown column is a rival.
    signs = (_may_name_people, _is_unknown) if table.options.alone else (_may_name_people,)
    if rivals := [at for at in spare if any(sign(columns.names[at]) for sign in signs)]:
        doubt = f"{columns.shown(position)} and {columns.shown(*rivals)} could each be the user"
    elif _numbers_rows(table, position):
        doubt = f"{columns.shown(position)} seems to number the rows or the calls, and not people"
    else:
        return position
    raise InputError(
        f"{table.name}: {doubt}. Name the column of people with --user-column, or give --user-column file or "
        f"--user-column folder if each of those is one person. {columns.listing()}"
    )


def _may_name_people(heading: str) -> bool:
    parts = words(heading)
    return bool(parts and re.fullmatch(_ID_WORDS, parts[-1]) and not re.fullmatch(_NO_PERSON, parts[0]))


def _is_unknown(heading: str) -> bool:
    """Whether a column holds something other than what loggers measure."""
    parts = words(heading)
    return bool(parts and not re.fullmatch(_MEASURED, parts[0]))


def _numbers_rows(table: TableSource, position: int) -> bool:
    """A row has an id of its own, and a call is two rows."""
    batch = next(table.batches({USER.key: position}, Counter()), None)
    if batch is None or len(ids := as_ids(batch, USER.key).drop_null()) < 3:
        return False
    return bool(pc.max(pc.value_counts(ids).field("counts")).as_py() <= (2 if len(ids) >= 20 else 1))


def _is_geolife(table: TableSource) -> bool:
    return bool(
        table.file and table.format == GEOLIFE and table.file.path.resolve().parent.name == "Trajectory"
    )


def _named_by_path(table: TableSource, level: str) -> str:
    if table.file is None:
        raise InputError(
            f"{table.name} has no user column; call it user, or give its name or position with "
            f"--user-column. {table.columns.listing()}"
        )
    if level == "file":
        return table.file.stem
    folder = table.file.path.absolute().parent
    return (folder.resolve().parent if _is_geolife(table) else folder).name


def _check_files_are_people(unnamed: Sequence[tuple[TableSource, dict[str, int]]], files: int) -> None:
    """Refuse, unless nothing but its file could tell whose a row is."""
    stems: set[str] = set()
    for table, used in unnamed:
        columns, stem = table.columns, _named_by_path(table, "file")
        spare = [columns.heading(at) for at in range(table.width) if at not in used.values()]
        if columns.headless:
            doubt = "" if files > 1 or not spare else "has columns that were not named"
        else:
            unknown = any(map(_is_unknown, spare))
            doubt = "has no user column" if unknown and table.format not in (GPX, GEOLIFE) else ""
        if stem in stems:
            doubt = "has no user column, and the name of another file"
        elif files > 1 and re.search(_PART_OF_A_SERIES, stem, re.IGNORECASE):
            doubt = "has no user column, and is named like a day or a part"
        elif table.options.alone and not doubt:
            doubt = "has no user column, and a private fit protects each person, who may have several files"
        if doubt:
            raise InputError(
                f"{table.name} {doubt}. Give the name or position of the people's ids with --user-column, or "
                "--user-column file or --user-column folder if each of those is one person. "
                f"{columns.listing()}"
            )
        stems.add(stem)
