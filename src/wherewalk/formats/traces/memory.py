"""Reading a table that will be held whole, within the memory budget."""

from collections.abc import Iterable, Iterator

from wherewalk.core.executor import Executor
from wherewalk.formats.tables.sources import Batch
from wherewalk.formats.tables.values import as_ids


def within_budget(
    batches: Iterable[Batch], ids: Iterable[str], row_bytes: int, executor: Executor | None
) -> Iterator[Batch]:
    """One table's batches. Each row takes ``row_bytes``, and the room of its cells in the columns of ``ids``.

    The whole table is reserved as its first batch arrives, and more if it has more rows than it seemed to.
    """
    read = reserved = 0
    for batch in batches:
        rows = len(next(iter(batch.values.values())))
        read += rows
        if executor and read > reserved:
            expected = max(batch.table.rows, read)
            each = row_bytes + sum(2 * as_ids(batch, key).nbytes for key in ids) / rows
            what = f"the {expected:,} or so rows of {batch.table.name}"
            executor.reserve((expected - reserved) * each, what, "use a part of them")
            reserved = expected
        yield batch
