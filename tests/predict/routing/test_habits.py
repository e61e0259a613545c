"""A route that was driven again and again is predicted, however few the trips."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from planted import query
from sketch import NOON, along, grid, log, metres, write_map

import procab
from procab.model import ContextEffects

HOME = 300, 200
WORK = 900, 600
# The commuter sets out away from work, and goes round by the north.
ROUND = [HOME, (200, 200), (200, 800), (1000, 800), (1000, 600), WORK]
DIRECT = [HOME, (400, 200), (400, 600), WORK]
NOISE_M = 8


def trips(corners, count, seed, vehicle="commuter", **columns):
    points = along(*corners, step=50)
    days = 86_400 * (seed + np.arange(count))[:, None] + 5 * np.arange(len(points))
    return [
        log(points, seconds=seconds, noise=NOISE_M, seed=100 * seed + day, **columns).assign(
            vehicle=vehicle, trip=f"{seed}-{day}"
        )
        for day, seconds in enumerate(days)
    ]


def fit(folder, logs):
    return procab.fit(pd.concat(logs), write_map(folder, grid(7, 6)))


def ask(model, origin=HOME, destination=WORK, alternatives=0, **columns):
    queries = pd.DataFrame([query(origin, destination, **columns)])
    return model.predict_routes(queries, alternatives=alternatives)


def overlap(routes, corners):
    line, truth = shapely.LineString(metres(routes.geometry.iloc[0])), shapely.LineString(corners)
    return line.intersection(truth.buffer(1)).length / max(line.length, truth.length)


def noisy_ends(seed):
    return np.random.default_rng(seed).normal([HOME, WORK], NOISE_M)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Fit the commuter among taxis, which drive straight, even between the commuter's places."""
    logs = trips(ROUND, 3, seed=0)
    for taxi in range(6):
        logs += trips(DIRECT, 1, 10 + taxi, f"taxi {taxi}")
        logs += trips([(30, 200 * taxi), (1170, 200 * taxi)], 3, 20 + taxi, f"taxi {taxi}")
        logs += trips([(200 * taxi, 30), (200 * taxi, 970)], 3, 30 + taxi, f"taxi {taxi}")
    return fit(tmp_path_factory.mktemp("fleet"), logs)


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_commuter_is_predicted_to_drive_as_ever(tmp_path, seed):
    model = fit(tmp_path, trips(ROUND, 3, seed))
    for columns in ({}, {"vehicle": "commuter"}):
        routes = ask(model, *noisy_ends(seed), **columns)
        assert overlap(routes, ROUND) > 0.95
        assert routes["probability"][0] > 0.7
    flows = model.flows(pd.DataFrame([query(HOME, WORK)]))
    assert flows.groupby("name")["trips"].max()["x1"] > 0.7


def test_a_commuter_who_leaves_either_way_is_not_predicted_with_confidence(tmp_path):
    model = fit(tmp_path, trips(ROUND, 2, seed=0) + trips(DIRECT, 2, seed=5))
    routes = ask(model)
    assert max(overlap(routes, ROUND), overlap(routes, DIRECT)) > 0.95
    assert 0.25 < routes["probability"][0] < 0.8


def test_a_habit_is_known_from_a_house_far_from_the_road(tmp_path):
    house = 300, 130
    model = fit(tmp_path, trips([house, *ROUND], 3, seed=0))
    assert overlap(ask(model, house), ROUND) > 0.9


def test_a_habit_may_span_legs_but_a_round_trip_is_none(tmp_path):
    errand = [HOME, (200, 200), (200, 1000), (1200, 1000), (1200, 0), (600, 0), (600, 100)]
    logs = trips(errand, 3, seed=0) + trips([*ROUND, *DIRECT[-2::-1]], 3, seed=5)
    model = fit(tmp_path, logs)
    assert model.fitted.training.later_legs >= 6
    assert overlap(ask(model, HOME, errand[-1]), errand) > 0.95
    assert ask(model, HOME, (330, 200))["length_m"][0] == pytest.approx(30, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_in_a_fleet_a_habit_is_the_vehicles_own(fleet, seed):
    assert overlap(ask(fleet, *noisy_ends(seed), vehicle="commuter"), ROUND) > 0.95
    assert overlap(ask(fleet, *noisy_ends(seed), vehicle="taxi 1"), DIRECT) > 0.95
    assert overlap(ask(fleet, *noisy_ends(seed)), DIRECT) > 0.95


def test_the_only_driver_between_two_places_need_not_be_named(tmp_path):
    logs = trips(ROUND, 3, seed=0)
    for taxi in range(5):
        logs += trips(
            [(30, 200), (400, 200), (400, 600), (1170, 600)], 6, 10 + taxi, f"taxi {taxi}"
        )
    assert overlap(ask(fit(tmp_path, logs)), ROUND) > 0.95


def test_a_habit_yields_to_a_closure_and_to_a_heading(fleet):
    northern_street = 12
    detour = ask(fleet.with_incidents(close=northern_street), vehicle="commuter")
    assert northern_street in ask(fleet, vehicle="commuter")["ways"][0]
    assert northern_street not in detour["ways"][0]
    assert overlap(ask(fleet, vehicle="commuter", from_heading=90), DIRECT) > 0.95
    assert overlap(ask(fleet, vehicle="commuter", from_heading=270), ROUND) > 0.95


def test_alternatives_share_what_a_habit_leaves(fleet):
    probability = ask(fleet, alternatives=3, vehicle="commuter")["probability"]
    assert len(probability) == 4
    assert probability.is_monotonic_decreasing
    assert probability[0] == pytest.approx(3 / 3.5, abs=0.05)
    assert probability.sum() <= 1


def test_the_shared_model_knows_no_habit(fleet, tmp_path):
    fleet.save(tmp_path / "model")
    assert overlap(ask(procab.load(tmp_path / "model"), vehicle="commuter"), ROUND) > 0.95
    (tmp_path / "model.private").unlink()
    shared = procab.load(tmp_path / "model")
    assert not len(shared.fitted.trip_ends.fixes)
    assert overlap(ask(shared), DIRECT) > 0.95


@pytest.mark.parametrize(
    ("usual_count", "later", "load"),
    [(6, "10h", "empty"), (6, "2h", "empty"), (6, "5D", "empty"), (90, "0h", "full")],
    ids=["evening", "two hours later", "weekend", "rare load"],
)
def test_a_habit_belongs_to_its_context(tmp_path, usual_count, later, load):
    def on_mondays(logs, later):
        shifts = (pd.Timedelta(days=6 * week) + pd.Timedelta(later) for week in range(len(logs)))
        return [each.assign(time=each["time"] + next(shifts)) for each in logs]

    logs = on_mondays(trips(ROUND, usual_count, seed=0, load="empty"), "0h")
    logs += on_mondays(trips(DIRECT, 3, seed=700, load=load), later)
    fitted = procab.fit(pd.concat(logs), write_map(tmp_path, grid(7, 6)), context="load").fitted
    # Without the effects on the costs, only the habits can tell the contexts apart.
    effects = ContextEffects(columns=fitted.effects.columns)
    model = procab.Model(replace(fitted, effects=effects))
    monday = pd.Timestamp(NOON)
    usual = ask(model, time=monday, load="empty")
    other = ask(model, time=monday + pd.Timedelta(later), load=load)
    assert overlap(usual, ROUND) > 0.95
    assert overlap(other, DIRECT) > 0.95
    assert min(usual["probability"][0], other["probability"][0]) > 0.7
    assert overlap(ask(model), ROUND) > 0.95
