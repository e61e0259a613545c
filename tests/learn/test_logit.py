import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from planted import fork
from sketch import along, grid, log, network_of, write_map

import procab
from procab.learn.logit import learn_logit
from procab.model import road_feature_matrix
from procab.simulate.drivers import Drivers
from procab.simulate.routes import sample_paths

STRAIGHT = [(-350, 0), (1350, 0)]
BOW = [(-350, 0), (0, 0), (500, 300), (1000, 0), (1350, 0)]


@pytest.fixture(scope="module")
def choices():
    """Ten vehicles with eight trips each; how many take the bow differs between them."""
    takes_bow = np.arange(8) < np.array([0, 0, 0, 1, 1, 2, 2, 3, 5, 6])[:, None]
    logs = [
        log(along(*(BOW if bow else STRAIGHT)), vehicle=str(vehicle), trip=str(number))
        for (vehicle, number), bow in np.ndenumerate(takes_bow)
    ]
    return logs, takes_bow


def test_a_choice_of_two_routes_gives_the_textbook_logit(choices, tmp_path):
    logs, takes_bow = choices
    model = procab.fit(logs, write_map(tmp_path, fork()), features="length,time", offsets=False)
    logit = model.explain()["logit"]
    extra_km = 2 * np.hypot(0.5, 0.3) - 1
    share = takes_bow.mean()
    (row,) = logit["coefficients"]
    scores = extra_km * (takes_bow - share).sum(axis=1)
    error = np.sqrt(10 / 9 * (scores**2).sum()) / (80 * extra_km**2 * share * (1 - share))
    assert row["estimate"] == pytest.approx(np.log((1 - share) / share) / extra_km, rel=0.002)
    assert row["std_error"] == pytest.approx(error, rel=0.02)
    assert row["high"] - row["estimate"] == pytest.approx(2.262 * row["std_error"], rel=1e-3)
    entropy = share * np.log(share) + (1 - share) * np.log(1 - share)
    assert logit["log_likelihood"] == pytest.approx(80 * entropy, rel=1e-3)
    assert (logit["trips"], logit["clusters"], logit["clustered_by"]) == (80, 10, "vehicle")
    assert logit["collinearity"] == {"minutes at the limit": "left out: collinear with km"}


def test_an_attribute_is_a_feature_whatever_its_unit(choices, tmp_path):
    map_file = write_map(tmp_path, fork())
    for toll in (0.001, 1000):
        tolls = pd.DataFrame({"way": [4], "toll": [toll]})
        model = procab.fit(choices[0], map_file, features="toll", attributes=tolls, offsets=False)
        cost = model.weights["km x toll"] * toll * 2 * np.hypot(0.5, 0.3)
        assert cost == pytest.approx(np.log(3), rel=0.01)


def test_what_cannot_be_estimated_is_named(sample):
    model = procab.fit(sample / "train.csv", sample / "map.osm.pbf", offsets=False)
    reasons = model.explain()["logit"]["collinearity"]
    assert reasons["km at 56 to 87 km/h"] == "left out: collinear with km of primary"
    assert "no choice of route depends" in reasons["km of motorway"]
    left_out = {name for name, reason in reasons.items() if reason.startswith("left out")}
    assert not left_out & model.weights.keys()
    assert reasons.keys() - left_out == {"u-turn"}


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        ("tolls", procab.ArgumentError, "no feature 'tolls'"),
        ("signals", procab.FitError, "for ever"),
    ],
)
def test_unusable_features_are_refused(sample, names, error, message):
    with pytest.raises(error, match=message):
        procab.fit(sample / "train.csv", sample / "map.osm.pbf", features=names, offsets=False)


def test_the_intervals_cover_even_when_vehicles_repeat_their_routes():
    truth = {"km of residential": 8.0, "left": 1.5, "right": 0.8, "u-turn": 2.0}
    drivers = Drivers(network_of(grid(5, 5, 150)), np.random.default_rng(0), truth)
    features = road_feature_matrix(drivers.network, truth)
    vehicle = np.arange(600) // 20
    covered = []
    for _ in range(40):
        observed = sample_paths(drivers, 150, repeats=4)
        logit = learn_logit(drivers.walks.hierarchy, features, observed, vehicle)
        error = np.sqrt(logit.logit_statistics.covariance.diagonal())
        covered.append(np.abs(logit.weights - pd.Series(truth)) < 2.045 * error)
    # Errors that took every trip as independent would be half as wide, and cover 67%.
    assert_allclose(np.mean(covered), 0.95, atol=0.045)


def test_a_feature_that_separates_the_choices_has_no_standard_error(choices, tmp_path):
    model = procab.fit(choices[0][:24], write_map(tmp_path, fork()), features="km", offsets=False)
    logit = model.explain()["logit"]
    assert logit["coefficients"][0]["std_error"] is None
    assert "no finite estimate" in logit["collinearity"]["km"]
