import numpy as np
import pandas as pd
import pytest
from graphs import dense_sums
from numpy.testing import assert_allclose
from planted import planted_model, position_on
from scipy.optimize import minimize
from sketch import along, grid, latlon, log, metres, way, write_map

import procab
from procab.core.paths.backup import Backup
from procab.predict.forecast import (
    DestinationPredictor,
    GoalInference,
    KnownPosteriors,
    Predictors,
    geometric_median,
)
from procab.predict.snap import SnapCandidates

TRIPS = [(0, 9), (0, 9), (3, 30), (20, 41), (7, 12)]


def some_walk(fitted, seed, turns=5):
    graph = fitted.network.turns
    rng = np.random.default_rng(seed)
    arcs = [rng.integers(graph.arc_count)]
    while len(arcs) < turns:
        arcs.append(rng.choice(graph.arcs_from(graph.target[arcs[-1]])))
    return np.array(arcs), position_on(fitted, graph.source[arcs[0]], graph.target[arcs[-1]])


@pytest.mark.parametrize("cost_per_km", [9, 2000])
@pytest.mark.parametrize("seed", range(4))
def test_the_fast_posterior_equals_the_naive_one(seed, cost_per_km):
    """Algorithm 11.2 against 11.1, which finds a policy for every goal and follows the trip."""
    weights = {"km of residential": cost_per_km, "left": 1, "u-turn": 3}
    fitted = planted_model(grid(4, 4), weights, TRIPS, left_map=[4]).fitted
    graph = fitted.network.turns
    predictor = DestinationPredictor(fitted)
    arcs, position = some_walk(fitted, seed)
    log_likelihood = np.empty(graph.size)
    for goal in range(graph.size):
        value = Backup(graph, fitted.cost).log_column(goal)
        log_policy = value[graph.target] - fitted.cost - value[graph.source]
        log_likelihood[goal] = log_policy[arcs].sum()
    prior = predictor.prior.given_origin(position.origin)
    naive = prior * np.exp(log_likelihood - log_likelihood.max())[predictor.goals.state]
    assert prior.sum() == pytest.approx(1)
    assert_allclose(predictor.predict([position], fitted.walks)[0], naive / naive.sum(), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_turn_probabilities_agree_with_a_dense_inverse(seed):
    fitted = planted_model(grid(5, 5), trips=TRIPS).fitted
    graph = fitted.network.turns
    predictors = Predictors(fitted)
    sums = dense_sums(graph, fitted.cost)
    _, position = some_walk(fitted, seed + 10)
    arcs = graph.arcs_from(position.state)
    policy = np.exp(-fitted.cost[arcs, None]) * sums[graph.target[arcs]] / sums[position.state]

    def probabilities(options):
        return options.probability[options.segment.argsort()]

    goal = (position.state + 31) % graph.size
    place = SnapCandidates(np.array([goal]), np.ones(1), *np.zeros((2, 1)))
    known = KnownPosteriors.weigh([position], np.array([0]), place, fitted.walks).of_trip(0)
    options = predictors.turns.options(
        [position], fitted.walks, lambda _, states: known.log_values(fitted.walks)[states]
    )
    assert_allclose(probabilities(options), policy[:, goal])
    summed = policy @ DestinationPredictor(fitted).predict([position], fitted.walks)[0]
    inferred = GoalInference(predictors, [position], fitted.walks)
    assert_allclose(probabilities(inferred.options), summed / summed.sum())


def test_the_next_turn_is_at_the_next_real_junction():
    ways = [way((0, 0), (300, 0)), way((300, 0), (500, 0))]
    ways += [way((500, 0), (500, 400), name="North"), way((500, 0), (500, -400), name="South")]
    model = planted_model(ways)
    trip = log(along((20, 0), (220, 0)))

    def best(destination):
        answer = model.predict_turn(trip, latlon(*destination)).iloc[0]
        assert sum(option["probability"] for option in answer["options"]) == pytest.approx(1, 1e-4)
        return answer["options"][0]["turn"], answer["options"][0]["name"]

    assert best((500, 300)) == ("left", "North")
    assert best((500, -300)) == ("right", "South")
    assert best((400, 0)) == ("arrive", None)


def test_the_estimate_has_the_least_expected_distance():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 1000, (50, 2))
    probability = rng.dirichlet(np.ones(50))

    def expected(point):
        return probability @ np.hypot(*(points - point).T)

    best = minimize(expected, np.zeros(2), method="Nelder-Mead").fun
    assert expected(geometric_median(points, probability)) == pytest.approx(best, rel=1e-4)


@pytest.fixture(scope="module")
def commuters(tmp_path_factory):
    """From one corner, a third of the trips go north, a third east and a third off the map."""
    ends = [(0, 0), (0, 1300)], [(1300, 0)], [(600, 0), (600, 1400), (600, 3000)]
    logs = [
        log(along((100, 0), *ends[number % 3]), noise=3, seed=number, trip=str(number))
        for number in range(30)
    ]
    return procab.fit(logs, write_map(tmp_path_factory.mktemp("town"), grid(8, 8)))


@pytest.mark.parametrize(
    ("so_far", "place", "name"),
    [([(0, 0), (0, 500)], (0, 1300), "x0"), ([(900, 0)], (1300, 0), "y0")],
)
def test_the_posterior_follows_the_trip(commuters, so_far, place, name):
    answer = commuters.predict_destination(log(along((100, 0), *so_far))).iloc[0]
    assert_allclose(metres(answer.geometry)[0], place, atol=60)
    assert answer["places"][0]["name"] == name
    assert answer["places"][0]["probability"] > 0.5
    assert sum(place["probability"] for place in answer["places"]) + answer["off_map"] < 1.0001


def test_heading_for_the_edge_raises_the_probability_of_leaving(commuters):
    trips = [log(along((100, 0), (600, 0), (600, y)), trip=str(y)) for y in (700, 2500)]
    assert (commuters.predict_destination(trips)["off_map"] > 0.8).all()


def test_odd_trips_get_an_answer_or_a_reason(commuters):
    trips = {
        "one fix": log([(100, 0)]),
        "in a car park": log([(100, 100), (102, 100)]),
        "doubles back": log(along((100, 0), (700, 0), (300, 0))),
        "gap": log([(100, 0), (200, 0), (900, 800), (1000, 800)], seconds=[0, 10, 2000, 2010]),
        "elsewhere": log([(9000, 0)]),
    }
    frame = pd.concat(trip.assign(trip=name) for name, trip in trips.items())
    for answers in (commuters.predict_destination(frame), commuters.predict_turn(frame)):
        assert answers["id"].tolist() == list(trips)
        assert answers["error"].notna().tolist() == answers.geometry.isna().tolist()
        assert answers["error"].notna().tolist() == [False] * 4 + [True]


def test_a_parked_vehicle_gets_a_row_with_the_reason(commuters):
    logs = [log(np.zeros((60, 2)), vehicle="parked"), log(along((100, 0), (900, 0)), vehicle="off")]
    answers = commuters.predict_destination(pd.concat(logs))
    assert answers["vehicle"].tolist() == ["off", "parked"]
    assert answers["error"][1] == "no trip is under way: the vehicle is parked"


def test_a_vehicle_on_a_closed_road_is_not_answered_for_where_it_was():
    ways = [way((0, 0), (400, 0)), way((400, 0), (400, 300)), way((2000, 0), (2000, 300))]
    ways += [way((400, 0), (2000, 0), access="private")]
    model = planted_model(ways)
    trip = log(along((50, 0), (1900, 0)))
    assert "closed" in model.predict_turn(trip)["error"][0]
    assert metres(model.predict_destination(trip).geometry[0])[0, 0] == pytest.approx(2000, abs=1)
