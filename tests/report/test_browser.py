"""The report in a real browser, if Chromium is installed."""

import json
import re

import pandas as pd
import pytest
from chromium import PHONE, launch, overflow_px, picture, pixels_of, texts, watched_page
from playwright.sync_api import expect

MARK_COLOUR = "f0e442"
ROUTE_COLOUR = "d55e00"
VEHICLE_COLOUR = "1c2430"
OSM = "https://www.openstreetmap.org"
FORMULA = '=HYPERLINK("x"), Praça'
LIST = """<table data-list="streets"><thead><tr><th>Street</th><th>Change</th></tr></thead><tbody>
<tr><th><button data-street="Far Bank">Far Bank</button></th><td data-value="-1200">-1,200</td></tr>
{}</tbody></table></main>""".format("<tr><th>@home</th><td>1</td></tr>" * 11)


@pytest.fixture(scope="module")
def browser():
    with launch() as browser:
        yield browser


@pytest.fixture(scope="module")
def reports(flawed, model, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    flawed.report(folder / "flawed.html")
    model.report(folder / "town.html", pd.read_csv(sample / "test.csv").head(300), trips=2)
    html = (folder / "flawed.html").read_text(encoding="utf-8")
    linked = html.replace('"osm_ways":false', '"osm_ways":true')
    linked = linked.replace('"url":null', f'"url":"{OSM}/#map=18/36/-40"')
    (folder / "linked.html").write_text(linked, encoding="utf-8")
    html = html.replace('"Back Street"', json.dumps(FORMULA)).replace("</main>", LIST)
    (folder / "lists.html").write_text(html, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def visit(browser, reports):
    """Open a report. It must fetch nothing."""
    with watched_page(browser, reports.as_uri(), offline=True) as page:

        def open_report(name):
            page.goto((reports / f"{name}.html").as_uri())
            return page

        yield open_report


def saved_rows(page, area):
    with page.expect_download() as download:
        area.get_by_role("button", name="Save as CSV").click()
    return pd.read_csv(download.value.path(), dtype=str)


def test_the_map_has_layers_and_moves(visit, markup):
    page = visit("flawed")
    section = page.locator("#map")
    pictures = []
    for layer in ("Traffic", "Speed", "Destinations", "Likely map errors"):
        page.get_by_label(layer, exact=True).check()
        pictures.append(picture(section))
    home = pictures[-1]
    surface = section.get_by_role("application")
    for key in ("+", "ArrowLeft"):
        surface.press(key)
        pictures.append(picture(section))
    surface.drag_to(
        surface, source_position={"x": 300, "y": 99}, target_position={"x": 99, "y": 99}
    )
    pictures.append(picture(section))
    assert len(set(pictures)) == 7
    page.get_by_label("Reset the view").click()
    assert picture(section) == home

    assert not pixels_of(section, MARK_COLOUR)
    page.get_by_role("button", name="Back Street wrong way").click()
    assert pixels_of(section, MARK_COLOUR)
    surface.hover()
    expect(section.locator(".tip div")).to_have_text(
        ["Back Street", "residential, way 12", "wrong way, 3 trips"]
    )
    expect(page.locator("#listed")).to_contain_text(f"Near {markup}")


def test_keys_alone_find_and_read_a_street(visit):
    page = visit("flawed")
    section = page.locator("#map")
    tip = section.locator(".tip")
    search = page.get_by_role("combobox", name="Find a street")
    search.fill("nowhere")
    expect(section).to_contain_text("No street has that name.")
    search.fill("STREET báck")
    search.press("Enter")
    expect(tip).to_contain_text("Back Street")
    assert "Back Street" in texts(section)
    assert pixels_of(section, MARK_COLOUR)
    for key, words in (
        ("ArrowDown", "South Road.*Traffic: 3 passes"),
        ("ArrowLeft", "No road here"),
    ):
        for _ in range(4):
            page.keyboard.press(key)
        expect(tip).to_contain_text(re.compile(words))
    page.keyboard.press("Tab")
    expect(tip).to_be_empty()


def test_the_tooltip_follows_the_map_under_a_still_pointer(visit):
    page = visit("flawed")
    search = page.get_by_role("combobox", name="Find a street")
    search.fill("far")
    page.get_by_role("option", name="Far Bank").click()
    page.get_by_role("application").hover()
    expect(page.locator(".tip")).to_contain_text("Traffic: 3 passes")
    page.get_by_label("Speed", exact=True).evaluate("radio => radio.click()")
    expect(page.locator(".tip")).to_contain_text("Speed: ")


def test_a_list_is_shown_whole_and_saved_as_text(visit):
    page = visit("lists")
    frame = page.locator(".table-frame").last
    expect(frame.locator("tbody tr:visible")).to_have_count(10)
    saved = saved_rows(page, frame)
    assert saved.to_numpy().tolist() == [["Far Bank", "-1200"], *[["'@home", "1"]] * 11]
    frame.get_by_role("button", name="Show all 12").click()
    expect(frame.locator("tbody tr:visible")).to_have_count(12)

    page.get_by_role("button", name="Far Bank").last.click()
    expect(page.get_by_role("application")).to_be_in_viewport(ratio=0.9)
    assert pixels_of(page.locator("#map"), MARK_COLOUR)
    page.go_back()
    expect(frame).to_be_in_viewport()

    page.get_by_label("Likely map errors").check()
    errors = saved_rows(page, page.locator("#listed")).set_index("kind")
    assert errors.loc["wrong way", ["name", "trips", "ways"]].tolist() == [f"'{FORMULA}", "3", "12"]


def test_a_trip_plays_to_its_end(visit):
    page = visit("town")
    section = page.locator("#trips")
    expect(page.locator("#trip option")).to_have_count(2)
    page.select_option("#trip", index=1)
    slider = page.get_by_role("slider")
    route_lengths = set()
    for frame in ("4", "8"):
        slider.fill(frame)
        route_lengths.add(pixels_of(section, ROUTE_COLOUR))
    assert len(route_lengths - {0}) == 2

    for _ in range(5):
        section.get_by_role("application").press("+")
    slider.press("End")
    slider.press("ArrowLeft")
    page.get_by_role("button", name="Play").click()
    spoken = r"100% of the trip seen\. The estimate is \d+\sm from the true end\. Likeliest: .+%"
    expect(slider).to_have_attribute("aria-valuetext", re.compile(spoken))
    expect(page.locator("#expected li").first).to_contain_text("%")
    expect(page.locator("#play")).to_have_text("Play")
    assert pixels_of(section, VEHICLE_COLOUR) > 100
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_back_returns_to_the_same_controls_and_maps(visit):
    page = visit("town")
    page.select_option("#trip", index=1)
    page.get_by_role("slider").fill("5")
    page.get_by_label("Destinations", exact=True).check()
    page.locator("#listed button").first.click()

    def appearance():
        pictures = [picture(page.locator(section)) for section in ("#map", "#trips")]
        return pictures, [panel.aria_snapshot() for panel in page.locator(".panel").all()]

    before = appearance()
    visit("flawed").go_back()
    expect(page.get_by_label("Destinations", exact=True)).to_be_checked()
    assert appearance() == before


def test_an_error_has_its_evidence_and_links_only_to_a_real_map(visit):
    for name, links in (("flawed", []), ("linked", ["/way/12", "/#map=18/36/-40"])):
        page = visit(name)
        page.get_by_label("Likely map errors").check()
        page.get_by_role("button", name="Back Street wrong way").press("Enter")
        details = page.locator("#listed .details")
        expect(details).to_contain_text(re.compile(r"3 trips.*Way 12.*35\.99\d+, -40"))
        addresses = details.get_by_role("link").evaluate_all("all => all.map(link => link.href)")
        assert addresses == [OSM + link for link in links]


def test_nothing_is_cut_off_on_a_phone(browser, reports):
    with watched_page(browser, reports.as_uri(), **PHONE) as page:
        page.goto((reports / "town.html").as_uri())
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        assert overflow_px(page) == 0
        widths = page.locator(".bar svg").evaluate_all("all => all.map(bar => bar.clientWidth)")
        assert min(widths) > 90
