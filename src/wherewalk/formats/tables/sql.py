"""DuckDB, which parses the cells that Arrow cannot: times in any spelling, and JSON."""

import re
from functools import cache
from typing import Any

import pyarrow as pa

from wherewalk.core.errors import InputError


def query(cells: pa.Array, select: str, what: str, **parameters: object) -> pa.Table:
    """``SELECT`` from ``cells``, which are the column ``t``, in their order. Errors call them ``what``."""
    import duckdb

    with _database().cursor() as cursor:
        cursor.register("cells", pa.table({"t": cells}))
        try:
            return (
                cursor.sql(f"SELECT {select} FROM cells", params=parameters).to_arrow_table().combine_chunks()
            )
        except duckdb.Error as error:
            reason = re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])
            raise InputError(f"{what} cannot be read: {reason}") from error


@cache
def _database() -> Any:
    import duckdb

    # Batches are already spread over threads, and nothing here may fetch an extension or touch a file.
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")
    return database
