from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from accounts import files_without_account
from reports import layer_of, report_of
from sketch import along, grid, log, write_map

import procab
from procab import ProcabError
from procab._util import AssumptionWarning


def marked_streets(data):
    names = data["shapes"]["names"]
    of_road = data["shapes"]["name"]
    return {names[of_road[road]] for road in data["figures"]["roads"]}


def test_errors_of_the_map_are_found(flawed, tmp_path):
    _, data = report_of(flawed, tmp_path)
    bridge, street = sorted(data["errors"], key=lambda error: error["kind"])
    assert (street["kind"], street["name"], street["trips"]) == ("wrong way", "Back Street", 3)
    assert (bridge["kind"], bridge["trips"]) == ("missing road", 3)
    ((west, south, east, north),) = bridge["lines"]
    assert 200 <= east - west < 330
    assert abs(north - south) < 5


def test_stray_gaps_are_no_missing_road(flawed, tmp_path):
    def errors(**changes):
        training = replace(flawed.fitted.training, **changes)
        _, data = report_of(procab.Model(replace(flawed.fitted, training=training)), tmp_path)
        return [error["kind"] for error in data["errors"]]

    training = flawed.fitted.training
    assert errors(segment_counts=50 * training.segment_counts) == ["wrong way"]
    middles = np.tile(training.map_errors.gap_ends.reshape(-1, 2, 2).mean(axis=1), 2)
    halves = np.resize([[300, 0], [150, 260], [-150, 260]], (len(middles), 2))
    crossing = replace(training.map_errors, gap_ends=middles + np.hstack([-halves, halves]))
    assert errors(map_errors=crossing) == ["wrong way"]


def test_what_one_vehicle_alone_shows_is_left_out_unless_asked_for(flawed, tmp_path):
    page, data = report_of(flawed, tmp_path)
    assert "Far Bank" in marked_streets(data)
    assert not any(name.startswith("Own") for name in marked_streets(data))
    assert {place["name"] for place in data["destinations"]} == {"Far Bank", "South Road"}
    assert "Own" not in page.main.get_text()
    assert "car-of" not in str(page)
    assert not page.select(".warning:not(noscript *)")

    page, data = report_of(flawed, tmp_path, min_vehicles=1)
    assert {"Own Lane", "Own Drive"} <= marked_streets(data)
    assert data["destinations"][0]["name"] == "Own Drive"
    assert sorted(error["trips"] for error in data["errors"]) == [3, 3, 4, 4]
    assert "only one vehicle" in page.select_one(".warning").get_text()


def ways_home(**columns):
    """Make three logs of the same drive, each on three days."""
    drive = log(along((0, 0), (800, 0), (800, 400)), **columns)
    days = [
        drive.assign(time=drive["time"] + pd.Timedelta(days=day), trip=f"day {day}")
        for day in range(9)
    ]
    return [pd.concat(days[first : first + 3]) for first in (0, 3, 6)]


@pytest.fixture
def one_driver(tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    for number, drives in enumerate(ways_home()):
        drives.to_csv(folder / f"{number}.csv", index=False)
    return folder, write_map(tmp_path, grid(5, 5))


def test_the_files_of_one_driver_are_no_fleet(one_driver, tmp_path):
    model = procab.fit(*one_driver)
    ledger = procab.Ledger()
    with pytest.warns(AssumptionWarning, match="3 vehicles count as one"):
        page, data = report_of(model, tmp_path, ledger=ledger)
    assert data["figures"]["roads"] == data["destinations"] == []
    for text in (" ".join(ledger.notes), page.header.get_text()):
        for words in ("3 vehicles count as one", "column 'vehicle'"):
            assert words in text
    assert "min_vehicles=1" in " ".join(ledger.notes)
    assert "--min-vehicles 1" in page.header.get_text()
    assert "of 3 vehicles" not in page.header.get_text()
    assert report_of(model, tmp_path, min_vehicles=1)[1]["destinations"][0]["trips"] == 9


@pytest.mark.parametrize(
    ("vehicles", "is_shown"),
    [
        (["ann", "bob", "cyd"], True),
        (["ann", "bob", "cyd", "dee", None], True),
        (["ann", "bob"], False),
        (["ann", "bob", None, "", "NULL"], False),
        (["AB12 CDE", "ab12 cde", "7", "007"], False),
        (["ann"] * 16 + ["bob", "cyd"], False),
    ],
)
def test_a_place_needs_three_real_vehicles_and_none_dominant(tmp_path, vehicles, is_shown):
    drive = log(along((0, 0), (800, 0), (800, 400)))
    logs = [
        drive.assign(time=drive["time"] + pd.Timedelta(days=day), trip=f"day {day}")
        .assign(vehicle=vehicle)
        .dropna(axis=1)
        for day, vehicle in enumerate(vehicles)
    ]
    _, data = report_of(procab.fit(logs, write_map(tmp_path, grid(5, 5))), tmp_path)
    assert [place["trips"] for place in data["destinations"]] == [len(vehicles)] * is_shown
    assert bool(data["figures"]["roads"]) == is_shown


def test_one_drivers_period_has_no_speeds_of_its_own(tmp_path):
    route = along((0, 0), (800, 0), (800, 400))
    by_day = [log(route, vehicle=name, trip="day") for name in "abcdefgh"]
    by_night = [
        log(route, seconds=86_400 * day + 55_000 + 30 * np.arange(13), vehicle="owl", trip=str(day))
        for day in (0, 1, 2, 3, 7)
    ]
    model = procab.fit(by_day + by_night, write_map(tmp_path, grid(5, 5)))

    def night_speeds(**options):
        return layer_of(report_of(model, tmp_path, **options)[1], "Speed")["weekday night"]

    assert night_speeds(min_vehicles=1).notna().any()
    assert night_speeds().isna().all()


def test_a_shared_model_shows_the_same_places_and_says_what_it_lacks(flawed, tmp_path):
    flawed.save(tmp_path / "model")
    (tmp_path / "model.private").unlink()
    shared = procab.load(tmp_path / "model")
    _, whole = report_of(flawed, tmp_path)
    page, data = report_of(shared, tmp_path, min_vehicles=1)
    assert data["destinations"] == whole["destinations"]
    assert data["figures"]["roads"] == whole["figures"]["roads"]
    assert "lacks the map errors" in page.header.get_text()
    with pytest.raises(ProcabError, match="needs the model's private file"):
        report_of(shared, tmp_path, min_vehicles=4)


@pytest.mark.parametrize("stages", ["match", "match match", "segment", "per-fix", "segment match"])
def test_no_stage_turns_files_into_a_fleet(run, one_driver, tmp_path, stages):
    logs, town = one_driver
    ways_home(vehicle="ann")[0][::2].to_csv(logs / "named.csv", index=False)
    direct = procab.fit(logs, town)
    for number, stage in enumerate(stages.split()):
        output = tmp_path / f"{number}.{'geojsonl' if stage == 'match' else 'csv'}"
        words = {"match": ["match", "--map", town], "segment": ["segment"]}
        run(*words.get(stage, [*words["match"], "--per-fix"]), logs, "-o", output)
        logs = output
    staged = procab.fit(logs, town)
    assert staged.fitted.training.vehicles_given.tolist() == [False, False, False, True]
    if stages == "match":
        expected = files_without_account(direct, tmp_path / "direct")
        assert files_without_account(staged, tmp_path / "staged") == expected


def test_records_that_do_not_say_are_read_and_count_as_one(tmp_path):
    logs = [drives.assign(vehicle=name) for drives, name in zip(ways_home(), "abc", strict=True)]
    town = write_map(tmp_path, grid(5, 5))
    records = procab.match(logs, town)
    assert report_of(procab.fit(records, town), tmp_path)[1]["destinations"][0]["trips"] == 9
    older = procab.fit(records.drop(columns="vehicle_given"), town)
    assert older.fitted.training.vehicles == ("a", "b", "c")
    assert report_of(older, tmp_path)[1]["destinations"] == []


@pytest.mark.filterwarnings("error::procab.ProcabWarning")
def test_an_empty_map_is_explained(run, flawed, tmp_path):
    ledger = procab.Ledger()
    _, data = report_of(flawed, tmp_path, min_vehicles=4, ledger=ledger)
    assert data["figures"]["roads"] == data["destinations"] == data["errors"] == []
    assert "min_vehicles=1" in ledger.notes[0]
    flawed.save(tmp_path / "model")
    result = run("report", tmp_path / "model", "--min-vehicles", 4, "-o", tmp_path / "page.html")
    assert "--min-vehicles 1" in " ".join(result.stderr.split())


def test_held_out_trips_give_figures_but_are_not_shown(model, sample, tmp_path):
    logs = pd.read_csv(sample / "test.csv").head(300)
    page, data = report_of(model, tmp_path, logs)
    accuracy = model.evaluate(logs)["turns"]["methods"]["procab"]["accuracy"]
    assert page.select_one("#accuracy summary b").string == f"{accuracy:.1%} right"
    assert page.select_one("#accuracy img")["src"].startswith("data:image/svg")
    assert data["trips"] == []
    assert "simulated-01" not in str(page)


def test_periods_have_their_own_costs_and_drivers_stay_unnamed(lively, tmp_path):
    model = procab.load(lively / "town.procab")
    page, data = report_of(model, tmp_path)
    assert layer_of(data, "Learned cost").std(axis=1).max() > 0
    assert "weather: rain" in page.main.get_text()
    assert "vehicle" in model.fitted.effects.factors
    assert not any(vehicle in str(page) for vehicle in model.fitted.training.vehicles)


def test_a_model_of_format_1_says_what_it_lacks(released_models, tmp_path):
    model = procab.load(released_models / "simulated-format-1.procab")
    page, data = report_of(model, tmp_path)
    for words in ("which vehicle drove where", "There are no intervals", "what was dropped"):
        assert words in page.get_text()
    assert data["figures"]["roads"] == data["destinations"] == []
    _, data = report_of(model, tmp_path, min_vehicles=1)
    assert sum(place["trips"] for place in data["destinations"]) == len(
        model.fitted.trip_ends.left_map
    )


def test_names_stay_text(flawed, markup, tmp_path):
    training = replace(flawed.fitted.training, dropped_trips={markup: 1}, gains={markup: 0.0})
    model = procab.Model(replace(flawed.fitted, training=training))
    page, data = report_of(model, tmp_path, title=markup + "\x1b")
    assert page.h1.string == markup + "\N{REPLACEMENT CHARACTER}"
    assert markup in marked_streets(data)
    assert len(page("script")) == 2
    assert not page.select("[onerror]")


def test_the_same_model_gives_the_same_page(run, flawed, tmp_path):
    path = tmp_path / "flawed.procab"
    flawed.save(path)
    flawed.report(tmp_path / "page.html", title="flawed")
    assert run("report", path, "-o", "-").stdout_bytes == (tmp_path / "page.html").read_bytes()


def test_wrong_requests_are_refused(run, model, model_file, sample, tmp_path):
    page = tmp_path / "page.html"
    assert "needs TRACES" in run("report", model_file, "--trips", 3, "-o", page, status=2).stderr
    assert "one of the inputs" in run("report", model_file, "-o", model_file, status=1).stderr
    with pytest.raises(ProcabError, match="from 0 to 100"):
        model.report(page, sample / "test.csv", trips=101)
    with pytest.raises(ProcabError, match="at least 1"):
        model.report(page, min_vehicles=0)
    assert not page.exists()


def test_main_roads_are_drawn_cheaper(model, tmp_path):
    _, data = report_of(model, tmp_path)
    cost = layer_of(data, "Learned cost")["any time"].groupby(level=1).median()
    assert 0 < cost["trunk"] < cost["primary"] < cost["residential"]
