"""Reading a whole document, GeoJSON or TOML, as text."""

import json
from pathlib import Path

from wherewalk.core.errors import InputError
from wherewalk.formats.write.output import PathLike


def read_text(path: PathLike, max_bytes: int) -> str:
    """A file's text. Both formats prescribe Unicode, so no other encoding is guessed at."""
    if not (file := Path(path)).is_file():
        raise InputError(f"{path}: {'not a regular file' if file.exists() else 'no such file'}")
    if file.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes / 1e6:,.0f} MB for such a file")
    data = file.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
