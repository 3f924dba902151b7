"""With default options, ``routine`` against the WHERE paper's unpooled models on the real sets."""

from functools import cache
from statistics import geometric_mean

import pytest
from city_samples import REAL_SETS, quick_fit, real_set

import wherewalk
from wherewalk.core.units import MILE_M

pytestmark = pytest.mark.parametrize("name", REAL_SETS)
MOVEMENT = ("daily_range_m", "jump_m", "gyration_m", "places_a_day")


@cache
def comparison(folder, name):
    path, options = real_set(folder, name)
    default, paper = wherewalk.fit(path, **options), quick_fit(path, min_people=1, **options)
    reading = default.reading
    # At least three times the real people, so that the errors are the model's and not this sample's.
    size = {"people": max(3 * reading.people, 2000), "days": int(reading.days[-1] - reading.days[0]) + 1}
    sets = {
        method: wherewalk.generate(default if method == "routine" else paper, method=method, seed=0, **size)
        for method in ("routine", "where2", "where3")
    }
    return wherewalk.compare(path, sets, **options)


def ratio(found, key):
    """The error of ``routine`` over that of the better WHERE model."""
    return found["routine"].errors[key] / min(found[method].errors[key] for method in ("where2", "where3"))


@pytest.mark.parametrize("key", MOVEMENT)
def test_routine_halves_each_error_of_where_or_is_at_the_floor(real_data, name, key):
    found = comparison(real_data, name)
    assert ratio(found, key) <= 0.5 or found["routine"].errors[key] <= found.floor[key]


def test_routine_quarters_the_errors_of_where_on_the_whole(real_data, name):
    assert geometric_mean(ratio(comparison(real_data, name), key) for key in MOVEMENT) <= 0.25


def test_the_median_daily_range_is_within_a_third_of_a_mile(real_data, name):
    found = comparison(real_data, name)
    real, made = (one.percentiles["daily_range_m"][50] for one in (found.real, found["routine"]))
    assert made == pytest.approx(real, abs=0.35 * MILE_M)


@pytest.mark.parametrize("key", ["records_a_day", "gap_s"])
def test_routine_times_its_records_better_than_where(real_data, name, key):
    assert ratio(comparison(real_data, name), key) < 1
