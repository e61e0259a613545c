from dataclasses import replace

import numpy as np
import pytest
from planted import planted_model
from sketch import grid, network_of

import procab
from procab.analysis.explain import CostScale, confidence_intervals
from procab.model import road_feature_matrix
from procab.model.road_features import link_feature
from procab.simulate.drivers import Drivers
from procab.simulate.routes import sample_paths

TRUTH = {"km of residential": 8.0, "left": 1.5, "right": 0.8, "u-turn": 2.0}


def coverage(samples):
    """How often each interval holds the truth, with collinear features and repeated routes."""
    drivers = Drivers(network_of(grid(5, 5, 150)), np.random.default_rng(0), TRUTH)
    names = road_feature_matrix(
        drivers.network, ["km of residential", "speed", "lanes", *TRUTH]
    ).labels
    weights = dict.fromkeys(names, 0.0) | TRUTH
    planted = planted_model(drivers.network, weights).fitted
    covered = []
    for _ in range(samples):
        routes = sample_paths(drivers, 150, repeats=4)
        training = replace(
            planted.training,
            trips=600,
            turn_counts=np.bincount(routes.arcs, minlength=len(planted.cost)),
            paths=routes,
            vehicles=tuple(map(str, range(30))),
            vehicles_given=np.ones(30, bool),
            vehicle=np.arange(600) // 20,
        )
        model = replace(planted, training=training)
        seconds = CostScale(model)
        found = confidence_intervals(model)
        truth = seconds.per_cost * seconds.costs(np.array(list(weights.values())))
        covered.append((found.low < truth) & (truth < found.high))
    return np.mean(covered, axis=0)


def test_the_intervals_cover():
    # Errors that took every trip as independent would be half as wide, and cover 67%.
    assert 0.87 < coverage(30).mean() < 0.995


@pytest.mark.parametrize("offsets", [True, False])
def test_the_intervals_hold_the_figures_of_explain(model, sample, offsets):
    if not offsets:
        model = procab.fit(sample / "train.csv", sample / "map.osm.pbf", offsets=False)
    explanation = model.explain()
    found = confidence_intervals(model.fitted)
    figures = [road["seconds_per_km"] for road in explanation["roads"]]
    figures += [turn["seconds"] for turn in explanation["turns"]]
    off_centre = np.abs(figures - (found.low + found.high) / 2) / (found.high - found.low)
    assert np.nanmedian(off_centre) < 0.1
    assert (found.clusters, found.clustered_by) == (10, "vehicle")


def test_there_are_no_intervals_for_a_feature_that_the_map_does_not_give(model):
    features = (*model.fitted.features[:-1], link_feature("toll"))
    with pytest.raises(procab.FitError, match="does not hold"):
        confidence_intervals(replace(model.fitted, features=features))
