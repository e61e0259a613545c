"""A repair that fails the disclosure rule serves its owner, and leaves no trace otherwise."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from repaired_town import (
    FLEET,
    RESTRICTIONS,
    WAY_ID,
    WAYS,
    added_road,
    as_table,
    drawn_map,
    drives,
    fit_with,
    fleet_logs,
    fleet_repairs,
    segment,
)
from sketch import latlon, write_map

import procab
from procab.model import DisclosureRule, allowed_repairs
from procab.model.sharing import shared_model
from procab.network import Junction, Repair, RepairKind

DRAWN = drawn_map()
TOLLS = pd.DataFrame({"way": [WAY_ID["y1"], WAY_ID["y2"]], "toll": [0.1, 1 / 3]})
# Each secret is the repair that one vehicle needs, and its route.
SECRETS = {
    "drive": (
        added_road(DRAWN, (250, 400), (250, 150)),
        [(0, 700), (0, 400), (250, 400), (250, 150)],
    ),
    "branch of a shared road": (
        added_road(DRAWN, (600, 600), (750, 600)),
        [(0, 700), (0, 400), (600, 400), (600, 600), (750, 600)],
    ),
    "short cut": (
        added_road(DRAWN, (200, 400), (200, 0)),
        [(0, 700), (0, 400), (200, 400), (200, 0), (700, 0)],
    ),
    "yard": (
        Repair(0, RepairKind.WAY_OPENED, (segment(DRAWN, (800, 0), (800, -400)),)),
        [(800, 700), (800, -350)],
    ),
}
NETWORK_KEYS = "network/", "repairs/", "elimination_rank", "costs/features", "costs/attribute"


def fit_with_secret(name):
    secret, corners = SECRETS[name]
    if name == "branch of a shared road":
        secret = replace(secret, road=replace(secret.road, start=Junction(-1, 0.5)))
    # The secret is in the middle of the list, and the others are in another order.
    *others, link = fleet_repairs(DRAWN)
    logs = fleet_logs() + drives(corners, ["loner"] * 4)
    return fit_with(DRAWN, [link, secret, *others[::-1]], logs, TOLLS)


def entries_of(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[1:]}
        return json.loads(archive.read("model.json")) | arrays


def report_data(model, path, **options):
    model.report(path, **options)
    page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    return json.loads(page.find(id="report-data").string)


@pytest.fixture(scope="module")
def plain():
    return fit_with(DRAWN, fleet_repairs(DRAWN), fleet_logs(), TOLLS)


@pytest.fixture(scope="module")
def with_drive():
    return fit_with_secret("drive")


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_road_does_not_change_the_shared_network(plain, tmp_path, secret):
    model = fit_with_secret(secret)
    assert model.repairs()["shared"].tolist() == [True] * 4 + [False]
    expected, found = entries_of(plain, tmp_path / "a"), entries_of(model, tmp_path / "b")
    assert found["training/repair_counts.npy"][:, 0].tolist() == [8] * 4
    for key, value in expected.items():
        if key.startswith(NETWORK_KEYS):
            assert np.array_equal(found[key], value), key
        elif key.endswith(".npy"):
            assert found[key].shape == value.shape, key


@pytest.mark.filterwarnings("ignore::procab.DroppedDataWarning")
def test_a_secret_road_that_fit_finds_does_not_change_the_shared_network(tmp_path):
    path = write_map(tmp_path, WAYS, restrictions=RESTRICTIONS)
    _, short_cut = SECRETS["short cut"]
    logs = fleet_logs(noise=3)
    plain = procab.fit(as_table(logs), path)
    model = procab.fit(as_table(logs + drives(short_cut, ["loner"] * 6, noise=3)), path)
    secrets = model.repairs().query("not shared")
    assert secrets[["kind", "trips", "vehicles"]].to_numpy().tolist() == [["road added", 6, 1]]
    assert "road added" in plain.repairs()["kind"].tolist()
    expected, found = entries_of(plain, tmp_path / "a"), entries_of(model, tmp_path / "b")
    for key in filter(lambda key: key.startswith(NETWORK_KEYS), expected):
        assert np.array_equal(found[key], expected[key]), key


def test_repairs_of_vehicles_without_ids_leave_the_drawn_map(tmp_path):
    logs = fleet_logs([""] * 4)
    expected = entries_of(fit_with(DRAWN, [], logs, TOLLS), tmp_path / "a")
    model = fit_with(DRAWN, fleet_repairs(DRAWN), logs, TOLLS)
    found = entries_of(model, tmp_path / "b")
    assert len(procab.load(tmp_path / "b").repairs()) == 4
    for key in filter(lambda key: key.startswith(NETWORK_KEYS), expected):
        assert np.array_equal(found[key], expected[key]), key


@pytest.mark.parametrize("secret", ["drive", "short cut"])
def test_a_plain_logit_does_not_mention_a_withheld_kind_of_repair(secret):
    repair, corners = SECRETS[secret]
    logs = fleet_logs()[:10] + drives(corners, ["loner"] * 4)
    options = {"offsets": False, "features": ["length", "turns"]}
    model = fit_with(DRAWN, [repair, fleet_repairs(DRAWN)[0]], logs, **options)
    own = model.explain()["logit"]
    shared = procab.Model(shared_model(model.fitted)).explain()["logit"]
    assert "road added" in str(own)
    assert "road added" not in str(shared)
    assert shared["coefficients"] == [
        r for r in own["coefficients"] if r["feature"] != "road added"
    ]


def test_both_files_give_the_fitted_model(with_drive, tmp_path):
    with_drive.save(tmp_path / "a")
    loaded = procab.load(tmp_path / "a")
    ends = latlon(0, 700), latlon(250, 150)
    route = loaded.predict_route(*ends, alternatives=2)
    assert route.equals(with_drive.predict_route(*ends, alternatives=2))
    assert route.loc[0, "repairs"] == [{"id": 5, "kind": "road added", "name": "off y1"}]
    assert loaded.repairs().equals(with_drive.repairs())
    assert loaded.explain() == with_drive.explain()
    loaded.save(tmp_path / "b")
    for suffix in ("", ".private"):
        assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()


def test_the_shared_file_has_the_fleets_repairs_with_their_ids(with_drive, tmp_path):
    with_drive.save(tmp_path / "a")
    (tmp_path / "a.private").unlink()
    with pytest.warns(procab.AssumptionWarning):
        shared = procab.load(tmp_path / "a")
    listed = shared.repairs()
    same = ["id", "kind", "name", "ways", "url"]
    assert listed[same].equals(with_drive.repairs()[same].head(4))
    assert listed[["trips", "vehicles"]].to_numpy().tolist() == [[8, 4]] * 4
    ends = latlon(100, 400), latlon(1100, 800)
    assert shared.predict_route(*ends).loc[0, "ways"] == [WAY_ID["y1"], -1, WAY_ID["y2"]]
    assert -1 not in shared.predict_route(*ends, legal=True).loc[0, "ways"]


def test_the_report_draws_a_secret_road_only_for_the_owner(plain, with_drive, tmp_path):
    expected = report_data(plain, tmp_path / "r.html")
    found = report_data(with_drive, tmp_path / "r.html")
    assert found["shapes"] == expected["shapes"]
    assert found["errors"] == expected["errors"]
    assert [entry["kind"] for entry in found["errors"]] == ["repaired"] * 4
    own = report_data(with_drive, tmp_path / "r.html", min_vehicles=1)
    assert len(own["errors"]) == 5
    assert len(own["shapes"]["sizes"]) == len(found["shapes"]["sizes"]) + 2
    assert report_data(with_drive, tmp_path / "r.html", min_vehicles=6)["errors"] == []


def test_only_the_directions_and_the_lengths_that_pass_are_shared():
    north = segment(DRAWN, (1200, 0), (1200, 400)), segment(DRAWN, (1200, 400), (1200, 800))
    repairs = [
        Repair(0, RepairKind.DIRECTION_OPENED, north),
        added_road(DRAWN, (600, 400), (600, 800), is_two_way=True),
        added_road(DRAWN, (200, 0), (200, -500)),
    ]
    logs = [
        *fleet_logs(FLEET)[5:10],
        *fleet_logs(FLEET)[15:],
        *drives([(900, 0), (1200, 0), (1200, 700)], ["loner"]),
        *drives([(1100, 800), (600, 800), (600, 400), (100, 400)], ["loner"]),
        *drives([(0, 700), (0, 0), (200, 0), (200, -150)], FLEET),
        *drives([(0, 700), (0, 0), (200, 0), (200, -500)], ["loner"]),
    ]
    fitted = fit_with(DRAWN, repairs, logs).fitted
    assert [len(repair.trips) for repair in fitted.network.repairs] == [6, 6, 6]
    link, direction = allowed_repairs(DisclosureRule(fitted))
    assert direction.segments == north[:1]
    assert (link.road.end, link.road.is_two_way) == (repairs[1].road.end, False)
