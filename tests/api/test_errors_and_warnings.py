import pickle
import re
import warnings

import pandas as pd
import pytest
from sketch import along, grid, log, write_map

import procab


@pytest.fixture
def logs(sample):
    return pd.read_csv(sample / "test.csv")


def test_clean_input_gives_no_warning(sample):
    with warnings.catch_warnings(action="error"):
        model = procab.fit(sample / "train.csv", sample / "map.osm.pbf", holdout=0.5)
        model.predict_routes(sample / "queries.csv")
        model.predict_destination(sample / "under-way.csv")
        procab.match(sample / "test.csv", model)


def test_a_fit_survives_a_holdout_without_a_usable_trip(tmp_path):
    logs = [log(along((30, 0), (770, 0)), noise=2, seed=day, trip=str(day)) for day in range(4)]
    logs.append(log(along((220, 400), (380, 400), step=20), trip="one block"))
    logs = [
        each.assign(time=each["time"] + pd.Timedelta(days=day)) for day, each in enumerate(logs)
    ]
    with pytest.warns(procab.DroppedDataWarning, match="not evaluated. No trip is left"):
        model = procab.fit(pd.concat(logs), write_map(tmp_path, grid(5, 5)), holdout=0.2)
    assert model.held_out is None
    assert model.fitted.training.trips == 4


def test_an_assumed_time_zone_is_a_warning_at_the_callers_line(logs):
    logs["time"] = logs["time"].str[:19]
    with pytest.warns(procab.AssumptionWarning, match=r"Reading\(timezone=") as caught:
        procab.segment(logs)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        procab.segment(logs, reading=procab.Reading(timezone="UTC"))


@pytest.mark.parametrize(
    "call",
    [
        lambda logs, model: procab.fit(logs, "data/map.osm.pbf"),
        lambda logs, model: procab.match(logs, model),
        lambda logs, model: procab.match_fixes(logs, model),
        lambda logs, model: model.evaluate(logs),
        lambda logs, model: model.rules(logs, "avoid trunk"),
    ],
)
def test_a_large_share_off_the_map_is_a_warning(logs, model, sample, monkeypatch, call):
    monkeypatch.chdir(sample.parent)
    logs.loc[logs["vehicle"] < "simulated-06", "lat"] += 1
    with pytest.warns(procab.DroppedDataWarning, match="fixes were dropped") as caught:
        call(logs, model)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_share_is_that_of_one_call_when_a_ledger_is_used_again(logs, model):
    ledger = procab.Ledger()
    broken = logs.assign(lat=logs["lat"].mask(logs.index % 2 == 0))
    with pytest.warns(procab.DroppedDataWarning, match=r"1,905 no position"):
        model.predict_destination(broken, ledger=ledger)
    with warnings.catch_warnings(action="error"):
        procab.segment(logs, ledger=ledger)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (procab.InputError, lambda model, data: procab.segment(data / "absent.csv")),
        (procab.InputError, lambda model, data: procab.segment(data / "queries.csv")),
        (procab.InputError, lambda model, data: procab.load(data / "test.csv")),
        (procab.InputError, lambda model, data: procab.fit(data / "test.csv", data / "absent.pbf")),
        (procab.ArgumentError, lambda model, data: procab.Reading(timezone="Mars/Olympus")),
        (
            procab.ArgumentError,
            lambda model, data: procab.segment(data / "test.csv", profile="ski"),
        ),
        (procab.ArgumentError, lambda model, data: model.with_incidents(close=10**9)),
        (procab.ArgumentError, lambda model, data: model.rules(data / "test.csv", "avoid")),
        (procab.ArgumentError, lambda model, data: procab.simulate_town(data, blocks=2)),
        (procab.OutputError, lambda model, data: model.save(data / "absent" / "town.procab")),
        (
            procab.FitError,
            lambda model, data: procab.fit(
                data / "test.csv", data / "map.osm.pbf", features="signals"
            ),
        ),
    ],
)
def test_errors_come_in_kinds(model, sample, kind, call):
    with pytest.raises(kind) as raised:
        call(model, sample)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), procab.ProcabError)
    assert not re.search(r"\s--[a-z]", str(raised.value))


def test_a_message_names_a_keyword_in_python_and_a_flag_in_a_command(run, logs, tmp_path):
    logs.rename(columns={"time": "when seen"}).to_csv(path := tmp_path / "log.csv", index=False)
    advice = "`Reading(columns={'time': 'when seen'})`"
    assert "--columns 'time=when seen'" in run("segment", path, status=1).stderr
    with pytest.raises(procab.InputError, match=re.escape(advice)):
        procab.segment(path)
    assert len(procab.segment(path, reading=procab.Reading(columns={"time": "when seen"})))
