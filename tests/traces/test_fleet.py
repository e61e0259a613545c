"""Segmentation gives one result however the fixes are divided into tables, parts and threads."""

import itertools
import stat
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from full_disk import disk_with_room_for

import procab
from procab import Ledger, OutputError
from procab.io import partition_on_disk
from procab.traces import fleet, segment, vehicle_parts


@pytest.fixture
def small_parts(monkeypatch, tmp_path):
    """Make the sample count as large, and return the folder for temporary files."""
    for module in fleet, vehicle_parts:
        monkeypatch.setattr(module, "MAX_FIXES_IN_MEMORY", 500)
        monkeypatch.setattr(module, "FIXES_PER_PART", 900)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("hidden", [[], ["trip"]])
def test_batches_and_threads_change_nothing(sample, monkeypatch, hidden):
    logs = pd.read_csv(sample / "train.csv").sample(frac=1, random_state=0)
    logs = logs.assign(trip=logs["time"].str[:13]).drop(columns=hidden)
    whole = procab.segment(logs, jobs=1)
    monkeypatch.setattr(segment, "BATCH_FIXES", len(logs) // 7)
    assert procab.segment(logs, jobs=3).equals(whole)
    assert whole["trip"].nunique() > 7


def test_parts_keep_the_order_of_their_rows():
    part = np.random.default_rng(0).integers(0, 12, 200_000)
    rows = pd.DataFrame({"row": np.arange(len(part))})
    cuts = [*range(0, 1200, 100), len(part)]
    tables = ((rows[start:stop], part[start:stop]) for start, stop in itertools.pairwise(cuts))
    found = [table["row"].tolist() for table in partition_on_disk(tables)]
    assert found == [np.flatnonzero(part == number).tolist() for number in range(12)]


@pytest.mark.parametrize("fault", [KeyboardInterrupt, procab.InputError])
def test_temporary_fixes_are_private_and_gone_after_a_fault(sample, small_parts, fault):
    modes = []

    def stop(stage, done, total):
        if stage == "Cutting trips":
            modes.extend(stat.S_IMODE(path.stat().st_mode) for path in small_parts.iterdir())
            raise fault("planted")

    # The traceback is kept, as it is when the command dies of a signal.
    with pytest.raises(fault, match="planted") as _raised:
        procab.segment(sample / "test.csv", ledger=Ledger(progress=stop))
    assert modes == [0o700] or sys.platform == "win32"
    assert not list(small_parts.iterdir())


def test_a_disk_that_fills_while_regrouping_is_one_message(small_parts):
    tables = [(pd.DataFrame({"row": np.arange(1000)}), np.arange(1000) % 2)]
    with disk_with_room_for(1000), pytest.raises(OutputError, match=r"need room.*large.*TMPDIR"):
        list(partition_on_disk(tables))
    assert not list(small_parts.iterdir())


def test_a_csv_log_is_segmented_without_the_libraries_for_maps(sample, tmp_path):
    command = [sys.executable, "-P", "-X", "importtime", "-m", "procab", "segment"]
    done = subprocess.run(
        [*command, sample / "test.csv"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"geopandas", "pyproj", "scipy", "shapely", "procab.model"}
