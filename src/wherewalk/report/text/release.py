"""What to tell whoever must approve handing out a model, or records made from it."""

from dataclasses import astuple

from wherewalk.city.fit.budget import SHARES, noise_sd
from wherewalk.city.model.city import City
from wherewalk.core.sections import Section

_WHAT = "This model file, and any number of synthetic records made from it, which cost no further privacy."


def budget(city: City) -> list[Section]:
    """How a private model's budget was spent; nothing for any other model."""
    if not (ledger := city.notes.get("budget")):
        return []
    rows = [
        (SHARES[one["table"]][1], f"{one['epsilon']:.3g}", f"{one['sensitivity']:,}", f"{noise_sd(one):,.0f}")
        for one in ledger
    ]
    rows.append(("In all", f"{sum(one['epsilon'] for one in ledger):.3g}", "", ""))
    note = "Sensitivity is the most that one person adds. Noise is the standard deviation in each count."
    return [Section("Privacy budget", rows, ("Table", "Epsilon", "Sensitivity", "Noise"), note)]


def statement(city: City) -> list[Section]:
    """The release statement of a model that may be shared."""
    if city.privacy.level == "differential":
        rows = _differential(city)
    elif city.privacy.level == "pooled":
        rows = _pooled(city)
    else:
        return []
    if city.towers:
        rows.append(
            ("Also inside", f"The ids and positions of {len(city.towers.ids):,} towers, declared public.")
        )
    return [Section("Release statement", [("What is released", _WHAT), *rows])]


def _differential(city: City) -> list[tuple[str, str]]:
    epsilon, bounds = city.privacy.epsilon or 0, city.area.bounds
    rows = [
        ("Who is protected", "Each person, meaning all the records under one id."),
        (
            "The guarantee",
            f"Differential privacy with epsilon {epsilon:g} and delta 0. Adding or removing one person "
            f"changes the probability of any release by a factor of at most e to the power {epsilon:g}, "
            "whatever else is known.",
        ),
        (
            "How",
            "Each person's weight in each table is capped, and OpenDP adds discrete Laplace noise. The "
            "noise has no stored seed. Everything else is computed from the noisy tables.",
        ),
        (
            "Not covered",
            "Another fit on the same people spends its own budget, and budgets add up. A person with "
            "several ids is protected for each one apart. The figures that fit prints, and reports of "
            "compare, come from the real records without noise. Facts about the population as a whole are "
            "meant to show.",
        ),
    ]
    if bounds and "since" in city.notes:
        box = ", ".join(f"{edge:g}" for edge in astuple(bounds)[:4])
        dates = f"{city.notes['since']} to {city.notes['until']}"
        rows.append(
            (
                "Taken as public",
                f"The bounds ({box}), the dates ({dates}), the time zone ({city.tz}) and the other "
                "options. The approver should check that they were not chosen by looking at single "
                "people's records.",
            )
        )
    return rows


def _pooled(city: City) -> list[tuple[str, str]]:
    return [
        (
            "The protection",
            f"Every stored entry rests on at least {city.privacy.min_people} different ids, none of which "
            "gives over half of its weight. No id, record or exact position is stored.",
        ),
        (
            "Not covered",
            "This is a rule of thumb from official statistics, not a mathematical guarantee. Someone who "
            "knows nearly all the people in an entry, or compares models fitted to nearly the same "
            "people, can learn about the rest. For a guarantee, fit with --epsilon.",
        ),
    ]
