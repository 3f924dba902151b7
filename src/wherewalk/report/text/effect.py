"""A scenario's effect in words and figures."""

from wherewalk.core.sections import Section
from wherewalk.report.text.compare import UNITS, figure, labelled, unit_of
from wherewalk.validate.paired import PAIRED, Effect


def effect_sections(effect: Effect, units: str) -> list[Section]:
    """Whom the scenario touched, the totals, and the paired differences."""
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
        facts.append(("Not paired", f"{alone}; they are in the totals and maps, but not in the differences"))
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
    return [
        Section(f"Scenario {effect.name}", facts),
        _totals(effect, units),
        Section("Paired differences", rows, header, note),
    ]


def _totals(effect: Effect, units: str) -> Section:
    """People who come or go change the city, though they have nobody to be paired with."""
    baseline, scenario = effect.baseline_totals, effect.scenario_totals
    unit, size_m = UNITS[units]

    def row(label: str, before: float, after: float) -> tuple[str, ...]:
        relative = f"{after / before - 1:+.1%}" if before else "-"
        return label, f"{before:,.0f}", f"{after:,.0f}", f"{after - before:+,.0f}", relative

    return Section(
        "Totals",
        [
            row("People", baseline.people, scenario.people),
            row("Trips a day", baseline.trips_a_day, scenario.trips_a_day),
            row(
                f"Distance a day, {unit}",
                baseline.distance_a_day_m / size_m,
                scenario.distance_a_day_m / size_m,
            ),
            row("Trips in the peak hour", baseline.peak_trips_a_day, scenario.peak_trips_a_day),
            ("Peak hour", f"{baseline.peak_hour}:00", f"{scenario.peak_hour}:00", "", ""),
        ],
        ("Everybody", "Baseline", "Scenario", "Difference", "Relative"),
        "Of the people who were generated, as their records show them: a trip is a change of cell between "
        "two records of one day, so more records reveal more trips.",
    )
