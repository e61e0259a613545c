"""Tracking, incidents, and a model that is replaced while the server runs."""

import json
import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from serving import BEARER, ENDS, TOKEN, ask, features, wait_until

import procab
from procab.predict.forecast.tracker import MAX_VEHICLES
from procab.server import limits, reloading
from procab.server.models import Models, ServedModels
from procab.server.tracking import Tracking

OPTIONS = "--from", ENDS["from"], "--to", ENDS["to"]


@pytest.fixture
def fixes(sample):
    return pd.read_csv(sample / "under-way.csv").to_dict("records")


@pytest.fixture
def path(model_file, tmp_path, monkeypatch, caplog):
    """A copy of the town's model, which a server looks at often."""
    monkeypatch.setattr(reloading, "POLL_S", 0.01)
    caplog.set_level(logging.INFO, "procab.server")
    copy_model(model_file, tmp_path / "served")
    return tmp_path / "served"


@pytest.fixture(scope="module")
def other(released_models):
    """Another fit of the town, with a private file."""
    return released_models / "simulated-format-4.procab"


def copy_model(source, target):
    for suffix in ("", ".private"):
        shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")


def route(server, **options):
    return features(ask(server, "/api/route", ENDS, **options))


def track(server, fixes):
    return features(ask(server, "/api/track", {"fixes": fixes}))


def without_lines(answers):
    return [(each["geometry"], each["properties"] | {"line": 0}) for each in answers]


def followed(run, model_file, sample, *options):
    lines = (sample / "under-way.csv").read_bytes()
    return without_lines(run("follow", model_file, *options, stdin=lines).features)


def test_posted_fixes_get_the_answers_of_follow(start, run, model_file, sample, fixes):
    server = start(model_file)
    answers = track(server, fixes[:1]) + track(server, fixes[1:7]) + track(server, fixes[7:])
    assert without_lines(answers) == followed(run, model_file, sample)
    assert "error" in track(server, fixes[-1:])[0]["properties"]


def test_the_fixes_of_several_callers_are_one_batch(model, fixes):
    reading = procab.Reading()
    tracking = Tracking(ServedModels(Models(model), reading), reading)
    line = {"vehicle": "line", "time": 0, "polyline": "[[-40.002, 35.991], [-40.003, 35.991]]"}
    for requests in ([fixes[:2], [line], fixes[2:5]], [[line], fixes[5:6]]):
        answers = [json.loads(each)["features"] for each in tracking._answer(requests)]
        for request, found in zip(requests, answers, strict=True):
            assert len(found) == (2 if request == [line] else len(request))


def test_tracking_goes_on_after_a_failure(start, model, fixes, monkeypatch):
    server = start(model)
    with monkeypatch.context() as patch:
        patch.delattr("procab.predict.forecast.tracker._add_geometries")
        assert ask(server, "/api/track", {"fixes": fixes[:2]}).status_code == 500
    assert [each["properties"]["line"] for each in track(server, fixes[2:4])] == [3, 4]


def test_incidents_limit_the_fixes_that_are_tracked_at_once(start, model, fixes, monkeypatch):
    incidents = pd.DataFrame({"kind": "accident", "way": [1, 2]})
    expected = track(start(model, incidents=incidents), fixes[:5])
    monkeypatch.setattr(limits, "MAX_FIXES_TIMES_INCIDENTS", 10)
    server = start(model, incidents=incidents)
    assert "5 fixes" in ask(server, "/api/track", {"fixes": fixes[:6]}).json()["message"]
    assert track(server, fixes[:5]) == expected


def test_a_trip_goes_on_through_an_incident_and_a_new_model(
    start, run, path, sample, fixes, caplog
):
    server = start(path)
    track(server, fixes[:4])
    way = route(server)[0]["properties"]["ways"][1]
    assert ask(server, "/api/incidents", {"kind": "closure", "way": way}).ok
    answers = track(server, fixes[4:8])
    path.write_bytes(path.read_bytes())
    wait_until(lambda: "Took up" in caplog.text)
    answers += track(server, fixes[8:])
    assert without_lines(answers) == followed(run, path, sample, "--close", way)[4:]


def test_callers_may_write_times_in_different_ways(start, model):
    server = start(model)
    times = enumerate(["2024-03-06T12:41:00Z", 1709728860, "2024-03-06 09:41"] * 3)
    fixes = [{"vehicle": name, "time": time, "lat": 36, "lon": -40} for name, time in times]
    for answer in [*(track(server, [fix])[0] for fix in fixes[:3]), *track(server, fixes[3:])]:
        assert answer["properties"]["time"] == "2024-03-06T12:41:00Z"


def test_the_options_for_reading_apply_to_all_that_is_posted(start, model):
    reading = procab.Reading(columns={"vehicle": "Wagen", "time": "Wann"}, timezone="Asia/Tokyo")
    server = start(model, reading=reading)
    fixes = [{"Wagen": "a", "Wann": "2024-03-06 21:41", "lat": 36, "lon": -40}]
    assert track(server, fixes)[0]["properties"]["time"] == "2024-03-06T12:41:00Z"
    assert features(ask(server, "/api/turn", {"fixes": fixes}))[0]["properties"]["vehicle"] == "a"
    way = route(server)[0]["properties"]["ways"][1]
    span = {"start": "2024-03-06T21:00", "end": "2024-03-06T22:00"}
    assert ask(server, "/api/incidents", {"kind": "closure", "way": way, **span}).ok
    for time in ("2024-03-06T12:30Z", "2024-03-06T21:30"):
        (feature,) = features(ask(server, "/api/route", ENDS | {"time": time}))
        assert way not in feature["properties"]["ways"]


def test_a_vehicle_beyond_the_limit_waits_for_a_silent_one(start, model, fixes, monkeypatch):
    assert limits.MAX_VEHICLES <= MAX_VEHICLES
    monkeypatch.setattr(limits, "MAX_VEHICLES", 2)
    server = start(model)
    track(server, [fixes[0] | {"vehicle": name} for name in "ab"])
    third = [fixes[0] | {"vehicle": "c"}]
    assert ask(server, "/api/track", {"fixes": third}).status_code == 429
    assert track(server, [fixes[1] | {"vehicle": "a"}])[0]["properties"]["status"] == "under way"
    monkeypatch.setattr(limits, "MAX_SILENCE_S", -1)
    assert track(server, third)[0]["properties"]["status"] == "begins"


def test_an_incident_holds_for_all_callers_until_it_is_lifted(start, run, model_file):
    server = start(model_file, token=TOKEN)
    before = route(server, headers=BEARER)
    way = before[0]["properties"]["ways"][1]
    incident = {"kind": "road closure", "way": way}
    added = ask(server, "/api/incidents", incident, headers=BEARER)
    assert (added.status_code, added.json()) == (201, {"id": "1", **incident, "notes": []})
    closed = run("predict-route", model_file, *OPTIONS, "--close", way).features
    assert route(server, headers=BEARER) == closed != before
    outsider = ask(server, "/api/route", ENDS | {"fastest": True, "legal": True}).json()
    for feature in (*outsider["features"], outsider["fastest"]):
        assert way not in feature["properties"]["ways"]
    listed = ask(server, "/api/incidents", headers=BEARER).json()
    assert listed == {"incidents": [{"id": "1", **incident}]}
    for status in (204, 404):
        assert ask(server, "/api/incidents/1", None, "DELETE", headers=BEARER).status_code == status
        assert route(server, headers=BEARER) == before


def test_an_incident_with_times_holds_between_them(start, model):
    server = start(model)
    way = route(server)[0]["properties"]["ways"][1]
    span = {"start": "2024-03-06T08:00", "end": "2024-03-06T09:00"}
    assert ask(server, "/api/incidents", {"kind": "closure", "way": way, **span}).ok
    for time, is_open in (("2024-03-06T08:30", False), ("2024-03-07T08:30", True)):
        (feature,) = features(ask(server, "/api/route", ENDS | {"time": time}))
        assert (way in feature["properties"]["ways"]) == is_open
    assert "without a time" in ask(server, "/api/route", ENDS).json()["notes"][0]


def test_a_bad_incident_changes_nothing(server, monkeypatch):
    for incident, words in (
        ({"kind": "accident", "lat": 0, "lon": 0}, "no road"),
        ({"kind": "accident", "way": 987654321}, "no road"),
        ({"kind": "party", "lat": 36, "lon": -40}, "none of accident"),
        ({"kind": "accident"}, "needs a way"),
        ({"kind": "accident", "lat": 36, "lon": -40, "start": "soon"}, "soon"),
        ({"lat": 36, "lon": -40}, "kind"),
        ({}, "kind"),
    ):
        response = ask(server, "/api/incidents", incident)
        assert response.status_code == 400
        assert words in response.json()["message"]
    monkeypatch.setattr(limits, "MAX_INCIDENTS", 0)
    assert ask(server, "/api/incidents", {"kind": "accident", "way": 1}).status_code == 429
    assert ask(server, "/api/incidents").json() == {"incidents": []}


def test_a_replaced_model_is_taken_up_without_dropping_a_request(start, run, path, other):
    server = start(path, token=TOKEN)
    old = route(server, headers=BEARER)
    new = run("predict-route", other, *OPTIONS).features
    assert old != new
    outsiders = route(server)
    has_asked = threading.Event()

    def ask_until_new():
        while (answer := route(server, headers=BEARER)) == old:
            has_asked.set()
        return answer

    with ThreadPoolExecutor(1) as client:
        answer = client.submit(ask_until_new)
        has_asked.wait(60)
        copy_model(other, path)
        assert answer.result(120) == new
    assert route(server) != outsiders


@pytest.mark.parametrize("is_posted", [True, False])
def test_a_closure_outlasts_the_model(start, run, path, other, caplog, is_posted):
    way = run("predict-route", other, *OPTIONS).features[0]["properties"]["ways"][1]
    server = start(path, close=None if is_posted else way)
    if is_posted:
        assert ask(server, "/api/incidents", {"kind": "closure", "way": way}).ok
    copy_model(other, path)
    wait_until(lambda: "Took up" in caplog.text)
    assert route(server) == run("predict-route", other, *OPTIONS, "--close", way).features


@pytest.mark.parametrize("suffix", ["", ".private"])
def test_a_half_written_file_is_not_taken_up(start, path, other, caplog, suffix):
    server = start(path)
    old = route(server)
    content = other.with_name(other.name + suffix).read_bytes()
    path.with_name(path.name + suffix).write_bytes(content[: len(content) // 2])
    wait_until(lambda: "The earlier model stays in use" in caplog.text)
    assert route(server) == old
    copy_model(other, path)
    wait_until(lambda: route(server) != old)
    assert ask(server, "/api/model").json()["private"]


def test_a_model_waits_for_its_private_file_but_not_for_ever(
    start, path, other, caplog, monkeypatch
):
    monkeypatch.setattr(reloading, "MAX_PAIR_WAIT_S", 3600)
    server = start(path)
    old = route(server)
    shutil.copyfile(other, path)
    wait_until(lambda: "Waiting" in caplog.text)
    assert route(server) == old
    monkeypatch.setattr(reloading, "MAX_PAIR_WAIT_S", 0)
    path.with_name("served.private").unlink()
    wait_until(lambda: "There is no private file" in caplog.text)
    assert not ask(server, "/api/model").json()["private"]
