import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from procab.model import ROUTE_FEATURES, ContextKey, CostCache
from procab.predict.routing import EndpointChooser, RouteFeatures, RouteQueries, sample_routes
from procab.predict.routing._route_features import TripEndDensity
from procab.predict.snap import SnapCandidates


def test_each_column_holds_the_feature_of_its_key(model):
    fitted = model.fitted
    network = fitted.network
    segments = network.state_segment[
        [fitted.trip_ends.first_state[0], fitted.trip_ends.last_state[0]]
    ]
    origin, destination = network.shapes.point_at(segments, np.ones(2))
    vehicle = np.array([fitted.training.vehicles[0]], object)
    queries = RouteQueries(
        np.arange(1), origin[None], destination[None], np.full(1, np.nan), vehicle
    )
    (endpoints,), _ = EndpointChooser(fitted).choose(
        queries, CostCache(fitted).costs_for(ContextKey())
    )
    routes = sample_routes(network, fitted.walks, endpoints, 100).routes

    features = RouteFeatures(fitted)
    by_key = features.by_key(routes)
    assert set(by_key) == {feature.key for feature in ROUTE_FEATURES}
    for feature, column in zip(ROUTE_FEATURES, features.matrix(routes).T, strict=True):
        assert_array_equal(column, by_key[feature.key])


def test_the_density_of_trip_ends_is_the_sum_over_all_of_them():
    rng = np.random.default_rng(0)
    state = rng.integers(4, size=60)
    offset = rng.integers(100, size=60) * 1.0
    asked = rng.integers(5, size=40)
    at = rng.integers(100, size=40) * 1.0
    density = TripEndDensity(state, offset, 5, 15.0, 0.1)
    log_counts = density.log_counts(SnapCandidates(asked, at, at, at), np.arange(40))
    weight = np.exp(-abs(at[:, None] - offset) / 15) * (asked[:, None] == state)
    assert_allclose(log_counts, np.log(weight.sum(axis=1) + 0.1))
