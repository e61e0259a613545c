"""Roads that run side by side, closer together than the GPS error is wide."""

import numpy as np
import pytest
from scipy.signal import lfilter

from procab.matching import Matcher
from tests.support.sketch import along, log, network_of, trips_of, way

SIDE_ROAD = 2
SPEED_MPS = 20


def road(*points):
    return way(*points, highway="primary", oneway="yes")


def side_road(start, end, north):
    return [(start, 0), (start + 150, north), (end - 150, north), (end, 0)]


def drive(corners, every, bias=(0, 0), seed=0):
    """A log whose error is the bias, plus 2 m of noise that lasts for some 15 seconds."""
    xy = along(*corners, step=SPEED_MPS)
    shocks = np.random.default_rng(seed).normal(0, 0.7, xy.shape)
    xy += lfilter([1], [1, -0.93], shocks, axis=0) + bias
    return log(xy[::every], every=every)


def metres_on(way_id, network, logs):
    """The metres that each log's match drives on this way."""
    matches = Matcher(network).match(trips_of(logs))
    is_on = network.roads.way[matches.piece("segment") // 2] == way_id
    return np.add.reduceat(matches.piece_length * is_on, matches.indptr[:-1])


@pytest.fixture(scope="module")
def dual_road():
    main = [(0, 0), (4000, 0), (5500, 0), (7000, 0)]
    return network_of([road(*main), road(*side_road(4000, 5500, 15))])


@pytest.mark.parametrize("every", [1, 10, 20])
def test_a_bias_towards_a_side_road_does_not_put_the_route_on_it(dual_road, every):
    logs = [drive([(0, 0), (7000, 0)], every, (0, 11), seed) for seed in range(10)]
    assert (metres_on(SIDE_ROAD, dual_road, logs) > 0).sum() <= 1


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("bias", [-11, 0, 11])
def test_a_side_road_that_was_taken_is_found_whatever_the_bias(dual_road, every, bias):
    corners = [(0, 0), *side_road(4000, 5500, 15), (7000, 0)]
    logs = [drive(corners, every, (0, bias), seed) for seed in range(10)]
    assert (metres_on(SIDE_ROAD, dual_road, logs) > 1400).sum() >= 9


def test_a_bias_is_remembered_round_a_corner():
    # The side road lies beside the last leg. Only the first leg shows a bias to the north.
    main = [(-3000, -600), (0, -600), (0, 0), (100, 0), (1300, 0), (1400, 0)]
    network = network_of([road(*main), road(*side_road(100, 1300, 15))])
    logs = [drive(main, 10, (0, 11), seed) for seed in range(10)]
    assert (metres_on(SIDE_ROAD, network, logs) > 0).sum() <= 1


def test_the_shape_of_a_smooth_track_tells_two_roads_apart():
    # The track is nearer to the straight road, but it bends with the other one.
    bends = [(x, 14 + 8 * (x // 100 % 2)) for x in range(200, 900, 100)]
    corners = [(0, 0), (100, 0), *bends, (900, 0), (1000, 0)]
    network = network_of([road((0, 0), (100, 0), (900, 0), (1000, 0)), road(*corners[1:-1])])
    logs = [drive(corners, 1, (0, -10), seed) for seed in range(10)]
    assert (metres_on(SIDE_ROAD, network, logs) > 0).all()


def test_a_slip_road_needs_more_evidence_than_the_road_that_goes_straight_on():
    network = network_of(
        [road((0, 0), (500, 0), (1100, 0), (1600, 0)), road(*side_road(500, 1100, 16))]
    )
    slightly_nearer = log([(200, 0), (800, 8.5), (1400, 0)], every=30)
    on_it = log([(200, 0), (800, 16), (1400, 0)], every=30)
    taken = metres_on(SIDE_ROAD, network, [slightly_nearer, on_it]) > 0
    assert taken.tolist() == [False, True]


def test_a_stop_beside_the_road_is_not_taken_for_a_bias():
    main = [(0, 0), (1000, 0), (1600, 0), (2500, 0)]
    network = network_of([road(*main), road(*side_road(1000, 1600, 35))])
    parked = np.tile([700, 35], (40, 1))
    stop = log(along((0, 0), (700, 0)), parked, along((800, 0), (2500, 0)), noise=1)
    assert metres_on(SIDE_ROAD, network, [stop]).sum() == 0
