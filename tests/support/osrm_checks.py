"""What must hold of every Route object of OSRM's protocol, checked without procab's own code."""

import itertools

import numpy as np
import pytest
from pyproj import Geod

GEOD = Geod(ellps="WGS84")
# With these options, an answer holds all that `check_route` looks at.
EVERYTHING = "steps=true&annotations=true&overview=full&geometries=geojson"


def chord_lengths(geometry):
    lon, lat = np.transpose(geometry["coordinates"])
    return np.array(GEOD.line_lengths(lon, lat))


def check_route(route):
    legs = route["legs"]
    for figure in ("distance", "duration", "weight"):
        assert sum(leg[figure] for leg in legs) == pytest.approx(route[figure])
        for leg in legs:
            for parts in ([step[figure] for step in leg["steps"]], leg["annotation"][figure]):
                assert min(parts) >= 0
                assert sum(parts) == pytest.approx(leg[figure])
    annotated = np.concatenate([leg["annotation"]["distance"] for leg in legs])
    assert np.abs(annotated - chord_lengths(route["geometry"])).max() < 0.4

    steps = [step for leg in legs for step in leg["steps"]]
    lines = [step["geometry"]["coordinates"] for step in steps]
    assert lines[0][0] == route["geometry"]["coordinates"][0]
    assert lines[-1][-1] == route["geometry"]["coordinates"][-1]
    for before, after in itertools.pairwise(lines):
        assert np.abs(np.subtract(before[-1], after[0])).max() < 2e-6
    for leg in legs:
        kinds = [step["maneuver"]["type"] for step in leg["steps"]]
        assert (kinds[0], kinds[-1]) == ("depart", "arrive")
        assert all("modifier" in step["maneuver"] for step in leg["steps"][1:-1])
        assert len(leg["annotation"]["nodes"]) == len(leg["annotation"]["speed"]) + 1
    for step, line in zip(steps, lines, strict=True):
        assert step["maneuver"]["location"] == step["intersections"][0]["location"]
        assert np.abs(np.subtract(step["maneuver"]["location"], line[0])).max() < 2e-6
        assert chord_lengths(step["geometry"]).sum() == pytest.approx(step["distance"], abs=1.5)
        for each in step["intersections"]:
            assert each["bearings"] == sorted(each["bearings"])
            assert len(each["entry"]) == len(each["bearings"])
            assert each["entry"][each.get("out", 0)]
