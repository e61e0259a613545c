"""The page at `/`, over HTTP and in a real browser."""

import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from chromium import PHONE, launch, overflow_px, pixels_of, texts, watched_page
from planted import planted_model
from playwright.sync_api import expect
from pyproj import Proj
from serving import TOKEN, ask
from toy_links import link_table

from procab.network import read_network
from procab.report.pages import REPORT_FOLDER

ROUTE_COLOUR = "0072b2"


@pytest.fixture(scope="module")
def browser():
    with launch() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser, server):
    with watched_page(browser, server.url) as page:
        yield page


@pytest.fixture
def page(tab, server):
    tab.unroute_all()
    tab.goto(server.url)
    expect(tab.locator("#about")).to_contain_text("Learned from")
    return tab


def pick(page, *pixels):
    for x, y in pixels:
        page.get_by_role("application").click(position={"x": x, "y": y})


def summary(page):
    return page.locator(".summary:visible")


def test_the_page_holds_only_the_drawn_map_under_a_strict_policy(public, model):
    response = ask(public, "/")
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert policy.endswith("connect-src 'self'")
    assert response.headers["Content-Encoding"] == "gzip"
    assert ask(public, "/", headers={"Accept-Encoding": "identity"}).text == response.text
    shapes = json.loads(BeautifulSoup(response.text, "html.parser").find(id="shapes").string)
    assert len(shapes["sizes"]) == len(model.fitted.network.drawn.roads)
    assert not any(vehicle in response.text for vehicle in model.fitted.training.vehicles)


def test_a_map_too_large_to_draw_is_refused_in_words(start, model_file, monkeypatch):
    monkeypatch.setattr("procab.server.page.handler.MAX_ROADS", 100)
    text = ask(start(model_file), "/").text
    assert "This page can draw 100 roads" in text
    assert "<script" not in text


def test_a_network_without_coordinates_has_no_map(start):
    network = read_network(pd.DataFrame(link_table().drop(columns="geometry")), "car")
    model = planted_model(network, {"link toll": 1.0}, features=["link toll"])
    assert "has no coordinates" in ask(start(model), "/").text


def test_two_points_get_their_routes_and_the_fastest(page):
    with page.expect_response("**/api/route") as reply:
        pick(page, (150, 450), (450, 200))
    answer = reply.value.json()
    expect(summary(page)).to_contain_text("The predicted route takes")
    rows = page.locator("#routes > li")
    for row, feature in zip(rows.all(), [*answer["features"], answer["fastest"]], strict=True):
        expect(row).to_contain_text(f"{feature['properties']['length_m'] / 1000:.1f} km")
    expect(rows.last).to_contain_text("Fastest route")
    assert answer["features"][0]["properties"]["from_distance_m"] < 200
    assert pixels_of(page, ROUTE_COLOUR) > 500

    surface = page.get_by_role("application")
    before = dict(zip("xy", texts(page)["A"], strict=True))
    with page.expect_request("**/api/route") as moved:
        surface.drag_to(surface, source_position=before, target_position={"x": 300, "y": 300})
    first = reply.value.request.post_data_json
    assert moved.value.post_data_json["to"] == first["to"]
    assert moved.value.post_data_json["from"]["lon"] > first["from"]["lon"]
    page.get_by_role("button", name="Clear").click()
    expect(summary(page)).to_have_text("Pick the start on the map.")
    assert not pixels_of(page, ROUTE_COLOUR)


def test_keys_alone_lay_a_trip_and_its_destinations_move(page):
    page.get_by_label("Route", exact=True).press("ArrowRight")
    surface = page.get_by_role("application")
    surface.press("Enter")
    pins = []
    for key in ("ArrowRight", "ArrowUp"):
        with page.expect_response("**/api/continuation") as reply:
            surface.press(key)
            surface.press("Enter")
        expect(page.locator(".waiting")).to_have_count(0)
        (feature,) = reply.value.json()["features"]
        likeliest = feature["properties"]["places"][0]
        expect(page.locator("#places li").first).to_contain_text(likeliest["name"])
        expect(summary(page)).to_contain_text(f"at {likeliest['probability']:.0%}")
        pins.append(page.locator("#places").inner_text())
    assert pins[0] != pins[1]
    assert "1" in texts(page)
    expect(page.locator("#trip-mode .notes")).to_be_empty()
    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator("#places")).to_have_text(pins[0], use_inner_text=True)


def test_a_late_answer_is_dropped_and_failures_are_told(page):
    held = []
    page.route("**/api/route", lambda route: held.append(route))

    def next_request(*pixels):
        count = len(held)
        pick(page, *pixels)
        while len(held) == count:
            page.wait_for_timeout(20)
        return held[-1]

    early = next_request((150, 450), (450, 200))
    late = next_request((450, 400))
    late.fulfill(status=503, json={"code": "Overloaded", "message": "<b>Too busy.</b>"})
    warning = page.get_by_role("alert")
    expect(warning).to_have_text("<b>Too busy.</b>")
    with page.expect_event("requestfinished", lambda one: one == early.request):
        early.continue_()
    page.wait_for_timeout(300)
    expect(warning).to_have_text("<b>Too busy.</b>")
    expect(page.locator("#routes li")).to_have_count(0)
    next_request((400, 400)).abort()
    expect(warning).to_contain_text("The server does not answer.")
    next_request((350, 400)).fulfill(status=502, body="<html>Bad gateway</html>")
    expect(warning).to_contain_text("could not be read (status 502)")
    next_request((300, 400)).continue_()
    expect(summary(page)).to_contain_text("The predicted route")
    expect(warning).to_be_empty()


def test_on_a_phone_the_token_opens_the_private_model(browser, public, model):
    with watched_page(browser, public.url, **PHONE) as page:
        page.goto(public.url)
        for x, y in ((100, 260), (220, 140)):
            page.get_by_role("application").tap(position={"x": x, "y": y})
        expect(summary(page)).to_contain_text("The predicted route")
        assert overflow_px(page) == 0
        page.get_by_text("Options").tap()
        page.get_by_text("Token", exact=True).tap()
        field = page.get_by_label("The server's token")
        for token, words in (("é", "wrong"), (TOKEN, "accepted"), (TOKEN + "s", "wrong")):
            field.fill(token)
            field.press("Enter")
            expect(page.locator("#token-status")).to_contain_text(words)
        with page.expect_response(lambda r: "vehicle" in (r.request.post_data or "")) as reply:
            page.get_by_label("Vehicle").fill(model.fitted.training.vehicles[0])
            page.keyboard.press("Enter")
        assert reply.value.status == 200
        assert page.url == public.url + "/"
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0


@pytest.mark.parametrize("centre", [(41.15, -8.61), (-16.8, 179.99), (0, 0), (78.2, 15.6)])
def test_the_scripts_project_as_proj_does(tab, centre):
    source = (REPORT_FOLDER / "projection.js").read_text().replace("\nexport ", "\n")
    points = np.random.default_rng(0).uniform(-300_000, 300_000, (20, 2))
    proj = Proj(proj="sterea", lat_0=centre[0], lon_0=centre[1], ellps="WGS84")
    lonlat = np.column_stack(proj(*points.T, inverse=True))
    there, back = tab.evaluate(
        f"""([centre, points, degrees]) => {{
          {source}
          const {{ toPoint, toLonLat }} = projection(centre);
          return [degrees.map(toPoint), points.map(toLonLat)];
        }}""",
        [list(centre), points.tolist(), lonlat.tolist()],
    )
    np.testing.assert_allclose(there, points, atol=0.01)
    np.testing.assert_allclose(back, lonlat, atol=1e-6, rtol=0)
