import numpy as np
import pandas as pd
import pytest
from planted import planted_model
from sketch import along, log, way

import procab
from procab import ProcabError


def test_the_model_beats_the_baselines_on_simulated_drivers(model, sample):
    figures = model.evaluate(sample / "test.csv")
    for task, measure in (("turns", "accuracy"), ("routes", "distance_matched")):
        scores = {name: method[measure] for name, method in figures[task]["methods"].items()}
        assert max(scores, key=scores.get) == "procab"
        assert 0.9 < figures[task]["coverage"] <= 1
    km = figures["destinations"]["methods"]
    assert (
        km["procab"]["60"] < km["procab"]["20"] < min(km["last_fix"]["20"], km["prior_alone"]["20"])
    )


def test_training_trips_are_recognised_under_other_names(model, sample):
    train = pd.read_csv(sample / "train.csv").round(5)
    train["vehicle"] += " renamed"
    mixed, clean = model.evaluate([train, sample / "test.csv"]), model.evaluate(sample / "test.csv")
    assert mixed["trips"]["trained_on"] == model.fitted.training.trips
    assert clean["trips"]["trained_on"] == 0
    assert mixed["turns"]["methods"] == clean["turns"]["methods"]
    with pytest.raises(ProcabError, match="used in training"):
        model.evaluate(procab.segment(train).query("trip == '1'"))


def test_figures_worked_by_hand():
    """Three trips keep to a straight road of 1,000 m, and one takes a bend of 1,250 m."""
    bend = (300, 0), (800, 375), (1300, 0)
    ways = [way((0, 0), (300, 0)), way((300, 0), (1300, 0)), way(*bend), way((1300, 0), (1600, 0))]
    one_way = [(points, tags | {"oneway": "yes"}) for points, tags in ways]
    routes = [[(50, 0), (1550, 0)]] * 3 + [[(50, 0), *bend, (1550, 0)]]
    logs = [log(along(*route), trip=str(number)) for number, route in enumerate(routes)]
    figures = planted_model(one_way, {"km of residential": 4}).evaluate(logs)

    straight = 1 / (1 + np.exp(-1))
    assert figures["turns"]["decisions"] == 4
    assert figures["turns"]["methods"]["procab"] == pytest.approx(
        {"accuracy": 0.75, "log_likelihood": np.log(straight**3 * (1 - straight)) / 4}, rel=1e-3
    )
    assert figures["turns"]["methods"]["turn_counting"] == pytest.approx(
        {"accuracy": 0.5, "log_likelihood": np.log(0.5)}
    )
    assert figures["routes"]["methods"]["shortest"] == pytest.approx(
        {
            "distance_matched": (3 + 600 / 1850) / 4,
            "precision": (3 + 600 / 1600) / 4,
            "match_90": 0.75,
        },
        rel=1e-3,
    )
