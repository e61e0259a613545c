"""A query's answer owes nothing to the others in its batch, to other threads or to underflow."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import procab
from procab.model import ContextKey, CostCache
from procab.predict.routing import RoutePredictor, RouteQueries
from procab.predict.routing.predictor import QUERIES_PER_BLOCK


@pytest.fixture(scope="module")
def fitted(lively):
    fitted = procab.load(lively / "town.procab").fitted
    assert fitted.rerank_weights
    return fitted


@pytest.fixture(scope="module")
def queries(fitted):
    count = 2 * QUERIES_PER_BLOCK + 1
    rng = np.random.default_rng(0)
    trips = rng.integers(len(fitted.trip_ends.fixes), size=count)
    origin, destination = np.hsplit(fitted.trip_ends.fixes[trips] + rng.normal(0, 9, (count, 4)), 2)
    origin[5] = np.nan
    destination[6] = origin[6]
    vehicle = np.array(fitted.training.vehicles, object)[rng.integers(3, size=count)]
    return RouteQueries(np.arange(count), origin, destination, np.full(count, np.nan), vehicle)


def test_a_large_batch_gives_the_routes_of_single_queries(fitted, queries):
    predictor = RoutePredictor(fitted)
    costs = CostCache(fitted).costs_for(ContextKey())

    routes, errors = predictor.predict(queries, costs, 2)
    assert list(errors) == [5]
    assert (np.diff(routes.row) >= 0).all()
    for row in range(0, len(queries.row), 3):
        alone, _ = predictor.predict(queries.take(np.array([row])), costs, 2)
        among_others = routes.take(np.flatnonzero(routes.row == row))
        for column, expected in zip(among_others, alone, strict=True):
            assert_array_equal(column, expected)


def test_threads_that_share_a_new_predictor_give_the_routes_of_one(fitted, queries):
    costs = CostCache(fitted).costs_for(ContextKey())
    expected, _ = RoutePredictor(fitted).predict(queries, costs, 2)
    shared = RoutePredictor(fitted)
    with ThreadPoolExecutor(4) as pool:
        for routes, _ in pool.map(lambda _: shared.predict(queries, costs, 2), range(4)):
            for column, expected_column in zip(routes, expected, strict=True):
                assert_array_equal(column, expected_column)


def test_sums_that_count_as_underflow_give_the_same_routes(fitted, queries, monkeypatch):
    costs = CostCache(fitted).costs_for(ContextKey())
    few = queries.take(np.arange(20))
    expected, _ = RoutePredictor(fitted).predict(few, costs, 2)
    monkeypatch.setattr("procab.core.paths.walks.MIN_RELIABLE_SUM", 0.01)
    routes, _ = RoutePredictor(fitted).predict(few, costs, 2)
    assert_array_equal(routes.segment, expected.segment)
    assert_allclose(routes.probability, expected.probability, rtol=1e-6)
