"""Every released format opens and answers as it did, and the schema is complete and stable."""

import dataclasses
import json
import zipfile

import pandas as pd
import pytest

import procab
from procab.model import DESTINATION_FEATURES, ROUTE_FEATURES, road_features
from procab.model.schema import DRAWN_NETWORK, FORMAT_VERSION, MODEL
from procab.model.stored import Record

# These were recorded with procab 0.2.0. The files of later formats hold the model of format 2.
ANSWERS = {
    1: {
        "roads": ["Birch Street", "Bittern Lane", "Beech Avenue", "Dove Lane"],
        "probability": 0.386672,
        "duration_s": 97.5,
        "destination": [35.9991346, -39.9981357],
        "places": [0.543982, 0.429912, 0.0117411, 0.0049364, 0.00322144],
        "eta_s": 40.3,
        "soft_left": 7.8962261249406716,
        "turn_seconds": [9.2, 27.2, 6.9, 5.7, 7.5, 42.2, -8.8],
    },
    2: {
        "roads": ["Cherry Street", "Curlew Avenue", "Aspen Street", "Egret Lane"],
        "probability": 0.667493,
        "duration_s": 172.9,
        "destination": [35.9992451, -40.0000516],
        "places": [0.800538, 0.178593, 0.0163798, 0.00224755, 0.000681294],
        "eta_s": 70.6,
        "soft_left": 2.2235135316798313,
        "turn_seconds": [0.6, 15.8, 17.4, 6.5, 17.4, 52.8],
    },
}
ANSWERS[4] = ANSWERS[3] = ANSWERS[2]
ROUTE = (36.003, -40.003), (35.997, -39.997)
UNDER_WAY = pd.DataFrame(
    {
        "lat": [36.003, 36.003, 36.002, 36.001],
        "lon": [-40.003, -40.002, -40.0015, -40.0015],
        "time": [1714995000, 1714995012, 1714995030, 1714995045],
        "vehicle": "simulated-01",
        "trip": "a",
    }
)


def answers_of(model):
    route = model.predict_route(*ROUTE, time="2024-05-06 08:30", vehicle="simulated-01").iloc[0]
    trip = model.predict_destination(UNDER_WAY).iloc[0]
    return {
        "roads": route.roads,
        "probability": route.probability,
        "duration_s": route.duration_s,
        "destination": [trip.geometry.y, trip.geometry.x],
        "places": [place["probability"] for place in trip.places],
        "eta_s": trip.eta_s,
        "soft_left": model.weights["left"],
        "turn_seconds": [turn["seconds"] for turn in model.explain()["turns"]],
    }


def keys_in(path):
    with zipfile.ZipFile(path) as archive:
        return {*json.loads(archive.read("model.json")), *archive.namelist()}


def with_header(original, path, change):
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(path, "w") as new:
        header = json.loads(old.read("model.json"))
        change(header)
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "model.json" else old.read(name))
    return path


@pytest.fixture
def latest(released_models):
    return released_models / f"simulated-format-{FORMAT_VERSION}.procab"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_file_answers_as_it_did_and_again_after_saving(
    released_models, tmp_path, version
):
    model = procab.load(released_models / f"simulated-format-{version}.procab")
    model.save(tmp_path / "saved")
    found = answers_of(model)
    for name, expected in ANSWERS[version].items():
        if name == "roads":
            assert found[name] == expected
            continue
        tolerance = {"abs": 1e-6} if name == "destination" else {"rel": 1e-4}
        assert found[name] == pytest.approx(expected, **tolerance), name
    assert answers_of(procab.load(tmp_path / "saved")) == found


def test_a_new_fit_writes_the_keys_of_the_released_format(model_file, latest):
    assert keys_in(model_file) == keys_in(latest)


def test_the_schema_covers_every_field():
    records = [MODEL]
    for record in records:
        # A repaired network is stored as its drawn map and its repairs.
        rebuilt = {"repaired_from", "repaired_by"} if record is DRAWN_NETWORK else set()
        # A scenario is not stored.
        rebuilt |= {"scenario_segment_cost"} if record is MODEL else set()
        assert {*record.fields, *rebuilt} == {each.name for each in dataclasses.fields(record.cls)}
        parts = (getattr(part, "record", part) for part in record.fields.values())
        records += [part for part in parts if isinstance(part, Record)]
    assert DRAWN_NETWORK in records
    assert len(records) > 10


def test_no_two_features_share_a_key():
    for features in (road_features.BUILT_IN_FEATURES, ROUTE_FEATURES, DESTINATION_FEATURES):
        assert len({feature.key for feature in features}) == len(features)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["routes/weights"].pop("log_length"),
        lambda header: header["destinations/weights"].update(unheard_of=1.0),
        lambda header: header["destinations/constants/pseudocounts"].clear(),
        lambda header: header["costs/features"].__setitem__(0, "class:canal"),
        lambda header: header["costs/features"].__setitem__(0, header["costs/features"][1]),
        lambda header: header["effects/incident_costs"].update(flood=1.0),
    ],
)
def test_a_missing_or_unknown_weight_is_refused_and_never_taken_for_zero(latest, tmp_path, change):
    with pytest.raises(procab.InputError, match="is damaged"):
        procab.load(with_header(latest, tmp_path / "m", change))


def test_an_unknown_road_class_is_named(latest, tmp_path):
    def add_class(header):
        header["network/roads/road_class_categories"].append("canal")

    with pytest.raises(procab.InputError, match="unknown category 'canal'"):
        procab.load(with_header(latest, tmp_path / "m", add_class))


@pytest.mark.parametrize(
    ("key", "value", "answer"),
    [
        ("routes/constants/similar_pseudocount", 50, "probability"),
        ("destinations/constants/small_cell_m", 600, "places"),
        ("arrivals/shift_s", 300, "eta_s"),
    ],
)
def test_predictions_use_the_constants_in_the_file(latest, tmp_path, key, value, answer):
    path = with_header(latest, tmp_path / "m", lambda header: header.update({key: value}))
    assert answers_of(procab.load(path))[answer] != answers_of(procab.load(latest))[answer]


@pytest.mark.parametrize(
    ("label", "key"),
    [("km x km of snow", "attribute:km of snow"), ("link km x 2: a", "link:km x 2: a")],
)
def test_a_users_column_in_format_2_keeps_its_name(released_models, tmp_path, label, key):
    def rename_last(header):
        for weights in (header["weights"], header["typical_weights"]):
            weights[label] = weights.popitem()[1]

    old = released_models / "simulated-format-2.procab"
    model = procab.load(with_header(old, tmp_path / "m", rename_last))
    assert model.fitted.features[-1].key == key
    assert list(model.weights)[-1] == label
