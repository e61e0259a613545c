"""The prior over goals and the weights that correct it recover what was planted."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import planted_model, position_on
from scipy.special import softmax
from sketch import grid

from procab.learn import destination_weights
from procab.learn.destination_prior import learn_destination_prior
from procab.model import DESTINATION_FEATURES
from procab.predict.forecast import DestinationPredictor, geometric_median

SATURDAY = 5 * 24
SEEDS = range(4)


@pytest.fixture(scope="module")
def town():
    return planted_model(grid(12, 12)).fitted


def draw_places(town, rng, count):
    """Draw states that lie well apart."""
    segments = town.network.state_segment
    points = town.network.shapes.point_at(segments, np.full(len(segments), 50.0))
    places = []
    for state in rng.permutation(len(points)):
        if all(np.hypot(*(points[state] - points[other])) > 500 for other in places):
            places.append(state)
    return places[:count]


def learn(town, trips):
    """Learn from rows of origin, destination, hour and vehicle; return a function to ask with."""
    first, last, hour, vehicle = np.array(trips).T
    ends = planted_model(town.network, trips=np.column_stack([first, last])).fitted.trip_ends
    training = replace(
        town.training,
        trips=len(trips),
        vehicles=("0", "1", "2"),
        vehicle=vehicle,
        vehicles_given=np.ones(3, bool),
    )
    ends = replace(ends, trip=np.arange(len(trips)), hour=hour)
    model = learn_destination_prior(replace(town, trip_ends=ends, training=training))
    predictor = DestinationPredictor(model)
    points = predictor.goals.points

    def probability(origin, place, hour, vehicle="0"):
        prior = predictor.prior.given_origin(
            position_on(model, origin, origin).origin, hour, vehicle
        )
        assert prior.min() > 0
        assert prior.sum() == pytest.approx(1)
        return prior[np.hypot(*(points - points[predictor.goals.of_state[place]]).T) < 300].sum()

    return probability


@pytest.mark.parametrize("seed", SEEDS)
def test_a_commuter_with_48_trips_does_not_go_to_work_at_weekends(town, seed):
    rng = np.random.default_rng(seed)
    home, work, friend = draw_places(town, rng, 3)
    trips = []
    for day in np.arange(24) % 7:
        place, leaves, returns = (work, 8, 17) if day < 5 else (friend, 11, 15)
        trips.append((home, place, 24 * day + leaves - rng.integers(2), 0))
        trips.append((place, home, 24 * day + returns - rng.integers(2), 0))
    probability = learn(town, trips)
    assert probability(home, work, 8) > 0.85
    assert probability(home, friend, SATURDAY + 11) > 0.8
    assert probability(home, work, SATURDAY + 11) < 0.05
    assert probability(home, work, SATURDAY + 8) < 0.2
    # Without a time or a vehicle, all trips from home count alike.
    assert probability(home, work, -1, "") == pytest.approx(18 / 24, abs=0.08)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_vehicle_goes_to_its_own_place(town, seed):
    rng = np.random.default_rng(seed)
    depot, *places = draw_places(town, rng, 4)
    trips = [(depot, places[each % 3], rng.integers(168), each % 3) for each in range(30)]
    probability = learn(town, trips)
    for vehicle, place in enumerate(places):
        assert probability(depot, place, 9, str(vehicle)) > 0.8
        assert probability(depot, place, -1, "stranger") == pytest.approx(1 / 3, abs=0.07)


def test_hours_and_vehicles_that_tell_nothing_are_smoothed_away(town):
    errors = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        depot, *places = draw_places(town, rng, 3)
        ends = rng.choice(places, 150, p=[0.7, 0.3])
        probability = learn(
            town, [(depot, end, rng.integers(168), rng.integers(3)) for end in ends]
        )
        errors += [probability(depot, places[0], hour) - 0.7 for hour in range(0, 168, 5)]
    assert np.abs(errors).mean() < 0.08


def choice_sets(rng, weights, count, size=30):
    """Draw sets of goals with random features, and put first the one that a logit chooses."""
    features = rng.normal(size=(count, len(weights), size)).astype(np.float32)
    chosen = (weights @ features + rng.gumbel(size=(count, size))).argmax(axis=1)
    order = (np.arange(size) + chosen[:, None]) % size
    points = rng.normal(0, 1500, (count, 2, size))
    return destination_weights._ChoiceSets(
        np.take_along_axis(features, order[:, None], axis=2),
        np.zeros((count, size)),
        points - points[:, :, :1],
        np.ones((count, size), bool),
    )


def test_planted_weights_are_recovered():
    rng = np.random.default_rng(0)
    planted = rng.normal(0, 0.3, len(DESTINATION_FEATURES))
    weights, _, gain = destination_weights._maximise_likelihood(choice_sets(rng, planted, 3000), 1)
    assert_allclose(weights, planted, atol=0.08)
    assert gain > destination_weights.MIN_GAIN


def test_the_gradient_of_the_medians_error_agrees_with_a_finite_difference():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.1, len(DESTINATION_FEATURES))
    sets = choice_sets(rng, weights, 200)

    def errors(weights):
        probability = softmax(weights @ sets.features[:, :, 1:], axis=1)
        medians = map(geometric_median, sets.offset_m[:, :, 1:].mT, probability)
        return np.hypot(*np.transpose(list(medians)))

    gradient, _ = destination_weights._median_error_derivatives(sets, weights)
    step = 0.05 * gradient / np.linalg.norm(gradient)
    change = (errors(weights + step) - errors(weights - step)).sum() / errors(weights).mean()
    assert change == pytest.approx(2 * step @ gradient, rel=0.15)
