"""Reading a whole document, such as GeoJSON or TOML, as text."""

from pathlib import Path

from wherewalk.core.errors import InputError
from wherewalk.formats.output import PathLike


def read_text(path: PathLike, max_bytes: int) -> str:
    """A file's text, whatever its encoding and line ends."""
    from charset_normalizer import from_bytes

    if not (file := Path(path)).is_file():
        raise InputError(f"{path}: {'not a regular file' if file.exists() else 'no such file'}")
    if file.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes / 1e6:,.0f} MB for such a file")
    if (decoded := from_bytes(file.read_bytes()).best()) is None:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return str(decoded).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
