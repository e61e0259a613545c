"""What the report says is true, and leads to the place that it is about."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sketch
from link_paths import link_grid, random_paths
from pyproj import Proj
from repaired_town import (
    FLEET,
    FLEET_ROUTES,
    drawn_map,
    drives,
    fit_with,
    fleet_logs,
    fleet_repairs,
)
from reports import layer_of, report_of, words_of
from sketch import along, grid, latlon, log, way, write_map
from special_streets import fit_town

import procab
from procab.api.accounting import HELD_OUT_TRIPS, KNOWN_TRIPS
from procab.learn.selection import BETWEEN_LEGS, RejectionReason
from procab.matching import Unmatched
from procab.matching.link_paths import BROKEN_PATH_REASON
from procab.model import TimedPasses
from procab.report.account import MEANINGS
from procab.traces import DropReason

pytestmark = pytest.mark.filterwarnings("ignore::procab.ProcabWarning")
ROUTE = along((0, 0), (800, 0), (800, 400))


@pytest.fixture
def on_land(monkeypatch):
    """Move the sketches from the open Atlantic, where simulated towns are, to Spain."""
    monkeypatch.setattr(sketch, "PLANE", Proj(proj="aeqd", lat_0=40, lon_0=-4, ellps="WGS84"))


def counts_of(page, table):
    rows = page.select(f"#{table} tbody tr")
    return {next(row.th.stripped_strings): int(row.td["data-value"]) for row in rows}


def shared_part(model, folder):
    model.save(folder / "model")
    (folder / "model.private").unlink()
    return procab.load(folder / "model")


def test_every_row_of_the_logs_is_accounted_for(tmp_path):
    routes = [ROUTE, along((0, 0), (200, 0)), along((0, 0), (0, 800))]
    logs = [log(drive, vehicle="a", trip=str(number)) for number, drive in enumerate(routes)]
    rows = pd.concat([*logs, logs[0].head(4), logs[2].head(2).assign(lat=np.nan)])
    rows.to_csv(tmp_path / "log.csv", index=False)
    ledger = procab.Ledger(fixes=procab.Tally(read=1000))
    model = procab.fit(tmp_path / "log.csv", write_map(tmp_path, grid(5, 5)), ledger=ledger)
    page, _ = report_of(shared_part(model, tmp_path), tmp_path)
    assert counts_of(page, "training-trips") == {
        "Read": 3,
        "Used": 2,
        "Left out": 1,
        "too short": 1,
    }
    assert counts_of(page, "training-fixes") == {
        "Read": len(rows),
        "Used": 22,
        "Left out": 9,
        "repeated": 4,
        "in trips too short": 3,
        "no position": 2,
    }


def test_every_reason_is_explained():
    whole = [*RejectionReason, HELD_OUT_TRIPS, KNOWN_TRIPS]
    unmatched = [reason.label for reason in Unmatched]
    in_trips = [f"in trips {reason}" for reason in whole]
    assert {*whole, DropReason.REPEATED, BROKEN_PATH_REASON} <= MEANINGS["trips"].keys()
    assert {*DropReason, *unmatched, *in_trips, BETWEEN_LEGS} <= MEANINGS["fixes"].keys()


def test_the_account_says_where_it_begins(released_models, tmp_path):
    town = write_map(tmp_path, grid(5, 5))
    page, _ = report_of(procab.fit(procab.match(log(ROUTE), town), town), tmp_path)
    assert "1 came as trip records" in words_of(page)
    page, _ = report_of(procab.load(released_models / "simulated-format-3.procab"), tmp_path)
    assert "these counts begin after cleaning" in words_of(page)
    assert "Its period is not given" in words_of(page)


def test_paths_of_links_have_no_fixes_and_no_speeds(tmp_path):
    model = procab.fit(random_paths(30), link_grid(), offsets=False, features="length,turns")
    page, data = report_of(model, tmp_path, random_paths(5, seed=1), min_vehicles=1)
    assert [table["id"] for table in page.select("#data table")] == [
        "training-trips",
        "held-out-trips",
    ]
    assert [layer["name"] for layer in data["figures"]["layers"]] == ["Traffic", "Learned cost"]
    assert "could not be scored" not in words_of(page)


def test_the_period_and_the_area_are_those_that_pass_the_rule(tmp_path):
    trips = [(name, day, ROUTE) for name in "abc" for day in (1, 3)]
    trips += [("a", -20, ROUTE), ("b", 40, along((800, 400), (800, 1600)))]
    logs = [
        log(route, seconds=86_400 * day + 10 * np.arange(13), vehicle=name, trip=str(day))
        for name, day, route in trips
    ]
    model = procab.fit(logs, write_map(tmp_path, grid(5, 9)))

    def coverage(model, **options):
        return words_of(report_of(model, tmp_path, **options)[0].select_one("#coverage"))

    assert "7 May 2024 to 9 May 2024" in coverage(model)
    assert "1.2 of the map's 15.2 km of road, within 0.8 by 0.4 km" in coverage(model)
    assert coverage(shared_part(model, tmp_path)) == coverage(model)
    assert "16 April 2024 to 15 June 2024" in coverage(model, min_vehicles=1)
    assert "2024" not in coverage(model, min_vehicles=4)


def test_no_layer_depends_on_a_potential(model, tmp_path):
    fitted = model.fitted
    turns = fitted.network.turns
    potential = np.random.default_rng(0).normal(0, 3, turns.size)
    moved = replace(fitted, cost=fitted.cost + potential[turns.target] - potential[turns.source])
    page, data = report_of(model, tmp_path)
    cost = layer_of(data, "Learned cost")
    moved_cost = layer_of(report_of(procab.Model(moved), tmp_path)[1], "Learned cost")
    # The potential changes only the scale, through the costs at the trips' ends.
    ratio = (moved_cost / cost)["any time"]
    assert ratio.max() / ratio.min() < 1.05
    assert "none is driven clearly more or less" in words_of(page)
    assert "OpenStreetMap" not in page.main.get_text()


def test_a_speed_needs_timed_passes_and_is_possible(model, tmp_path):
    fitted = model.fitted
    speed = layer_of(report_of(model, tmp_path)[1], "Speed")["any time"]
    assert 0 < speed.isna().mean() < 0.5
    older = replace(fitted, passes=TimedPasses(), travel_times=fitted.travel_times / 3)
    speed = layer_of(report_of(procab.Model(older), tmp_path)[1], "Speed")["any time"]
    assert speed.xs("residential", level=1).max() <= 80


def test_a_planted_street_is_listed_and_drawn(tmp_path):
    model = fit_town(tmp_path, 0, {"Cherry Street": -6}, blocks=10, trips=200)
    page, data = report_of(model, tmp_path)
    assert [button["data-street"] for button in page.select("[data-list] button")] == [
        "Cherry Street"
    ]
    change = layer_of(data, "Sought and avoided")["any time"].groupby(level=0).max()
    assert change[change > 0].index.tolist() == ["Cherry Street"]


def test_accuracy_opens_with_the_gain_over_the_fastest_route(model, sample, tmp_path):
    logs = pd.read_csv(sample / "test.csv").head(300)
    routes = model.evaluate(logs, tasks="routes")["routes"]
    ours, fastest = (routes["methods"][name]["distance_matched"] for name in ("procab", "fastest"))
    lead = words_of(report_of(model, tmp_path, logs)[0].select_one("#accuracy h2 + p"))
    assert lead.startswith(f"On {routes['trips']} trips that the model has not seen")
    assert f"{round(100 * ours, 1) - round(100 * fastest, 1):.1f} points better" in lead


def test_a_repair_has_its_evidence_its_ways_and_its_place(on_land, tmp_path):
    drawn = drawn_map()
    page, data = report_of(fit_with(drawn, fleet_repairs(drawn), fleet_logs()), tmp_path)
    repairs = {error["change"]: error for error in data["errors"]}
    assert repairs["turn allowed"]["ways"] == ["2", "9"]
    added = repairs["road added"]
    assert added["ways"] == ["2", "3"]
    assert added["evidence"].startswith("At least 10 trips of 5 vehicles followed a line of 400 m")
    assert (added["lat"], added["lon"]) == pytest.approx(latlon(600, 600), abs=1e-5)
    assert added["url"].endswith(f"/{added['lat']:.6f}/{added['lon']:.6f}")
    assert data["osm_ways"]
    assert "© OpenStreetMap contributors" in page.main.get_text()


def test_repaired_roads_count_as_driven_and_a_repair_is_no_preference(tmp_path):
    drawn = drawn_map()
    model = fit_with(drawn, fleet_repairs(drawn), fleet_logs())
    km_driven = model.explain()["roads"][0]["km_driven"]
    page, _ = report_of(model, tmp_path)
    assert page.select(".bars tbody tr")[0].select("td")[-1].string == f"{km_driven:.0f}"
    for each in (model, shared_part(model, tmp_path)):
        assert "road added" not in words_of(report_of(each, tmp_path)[0].select_one("#preferences"))


def test_the_direction_of_an_added_road_is_no_error_of_the_map(tmp_path):
    drawn = drawn_map()
    backwards = drives(FLEET_ROUTES[-1][::-1], FLEET)
    model = fit_with(drawn, fleet_repairs(drawn), fleet_logs() + backwards)
    assert len(model.fitted.training.map_errors.closed_segment)
    assert {error["kind"] for error in report_of(model, tmp_path)[1]["errors"]} == {"repaired"}


def test_an_error_names_all_its_ways(on_land, tmp_path):
    ways = [
        way((0, -200), (0, -400), name="Back Street", oneway="-1"),
        way((0, -400), (0, -600), name="Back Street", oneway="-1"),
        way((0, 0), (0, -200), name="Approach"),
        way((0, -600), (0, -1200), name="South Road"),
        *grid(5, 3),
    ]
    route = along((700, 0), (0, 0), (0, -1100), step=60)
    logs = [log(route, every=6, vehicle=name) for name in "abc"]
    model = procab.fit(logs, write_map(tmp_path, ways), keep_map=True)
    (error,) = report_of(model, tmp_path)[1]["errors"]
    assert (error["kind"], error["ways"]) == ("wrong way", ["1", "2"])
    assert "400 m" in error["evidence"]
    assert error["lat"] == pytest.approx(latlon(0, -400)[0], abs=1e-3)
    assert error["url"].startswith("https://www.openstreetmap.org/")
