"""Records as call records, in the layouts of bandicoot and FlowKit.

Both want a partner and a duration, which records do not have: every row is an outgoing call of 60 s to
`PARTNER`. Measures of mobility and of timing are sound, and measures of the social network mean nothing.
"""

from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats, Ints, grouped
from wherewalk.core.clock import day_text
from wherewalk.core.errors import InputError
from wherewalk.core.observations import Observations
from wherewalk.core.projection import Projection
from wherewalk.core.records import Records
from wherewalk.core.units import DAY_S
from wherewalk.formats.exports.geojson import degrees
from wherewalk.formats.exports.text import csv_cells, lines, slices, write_lines

PARTNER = "placeholder"
MAX_FILES = 1_000_000

_RESERVED = {"antennas", "people", "con", "prn", "aux", "nul"}
_RESERVED |= {f"{port}{number}" for port in ("com", "lpt") for number in range(10)}


@dataclass(frozen=True)
class Antennas:
    """The towers that the records name, or else one for each position. ``ids`` are cells of a CSV."""

    ids: pa.Array
    lon: Floats
    lat: Floats
    of_record: Ints

    @classmethod
    def of(cls, records: Records, seen: Observations, projection: Projection) -> Self:
        """Only the towers that are used are listed."""
        key = seen.x_m + 1j * seen.y_m if seen.tower is None else seen.tower
        distinct, first, of_record = np.unique(key, return_index=True, return_inverse=True)
        named = records.towers if seen.tower is not None else None
        ids = named.ids.take(distinct) if named else lines("A", np.arange(len(first)))
        return cls(csv_cells(ids), *degrees(projection, seen.x_m[first], seen.y_m[first]), of_record)


def write_bandicoot(folder: Path, records: Records, seen: Observations, projection: Projection) -> None:
    """A file for each person, ``antennas.csv``, and ``people.csv`` from file names to ids."""
    if len(seen.nodes) > MAX_FILES:
        raise InputError(f"bandicoot takes a file for each person, and the limit is {MAX_FILES:,}; use fewer")
    antennas, names = (
        Antennas.of(records, seen, projection),
        file_names(seen.nodes.cast(pa.string()).to_pylist()),
    )
    table = lines(antennas.ids, ",", antennas.lat, ",", antennas.lon, "\n")
    write_lines(folder / "antennas.csv", "antenna_id,latitude,longitude\n", [table])
    people = lines(csv_cells(pa.array(names)), ",", csv_cells(seen.nodes), "\n")
    write_lines(folder / "people.csv", "file,id\n", [people])
    local = pa.array(records.clock.local(seen.utc_s()), pa.timestamp("s"))
    header = "interaction,direction,correspondent_id,datetime,call_duration,antenna_id\n"
    for some in slices(len(names), 500):
        starts = seen.starts[some.start : some.stop + 1]
        rows = slice(starts[0], starts[-1])
        calls = lines(
            f"call,out,{PARTNER},", local[rows], ",60,", antennas.ids.take(antennas.of_record[rows]), "\n"
        )
        for name, first, count in zip(names[some], starts - starts[0], np.diff(starts), strict=False):
            write_lines(folder / f"{name}.csv", header, [calls.slice(first, count)])


def file_names(ids: list[str]) -> list[str]:
    """A name for each id that is safe and distinct on every file system. An id that can be its own name, is.

    >>> file_names(["007", "../x", "Ann", "ann"])
    ['007', '%2E%2E%2Fx', 'Ann~17239b6e25011033', 'ann~49915e0d7d4b402e']
    """
    names = [quote(one, safe="+").replace(".", "%2E").replace("~", "%7E") for one in ids]
    alike = Counter(name.lower() for name in names)
    return [
        f"{name[:80]}~{sha256(one.encode()).hexdigest()[:16]}"
        if alike[name.lower()] > 1 or name.lower() in _RESERVED or len(name) > 140
        else name
        for one, name in zip(ids, names, strict=True)
    ]


def write_flowkit(folder: Path, records: Records, seen: Observations, projection: Projection) -> None:
    """``calls_YYYYMMDD.csv`` for each local day, in order of time, and ``cells.csv``."""
    if seen.frame.tz is None:
        raise InputError("FlowKit needs times with a zone, and these records have none; give --tz")
    antennas, utc_s, days = Antennas.of(records, seen, projection), seen.utc_s(), records.reading.days
    point = lines("SRID=4326;POINT(", antennas.lon, " ", antennas.lat, ")")
    cells = lines(antennas.ids, ",0,", antennas.ids, f",{day_text(days[0])},,", point, "\n")
    write_lines(
        folder / "cells.csv",
        "id,version,site_id,date_of_first_service,date_of_last_service,geom_point\n",
        [cells],
    )
    users, node, instants = (
        csv_cells(seen.nodes),
        seen.node(),
        pa.array(utc_s, pa.timestamp("s", seen.frame.tz)),
    )

    def calls(rows: Ints) -> pa.Array:
        time, cell = (
            pc.strftime(instants.take(rows), "%Y-%m-%d %H:%M:%S%Ez"),
            antennas.ids.take(antennas.of_record[rows]),
        )
        return lines(time, f",{PARTNER},", rows, ",", users.take(node[rows]), ",", cell, ",true,60,\n")

    order, starts = grouped(np.searchsorted(days, records.clock.local(utc_s) // DAY_S), len(days))
    header = "datetime,msisdn_counterpart,id,msisdn,location_id,outgoing,duration,tac\n"
    for day, rows in zip(days, np.split(order, starts[1:-1]), strict=True):
        rows = rows[np.argsort(utc_s[rows], kind="stable")]
        name = f"calls_{day_text(day).replace('-', '')}.csv"
        write_lines(folder / name, header, (calls(rows[some]) for some in slices(len(rows))))
