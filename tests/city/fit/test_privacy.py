"""The guarantee, checked on whole fits from files.

OpenDP takes no seed, so these tests hold for any noise, or miss by chance under once in a million runs.
"""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from city_samples import assert_sound, invented_frame, quick_fit, with_towers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import kstest, norm

import wherewalk
from wherewalk import InputError
from wherewalk.city.fit.privacy.budget import (
    DELTA,
    HEAD_COUNT_RHO,
    QUERIES,
    default_epsilons,
    epsilon_of,
    rho_of,
)
from wherewalk.city.fit.privacy.mechanism import Gaussian
from wherewalk.city.model.file import fingerprint
from wherewalk.stats.tally import UNIT

CROWD = invented_frame(500, 10).astype({"user": str})
CELL = "4km"


class Transcript:
    """Records what passes the door. Given another transcript, it hands out that one's answers again.

    The same answers lead to the same questions, so two inputs can be compared release by release.
    """

    def __init__(self, replaying=None):
        self.replaying, self.asked, self.answers = replaying, [], []

    def fit(self, records, **options):
        real = Gaussian._noisy

        def noisy(mechanism, sums, sensitivity, rho):
            number = len(self.answers)
            self.asked.append((sums.copy(), sensitivity, rho))
            self.answers.append(
                self.replaying.answers[number] if self.replaying else real(mechanism, sums, sensitivity, rho)
            )
            return self.answers[-1]._replace(values=self.answers[-1].values.copy())

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Gaussian, "_noisy", noisy)
            self.model = quick_fit(records, min_people=10, cell=CELL, **options)
        return self


@cache
def crowds():
    return Transcript().fit(CROWD)


def moved(one, other):
    """For each release, how far the two inputs' exact sums lie apart, over its sensitivity."""
    assert [terms for _, *terms in one.asked] == [terms for _, *terms in other.asked]
    return np.array(
        [
            np.linalg.norm((ours - theirs).astype(float)) / (sensitivity * UNIT)
            for (ours, sensitivity, _), (theirs, *_) in zip(one.asked, other.asked, strict=True)
        ]
    )


def same_file(one, other):
    return (fingerprint(one.city), one.city.notes) == (fingerprint(other.city), other.city.notes)


def somebody(seed, name, records, places, spread_degrees, days):
    rng = np.random.default_rng(seed)
    spots = np.array([38, -39.9]) + rng.uniform(-spread_degrees, spread_degrees, (places, 2))
    seconds = rng.choice(days, records) * 86_400 + rng.integers(86_400, size=records)
    lat, lon = spots[rng.integers(places, size=records)].T
    times = CROWD.time.min().floor("D") + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"user": name, "time": times, "lat": lat, "lon": lon})


ANYBODY = st.builds(
    somebody,
    st.integers(0, 10**6),
    st.sampled_from(["guest", "7.5", "007", "-1", "1e3"]),
    st.sampled_from([1, 2, 30, 1000, 6000]),
    st.sampled_from([1, 2, 12, 3000]),
    st.sampled_from([1e-4, 0.03, 0.5, 3]),
    st.sampled_from([range(10), [9], [0, 9], [5, 6], range(-20, 40), [-20_000, 3, 30_000]]),
)
EVERYWHERE = somebody(0, "guest", 6000, 12, 0.4, range(10))


@settings(max_examples=12)
@given(ANYBODY)
@example(EVERYWHERE)
def test_one_more_person_in_a_file_moves_no_sum_beyond_its_sensitivity_and_nothing_else(
    tmp_path_factory, one
):
    pd.concat([CROWD, one]).to_csv(path := tmp_path_factory.mktemp("neighbour") / "calls.csv", index=False)
    neighbour = Transcript(crowds()).fit(path)
    assert moved(crowds(), neighbour).max() <= 1
    assert same_file(crowds().model, neighbour.model)


@pytest.mark.parametrize("gone", ["0", CROWD.user.mode()[0]], ids=["first", "busiest"])
def test_an_erased_person_changes_the_file_through_the_noisy_sums_alone(gone):
    neighbour = Transcript(crowds()).fit(CROWD[CROWD.user != gone])
    assert 0 < moved(crowds(), neighbour).max() <= 1
    assert same_file(crowds().model, neighbour.model)


def test_two_more_people_do_move_most_sums_beyond_it():
    both = pd.concat([CROWD, EVERYWHERE, EVERYWHERE.assign(user="twin")])
    assert (moved(crowds(), Transcript(crowds()).fit(both)) > 1).mean() > 0.6


def test_other_people_and_their_towers_give_the_same_file_from_the_same_noisy_sums():
    others = invented_frame(12, 9).assign(lat=lambda frame: frame.lat / 4 + 28.7)
    records, towers = with_towers(others[others.time.dt.day > 7])
    assert same_file(crowds().model, Transcript(crowds()).fit(records, towers=towers).model)


def test_one_persons_tower_changes_nobody_elses_sums():
    records, towers = with_towers(CROWD, 0.03)
    own = towers[:1].assign(tower="own", lat=towers.lat[0] + 0.01)
    before = Transcript().fit(records, towers=towers)
    more = pd.concat([records, records[:40].assign(user="guest", tower="own")])
    after = Transcript(before).fit(more, towers=pd.concat([towers, own]))
    assert moved(before, after).max() <= 1
    assert same_file(before.model, after.model)


def test_the_noise_that_was_added_is_within_the_stated_guarantee():
    # The cost of a release is read off its noise, not taken from the ledger.
    asked, answers = crowds().asked, crowds().answers
    rho = sum(
        (sensitivity / answer.sd) ** 2 / 2 for (_, sensitivity, _), answer in zip(asked, answers, strict=True)
    )
    privacy = crowds().model.city.privacy
    assert (privacy.epsilon, privacy.delta) == (8, DELTA)
    assert rho == pytest.approx(sum(line["rho"] for line in crowds().model.city.notes["budget"]))
    assert 0.8 * rho_of(8) < rho <= rho_of(8)
    assert sum(query.share for query in QUERIES.values()) == 1000


@pytest.mark.parametrize("epsilon", [0.1, 1, 8, 50])
def test_a_rho_is_within_its_epsilon_by_the_exact_curve_of_gaussian_noise_and_not_far_below(epsilon):
    def delta(rho):  # Balle and Wang (2018), theorem 8
        mu = math.sqrt(2 * rho)
        return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)

    assert delta(rho_of(epsilon)) < DELTA < delta(1.3 * rho_of(epsilon))
    assert epsilon_of(rho_of(epsilon)) <= epsilon


@given(st.integers(0, 400_000), st.floats(-1, 1), st.floats(-1, 1))
def test_the_stated_epsilon_covers_what_any_other_head_count_would_have_spent(people, one, other):
    far = 8.4 / math.sqrt(2 * HEAD_COUNT_RHO)
    stated = default_epsilons(people + far * one)[1]
    assert default_epsilons(people + far * other)[0] <= stated <= (2 if people >= 100_000 else 8)


@pytest.mark.parametrize("parts", [[1, 0.01], [0.5, 0.5, 0.5]])
def test_a_share_cannot_be_overspent(parts):
    mechanism = Gaussian(1)
    for part in parts[:-1]:
        mechanism.release("visits", np.zeros(3, np.int64), 1, part)
    with pytest.raises(RuntimeError, match="spent"):
        mechanism.release("visits", np.zeros(3, np.int64), 1, parts[-1])


def test_the_noise_is_gaussian_at_the_stated_scale_and_never_the_same():
    counts = np.arange(12_000).reshape(3, -1)
    values, sd = Gaussian(2).release("visits", counts * UNIT, 7, 0.5)
    assert sd == pytest.approx(7 / math.sqrt(rho_of(2) * QUERIES["visits"].share / 1000))
    assert kstest((values - counts).ravel(), norm(0, sd).cdf).pvalue > 1e-7
    assert kstest((values - counts).ravel(), norm(0, sd / 1.3).cdf).pvalue < 1e-7
    assert not np.array_equal(
        Gaussian(2).release("visits", counts[0, :9] * UNIT, 7, 0.5).values, values[0, :9]
    )


@pytest.mark.parametrize("epsilon", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_positive_number(epsilon):
    with pytest.raises(InputError, match="--epsilon"):
        wherewalk.fit("calls.csv", epsilon=epsilon)


def test_too_few_people_get_a_message_that_does_not_count_them(tmp_path):
    with pytest.raises(InputError, match="too few people") as error:
        wherewalk.fit(invented_frame(13), tmp_path / "city.ww")
    assert "13" not in str(error.value)
    assert not list(tmp_path.iterdir())


def test_a_default_fit_finds_its_area_and_dates_and_serves_every_method():
    model = crowds().model
    about = model.to_dict()
    assert about["origin"] == pytest.approx([-39.9, 38], abs=0.11)
    assert (about["tz"], about["study"]["last_date"]) in [
        (tz, "2026-06-10") for tz in ("Atlantic/Azores", "Etc/GMT+3")
    ]
    assert about["people"] == pytest.approx(500, abs=70)
    assert about["safe_to_share"]
    assert_sound(model)
