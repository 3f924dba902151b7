"""Outputs appear whole or not at all, and never on top of an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wherewalk.core.errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work starts, outputs that collide with each other or with an input.

    ``inputs`` may hold anything that a command was given: paths, lists of paths, tables or None.
    """
    given = [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]
    read = [Path(item) for item in given if isinstance(item, str | os.PathLike)]
    written: list[Path] = []
    for output in outputs:
        if output is None:
            continue
        path = Path(output).resolve()
        for source in read:
            if source.exists() and (
                (path.exists() and path.samefile(source)) or path in source.resolve().parents
            ):
                raise InputError(f"writing {output} would replace the input {source}; choose another name")
            if source.is_dir() and source.resolve() in path.parents and is_table_path(output):
                raise InputError(
                    f"{output} would become part of the input folder {source}; write it elsewhere"
                )
        if path in written:
            raise InputError(f"{output} is named for two outputs; give each its own name")
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"cannot write {output}: {blocker.name} is a file, not a folder")
        written.append(path)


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
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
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
            if not (entry.is_file() and any(entry.match(pattern) for pattern in ours)):
                raise InputError(
                    f"the folder {path} holds {entry.name}, which would be lost; name a new folder"
                )
    draft, old = _draft_beside(target), _draft_beside(target)
    try:
        draft.mkdir()
        yield draft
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
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.unfinished")
