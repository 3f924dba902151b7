"""Reading a flow table of 10 million rows, beside DuckDB's scan of the same nine columns.

python benchmarks/census.py [--rows N]
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
from harness import command, process, side_by_side, verdict

from wherewalk.core.executor import Executor
from wherewalk.formats.census.flows import ZoneIds, read_flows
from wherewalk.formats.census.zones import read_zones
from wherewalk.formats.tables.table import TableOptions

SEGMENTS = [f"{group}0{number}" for group in ("SA", "SE", "SI") for number in (1, 2, 3)]


def write_state(folder, rows, ending, blocks=250_000):
    """An invented state in the layout of LODES: blocks in a 60 km square, and flows sorted by workplace."""
    flows, zones = folder / f"flows.{ending}", folder / "xwalk.csv.gz"
    groups = ", ".join(f"S000 * (hash(i, '{name[:2]}') % 3 + 1 = {name[3]})::int {name}" for name in SEGMENTS)
    code = "(360000000000000 + 1009 * ({}))::varchar".format
    duckdb.sql(
        f"""copy (select {code("i")} tabblk2020, round(40.5 + hash(i, 1) % 54000 / 1e5, 7) blklatdd,
            round(-74.3 + hash(i, 2) % 71000 / 1e5, 7) blklondd from range({blocks}) t(i)) to '{zones}'"""
    )
    duckdb.sql(
        f"""copy (select {code(f"i * {blocks} // {rows}")} w_geocode,
            {code(f"(hash(i) % {blocks})::bigint")} h_geocode, 1 + (i % 7 = 0)::int S000,
            {groups}, 20240101 createdate
            from range({rows}) t(i)) to '{flows}'"""
    )
    return flows, zones


def measure(flows, zones):
    def ours():
        with Executor() as executor:
            read_flows(flows, ZoneIds(places.name, places.ids), TableOptions(), executor)

    def theirs():
        duckdb.sql(f"select max(columns('geocode|S000|SA|SE')) from read_csv('{flows}')").fetchall()

    places, name = read_zones(zones, TableOptions()), flows.name
    ours_s, theirs_s = side_by_side(ours, theirs, repeats=2)
    detail = f"{ours_s:.2f} s against {theirs_s:.2f} s"
    verdict(
        f"{name}: read and matched to zones, over DuckDB's scan",
        ours_s / theirs_s,
        at_most=3,
        unit="x",
        detail=detail,
    )
    whole_s, peak = command("census", flows, "--zones", zones, "-o", flows.with_name("city.ww"))
    scan_s, _ = process(
        "-c", f"import duckdb; duckdb.sql(\"select max(columns(*)) from '{flows}'\").fetchall()"
    )
    verdict(f"{name}: the whole command, peak memory", peak / 1e9, at_most=2, unit="GB")
    verdict(
        f"{name}: the whole command",
        whole_s,
        unit="s",
        detail=f"a DuckDB process reads every column in {scan_s:.2f} s",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    duckdb.sql("set enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as name:
        flows, zones = write_state(Path(name), 1000, "csv")
        command("census", flows, "--zones", zones, "-o", Path(name) / "city.ww")  # compiles the kernels
        for ending in ("csv.gz", "csv"):
            measure(*write_state(Path(name), rows, ending))


if __name__ == "__main__":
    main()
