"""How much privacy a fit spends, and on what."""

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

from wherewalk.city.model.city import City
from wherewalk.city.model.file import fingerprint
from wherewalk.core.privacy import PUBLIC, Privacy

DELTA = 1e-9
MAX_DEFAULT_EPSILON, MIN_DEFAULT_EPSILON = 8.0, 2.0
HEAD_COUNT_RHO = 0.002
"""What it costs to choose the default budget."""

_FALLS_FROM, _FALLS_UNTIL = 10_000, 99_000
_HEAD_COUNT_MARGIN = 8.5 / math.sqrt(2 * HEAD_COUNT_RHO)
"""The noisy head count is off by more than this with a probability under 1e-16."""


class Query(NamedTuple):
    """``share`` is in thousandths of the budget."""

    share: int
    title: str


QUERIES = {
    "centre": Query(17, "Where the city is"),
    "people": Query(8, "How many people there are"),
    "dates": Query(25, "Which days have records"),
    "sensor": Query(20, "How often and how finely records are made"),
    "customs": Query(15, "Days off and night work"),
    "presence": Query(10, "For how long people take part"),
    "visits": Query(230, "Map of records"),
    "zones": Query(100, "Records by district and time of day"),
    "anchors": Query(25, "Homes and workplaces by district"),
    "commute": Query(25, "Commutes"),
    "flows": Query(15, "Commuters between districts"),
    "meeting": Query(55, "How often people share a place"),
    "lengths": Query(100, "Daily range and gyration"),
    "jumps": Query(60, "Jumps"),
    "volume": Query(60, "Records and places a day"),
    "timetable": Query(60, "Times of records, outings and moves"),
    "habits": Query(65, "Regularity"),
    "weeks": Query(45, "Features of a week"),
    "week_pairs": Query(65, "How those go together"),
}


def default_epsilons(noisy_people: float) -> tuple[float, float]:
    """The epsilon to spend after a noisy head count, and the one to state.

    Another draw of the noise, on the same people, could have counted fewer and so spent more. The stated
    epsilon is the most that any such draw would spend, but for a chance that `DELTA` covers.

    >>> [default_epsilons(people)[1] for people in (500, 30_000, 100_000)]
    [8.0, 4.2, 2.0]
    """
    stated = _epsilon_for(noisy_people - 2 * _HEAD_COUNT_MARGIN)
    return _epsilon_for(noisy_people), math.ceil(10 * stated - 1e-9) / 10


def _epsilon_for(people: float) -> float:
    along = math.log(max(people, _FALLS_FROM) / _FALLS_FROM) / math.log(_FALLS_UNTIL / _FALLS_FROM)
    return float(MAX_DEFAULT_EPSILON * (MIN_DEFAULT_EPSILON / MAX_DEFAULT_EPSILON) ** min(along, 1))


def total_privacy(cities: Sequence[City]) -> Privacy:
    """The guarantee of some models together, for a person who is in them all. Each fit counts once."""
    labels = [one for one in {fingerprint(city): city.privacy for city in cities}.values() if one != PUBLIC]
    gaussian = [one for one in labels if one.level == "differential" and one.delta == DELTA]
    if len(gaussian) > 1:  # these compose more tightly in rho than in epsilon
        rho = sum(rho_of(one.epsilon or 0) for one in gaussian) * 1.0001
        together = Privacy("differential", epsilon=epsilon_of(rho), delta=DELTA)
        labels = [together, *(one for one in labels if one not in gaussian)]
    return reduce(Privacy.mixed_with, labels, PUBLIC)


def epsilon_of(rho: float) -> float:
    """The epsilon that a rho comes to at `DELTA`, by OpenDP's conversion."""
    from opendp.combinators import make_zCDP_to_approxDP

    # A hundredth of delta is kept back for the chance that the noisy head count is far off.
    return float(make_zCDP_to_approxDP(gaussian_noise(1 / math.sqrt(2 * rho))).map(1.0).epsilon(0.99 * DELTA))


@cache
def rho_of(epsilon: float) -> float:
    """The largest rho, to a ten-thousandth, that is within an epsilon."""
    log_delta = -math.log(0.99 * DELTA)
    low = (math.sqrt(epsilon + log_delta) - math.sqrt(log_delta)) ** 2  # Bun and Steinke's bound is looser
    high = 4 * low
    while high > low * 1.0001:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if epsilon_of(middle * (1 + 1e-6)) <= epsilon else (low, middle)
    return low


def gaussian_noise(scale: float) -> Any:
    """OpenDP's measurement that adds discrete Gaussian noise to a vector of integers."""
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="f64"), float(scale))
