"""The tables of docs/fidelity.md: every method's errors on the three real sets, pooled and not.

python examples/fidelity.py DATA
python examples/fidelity.py DATA --holdout
"""

from statistics import fmean, geometric_mean

import real_sets

import wherewalk
from wherewalk.core.units import MILE_M

METHODS = ("routine", "where3", "where2", "wrwp", "rwp")
COLUMNS = {
    "hourly_emd_m": ("Hourly EMD", 1000),
    "daily_range_m": ("Daily range", 1000),
    "jump_m": ("Jump", 1000),
    "gyration_m": ("Gyration", 1000),
    "places_a_day": ("Places a day", 1),
    "records_a_day": ("Records a day", 1),
    "gap_s": ("Gap, h", 3600),
    "commute_m": ("Commute", 1000),
}
INDIVIDUAL = ("daily_range_m", "jump_m", "gyration_m", "places_a_day")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def errors(path, options):
    models = {"": wherewalk.fit(path, **options), ", unpooled": wherewalk.fit(path, min_people=1, **options)}
    sets = {
        method + kind: real_sets.synthetic(model, method)
        for method in METHODS
        for kind, model in models.items()
    }
    found = wherewalk.compare(path, sets, **options)
    row("", *(title for title, _ in COLUMNS.values()))
    row("---", *["---:"] * len(COLUMNS))
    for name, scores in [("noise floor", found.floor), *((one.name, one.errors) for one in found.synthetic)]:
        row(name, *(f"{scores[key] / unit:.2f}" for key, (_, unit) in COLUMNS.items()))
    best = {key: min(found[f"where{n}, unpooled"].errors[key] for n in (2, 3)) for key in INDIVIDUAL}
    print()
    for name in ("routine", "routine, unpooled"):
        shares = [found[name].errors[key] / best[key] for key in INDIVIDUAL]
        medians = [one.percentiles["daily_range_m"][50] for one in (found[name], found.real)]
        miles = abs(medians[0] - medians[1]) / MILE_M
        print(
            f"{name}: {', '.join(f'{share:.2f}' for share in shares)} of WHERE's best errors; geometric mean "
            f"{geometric_mean(shares):.2f}; median daily range off by {miles:.2f} mi"
        )


def unseen(path, options):
    runs = [wherewalk.compare(path, holdout=True, seed=seed, **options) for seed in range(5)]
    ours, floor = (
        fmean(run["routine"].errors.hourly_emd_m for run in runs),
        fmean(run.floor.hourly_emd_m for run in runs),
    )
    print(
        f"EMD from the unseen half {ours:.0f} m; between the halves {floor:.0f} m; ratio {ours / floor:.2f}"
    )


if __name__ == "__main__":
    parser = real_sets.parser(__doc__)
    parser.add_argument("--holdout", action="store_true", help="fit on half of the people, for five splits")
    given = parser.parse_args()
    for name in real_sets.SETS:
        print(f"\n### {name}\n")
        (unseen if given.holdout else errors)(*real_sets.source(given.data, name))
