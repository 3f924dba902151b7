"""Errors where noise is small: 250,000 people of the invented city, without privacy and at several budgets.

    python examples/large_city.py -o epsilon.png

It takes about five minutes. The noise of a private fit has no seed, so those figures differ between runs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from fidelity import COLUMNS, row

import wherewalk
from wherewalk.city import demo as invented
from wherewalk.formats.write.tables import write_table
from wherewalk.report.figures.style import MUTED, panels, styled

PEOPLE, DAYS = 250_000, 14
EPSILONS = (0.1, 0.3, 1, 3, 10)
PUBLIC = {"bounds": invented.BOUNDS, "tz": invented.ZONE, "since": invented.START, "until": "2026-06-14"}


def synthetic_sets(real, folder):
    def generated(name, method="routine", **options):
        model = wherewalk.fit(real, **PUBLIC, **options)
        output = folder / f"{name}.parquet"
        return name, wherewalk.generate(model, output, people=PEOPLE, days=DAYS, seed=1, method=method)

    yield generated("routine")
    yield generated("where2, unpooled", "where2", min_people=1)
    for epsilon in EPSILONS:
        yield generated(f"epsilon {epsilon:g}", epsilon=epsilon)
    # The best map that ignores the hour: the real positions, dealt out to the real times at random.
    table = pq.read_table(real)
    order = np.random.default_rng(0).permutation(len(table))
    yield (
        "no hours",
        table.select(["user", "time"])
        .append_column("lat", table["lat"].take(order))
        .append_column("lon", table["lon"].take(order)),
    )


@styled()
def draw(found, path):
    figure, boxes = panels(2, 4, height=2.3, sharex=True)
    for axes, (key, (title, unit)) in zip(boxes, COLUMNS.items(), strict=True):
        axes.plot(
            EPSILONS, [found[f"epsilon {e:g}"].errors[key] / unit for e in EPSILONS], "o-", label="private"
        )
        axes.axhline(found["routine"].errors[key] / unit, color=MUTED, ls="--", label="pooled only")
        axes.set(xscale="log", title=title + ", km" * (unit == 1000), ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.set_xticks(EPSILONS, [f"{epsilon:g}" for epsilon in EPSILONS])
    boxes[0].legend()
    figure.supxlabel("Epsilon", fontsize=10)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", default="epsilon.png")
    output = parser.parse_args().output
    with tempfile.TemporaryDirectory() as scratch:
        write_table(
            real := Path(scratch, "real.parquet"), invented.invented_records(PEOPLE, DAYS, seed=7), {}
        )
        found = wherewalk.compare(real, dict(synthetic_sets(real, Path(scratch))), **PUBLIC)
    row("", *(title for title, _ in COLUMNS.values()))
    for name, scores in [("noise floor", found.floor), *((one.name, one.errors) for one in found.synthetic)]:
        row(name, *(f"{scores[key] / unit:.3f}" for key, (_, unit) in COLUMNS.items()))
    draw(found, output)


if __name__ == "__main__":
    main()
