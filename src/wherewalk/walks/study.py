"""All that section IV of Rhee et al. 2008 measures, for one set of traces. Each part comes on demand."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from wherewalk.core.arrays import Floats
from wherewalk.core.projection import Projection
from wherewalk.core.sections import Section
from wherewalk.core.units import HOUR_S, show_duration, show_length
from wherewalk.people.motion import range_m
from wherewalk.stats.tails import LEAST_VALUES, Tail, fit_tail
from wherewalk.walks.fit.fidelity import Observed
from wherewalk.walks.measure.statistics import Slopes, autocorrelation, flight_time, turning_shares
from wherewalk.walks.measure.steps import Steps
from wherewalk.walks.model.laws import FlightTime


@dataclass(frozen=True)
class _Amounts:
    values: Floats
    tail: Tail | None
    """None if too few values are in the tail to fit anything."""

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def median(self) -> float | None:
        return float(np.median(self.values)) if self.count else None

    def to_dict(self, exponent: str, unit: str) -> dict[str, Any]:
        return {
            "count": self.count,
            exponent: self.tail and self.tail.alpha,
            f"median_{unit}": self.median,
            f"max_{unit}": float(self.values.max()) if self.count else None,
            "tail": self.tail and self.tail.to_dict(),
        }


class Flights(_Amounts):
    """Flight lengths in metres, and the laws fitted to their tail."""

    @property
    def alpha(self) -> float | None:
        """The slope of the CCDF, by the truncated Pareto."""
        return self.tail.alpha if self.tail else None


class Pauses(_Amounts):
    """Pause times in seconds, and the laws fitted to their tail."""

    @property
    def beta(self) -> float | None:
        """The slope of the CCDF, by the truncated Pareto."""
        return self.tail.alpha if self.tail else None


@dataclass(frozen=True)
class Study:
    """The measurements. With ``exact`` steps, those stand in for the ones cut from the samples."""

    observed: Observed
    pause_tail_from_s: float
    exact: Steps | None = None

    @property
    def steps(self) -> Steps:
        """The flights and pauses."""
        return self.exact or self.observed.steps

    @cached_property
    def flights(self) -> Flights:
        """Figure 5."""
        return Flights(self.steps.flights_m, fit_tail(self.steps.flights_m, self.observed.tail_from_m))

    @cached_property
    def pauses(self) -> Pauses:
        """Figure 6. A sampled pause is a whole number of intervals, and the likelihood allows for that."""
        step = 0.0 if self.exact else self.observed.samples.interval_s
        low = max(self.pause_tail_from_s, step)
        return Pauses(self.steps.pauses_s, fit_tail(self.steps.pauses_s, low, step=step))

    @cached_property
    def radii_m(self) -> Floats:
        """Table I: half the largest distance between any two positions of each trace."""
        samples = self.observed.samples
        return range_m(samples.starts, samples.x_m, samples.y_m) / 2

    @cached_property
    def timing(self) -> FlightTime | None:
        """Figure 8b: flight time against length."""
        return flight_time(self.steps) if np.count_nonzero(self.steps.flights_m) >= LEAST_VALUES else None

    @cached_property
    def turning_shares(self) -> Floats:
        """Figure 8a."""
        return turning_shares(self.steps)

    @cached_property
    def autocorrelation(self) -> dict[str, list[float | None]]:
        """Figure 8c: of ``lengths`` and ``turns`` (-180 to 180 degrees), at lags of 1 to 20 flights."""
        trace = self.steps.trace[self.steps.flying]
        series = {"lengths": self.steps.flights_m, "turns": self.steps.turns_deg}
        series["turns"] = series["turns"] - 360 * (series["turns"] > 180)
        return {name: autocorrelation(values, trace) for name, values in series.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """How the traces were cut, in plain values."""
        rule, interval_s = self.observed.rule, self.observed.samples.interval_s
        return {"model": "exact" if self.exact else rule.name, "interval_s": interval_s} | asdict(rule)

    def table(self) -> pa.Table:
        """One row for each flight and pause, with where it starts."""
        steps, samples = self.steps, self.observed.samples
        turns_deg = np.full(len(steps.trace), np.nan)
        turns_deg[steps.flying] = steps.turns_deg
        columns = {
            "trace": steps.trace.astype(np.int64),
            "source": samples.sources.take(steps.trace),
            "kind": pa.array(["pause", "flight"]).take(steps.flying.astype(np.int8)),
            "start_s": samples.start_s[steps.trace] + steps.start_s,
            "duration_s": steps.duration_s,
            "length_m": np.hypot(steps.east_m, steps.north_m) * steps.flying,
            "turn_deg": pa.array(turns_deg, from_pandas=True),
            "x_m": steps.x_m,
            "y_m": steps.y_m,
        }
        if len(on_earth := np.flatnonzero(~np.isnan(samples.origins[:, 0]))):
            lon, lat = np.full((2, len(steps.trace)), np.nan)
            starts = np.searchsorted(steps.trace, np.arange(len(samples) + 1))
            for trace in on_earth:
                own = slice(starts[trace], starts[trace + 1])
                lon[own], lat[own] = Projection(*samples.origins[trace]).from_metres(
                    steps.x_m[own], steps.y_m[own]
                )
            columns |= {
                name: pa.array(v.round(7), from_pandas=True) for name, v in (("lat", lat), ("lon", lon))
            }
        return pa.table(columns)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        samples = self.observed.samples
        return {
            "traces": len(samples),
            "duration_s": _spread(samples.durations_s),
            "radius_m": _spread(self.radii_m),
            "rule": self.settings,
            "flights": self.flights.to_dict("alpha", "m"),
            "pauses": self.pauses.to_dict("beta", "s"),
            "msd": self.observed.diffusion.to_dict(),
            "flight_time": self.timing and asdict(self.timing),
            "turning_shares": self.turning_shares.tolist(),
            "autocorrelation": self.autocorrelation,
        }

    def overview(self) -> Section:
        """The main figures."""
        samples, rule, msd = self.observed.samples, self.observed.rule, self.observed.diffusion
        flights, pauses = self.flights, self.pauses

        def figure(value: float | None) -> str:
            return "unknown" if value is None else f"{value:.2f}"

        def spread(values: Floats, unit: str) -> str:
            return "{min:.2f} to {max:.2f} {unit}, mean {mean:.2f}".format(unit=unit, **_spread(values))

        rows = {
            "Traces": f"{len(samples):,}",
            "Duration": spread(samples.durations_s / HOUR_S, "h"),
            "Radius": spread(self.radii_m / 1000, "km"),
            "Flights": "none",
            "Pauses": "none",
            "MSD slope": f"{figure(msd.gamma_short)} to 30 min, {figure(msd.gamma_long)} from there",
        }
        if flights.median is not None:
            rows["Flights"] = (
                f"{flights.count:,}, median {show_length(flights.median)}, alpha {figure(flights.alpha)}"
            )
        if pauses.median is not None:
            rows["Pauses"] = (
                f"{pauses.count:,}, median {show_duration(pauses.median)}, beta {figure(pauses.beta)}"
            )
        if self.timing:
            rows["Flight time"] = str(self.timing)
            lengths, turns = (figure(lags[0]) for lags in self.autocorrelation.values())
            rows["Autocorrelation"] = (
                f"{lengths} for lengths and {turns} for turns, from one flight to the next"
            )
        settings = f"r {show_length(rule.pause_radius_m)}, w {show_length(rule.width_m)}"
        settings += f", {rule.angle_deg:g} degrees" if rule.name == "angle" else ""
        title = "Exact waypoints" if self.exact else f"The {rule.name} model ({settings})"
        thin = not (flights.tail and pauses.tail)
        note = f"A tail needs {LEAST_VALUES} varied values; give more traces, or see --tail-from."
        return Section(title, list(rows.items()), note=note if thin else "")

    def tail_sections(self) -> list[Section]:
        """The three laws, for the tails that could be fitted."""
        tails = (self.flights.tail, "Flights", show_length), (self.pauses.tail, "Pauses", show_duration)
        return [tail.section(title, show) for tail, title, show in tails if tail]


def sweep_section(sweep: dict[str, Slopes | None]) -> Section:
    """Table II."""
    rows = [
        [name.replace("_", "-"), *((f"{cell.mean:.2f}", f"{cell.deviation:.2f}") if cell else ("", ""))]
        for name, cell in sweep.items()
    ]
    title = "Line fits, with r = w from 2.5 to 10 m and angles from 15 to 90 degrees"
    return Section(title, rows, ["Model", "Mean slope", "Standard deviation"])


def _spread(values: Floats) -> dict[str, float]:
    return {"min": float(values.min()), "mean": float(values.mean()), "max": float(values.max())}
