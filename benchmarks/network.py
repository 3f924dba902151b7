"""Contacts and routing: against BonnMotion and The ONE, at scale, and on a city's records.

    python benchmarks/network.py

The scene is a 3.5 km square, a range of 250 m, and random waypoints at 0.5 to 1.5 m/s with pauses of up to
120 s. Neither peer is packaged, so the baseline is their whole-process time as recorded on a machine with two
cores: BonnMotion's LinkDump, and The ONE with epidemic routing in steps of 1 s. Ours are warm API calls from
a tracks file to an output file, and then whole commands, which also start Python and fit the tails.
"""

import math
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import command, side_by_side, verdict

import wherewalk

BONNMOTION_S = {(40, 300): 1.05, (1000, 3): 2.7}
THE_ONE_S = {(40, 300): 34, (1000, 1): 65}
ONE_MESSAGE_EVERY_S = 30  # the traffic of The ONE's shipped settings


def scene(folder, nodes, hours, side_m=3500):
    path, area = folder / f"{nodes}x{hours}.parquet", (side_m, side_m)
    wherewalk.walk(
        None,
        path,
        kind="waypoint",
        nodes=nodes,
        duration=hours * 3600,
        area=area,
        speed="0.5-1.5",
        pause="0-120s",
        seed=1,
    )
    return path


def warm(*jobs, repeats=5):
    for job in jobs:
        job()
    return side_by_side(*jobs, repeats=repeats)


def contacts(folder, nodes, hours):
    tracks, out, peer_s = scene(folder, nodes, hours), folder / "contacts.parquet", BONNMOTION_S[nodes, hours]
    (ours_s,) = warm(lambda: wherewalk.contacts(tracks, out))
    detail = f"{ours_s:.3f} s against {peer_s} s; {pq.read_metadata(out).num_rows:,} contacts"
    verdict(
        f"contacts, {nodes:,} nodes x {hours} h, against BonnMotion",
        peer_s / ours_s,
        at_least=10,
        unit="times",
        detail=detail,
    )
    verdict(
        "  as a whole command", min(command("contacts", tracks, "-o", out)[0] for _ in range(2)), unit="s"
    )


def epidemic(folder, nodes, hours):
    tracks, out, peer_s = scene(folder, nodes, hours), folder / "deliveries.parquet", THE_ONE_S[nodes, hours]
    messages = max(hours * 3600 // ONE_MESSAGE_EVERY_S, 1000)
    (ours_s,) = warm(lambda: wherewalk.route(tracks, out, messages=messages, seed=1))
    detail = f"{ours_s:.3f} s against {peer_s} s; {messages:,} messages"
    verdict(
        f"contacts and epidemic, {nodes:,} nodes x {hours} h, against The ONE",
        peer_s / ours_s,
        at_least=100,
        unit="times",
        detail=detail,
    )
    whole = ("route", tracks, "--messages", messages, "-o", out)
    verdict("  as a whole command", min(command(*whole)[0] for _ in range(2)), unit="s")


def scaling(folder, hours):
    """On one thread, since the small scene would gain less from more."""
    small, large = (scene(folder, nodes, hours, 3500 * math.sqrt(nodes / 1000)) for nodes in (1000, 100_000))
    small_s, large_s = warm(
        lambda: wherewalk.contacts(small, threads=1), lambda: wherewalk.contacts(large, threads=1), repeats=3
    )
    detail = f"{large_s:.2f} s against {small_s:.3f} s"
    verdict(
        f"contacts, 100,000 nodes against 1,000 at equal density, {hours} h",
        large_s / small_s,
        at_most=150,
        unit="times",
        detail=detail,
    )


def city_records(path, crowded_share, people=5000, days=30, records_a_day=15):
    """People who move among eight places each. Some share of all places lie in the middle cell."""
    rng, count = np.random.default_rng(1), people * days * records_a_day
    places = rng.normal(0, 0.08, (people, 8, 2)) * (rng.random((people, 8, 1)) >= crowded_share)
    user = rng.integers(0, people, count)
    lat, lon = (places[user, rng.geometric(0.4, count).clip(max=8) - 1] + [40.755, -73.985]).T
    time = pa.array(1_714_536_000 + rng.integers(0, days * 86_400, count), pa.timestamp("s", "UTC"))
    pq.write_table(pa.table({"user": user, "time": time, "lat": lat, "lon": lon}), path)
    return path


def city(folder, crowded_share):
    records = city_records(folder / "records.parquet", crowded_share)
    print(f"5,000 people, 5,000 messages, 30 days; {crowded_share:.0%} of places in one cell; whole commands")
    for protocol in ("epidemic", "two-hop", "spray", "direct"):
        run = ("route", records, "--protocol", protocol, "--messages", 5000, "--seed", 1)
        taken_s, peak = min(command(*run) for _ in range(2))
        verdict(f"  {protocol}", taken_s, at_most=20, unit="s")
        verdict("    peak memory", peak / 1e9, at_most=2, unit="GB")


def main():
    with tempfile.TemporaryDirectory() as name:
        for size in BONNMOTION_S:
            contacts(Path(name), *size)
        for size in THE_ONE_S:
            epidemic(Path(name), *size)
        for hours in (1, 3):
            scaling(Path(name), hours)
        for crowded_share in (0.0, 0.5):
            city(Path(name), crowded_share)


if __name__ == "__main__":
    main()
