"""What to type for a table that has no header. It is only ever advice: nothing is read by these guesses."""

import re
from collections.abc import Sequence
from statistics import median

from wherewalk.core.clock import tz_at
from wherewalk.core.errors import InputError
from wherewalk.formats.tables.table import TableSource

_CLOCK = r".*\d:\d\d.*|1\d{9}(\d{3})*(\.\d+)?|20\d{12}"
_DATE = r"\d+[-/.]\w+[-/.]\d+"
_NUMBER = r"[-+]?\d+([.,]\d+)?"
_COORDINATE = r"[-+]?\d{1,3}[.,]\d+"
_POINT = r"(?i)(SRID=\d+;)?POINT.*"

_USUAL_SLOT_S = 20

_Column = list[str]


def no_header(table: TableSource, files: int, by_tower: bool, contacts: bool) -> InputError:
    """The refusal of a table, one of so many ``files``, in a command that may also take ``contacts``."""
    sample = table.sample({str(at): at for at in range(table.width)})
    columns = {
        int(key) + 1: [cell.strip() for cell in cells.to_pylist() if cell and cell.strip()]
        for key, cells in sample.values.items()
    }
    ways = _for_movement(columns, files, by_tower) or _for_tracks(columns)
    ways = ways or (_for_contacts(columns) if contacts else [])
    advice = "name its columns by position, with --user-column, --time-column and the like"
    if ways:
        advice = f"name its columns by position. If this fits, type: {' or else: '.join(ways)}"
    elif contacts:
        advice += ", or for contacts with --columns"
    return InputError(f"{table.name} has no header; {advice}. {table.columns.listing()}")


def _all_match(column: _Column, pattern: str) -> bool:
    """Whether nearly all do, for a real file has its odd rows."""
    return sum(bool(re.fullmatch(pattern, cell)) for cell in column) > 0.8 * len(column)


def _taken(columns: dict[int, _Column], pattern: str) -> int | None:
    position = next((at for at, column in columns.items() if _all_match(column, pattern)), None)
    columns.pop(position or 0, None)
    return position


def _for_movement(columns: dict[int, _Column], files: int, by_tower: bool) -> list[str]:
    rest = dict(columns)
    date, time = _taken(rest, _DATE), _taken(rest, _CLOCK)
    if time is None:
        return []
    when = f"--date-column {date} --time-column {time}" if date else f"--time-column {time}"
    if by_tower:
        where = [f"--tower-column {rest.popitem()[0]}"] if len(rest) == 2 else []
    elif point := _taken(rest, _POINT):
        numbers = _numbers(re.findall(_COORDINATE, columns[point][0]), _COORDINATE)
        orders = _likely_orders(*numbers) if len(numbers) == 2 else [False]
        where = [f"--point-column {point}{' --point-order lat,lon' if swapped else ''}" for swapped in orders]
    else:
        where = _for_coordinates(rest)
    user = _likely_user(rest, files, min(columns.keys() - rest.keys()))
    return [f"--user-column {user} {when} {place}" for place in where] if user else []


def _for_coordinates(columns: dict[int, _Column]) -> list[str]:
    found = [at for at, column in columns.items() if _all_match(column, _COORDINATE)]
    if not (pair := next(((at, at + 1) for at in found if at + 1 in found), None)):
        return []
    first, second = pair
    middle = [median(_numbers(columns.pop(at), _COORDINATE)) for at in pair]
    return [
        f"--lat-column {first} --lon-column {second}"
        if lat_first
        else f"--lat-column {second} --lon-column {first}"
        for lat_first in _likely_orders(*middle)
    ]


def _likely_orders(first: float, second: float) -> list[bool]:
    """Whether the latitude comes first, for each order that lies on land, or else on the globe."""
    places = {True: (second, first), False: (first, second)}
    places = {order: (lon, lat) for order, (lon, lat) in places.items() if abs(lat) <= 90 and abs(lon) <= 180}
    on_land = [order for order, at in places.items() if not tz_at(*at).startswith(("Etc", "Antarctica"))]
    return on_land or list(places)


def _for_tracks(columns: dict[int, _Column]) -> list[str]:
    """A node and a time in either order, of which only the time has fractions, and then x and y."""
    fractions = [at for at, column in columns.items() if _all_match(column, r"[-+]?\d+\.\d+")]
    if len(columns) != 4 or fractions not in ([1, 3, 4], [2, 3, 4]):
        return []
    node, time = (2, 1) if 1 in fractions else (1, 2)
    return [f"--user-column {node} --time-column {time} --x-column 3 --y-column 4"]


def _likely_user(columns: dict[int, _Column], files: int, first_known: int) -> int | str | None:
    """Flags, measurements and the numbers of rows name nobody. An id mostly comes before time and place."""
    ids = [
        at
        for at, column in columns.items()
        if column
        and not _all_match(column, _COORDINATE)
        and not (at > first_known and set(column) <= {"0", "1"})
    ]
    lasting = [at for at in ids if not _numbers_rows(columns[at])]
    before = [at for at in lasting if at < first_known]
    if before or (lasting and files == 1):
        return (before or lasting)[0]
    return None if ids and files == 1 else "file"


def _numbers_rows(column: _Column) -> bool:
    numbers = _numbers(column, r"\d+")
    return len(numbers) > 2 and numbers == [numbers[0] + step for step in range(len(column))]


def _numbers(column: Sequence[str], pattern: str) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in column if re.fullmatch(pattern, cell)]


def _for_contacts(columns: dict[int, _Column]) -> list[str]:
    """Haggle's ``a b start end``, or SocioPatterns' ``time a b``."""
    first, second, third, fourth = (columns.get(at, []) for at in (1, 2, 3, 4))

    def are_ids(*some: _Column) -> bool:
        return all(column and not _all_match(column, r".*[.:].*") for column in some)

    if are_ids(first, second) and _are_intervals(third, fourth):
        return ["--columns a,b,start,end"]
    times = _numbers(first, _NUMBER)
    rising = bool(times) and times == sorted(times) and times[-1] >= _USUAL_SLOT_S
    if are_ids(second, third) and (rising or _all_match(first, _CLOCK)):
        return ["--columns time,a,b"]
    return ["--columns a,b,time"] if len(columns) == 3 and _all_match(third, _CLOCK) else []


def _are_intervals(starts: _Column, ends: _Column) -> bool:
    """Contacts end after they start, and are short beside the run."""
    starts_s, ends_s = _numbers(starts, _NUMBER), _numbers(ends, _NUMBER)
    if not starts_s or len(starts_s) != len(ends_s):
        return _all_match(starts, _CLOCK) and _all_match(ends, _CLOCK)
    lengths_s = [end_s - start_s for start_s, end_s in zip(starts_s, ends_s, strict=True)]
    return min(lengths_s) >= 0 and max(lengths_s) > 0 and median(lengths_s) < max(starts_s)
