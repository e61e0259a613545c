import pytest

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


def test_a_model_of_the_first_format_is_explained(released_models):
    explanation = procab.load(released_models / "simulated-format-1.procab").explain()
    assert explanation["roads"][0]["seconds_per_km"] > 0
    assert (explanation["context"], explanation["logit"]) == ([], None)
