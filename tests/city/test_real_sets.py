"""``routine`` against real people and against the WHERE paper's models. Large sets are fitted privately.

The noise of those fits has no seed, so their limits leave room for it. docs/fidelity.md has the figures.
"""

from pathlib import Path
from statistics import geometric_mean

import pytest
from city_samples import quick_fit

import wherewalk
from wherewalk.core.units import MILE_M

MOVEMENT = ("daily_range_m", "jump_m", "gyration_m", "places_a_day")
HABITS = ("same_cell_same_hour", "day_overlap", "regular_places")


@pytest.fixture
def real_sets(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    import real_sets

    return real_sets


@pytest.mark.parametrize(
    ("name", "share_of_where", "habit_error", "auc"),
    [("Foursquare NYC", 0.3, 0.35, 0.78), ("HuMob B", 0.15, 0.15, 0.8)],
)
def test_routine_beats_where_and_has_real_habits(
    real_data, real_sets, name, share_of_where, habit_error, auc
):
    path, options = real_sets.source(real_data, name)
    paper = quick_fit(path, **options)
    sets = {method: real_sets.synthetic(paper, method) for method in ("where2", "where3")}
    sets["routine"] = real_sets.synthetic(real_sets.fitted(real_data, name), "routine")
    found = wherewalk.compare(path, sets, **options)
    ours = found["routine"]

    def over_where(key):
        return ours.errors[key] / min(found[method].errors[key] for method in ("where2", "where3"))

    assert [key for key in MOVEMENT if over_where(key) > 0.5 and ours.errors[key] > found.floor[key]] == []
    assert geometric_mean(map(over_where, MOVEMENT)) <= share_of_where
    assert over_where("gap_s") < 1
    median_m = found.real.percentiles["daily_range_m"][50]
    assert ours.percentiles["daily_range_m"][50] == pytest.approx(median_m, abs=0.7 * MILE_M)
    for key in HABITS:
        assert ours.habits[key] == pytest.approx(found.real.habits[key], rel=habit_error), key
    assert ours.errors.classifier_auc <= auc < 0.9 < found["where3"].errors.classifier_auc
