"""Whatever is done to a part of a model file, each command answers or gives one message.

The ordinary run draws a sample. PROCAB_THOROUGH=1 tries every change with every command.
"""

import io
import json
import os
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from repaired_town import as_table, drawn_map, fit_with, fleet_logs, fleet_repairs

import procab
from procab.cli import main
from procab.io import archive as model_archive
from procab.io.archive import HEADER
from procab.model import (
    DESTINATION_FEATURES,
    LENGTH,
    ROUTE_FEATURES,
    LogitStatistics,
    MapErrors,
)
from procab.model.file import FORMAT_NAME
from procab.model.schema import FORMAT_VERSION, MODEL
from procab.model.sharing import shared_model

THOROUGH = os.environ.get("PROCAB_THOROUGH") == "1"
COMMANDS = [
    "predict-route MODEL queries.csv --alternatives 2 --incidents incidents.csv",
    "predict-route MODEL --partial under-way.csv",
    "predict-destination MODEL under-way.csv",
    "predict-turn MODEL under-way.csv",
    "follow MODEL",
    "score MODEL under-way.csv",
    "score MODEL under-way.csv --by vehicle",
    "speeds MODEL --by hour --at 2024-05-06T08:30",
    "places MODEL",
    "flows MODEL queries.csv --close 3",
    "flows MODEL queries.csv --close 3 --legal",
    "match under-way.csv --model MODEL",
    "evaluate MODEL under-way.csv",
    "explain MODEL",
    "repairs MODEL",
    "report MODEL -o -",
]
MAP_ERRORS = MapErrors(
    np.full(20, 7), np.arange(20), np.tile([0.0, 0, 90, 0], (20, 1)), np.arange(20)
)
EXTREME_VALUES = {
    "i": [-1, 0, 10**6, 2**31, 2**63 - 1, -(2**63)],
    "f": [0, -1, 1e-300, 700, -700, 1e9, -1e9, 1e300, np.inf, np.nan],
    "b": [False, True],
    "u": [0, 255],
}
EXTREME_JSON = [
    *(None, True, 0, 1, -1, 10**9, 10**30, 1e-300, -1e9, 1e300, float("nan")),
    *("", "\x1b[2J[/]", "\ud800", [], [[]], {}, {"a": {}}),
]


def changed_arrays(array, rng):
    yield from (array[:-1], array[:0], array[::-1], np.concatenate([array, array]), array[None])
    yield from (array.T, array.ravel()[:1].sum(), array.astype("f4"), rng.permutation(array))
    for value in EXTREME_VALUES[array.dtype.kind] if array.size else ():
        yield np.full_like(array, value)
        yield np.where(rng.random(array.shape) < 0.05, value, array).astype(array.dtype)
    if array.dtype.kind == "i":
        yield from (array + 1, array // 2, np.sort(array, axis=0))


def changed_values(value):
    yield from EXTREME_JSON
    if isinstance(value, list):
        yield from (value[:-1], value * 2, value[::-1])
        yield from ([extreme] * len(value) for extreme in EXTREME_JSON)
    if isinstance(value, dict):
        yield from (dict(list(value.items())[1:]), {f"\x1b{key}": v for key, v in value.items()})
        yield from (dict.fromkeys(value, extreme) for extreme in EXTREME_JSON)


def as_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def changes(members, part, rng):
    """List damaged replacements for the members that hold this part."""
    if part.endswith("/"):
        group = {n: np.load(io.BytesIO(c)) for n, c in members.items() if n.startswith(part)}
        # Together, so that they still agree in length. An indptr has one element more.
        return [
            {name: as_npy(array[: size + ("indptr" in name)]) for name, array in group.items()}
            for size in (0, 1)
        ]
    if part in members:
        arrays = changed_arrays(np.load(io.BytesIO(members[part])), rng)
        return [{part: content} for content in (None, b"", *map(as_npy, arrays))]
    header = json.loads(members[HEADER])
    without = {name: value for name, value in header.items() if name != part}
    headers = without, *(header | {part: value} for value in changed_values(header[part]))
    return [{HEADER: json.dumps(changed).encode()} for changed in headers]


def parts_of(members):
    """List each value of the header, each array, and each folder of arrays."""
    arrays = list(members)[1:]
    folders = {name.rpartition("/")[0] + "/" for name in arrays if "/" in name}
    return [*json.loads(members[HEADER]), *arrays, *sorted(folders)]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def whole(lively, tmp_path_factory):
    """The members of a model in which no part is empty."""
    model = procab.load(lively / "town.procab").fitted
    ones = np.ones(len(model.weights))
    model = replace(
        model,
        training=replace(model.training, map_errors=MAP_ERRORS, dropped_trips={"too short": 1}),
        logit_statistics=LogitStatistics(
            np.diag(ones), 6, "vehicle", ones, {LENGTH: "is a remark"}
        ),
        rerank_weights=model.rerank_weights or {f.key: 0.1 for f in ROUTE_FEATURES},
        destination_weights=model.destination_weights or {f.key: 0.1 for f in DESTINATION_FEATURES},
    )
    path = tmp_path_factory.mktemp("whole") / "model"
    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION}
    path.write_bytes(model_archive.pack(header | MODEL.dump(model, prefix="")))
    return members_of(path)


@pytest.fixture
def fixes(lively, tmp_path, monkeypatch):
    """The fixes of one trip. The working folder holds them and the other inputs, all short."""
    monkeypatch.chdir(tmp_path)
    for name in ("queries.csv", "incidents.csv"):
        pd.read_csv(lively / name).head(2).to_csv(name, index=False)
    trips = pd.read_csv(lively / "under-way.csv").groupby("trip")
    trips.get_group("simulated-trip-2").to_csv("under-way.csv", index=False)
    return (tmp_path / "under-way.csv").read_text()


def faults_of(path, commands, fixes):
    """Yield each command that misbehaves with this model, unless loading refuses the model."""
    try:
        procab.load(path)
    except procab.ProcabError:
        return
    for command in commands:
        arguments = [str(path) if word == "MODEL" else word for word in command.split()]
        as_table = [] if command.startswith("report") else ["--format", "table"]
        result = CliRunner().invoke(main, [*arguments, *as_table], fixes)
        if not isinstance(result.exception, SystemExit | None) or "\x1b" in result.output:
            yield f"{command}: {result.exception!r}"


def faults_of_changes(whole, parts, fixes, tmp_path):
    faults = []
    for part in parts:
        rng = np.random.default_rng(zlib.crc32(part.encode()))
        every = changes(whole, part, rng)
        for number in range(len(every)) if THOROUGH else rng.choice(len(every), 2, replace=False):
            path = pack(whole | every[number], tmp_path / "model")
            commands = COMMANDS if THOROUGH else rng.choice(COMMANDS, 1)
            faults += (f"{part} #{number}: {fault}" for fault in faults_of(path, commands, fixes))
    return "\n".join(faults)


def test_no_change_to_any_part_ends_in_a_traceback(whole, fixes, tmp_path):
    assert not faults_of_changes(whole, parts_of(whole), fixes, tmp_path)


@pytest.mark.parametrize("is_shared", [False, True])
def test_no_change_to_the_repairs_ends_in_a_traceback(fixes, tmp_path, is_shared):
    drawn = drawn_map()
    model = fit_with(drawn, fleet_repairs(drawn), fleet_logs()).fitted
    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION}
    entries = MODEL.dump(shared_model(model) if is_shared else model, prefix="")
    (tmp_path / "whole").write_bytes(model_archive.pack(header | entries))
    whole = members_of(tmp_path / "whole")
    trip = as_table(fleet_logs()[-1:])
    trip.head(8).to_csv("under-way.csv", index=False)
    ends = trip.iloc[[0, -1]][["lat", "lon"]].to_numpy().reshape(1, 4)
    columns = ["from_lat", "from_lon", "to_lat", "to_lon"]
    pd.DataFrame(ends, columns=columns).to_csv("queries.csv", index=False)
    parts = [part for part in parts_of(whole) if "repair" in part or part == "is_shared"]
    assert len(parts) > 15
    assert not faults_of_changes(whole, parts, trip.to_csv(index=False), tmp_path)


def test_every_command_answers_with_the_unchanged_model(run, whole, fixes, tmp_path):
    path = pack(whole, tmp_path / "model")
    for command in COMMANDS:
        result = run(*(path if w == "MODEL" else w for w in command.split()), stdin=fixes)
        assert result.stdout or "has no repairs" in result.stderr
