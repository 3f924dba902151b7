"""`generate`: routine beside fastmob's Ditras, in memory; where2 beside PyArrow's own writing of Parquet."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from fastmob import Locations
from fastmob.models import Ditras, MarkovDiaryGenerator
from harness import command, side_by_side, verdict

import wherewalk
from wherewalk.city import demo as invented
from wherewalk.formats.write.tables import write_parquet

PEOPLE, DAYS = 100_000, 14
CITY_M = 72_000
"""The invented city is this wide, and has about 5.5 records a person-day."""


def model_with(cells, records):
    return wherewalk.fit(records, cell=CITY_M / cells**0.5, bounds=invented.BOUNDS, tz=invented.ZONE)


def ditras_job(side):
    """Ditras on a square of cells, with a diary that makes about 5.5 records a person-day."""
    rng, start = np.random.default_rng(0), pd.Timestamp("2026-06-01")
    hours = 24 * 28
    away = np.cumsum(rng.random((100, hours)) < 0.225, axis=1) % 3
    diaries = {"uid": np.repeat(np.arange(100), hours), "location": away.ravel()}
    diaries["datetime"] = np.tile(start + pd.to_timedelta(np.arange(hours), "h"), 100)
    diary = MarkovDiaryGenerator()
    diary.fit(pd.DataFrame(diaries).assign(lat=0.0, lng=0.0), 100)
    lng, lat = np.meshgrid(np.linspace(-40.2, -39.4, side), np.linspace(37.7, 38.3, side))
    cells = pd.DataFrame({"lat": lat.ravel(), "lng": lng.ravel(), "relevance": rng.lognormal(0, 1, side**2)})
    cells = Locations.from_tessellation(cells.assign(tile_id=np.arange(side**2)))
    end = start + pd.Timedelta(days=DAYS)
    return lambda: Ditras(diary).generate(start, end, cells, n_agents=PEOPLE, random_state=1)


def against_ditras(records):
    coarse, fine = model_with(2500, records), model_with(100_000, records)
    jobs = [lambda m=m: wherewalk.generate(m, people=PEOPLE, days=DAYS, seed=1).table for m in (coarse, fine)]
    jobs.append(ditras_job(50))
    counts = [len(job()) for job in jobs]
    ours, ours_fine, theirs = (count / took for count, took in zip(counts, side_by_side(*jobs), strict=True))
    a_day = " and ".join(f"{count / PEOPLE / DAYS:.1f}" for count in counts[::2])
    detail = f"{ours / 1e6:.1f} against {theirs / 1e6:.2f} M records/s, at {a_day} a person-day"
    verdict("routine at 2,500 cells: speed over Ditras's", ours / theirs, at_least=4, unit="x", detail=detail)
    detail = f"{ours_fine / 1e6:.1f} M records/s"
    verdict("routine at 100,000 cells: share of that speed", ours_fine / ours, at_least=0.5, detail=detail)


def against_pyarrow(records, folder):
    model, output = folder / "city.ww", folder / "where2.parquet"
    wherewalk.fit(records, model, tz=invented.ZONE, min_people=1)
    size = {"people": 600_000, "days": 30, "method": "where2", "seed": 1}
    table = wherewalk.generate(model, **size).table
    ours, plain, tuned = side_by_side(
        lambda: wherewalk.generate(model, output, **size),
        lambda: pq.write_table(table, folder / "plain.parquet"),
        lambda: write_parquet(folder / "tuned.parquet", [table]),
        repeats=2,
    )
    what = f"where2, {len(table) / 1e6:.0f}M records to Parquet: time over PyArrow's"
    detail = f"{ours:.1f} s against {plain:.1f} s by default and {tuned:.1f} s with our encodings"
    verdict(what, ours / min(plain, tuned), at_most=2, unit="x", detail=detail)
    took, peak = command("generate", model, "-o", output, *(f"--{k}={v}" for k, v in size.items()))
    verdict("  as a whole command: memory", peak / 1e9, at_most=1.5, unit="GB", detail=f"{took:.1f} s")


if __name__ == "__main__":
    observed = pa.concat_tables(invented.invented_records(50_000, DAYS, seed=1))
    against_ditras(observed)
    with tempfile.TemporaryDirectory() as scratch:
        against_pyarrow(observed, Path(scratch))
