"""Errors where noise is small: 250,000 people of the invented city, without privacy and at several budgets.

    python examples/large_city.py -o epsilon.png

It takes about five minutes. The noise of a private fit has no seed, so those figures differ between runs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from fidelity import COLUMNS, print_errors

import wherewalk
from wherewalk.city import demo as invented
from wherewalk.formats.write.tables import write_table
from wherewalk.report.figures.style import MUTED, panels, styled

PEOPLE, DAYS = 250_000, 14
EPSILONS = (0.1, 1, 10)
PUBLIC = {"bounds": invented.BOUNDS, "tz": invented.ZONE}


def synthetic_sets(real, folder):
    def generated(name, model, method="routine"):
        output = folder / f"{name}.parquet"
        return name, wherewalk.generate(model, output, people=PEOPLE, days=DAYS, seed=1, method=method)

    exact = wherewalk.fit(real, min_people=1, **PUBLIC)
    yield generated("unprotected", exact)
    yield generated("where2", exact, "where2")
    for epsilon in EPSILONS:
        yield generated(f"epsilon {epsilon:g}", wherewalk.fit(real, epsilon=epsilon, **PUBLIC))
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
    figure, boxes = panels(3, 3, height=2.3, sharex=True)
    for axes, (key, (title, unit)) in zip(boxes, COLUMNS.items(), strict=True):
        axes.plot(
            EPSILONS, [found[f"epsilon {e:g}"].errors[key] / unit for e in EPSILONS], "o-", label="private"
        )
        axes.axhline(found["unprotected"].errors[key] / unit, color=MUTED, ls="--", label="unprotected")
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
    print_errors(found, digits=3)
    draw(found, output)


if __name__ == "__main__":
    main()
