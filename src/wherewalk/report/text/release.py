"""What to tell whoever must approve handing out a model, or records made from it."""

import math
from collections.abc import Sequence
from dataclasses import astuple

from wherewalk.city.fit.privacy.budget import QUERIES, total_privacy
from wherewalk.city.model.city import City
from wherewalk.core.privacy import Privacy
from wherewalk.core.sections import Section

_WHAT = "This model file, and any number of synthetic records made from it, which cost no further privacy."


def budget(city: City) -> list[Section]:
    """How a private model's budget was spent; nothing for any other model."""
    ledger = city.notes.get("budget")
    if not ledger or "migrated_from" in city.notes:
        return []
    total = sum(one["rho"] for one in ledger)
    titles = {name: query.title for name, query in QUERIES.items()} | {"head_count": "Choosing the budget"}
    rows = [(titles[one["query"]], f"{one['rho']:.3g}", f"{one['rho'] / total:.1%}") for one in ledger]
    rows.append(("In all", f"{total:.3g}", "100%"))
    note = (
        "Rho is the loss under zero-concentrated differential privacy. It adds up, and converts to epsilon."
    )
    return [Section("Privacy budget", rows, ("Query", "Rho", "Share"), note)]


def statement(city: City, earlier: Sequence[City] = ()) -> list[Section]:
    """The release statement of a model that rests on personal records and has some protection."""
    if city.privacy.level == "differential":
        rows = [("What is released", _WHAT), *_differential(city)]
    elif city.privacy.level == "pooled":
        rows = [
            (
                "Do not release",
                "This model was pooled by an earlier version, which added no noise. It can show single "
                "people's homes and workplaces, and who took part. Fit the records again, and release that.",
            )
        ]
    else:
        return []
    if city.towers:
        rows.append(
            ("Also inside", f"The ids and positions of {len(city.towers.ids):,} towers, declared public.")
        )
    if earlier:
        rows.append(("With earlier releases", _total(total_privacy([city, *earlier]), len(earlier))))
    return [Section("Release statement", rows)]


def _differential(city: City) -> list[tuple[str, str]]:
    epsilon, delta = city.privacy.epsilon or 0, city.privacy.delta or 0
    guarantee = (
        f"Differential privacy with epsilon {epsilon:g} and delta {delta:g}. Whether or not any one person "
        "is in the records, this file is about as likely: the odds differ by a factor of at most "
        f"{_factor(epsilon)}, whatever else is known"
    )
    rows = [
        ("Who is protected", "Each person, meaning all the records under one id."),
        ("The guarantee", guarantee + (", but for a chance of delta." if delta else ".")),
    ]
    if not city.privacy.safe_to_share:
        rows.append(("Do not release", "An epsilon so large promises nothing. Fit again with a smaller one."))
    elif delta and "budget" in city.notes:
        rho = sum(one["rho"] for one in city.notes["budget"])
        right = 0.5 + math.erf(math.sqrt(rho) / 2) / 2
        rows.append(
            (
                "In practice",
                "Someone who knows everybody else's records, and all of one person's, and must say from even "
                f"odds whether that person took part, is right at most {math.ceil(100 * right)}% of the "
                "time. Whoever knows less does worse: compare --holdout measures an attack.",
            )
        )
    rows += [
        (
            "How",
            "Each person's part in each sum is capped, and OpenDP adds noise that has no stored seed. "
            "Everything else is computed from the noisy sums.",
        ),
        (
            "Not covered",
            "Another fit on the same people spends its own budget, and budgets add up. A person with "
            "several ids is protected for each one apart, and a group less than its members. What fit prints "
            "about the records that it read, and the reports of compare, have no noise. Facts about the "
            "population as a whole are meant to show.",
        ),
    ]
    public = "The options that were given, and the way that the files spell their columns and dates."
    if city.area.bounds:
        box = ", ".join(f"{edge:g}" for edge in astuple(city.area.bounds)[:4])
        public += f" Check that the bounds ({box}) were not chosen by looking at single people's records."
    return [*rows, ("Taken as public", public)]


def _factor(epsilon: float) -> str:
    return f"{float(f'{math.exp(epsilon):.3g}'):,g}" if epsilon < 13 else f"e to the power {epsilon:g}"


def _total(total: Privacy, earlier: int) -> str:
    if total.level != "differential":
        return "One of them had no differential privacy, so together they have no guarantee."
    verdict = "" if total.safe_to_share else " That is too large to promise anything."
    return (
        f"For a person who is in all {earlier + 1} models, epsilon {total.epsilon:.3g} and delta "
        f"{total.delta or 0:g}.{verdict}"
    )
