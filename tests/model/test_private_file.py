"""The private file completes its own model file and no other, and a failed save loses neither."""

import contextlib
import os
import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import procab
from procab import AssumptionWarning, DroppedDataWarning, InputError, OutputError
from procab.model.schema import MODEL

pytestmark = pytest.mark.filterwarnings("error::procab.ProcabWarning")


@pytest.fixture
def saved(flawed, tmp_path):
    flawed.save(tmp_path / "town")
    return tmp_path / "town"


@pytest.fixture
def other(flawed):
    training = replace(flawed.fitted.training, vehicles=("x", "y", "z"), evaluations=1)
    return procab.Model(replace(flawed.fitted, training=training))


def private_of(path):
    return Path(f"{path}.private")


def is_same(model, other):
    entries, others = (MODEL.dump(one.fitted, "") for one in (model, other))
    try:
        np.testing.assert_equal(entries, others)
    except AssertionError:
        return False
    return True


def test_the_pair_is_the_fitted_model_and_gives_the_same_bytes(flawed, saved, tmp_path):
    loaded = procab.load(saved)
    assert is_same(loaded, flawed)
    assert pickle.loads(pickle.dumps(loaded._matcher)) is not None
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    assert private_of(tmp_path / "again").read_bytes() == private_of(saved).read_bytes()


def test_the_private_file_is_never_open_to_others(flawed, saved, monkeypatch):
    modes = []
    write_bytes = Path.write_bytes

    def recording(path, content):
        if "private" in path.name:
            modes.append(path.stat().st_mode & 0o777)
        return write_bytes(path, content)

    private_of(saved).chmod(0o644)
    monkeypatch.setattr(Path, "write_bytes", recording)
    flawed.save(saved)
    assert modes == [0o600]
    assert private_of(saved).stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in saved.parent.iterdir()) == ["town", "town.private"]


def test_the_private_file_of_another_fit_is_not_mixed_in(other, saved, tmp_path):
    other.save(tmp_path / "other")
    shutil.copy(private_of(tmp_path / "other"), private_of(saved))
    with pytest.warns(AssumptionWarning, match="belongs to another fit"):
        assert procab.load(saved).fitted.training.vehicles == ()


def test_a_shared_model_is_saved_without_harm_to_a_private_file(flawed, saved, tmp_path):
    shutil.copy(saved, tmp_path / "copy")
    with pytest.warns(AssumptionWarning, match=r"no private file .*copy\.private"):
        shared = procab.load(tmp_path / "copy")
    shared.save(saved)
    shared.save(tmp_path / "new")
    assert is_same(procab.load(saved), flawed)
    assert not private_of(tmp_path / "new").exists()


@pytest.mark.parametrize("failing_step", range(3))
@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_save_that_stops_at_any_step_leaves_a_whole_pair(
    flawed, other, saved, monkeypatch, failing_step, failure
):
    steps = iter(range(3))
    rename = Path.replace

    def failing(source, target):
        if next(steps) == failing_step:
            raise failure
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises((OutputError, KeyboardInterrupt)):
            other.save(saved)
    assert is_same(procab.load(saved), other if failing_step == 2 else flawed)


def test_a_fit_that_fails_after_saving_keeps_the_old_pair(
    run, flawed, other, saved, sample, monkeypatch
):
    def failing(*arguments):
        raise OutputError("The disk is full.")

    monkeypatch.setattr(procab, "fit", lambda *arguments, **options: other)
    monkeypatch.setattr("procab.cli.commands.fit.print_convergence", failing)
    run("fit", sample / "train.csv", "--map", sample / "map.osm.pbf", "-o", saved, status=1)
    assert is_same(procab.load(saved), flawed)
    assert len(list(saved.parent.iterdir())) == 2


def test_a_damaged_or_forbidden_private_file_is_named(saved, monkeypatch):
    private = private_of(saved)
    with pytest.raises(InputError, match="is the private file of a model"):
        procab.load(private)
    private.write_bytes(private.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"town\.private is damaged.*remove it"):
        procab.load(saved)

    def forbidden(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "read_bytes", forbidden)
    with pytest.warns(AssumptionWarning, match=r"cannot be read \(Permission denied\)"):
        assert procab.load(saved).fitted.is_shared


def test_another_file_with_the_private_name_is_kept(flawed, tmp_path):
    (tmp_path / "town.private").write_text("my notes")
    with pytest.raises(OutputError, match="not the private file"):
        flawed.save(tmp_path / "town")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes"]


def test_a_link_leads_to_the_private_file_too(flawed, other, saved, tmp_path):
    link = tmp_path / "latest"
    link.symlink_to(saved)
    assert is_same(procab.load(link), flawed)
    other.save(link)
    assert is_same(procab.load(saved), other)
    assert not private_of(link).exists()


@pytest.mark.parametrize("stream", ["-", os.devnull])
def test_a_stream_gets_the_shared_model_alone(flawed, saved, capsysbinary, monkeypatch, stream):
    monkeypatch.chdir(saved.parent)
    with pytest.warns(DroppedDataWarning, match="Only the shared model"):
        flawed.save(stream)
    assert capsysbinary.readouterr().out == (saved.read_bytes() if stream == "-" else b"")
    assert not private_of(stream).exists()


@pytest.mark.parametrize("version", [1, 2])
def test_saving_an_older_model_splits_it(released_models, tmp_path, version):
    path = shutil.copy(released_models / f"simulated-format-{version}.procab", tmp_path / "town")
    old = procab.load(path)
    old.save(path)
    assert is_same(procab.load(path), old)
    private_of(path).unlink()
    with pytest.warns(AssumptionWarning, match="pooled knowledge"):
        shared = procab.load(path)
    assert shared.fitted.training.vehicles == ()
    assert shared.fitted.training.segment_counts.any() == (version == 2)
    assert shared.explain()["roads"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not name an open file.")
def test_a_redirected_model_gets_its_private_file(model, tmp_path):
    path = tmp_path / "redirected.procab"
    with path.open("w") as file, contextlib.redirect_stdout(file):
        model.save("-")
    assert procab.load(path).fitted.training.vehicles == model.fitted.training.vehicles
    assert (tmp_path / "redirected.procab.private").stat().st_mode & 0o777 == 0o600
