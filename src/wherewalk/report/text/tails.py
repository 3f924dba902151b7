"""The laws fitted to a tail, as a table."""

from collections.abc import Callable

from wherewalk.core.sections import Section
from wherewalk.stats.tails import LawFit, Tail


def tail_section(tail: Tail, title: str, show: Callable[[float], str]) -> Section:
    """One row for each law. ``show`` writes a value with its unit."""
    rows = [
        [fit.law, _estimates(fit), f"{fit.weight:.2f}", f"{fit.ks:.3f}", _p_value(fit)] for fit in tail.fits
    ]
    return Section(
        f"{title}: {tail.count:,} from {show(tail.low)} to {show(tail.high)}",
        rows,
        ["Law", "Parameters (95% interval)", "Akaike weight", "KS", "p"],
    )


def _estimates(fit: LawFit) -> str:
    estimates = [
        f"{name} {fit.parameters[name]:.3g} ({interval[0]:.3g} to {interval[1]:.3g})"
        for name, interval in fit.intervals.items()
        if interval
    ]
    return ", ".join(estimates) or "no peak: it flattens into the power law"


def _p_value(fit: LawFit) -> str:
    if fit.p_value is None:
        return "-"
    return "< 0.001" if fit.p_value < 1e-3 else f"{fit.p_value:.3f}"
