"""Reading of fixes that arrive a few at a time: as lines of CSV or JSON, or as mappings."""

import copy
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from procab._util import EARTH_RADIUS_M, AssumptionWarning, InputError, Ledger, option
from procab.io import (
    FIX_SCHEMA,
    ColumnError,
    Table,
    assign_roles,
    named_columns,
)
from procab.io.readers import table_from_documents
from procab.traces.fix_parser import (
    CONTEXT_PREFIX,
    OPTIONAL_NUMBERS,
    FixParser,
    has_position,
    may_name_vehicles,
    one_vehicle_message,
)
from procab.traces.reading import Reading
from procab.traces.stream_lines import STREAM_NAME, BadFixError, LineSplitter

FIX_NUMBER_COLUMNS = ("lat", "lon", *OPTIONAL_NUMBERS)
NO_POSITION_MESSAGE = "it has no latitude and longitude in degrees"
NOT_A_FIX_MESSAGE = "it is neither a mapping from column names to values nor a line of text"

# A fix as it was given: its values by name, a line of text, or None for anything else.
StreamInput = dict[str, Any] | str | None


class Fix(NamedTuple):
    """One fix of a stream.

    Attributes:
        vehicle: The vehicle's id; empty if the stream names none.
        trip: The trip's label; empty if there is none.
        occupied: Whether the vehicle has a passenger; None if the stream does not say.
        time: The Unix time.
        lat: The latitude.
        lon: The longitude.
        numbers: The time and then `FIX_NUMBER_COLUMNS` as packed doubles, with NaN for those that
            are missing. The fixes of a window are joined into an array many times.
        context: The remaining fields, as text.
    """

    vehicle: str
    trip: str
    occupied: bool | None
    time: float
    lat: float
    lon: float
    numbers: bytes
    context: dict[str, str]

    def metres_from(self, other: "Fix") -> float:
        """Compute the distance on a local plane, which is exact enough at short range."""
        east = math.remainder(self.lon - other.lon, 360) * math.cos(math.radians(self.lat))
        return EARTH_RADIUS_M * math.radians(math.hypot(east, self.lat - other.lat))


class FixReader:
    """Gathers the inputs of one stream into tables, which are then parsed as a file's are.

    Args:
        reading: The user's options. CSV needs a header, unless they list the columns.
        zone: The time zone of times without an offset, unless `reading` names another.
        ledger: Receives what was assumed.
    """

    def __init__(self, reading: Reading, zone: str, ledger: Ledger) -> None:
        self._parser = FixParser(reading, ledger, zone)
        self._ledger = ledger
        self._named_columns = named_columns(reading.columns)
        FIX_SCHEMA.match_roles([], self._named_columns)  # An unknown role is refused at once.
        self._lines = LineSplitter(reading.columns, ledger)
        self._has_vehicles = False
        self._has_explained = False
        # Without vehicles: the first field that may name them, and whether its value has changed.
        self._first_id: tuple[str, str] | None = None
        self._id_has_changed = False

    def __copy__(self) -> Self:
        """Return a reader whose header and warnings can change without changing this one's."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _lines=copy.copy(self._lines))
        return other

    def read(self, inputs: Sequence[StreamInput]) -> list[list[Fix | BadFixError]]:
        """List for each input its fixes, or why it has none. A header has an empty list."""
        results: list[list[Fix | BadFixError]] = [[] for _ in inputs]
        # Rows of CSV are under None, and JSON objects under their layout.
        batches: dict[tuple[str | bool, ...] | None, list[tuple[int, Any]]] = {}
        for index, given in enumerate(inputs):
            try:
                if given is None:
                    raise BadFixError(NOT_A_FIX_MESSAGE)
                for row in self._lines.split(given) if isinstance(given, str) else [given]:
                    layout = _layout(row) if isinstance(row, dict) else None
                    batches.setdefault(layout, []).append((index, row))
            except BadFixError as reason:
                results[index].append(reason)
        for batch in batches.values():
            for index, fix in self._read_batch(batch):
                results[index].append(fix)
        for fix in (fix for fixes in results for fix in fixes if isinstance(fix, Fix)):
            self._check_vehicle(fix)
        return results

    def _read_batch(self, rows: list[tuple[int, Any]]) -> Iterator[tuple[int, Fix | BadFixError]]:
        """Parse rows together where that gives what they would give one at a time."""
        if len(rows) == 1 or self._parser.times.is_settled:
            try:
                yield from self._parse(rows)
                return
            except InputError as error:
                if len(rows) == 1:
                    yield rows[0][0], self._explain(error)
                    return
        yield from self._read_batch(rows[: len(rows) // 2])
        yield from self._read_batch(rows[len(rows) // 2 :])

    def _parse(self, rows: list[tuple[int, Any]]) -> list[tuple[int, Fix | BadFixError]]:
        indices = np.array([index for index, _ in rows])
        values = [row for _, row in rows]
        if isinstance(values[0], dict):
            table = table_from_documents(
                values, indices, STREAM_NAME, FIX_SCHEMA, self._named_columns
            )
        else:
            cells = [pa.array(column, pa.string()) for column in zip(*values, strict=True)]
            table = Table(STREAM_NAME, pa.table(cells, self._lines.column_names), indices)
        table = self._parser.resolve_time_role(assign_roles(table, FIX_SCHEMA, self._named_columns))
        fixes = self._parser.parse(table)
        table.issue_warnings(self._ledger)
        checked = map(_checked, _to_rows(fixes), fixes["void"], has_position(fixes))
        return list(zip(table.row_numbers.tolist(), checked, strict=True))

    def _explain(self, error: InputError) -> BadFixError:
        """Give a line its short reason. The first such error is noted in full, with its remedy."""
        if not self._has_explained:
            self._ledger.note(re.sub(r"^The stream, \w+ \d+", STREAM_NAME, str(error)))
            self._has_explained = True
        role = error.role if isinstance(error, ColumnError) else ""
        if role in ("time", "date", "start"):
            return BadFixError(_no_time_message())
        is_position = role in ("", "lat", "lon", "geometry")
        return BadFixError(NO_POSITION_MESSAGE if is_position else f"its {role} cannot be read")

    def _check_vehicle(self, fix: Fix) -> None:
        """Warn where the fixes of several vehicles may be taken for those of one."""
        if fix.vehicle:
            self._has_vehicles = True
        elif self._has_vehicles:
            sentence = "Some fixes name no vehicle; all of them are taken for one."
            self._ledger.warn(sentence, AssumptionWarning)
        elif "vehicle" in self._named_columns:
            return
        elif not self._first_id:
            self._first_id = next((f for f in fix.context.items() if may_name_vehicles(f[0])), None)
        elif self._first_id not in fix.context.items():
            self._id_has_changed = True
        elif self._id_has_changed:
            # A value that comes back is no numbering of the fixes.
            self._ledger.warn(one_vehicle_message(self._first_id[0]), AssumptionWarning)


def _layout(row: dict[str, Any]) -> tuple[str | bool, ...]:
    """List the keys, and which hold text. Unix times among dates would not be read in one table."""
    return *row, *[isinstance(value, str) for value in row.values()]


def _to_rows(fixes: dict[str, Any]) -> Iterator[Fix]:
    """Turn the columns from `FixParser` into a `Fix` for each row."""
    count = len(fixes["void"])

    def column(name: str, default: object) -> list[Any]:
        return np.asarray(fixes[name]).tolist() if name in fixes else [default] * count

    labels = column("vehicle", ""), column("trip", ""), column("occupied", None)
    numbers = np.empty((count, 1 + len(FIX_NUMBER_COLUMNS)))
    for index, name in enumerate(("time", *FIX_NUMBER_COLUMNS)):
        numbers[:, index] = fixes.get(name, np.nan)
    packed = numbers.view(f"V{numbers.itemsize * numbers.shape[1]}").ravel().tolist()
    contexts: list[dict[str, str]] = [{} for _ in range(count)]
    for name in fixes:
        if name.startswith(CONTEXT_PREFIX):
            key = name.removeprefix(CONTEXT_PREFIX)
            for context, value in zip(contexts, column(name, ""), strict=True):
                context[key] = value
    rows = zip(*labels, *numbers[:, :3].T.tolist(), packed, contexts, strict=True)
    return map(Fix._make, rows)


def _checked(fix: Fix, is_void: bool, is_located: bool) -> Fix | BadFixError:
    if is_void:
        return BadFixError("the receiver had no fix", fix.vehicle)
    if not is_located:
        return BadFixError(NO_POSITION_MESSAGE, fix.vehicle)
    return BadFixError(_no_time_message(), fix.vehicle) if math.isnan(fix.time) else fix


def _no_time_message() -> str:
    return f"it has no time that can be read; see {option('time_format')}"
