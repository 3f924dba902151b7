"""Routing with limits against The ONE, PRoPHET at scale, and the memory of thirty million contacts.

    python benchmarks/routing.py [one] [prophet] [memory]

`one` needs the folder `routing` in $WHEREWALK_DATA: the contacts and messages of The ONE's Helsinki scene,
and its results and CPU times on replaying them. Ours are on one thread, from those files to a deliveries
file: as a warm call, and as a whole command. Our figures are means of ten seeds; The ONE's are of one run.
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from harness import command, side_by_side, verdict

import wherewalk

THEIR_NAMES = {
    "overhead_ratio": "overhead_ratio",
    "latency_mean_s": "latency_avg",
    "latency_median_s": "latency_med",
    "hops_mean": "hopcount_avg",
}


def one(folder):
    if "WHEREWALK_DATA" not in os.environ:
        print("skipped: WHEREWALK_DATA does not name the folder of real data sets")
        return
    scene = Path(os.environ["WHEREWALK_DATA"]) / "routing"
    for row in csv.DictReader((scene / "the_one.csv").read_text().splitlines()):
        against_the_one(scene, row, folder / "deliveries.parquet")


def against_the_one(scene, row, output):
    contacts = scene / "helsinki_contacts.csv.gz"
    options = {name: row[name] for name in ("protocol", "buffer", "speed", "ttl")}
    options |= {"messages": scene / "helsinki_messages.csv", "output": output, "threads": 1}
    runs = [wherewalk.route(contacts, seed=seed, **options).measures for seed in range(1, 11)]
    ours = {name: np.mean([run[name] for run in runs]) for name in runs[0]}
    share, their_share, their_s = ours["delivery_share"], float(row["delivery_prob"]), float(row["cpu_s"])
    what = f"{row['protocol']}, {row['buffer']}: delivery, off by"
    detail = f"{share:.1%} against {their_share:.1%}"
    verdict(what, 100 * abs(share - their_share), at_most=3, unit="points", detail=detail)
    off = {name: ours[name] / float(row[key]) - 1 if ours[name] else 0 for name, key in THEIR_NAMES.items()}
    detail = ", ".join(f"{name} {ratio:+.1%}" for name, ratio in off.items())
    verdict(
        "  the rest, off by at most", 100 * max(map(abs, off.values())), at_most=15, unit="%", detail=detail
    )

    (warm_s,) = side_by_side(lambda: wherewalk.route(contacts, seed=1, **options))
    verdict(
        "  warm call",
        their_s / warm_s,
        at_least=100,
        unit="times",
        detail=f"{warm_s:.3f} s against {their_s} s",
    )
    flags = [f"--{name}={value}" for name, value in options.items()]
    whole_s = min(command("route", contacts, *flags)[0] for _ in range(2))
    verdict("  whole command", their_s / whole_s, at_least=10, unit="times", detail=f"{whole_s:.2f} s")


def prophet(folder):
    tracks, contacts = folder / "levy.parquet", folder / "levy-contacts.parquet"
    wherewalk.walk(None, tracks, nodes=5000, duration="1h", seed=1)
    wherewalk.contacts(tracks, contacts)
    wherewalk.route(contacts, protocol="prophet", nodes="0-2100", zero_length="drop", messages=1)  # compiles
    taken_s, peak = command("route", contacts, "--protocol=prophet", "--seed=1")
    detail = f"{pq.read_metadata(contacts).num_rows:,} contacts, 1,000 messages, {peak / 1e9:.2f} GB"
    verdict("prophet on 5,000 nodes, as a whole command", taken_s, at_most=20, unit="s", detail=detail)


def memory(folder):
    tracks, contacts = folder / "waypoint.parquet", folder / "waypoint-contacts.parquet"
    scene = {"kind": "waypoint", "nodes": 2000, "area": "3500x3500", "speed": "0.5-1.5", "pause": "0-120s"}
    wherewalk.route(wherewalk.contacts(wherewalk.walk(duration="1min", **scene)))  # compiles
    wherewalk.walk(None, tracks, duration="65h", seed=1, **scene)
    steps = {
        "found, described and written": ("contacts", tracks, "-o", contacts),
        "read and routed": ("route", contacts, "--seed=1"),
        "found and routed in one command": ("route", tracks, "--seed=1"),
    }
    for what, arguments in steps.items():
        taken_s, peak = command(*arguments, "--memory=2GB")
        what = f"{pq.read_metadata(contacts).num_rows:,} contacts {what}"
        verdict(what, peak / 1e9, at_most=2, unit="GB", detail=f"{taken_s:.1f} s")


if __name__ == "__main__":
    for part in (one, prophet, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
