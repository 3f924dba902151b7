"""The laws of a walk among places: of its map, and of its walkers' habits."""

from dataclasses import dataclass, fields

from wherewalk.core.errors import InputError
from wherewalk.walks.model.laws import check_amount

_RANGES = {
    "share": (0.0, 1.0),
    "skew": (0.0, 20.0),
    "spread": (0.0, 3.0),
    "growth": (0.0, 1.0),
    "pull": (0.0, 1.0),
}
"""By the last word of a parameter's name. The others are amounts."""


@dataclass(frozen=True, kw_only=True)
class Places:
    """Walkers with a home, who stay at shared places, mill about there, and return to their favourites.

    As in SLAW (Lee et al. 2009) the places lie in clusters, here called districts, and as in SWIM (Mei and
    Stefa 2009) walkers have a home and prefer what is popular. Unlike either, every law has a parameter that
    is fitted. A ``skew`` is the exponent of Zipf's law: the k-th most popular has weight ``k ** -skew``.
    The defaults are a small campus.
    """

    site_m: float = 800.0
    """The standard deviation, along each axis, of districts about the most popular one."""
    district_m: float = 250.0
    """That of places about their district."""
    place_m: float = 15.0
    """That of each walker's own spot about a place."""
    district_skew: float = 2.0
    place_skew: float = 1.2
    home_district_skew: float = 2.0
    home_place_skew: float = 1.2
    """Homes have their own skews, and rank a district's places the other way round."""
    favourite_skew: float = 1.2
    """Of a walker's own lists of districts and places, which are drawn by popularity."""
    homeward_share: float = 0.25
    """Of trips that start away from home."""
    roaming_share: float = 0.3
    """Of the other trips, those that choose a district afresh."""
    stay_s: float = 1200.0
    """The median of the log-normal law of stays."""
    home_stay_s: float = 2400.0
    first_stay_s: float = 600.0
    """That of the stay at home with which a run begins."""
    stay_spread: float = 1.2
    """The standard deviation of a stay's logarithm."""
    pull: float = 0.2
    """How much of the way back to their spot a walker is drawn with each flight of a stay."""
    near_flights: float = 12.0
    """A trip of ``d`` km within a district has about ``near_flights * d ** flights_growth`` flights."""
    far_flights: float = 6.0
    """The same between districts. Fewer flights are longer, and so faster."""
    flights_growth: float = 0.5

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            bounds = _RANGES.get(field.name.split("_")[-1])
            if bounds is None:
                check_amount(value, field.name)
            elif isinstance(value, bool) or not bounds[0] <= value <= bounds[1]:
                raise InputError(f"{field.name} is {value}; give from {bounds[0]:g} to {bounds[1]:g}")
