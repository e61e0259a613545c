"""Reading of trip records: the output of `match`, as GeoJSON or as a DataFrame.

`procab.matching.record` writes them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from procab._util import (
    ArrayDict,
    Floats,
    InputError,
    Ints,
    Ledger,
    ProcabWarning,
    group_ids,
    group_sums,
    indptr_from_sizes,
)
from procab.io import from_iso_times
from procab.io.readers import (
    SNIFF_BYTES,
    InputFile,
    decode,
    is_json,
    json_documents,
    line_blocks,
    parse_json_line,
)
from procab.traces.fix_table import FixTable
from procab.traces.fixes import Log, fixes_from_frame
from procab.traces.reading import Reading
from procab.traces.trips import Trips

RECORD_VERSION = 1
# A negative `segment_index` is a reason why the fix is unmatched; see `matching.Unmatched`.
MIN_SEGMENT_INDEX = -3
NOT_A_RECORD = "is not a whole trip record from procab match. Match the logs again."
ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TripRecords:
    """The trip records of one file or table. Their routes hold only on the map that gave them.

    Attributes:
        name: What messages call the file or table.
        trips: The trips, with all their fixes.
        pieces: The recorded routes, with the columns of `Matches.pieces`.
        indptr: Which pieces belong to each trip.
        fix_matches: Each fix's position on its route, with the columns of `Matches.fix_matches`.
        fingerprints: The fingerprints of the maps that the trips were matched on.
    """

    name: str
    trips: Trips
    pieces: ArrayDict
    indptr: Ints
    fix_matches: ArrayDict
    fingerprints: set[str]

    def to_fixes(self) -> FixTable:
        """Return the table of fixes that the trips were made from."""
        fixes = fixes_from_frame(
            self.trips.to_fix_table(), Log(self.name, ""), Reading(), _SilentLedger()
        )
        # A record keeps the fix status of its first fix only, which cannot speak for the rest.
        return fixes.assign(void=np.zeros(len(fixes), bool))


class _SilentLedger(Ledger):
    """A ledger for reading our own output, whose warnings were given when the logs were read."""

    def warn(self, sentence: str, category: type[ProcabWarning]) -> None:
        pass


def are_trip_records(content: InputFile | pd.DataFrame) -> bool:
    """Tell the output of `match` from anything else."""
    if isinstance(content, pd.DataFrame):
        return "record_version" in content and len(content) > 0
    head = content.head
    return is_json(decode(head[:SNIFF_BYTES])) and '"map_fingerprint"' in decode(head)


def read_trip_records(content: InputFile | pd.DataFrame, name: str) -> Iterator[TripRecords]:
    """Read the output of `match`. A file with a record on each line is read a part at a time.

    Raises:
        InputError: If a record is damaged, or was written by a newer procab.
    """
    parts: Iterable[list[Record]]
    if isinstance(content, pd.DataFrame):
        parts = [_frame_records(content, name)]
    else:
        parts = (list(_parse_geojson(text, name, line)) for line, text in _texts(content))
    for records in filter(None, parts):
        try:
            part = _from_records(records, name)
            check_routes(part.trips, part.pieces, part.indptr, part.fix_matches)
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise damaged_record_error(name, str(error)) from error
        yield part


def damaged_record_error(name: str, problem: str) -> InputError:
    return InputError(f"{name} holds a damaged trip record ({problem}). Match the logs again.")


def _texts(file: InputFile) -> Iterator[tuple[int, str]]:
    """Yield the parts of a file that can be parsed alone, each with its first line's number."""
    first_line, _, others = file.head.partition(b"\n")
    if not (others and parse_json_line(decode(first_line))):
        yield 1, decode(file.read())
        return
    line = 1
    for block in line_blocks(file.blocks(), file.name):
        yield line, block.decode()
        line += block.count(b"\n")


def _frame_records(frame: pd.DataFrame, name: str) -> list[Record]:
    try:
        version = max(map(int, frame["record_version"]), default=RECORD_VERSION)
    except (TypeError, ValueError, OverflowError) as error:
        raise damaged_record_error(name, "its record_version is not a number") from error
    _refuse_newer_version(version, name)
    return cast("list[Record]", frame.to_dict("records"))


def _parse_geojson(text: str, name: str, first_line: int) -> Iterator[Record]:
    read_up_to = version = 0
    try:
        for _, end, document in json_documents(text):
            if ESCAPED_SURROGATE.search(text, read_up_to, end):
                # An unpaired one fails here, and not when results are written.
                json.dumps(document, ensure_ascii=False).encode()
            records = [feature["properties"] for feature in document.get("features", [document])]
            version = max(int(record["record_version"]) for record in records)
            if version > RECORD_VERSION:
                break
            yield from records
            read_up_to = end
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        line = first_line + text.count("\n", 0, len(text) - len(text[read_up_to:].lstrip()))
        raise InputError(f"{name}, line {line} {NOT_A_RECORD}") from e
    _refuse_newer_version(version, name)


def _refuse_newer_version(version: int, name: str) -> None:
    if version > RECORD_VERSION:
        raise InputError(f"{name} was written by a newer procab. Upgrade procab to read it.")


def _from_records(records: list[Record], name: str) -> TripRecords:
    table = pd.DataFrame(records, columns=["id", "vehicle", "trip", "ended"], dtype="str")
    # If a record does not say that its vehicle was given, that may be the name of a file.
    table["vehicle_given"] = [record.get("vehicle_given") is True for record in records]
    table["context"] = pd.Series([_without_nulls(record["context"]) for record in records])

    columns = [_without_nulls(record["fixes"]) for record in records]
    sizes = np.array([len(trip_columns["lat"]) for trip_columns in columns])
    names = dict.fromkeys(column for trip_columns in columns for column in trip_columns)
    fixes = pd.DataFrame({column: _join_column(columns, column, sizes) for column in names})
    fix_matches: ArrayDict = {
        "piece": fixes.pop("segment_index").to_numpy().astype(np.int64),
        "offset": fixes.pop("offset_m").to_numpy(),
        "distance": fixes.pop("distance_m").to_numpy(),
    }
    trips = Trips(table, fixes, indptr_from_sizes(sizes))

    indptr = indptr_from_sizes(np.array([len(record["segments"]) for record in records]))
    pieces = _read_pieces(records, indptr)
    fingerprints = {str(record.get("map_fingerprint")) for record in records}
    return TripRecords(name, trips, pieces, indptr, fix_matches, fingerprints)


def _without_nulls(fields: Any) -> Record:
    """Copy a mapping without its null values. If it is null itself, return an empty one.

    Parquet gives every row the keys of all rows, with None for those that it lacked.
    """
    if pd.isna(fields) is True:
        return {}
    return {key: value for key, value in dict(fields).items() if value is not None}


def _join_column(columns: list[Record], name: str, sizes: Ints) -> Floats:
    """Join one column of all trips' fixes, with NaN for the trips that lack it."""
    return np.concatenate(
        [
            np.array(trip_columns[name], np.float64).reshape(size)
            if name in trip_columns
            else np.full(size, np.nan)
            for trip_columns, size in zip(columns, sizes, strict=True)
        ]
    )


def _read_pieces(records: list[Record], indptr: Ints) -> ArrayDict:
    rows = [segment for record in records for segment in record["segments"]]
    run_start_rows = [
        first + number
        for first, record in zip(indptr[:-1], records, strict=True)
        for number in (0, *(gap["before_segment"] for gap in record["gaps"]))
    ]
    return {
        "segment": np.array([row["segment"] for row in rows], int),
        "start": np.array([row["start_m"] for row in rows], float),
        "end": np.array([row["end_m"] for row in rows], float),
        "inferred": np.array([row["inferred"] for row in rows], bool),
        "confidence": np.array([row["confidence"] for row in rows], float),
        "entered": from_iso_times([row["entered"] for row in rows]),
        "starts_run": np.isin(np.arange(len(rows)), run_start_rows),
    }


def check_routes(
    trips: Trips,
    pieces: ArrayDict,
    indptr: Ints,
    fix_matches: ArrayDict,
    *,
    has_coordinates: bool = True,
) -> None:
    """Raise ValueError unless every fix has valid coordinates and a valid piece of its route."""
    piece = fix_matches["piece"]
    piece_counts = np.diff(indptr)
    is_on_earth = (trips.fixes[["lon", "lat"]].abs() <= [180, 90]).all(axis=None)
    if not (
        (trips.sizes > 0).all()
        and (is_on_earth or not has_coordinates)
        and (piece >= MIN_SEGMENT_INDEX).all()
        and (piece < piece_counts[group_ids(trips.indptr)]).all()
        and ((group_sums(piece >= 0, trips.indptr) > 0) == (piece_counts > 0)).all()
        and np.isfinite(pieces["end"] - pieces["start"]).all()
    ):
        raise ValueError("its fixes and segments do not fit together")
