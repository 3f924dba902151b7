"""Every figure of docs/speed.md but the paper's scale. Run it on an idle machine; it takes about 15 minutes.

    python benchmarks/run.py            # every command, then every comparison with a peer
    python benchmarks/run.py emd walks  # only some: commands, or the name of another script here

Commands are timed once compiled: as a whole process, with its peak memory, and as a warm call into the API.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from census import write_state
from harness import command, side_by_side, verdict

import wherewalk
from wherewalk.city import demo as invented
from wherewalk.formats.write.tables import write_table

PEERS = ("generate", "emd", "measure", "census", "diaries", "streets", "walks", "network", "routing", "scale")
SCENARIO = '[[change]]\nkind = "telecommute"\nshare = 0.1\n'


def jobs(people, nodes, flows):
    """Make the inputs for one size. A job is a command, its inputs and its options; they run in order."""
    write_table("real.parquet", invented.invented_records(people, 7, seed=3), {})
    Path("scenario.toml").write_text(SCENARIO, encoding="utf-8")
    table, zones = write_state(Path(), flows, "csv.gz")
    return [
        ("fit", ["real.parquet"], {"output": "city.ww"}),
        ("info", ["city.ww"], {}),
        ("generate", ["city.ww"], {"output": "made.parquet", "people": people, "days": 7, "seed": 1}),
        ("measure", ["real.parquet"], {"output": "people.parquet"}),
        ("compare", ["real.parquet", "made.parquet"], {"report": "report.html"}),
        ("tracks", ["made.parquet"], {"output": "trips.parquet"}),
        ("census", [table], {"zones": zones, "output": "census.ww"}),
        ("whatif", ["census.ww", "scenario.toml"], {"output": "changed.ww"}),
        ("walk", [], {"output": "walk.parquet", "nodes": nodes, "duration": "100h", "seed": 1}),
        ("flights", ["walk.parquet"], {}),
        ("contacts", ["walk.parquet"], {"output": "contacts.parquet"}),
        ("route", ["contacts.parquet"], {"messages": 1000, "seed": 1}),
        ("export", ["walk.parquet"], {"to": "ns2", "output": "walk.ns2"}),
    ]


def timed(name, inputs, options):
    def call():
        getattr(wherewalk, name)(*inputs, **options)

    call()
    whole_s, peak = command(name, *inputs, *(f"--{key}={value}" for key, value in options.items()))
    return f"{whole_s:.2f} | {side_by_side(call, repeats=1)[0]:.2f} | {peak / 1e9:.2f}"


def commands():
    rows = {}
    for size in ((1000, 40, 100_000), (200_000, 1000, 10_000_000)):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for name, inputs, options in jobs(*size):
                rows.setdefault(name, []).append(timed(name, inputs, options))
            if size[0] == 1000:
                took = min(
                    command("generate", "city.ww", "-o", "week.parquet", "--people=1000", "--days=7")[0]
                    for _ in range(3)
                )
    print("| Command | Small: whole, s | API, s | GB | Large: whole, s | API, s | GB |")
    for name, sizes in rows.items():
        print(f"| `{name}` | {' | '.join(sizes)} |")
    verdict("generate, 1,000 people for a week, as a whole command", took, at_most=2, unit="s")
    verdict("--help", min(command("--help")[0] for _ in range(5)), at_most=0.3, unit="s")
    with tempfile.TemporaryDirectory() as scratch:
        command("demo", "-o", scratch)
        verdict("demo, once compiled", command("demo", "-o", scratch)[0], at_most=20, unit="s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("commands", *PEERS):
        print(f"\n== {part} ({time.strftime('%H:%M')})", flush=True)
        if part == "commands":
            commands()
        else:
            subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True)
