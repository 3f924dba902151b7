"""JSON as a table: an object on each line, or the features of GeoJSON."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.formats.files import Text
from wherewalk.formats.tables.sql import query
from wherewalk.formats.tables.table import TableOptions, TableSource, in_batches, text_table

LINES_ENDINGS = (".jsonl", ".ndjson")
GEOJSON = "GeoJSON"

_NO_OBJECT = "that are no JSON object"
_IF_OBJECT = "CASE WHEN json_valid(t) AND starts_with(ltrim(t), '{{') THEN {} END"


def json_table(text: Text, options: TableOptions, executor: Executor | None) -> TableSource | None:
    """The table of a file that holds JSON. One whose rows lie within a document is refused."""
    head = "\n".join(text.head).lstrip()
    ending = text.file.ending
    if ending in LINES_ENDINGS and not head.startswith("["):
        return _lines_table(text, options)
    if ending != ".geojson" and not re.match(r'\{\s*"|\[\s*[{\]]', head):
        return None
    if ending == ".geojson" or re.search(r'"type"\s*:\s*"Feature', head):
        text.require_whole(executor)
        return _features_table(text, options)
    if re.match(r"\{[^[\n]*\}\s*$|\{.*\}\n\{", head):
        return _lines_table(text, options)
    listed = re.match(r'\{[^[]*?("[^"]+")\s*:\s*\[', head)
    raise InputError(
        f"{text.file.path} is JSON, which is read only as GeoJSON or with an object on each line; convert "
        f"it: jq -c '.{listed[1] if listed else ''}[]' FILE > out.jsonl"
    )


def _lines_table(text: Text, options: TableOptions) -> TableSource:
    what = f"the lines of {text.file.path}"
    keys = (
        query(lines, f"DISTINCT {_IF_OBJECT.format('json_keys(t)')} AS keys", what)["keys"].drop_null()
        for lines in text.line_batches()
    )
    names = _names(text, (one for some in keys for one in sorted(some.to_pylist())), options)

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        pointers = ["/" + names[i].replace("~", "~0").replace("/", "~1") for i in positions]
        for lines in text.line_batches():
            lines = lines.filter(pc.invert(pc.utf8_is_space(lines)))
            cells = f"{_IF_OBJECT.format('json_extract_string(t, $pointers)')} AS cells"
            rows = query(lines, cells, what, pointers=pointers)["cells"]
            left_out[_NO_OBJECT] += rows.null_count
            columns = [pc.list_element(rows.drop_null(), i) for i in range(len(positions))]
            yield from in_batches(pa.table(columns, pointers))

    return text_table(text, "JSON Lines", names, read, options)


def _features_table(text: Text, options: TableOptions) -> TableSource:
    import shapely

    from wherewalk.formats import geojson

    features = geojson.parse_features(text.whole(geojson.MAX_BYTES), text.file.path)
    if not len(features.shapes):
        raise InputError(f"{text.file.path} holds no shape")
    names = _names(text, features.properties, options)

    def column(position: int) -> pa.Array:
        if position == len(names):
            return pa.array(shapely.to_wkb(features.shapes), pa.binary())
        cells = (properties.get(names[position]) for properties in features.properties)
        return pa.array([c if c is None or isinstance(c, str) else json.dumps(c) for c in cells], pa.string())

    def read(positions: Sequence[int], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        return in_batches(pa.table(list(map(column, positions)), list(map(str, positions))))

    geometry = "(geometry)" if "geometry" in names else "geometry"
    table = text_table(text, GEOJSON, [*names, geometry], read, options)
    return replace(
        table, rows=len(features.shapes), geometry=geometry, crs=features.crs, metadata=features.metadata
    )


def _names(text: Text, objects: Iterable[Iterable[str]], options: TableOptions) -> list[str]:
    """The keys of all the objects."""
    kinds = dict.fromkeys(map(tuple, objects))
    if options.alone and len(set(map(frozenset, kinds))) > 1:
        raise InputError(
            f"the objects of {text.file.path} differ in their keys, and a private fit lets no row decide "
            "which columns others have; give all the same keys, with null for what is missing"
        )
    return list(dict.fromkeys(key for keys in kinds for key in keys))
