"""The answers of the JSON API, against those of the commands and against its description."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from serving import ENDS, ask, features

from procab import Ledger
from procab.api import answer_routes, make_query
from procab.server import limits, routes
from procab.server.app import ROUTE_TABLES

OPTIONS = "--from", ENDS["from"], "--to", ENDS["to"]


@pytest.fixture(scope="module")
def fixes(sample):
    return pd.read_csv(sample / "under-way.csv").to_dict("records")


@pytest.fixture(scope="module")
def description(server):
    return ask(server, "/api/openapi.json").json()


@pytest.fixture
def described(server, description):
    """Post a body, and check both it and the answer against the description."""

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": description["components"]}).validate(value)

    def post(path, body):
        operation = description["paths"][path]["post"]
        check(body, operation["requestBody"])
        answer = ask(server, path, body).json()
        check(answer, operation["responses"]["200"])
        return answer

    return post


def test_the_description_is_valid_and_has_every_path(description):
    validate(description)
    served = {(r.path, r.method.lower()) for t in ROUTE_TABLES for r in t if "/api/" in r.path}
    assert {(p, method) for p, each in description["paths"].items() for method in each} == served
    fixes = description["components"]["schemas"]["Fixes"]
    assert (fixes["maxItems"], fixes["items"]["maxProperties"]) == (
        limits.MAX_FIXES,
        limits.MAX_FIELDS,
    )


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, ""),
        ({"time": "2024-03-06T08:30", "legal": True}, "--at 2024-03-06T08:30 --legal"),
        ({"time": 1709713800}, "--at 1709713800"),
        ({"vehicle": "simulated-01", "alternatives": 2}, "--vehicle simulated-01 --alternatives 2"),
    ],
)
def test_a_route_is_the_commands(server, described, run, model_file, fields, options):
    expected = run("predict-route", model_file, *OPTIONS, *options.split()).features
    assert described("/api/route", ENDS | fields)["features"] == expected
    assert features(ask(server, "/api/route", params=ENDS | fields)) == expected


def test_a_route_has_its_context(start, run, released_models):
    path = released_models / "simulated-format-4.procab"
    server = start(path)
    (value, *_) = ask(server, "/api/model").json()["context"]["weather"]
    context = f"weather={value}"
    expected = run("predict-route", path, *OPTIONS, "--context", context).features
    assert features(ask(server, "/api/route", ENDS | {"context": {"weather": value}})) == expected
    assert features(ask(server, "/api/route", params=ENDS | {"context": context})) == expected
    assert "'hail'" in ask(server, "/api/route", ENDS | {"context": {"weather": "hail"}}).text


def test_ends_are_objects_or_links(server, described, run, model_file):
    way = features(ask(server, "/api/route", ENDS))[0]["properties"]["ways"][-1]
    expected = run("predict-route", model_file, *OPTIONS[:3], f"link:{way}").features
    body = {"from": {"lat": 36.004, "lon": -40.005}, "to": f"link:{way}"}
    assert described("/api/route", body)["features"] == expected


def test_a_query_without_a_route_has_an_error(described):
    answer = described("/api/route", ENDS | {"to": "0,0", "fastest": True})
    (feature,) = answer["features"]
    assert feature["properties"]["error"]
    assert feature["geometry"] is answer["fastest"] is None


def test_answers_do_not_depend_on_the_batch(server, model):
    random = np.random.default_rng(0)
    points = (random.uniform(-0.008, 0.008, (24, 2, 2)) + np.array([36, -40])).tolist()
    points[3][1] = [0, 0]
    questions = [
        routes._Question(
            *map(tuple, ends),
            [None, "2024-03-06T08:30", "2024-03-09T23:00"][row % 3],
            [None, "simulated-02", "simulated-03", "nobody"][row % 4],
            {},
        )
        for row, ends in enumerate(points)
    ]
    alone = [routes._answer_together([each], model, 1, False)[0] for each in questions]
    assert routes._answer_together(questions, model, 1, False) == alone

    def post(question):
        origin, destination = (f"{lat},{lon}" for lat, lon in question[:2])
        body = {"from": origin, "to": destination, "alternatives": 1}
        return ask(server, "/api/route", body | {"time": question[2], "vehicle": question[3]})

    with ThreadPoolExecutor(8) as clients:
        assert [answer.json() for answer in clients.map(post, questions)] == [
            json.loads(each) for each in alone
        ]


def test_the_fastest_route_is_dijkstras(model, described):
    network = model.fitted.network
    seconds = model.fitted.travel_time_s(-1)
    turns = network.turns
    graph = csr_array((seconds[network.turn_segments[1]], (turns.source, turns.target)))
    differ = 0
    for ends in np.random.default_rng(1).uniform(-0.008, 0.008, (8, 2, 2)) + np.array([36, -40]):
        query = make_query(model, *map(tuple, ends), ledger=Ledger())
        best = answer_routes(model, query, ledger=Ledger()).routes.route(0)
        first, last = network.segment_state[best.segment[[0, -1]]]
        previous = dijkstra(graph, indices=first, return_predecessors=True)[1]
        path = [last]
        while path[-1] != first:
            path.append(previous[path[-1]])
        metres = network.shapes.length[network.state_segment[path[1:]]].sum()
        body = {
            end: {"lat": lat, "lon": lon}
            for end, (lat, lon) in zip(ENDS, ends.tolist(), strict=True)
        }
        answer = described("/api/route", body | {"fastest": True})
        fastest, predicted = answer["fastest"]["properties"], answer["features"][0]["properties"]
        assert fastest["length_m"] == pytest.approx(metres - best.start[0] + best.end[-1], abs=0.1)
        assert fastest["duration_s"] <= predicted["duration_s"]
        differ += fastest["ways"] != predicted["ways"]
    assert differ


@pytest.mark.parametrize(
    ("path", "fields", "command"),
    [
        ("destination", {"estimate": "mean"}, "predict-destination --estimate mean"),
        ("turn", {}, "predict-turn"),
        ("continuation", {"to": ENDS["to"]}, f"predict-route --partial --to {ENDS['to']}"),
    ],
)
def test_forecasts_are_the_commands(
    described, run, model_file, sample, fixes, path, fields, command
):
    name, *options = command.split()
    expected = run(name, model_file, sample / "under-way.csv", *options).features
    assert described(f"/api/{path}", {"fixes": fixes} | fields)["features"] == expected


def test_only_what_was_guessed_about_the_fixes_is_noted(described, fixes):
    def notes(latitude="lat", **more):
        points = [{latitude: fix["lat"], "lon": fix["lon"], **more} for fix in fixes[:5]]
        return " ".join(described("/api/destination", {"fixes": points})["notes"])

    assert not notes(time=None)
    assert "without usable times" in notes()
    assert "lat from 'latitude'" in notes("latitude", time=None)


def test_points_without_times_have_a_destination(described, fixes):
    points = [{"lat": fix["lat"], "lon": fix["lon"]} for fix in fixes[:5]]
    for count in (1, 5):
        (trip,) = described("/api/destination", {"fixes": points[:count]})["features"]
        assert trip["properties"]["places"]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("route", {"from": ENDS["from"]}, 400, "`to` must be"),
        ("route", ENDS | {"from": [36, -40]}, 400, "`from` must be"),
        ("route", ENDS | {"from": "136,-40"}, 400, "`from` must be"),
        ("route", ENDS | {"from": "nan,nan"}, 400, "`from` must be"),
        ("route", ENDS | {"zones": "zones.csv"}, 400, "no field 'zones'"),
        ("route", ENDS | {"alternatives": 21}, 400, "from 0 to 20"),
        ("route", ENDS | {"legal": "perhaps"}, 400, "true or false"),
        ("route", ENDS | {"context": {"mood": "good"}}, 400, "no context 'mood'"),
        ("route", [], 400, "JSON object"),
        ("destination", {"fixes": "data/under-way.csv"}, 400, "`fixes` must be"),
        ("destination", {"fixes": ["data/under-way.csv"]}, 400, "Each fix must be"),
        ("destination", {"fixes": [{"lat": 36, "lon": [-40]}]}, 400, "Each fix must be"),
        ("destination", {"fixes": [{"colour": "red"}]}, 400, "lat"),
        ("turn", {"fixes": [{"lat": 36, "lon": -40}] * 5001}, 413, "5,000 fixes"),
        (
            "turn",
            {"fixes": [{"lat": 36, "lon": -40, "vehicle": f"v{n}"} for n in range(101)]},
            413,
            "100 trips",
        ),
        ("turn", {"fixes": " " * 2**20}, 413, "1,048,576 bytes"),
        ("track", {"fixes": [{"lat": 36, "lon": -40, "time": 0}]}, 400, "needs a `vehicle`"),
        ("track", {"fixes": [{"vehicle": " "}]}, 400, "needs a `vehicle`"),
        ("health", {}, 405, "GET"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(server, path, body, status, words):
    response = ask(server, f"/api/{path}", body)
    assert response.status_code == status
    assert words in response.json()["message"]


def test_a_deep_or_compressed_body_is_refused(server):
    deep = "[" * 1000 + "]" * 1000
    for member in (f'"alternatives": {deep}', f'"to": {{"lat": {deep}, "lon": 0}}'):
        body = f'{{"from": "0,0", "to": "0,0", {member}}}'
        assert "must be" in ask(server, "/api/route", method="POST", data=body).json()["message"]
    assert "compressed" in ask(server, "/api/route", {}, headers={"Content-Encoding": "gzip"}).text


def test_a_body_is_json_whatever_its_type_and_is_limited_without_a_length(server):
    assert features(ask(server, "/api/route", method="POST", data=json.dumps(ENDS)))
    assert "not JSON" in ask(server, "/api/route", method="POST", data=ENDS).json()["message"]
    chunks = iter([b" " * 2**16] * 17)
    assert ask(server, "/api/route", method="POST", data=chunks).status_code == 413


def test_the_manuals_examples_run(start, model_file, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/server.md").read_text("utf-8")
    server = start(model_file)
    commands = re.findall(r"^curl (.*(?:\n  .*)*)", page, re.MULTILINE)
    assert len(commands) > 5
    for words in map(shlex.split, commands):
        (path,) = (word.partition(":5000")[2] for word in words if ":5000" in word)
        body = json.loads(words[-1]) if "-d" in words else None
        response = ask(server, path, body, words[1] if words[0] == "-X" else None)
        assert response.ok
        assert '"error"' not in response.text
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(script.replace('"city.procab"', repr(str(model_file))), {})
    assert float(capsys.readouterr().out) > 0
