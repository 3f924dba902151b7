"""Outputs appear whole or not at all, and replace nothing but an earlier output of their kind."""

import errno
import glob
import json
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wherewalk.core.errors import InputError
from wherewalk.formats.write.ownership import (
    PART_COUNT,
    PARTS,
    REPORT,
    TABLE,
    fingerprints,
    kind_written,
    own_parts,
    unedited,
)

PathLike = str | os.PathLike[str]
OwnFiles = Callable[[Path], set[str]]
"""Names the files of a folder that an earlier output left there, and that a new one replaces."""

UNFINISHED = ".unfinished"
SET_ASIDE = f".replaced{UNFINISHED}"
"""Holds a folder's old files while the new ones move in. If it is left, the folder is a mix of both."""

_BYSTANDERS = (".DS_Store", "lost+found")
_NOT_OURS = (
    "writing {} would replace a file that is not an unedited output of wherewalk; choose another name, "
    "or delete it"
)


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[object] = (), report: PathLike | None = None
) -> None:
    """Refuse, before the work starts, tables, models and a ``report`` that cannot or must not be written.

    ``inputs`` may hold anything that a command was given: paths, lists of paths, tables or None.
    """
    paths = [path for path in outputs if path is not None]
    check_paths(paths if report is None else [*paths, report], inputs)
    for path in paths:
        if is_folder_path(path):
            check_folder(path, own_parts)
        else:
            check_file(path, TABLE if is_table_path(path) else None)
    if report is not None:
        check_not_table(report, REPORT, "report.html")
        check_file(report, REPORT)


def check_paths(outputs: Iterable[PathLike], inputs: Iterable[object]) -> None:
    """Refuse outputs that cannot be written, or that collide with each other or with an input."""
    given = [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]
    paths = [os.fspath(item) for item in given if isinstance(item, str | os.PathLike)]
    read = [Path(match) for path in paths for match in ([path] if Path(path).exists() else glob.glob(path))]  # noqa: PTH207
    written: list[Path] = []
    for output in outputs:
        if not isinstance(output, str | os.PathLike):
            raise InputError(f"got a {type(output).__name__} for an output; give a path")
        path = _resolved(output)
        _check_apart(output, path, list(filter(Path.exists, read)))
        if path in written:
            raise InputError(f"{output} is named for two outputs; give each its own name")
        written.append(path)
        try:
            tempfile.TemporaryFile(dir=next(filter(Path.is_dir, (path, *path.parents)))).close()
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from error


def _resolved(output: PathLike) -> Path:
    path = Path(os.path.realpath(output))
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        if error.errno == errno.ENOTDIR:
            blocker = next(filter(Path.exists, path.parents))
            raise InputError(f"cannot write {output}: {blocker.name} is a file, not a folder") from error
        raise InputError(f"cannot write {output}: {error.strerror}") from error
    return path


def _check_apart(output: PathLike, path: Path, inputs: list[Path]) -> None:
    columns = _columns_in(path)
    for source in inputs:
        if path.exists() and (path.samefile(source) or path in source.resolve().parents):
            raise InputError(f"writing {output} would replace the input {source}; choose another name")
        if columns and columns == _columns_in(source):
            raise InputError(
                f"{output} has the columns of the input {source}, and would be lost; is the output's "
                "name missing? Choose another name, or delete that file"
            )
        if source.is_dir() and source.resolve() in path.parents and is_table_path(output):
            raise InputError(f"{output} would become part of the input folder {source}; write it elsewhere")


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


def check_file(path: PathLike, kind: str | None) -> None:
    """Refuse to replace a file unless it is empty or an output of this ``kind``, or of any if it is None."""
    if _holds_anything(path):
        found = kind_written(Path(path))
        if found is None:
            raise InputError(_NOT_OURS.format(path))
        if kind not in (None, found):
            raise InputError(f"{path} is {found}, not {kind}, and would be lost; choose another name")


def check_files(paths: Iterable[PathLike], own: set[str]) -> None:
    """Refuse to replace any of some files whose name is not among our ``own``."""
    for path in paths:
        if _holds_anything(path) and Path(path).name not in own:
            raise InputError(_NOT_OURS.format(path))


def _holds_anything(path: PathLike) -> bool:
    target = _resolved(path)
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
    return target.exists() and target.stat().st_size > 0


def check_folder(path: PathLike, own_files: OwnFiles) -> None:
    """Refuse a folder that holds anything but an earlier output."""
    target = _resolved(path)
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"cannot write the folder {path}: a file has that name")
    others = {entry.name for entry in target.iterdir() if not entry.name.endswith(UNFINISHED)}
    if others := others - own_files(target) - set(_BYSTANDERS):
        raise InputError(
            f"the folder {path} holds {min(others)}, which is not part of an unedited output of this kind; "
            "name a new folder"
        )


def is_folder_path(path: PathLike) -> bool:
    """Whether a path was typed with a closing slash, which asks for a folder."""
    return os.fspath(path).endswith(("/", os.sep))


def is_table_path(path: PathLike) -> bool:
    """Whether a path says how a table is to be written."""
    return is_folder_path(path) or os.fspath(path).lower().endswith((".parquet", ".csv", ".csv.gz"))


@contextmanager
def whole_file(path: PathLike, kind: str | None = None, *, private: bool = False) -> Iterator[Path]:
    """Yield a hidden path beside ``path`` to write to. It replaces ``path`` if the block succeeds.

    With a ``kind``, only an output of that kind is replaced. A ``private`` file is its owner's alone.
    """
    check = _holds_anything if kind is None else lambda path: check_file(path, kind)
    check(path)
    target = _resolved(path)
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{UNFINISHED}")
    try:
        with _naming(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(0o600 if private or target.exists() else 0o666)
            yield draft
            _finish(draft, target, private)
        check(path)  # the file may have come while we wrote
        with _naming(path):
            _put_in_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _put_in_place(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(draft, target)  # a file that is itself a mount point can only be filled


@contextmanager
def whole_folder(
    path: PathLike, own_files: OwnFiles, *, private: bool = False, resumable: str | None = None
) -> Iterator[Path]:
    """Yield a hidden folder within ``path``. If the block succeeds, its files replace the earlier output's.

    The folder is filled, never swapped: it may be a mount point or the working folder, and may gain other
    files meanwhile. A draft with a ``resumable`` name outlives a failure.
    """
    check_folder(path, own_files)
    target = _resolved(path)
    is_new = not target.exists()
    draft = draft_within(target, resumable or secrets.token_hex(4))
    try:
        with _naming(path):
            for folder in (target, draft):
                folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
            yield draft
            if parts := len(list(draft.glob(PARTS))):
                (draft / PART_COUNT).write_bytes(b"%d\n" % parts)
            new = [file for file in draft.iterdir() if file.is_file() and not file.name.endswith(UNFINISHED)]
            for file in new:
                _finish(file, target / file.name, private)
            own = own_files(target)
            check_files((target / file.name for file in new), own)
            _exchange(list(filter(Path.exists, map(target.joinpath, own))), new, target)
    except BaseException:
        if not resumable:
            shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                target.rmdir()
        raise
    for leftover in filter(Path.is_dir, list(target.glob(f".*{UNFINISHED}"))):
        shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def remembered(paths: list[Path], manifest: Path) -> Iterator[None]:
    """Let a block write files whose names the user did not choose, over none but those it wrote before."""
    check_paths(paths, ())
    check_files(paths, unedited(manifest))
    try:
        yield
    finally:
        with whole_file(manifest) as draft:
            listed = {"fingerprints": fingerprints(filter(Path.is_file, paths))}
            draft.write_text(json.dumps(listed), encoding="utf-8")


def draft_within(folder: PathLike, name: str) -> Path:
    """Where `whole_folder` keeps a draft of this name."""
    return _resolved(folder) / f".{name}{UNFINISHED}"


def _exchange(old: list[Path], new: list[Path], folder: Path) -> None:
    """Move old files out of a folder and new ones in, or else put everything back."""
    aside = folder / SET_ASIDE
    aside.mkdir(0o700, exist_ok=True)
    moves = [(file, aside / file.name) for file in old] + [(file, folder / file.name) for file in new]
    begun = 0
    try:
        for source, destination in moves:
            begun += 1
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(moves[:begun]):
            if not source.exists():
                destination.replace(source)
        with suppress(OSError):
            aside.rmdir()
        raise


def _finish(draft: Path, target: Path, private: bool) -> None:
    """Put a draft on the disk, and give it the mode of the file that it will replace."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
    mode &= 0o700 if private else 0o777
    if mode != stat.S_IMODE(draft.stat().st_mode):
        with suppress(PermissionError):  # some file systems have no modes
            draft.chmod(mode)


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Let a failure to write, such as a full disk, name the output rather than its hidden draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or UNFINISHED in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise
