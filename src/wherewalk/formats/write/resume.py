"""A folder of Parquet parts that is written by many workers at once, and that a second run can finish."""

import glob
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from wherewalk.core.executor import Executor
from wherewalk.core.version import VERSION
from wherewalk.formats.write.output import PARTS, PathLike, whole_file, whole_folder
from wherewalk.formats.write.tables import part_name, with_metadata, write_parquet

_Item = TypeVar("_Item")
_ENDING = ".parts.unfinished"


class Unfinished:
    """The hidden folder beside ``path`` that holds the finished parts of one ``job`` until all are there."""

    def __init__(self, path: PathLike, job: dict[str, Any]) -> None:
        self._path, target = path, Path(path).resolve()
        digest = hashlib.sha256(json.dumps([VERSION, job], sort_keys=True).encode()).hexdigest()[:16]
        self._stem = f".{target.name[:50]}."
        self._folder = target.with_name(f"{self._stem}{digest}{_ENDING}")

    def seed(self, new: int) -> int:
        """The seed of the run that was interrupted, or else ``new``."""
        file = self._folder / "seed"
        return int(file.read_bytes()) if file.is_file() else new

    def finish(
        self,
        make: Callable[[_Item], tuple[pa.Table, Counter[str]]],
        items: Sequence[_Item],
        metadata: dict[str, Any],
        executor: Executor,
    ) -> Counter[str]:
        """Make the missing parts, then put the folder in place.

        Returns what ``make`` counted in all, the ``rows``, and how many parts were ``resumed``.
        """
        with whole_folder(self._path, ours=(PARTS,)) as final:
            with whole_file(self._folder / "seed") as draft:
                draft.write_bytes(b"%d" % metadata["seed"])
            counted = sum(
                executor.map(_Writer(make, self._folder, metadata), list(enumerate(items)), "Generating"),
                Counter[str](),
            )
            for number in range(len(items)):
                (self._folder / part_name(number)).rename(final / part_name(number))
        for stale in self._folder.parent.glob(f"{glob.escape(self._stem)}{'?' * 16}{_ENDING}"):
            shutil.rmtree(stale, ignore_errors=True)
        return counted


@dataclass(frozen=True)
class _Writer(Generic[_Item]):
    make: Callable[[_Item], tuple[pa.Table, Counter[str]]]
    folder: Path
    metadata: dict[str, Any]

    def __call__(self, numbered: tuple[int, _Item]) -> Counter[str]:
        part = self.folder / part_name(numbered[0])
        if (receipt := part.with_suffix(".json")).is_file() and part.is_file():
            return Counter(json.loads(receipt.read_bytes()) | {"resumed": 1})
        table, counted = self.make(numbered[1])
        counted["rows"] = len(table)
        with whole_file(receipt) as receipt_draft, whole_file(part) as draft:
            write_parquet(draft, [with_metadata(table, self.metadata)])
            receipt_draft.write_text(json.dumps(counted), encoding="utf-8")
        return counted
