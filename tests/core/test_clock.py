from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wherewalk.core.clock import Clock, checked_tz, day_number, day_text
from wherewalk.core.errors import InputError

FIRST, LAST = day_number("2011-01-01", ""), day_number("2012-12-31", "")
# Half-hour changes, changes at midnight, four changes a year, and the day that Samoa skipped.
ZONES = [
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Sao_Paulo",
    "Africa/Casablanca",
    "Pacific/Apia",
    "Asia/Kathmandu",
]


@pytest.mark.parametrize("name", ZONES)
def test_the_clock_agrees_with_zoneinfo(name):
    zone, clock, epoch = ZoneInfo(name), Clock.of(name, FIRST, LAST), datetime(1970, 1, 1)
    around = (clock.changes_s[:, None] + np.arange(-90_000, 90_000, 1800)).ravel()
    times = np.concatenate([np.arange(FIRST * 86_400, LAST * 86_400, 40_001), around, around - 1]).tolist()
    local = [(datetime.fromtimestamp(t, zone).replace(tzinfo=None) - epoch).total_seconds() for t in times]
    instants = [(epoch + timedelta(seconds=t)).replace(tzinfo=zone).timestamp() for t in times]
    assert clock.local(np.array(times)).tolist() == local
    assert clock.utc(np.array(times)).tolist() == instants
    assert [moment.timestamp() for moment in clock.column(np.array(times[:3])).to_pylist()] == times[:3]


def test_with_no_zone_times_stay_as_they_are():
    clock, times = Clock.of(None, FIRST, LAST), np.array([1_300_000_000])
    assert clock.local(times) == clock.utc(times) == times


@pytest.mark.parametrize("zone", ["Paris", "", "America", "+01:00"])
def test_what_is_no_zone(zone):
    with pytest.raises(InputError, match="America/New_York"):
        checked_tz(zone)


def test_dates():
    assert day_text(day_number(date(2024, 2, 29), "--since")) == "2024-02-29"
    for value in ("31/12/2024", "2023-02-29", "1969-12-31", 5):
        with pytest.raises(InputError, match="--since"):
            day_number(value, "--since")
