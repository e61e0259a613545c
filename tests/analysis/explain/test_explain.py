from dataclasses import replace

import numpy as np
import pytest
from planted import planted_model
from sketch import grid

import procab
from procab.simulate.drivers import PREFERENCES


def test_seconds_keep_the_planted_proportions(model):
    explanation = model.explain()
    unit = explanation["seconds_per_cost"]
    found = {
        f"km of {r['kind']}": r["seconds_per_km"]
        for r in explanation["roads"]
        if r["by"] == "class"
    }
    found |= {
        t["kind"]: t["seconds"] for t in explanation["turns"] if t["kind"] in ("left", "right")
    }
    assert found == pytest.approx({name: unit * PREFERENCES[name] for name in found}, rel=0.3)
    assert len(found) == 6


def test_streets_are_ranked_by_their_effect_on_traffic_and_not_by_their_offsets():
    trips = np.random.default_rng(0).integers(80, size=(200, 2))
    fitted = planted_model(grid(5, 5), trips=trips).fitted
    network = fitted.network
    turns = network.turns
    name = np.array(network.street_names(network.turn_segments[1]))
    potential = np.random.default_rng(1).normal(0, 3, turns.size)
    offsets = (
        1.0 * (name == "x2")
        - 0.4 * (name == "y1")
        + potential[turns.target]
        - potential[turns.source]
    )
    streets = procab.Model(replace(fitted, cost=fitted.cost + offsets)).explain()["streets"]
    assert streets["avoided"][0]["name"] == "x2"
    assert "y1" in [street["name"] for street in streets["sought"][:3]]


def test_a_model_of_the_first_format_is_explained(released_models):
    explanation = procab.load(released_models / "simulated-format-1.procab").explain()
    assert explanation["roads"][0]["seconds_per_km"] > 0
    assert (explanation["context"], explanation["logit"]) == ([], None)
