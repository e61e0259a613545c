import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import fork, query
from sketch import NOON, along, grid, latlon, log, write_map

import procab
from procab.learn.validation import assign_folds, choose_validation_trips
from procab.model import ContextKey, CostCache
from procab.simulate.effects import INCIDENT_COSTS

STRAIGHT = (-350, 0), (1350, 0)
BOW = (-350, 0), (0, 0), (500, 300), (1000, 0), (1350, 0)
ENDS = latlon(-200, 0), latlon(1200, 0)


def trip(number, corners, hours=0.0, every=10, **columns):
    """Log a trip `number` days and `hours` hours after nine on a Monday morning, local time."""
    fixes = log(along(*corners), every=every, noise=2, seed=number, trip=str(number), **columns)
    return fixes.assign(time=fixes["time"] + pd.Timedelta(days=number, hours=hours))


def ways(model, **context):
    return model.predict_route(*ENDS, **context)["ways"][0]


def test_planted_effects_are_recovered(lively):
    explanation = procab.load(lively / "town.procab").explain()
    unit = explanation["seconds_per_cost"]
    level = {row["value"]: row for row in explanation["context"]}

    def change(value, road, other):
        return (
            (level[value]["roads"][road] - level[value]["roads"][other]) / unit
            if value in level
            else 0
        )

    morning, evening, day = (
        change(f"weekday {time}", "primary", "secondary")
        for time in ("morning rush", "evening rush", "daytime")
    )
    assert (morning + evening) / 2 - day == pytest.approx(4, rel=0.3)
    assert abs(change("weekend morning rush", "primary", "secondary")) < 1
    assert change("rain", "trunk", "primary") - change("dry", "trunk", "primary") > 2.5
    lefts = [level[f"simulated-0{number}"]["turns"]["left"] / unit for number in range(1, 7)]
    assert min(lefts[1::2]) > 0 > max(lefts[::2])
    costs = {row["kind"]: row["seconds"] / unit for row in explanation["incidents"]}
    assert costs == pytest.approx(INCIDENT_COSTS, rel=0.25)


def test_context_helps_on_held_out_trips(lively):
    model = procab.load(lively / "town.procab").with_incidents(lively / "incidents.csv")
    figures = model.evaluate(lively / "test.csv")
    assert figures["turns"]["differences"]["procab_no_context"]["log_likelihood"][1] < -0.01


def test_a_fleet_without_effects_gets_none(model):
    assert set(model.fitted.training.gains.values()) == {0}
    assert not model.fitted.effects.factors


def test_one_street_is_avoided_in_the_rush_hour_of_the_local_clock(tmp_path):
    logs = [trip(n, BOW, -1) for n in range(28) if n % 7 < 5]
    logs += [trip(n + 28, STRAIGHT, 3 if n % 2 else 12) for n in range(50)]
    model = procab.fit(logs, write_map(tmp_path, fork()))
    assert model.fitted.timezone == "Etc/GMT+3"
    assert (
        ways(model, time="2025-01-07 08:15") == ways(model, time="2025-01-07T11:15Z") == [1, 4, 2]
    )
    assert ways(model, time="2025-01-07 12:15") == ways(model) == [1, 3, 2]


def test_a_column_of_the_logs_is_a_factor_on_request(tmp_path):
    logs = [
        trip(n, STRAIGHT, weather="dry") if n % 3 else trip(n, BOW, weather="Rain")
        for n in range(60)
    ]
    model = procab.fit(logs, write_map(tmp_path, fork()), context="weather")
    assert ways(model, context={"Weather": " RAIN"}) == [1, 4, 2]
    assert ways(model, context={"weather": "dry"}) == ways(model) == [1, 3, 2]
    queries = pd.DataFrame([query((-200, 0), (1200, 0), WEATHER=w) for w in ("snow", "rain")])
    ledger = procab.Ledger()
    with pytest.warns(procab.AssumptionWarning, match="'snow'"):
        routes = model.predict_routes(queries, ledger=ledger)
    assert routes["ways"].tolist() == [[1, 3, 2], [1, 4, 2]]
    assert "'snow'" in ledger.notes[0]
    with pytest.warns(procab.AssumptionWarning, match="no column 'weather'"):
        model.predict_routes(queries.drop(columns="WEATHER"))
    with warnings.catch_warnings(action="error"):
        model.predict_routes(queries.tail(1))
    with pytest.raises(procab.ProcabError, match=r"no context 'wind'.*weather"):
        ways(model, context={"wind": "strong"})
    with pytest.raises(procab.ArgumentError, match=r"no column 'wind'.*weather"):
        procab.fit(logs, write_map(tmp_path, fork()), context="wind")


def test_a_commuter_with_thirty_trips_keeps_a_habit_that_no_one_else_has(tmp_path):
    usual = (50, 0), (1750, 0)
    habit = [(50, 0), (200, 0), (200, 200), (600, 200), (600, 0), (1000, 0), (1000, 400)]
    habit += [(1400, 400), (1400, 0), (1750, 0)]
    logs = [trip(n, usual, vehicle=f"taxi {n % 20}") for n in range(400)]
    logs += [trip(400 + n, habit, vehicle="commuter") for n in range(30)]
    model = procab.fit(logs, write_map(tmp_path, grid(10, 4)))

    def roads(vehicle):
        return model.predict_route(*(latlon(*p) for p in usual), vehicle=vehicle)["roads"][0]

    assert roads("commuter") == ["y0", "x1", "y1", "x3", "y0", "x5", "y2", "x7", "y0"]
    assert roads("taxi 3") == roads("stranger") == roads(None) == ["y0"]
    under_way = log(along((20, 0), (170, 0), step=50), vehicle="commuter")
    assert model.predict_turn(under_way, latlon(1750, 0))["options"][0][0]["name"] == "x1"


@pytest.mark.parametrize("offsets", [True, False])
def test_the_pooled_costs_do_not_keep_what_was_due_to_incidents(tmp_path, offsets):
    """Half of all trips avoid road works. On other days, nine in ten go straight."""
    logs = [trip(n, STRAIGHT if n % 10 and n < 100 else BOW) for n in range(200)]
    works = pd.DataFrame(
        [{"kind": "construction", "start": NOON + pd.Timedelta(days=100), "way": 3}]
    )
    model = procab.fit(logs, write_map(tmp_path, fork()), incidents=works, offsets=offsets)
    route = model.predict_route(*ENDS).iloc[0]
    assert (route["ways"], route["probability"]) == ([1, 3, 2], pytest.approx(0.9, abs=0.06))
    assert ways(model.with_incidents(works), time="2025-01-07 09:00") == [1, 4, 2]
    with pytest.warns(procab.AssumptionWarning, match="without a time"):
        model.with_incidents(works).predict_route(*ENDS)


def test_effects_that_diverge_together_are_weakened(lively):
    fitted = procab.load(lively / "town.procab").fitted
    weights = fitted.effects.weights
    cheap = replace(weights, data=np.full_like(weights.data, -1.0))
    model = replace(fitted, effects=replace(fitted.effects, weights=cheap))
    walks = CostCache(model).costs_for(ContextKey((0, 1))).walks
    assert np.isfinite(walks.log_row(0)).any()
    full_change = model.effects.cost_change(np.arange(2), walks.graph, 24)
    assert (walks.cost > fitted.cost + full_change).any()


def test_an_effect_that_diverges_at_any_scale_still_raises_costs(lively):
    fitted = procab.load(lively / "town.procab").fitted
    weights = fitted.effects.weights
    vast = replace(weights, data=1e4 * weights.data)
    model = replace(fitted, effects=replace(fitted.effects, weights=vast))
    change = model.effects.cost_change(np.arange(2), fitted.network.turns, 24)
    assert change.min() < -100 < 100 < change.max()
    cost = CostCache(model).costs_for(ContextKey((0, 1))).walks.cost
    assert cost == pytest.approx(fitted.cost + change.clip(0))


def test_an_effect_applies_between_routes_of_equal_length(tmp_path):
    corners = {
        "empty": [(50, 0), (300, 0), (300, 1200), (1200, 1200), (1200, 1450)],
        "full": [(50, 0), (1200, 0), (1200, 1450)],
    }
    loads = 40 * ["full", "full", "empty", "empty", "empty"]
    logs = [
        trip(number, corners[load], load=load, vehicle=f"van {number % 4}")
        for number, load in enumerate(loads)
    ]
    model = procab.fit(pd.concat(logs), write_map(tmp_path, grid(6, 6, 300)), context="load")
    assert np.abs(model.fitted.effects.weights.data).max() < 100
    for load, roads in (("full", ["y0", "x4"]), ("empty", ["y0", "x1", "y4", "x4"])):
        route = model.predict_route(latlon(50, 0), latlon(1200, 1450), context={"load": load})
        assert route["roads"][0] == roads
        assert route["probability"][0] > 0.9


def test_travel_times_follow_the_segment_and_the_period(tmp_path):
    """At 30 km/h the route takes 168 s. Trips drive 10 m/s by day, and half that in the rush."""
    logs = [trip(n, STRAIGHT, -1, every=20) for n in range(70) if n % 7 < 5]
    logs += [trip(n, STRAIGHT, 3) for n in range(70, 140) if n % 7 < 5]
    model = procab.fit(logs, write_map(tmp_path, fork()))
    rush, day, any_time = (
        model.predict_route(latlon(0, 0), latlon(1000, 0), time=time)["duration_s"][0]
        for time in ("2025-01-07 08:15", "2025-01-07 12:15", None)
    )
    assert (rush, day, any_time) == pytest.approx((200, 100, 150), rel=0.05)


def test_validation_keeps_days_whole():
    day = np.repeat(np.arange(100, 130), 7)
    held_out = choose_validation_trips(day)
    assert held_out.mean() == 0.2
    assert not set(day[held_out]) & set(day[~held_out])
    assert choose_validation_trips(np.zeros(50, int)).sum() == 10
    fold = assign_folds(np.arange(len(day)) % 2, day, np.arange(len(day)))
    assert (pd.Series(fold).groupby([day, np.arange(len(day)) % 2]).nunique() == 1).all()
    assert fold.mean() == pytest.approx(0.5, abs=0.05)
