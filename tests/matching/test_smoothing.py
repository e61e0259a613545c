import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sketch import along, grid, log, network_of, trips_of

from procab.matching import Matcher
from procab.matching.smoothing import noise_deviations, smooth_positions

TIME = np.arange(1000.0)
ONE_TRIP = np.array([0, len(TIME)])
# Two kilometres with two corners, on the grid.
CORNERS = (100, 0), (800, 0), (800, 600), (100, 600)


def winding_road(time):
    return np.column_stack([12 * time, 100 * np.sin(time / 20)])


def with_noise(xy, deviation):
    return np.random.default_rng(0).normal(xy, deviation)


@pytest.fixture(scope="module")
def matcher():
    return Matcher(network_of(grid(6, 5)))


@pytest.mark.parametrize("deviation", [2, 6, 20])
def test_white_noise_is_measured_and_reduced(deviation):
    truth = winding_road(TIME)
    xy = with_noise(truth, deviation)
    assert noise_deviations(xy, TIME, ONE_TRIP).item() == pytest.approx(deviation, rel=0.15)
    assert np.std(smooth_positions(xy, TIME, ONE_TRIP) - truth) < 0.6 * deviation


@pytest.mark.parametrize(
    ("xy", "time"),
    [
        pytest.param(winding_road(5 * TIME), 5 * TIME, id="bends"),
        pytest.param(winding_road(with_noise(TIME, 0.3)), TIME, id="inexact times"),
        pytest.param(with_noise(winding_road(15 * TIME), 6), 15 * TIME, id="sparse"),
        pytest.param(with_noise(winding_road(TIME), 6), TIME * np.nan, id="no times"),
        pytest.param(np.zeros((len(TIME), 2)), TIME, id="at rest"),
    ],
)
def test_other_tracks_are_left_as_they_are(xy, time):
    assert_array_equal(smooth_positions(xy, time, ONE_TRIP), xy)


@pytest.mark.parametrize("speed", [3, 10])
@pytest.mark.parametrize("deviation", [6, 12])
def test_white_noise_is_not_taken_for_outliers(matcher, speed, deviation):
    matches = matcher.match(trips_of(log(along(*CORNERS, step=speed), every=1, noise=deviation)))
    assert np.mean(matches.fix_match("piece") < 0) < 0.02
    assert matches.length().item() == pytest.approx(2000, abs=50)


def test_outliers_among_the_noise_are_still_skipped(matcher):
    xy = along(*CORNERS, step=10)
    outliers = [20, 40, 41]
    xy[outliers, 1] += 60
    matches = matcher.match(trips_of(log(xy, every=1, noise=3)))
    assert np.flatnonzero(matches.fix_match("piece") < 0).tolist() == outliers


def test_distances_are_those_of_the_logged_positions(matcher):
    xy = with_noise(along((20, 0), (980, 0), step=10), 6)
    matches = matcher.match(trips_of(log(xy, every=1)))
    is_mid_block = np.abs(xy[:, 0] % 200 - 100) < 70
    distance = matches.fix_match("distance")
    assert_allclose(distance[is_mid_block], np.abs(xy[is_mid_block, 1]), atol=0.1)


def test_a_noisy_trip_does_not_change_the_match_of_its_neighbour(matcher):
    xy = along(*CORNERS, step=10)
    logs = [log(xy, every=1, noise=noise, trip=trip) for trip, noise in enumerate([6, 0, 12])]
    together = matcher.match(trips_of(pd.concat(logs))).fix_match("offset")
    alone = [matcher.match(trips_of(frame)).fix_match("offset") for frame in logs]
    assert_array_equal(together, np.concatenate(alone))
