import numpy as np
from numpy.testing import assert_array_equal

from procab.model import ROUTE_FEATURES, ContextKey, CostCache
from procab.predict.routing import EndpointChooser, RouteFeatures, RouteQueries, sample_routes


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
