"""Forecasts on the smallest models, where the kernels' arrays are short or empty."""

import pandas as pd
import pytest
from planted import planted_model
from sketch import along, grid, latlon, log, way

MODELS = {
    "one road, no trips": ([way((0, 0), (400, 0))], [], []),
    "one one-way road": ([way((0, 0), (400, 0), oneway="yes")], [(0, 0)], []),
    "every trip left the map": (grid(3, 2), [(0, 3), (1, 3)], [0, 1]),
}


@pytest.mark.parametrize("incident_ways", [None, [], [1]])
@pytest.mark.parametrize("name", MODELS)
def test_every_fix_is_answered_as_it_is_alone(name, incident_ways):
    ways, trips, left_map = MODELS[name]
    model = planted_model(ways, trips=trips, left_map=left_map)
    if incident_ways is not None:
        model = model.with_incidents(pd.DataFrame({"way": incident_ways, "kind": "closure"}))
    trip = log(along((50, 0), (190, 0), (190, -1500)), every=20)
    logs = [trip.assign(vehicle="inferred")]
    for vehicle, end in {"ahead": (350, 0), "behind": (10, 0), "far": (9000, 0)}.items():
        lat, lon = latlon(*end)
        logs.append(trip.assign(vehicle=vehicle, to_lat=lat, to_lon=lon))
    fixes = pd.concat(logs).to_dict("records")
    answers = model.tracker().update_many(fixes)
    assert answers == list(map(model.tracker().update, fixes))
    for answer in answers:
        total = sum(place["probability"] for place in answer["properties"]["places"])
        assert 0 < total <= 1.0001
