"""Pack a model's history into one compressed entry of its private file, and unpack it.

The entry is an archive like a model's, with its own version. Only an update opens it, so it adds
little to the time that a model takes to load.
"""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from procab._util import ArrayDict, InputError, Ints, are_indices, is_indptr
from procab.context import IncidentKind, Incidents, TripContext
from procab.core.maxent import PathCounts
from procab.io import ARCHIVE_ERRORS, MAX_MODEL_BYTES, pack, read_arrays, read_header
from procab.learn.counts import TripCounts
from procab.learn.fading import Fading
from procab.learn.options import FitOptions
from procab.learn.streaming.history import History
from procab.matching import Matches
from procab.model import (
    BOOL,
    BYTE,
    FLOAT,
    INT,
    Array,
    Columns,
    FittedModel,
    Nullable,
    PassTotals,
    Record,
    Value,
    Words,
    as_type,
)
from procab.network import Network
from procab.traces import Trips, check_routes

VERSION = 1
HEADER = "history.json"
LABELS = ("vehicle", "trip", "ended")
NUMBERS = (0, 1e15)
TEXTS = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Sample:
    """`Matches` as plain arrays. `labels` is a JSON table with a row for each trip."""

    labels: NDArray[np.uint8]
    vehicle_given: NDArray[np.bool_]
    fixes: ArrayDict
    fix_indptr: Ints
    pieces: ArrayDict
    piece_indptr: Ints
    fix_matches: ArrayDict

    @classmethod
    def of(cls, matches: Matches, context_columns: Sequence[str]) -> Self:
        """Keep the context columns that the model uses, and no others."""
        trips = matches.trips
        context = TripContext.from_trips(trips)
        labels = {
            "own": {name: trips.table[name].tolist() for name in LABELS},
            "context": {name: context.labels(name) for name in context_columns},
        }
        return cls(
            labels=np.frombuffer(json.dumps(labels).encode(), np.uint8),
            vehicle_given=trips.table["vehicle_given"].to_numpy(bool),
            fixes=dict(sorted(trips.columns.items())),
            fix_indptr=trips.indptr,
            pieces=matches.pieces,
            piece_indptr=matches.indptr,
            fix_matches=matches.fix_matches,
        )

    def to_matches(self, network: Network) -> Matches:
        """Restore the matches. Raises ValueError unless they fit together, and fit the network."""
        labels = as_type(
            dict[str, dict[str, list[str]]], json.loads(self.labels.tobytes()), "labels"
        )
        table = pd.DataFrame({name: labels["own"][name] for name in LABELS}, dtype="str")
        context = pd.DataFrame(labels["context"], table.index)
        table = table.assign(
            id=table["trip"],
            vehicle_given=self.vehicle_given,
            context=np.array(context.to_dict("records") or [{}] * len(table), object),
        )
        fix_count = len(self.fixes["time"])
        piece_count = len(self.pieces["segment"])
        by_fix = (*self.fixes.values(), *self.fix_matches.values())
        if not (
            all(column.shape == (fix_count,) for column in by_fix)
            and all(column.shape == (piece_count,) for column in self.pieces.values())
            and self.fix_indptr.shape == self.piece_indptr.shape == (len(table) + 1,)
            and is_indptr(self.fix_indptr, fix_count, min_size=1)
            and is_indptr(self.piece_indptr, piece_count)
            and are_indices(self.pieces["segment"], network.segment_count)
        ):
            raise ValueError("its sample does not fit together")
        trips = Trips(table, pd.DataFrame(self.fixes), self.fix_indptr)
        fields = trips, self.pieces, self.piece_indptr, self.fix_matches
        check_routes(*fields, has_coordinates=network.has_coordinates)
        return Matches(*fields)


def _arrays(prefix: str, **dtypes: str) -> Record:
    """Store a dict of arrays with these keys."""
    return Record(prefix, dict, **{key: Array(key, dtype) for key, dtype in dtypes.items()})


HISTORY = Record(
    "",
    History,
    options=Record(
        "options/",
        FitOptions,
        features=Nullable(Value("features", TEXTS)),
        offsets=Value("offsets", bool),
        fixed=Value("fixed", dict[str, float]),
        link_size_at=Value("link_size_at", dict[str, float]),
        context_columns=Value("context_columns", TEXTS),
        attributes=Columns("attributes"),
        incidents=Record(
            "incidents/",
            Incidents,
            kind=Words("kind", tuple(IncidentKind)),
            start=Array("start", FLOAT),
            end=Array("end", FLOAT),
            segment=Array("segment", INT),
            share=Array("share", FLOAT, NUMBERS),
            offset=Array("offset_m", FLOAT),
            indptr=Array("indptr", INT),
        ),
        keep_map=Value("keep_map", bool),
        sample_fixes=Nullable(Value("sample_fixes", int, (1, 1e15))),
    ),
    fading=Record(
        "fading/",
        Fading,
        half_life_days=Value("half_life_days", float, NUMBERS),
        present=Value("present", float, NUMBERS),
    ),
    counts=Record(
        "counts/",
        TripCounts,
        paths=Record(
            "paths/",
            PathCounts,
            arcs=Array("turns", FLOAT, NUMBERS),
            origins=Array("origins", INT),
            destinations=Array("destinations", INT),
            pairs=Array("pairs", FLOAT, NUMBERS),
        ),
        passes=Record(
            "passes/",
            PassTotals,
            segment=Array("segment", INT),
            period=Array("period", INT),
            hour=Array("hour", INT),
            passes=Array("passes", FLOAT, NUMBERS),
            seconds=Array("seconds", FLOAT, NUMBERS),
        ),
        trips=Value("trips", int, NUMBERS),
    ),
    untuned_fixes=Value("untuned_fixes", int, NUMBERS),
)
SAMPLE = Record(
    "sample/",
    _Sample,
    labels=Array("labels", BYTE),
    vehicle_given=Array("vehicle_given", BOOL),
    fixes=Columns("fixes"),
    fix_indptr=Array("fix_indptr", INT),
    pieces=_arrays(
        "pieces/",
        segment=INT,
        start=FLOAT,
        end=FLOAT,
        entered=FLOAT,
        starts_run=BOOL,
        inferred=BOOL,
        confidence=FLOAT,
    ),
    piece_indptr=Array("piece_indptr", INT),
    fix_matches=_arrays("fix_matches/", piece=INT, offset=FLOAT, distance=FLOAT),
)


def pack_history(history: History) -> NDArray[np.uint8]:
    """Build `FittedModel.history`. It is empty if it would be too large to read back."""
    assert history.sample is not None
    sample = _Sample.of(history.sample, history.options.context_columns)
    entries = {"version": VERSION} | HISTORY.dump(history, "") | SAMPLE.dump(sample, "")
    if sum(getattr(value, "nbytes", 0) for value in entries.values()) > MAX_MODEL_BYTES // 2:
        return np.zeros(0, np.uint8)
    # Zstandard takes a sixth of the time that the archive's own compression would.
    content = pack(entries, HEADER, compress=False)
    return np.frombuffer(pa.compress(content, "zstd", asbytes=True), np.uint8)


def read_history(model: FittedModel) -> History:
    """Unpack a model's history.

    Raises:
        InputError: If the model has none, or a damaged one.
    """
    if model.is_shared:
        raise InputError("A model can be updated only with its private file beside it.")
    if not len(model.history):
        raise InputError(
            "This model keeps no sample of its logs, as it is from an earlier release or its "
            "sample was very large. Fit it again, to all the logs."
        )
    try:
        return _unpack(model)
    except (*ARCHIVE_ERRORS, OSError) as error:
        raise InputError(
            f"The model's private file is damaged ({str(error)[:200]}). Restore it, or fit again."
        ) from error


def _unpack(model: FittedModel) -> History:
    stream = pa.CompressedInputStream(pa.BufferReader(model.history.tobytes()), "zstd")
    content = BytesIO()
    while content.tell() <= MAX_MODEL_BYTES and (block := stream.read(2**24)):
        content.write(block)
    with zipfile.ZipFile(content) as archive:
        entries = read_header(archive, HEADER)
        if entries["version"] > VERSION:
            raise InputError("The model is from a newer procab. Upgrade procab to update it.")
        entries |= read_arrays(archive)
    history: History = HISTORY.load(entries, "")
    network = model.network
    if not (
        history.counts.is_valid(network, model.periods) and history.options.fits(network.drawn)
    ):
        raise ValueError("its history does not fit its network")
    return replace(history, sample=SAMPLE.load(entries, "").to_matches(network))
