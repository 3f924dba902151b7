"""Reading a table that will be held whole, within the memory budget."""

from collections.abc import Iterable, Iterator

from wherewalk.core.executor import Executor
from wherewalk.formats.tables.table import Batch
from wherewalk.formats.tables.values import as_ids


def within_budget(
    batches: Iterable[Batch], rows: int, ids: Iterable[str], row_bytes: int, executor: Executor | None
) -> Iterator[Batch]:
    """Batches of about so many ``rows``. Each takes ``row_bytes``, and the room of its cells among ``ids``.

    All are reserved as the first batch arrives, and more if there are more rows than there seemed to be.
    """
    read = reserved = 0
    for batch in batches:
        read += len(batch)
        if executor and read > reserved:
            expected = max(rows, read)
            each = row_bytes + sum(2 * as_ids(batch, key).nbytes for key in ids) / len(batch)
            what = f"the {expected:,} or so rows of {batch.table.name}"
            executor.reserve((expected - reserved) * each, what, "use a part of them")
            reserved = expected
        yield batch
