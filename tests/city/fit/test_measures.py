"""What is measured of a fortnight, against plain loops."""

import math
from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
import pytest
from city_samples import MONDAY_NUMBER, part_of
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.city.fit.measures.fortnights import Presence, Timeline, cut, presence_of
from wherewalk.city.fit.measures.moments import RAMPS, pair_moments, ramp_moments
from wherewalk.city.fit.measures.tallies import COUNTS, RATIOS, columns_of
from wherewalk.city.fit.measures.weeks import FEATURES, measure
from wherewalk.core.grid import Grid
from wherewalk.people.customs import Customs

GRID, CUSTOMS, DAY = Grid(500, 7), Customs(), 86_400
DAYS = MONDAY_NUMBER + np.arange(14)


@st.composite
def fortnights(draw):
    """Rows of seconds since Monday, and a position as a complex number."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    places = rng.normal(0, rng.choice([200, 2000, 8000]), (8, 2)).round() @ [1, 1j]
    seconds = np.unique(rng.integers(14 * DAY, size=draw(st.integers(1, 300))))
    return list(zip(seconds.tolist(), places[rng.geometric(0.35, len(seconds)) % 8].tolist(), strict=True))


def measured(rows):
    part = part_of([np.array([(DAYS[0] * DAY + t, at.real, at.imag) for t, at in rows])])
    return measure(
        cut(part, Timeline.of(DAYS, CUSTOMS), Presence(np.array([0]), np.array([14])), GRID), GRID, CUSTOMS
    )


def cell(at):
    return at.real // 500, at.imag // 500


def grouped(rows, length_s):
    groups = defaultdict(list)
    for row in rows:
        groups[row[0] // length_s].append(row)
    return groups


def slot(t):
    return t % DAY // 3600 + 24 * (t // DAY % 7 >= 5)


def home_of(rows):
    scores, home = Counter(), None
    for t, at in rows:
        best = max(scores.values(), default=0)
        scores[cell(at)] += 1 + 4 * CUSTOMS.home_slots()[slot(t)]
        home = at if scores[cell(at)] > best else home
    return home


def range_of(rows):
    return max((abs(a - b) for (_, a), (_, b) in combinations(rows, 2)), default=0)


def gyration(rows):
    return np.std([at for _, at in rows])


def days_by_cell(rows):
    return Counter(place for place, _ in {(cell(at), t // DAY) for t, at in rows})


def repeats(rows, days):
    """For hours and then for days that follow one with records, how like that they are."""
    hours = {hour: cell(own[0][1]) for hour, own in grouped(rows, 3600).items()}
    cells = {day: {cell(at) for _, at in own} for day, own in grouped(rows, DAY).items()}
    same = [hours[hour] == hours[hour - 24] for hour in hours if hour - 24 in hours and hour // 24 in days]
    pairs = [(cells[day], cells[day - 1]) for day in cells if day - 1 in cells and day in days]
    return same, [len(a & b) / len(a | b) for a, b in pairs]


@given(fortnights())
def test_tallies_equal_their_plain_twin(rows):
    days, weeks, home = grouped(rows, DAY), grouped(rows, 7 * DAY).values(), home_of(rows)
    steps = [(t, t - s, abs(b - a)) for own in days.values() for (s, a), (t, b) in pairwise(own)]
    gaps = [t - s for (s, _), (t, _) in pairwise(rows) if t - s <= 7 * DAY]
    same, overlaps = repeats(rows, range(14))
    values = {
        "range": [range_of(own) for own in days.values()],
        "range_off": [range_of(own) for day, own in days.items() if day % 7 >= 5],
        "gyration": list(map(gyration, weeks)),
        "jump": [jump for *_, jump in steps],
        "quick_jump": [jump for _, gap, jump in steps if gap <= 1800],
        "places": [len({cell(at) for _, at in own}) for own in days.values()],
        "day_records": list(map(len, days.values())),
        "gap": gaps,
    }
    plain = {
        name: [
            sum(min(max((v - low) / (high - low), 0), 1) for v in own)
            for low, high in pairwise(RATIOS[name].knots)
        ]
        for name, own in values.items()
    }
    plain |= {
        "slots": np.bincount([slot(t) for t, _ in rows], minlength=48),
        "weekdays": np.bincount([t // DAY % 7 for t, _ in rows], minlength=7),
        "away": np.bincount([slot(t) for t, at in rows if abs(at - home) > 2000], minlength=48),
        "moves": np.bincount([slot(t) // 2 for t, _, jump in steps if jump > 2000], minlength=24),
        "active": len(days),
        "same_hour": sum(same),
        "overlap": sum(overlaps),
        "regular": sum(count >= 3 for week in weeks for count in days_by_cell(week).values()),
    }
    counts = (
        len(rows),
        len(steps),
        len(gaps),
        len(days),
        14,
        len(weeks),
        len(weeks),
        len(same),
        len(overlaps),
    )
    plain |= dict(zip(COUNTS, counts, strict=True))
    assert set(plain) == {*COUNTS, *RATIOS}
    tallies = measured(rows).tallies[0]
    for name, expected in plain.items():
        assert tallies[columns_of(name)] == pytest.approx(np.ravel(expected), rel=1e-4, abs=1e-3), name


def log2(value):
    fraction, exponent = math.frexp(value)
    return exponent - 2 + 2 * fraction


def length(length_m):
    return log2(1 + length_m / 400) / 8


def plain_portrait(rows, week, home):
    same, overlaps = repeats(rows, range(7 * week, 7 * week + 7))
    rows = grouped(rows, 7 * DAY)[week]
    days, count = list(grouped(rows, DAY).values()), len(rows)
    seconds, at = np.array([t % DAY for t, _ in rows]), np.array([at for _, at in rows])
    firsts, lasts = (np.array([own[end][0] % DAY / DAY for own in days]) for end in (0, -1))
    ranges = [length(range_of(own)) for own in days]
    gaps = [log2(1 + (t - s) / 120) / 12 for (s, _), (t, _) in pairwise(rows)]
    visits, used = Counter(map(cell, at)), days_by_cell(rows)
    top, second = ([*sorted(visits.values(), reverse=True), 0])[:2]
    moves = [(cell(a), cell(b), abs(b - a)) for a, b in pairwise(at) if cell(a) != cell(b)]
    steps, jumps = max(count - 1, 1), np.array([jump for *_, jump in moves])
    minor, major = np.linalg.eigvalsh(np.cov(at.real, at.imag, bias=True)).clip(0)
    night = abs(at - home)[seconds < 5 * 3600]
    portrait = {
        "records": log2(count) / 10,
        "active_days": (len(days) - 1) / 6,
        "records_spread": 0.7 * np.std(list(map(len, days))) * len(days) / count,
        "off_share": np.mean([slot(t) >= 24 for t, _ in rows]),
        "gap": np.mean(gaps or [1]),
        "gap_spread": 2.5 * np.std(gaps or [0]),
        "longest_gap": 2 * max(gaps, default=0) - 1,
        "first_time": firsts.mean(),
        "first_time_spread": 2.5 * firsts.std(),
        "last_time": lasts.mean(),
        "last_time_spread": 2.5 * lasts.std(),
        "at_night": 1.5 * (seconds < 6 * 3600).mean(),
        "in_evening": (seconds >= 18 * 3600).mean(),
        "hour_focus": -log2(((np.bincount(seconds // 3600) / count) ** 2).sum()) / 4.6,
        "places": log2(len(visits)) / 8,
        "places_a_record": len(visits) / count,
        "top_share": top / count,
        "second_share": 2 * second / count,
        "seen_once": list(visits.values()).count(1) / len(visits),
        "regular": log2(1 + sum(n >= 3 for n in used.values())) / 5,
        "on_two_days": sum(visits[place] for place in used if used[place] >= 2) / count,
        "on_three_days": sum(visits[place] for place in used if used[place] >= 3) / count,
        "same_hour": sum(same) / (len(same) + 1),
        "overlap": sum(overlaps) / (len(overlaps) + 0.5),
        "gyration": length(2 * gyration(rows)),
        "elongation": math.sqrt(minor / (major + 1e4)),
        "range": np.mean(ranges),
        "range_spread": 2.5 * np.std(ranges),
        "longest_range": max(ranges),
        "day_ends_apart": 1.5 * np.mean([length(abs(own[0][1] - own[-1][1])) for own in days]),
        "stayed": (count - 1 - len(moves)) / steps,
        "next_door": (jumps < 800).sum() / steps,
        "far_jumps": (jumps > 5200).sum() / steps,
        "jump": 1.5 * sum(map(length, jumps)) / steps,
        "longest_jump": length(jumps.max(initial=0)),
        "back_again": 2 * sum(before[0] == move[1] for before, move in pairwise(moves)) / steps,
        "near_home": (abs(at - home) < 1200).mean(),
        "from_home": np.mean([length(one) for one in abs(at - home)]),
        "nights_away": (night > 2000).sum() / (len(night) + 1),
    }
    if len(visits) > 1 and all(
        list(visits.values()).count(n) == 1 for n in (top, second)
    ):  # else a tie decides
        last_at = {cell(one): one for one in at}
        (one, _), (other, _) = visits.most_common(2)
        portrait |= {
            "top_days": used[one] / len(days),
            "top_apart": length(abs(last_at[one] - last_at[other])),
        }
    return portrait


@given(fortnights())
def test_portraits_equal_their_plain_twin(rows):
    for week, portrait in zip(grouped(rows, 7 * DAY), measured(rows).portraits, strict=True):
        for name, value in plain_portrait(rows, week, home_of(rows)).items():
            assert portrait[FEATURES.index(name)] == pytest.approx(np.clip(value, 0, 1), abs=2e-3), name


def test_moments_equal_their_plain_twin():
    portraits, starts = np.random.default_rng(0).random((5, 4), np.float32), np.array([0, 2, 2, 5])
    weights = np.linspace(0.2, 1, 5, dtype=np.float32)
    centre = portraits.mean(axis=0)
    scores = ((portraits - centre) / 0.2).clip(-2, 2)
    ramps = (portraits[..., None] * RAMPS - np.arange(RAMPS)).clip(0, 1).reshape(5, -1)
    products = np.array([scores[:, i] * scores[:, j] for i in range(4) for j in range(i)]).T
    for found, by_week in (
        (ramp_moments(starts, portraits, weights), ramps),
        (pair_moments(starts, portraits, weights, centre), products),
    ):
        np.testing.assert_allclose(
            found, [weights[a:b] @ by_week[a:b] for a, b in pairwise(starts)], atol=1e-5
        )


@pytest.mark.parametrize(
    ("active", "idle_run", "present"),
    [([40, 41, 42], 0, (40, 43)), ([5, 15, 25, 35], 5, (0, 44)), ([50], 0, (50, 51)), ([50], 2, (48, 53))],
)
def test_people_take_part_for_as_long_as_their_idle_runs_suggest(active, idle_run, present):
    part = part_of([np.c_[np.array(active) * DAY, np.zeros((len(active), 2))]])
    assert np.ravel(presence_of(part, np.arange(100), idle_run)).tolist() == list(present)
