"""What the readers of scenarios and of experiments share."""

import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from wherewalk.core.errors import InputError
from wherewalk.formats.files import read_text
from wherewalk.formats.write.output import PathLike

_MAX_BYTES = 1_000_000


def read_toml(path: PathLike) -> dict[str, Any]:
    """Parse a file."""
    try:
        return tomllib.loads(read_text(path, _MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}") from error


def check_keys(table: Mapping[str, Any], known: Collection[str], prefix: str, owner: str) -> None:
    """Refuse a key that is not ``known``, and name the nearest that is."""
    for key in table:
        if key not in known:
            close = get_close_matches(str(key).lower(), known, 1)
            way_out = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
            raise InputError(f"{prefix}{owner} has no key {key!r}; {way_out}")
