"""The tables of docs/fidelity.md: every method's errors on the real sets, and the habits of routine's people.

    python examples/fidelity.py DATA
    python examples/fidelity.py DATA --holdout

The noise of a private fit has no seed, so those figures differ between runs.
"""

from statistics import fmean, geometric_mean

import real_sets

import wherewalk

BASELINES = ("where3", "where2", "wrwp", "rwp")
COLUMNS = {
    "hourly_emd_m": ("Hourly EMD", 1000),
    "daily_range_m": ("Daily range", 1000),
    "jump_m": ("Jump", 1000),
    "gyration_m": ("Gyration", 1000),
    "places_a_day": ("Places a day", 1),
    "records_a_day": ("Records a day", 1),
    "gap_s": ("Gap, h", 3600),
    "commute_m": ("Commute", 1000),
    "classifier_auc": ("AUC", 1),
}
MOVEMENT = ("daily_range_m", "jump_m", "gyration_m", "places_a_day")
HABITS = ("same_cell_same_hour", "day_overlap", "regular_places", "meeting")
UNTUNED = {"entropy_bits": 1, "motifs": 1, "stay_s": 3600, "flows": 1}
SPLITS = 3


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_errors(found, digits=2):
    row("", *(title for title, _ in COLUMNS.values()))
    row("---", *["---:"] * len(COLUMNS))
    for name, scores in [("noise floor", found.floor), *((one.name, one.errors) for one in found.synthetic)]:
        row(name, *(f"{scores[key] / unit:.{digits}f}" for key, (_, unit) in COLUMNS.items()))


def own_people(data, name):
    path, options = real_sets.source(data, name)
    models = {"routine, unprotected": (exact := wherewalk.fit(path, min_people=1, **options))}
    if real_sets.SETS[name].people >= real_sets.PRIVATE_FROM:
        models["routine, private"] = wherewalk.fit(path, **options)
    sets = {label: real_sets.synthetic(model, "routine") for label, model in models.items()}
    sets |= {method: real_sets.synthetic(exact, method) for method in BASELINES}
    found = wherewalk.compare(path, sets, **options)
    print_errors(found)
    print()
    best = {key: min(found[method].errors[key] for method in ("where2", "where3")) for key in MOVEMENT}
    for label in models:
        shares = [found[label].errors[key] / best[key] for key in MOVEMENT]
        print(f"{label}, over WHERE's best:", *(f"{one:.2f}" for one in (*shares, geometric_mean(shares))))
    for label in (*models, "where3"):
        habits = (f"{key} {found[label].habits[key] / found.real.habits[key]:.2f}" for key in HABITS)
        print(f"{label}, over the real habit:", *habits)
        print(f"{label}, given away by:", "; ".join(one.feature for one in found[label].giveaways[:3]))
    for label, errors in [("floor", found.floor), *((one, found[one].errors) for one in (*models, "where3"))]:
        print(
            f"{label}, not tuned on:", *(f"{key} {errors[key] / unit:.2f}" for key, unit in UNTUNED.items())
        )


def unseen_people(data, name):
    path, options = real_sets.source(data, name)
    options["min_people"] = 10 if real_sets.SETS[name].people >= real_sets.PRIVATE_FROM else 1
    runs = [wherewalk.compare(path, holdout=True, seed=seed, **options) for seed in range(SPLITS)]
    ours = fmean(run["routine"].errors.hourly_emd_m for run in runs)
    floor = fmean(run.floor.hourly_emd_m for run in runs)
    print(
        f"EMD from the unseen half {ours:.0f} m; between the halves {floor:.0f} m; ratio {ours / floor:.2f}"
    )
    print(f"Classifier's AUC {fmean(run['routine'].errors.classifier_auc for run in runs):.2f}")
    print(f"Membership AUC {fmean(run.holdout.membership.everyone.auc for run in runs):.2f}", flush=True)


if __name__ == "__main__":
    parser = real_sets.parser(__doc__)
    parser.add_argument("--holdout", action="store_true", help="fit on half of the people, for three splits")
    parser.add_argument("--sets", nargs="+", choices=real_sets.SETS, default=real_sets.SETS)
    given = parser.parse_args()
    for name in given.sets:
        print(f"\n### {name}\n")
        (unseen_people if given.holdout else own_people)(given.data, name)
