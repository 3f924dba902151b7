"""Large inputs: `fit` beside DuckDB's sort, and growth with size. With `paper`, the WHERE paper's New York.

python benchmarks/scale.py          # about 3 minutes
python benchmarks/scale.py paper    # 1.1 billion records; needs 70 GB free in the temporary folder
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
from harness import command, process, verdict

import wherewalk
from wherewalk.city import demo as invented

SORT = """
import duckdb, sys
duckdb.sql("CREATE TEMP TABLE sorted AS FROM read_parquet($1) ORDER BY user, time", params=[sys.argv[1]])
"""


def busy_city(folder):
    """A model of the invented city with about 45 records a person-day, as in the paper's data."""
    records = pa.concat_tables(invented.invented_records(20_000, 14, seed=1, busier=8.1))
    wherewalk.fit(records, folder / "city.ww", tz=invented.ZONE)
    return folder / "city.ww"


def daily_files(records, folder):
    """One file for each day, in time order, as an operator keeps them."""
    folder.mkdir()
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    database.execute(
        "CREATE TABLE r AS SELECT user, time, lat, lon FROM read_parquet($1) ORDER BY time", [str(records)]
    )
    for (day,) in database.execute("SELECT DISTINCT time::DATE FROM r").fetchall():
        database.sql("FROM r WHERE time::DATE = $1", params=[day]).write_parquet(
            str(folder / f"{day}.parquet")
        )
    return folder


def growth(folder):
    model, took = busy_city(folder), {}
    for people in (8000, 80_000):
        records = folder / f"{people}.parquet"
        size = ("--people", people, "--days", 28, "--seed", 1)
        took["generate", people] = command("generate", model, "-o", records, *size)
        days = daily_files(records, folder / f"days-{people}")
        took["fit", people] = command("fit", days, "-o", folder / "again.ww")
        took["measure", people] = command("measure", days, "-o", folder / "people.parquet")
        took["compare", people] = command("compare", days, records)
    sort_s, _ = process("-c", SORT, f"{days}/*.parquet")
    fit_s, peak = took["fit", 80_000]
    detail = f"{fit_s:.1f} s and {peak / 1e9:.1f} GB against {sort_s:.1f} s"
    verdict(
        "fit, 100M records in daily files: time over DuckDB's sort",
        fit_s / sort_s,
        at_most=2,
        unit="x",
        detail=detail,
    )
    for name in ("generate", "fit", "measure", "compare"):
        (small_s, _), (large_s, peak) = took[name, 8000], took[name, 80_000]
        detail = f"{small_s:.1f} s, then {large_s:.1f} s and {peak / 1e9:.1f} GB"
        verdict(
            f"{name}: time for 100M records over 10M", large_s / small_s, at_most=12, unit="x", detail=detail
        )


def paper(folder):
    model, records, refitted = busy_city(folder), f"{folder}/records/", folder / "refitted.ww"
    for what, minutes, gigabytes, arguments in (
        ("generate", 5, 2, (model, "-o", records, "--people", 267_000, "--days", 91, "--seed", 1)),
        ("fit", 15, 4, (records, "-o", refitted)),
    ):
        took, peak = command(what, *arguments)
        (rows,) = duckdb.execute("SELECT count(*) FROM read_parquet($1)", [f"{records}*.parquet"]).fetchone()
        verdict(f"{what}, {rows:,} records: time", took / 60, at_most=minutes, unit="min")
        verdict("  memory", peak / 1e9, at_most=gigabytes, unit="GB")
    # With the same seed, a shorter run is the start of a longer one: this is the first set's first week.
    first, second = (
        wherewalk.generate(one, folder / f"week-{seed}.parquet", people=267_000, days=7, seed=seed)
        for seed, one in enumerate((model, refitted), 1)
    )
    found = wherewalk.compare(first.output, second)
    medians = [one.percentiles["daily_range_m"][50] for one in (found.real, found.synthetic[0])]
    detail = " against ".join(f"{median:,.0f} m" for median in medians[::-1])
    verdict(
        "refitted: error in median daily range",
        100 * abs(medians[1] / medians[0] - 1),
        at_most=5,
        unit="%",
        detail=detail,
    )
    verdict("refitted: hourly EMD", found.synthetic[0].errors.hourly_emd_m, at_most=500, unit="m")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (paper if sys.argv[1:] == ["paper"] else growth)(Path(scratch))
