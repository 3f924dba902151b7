"""A walk model, for reading."""

from wherewalk.core.sections import Section
from wherewalk.core.units import show_duration, show_length
from wherewalk.walks.model.laws import FlightTime, Stable
from wherewalk.walks.model.walk import Walk

_TITLES = {"levy": "Levy walk", "brownian": "Brownian motion", "waypoint": "Random waypoint"}


def walk_section(walk: Walk) -> Section:
    """Its area, flights, pauses, speed and privacy label."""
    flights, pauses, timing = walk.flights_m, walk.pauses_s, walk.timing
    rows = {"Area": f"{show_length(walk.width_m)} by {show_length(walk.height_m)}"}
    if flights is None:
        rows["Flights"] = "to a uniform point of the area"
    else:
        rows["Flights"] = (
            f"alpha {flights.exponent:.3g}, scale {show_length(flights.scale)}, "
            f"up to {show_length(min(flights.max, walk.diagonal_m))}"
        )
        if flights.short_share:
            rows["Short flights"] = (
                f"{flights.short_share:.0%} of all are Brownian instead, "
                f"with scale {show_length(flights.short_scale)}"
            )
    if isinstance(pauses, Stable):
        rows["Pauses"] = (
            f"beta {pauses.exponent:.3g}, scale {show_duration(pauses.scale)}, "
            f"up to {show_duration(pauses.max)}"
        )
    elif pauses.max:
        rows["Pauses"] = f"uniform from {show_duration(pauses.min)} to {show_duration(pauses.max)}"
    else:
        rows["Pauses"] = "none"
    if isinstance(timing, FlightTime):
        rows["Flight time"] = show_flight_time(timing)
    else:
        rows["Speed"] = f"{timing.min_m_s:.3g} to {timing.max_m_s:.3g} m/s"
    rows["Privacy"] = str(walk.privacy)
    return Section(_TITLES[walk.kind], list(rows.items()))


def show_flight_time(timing: FlightTime) -> str:
    """Its constants, once if they are the same for long flights."""
    short = f"k {timing.k:.4g}, rho {timing.rho:.2f}"
    long = f"k {timing.long_k:.4g}, rho {timing.long_rho:.2f}"
    return short if short == long else f"{short}; from {show_length(timing.long_m)} on, {long}"
