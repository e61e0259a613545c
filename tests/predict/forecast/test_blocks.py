"""What is computed for many trips at once equals the plain computation for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted import planted_model, position_on
from sketch import NOON, along, grid, latlon, log, way

from procab.io.writers import to_json
from procab.predict.answers import round_probabilities, round_probability
from procab.predict.forecast import PLACE_RADIUS_M, Goals, KnownInference, Predictors
from procab.predict.forecast.places import NEGLIGIBLE_SHARE, likeliest_places

TRIPS = [(0, 9), (0, 9), (3, 30), (20, 41), (7, 12)]


def test_places_are_the_greedy_choice_of_discs():
    goals = Goals(planted_model(grid(9, 9), trips=TRIPS).fitted)
    probabilities = np.random.default_rng(0).dirichlet(np.full(len(goals), 0.2), 9)
    is_inside = np.linalg.norm(goals.points[:, None] - goals.points, axis=2) <= PLACE_RADIUS_M
    places = likeliest_places(goals, probabilities)
    for trip, left in enumerate(probabilities.copy()):
        expected = []
        for _ in range(5):
            centre = (is_inside @ (left * (left > NEGLIGIBLE_SHARE)) + 0.01 * left).argmax()
            expected.append((left @ is_inside[centre], (left * is_inside[centre]).argmax()))
            left[is_inside[centre]] = 0
        found = [(place.probability, place.likeliest) for place in places.of_trip(trip)]
        assert_allclose(found, sorted(expected, reverse=True))


def test_arrivals_at_many_points_are_those_at_each():
    island = way((330, 350), (370, 350))
    fitted = planted_model([*grid(4, 4), island], trips=TRIPS).fitted
    predictors = Predictors(fitted)
    rng = np.random.default_rng(0)
    states = rng.integers(40, size=(30, 2))
    positions = [position_on(fitted, *pair) for pair in states]
    goal_points = predictors.destinations.goals.points
    points = np.vstack([goal_points[states[:10, 1]], goal_points[-20:]]) + rng.normal(0, 9, (30, 2))
    points[3] += 1e5
    together = KnownInference(predictors, positions, fitted.walks, points)
    assert list(together.errors) == [3]
    assert np.isnan(together.etas).any(axis=1).tolist() == [trip == 3 for trip in range(30)]
    for trip, position in enumerate(positions):
        alone = KnownInference(predictors, [position], fitted.walks, points[[trip]])
        assert_array_equal(together.etas[trip], alone.etas[0])


def test_a_fleet_with_any_mix_of_destinations_is_answered_as_fix_by_fix():
    gated = way((1000, 0), (1400, 0))
    ways = [*grid(6, 6), gated]
    incidents = pd.DataFrame(
        {"kind": ["closure", "accident", "accident"], "way": [len(ways), 1, 8]}
    )
    model = planted_model(ways, trips=TRIPS).with_incidents(incidents)
    ends = [(600, 900), (330, 0), (60, 0), (1390, 0), (9000, 9000), None]
    logs = [log(along((50, 0), (390, 0))).assign(vehicle=str(end)) for end in ends]
    for each, end in zip(logs, ends[:-1], strict=False):
        each[["to_lat", "to_lon"]] = latlon(*end)
    fixes = pd.concat(logs).sort_values("time", kind="stable").to_dict("records")
    answers = model.tracker().update_many(fixes)
    notes = {answer["properties"].get("note", "")[:15] for answer in answers}
    assert notes == {"", "closed roads cu", "the destination"}
    assert answers == list(map(model.tracker().update, fixes))


def test_arrays_of_probabilities_are_rounded_as_single_ones():
    values = np.append(10 ** np.random.default_rng(0).uniform(-30, 0, 5000), [0, 1, 0.1, 0.9999999])
    assert round_probabilities(values).tolist() == list(map(round_probability, values))


def test_encoded_ways_round_are_the_same_json():
    incidents = pd.DataFrame({"kind": "congestion", "way": range(1, 13)})
    model = planted_model(grid(6, 6), trips=TRIPS).with_incidents(incidents)
    fixes = log(along((50, 0), (390, 0))).to_dict("records")
    plain = to_json(model.tracker().update_many(fixes))
    assert b'"way_round":{' in plain
    assert to_json(model.tracker().update_many(fixes, for_orjson=True)) == plain


@pytest.mark.parametrize("change", ["incidents", "map"])
def test_a_resumed_tracker_answers_as_if_it_had_always_had_its_model(change):
    before = planted_model(grid(8, 8), trips=TRIPS)
    if change == "incidents":
        since = NOON + pd.Timedelta(seconds=20)
        after = before.with_incidents(
            pd.DataFrame({"kind": ["closure"], "way": 12, "start": since})
        )
    else:
        after = planted_model(grid(9, 9)[::-1], trips=TRIPS)
    fixes = log(along((50, 0), (1000, 0), (1000, 900))).to_dict("records")
    tracker = before.tracker()
    tracker.update_many(fixes[:14])
    assert after.tracker(resume=tracker) is tracker
    assert tracker.update_many(fixes[14:]) == after.tracker().update_many(fixes)[14:]
