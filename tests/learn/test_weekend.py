"""The weekend is the one that was planted, and is used wherever a kind of day matters."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sketch import along, grid, log, write_map

import procab
from procab.context import Periods
from procab.learn import read_history
from procab.learn.selection import require_usable_legs
from procab.learn.weekend import count_supporting_vehicles, likeliest_weekend, with_weekend_support

SATURDAY_AND_SUNDAY = (5, 6)


def departures(rng, days, weekend, *, weekday_trips=20, weekend_trips=20):
    """Draw trips that leave in the morning rush on weekdays, beside measures that tell nothing."""
    is_weekend = np.isin(np.arange(days) % 7, weekend)
    counts = rng.poisson(np.where(is_weekend, weekend_trips, weekday_trips))
    date = np.repeat(np.arange(days), counts)
    hour = rng.normal(np.where(is_weekend[date], 14, 9), 3) % 24
    # Each date has weather of its own, which all its trips share.
    noise = rng.normal(size=(len(date), 12)) + rng.normal(size=(days, 12))[date]
    return date, np.hstack([hour[:, None] // 3 == np.arange(8), noise])


@pytest.mark.parametrize("weekend", [(5, 6), (4, 5), (6,), (0, 6), (4, 6), (3, 4, 5), ()])
def test_the_planted_weekend_is_found(weekend):
    for seed in range(3):
        assert likeliest_weekend(*departures(np.random.default_rng(seed), 56, weekend)) == weekend


def test_a_day_without_trips_is_the_weekend_but_a_gap_in_the_log_is_not():
    rng = np.random.default_rng(0)
    date, measures = departures(rng, 140, (0,), weekday_trips=4, weekend_trips=0)
    is_logged = (date < 40) | (date > 100)
    assert likeliest_weekend(date[is_logged], measures[is_logged]) == (0,)


@pytest.mark.parametrize("days", [1, 3, 7, 10])
def test_thin_data_keeps_saturday_and_sunday(days):
    for seed in range(3):
        trips = departures(np.random.default_rng(seed), days, (), weekday_trips=3)
        assert likeliest_weekend(*trips) == SATURDAY_AND_SUNDAY


def test_one_busy_and_odd_date_makes_no_weekend():
    date, measures = departures(np.random.default_rng(0), 42, SATURDAY_AND_SUNDAY)
    festival = np.tile(np.r_[np.arange(8) == 7, np.full(12, 2.0)], (2000, 1))
    trips = np.append(date, np.full(2000, 16)), np.vstack([measures, festival])
    assert likeliest_weekend(*trips) == SATURDAY_AND_SUNDAY


@pytest.mark.parametrize("vans", [4, 40])
@pytest.mark.parametrize("commuters", [1, 2, 3])
def test_a_weekend_rests_on_the_vehicles_that_keep_it(vans, commuters):
    date, vehicle = np.divmod(np.arange(84 * (vans + commuters)), vans + commuters)
    is_commuter = vehicle >= vans
    drives = ~(is_commuter & np.isin(date % 7, (1, 2)))
    trips = date[drives], np.column_stack([is_commuter, is_commuter])[drives].astype(float)
    assert likeliest_weekend(*trips) == (1, 2)
    assert count_supporting_vehicles(*trips, vehicle[drives]) == commuters
    assert count_supporting_vehicles(*trips, np.where(is_commuter, -1, vehicle)[drives]) == 1


def test_periods_name_an_unusual_weekend():
    def name_at(weekend, day):
        periods = Periods.with_weekend(weekend)
        assert periods.weekend == weekend
        return periods.names[periods.at_hour(24 * day + 8)]

    assert name_at((5, 6), 5) == "weekend morning rush"
    assert name_at((4, 5), 4) == "weekend (Fri, Sat) morning rush"
    assert name_at((4, 5), 6) == "weekday morning rush"
    assert name_at((), 6) == "morning rush"


@pytest.fixture(scope="module")
def commuters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commuters")
    procab.simulate_town(folder, blocks=10, vehicles=4, trips=280, commuters=True, seed=1)
    return folder


def a_day_earlier(path):
    log = pd.read_csv(path)
    return log.assign(time=pd.to_datetime(log["time"]) - pd.Timedelta(days=1))


@pytest.fixture(scope="module")
def shifted(commuters):
    return procab.fit(a_day_earlier(commuters / "train.csv"), commuters / "map.osm.pbf")


def test_shifting_the_logs_by_a_day_shifts_the_answers(commuters, shifted):
    model = procab.fit(commuters / "train.csv", commuters / "map.osm.pbf")
    assert model.explain()["weekend"] == ["Saturday", "Sunday"]
    assert shifted.explain()["weekend"] == ["Friday", "Saturday"]
    factors = model.fitted.durations.hourly_factor
    assert np.ptp(factors) > 0
    assert_allclose(shifted.fitted.durations.hourly_factor, np.roll(factors, -24))

    def answers(model, log):
        starts = procab.segment(log).query("trip != ''").groupby(["vehicle", "trip"]).head(2)
        found = model.predict_destination(starts)
        return [*found["eta_s"], *(places[0]["probability"] for places in found["places"])]

    test = commuters / "test.csv"
    assert_allclose(answers(shifted, a_day_earlier(test)), answers(model, test), rtol=1e-3)


def test_the_weekend_of_a_fleet_is_shared(shifted, tmp_path):
    shifted.save(tmp_path / "model")
    (tmp_path / "model.private").unlink()
    with pytest.warns(procab.AssumptionWarning, match="private file"):
        assert procab.load(tmp_path / "model").explain()["weekend"] == ["Friday", "Saturday"]


def test_a_kept_weekend_that_the_trips_no_longer_show_stays_private(shifted):
    fitted = shifted.fitted
    kept = replace(fitted.training, weekend_vehicles=0)
    kept = replace(fitted, training=kept, periods=Periods.with_weekend((1, 2)))
    trips = require_usable_legs(
        read_history(fitted).sample, fitted.network, fitted.walks.hierarchy, procab.Ledger()
    )
    assert fitted.training.weekend_vehicles >= 3
    assert with_weekend_support(kept, trips).training.weekend_vehicles == 0


def test_the_days_off_of_one_driver_stay_private(shifted, tmp_path):
    training = shifted.fitted.training
    one_driver = replace(training, vehicle=np.zeros_like(training.vehicle))
    procab.Model(replace(shifted.fitted, training=one_driver)).save(tmp_path / "model")
    model = procab.load(tmp_path / "model")
    assert model.explain()["weekend"] == ["Friday", "Saturday"]
    with zipfile.ZipFile(tmp_path / "model") as shared:
        assert b"Fri" not in shared.read("model.json")
    model.report(tmp_path / "own.html", min_vehicles=1)
    assert "(Fri, Sat)" in (tmp_path / "own.html").read_text()
    model.report(tmp_path / "public.html")
    assert "(Fri, Sat)" not in (tmp_path / "public.html").read_text()

    (tmp_path / "model.private").unlink()
    with pytest.warns(procab.AssumptionWarning, match="private file"):
        assert procab.load(tmp_path / "model").fitted.periods.weekend == SATURDAY_AND_SUNDAY


def test_the_days_off_of_one_driver_among_vans_stay_private(tmp_path):
    def trip(vehicle, day, hour, *corners):
        points = along(*corners)
        seconds = 86_400 * day + 3600 * hour + 10 * np.arange(len(points))
        return log(points, seconds=seconds, noise=3, seed=day, vehicle=vehicle, trip=str(day))

    logs = [
        trip(f"van {van}", day, van, (30, 200 * van), (770, 200 * van))
        for day in range(42)
        for van in range(3)
    ]
    logs += [trip("car", day, 8, (0, 30), (0, 770)) for day in range(42) if day % 7 not in (1, 2)]
    model = procab.fit(pd.concat(logs), write_map(tmp_path, grid(5, 5)))
    assert model.explain()["weekend"] == ["Tuesday", "Wednesday"]
    model.report(tmp_path / "report.html")
    assert "Tue, Wed" not in (tmp_path / "report.html").read_text()
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as shared:
        assert b"Tue" not in shared.read("model.json")
