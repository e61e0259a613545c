"""Each destination feature's value meets the weight that has its key."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import position_on

from procab.model import DESTINATION_FEATURES
from procab.predict.forecast import (
    DEPARTURE_KEYS,
    STATIC_KEYS,
    DestinationPredictor,
    PositionColumns,
)

KEYS = [feature.key for feature in DESTINATION_FEATURES]


@pytest.fixture(scope="module")
def position(model):
    fitted = model.fitted
    paths = fitted.training.paths
    state = fitted.network.turns.target[paths.arcs[4]]
    return position_on(fitted, paths.origin[0], state)._replace(
        vehicle=fitted.training.vehicles[0], hour=9, speed_mps=12.0, elapsed_s=70.0
    )


@pytest.fixture(scope="module")
def values(model, position):
    """Each goal's value by key, as fitting takes them."""
    predictor = DestinationPredictor(model.fitted)
    features = predictor.features
    log_likelihoods = predictor.log_likelihoods([position], model.fitted.walks)
    columns = PositionColumns.of([position])
    goals = np.arange(len(predictor.goals))[None]
    rows = features.progress_values(columns, log_likelihoods, goals)
    terms = [*features.static, *features.at_departure(columns)]
    for key, term in zip(STATIC_KEYS + DEPARTURE_KEYS, terms, strict=True):
        rows[key] = term.at(np.array([0]), goals)
    return {key: row for key, (row,) in rows.items()}


@pytest.mark.parametrize("key", KEYS)
def test_a_weight_applies_to_the_values_that_it_was_fitted_on(model, position, values, key):
    weights = dict.fromkeys(reversed(KEYS), 0.0) | {key: 1.0}
    predictor = DestinationPredictor(replace(model.fitted, destination_weights=weights))
    (probability,) = predictor.predict([position], model.fitted.walks)
    reachable = probability > 0
    expected = np.exp(values[key][reachable])
    assert np.ptp(expected) > 0 or key == "is_exit"
    assert_allclose(probability[reachable], expected / expected.sum(), rtol=1e-4)


def test_values_are_what_their_keys_say(model, position, values):
    predictor = DestinationPredictor(model.fitted)
    goals = predictor.goals
    km_to_go = np.hypot(*(goals.points - position.point).T) / 1000
    km_from_origin = np.hypot(*(goals.points - position.origin).T) / 1000
    log_km = np.log(km_to_go + 0.1)
    expected = {
        "is_exit": goals.is_exit,
        "ends_goal": np.log1p(np.bincount(goals.of_end, minlength=len(goals))),
        "log_prior": np.log(predictor.prior.given_origin(position.origin, 9, position.vehicle)),
        "km_from_origin": km_from_origin,
        "log_km_from_origin": np.log(km_from_origin + 0.2),
        "km_to_go": km_to_go,
        "log_km_to_go": log_km,
        "log_km_to_go*speed": log_km * np.log((1 + 12 / 5) / 2),
        "is_close*time_gone": np.exp(-km_to_go / 0.3) * np.log((1 + 70 / 180) / 2),
    }
    for key, value in expected.items():
        assert_allclose(values[key], value, atol=1e-4, err_msg=key)
