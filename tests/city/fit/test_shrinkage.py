"""The estimators that clean noisy counts, on made-up truths with seeded noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wherewalk.city.fit.privacy.mechanism import Noisy
from wherewalk.city.fit.release.shrinkage import Image, likeliest_counts, likeliest_density, shrunk


def blocks_of(image, side):
    return image.reshape(side, len(image) // side, side, -1).sum(axis=(1, 3))


def two_towns():
    north, east = np.mgrid[:64, :64]
    density = np.exp(-((east - 24) ** 2 + (north - 30) ** 2) / 60)
    density += 0.5 * np.exp(-((east - 44) ** 2 + (north - 40) ** 2) / 15)
    return 1000 * density / density.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_field_is_far_nearer_the_truth_than_the_counts_and_leaves_empty_country_nearly_empty(seed):
    truth, rng = two_towns(), np.random.default_rng(seed)
    images = [
        Image(blocks_of(truth, side) + rng.normal(0, 3, (side, side)), np.full((side, side), 3.0))
        for side in (8, 16, 32)
    ]
    found = likeliest_density(images, np.ones((64, 64)), typical=2)
    error, raw_error = (
        np.abs(one - blocks_of(truth, 16)).sum() for one in (blocks_of(found, 16), images[1].counts.clip(0))
    )
    assert error < 0.4 * raw_error
    assert found.sum() == pytest.approx(1000, rel=0.06)
    assert found[truth < 1e-4].sum() < 25


def test_a_field_keeps_off_the_sea_and_ignores_blocks_that_were_not_counted():
    truth, land = two_towns(), np.ones((64, 64))
    land[:, :20] = 0
    counted = Image(blocks_of(truth * land, 8), np.ones((8, 8)))
    uncounted = Image(np.full((16, 16), 500.0), np.full((16, 16), np.inf))
    found = likeliest_density([counted, uncounted], land, typical=2)
    assert not found[:, :20].any()
    assert blocks_of(found, 8) == pytest.approx(counted.counts, abs=2)


@pytest.mark.parametrize("tilt", [0, 0.6])
def test_districts_recover_a_tilt_that_is_lost_in_each_ones_noise_and_invent_none(tilt):
    along, rng = np.linspace(-1, 1, 200), np.random.default_rng(0)
    truth = 10 * (1 + tilt * along)
    design = np.vstack([np.eye(4)[:, np.arange(200) // 50], np.eye(200)])
    noisy = Noisy(design @ truth + rng.normal(0, 15, 204), 15)
    found = likeliest_counts(noisy, design, np.full(200, 1 / 200), np.exp(-np.abs(along - along[:, None])))
    assert np.abs(found - truth).mean() < 0.7
    assert np.polyfit(along, found / 10, 1)[0] == pytest.approx(tilt, abs=0.07)


@given(st.lists(st.floats(0, 1e4), min_size=2, max_size=9), st.floats(0.01, 2))
def test_counts_with_no_noise_are_not_shrunk(counts, variation):
    counts = np.array(counts) + 1
    assert shrunk(Noisy(counts, 0.0), np.ones(len(counts)), variation) == pytest.approx(counts)


def test_a_faint_count_is_drawn_to_its_usual_share_and_a_sure_one_is_not():
    usual = np.array([1, 1, 1e-4, 1e-4])
    faint, sure = shrunk(Noisy(np.array([500.0, 500, 12, 90]), 5), usual, 0.3)[2:]
    assert faint < 0.5
    assert sure == pytest.approx(90, rel=0.02)
