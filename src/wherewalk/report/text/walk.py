"""A walk model, for reading."""

from collections.abc import Sequence

from wherewalk.core.sections import Section
from wherewalk.core.units import show_duration, show_length
from wherewalk.walks.model.laws import FlightTime, Stable
from wherewalk.walks.model.places import Places
from wherewalk.walks.model.walk import Walk

_TITLES = {
    "places": "Walk among places",
    "levy": "Levy walk",
    "brownian": "Brownian motion",
    "waypoint": "Random waypoint",
}


def walk_section(walk: Walk, streets: str | None = None, extent_m: Sequence[float] = ()) -> Section:
    """Its area, flights, pauses, speed and privacy label. On ``streets``, the area is their ``extent_m``."""
    flights, pauses, timing = walk.flights_m, walk.pauses_s, walk.timing
    rows = {"Area": f"{show_length(walk.width_m)} by {show_length(walk.height_m)}"}
    if streets:
        rows["Area"] = f"the streets of {streets}, about {' by '.join(map(show_length, extent_m))}"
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
    if walk.levy:
        laws = {row[0]: row[1] for row in walk_section(walk.levy).rows}
        rows["With --kind levy"] = f"flights: {laws['Flights']}; pauses: {laws['Pauses']}"
    rows["Privacy"] = str(walk.privacy)
    if walk.places:
        milling = {f"{name} in a stay": rows.pop(name) for name in ("Flights", "Pauses")}
        rows = {"Area": rows["Area"]} | _places_rows(walk.places) | milling | rows
    return Section(_TITLES[walk.kind], list(rows.items()))


def _places_rows(places: Places) -> dict[str, str]:
    return {
        "Map": f"districts spread over {show_length(places.site_m)}, their places over "
        f"{show_length(places.district_m)}, and walkers over {show_length(places.place_m)} at each",
        "Zipf exponents": f"{places.district_skew:.3g} for districts and {places.place_skew:.3g} for places; "
        f"{places.home_district_skew:.3g} and {places.home_place_skew:.3g} as homes; "
        f"{places.favourite_skew:.3g} for favourites",
        "Trips": f"{places.homeward_share:.0%} lead home, and {places.roaming_share:.0%} of the rest "
        f"choose a district afresh",
        "Flights in 1 km": f"{places.near_flights:.3g} in a district, {places.far_flights:.3g} between two",
        "Median stay": f"{show_duration(places.stay_s)}, or {show_duration(places.home_stay_s)} at home, "
        f"and {show_duration(places.first_stay_s)} before setting out",
    }


def show_flight_time(timing: FlightTime) -> str:
    """Its constants, once if they are the same for long flights."""
    short = f"k {timing.k:.4g}, rho {timing.rho:.2f}"
    long = f"k {timing.long_k:.4g}, rho {timing.long_rho:.2f}"
    return short if short == long else f"{short}; from {show_length(timing.long_m)} on, {long}"
