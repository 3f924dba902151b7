"""A scenario's effect in words and figures."""

from wherewalk.core.sections import Section
from wherewalk.report.text.compare import figure, labelled, unit_of
from wherewalk.validate.paired import PAIRED, Effect


def effect_sections(effect: Effect, units: str) -> list[Section]:
    """Whom the scenario touched, and the paired differences."""
    facts = [("Change", text) for text in effect.changes]
    share = effect.people_changed / max(effect.people, 1)
    facts.append(
        (
            "People",
            f"{effect.people:,} in both sets; records differ for {effect.people_changed:,} ({share:.1%})",
        )
    )
    if effect.only_in_baseline or effect.only_in_scenario:
        alone = f"{effect.only_in_baseline:,} only in the baseline, {effect.only_in_scenario:,} only here"
        facts.append(("Not paired", f"{alone}; they are on the maps, but not in the differences"))
    rows = []
    for measure in PAIRED:
        if one := effect.differences[measure.key]:
            size = unit_of(measure, units)[1]
            mean, low, high = (
                f"{value / size:+.3g}" if value else "0" for value in (one.mean, one.low, one.high)
            )
            relative = f"{one.mean / one.baseline:+.1%}" if one.baseline else "-"
            means = figure(one.baseline / size), figure(one.scenario / size)
            rows.append((labelled(measure, units), *means, mean, f"{low} to {high}", relative))
    header = ("Mean for a person", "Baseline", "Scenario", "Difference", "95% interval", "Relative")
    note = "Each person is their own control. Intervals cover the chance of the draw, not model error."
    return [Section(f"Scenario {effect.name}", facts), Section("Paired differences", rows, header, note)]
