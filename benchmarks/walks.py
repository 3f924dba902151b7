"""Walks, flights and tail fits beside their peers. Needs the ``peers`` extra.

    python benchmarks/walks.py [--small] [--places]

With ``--places``, only walks among places are timed. Their fit uses the KAIST traces if $WHEREWALK_DATA has
them, and else as many synthetic ones.

pymobility is not on PyPI. Its best, measured apart on this kind of machine, is 3.9 million flights per CPU
second while keeping no trace; the target is twice that, with the trace kept.
"""

import contextlib
import io
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, side_by_side, verdict

import wherewalk
from wherewalk.core.projection import Projection
from wherewalk.stats.tails import fit_tail
from wherewalk.walks.model.presets import PRESETS

SCALE = 10 if "--small" in sys.argv else 1


def levy_walk():
    def walk(threads):
        return wherewalk.walk(nodes=400 // SCALE, duration="300h", seed=1, threads=threads).flights

    millions = walk(1) / 1e6
    one, every = side_by_side(lambda: walk(1), lambda: walk(None))
    verdict("Levy flights in memory, one thread", millions / one, at_least=8, unit="M/s")
    verdict("Levy flights in memory, every core", millions / every, at_least=8, unit="M/s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tracks.parquet"
        seconds, peak = command(
            "walk", "-o", path, "--nodes", 400 // SCALE, "--duration", "300h", "--seed", 1
        )
    verdict(
        "The same to Parquet, whole command", millions / seconds, unit="M/s", detail=f"{peak / 1e6:.0f} MB"
    )


def walk_among_places():
    for preset in PRESETS:
        options = {"preset": preset, "nodes": 400 // SCALE, "duration": "300h", "seed": 1, "threads": 1}
        millions = wherewalk.walk(**options).flights / 1e6
        (seconds,) = side_by_side(partial(wherewalk.walk, **options))
        verdict(
            f"Flights among places in memory, one thread: {preset}",
            millions / seconds,
            at_least=8,
            unit="M/s",
        )


def fit_of_places():
    with tempfile.TemporaryDirectory() as folder:
        traces = Path(os.environ.get("WHEREWALK_DATA", folder), "gps/ncsu/KAIST")
        if not traces.exists():
            traces = Path(folder, "traces.parquet")
            wherewalk.walk(None, traces, preset="kaist", nodes=92, duration="12h", every=30, seed=1)
        command("flights", traces, "-o", Path(folder, "levy.ww"), "--kind", "levy")  # so that it is compiled
        for threads, options in (("one thread", ["--threads", 1]), ("every core", [])):
            seconds, peak = command("flights", traces, "-o", Path(folder, "walk.ww"), *options)
            what = f"Fitting places to 92 traces, whole command, {threads}"
            verdict(what, seconds, at_most=60, unit="s", detail=f"{peak / 1e6:.0f} MB")


def gps_fixes(every_s):
    """Two million fixes of 200 people on a campus, with a metre of noise."""
    rng = np.random.default_rng(1)
    duration = (10_000 - 1) * every_s
    table = wherewalk.walk(
        PRESETS["kaist"].levy, nodes=200 // SCALE, duration=duration, every=every_s, seed=1
    ).table
    x_m, y_m = (table[name].to_numpy() + rng.normal(0, 1, len(table)) for name in ("x_m", "y_m"))
    lng, lat = Projection(127.3, 36.3).from_metres(x_m, y_m)
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(table["t_s"].to_numpy(), "s")
    return pd.DataFrame({"uid": table["node"].to_numpy(), "datetime": times, "lat": lat, "lng": lng})


def flights_from_gps(every_s):
    from fastmob import Positionfixes

    frame = gps_fixes(every_s)

    def peer():
        fixes = Positionfixes(frame)
        return fixes.generate_triplegs(
            fixes.generate_staypoints(minutes_for_a_stop=5, spatial_radius_km=0.05)
        )

    jobs = peer, lambda: wherewalk.flights(frame).table, lambda: wherewalk.flights(frame).to_dict()
    side_by_side(*jobs, repeats=1)
    theirs, table, statistics = side_by_side(*jobs, repeats=5)
    rates = f"{len(frame) / table / 1e6:.1f} against {len(frame) / theirs / 1e6:.1f} M fixes/s"
    what = f"Flights from a fix every {every_s} s, against fastmob's stays and legs"
    verdict(what, theirs / table, at_least=2, unit="x", detail=rates)
    verdict("  with all of our statistics instead of the table", theirs / statistics, unit="x")


def tail_fits():
    import powerlaw

    values = 50 * (1 + np.random.default_rng(1).pareto(1.2, 100_000 // SCALE))

    def peer(*others):
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            fit = powerlaw.Fit(values, xmin=50)
            for other in ("lognormal", "exponential", *others):
                fit.distribution_compare("power_law", other)

    (ours,) = side_by_side(lambda: fit_tail(values, 50), repeats=5)
    theirs, fewer = side_by_side(lambda: peer("truncated_power_law"), peer, repeats=1)
    what, detail = (
        "Three tail fits, against powerlaw's fit and comparisons",
        f"{ours * 1000:.0f} ms against {theirs:.1f} s",
    )
    verdict(what, theirs / ours, at_least=100, unit="x", detail=detail)
    verdict("  without its comparison to a truncated power law", fewer / ours, unit="x")


if __name__ == "__main__":
    walk_among_places()
    fit_of_places()
    if "--places" not in sys.argv:
        levy_walk()
        flights_from_gps(10)
        flights_from_gps(30)
        tail_fits()
