"""Reading of fixes that arrive a few at a time: as lines of CSV or JSON, or as mappings."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from procab._util import EARTH_RADIUS_M, AssumptionWarning, InputError, Ledger, option
from procab.io import (
    DELIMITERS,
    FIX_SCHEMA,
    MAX_TITLE_ROWS,
    CellError,
    Header,
    Table,
    assign_roles,
    find_header,
    find_roles,
    is_comment,
    named_columns,
    positional_roles,
    split_line,
)
from procab.io.readers import RowFitter, parse_json_line, split_rows, table_from_documents
from procab.traces.fix_parser import (
    CONTEXT_PREFIX,
    OPTIONAL_NUMBERS,
    FixParser,
    has_position,
    may_name_vehicles,
    one_vehicle_message,
)
from procab.traces.reading import Reading

MAX_LINE_LENGTH = 65_536
FIX_NUMBER_COLUMNS = ("lat", "lon", *OPTIONAL_NUMBERS)
STREAM_NAME = "The stream"
NOT_JSON_MESSAGE = "the line is not a JSON object with a fix"
NO_HEADER_MESSAGE = "it is neither JSON nor a header with lat, lon and time"
NO_POSITION_MESSAGE = "it has no latitude and longitude in degrees"
NOT_A_FIX_MESSAGE = "it is neither a mapping from column names to values nor a line of text"

# A fix as it was given: its values by name, a line of text, or None for anything else.
StreamInput = dict[str, Any] | str | None


class BadFixError(Exception):
    """One line cannot be used. The reason goes into that line's answer, and the stream goes on."""

    def __init__(self, reason: str, vehicle: str | None = None) -> None:
        super().__init__(reason)
        self.vehicle = vehicle


class Fix(NamedTuple):
    """One fix of a stream.

    Attributes:
        vehicle: The vehicle's id; empty if the stream names none.
        trip: The trip's label; empty if there is none.
        occupied: Whether the vehicle has a passenger; None if the stream does not say.
        numbers: The Unix time and then `FIX_NUMBER_COLUMNS`, with NaN for those that are missing.
        context: The remaining fields, as text.
    """

    vehicle: str
    trip: str
    occupied: bool | None
    numbers: tuple[float, ...]
    context: dict[str, str]

    @property
    def time(self) -> float:
        return self.numbers[0]

    @property
    def lat(self) -> float:
        return self.numbers[1]

    @property
    def lon(self) -> float:
        return self.numbers[2]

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
        self._columns = reading.columns
        # Of CSV: the lines before the first row, the header among them, and the rules for rows.
        self._head: list[str] = []
        self._header: Header | None = None
        self._fitter: RowFitter | None = None
        self._has_json = False
        self._has_vehicles = False
        self._has_explained = False
        # Without vehicles: the first field that may name them, and whether its value has changed.
        self._first_id: tuple[str, str] | None = None
        self._id_has_changed = False

    def read(self, inputs: Sequence[StreamInput]) -> list[list[Fix | BadFixError]]:
        """List for each input its fixes, or why it has none. A header has an empty list."""
        results: list[list[Fix | BadFixError]] = [[] for _ in inputs]
        # Rows of CSV are under None, and JSON objects under their keys.
        batches: dict[tuple[str, ...] | None, list[tuple[int, Any]]] = {}
        for index, given in enumerate(inputs):
            try:
                if given is None:
                    raise BadFixError(NOT_A_FIX_MESSAGE)
                for row in self._split(given) if isinstance(given, str) else [given]:
                    keys = tuple(row) if isinstance(row, dict) else None
                    batches.setdefault(keys, []).append((index, row))
            except BadFixError as reason:
                results[index].append(reason)
        for batch in batches.values():
            for index, fix in self._read_batch(batch):
                results[index].append(fix)
        for fix in (fix for fixes in results for fix in fixes if isinstance(fix, Fix)):
            self._check_vehicle(fix)
        return results

    def _split(self, line: str) -> Sequence[Sequence[str] | dict[str, Any]]:
        """Split a line into its JSON fields or its rows of cells. A header has no rows."""
        if len(line) > MAX_LINE_LENGTH:
            raise BadFixError(f"the line is longer than {MAX_LINE_LENGTH:,} characters")
        if "\0" in line.strip("\0"):
            raise BadFixError("the line holds NUL bytes; send UTF-8, or a byte order mark first")
        line = re.sub("[\r\n]", " ", line).strip("\ufeff\0 ")
        if not line.strip(DELIMITERS):
            return []
        is_csv = self._header or positional_roles(self._columns)
        if line.startswith(("{", "[")) or (line.endswith("}") and not is_csv):
            self._has_json = True
            if (fields := parse_json_line(line)) is None:
                raise BadFixError(NOT_JSON_MESSAGE)
            return [fields]
        if self._fitter is None:
            self._take_header(line)
        return self._split_csv(line)

    def _split_csv(self, line: str) -> Sequence[Sequence[str]]:
        """Fit a line to the header by the rules of a file. One line may hold several fixes."""
        if self._fitter is None or self._header is None:
            return []
        cells = split_line(line, self._header.delimiter)
        width = len(self._header.names)
        if cells in self._header.rows or not any(cells) or is_comment(cells, width):
            return []
        if len(cells) == width:
            self._fitter.has_closing_delimiter = False
            return [cells]
        misfit = BadFixError(f"the line does not have the {width} cells of the header")
        lists, lines, open_quote = split_rows(f"{line}\n".encode(errors="replace"), self._fitter, 0)
        try:
            table = self._fitter.fit(lists, lines[:-1])
        except InputError as error:
            raise misfit from error
        needed = max(self._fitter.roles.get(role, 0) for role in ("lat", "lon", "time"))
        if open_quote or len(cells) <= needed:
            raise misfit
        table.issue_warnings(self._ledger)
        return list(zip(*(column.to_pylist() for column in table.cells.columns), strict=True))

    def _take_header(self, line: str) -> None:
        """Seek the CSV header in the lines so far, as in a file, until this one is below it."""
        if self._has_json and not positional_roles(self._columns):
            raise BadFixError(NOT_JSON_MESSAGE)
        self._head = [*self._head[-MAX_TITLE_ROWS:], line]
        given = self._named_columns
        roles: dict[str, str] = {}
        try:
            header = find_header(self._head, STREAM_NAME, FIX_SCHEMA, self._columns)
            roles = FIX_SCHEMA.match_roles(header.names, given)
            time = "date" if "date" in roles else "time"
            has_geometry = FIX_SCHEMA.geometry_columns(header.names, given)
            schema = replace(FIX_SCHEMA, required=(time,) if has_geometry else ("lat", "lon", time))
            named = {role: name for role, name in given.items() if role in schema.names}
            find_roles(header.names, STREAM_NAME, schema, named)
        except InputError as error:
            is_finished = not line.startswith("#") and line.count('"') % 2 == 0
            if len(self._head) >= MAX_TITLE_ROWS or ("lat" in roles and is_finished):
                raise
            # A title is passed over as in a file, but what may be a fix is owed an answer.
            if is_finished and len(re.findall(r"\d[.,]\d+", line)) > 1:
                raise BadFixError(NO_HEADER_MESSAGE) from error
            return
        self._header = header
        cells = split_line(line, header.delimiter)
        if header.end < len(self._head) and not is_comment(cells, len(header.names)):
            self._fitter = RowFitter(STREAM_NAME, header, FIX_SCHEMA, given)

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
            assert self._header is not None
            table = Table(STREAM_NAME, pa.table(cells, self._header.names), indices)
        table = self._parser.resolve_time_role(assign_roles(table, FIX_SCHEMA, self._named_columns))
        fixes = self._parser.parse(table)
        table.issue_warnings(self._ledger)

        def listed(name: str, default: object) -> list[Any]:
            values = np.asarray(fixes[name]) if name in fixes else np.full(len(table), default)
            return list(values.tolist())

        numbers = zip(
            *(listed(name, math.nan) for name in ("time", *FIX_NUMBER_COLUMNS)), strict=True
        )
        others = {
            n.removeprefix(CONTEXT_PREFIX): listed(n, "")
            for n in fixes
            if n.startswith(CONTEXT_PREFIX)
        }
        contexts = (
            {name: cells[row] for name, cells in others.items()} for row in range(len(table))
        )
        parsed = map(
            Fix,
            listed("vehicle", ""),
            listed("trip", ""),
            listed("occupied", None),
            numbers,
            contexts,
        )
        checked = map(_checked, parsed, fixes["void"], has_position(fixes))
        return list(zip(table.row_numbers.tolist(), checked, strict=True))

    def _explain(self, error: InputError) -> BadFixError:
        """Give a line its short reason. The first such error is noted in full, with its remedy."""
        if not self._has_explained:
            self._ledger.note(re.sub(r"^The stream, \w+ \d+", STREAM_NAME, str(error)))
            self._has_explained = True
        role = (
            error.role
            if isinstance(error, CellError)
            else "time"
            if "'time'" in str(error)
            else "lat"
        )
        if role in ("time", "date", "start"):
            return BadFixError(_no_time_message())
        is_position = role in ("lat", "lon", "geometry")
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


def _checked(fix: Fix, is_void: bool, is_located: bool) -> Fix | BadFixError:
    if is_void:
        return BadFixError("the receiver had no fix", fix.vehicle)
    if not is_located:
        return BadFixError(NO_POSITION_MESSAGE, fix.vehicle)
    return BadFixError(_no_time_message(), fix.vehicle) if math.isnan(fix.time) else fix


def _no_time_message() -> str:
    return f"it has no time that can be read; see {option('time_format')}"
