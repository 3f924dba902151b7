"""Table 4 of the WHERE paper (Isaacman et al., MobiSys 2012): flooding among real and synthetic people.

    python examples/where_messages.py DATA

Three real sets are fitted: privately if they are large enough. Each method then generates as many people over
the same dates, once for each seed.
"""

import numpy as np
import real_sets

import wherewalk
from wherewalk.core.clock import day_text
from wherewalk.core.executor import Executor
from wherewalk.core.units import HOUR_S
from wherewalk.formats.records.read import read_records
from wherewalk.validate.messages import compare_messages

SETS = ("Foursquare NYC", "YJMob", "Hangzhou")
METHODS = ("routine", "where3", "where2")


def comparisons(folder, name, city, seeds):
    """One comparison of the three methods with a real set for each seed."""
    path, options = real_sets.source(folder, name)
    with Executor() as executor:
        real = read_records(path, options, executor)
        first, last = real.reading.days[[0, -1]]
        size = {"people": real.reading.people, "start": day_text(first), "days": int(last - first + 1)}
        for seed in seeds:
            made = [wherewalk.generate(city, method=method, seed=seed, **size).table for method in METHODS]
            synthetic = [read_records(table, {}, executor, like=real) for table in made]
            yield compare_messages(real, synthetic, executor, seed=seed)


def main():
    parser = real_sets.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="how many to average over (default: 5)")
    given = parser.parse_args()
    for name in SETS:
        runs = list(comparisons(given.data, name, real_sets.fitted(given.data, name), range(given.seeds)))
        print(
            f"\n{name}: {runs[0].people:,} people, {runs[0].days} days; mean and standard deviation of seeds"
        )
        print(f"{'':8}{'Delivered, %':>16}{'Median delay, h':>18}{'Largest gap, points':>22}")
        by_set = zip(*([run.real, *run.synthetic] for run in runs), strict=True)
        for label, flooded in zip(("real", *METHODS), by_set, strict=True):
            shares = [100 * one.outcome.delivery_share for one in flooded]
            medians = [one.outcome.delay_s(0.5) for one in flooded]
            median = "never" if None in medians else spread(np.array(medians) / HOUR_S)
            gap = "" if label == "real" else spread([100 * one.gap for one in flooded])
            print(f"{label:8}{spread(shares):>16}{median:>18}{gap:>22}", flush=True)


def spread(values):
    return f"{np.mean(values):.1f} ({np.std(values):.1f})"


if __name__ == "__main__":
    main()
