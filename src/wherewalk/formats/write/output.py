"""Outputs appear whole or not at all, and never on top of an input."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wherewalk.core.errors import InputError

PathLike = str | os.PathLike[str]

PARTS = "part-??????.parquet"
_PART_COUNT = "_parts"
_UNFINISHED = ".unfinished"


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work starts, outputs that collide with each other or with an input.

    ``inputs`` may hold anything that a command was given: paths, lists of paths, tables or None.
    """
    given = [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]
    paths = [os.fspath(item) for item in given if isinstance(item, str | os.PathLike)]
    read = [Path(match) for path in paths for match in ([path] if Path(path).exists() else glob.glob(path))]  # noqa: PTH207
    written: list[Path] = []
    for output in outputs:
        if output is None:
            continue
        if not isinstance(output, str | os.PathLike):
            raise InputError(f"got a {type(output).__name__} for an output; give a path")
        path = Path(output).resolve()
        for source in read:
            if path.exists() and (path.samefile(source) or path in source.resolve().parents):
                raise InputError(f"writing {output} would replace the input {source}; choose another name")
            if (columns := _columns_in(path)) and columns == _columns_in(source):
                raise InputError(
                    f"{output} has the columns of the input {source}, and would be lost; is the output's "
                    "name missing? Choose another name, or delete that file"
                )
            if source.is_dir() and source.resolve() in path.parents and is_table_path(output):
                raise InputError(
                    f"{output} would become part of the input folder {source}; write it elsewhere"
                )
        if path in written:
            raise InputError(f"{output} is named for two outputs; give each its own name")
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"cannot write {output}: {blocker.name} is a file, not a folder")
        written.append(path)


def _columns_in(path: Path) -> object:
    """What tells a table's columns, so that `-o data/*.csv` does not cost the first of the files."""
    if not (path.is_file() and is_table_path(path)):
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    with suppress(OSError, pa.ArrowException):
        if path.suffix.lower() == ".parquet":
            return pq.read_schema(path).names
        with pa.input_stream(path) as stream:
            return stream.read(1 << 12).splitlines()[:1]
    return None


def check_not_table(path: PathLike | None, what: str, example: str) -> None:
    """Refuse a table's name for a model or a report: it is a slip, and may be about to cost a data file."""
    if path is not None and (
        is_table_path(path) or os.fspath(path).lower().endswith((".xlsx", ".tsv", ".gz"))
    ):
        raise InputError(f"{path} is not a name for {what}; call it something like {example}")


def check_finished(path: Path) -> None:
    """Refuse an input that its writer did not finish, or a folder from which parts are missing."""
    if path.name.endswith(_UNFINISHED) or path.parent.name.endswith(_UNFINISHED):
        raise InputError(f"{path} was left by a run that did not finish; run that command again")
    if not path.is_dir():
        return
    if (path / "_temporary").is_dir():
        raise InputError(f"{path} holds _temporary, so the Spark job that writes it has not finished")
    if (path / "_delta_log").is_dir():
        raise InputError(
            f"{path} is a Delta table, whose files keep deleted rows; export it as plain Parquet"
        )
    numbers = [int(part.stem[5:]) for part in path.glob(PARTS) if part.stem[5:].isdecimal()]
    count = path / _PART_COUNT
    stated = count.read_bytes().strip() if count.is_file() else b""
    expected = int(stated) if stated.isdigit() else max(numbers, default=-1) + 1
    if len(numbers) != expected:
        raise InputError(f"{path} holds {len(numbers):,} parts, not {expected:,}; copy or write it again")


def is_folder_path(path: PathLike) -> bool:
    """Whether a path was typed with a closing slash, which asks for a folder."""
    return os.fspath(path).endswith(("/", os.sep))


def is_table_path(path: PathLike) -> bool:
    """Whether a path says how a table is to be written."""
    return is_folder_path(path) or os.fspath(path).lower().endswith((".parquet", ".csv", ".csv.gz"))


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside ``path`` to write to. It replaces ``path`` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
    draft = _draft_beside(target)
    try:
        with _naming(path):
            yield draft
            _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: PathLike, ours: tuple[str, ...]) -> Iterator[Path]:
    """Like `whole_file` for a folder. One that exists is replaced only if all its files match ``ours``."""
    target = Path(path).resolve()
    if target.exists():
        if not target.is_dir():
            raise InputError(f"cannot write the folder {path}: a file has that name")
        for entry in target.iterdir():
            if not (entry.is_file() and any(map(entry.match, (*ours, _PART_COUNT, ".DS_Store")))):
                raise InputError(
                    f"the folder {path} holds {entry.name}, which would be lost; name a new folder"
                )
    draft, old = _draft_beside(target), _draft_beside(target)
    try:
        with _naming(path):
            draft.mkdir()
            yield draft
            if parts := len(list(draft.glob(PARTS))):
                (draft / _PART_COUNT).write_bytes(b"%d\n" % parts)
            for file in filter(Path.is_file, draft.iterdir()):
                _flush(file)
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _draft_beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{_UNFINISHED}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Let a failure to write, such as a full disk, name the output rather than its hidden draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _UNFINISHED in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise
