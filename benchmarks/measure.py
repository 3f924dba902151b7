"""`measure` beside fastmob's home, gyration, jumps and longest jump, from one data frame of 10M records.

Ours also checks the rows, and finds workplaces and daily ranges. Give a number of people for a smaller run.
"""

import sys

import fastmob
import numpy as np
import pandas as pd
from harness import side_by_side, verdict

import wherewalk

RECORDS_EACH = 100


def records(people):
    """Each person has 20 places near their home and favours the first few. In person order, over 30 days."""
    rng = np.random.default_rng(0)
    places = rng.normal(0, 0.08, (2, people, 1)) + rng.normal(0, 0.03, (2, people, 20))
    user = np.repeat(np.arange(people), RECORDS_EACH)
    lat, lon = places[:, user, rng.geometric(0.3, len(user)).clip(max=20) - 1]
    seconds = np.sort(rng.integers(0, 30 * 86_400, (people, RECORDS_EACH))).ravel()
    time = (np.datetime64("2024-04-01") + seconds.astype("m8[s]")).astype("M8[us]")
    return pd.DataFrame({"uid": user, "datetime": time, "lat": 48.85 + lat, "lng": 2.35 + lon})


def by_fastmob(frame):
    measures = (
        fastmob.home_location,
        fastmob.radius_of_gyration,
        fastmob.jump_lengths,
        fastmob.maximum_distance,
    )
    return [measure(frame) for measure in measures]


def race(frame, order, target):
    ours, theirs = side_by_side(lambda: wherewalk.measure(frame), lambda: by_fastmob(frame))
    what = f"measure, {len(frame):,} records in {order} order: speed over fastmob's"
    verdict(what, theirs / ours, at_least=target, unit="x", detail=f"{ours:.2f} s against {theirs:.2f} s")


if __name__ == "__main__":
    by_person = records(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
    race(by_person.sort_values("datetime", ignore_index=True), "time", 2)
    race(by_person, "person", 1)
