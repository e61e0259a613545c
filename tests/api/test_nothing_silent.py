"""Whatever changes an answer without being asked for is a warning."""

import warnings
from dataclasses import replace

import pandas as pd
import pytest

import procab
from procab import AssumptionWarning, DroppedDataWarning

pytestmark = pytest.mark.filterwarnings("error")

ENDS = (36.004, -40.005), (35.996, -39.994)


@pytest.fixture
def queries(sample):
    return pd.read_csv(sample / "queries.csv")


@pytest.fixture
def fixes(sample):
    return pd.read_csv(sample / "under-way.csv")


def messages(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return [str(warning.message) for warning in caught]


def follow(model, fixes):
    tracker = model.tracker()
    return [tracker.update(fix) for fix in fixes.to_dict("records")]


def test_flows_carry_the_demand_under_any_clear_name(model, queries):
    expected = model.flows(queries.assign(trips=1200))
    with pytest.warns(AssumptionWarning, match="'vehicles'"):
        assert model.flows(queries.assign(vehicles=1200)).equals(expected)


def test_unknown_vehicles_get_one_warning(model, queries, fixes):
    new_fixes = fixes.assign(vehicle="new " + fixes["trip"])
    for call in (
        lambda: model.predict_route(*ENDS, vehicle="new"),
        lambda: model.predict_routes(queries.assign(vehicle="new " + queries["id"])),
        lambda: model.predict_turn(new_fixes),
        lambda: follow(model, new_fixes.groupby("trip").head(2)),
    ):
        (message,) = messages(call)
        assert "No training trip had the vehicle 'new" in message


def test_known_or_unnamed_vehicles_and_a_typed_time_get_none(model, fixes):
    model.predict_route(*ENDS, vehicle="simulated-01", time="2024-05-06 08:30")
    model.predict_turn(fixes.drop(columns="vehicle"))
    follow(model, fixes.head(3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fixes: fixes.assign(weather="hail"), "had the weather 'hail'"),
        (lambda fixes: fixes.assign(weather=["dry", "dry", "hail"]), "had the weather 'hail'"),
        (lambda fixes: fixes.drop(columns="weather"), "no column 'weather'"),
        (lambda fixes: fixes.assign(time=fixes["time"].str[:19]), "without an offset"),
        (lambda fixes: fixes.drop(columns="vehicle").assign(bus=list("aba")), "If 'bus' tells"),
    ],
)
def test_the_tracker_says_once_what_it_assumes(model, fixes, change, message):
    effects = replace(model.fitted.effects, columns={"weather": ["dry"]})
    model = procab.Model(replace(model.fitted, effects=effects))
    (found,) = messages(lambda: follow(model, change(fixes.head(3).assign(weather="dry"))))
    assert message in found


def test_a_batch_that_raises_leaves_the_tracker_as_it_was(model, fixes):
    batch = fixes.head(2).to_dict("records")
    tracker = model.tracker()
    with pytest.raises(procab.InputError):
        tracker.update_many([*batch, "lat,time"])
    with pytest.raises(procab.ArgumentError, match="records"):
        tracker.update_many(fixes)
    *answers, refused = tracker.update_many([*batch, None])
    assert answers == model.tracker().update_many(batch)
    assert "neither a mapping" in refused["properties"]["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "windows-1252"])
def test_follow_keeps_names_apart_and_warns_of_them(run, model_file, fixes, encoding):
    names = ["Müller", "Möller"]
    feed = fixes.head(2).assign(vehicle=names).to_csv(index=False).encode(encoding)
    result = run("follow", model_file, stdin=feed)
    assert [answer["properties"]["vehicle"] for answer in result.features] == names
    assert result.stderr.count("No training trip had the vehicle") == 1


def test_input_that_goes_unanswered_is_a_warning(model, queries, fixes):
    far_fixes = fixes.assign(lat=fixes["lat"] + (fixes.index > 5))
    far_queries = queries.assign(to_lat=queries["to_lat"] + (queries.index > 1))
    one_far = queries.assign(to_lat=queries["to_lat"] + (queries.index == 0), trips=1)
    for call in (
        lambda: model.score(far_fixes),
        lambda: model.predict_destination(far_fixes),
        lambda: model.predict_routes(far_queries, alternatives=1),
        lambda: model.flows(far_queries),
        lambda: model.flows(one_far.assign(trips=[90, 1, 1, 1, 1])),
    ):
        with pytest.warns(DroppedDataWarning, match="have no answer"):
            call()
    model.flows(one_far)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"start": "2024-05-06 08:00"}, "without an offset"),
        ({"direction": "north"}, "cover both directions"),
        ({"heading": 90}, "not used with a way"),
    ],
)
def test_what_is_assumed_of_incidents_is_a_warning(model, columns, message):
    incident = {"kind": "accident", "way": model.fitted.network.way_ids[0]}
    model.with_incidents(pd.DataFrame([incident | {"start (UTC)": "2024-05-06 08:00"}]))
    with pytest.warns(AssumptionWarning, match=message):
        model.with_incidents(pd.DataFrame([incident | columns]))


def test_time_since_the_start_is_in_the_unit_of_its_column(model, fixes):
    log = fixes.head(3).drop(columns="time").assign(**{"Timestamp(ms)": [0, 10_000, 20_500]})
    expected = list(pd.to_datetime([0, 10, 20.5], unit="s", utc=True))
    assert procab.segment(log)["time"].tolist() == expected
    assert [pd.Timestamp(answer["properties"]["time"]) for answer in follow(model, log)] == expected


def test_a_trip_meter_is_refused_until_it_is_set_aside(sample):
    log = pd.read_csv(sample / "test.csv").head(12).assign(trip=range(0, 1200, 100))
    with pytest.raises(procab.InputError, match="trip changes in mid-drive"):
        procab.segment(log)
    assert procab.segment(log, reading=procab.Reading(columns={"trip": "-"}))["trip"].nunique() == 1
