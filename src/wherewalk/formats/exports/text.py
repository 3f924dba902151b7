"""What the exports share: lines made a column at a time, and a folder that knows which files are its own."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.arrays import Floats
from wherewalk.core.errors import InputError
from wherewalk.core.version import VERSION
from wherewalk.formats.write.output import PathLike, whole_folder
from wherewalk.formats.write.ownership import MANIFEST, fingerprints, is_personal, unedited
from wherewalk.formats.write.tables import escaped, joined, quoted

MAX_LINES = 500_000_000

_ROWS_AT_ONCE = 1 << 18


def decimals(values: Floats) -> pa.Array:
    """Numbers with every digit that they need, and never an exponent.

    >>> decimals(np.array([45.0, 1e-9, -0.0, 0.1])).to_pylist()
    ['45', '0.000000001', '0', '0.1']
    """
    text = pa.array(values + 0.0).cast(pa.string())
    if (odd := pc.match_substring(text, "e")).true_count:
        plain = [np.format_float_positional(value, trim="-") for value in values[np.asarray(odd)]]
        text = pc.replace_with_mask(text, odd, pa.array(plain))
    return text


def lines(*parts: Any) -> pa.Array:
    """Join text and columns, row by row."""
    columns = [decimals(p) if isinstance(p, np.ndarray) and p.dtype.kind == "f" else p for p in parts]
    return pc.binary_join_element_wise(
        *(c if isinstance(c, str) else pc.cast(c, pa.string()) for c in columns), ""
    )


def csv_cells(ids: pa.Array) -> pa.Array:
    """Ids as cells of a CSV file: quoted if need be, and kept from running in a spreadsheet."""
    text = escaped(ids.cast(pa.string()))
    return pc.if_else(pc.match_substring_regex(text, '[",\r\n]'), quoted(text), text)


def slices(rows: int, size: int = _ROWS_AT_ONCE) -> Iterator[slice]:
    """Rows in pieces small enough to hold as text."""
    return (slice(first, min(first + size, rows)) for first in range(0, rows, size))


def write_lines(path: Path, header: str, pieces: Iterable[pa.Array]) -> None:
    """Write a header and then each column of lines, in UTF-8 and with the line ends as given."""
    with path.open("wb") as file:
        file.write(header.encode())
        for piece in pieces:
            file.write(joined(piece))


def write_numbering(path: Path, nodes: pa.Array) -> None:
    """The table from a simulator's node numbers to ids."""
    write_lines(path, "number,id\n", [lines(np.arange(len(nodes)), ",", csv_cells(nodes), "\n")])


def check_lines(count: float, way_out: str) -> None:
    """Refuse an export that no simulator could load."""
    if count > MAX_LINES:
        raise InputError(
            f"the export would have {count:.1e} lines, and the limit is {MAX_LINES:.0e}; {way_out}"
        )


def described(about: dict[str, Any]) -> str:
    """What is saved with an export, as JSON."""
    return json.dumps({"version": VERSION} | about, indent=1)


def own_export(folder: Path) -> set[str]:
    """The names of the unedited files of an export in a folder."""
    return unedited(folder / MANIFEST)


@contextmanager
def export_folder(path: PathLike, about: dict[str, Any]) -> Iterator[Path]:
    """A folder that appears whole. It replaces only an earlier export that is as it was written."""
    with whole_folder(path, own_export, private=is_personal(about)) as folder:
        yield folder
        listed = fingerprints(sorted(folder.iterdir()))
        manifest = described(about | {"files": list(listed), "fingerprints": listed})
        (folder / MANIFEST).write_text(manifest, encoding="utf-8")


def exported_files(path: PathLike) -> list[str]:
    """The files of the export in a folder."""
    return list(json.loads(Path(path, MANIFEST).read_bytes())["files"])
