"""Figures for tracks, contacts and routing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullFormatter, NullLocator, PercentFormatter

from wherewalk.core.arrays import Floats
from wherewalk.core.tracks import Tracks
from wherewalk.core.units import DAY_S, HOUR_S, show_duration
from wherewalk.network.statistics import SLOPE_RANGE_S, ContactStatistics, Outcome
from wherewalk.report.figures.style import INK, MUTED, RULE, colour, panels, styled
from wherewalk.stats.empirical import ecdf

_TICKS = {0.01: "10 ms", 0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", HOUR_S: "1 h"}
_TICKS |= {6 * HOUR_S: "6 h", DAY_S: "1 d", 7 * DAY_S: "7 d", 30 * DAY_S: "30 d", 365 * DAY_S: "1 y"}
_MAX_TRACKS = 30
_MAX_RUNS = 30


def time_axis(axes: Axes, label: str) -> None:
    """Make the x axis logarithmic, with ticks at times that people know. Call it after drawing."""
    axes.set(xscale="log", xlabel=label)
    low, high = axes.get_xlim()
    if sum(low <= tick <= high for tick in _TICKS) < 2:
        axes.set_xlim(low / 4, high * 4)
    axes.xaxis.set_major_locator(FixedLocator(list(_TICKS)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _TICKS.get(tick, show_duration(tick))))
    axes.xaxis.set_minor_locator(NullLocator())


def draw_ccdf(axes: Axes, ordered_s: Floats, **line: Any) -> list[Line2D]:
    """The share of sorted times above each, on a logarithmic scale. Infinite times stay above all."""
    at_s = _grid(ordered_s)
    above = 1 - ecdf(ordered_s, at_s)
    if (above > 0).any():
        axes.set_yscale("log")
    return axes.plot(at_s[above > 0], above[above > 0], **line)


def _grid(ordered_s: Floats) -> Floats:
    """Times at which to draw a distribution: over its finite, positive values but the very shortest."""
    shown = ordered_s[np.searchsorted(ordered_s, 0, "right") : np.searchsorted(ordered_s, np.inf)]
    return (
        np.geomspace(shown[len(shown) // 100] / 1.5, shown[-1], 400)
        if len(shown)
        else np.array([1.0, HOUR_S])
    )


@styled()
def contacts_figure(found: ContactStatistics) -> Figure:
    """Both distributions on log-log axes, with the laws fitted to their tails."""
    figure, both = panels(1, 2, height=3.8)
    samples = {"Inter-contact times": found.inter_contact, "Contact durations": found.durations}
    for axes, (title, sample) in zip(both, samples.items(), strict=True):
        axes.set_title(title)
        values_s = sample.values_s
        if not len(values_s):
            axes.set_axis_off()
            axes.text(0.5, 0.5, "none", color=MUTED, ha="center", transform=axes.transAxes)
            continue
        draw_ccdf(axes, values_s, color=INK, label="observed")
        if tail := sample.tail:
            axes.set_ylim(axes.get_ylim())
            at_s = np.geomspace(tail.low, tail.high, 200)
            beyond = 1 - ecdf(values_s, tail.high)
            for number, fit in enumerate(tail.fits):
                share = beyond + fit.ccdf(at_s) * tail.count / len(values_s)
                label = f"{fit.law} (best by AIC)" if fit is tail.best else fit.law
                axes.plot(at_s, share, "--", color=colour(number), linewidth=1.2, label=label)
        if sample is found.inter_contact and found.slope is not None:
            label = f"slope here: {found.slope:.2f}"
            axes.axvspan(*SLOPE_RANGE_S, color=RULE, alpha=0.5, linewidth=0, label=label)
        time_axis(axes, "time")
        axes.set_ylabel("share longer")
        axes.legend(loc="lower left")
    return figure


@styled()
def delays_figure(outcome: Outcome, runs: Sequence[Outcome]) -> Figure:
    """The CDF and the CCDF of delays, over all messages."""
    figure, (arrived, waiting) = panels(1, 2, height=3.6)
    at_s = _grid(outcome.delays_s)
    single = [(run, MUTED, 0.5) for run in runs[:_MAX_RUNS]] if len(runs) > 1 else []
    for one, shade, width in (*single, (outcome, colour(0), 2)):
        arrived.plot(at_s, ecdf(one.delays_s, at_s), color=shade, linewidth=width)
        draw_ccdf(waiting, one.delays_s, color=shade, linewidth=width)
    arrived.set(
        title=f"Delivered: {outcome.delivery_share:.1%} in the end",
        ylabel="share of messages",
        ylim=(0, 1.02),
    )
    arrived.yaxis.set_major_formatter(PercentFormatter(1))
    waiting.set(
        title="Not yet delivered", ylabel="share of messages", xscale="log", xlim=(at_s[0], at_s[-1] * 1.3)
    )
    for axes in (arrived, waiting):
        time_axis(axes, "delay")
    if waiting.get_yscale() == "log":  # at least one whole decade, so that the axis has two labels
        waiting.set_ylim(min(waiting.get_ylim()[0], 0.09), 1.1)
        waiting.yaxis.set_minor_formatter(NullFormatter())
    return figure


@styled()
def tracks_figure(tracks: Tracks, journeys: Tracks) -> Figure:
    """A map of some of the tracks, and how many people are on a trip in each hour of the first week."""
    figure, (plan, moving) = panels(1, 2, height=4)
    shown = range(0, len(tracks.nodes), -(-len(tracks.nodes) // _MAX_TRACKS))
    for number, node in enumerate(shown):
        own = slice(tracks.starts[node], tracks.starts[node + 1])
        plan.plot(
            tracks.x_m[own] / 1000,
            tracks.y_m[own] / 1000,
            color=colour(number),
            linewidth=0.6,
            rasterized=True,
        )
    plan.set(title=f"{len(shown)} of {len(tracks.nodes):,} tracks", xlabel="km east", ylabel="km north")
    plan.set_aspect("equal", "datalim")
    trips = np.flatnonzero(
        (np.diff(journeys.t_s) > 0) & ((np.diff(journeys.x_m) != 0) | (np.diff(journeys.y_m) != 0))
    )
    at_s = np.arange(0, min(journeys.span_s[1], 7 * DAY_S) + 1, HOUR_S)
    left_s, arrived_s = (_time_since(np.sort(journeys.t_s[rows]), at_s) for rows in (trips, trips + 1))
    moving.stairs(np.diff(left_s - arrived_s) / HOUR_S / len(tracks.nodes), at_s / DAY_S, linewidth=1.2)
    moving.set(
        title="On a trip", xlabel="days from the first midnight", ylabel="mean share of people in each hour"
    )
    moving.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _time_since(ordered_s: Floats, at_s: Floats) -> Floats:
    """At each time, the sum of the times that have passed since the earlier events."""
    passed = np.searchsorted(ordered_s, at_s)
    return np.asarray(passed * at_s - np.r_[0, ordered_s.cumsum()][passed])
