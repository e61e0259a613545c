import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import dense_sums, hierarchy_of, random_graph
from numpy.testing import assert_allclose
from planted import fork, planted_model, position_on
from pyproj import Geod
from sketch import NOON, along, grid, latlon, log, metres, way

import procab
from procab.context import read_closures
from procab.core.paths import TargetSums, Walks
from procab.model.constants import DestinationConstants
from procab.predict.forecast import Forecast, GoalInference, Predictors, goals
from procab.predict.forecast.hazards import HazardPredictor

TRIPS = [(0, 9), (0, 9), (3, 30), (20, 41), (7, 12)]
BOW_SHARE = 1 / (1 + np.exp(6 * (2 * np.hypot(0.5, 0.3) - 1)))
WEAK_WEIGHTS = {"km of residential": 6, "left": 0.5, "u-turn": 1.5}


def some_forecast(weights=WEAK_WEIGHTS):
    fitted = planted_model(grid(4, 4), weights, TRIPS, left_map=[4]).fitted
    first = 0
    state = fitted.network.turns.target[fitted.network.turns.arcs_from(0)[-1]]
    positions = [position_on(fitted, first, state)]
    return fitted, Forecast(GoalInference(Predictors(fitted), positions, fitted.walks), 0)


def probability_of_meeting(fitted, forecast, states):
    """Algorithm 11.3: for each goal in turn, one less the share of walks that keep clear."""
    graph = fitted.network.turns
    here = forecast.position.state
    posterior = forecast.posterior
    every = dense_sums(graph, fitted.cost)[here]
    clear = dense_sums(graph, np.where(np.isin(graph.target, states), np.inf, fitted.cost))[here]
    return sum(
        q * (1 - clear[g] / every[g])
        for g, q in zip(posterior.state, posterior.probability, strict=True)
    )


def test_the_probability_of_passing_each_road_equals_the_naive_sum_over_goals():
    fitted, forecast = some_forecast()
    segments, probability, seconds = forecast.segments_ahead(0.001)
    states = fitted.network.segment_state[segments]
    assert len(states) > 40
    assert_allclose(
        probability, [probability_of_meeting(fitted, forecast, [s]) for s in states], rtol=1e-8
    )
    assert (np.diff(seconds) >= 0).all()


def test_the_probability_of_meeting_an_incident_counts_each_trip_once():
    fitted, forecast = some_forecast()
    incidents = read_closures([3], fitted.network)
    predictor = HazardPredictor(incidents, fitted.network)
    hazards = predictor.predict(forecast.inference, fitted.walks, np.array([np.nan]))
    states = fitted.network.segment_state[incidents.segment]
    assert hazards.probability == pytest.approx([probability_of_meeting(fitted, forecast, states)])


def test_goals_too_far_for_floating_point_are_still_summed():
    _, forecast = some_forecast({"km of residential": 3000, "u-turn": 1})
    assert forecast.posterior.log_sum[forecast.goal_probabilities.argmax()] < -700
    assert forecast.inference.options.probability.sum() == pytest.approx(1)
    assert forecast.segments_ahead(0.3).probability.max() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_sums_towards_targets_agree_with_a_dense_inverse(seed):
    graph, cost = random_graph(seed)
    rng = np.random.default_rng(seed)
    walks = Walks(hierarchy_of(graph), cost)
    sums = dense_sums(graph, cost)
    states = rng.integers(graph.size, size=6)
    weights = rng.random((19, 6))
    origins = np.arange(graph.size)
    targets = TargetSums(walks, states)
    mixed = weights @ sums[:, states].T
    rows, columns = np.nonzero(rng.random(mixed.shape) < rng.random((19, 1)) - 0.3)
    assert_allclose(np.exp(targets.log_rows(origins)), sums[:, states], atol=1e-11)
    log_mixtures = targets.log_mixtures(weights, rows, columns)
    assert_allclose(np.exp(log_mixtures), mixed[rows, columns], atol=1e-11)
    assert_allclose(np.exp(walks.log_mixture(states, weights[0])), mixed[0], atol=1e-11)


def test_the_rest_of_a_trip_with_its_times():
    """At 30 km/h, from 200 m before the fork to 200 m after it."""
    model = planted_model(fork(), {"km of residential": 6})
    trip = log(along((-380, 0), (-200, 0), step=60))
    answer = model.predict_continuation(trip, latlon(1200, 0)).iloc[0]
    assert answer["roads"] == ["West", "Straight", "East"]
    assert_allclose(metres(answer.geometry)[[0, -1], 0], [-200, 1200], atol=0.1)
    ahead = {road["name"]: (road["probability"], road["in_s"]) for road in answer["ahead"]}
    through = 0.12 * (1000 + BOW_SHARE * (2 * np.hypot(500, 300) - 1000))
    expected = {"Straight": (1 - BOW_SHARE, 24), "Bow": (BOW_SHARE, 24), "East": (1, 24 + through)}
    assert_allclose([ahead[name] for name in expected], list(expected.values()), rtol=2e-3)
    assert answer["eta_low_s"] < answer["eta_s"] == pytest.approx(48 + through, abs=0.2)
    points = [latlon(300, 0), latlon(800, 0), latlon(1200, 0)]
    assert_allclose([(p["lat"], p["lon"]) for p in answer["positions"]], points, atol=5e-4)


def test_a_hazard_has_its_probability_its_time_and_a_way_round():
    model = planted_model(fork(), {"km of residential": 6})
    trip = log(along((-380, 0), (-200, 0), step=60))
    incidents = pd.DataFrame(
        [
            {"kind": "accident", "way": 3, "start": NOON + pd.Timedelta(seconds=40)},
            {"kind": "congestion", "way": 2, "end": NOON + pd.Timedelta(seconds=60)},
            {"kind": "construction", "way": 2},
        ]
    )
    works, accident = model.with_incidents(incidents).predict_turn(trip, latlon(1200, 0))[
        "hazards"
    ][0]
    assert (works["kind"], works["probability"], works["way_round"]) == ("construction", 1, None)
    assert (accident["name"], accident["in_s"]) == ("Straight", 24)
    assert accident["probability"] == pytest.approx(1 - BOW_SHARE, rel=1e-3)
    assert accident["way_round"]["ways"] == [1, 4, 2]
    assert accident["way_round"]["extra_s"] == pytest.approx(0.12 * 166.2, abs=0.2)


def test_shared_goals_leave_the_posterior_where_it_was(model, sample):
    plain = replace(model.fitted, destination_weights={})
    exact = procab.Model(plain).predict_destination(sample / "under-way.csv")
    plain = replace(plain, destination_constants=DestinationConstants(max_goal_states=0))
    shared = procab.Model(plain).predict_destination(sample / "under-way.csv")
    assert len(goals.Goals(plain)) < plain.network.turns.size * 0.6
    for one, other in zip(exact.geometry, shared.geometry, strict=True):
        assert_allclose(metres(one), metres(other), atol=100)


def test_the_estimates_differ_as_their_definitions_do(model, sample):
    forecasts = {
        e: model.predict_destination(sample / "under-way.csv", estimate=e) for e in ("map", "mean")
    }
    for point, places in zip(forecasts["map"].geometry, forecasts["map"]["places"], strict=True):
        assert min(np.hypot(point.x - p["lon"], point.y - p["lat"]) for p in places) < 0.004
    assert not forecasts["mean"].geometry.geom_equals(forecasts["map"].geometry).any()


def test_places_and_arrivals_are_calibrated_on_later_trips(lively):
    figures = procab.load(lively / "town.procab").evaluate(lively / "test.csv")
    assert figures["moments"]["calibration_error"] < 0.05
    for method in figures["arrivals"]["methods"].values():
        assert 0.75 < method["covered"] < 0.85


def test_commuters_are_known_by_their_vehicle_origin_and_hour(tmp_path):
    procab.simulate_town(tmp_path, blocks=14, vehicles=8, trips=1000, commuters=True)
    model = procab.fit(tmp_path / "train.csv", tmp_path / "map.osm.pbf")
    assert first_place_hits(model, tmp_path / "test.csv", share=0.2) >= 0.8


def first_place_hits(model, logs, share):
    fixes = procab.segment(logs).query("trip != ''")
    trips = fixes.groupby(["vehicle", "trip"], sort=False)
    seen = fixes[trips.cumcount() < np.maximum(share * trips["lat"].transform("size"), 2)]
    places = pd.DataFrame([places[0] for places in model.predict_destination(seen)["places"]])
    ends = trips.last()
    apart = Geod(ellps="WGS84").inv(places["lon"], places["lat"], ends["lon"], ends["lat"])[2]
    return np.mean(apart <= places["radius_m"])


def ring():
    corners = [(0, 0), (1000, 0), (1000, 500), (0, 500), (0, 0)]
    return [way(*pair, oneway="yes") for pair in itertools.pairwise(corners)]


def test_a_destination_that_was_passed_takes_a_circuit():
    fixes = log(along((100, 0), (700, 0)))
    model = planted_model(ring())
    (answer,) = model.predict_continuation(fixes, latlon(300, 0)).itertuples()
    assert answer.length_m == pytest.approx(2600, abs=1)
    assert answer.eta_s == pytest.approx(2600 * 0.12, rel=0.02)
    assert [segment["probability"] for segment in answer.ahead] == pytest.approx([1, 1, 1])
    # After 120 s at 30 km/h it is 1,000 m on, which is on the far side.
    assert answer.positions[1]["lat"] == pytest.approx(latlon(800, 500)[0], abs=5e-4)


def test_a_trip_that_begins_in_a_trap_has_not_arrived():
    model = planted_model([*grid(6, 6), way((200, 0), (230, 60), (300, 60), oneway="yes")])
    (answer,) = model.predict_destination(log((290, 60))).itertuples()
    assert answer.places[0]["probability"] < 0.6
    assert answer.eta_s > 60


def test_a_closure_behind_the_vehicle_does_not_change_its_posterior():
    model = planted_model(grid(6, 6))
    fixes = log(along((50, 0), (700, 0)))
    lat, lon = latlon(300, 0)
    since = pd.DataFrame(
        {"kind": "closure", "start": fixes["time"].iloc[-2:-1], "lat": lat, "lon": lon}
    )
    before, after = (m.predict_destination(fixes) for m in (model, model.with_incidents(since)))
    assert after.loc[0, "places"] == before.loc[0, "places"]


@pytest.mark.parametrize(("east", "seconds"), [(300, []), (900, [24])])
def test_an_incident_on_the_present_road_counts_only_if_it_is_ahead(east, seconds):
    accident = pd.DataFrame([latlon(east, 0)], columns=["lat", "lon"]).assign(kind="accident")
    model = planted_model(ring()).with_incidents(accident)
    (hazards,) = model.predict_turn(log(along((100, 0), (700, 0))), latlon(1000, 250))["hazards"]
    assert [hazard["in_s"] for hazard in hazards] == pytest.approx(seconds, abs=1)


def test_a_feed_without_incidents_gives_no_hazards():
    quiet = planted_model(ring()).with_incidents(pd.DataFrame(columns=["kind", "way"]))
    assert quiet.predict_destination(log((100, 0))).loc[0, "hazards"] == []


def test_a_vehicle_that_a_new_closure_shuts_in_still_has_an_arrival():
    """On a large map, the road that it is on need not be a goal."""
    coarse = DestinationConstants(max_goal_states=0, goal_cell_m=5000.0)
    model = planted_model(fork(), trips=[(0, 1)])
    fixes = log(along((-380, 0), (-80, 0)))
    model = procab.Model(replace(model.fitted, destination_constants=coarse))
    since = pd.DataFrame({"kind": "closure", "way": [3, 4], "start": fixes["time"].iloc[-1]})
    lately = model.with_incidents(since)
    always = model.with_incidents(close=[3, 4])
    seconds = [each.predict_destination(fixes).loc[0, "eta_s"] for each in (lately, always)]
    assert seconds == pytest.approx([80 * 0.12] * 2, abs=1)


def test_far_goals_with_next_to_no_probability_do_not_underflow():
    fitted, forecast = some_forecast({"km of residential": 3000, "u-turn": 1})
    is_far = forecast.posterior.log_sum < -700
    faint = forecast.posterior._replace(probability=np.where(is_far, 1e-300, 0))
    assert faint.log_values(fitted.walks)[forecast.position.state] == pytest.approx(
        np.log(faint.probability.sum())
    )


def test_an_unknown_estimate_is_refused():
    with pytest.raises(procab.ProcabError, match="median, map, mean"):
        planted_model(ring()).predict_destination(log((100, 0)), estimate="mode")


def test_an_answer_does_not_depend_on_the_other_trips_of_its_block(model, sample):
    ways = np.unique(model.fitted.network.way_ids)[::3]
    incidents = pd.DataFrame({"way": ways, "kind": "congestion"})
    fixes = pd.read_csv(sample / "under-way.csv").head(45).to_dict("records")
    together = model.with_incidents(incidents).tracker().update_many(fixes)
    tracker = model.with_incidents(incidents).tracker()
    assert [tracker.update(fix) for fix in fixes] == together
    hazards = [hazard for answer in together for hazard in answer["properties"]["hazards"]]
    detours = [hazard for hazard in hazards if hazard["way_round"]]
    assert len(detours) > 20
    assert not any(hazard["way"] in hazard["way_round"]["ways"] for hazard in detours)
