"""What calibration reaches, measured from outside by `compare`."""

from city_samples import invented_frame, invented_model

import wherewalk


def test_calibrated_people_move_within_a_few_percent_of_the_observed():
    synthetic = wherewalk.generate(invented_model(), people=4000, days=14, seed=1)
    found = wherewalk.compare(invented_frame(), synthetic, tz="UTC")
    errors = found.synthetic[0].errors
    limits = {"daily_range_m": 0.045, "jump_m": 0.07, "gyration_m": 0.045, "places_a_day": 0.035}
    assert [name for name, most in limits.items() if getattr(errors, name) > most * found.means[name]] == []
