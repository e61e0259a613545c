"""A query's answer owes nothing to the others in its batch."""

import numpy as np
from numpy.testing import assert_array_equal

import procab
from procab.model import ContextKey, CostCache
from procab.predict.routing import RoutePredictor, RouteQueries
from procab.predict.routing.predictor import QUERIES_PER_BLOCK


def test_a_large_batch_gives_the_routes_of_single_queries(lively):
    fitted = procab.load(lively / "town.procab").fitted
    assert fitted.rerank_weights
    count = 2 * QUERIES_PER_BLOCK + 1
    rng = np.random.default_rng(0)
    trips = rng.integers(len(fitted.trip_ends.fixes), size=count)
    origin, destination = np.hsplit(fitted.trip_ends.fixes[trips] + rng.normal(0, 9, (count, 4)), 2)
    origin[5] = np.nan
    destination[6] = origin[6]
    vehicle = np.array(fitted.training.vehicles, object)[rng.integers(3, size=count)]
    queries = RouteQueries(np.arange(count), origin, destination, np.full(count, np.nan), vehicle)
    predictor = RoutePredictor(fitted)
    costs = CostCache(fitted).costs_for(ContextKey())

    routes, errors = predictor.predict(queries, costs, 2)
    assert list(errors) == [5]
    assert (np.diff(routes.row) >= 0).all()
    for row in range(0, count, 3):
        alone, _ = predictor.predict(queries.take(np.array([row])), costs, 2)
        among_others = routes.take(np.flatnonzero(routes.row == row))
        for column, expected in zip(among_others, alone, strict=True):
            assert_array_equal(column, expected)
