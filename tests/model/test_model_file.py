import io
import json
import os
import zipfile

import numpy as np
import pytest

import procab
from procab import InputError, ProcabError
from procab.core.paths import Graph, Hierarchy, Walks
from procab.io import archive


def rewritten(model_file, path, member, change):
    with zipfile.ZipFile(model_file) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == member == "model.json":
                data = json.dumps(change(json.loads(data)))
            elif name == member:
                array = io.BytesIO()
                np.save(array, change(np.load(io.BytesIO(data))))
                data = array.getvalue()
            new.writestr(name, data)
    return path


def test_a_saved_model_is_the_same_model(model, model_file, sample, tmp_path):
    loaded = procab.load(model_file)
    assert loaded.weights == model.weights
    queries = sample / "queries.csv"
    under_way = sample / "under-way.csv"
    assert loaded.predict_routes(queries).equals(model.predict_routes(queries))
    assert loaded.predict_destination(under_way).equals(model.predict_destination(under_way))
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_a_newer_file_asks_for_an_upgrade(model_file, tmp_path):
    path = rewritten(model_file, tmp_path / "m", "model.json", lambda h: h | {"version": 99})
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        procab.load(path)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("model.json", lambda header: header | {"ends/return_probability": "soon"}),
        ("model.json", lambda header: header | {"network/roads/names": []}),
        ("model.json", lambda header: []),
        ("costs/turn_cost.npy", lambda cost: cost * 0),
        ("costs/turn_cost.npy", lambda cost: cost * np.nan),
        ("costs/turn_cost.npy", lambda cost: cost.astype(object)),
        ("elimination_rank.npy", lambda rank: rank // 2),
        ("network/turns/target.npy", lambda target: target + 1),
        ("network/state_segment.npy", lambda segments: segments - 1),
        ("network/roads/shape_indptr.npy", lambda indptr: indptr * 2),
        ("ends/last_state.npy", lambda states: states + 10**6),
    ],
)
def test_a_crafted_file_is_refused(model_file, tmp_path, member, change):
    with pytest.raises(InputError, match="is damaged"):
        procab.load(rewritten(model_file, tmp_path / "m", member, change))


def test_every_array_is_checked_for_its_length(model_file, tmp_path):
    file = zipfile.ZipFile(model_file)
    for member in set(file.namelist()) - {"model.json", "training/fix_hashes.npy"}:
        if not np.load(file.open(member)).size:
            continue
        with pytest.raises(InputError, match="is damaged"):
            procab.load(rewritten(model_file, tmp_path / "m", member, lambda array: array[:-1]))


def test_damage_is_noticed_or_harmless(model_file, tmp_path):
    whole = model_file.read_bytes()
    rng = np.random.default_rng(0)
    path = tmp_path / "m"
    offsets = [*rng.integers(len(whole), size=60), *range(60), *range(len(whole) - 150, len(whole))]
    for offset in offsets:
        path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 0x55]) + whole[offset + 1 :])
        try:
            procab.load(path).save(path)
        except ProcabError:
            continue
        assert path.read_bytes() == whole
    path.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="is damaged"):
        procab.load(path)


def test_another_file_is_no_model(sample):
    with pytest.raises(InputError, match="not a procab model"):
        procab.load(sample / "train.csv")


def test_a_failed_write_leaves_the_old_file(model, released_models, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "town.procab"
    path.write_bytes(old := (released_models / "simulated-format-2.procab").read_bytes())
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ProcabError, match="No space left"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def with_member(model_file, path, member, content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(model_file) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, *((content, method) if name == member else (old.read(name),)))
    return path


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, header)
    return content.getvalue()


@pytest.mark.parametrize(
    ("member", "content", "method", "message"),
    [
        ("model.json", b"[" * 200_000, zipfile.ZIP_DEFLATED, "nested too deeply"),
        ("model.json", b" " * 2**19, zipfile.ZIP_DEFLATED, "header is larger"),
        ("costs/turn_cost.npy", bytes(2**22), zipfile.ZIP_DEFLATED, "unpacks to more"),
        ("costs/turn_cost.npy", bytes(100), zipfile.ZIP_BZIP2, "packed in an unknown way"),
        ("costs/turn_cost.npy", npy_header((2**50,)), zipfile.ZIP_STORED, "is damaged"),
        (
            "costs/turn_cost.npy",
            npy_header((2,)).replace(b"}", b"("),
            zipfile.ZIP_STORED,
            "is damaged",
        ),
    ],
    ids=range(6),
)
def test_limits_hold(model_file, tmp_path, monkeypatch, member, content, method, message):
    monkeypatch.setattr(archive, "MAX_HEADER_BYTES", 2**18)
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 2**22)
    with pytest.raises(InputError, match=message):
        procab.load(with_member(model_file, tmp_path / "m", member, content, method))


def test_an_order_of_elimination_that_would_take_days_is_refused():
    star = Graph(3000, np.zeros(3000, np.int64), np.arange(3000))
    assert Hierarchy(star, np.arange(3000)[::-1]).shortcut_count == 2999
    with pytest.raises(ValueError, match="too many shortcuts"):
        Hierarchy(star, np.arange(3000))


def test_costs_on_the_edge_of_diverging_end_in_a_message():
    graph = Graph(3, np.array([0, 1, 1]), np.array([1, 0, 2]))
    walks = Walks(Hierarchy(graph, np.arange(3)), np.array([0, 1e-8, 30]))
    with pytest.raises(ProcabError, match="round in circles"):
        walks.draw(np.array([0]), 2, seed=0)
