"""A million residents of an invented state: a week's diaries, a day's contacts, and a matrix.

python benchmarks/diaries.py [--people N]
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

from census import write_state
from harness import command, verdict


def run(people):
    """The time and the peak memory of each command, and its targets."""
    week = ("city.ww", f"--people={people}", "--days=7", "--seed=1", "--start=2024-03-04")
    tuesday = ("--since=2024-03-05", "--until=2024-03-05")
    return {
        "a week's diaries": (command("generate", *week, "--diary=diary.parquet"), 30),
        "a day's contacts": (command("contacts", "diary.parquet", *tuesday, "-o", "contacts.parquet"), 60),
        "the week's matrix": (
            command("od", "diary.parquet", "--zone-digits=8", "--hourly", "-o", "od.parquet"),
            None,
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000)
    people = parser.parse_args().people
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        flows, zones = write_state(Path(), 450_000, "csv", blocks=20_000)
        command("census", flows, "--zones", zones, "--residents=1000000", "-o", "city.ww")
        run(100)  # compiles the kernels
        for name, ((took_s, peak), most_s) in run(people).items():
            verdict(f"{people:,} people, {name}, as a whole command", took_s, at_most=most_s, unit="s")
            verdict("  its peak memory", peak / 1e9, at_most=2, unit="GB")


if __name__ == "__main__":
    main()
