"""Who may ask, and who may see what is personal."""

import shutil

import pytest
from chromium import PATIENCE_MS, launch
from serving import BEARER, ENDS, TOKEN, ask, features, raw
from sketch import along, log

import procab
from procab.server.access import Access

FIXES = {"fixes": [{"vehicle": "a", "time": "2024-03-06T12:41Z", "lat": 35.991, "lon": -40.002}]}
GUARDED = [
    ("POST", "/api/route", ENDS | {"vehicle": "simulated-01"}),
    ("POST", "/api/track", FIXES),
    ("GET", "/api/incidents", None),
    ("POST", "/api/incidents", {"kind": "accident", "lat": 36, "lon": -40}),
    ("DELETE", "/api/incidents/1", None),
]
OTHER_SITES = [
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    {"Referer": "http://other.example/page"},
    {"Host": "rebound.example:5000", "Sec-Fetch-Site": "same-origin"},
    {"Host": "localhost.rebound.example"},
    {"Host": "127.0.0.1.rebound.example"},
]


@pytest.mark.parametrize("headers", OTHER_SITES, ids=str)
def test_a_page_on_another_site_is_refused(server, public, headers):
    for running in (server, public):
        for body in (None, ENDS):
            response = ask(running, "/api/route", body, headers=headers)
            assert (response.status_code, response.json()["code"]) == (403, "Forbidden")
            assert "Access-Control-Allow-Origin" not in response.headers


def test_a_form_is_refused_even_without_its_origin(server):
    headers = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
    assert ask(server, "/api/route", ENDS, headers=headers).status_code == 403
    assert ask(server, "/api/route", params=ENDS, headers=headers).ok


def test_the_servers_own_page_and_names_are_answered(server):
    for headers in (
        {"Origin": server.url, "Referer": f"{server.url}/"},
        {"Sec-Fetch-Site": "none"},
        {"Host": "localhost"},
        {"Host": "[::1]:5000"},
    ):
        response = ask(server, "/api/model", headers=headers)
        assert response.json()["private"]
    assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert response.headers["Cache-Control"] == "no-store"


def test_another_site_may_link_to_the_page_but_not_frame_it(server):
    for kind, is_refused in (("document", False), ("iframe", True)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind}
        assert (ask(server, "/", headers=headers).status_code == 403) == is_refused


def test_in_a_browser_only_an_allowed_site_can_add_an_incident(start, model, public):
    add = """async ([url, mode]) => {
      const body = JSON.stringify({ kind: "accident", lat: 35.991, lon: -40.002 });
      const headers = { "Content-Type": "application/json" };
      const options = { method: "POST", body, mode, headers };
      return fetch(`${url}/api/incidents`, options).then((answer) => answer.status, () => 0);
    }"""
    closed, opened = start(model), start(model, allow_origin=public.url)
    with launch() as browser:
        page = browser.new_page()
        page.goto(f"{public.url}/api/health", timeout=PATIENCE_MS)
        assert [page.evaluate(add, [closed.url, mode]) for mode in ("cors", "no-cors")] == [0, 0]
        assert page.evaluate(add, [opened.url, "cors"]) == 201
    assert ask(closed, "/api/incidents").json() == {"incidents": []}


def test_a_local_server_refuses_what_a_proxy_passes_on(server):
    for headers in ({"X-Forwarded-For": "192.0.2.1"}, {"via": "1.1 proxy"}, {"Host": "192.0.2.2"}):
        assert "allow_host" in ask(server, "/api/model", headers=headers).json()["message"]
    like_nginx = b"GET /api/model HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"
    assert b" 403 " in raw(server, like_nginx)


def test_an_allowed_origin_may_read_the_answers(start, model):
    server = start(model, allow_origin="HTTPS://Maps.example:443/")
    headers = {"Origin": "https://maps.example", "Sec-Fetch-Site": "cross-site"}
    for method, status in (("OPTIONS", 204), ("GET", 200)):
        response = ask(server, "/api/model", method=method, headers=headers)
        assert response.status_code == status
        assert response.headers["Access-Control-Allow-Origin"] == "https://maps.example"
    headers["Origin"] = "http://maps.example"
    assert ask(server, "/api/model", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "is_local"),
    [
        (("127.0.0.1", None, [], []), True),
        (("::1", None, [], ["http://localhost:3000"]), True),
        (("0.0.0.0", None, [], []), False),
        (("::", None, [], []), False),
        (("", None, [], []), False),
        (("maps.example", None, [], []), False),
        (("localhost", TOKEN, [], []), False),
        (("localhost", None, ["maps.example"], []), False),
        (("localhost", None, [], ["*"]), False),
    ],
)
def test_only_a_server_that_no_outsider_reaches_trusts_all(arguments, is_local):
    assert Access(*arguments).is_local == is_local


@pytest.mark.parametrize(("method", "path", "body"), GUARDED)
def test_what_is_personal_or_changes_anything_needs_the_token(public, method, path, body):
    for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Basic é"}):
        response = ask(public, path, body, method, headers=headers)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_the_token_is_a_bearer_token_or_a_password(public):
    assert not ask(public, "/api/model").json()["trusted"]
    assert ask(public, "/api/model", headers=BEARER).json()["trusted"]
    assert ask(public, "/api/model", auth=("anyone", TOKEN)).json()["trusted"]


def test_without_a_token_nobody_is_trusted_behind_a_proxy(start, model_file):
    server = start(model_file, allow_host="maps.example")
    for host in ("maps.example", "localhost"):
        assert not ask(server, "/api/model", headers={"Host": host} | BEARER).json()["private"]
    for method, path, body in GUARDED:
        assert ask(server, path, body, method).status_code == 403


@pytest.mark.parametrize("is_file", [True, False])
def test_outsiders_get_the_shared_files_answers(start, run, small_fleet, is_file, tmp_path):
    path = small_fleet / "whole"
    server = start(path if is_file else procab.load(path), token=TOKEN)
    home = procab.load(path).places(vehicle="car").geometry.iloc[0]
    fixes = [
        {"vehicle": "car", "lat": home.y - 0.002 + step * 0.0004, "lon": home.x}
        for step in range(3)
    ]
    (trip := tmp_path / "trip.csv").write_text(
        "vehicle,lat,lon\n" + "".join("{vehicle},{lat},{lon}\n".format(**fix) for fix in fixes)
    )
    whole, shared = (
        run("predict-destination", small_fleet / name, trip).features
        for name in ("whole", "shared")
    )
    assert whole != shared
    assert features(ask(server, "/api/destination", {"fixes": fixes})) == shared
    assert features(ask(server, "/api/destination", {"fixes": fixes}, headers=BEARER)) == whole


def test_a_model_of_one_file_is_split_for_outsiders(start, released_models, tmp_path):
    (old, *_) = sorted(released_models.glob("*format-2*.procab"))
    server = start(shutil.copy(old, tmp_path), token=TOKEN)
    assert ask(server, "/api/model", headers=BEARER).json()["private"]
    assert not ask(server, "/api/model").json()["private"]


@pytest.mark.parametrize(
    "options",
    [
        {"token": ""},
        {"token": "short"},
        {"allow_host": "http://maps.example"},
        {"allow_origin": "maps.example"},
        {"allow_origin": "https://maps.example:port"},
    ],
)
def test_a_weak_token_or_a_malformed_name_is_refused(start, model, options):
    with pytest.raises(procab.ArgumentError):
        start(model, **options)


def test_closures_are_never_silently_lost_for_outsiders(start, model):
    way = model.fitted.network.way_ids[0]
    with pytest.raises(procab.ArgumentError, match="baseline"):
        start(model.with_incidents(close=str(way)), token=TOKEN)


def test_no_answer_to_an_outsider_depends_on_the_private_file(start, flawed, tmp_path):
    for name in ("whole", "shared"):
        flawed.save(tmp_path / name)
    (tmp_path / "shared.private").unlink()
    server, shared = start(tmp_path / "whole", token=TOKEN), start(tmp_path / "shared")
    home = log(along((100, 400), (800, 400), (800, 1800), step=200), every=20)
    fixes = home[["lat", "lon"]].to_dict("records")
    points = ";".join(f"{fix['lon']:f},{fix['lat']:f}" for fix in fixes[:4])
    differ = set()
    for path, body in (
        ("/api/route", {"from": fixes[0], "to": fixes[-1], "alternatives": 1, "fastest": True}),
        ("/api/turn", {"fixes": fixes[:3]}),
        ("/api/continuation", {"fixes": fixes[:3]}),
        (f"/route/v1/driving/{points}?annotations=true", None),
        (f"/table/v1/driving/{points}", None),
        (f"/match/v1/driving/{points}", None),
    ):
        answer = ask(server, path, body)
        assert answer.ok
        assert answer.content == ask(shared, path, body).content
        if answer.content != ask(server, path, body, headers=BEARER).content:
            differ.add(path.split("/")[1])
    assert differ >= {"api", "route", "table"}
