from dataclasses import replace

import numpy as np
import pytest
from planted import planted_model
from scipy import sparse
from sketch import grid

import procab
from procab.analysis.explain import StreetTests
from procab.analysis.explain.score_test import RouteTotals
from procab.cli.views.explanation import format_explanation
from procab.core.maxent import ObservedPaths
from procab.core.paths import Walks
from procab.model import DisclosureRule


def driven_under(fitted, cost, seed, trips=400):
    """Give a model the paths of trips that choose their routes under these costs."""
    turns = fitted.network.turns
    origin, destination = np.random.default_rng(seed).integers(turns.size, size=(2, trips))
    is_trip = origin != destination
    ends = origin[is_trip], destination[is_trip]
    arcs, indptr = Walks(fitted.walks.hierarchy, cost).draw(*ends, seed + 1)
    count = is_trip.sum()
    paths = ObservedPaths(arcs, indptr, np.arange(count), *ends, np.full(count, np.nan))
    counts = np.bincount(arcs, minlength=turns.arc_count)
    return replace(
        fitted, training=replace(fitted.training, trips=count, paths=paths, turn_counts=counts)
    )


def standing_out(fitted):
    table = StreetTests(fitted).of_all_trips
    assert len(table) >= 10
    return np.sign(table[table["stands_out"]].set_index("name")["z"]).to_dict()


@pytest.fixture(scope="module")
def town():
    return planted_model(grid(6, 6)).fitted


def on_street(fitted, name):
    network = fitted.network
    return np.array(network.street_names(network.turn_segments[1])) == name


def test_chance_seldom_makes_a_street_stand_out(town):
    assert sum(bool(standing_out(driven_under(town, town.cost, seed))) for seed in range(20)) <= 2


def test_no_street_of_the_simulated_town_stands_out(model):
    explanation = model.explain()
    assert explanation["streets"] == {"sought": [], "avoided": []}
    assert explanation["streets_tested"] > 10


@pytest.mark.parametrize("seed", range(3))
def test_planted_streets_are_found_without_their_neighbours(town, seed):
    cost = town.cost + 0.6 * on_street(town, "x2") - 0.3 * on_street(town, "y1")
    assert standing_out(driven_under(town, cost, seed, 1000)) == {"x2": -1, "y1": 1}


def test_a_street_that_nobody_drives_is_avoided(town):
    fitted = driven_under(town, town.cost + 30 * on_street(town, "x2"), 0)
    explanation = procab.Model(fitted).explain()
    assert explanation["streets"]["avoided"][0]["name"] == "x2"
    assert "most avoided" in format_explanation(explanation, for_file=True)


def test_an_error_in_the_weights_makes_no_street_stand_out(town):
    assert standing_out(driven_under(town, 0.85 * town.cost, 0, 2000)) == {}


def test_a_level_lists_only_the_streets_on_which_it_differs_from_all_trips(town, monkeypatch):
    cost = town.cost + 0.6 * on_street(town, "x2")
    usual, level = (
        driven_under(town, each, seed, trips).training
        for each, seed, trips in ((cost, 0, 1500), (cost + 1.0 * on_street(town, "y1"), 2, 600))
    )
    arcs = np.append(usual.paths.arcs, level.paths.arcs)
    indptr = np.append(usual.paths.indptr, level.paths.indptr[1:] + len(usual.paths.arcs))
    trip = np.arange(len(indptr) - 1)
    origin = np.append(usual.paths.origin, level.paths.origin)
    destination = np.append(usual.paths.destination, level.paths.destination)
    paths = ObservedPaths(arcs, indptr, trip, origin, destination, np.full(len(trip), np.nan))
    fitted = replace(town, training=replace(usual, trips=len(trip), paths=paths))
    monkeypatch.setattr(DisclosureRule, "trips_of_level", lambda *_: trip[usual.trips :])
    table = StreetTests(fitted).of_level("weather", "rain")
    assert table["name"][table["stands_out"]].tolist() == ["y1"]


def test_sampled_totals_agree_with_the_exact_expectation(town):
    paths = driven_under(town, town.cost, 0).training.paths
    column = on_street(town, "x2") * 1.0
    totals = RouteTotals.sample(town.walks, paths, sparse.csr_array(column[:, None]))

    def exact(tilt):
        walks = town.walks_under(town.cost - tilt * column)
        return (
            walks.expected_counts(paths.origin, paths.destination, np.ones(len(paths)))[1] @ column
        )

    assert totals.expected == pytest.approx([exact(0)], rel=0.02)
    # In an exponential family, the variance is the derivative of the mean.
    variance = (exact(1e-4) - exact(0)) / 1e-4
    assert totals.model_covariance[0, 0] == pytest.approx(variance, rel=0.1)


def test_a_model_without_its_trips_lists_no_street(town):
    explanation = procab.Model(town).explain()
    assert (explanation["streets_tested"], explanation["streets"]["sought"]) == (0, [])
    assert "No street can be tested" in format_explanation(explanation, for_file=True)
