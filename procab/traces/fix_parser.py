"""The one stage that gives a log's columns their meaning, for files, DataFrames and streams."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from procab._util import (
    AssumptionWarning,
    Bools,
    Floats,
    InputError,
    Ledger,
    option,
    timezone_at,
    wrap_degrees,
)
from procab.io import (
    FILE_COLUMN,
    MISSING_VALUES,
    OWN_PREFIX,
    Column,
    Table,
    TimeParser,
    choose_time_columns,
    describe_zone,
    factorize,
    fill_in_times,
    is_filled,
    is_vehicle_name,
    named_columns,
    normalise_name,
    read_positions,
    resolve_date_column,
    stated_zone,
    to_numbers,
    to_text,
)
from procab.traces.reading import Reading

CONTEXT_PREFIX = "context:"
OPTIONAL_NUMBERS = ("accuracy", "speed", "heading", "to_lat", "to_lon")
OCCUPIED_WORDS = ("1", "true", "t", "yes", "y", "occupied", "hired")
VACANT_WORDS = ("0", "false", "f", "no", "n", "vacant", "free", *MISSING_VALUES)
NO_FIX_WORDS = ("0", "false", "no", "none", "no fix", "nofix", "no_fix", "invalid", "v", "void")
# What is left of a long number that a spreadsheet has saved, such as 1.37264E+18.
ROUNDED_ID = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d")
# A stream of JSON may have any number of sets of keys, and only this many are remembered.
MAX_LAYOUTS = 100


class FixParser:
    """Converts the batches of one file or stream to fixes, a column at a time.

    Args:
        reading: The user's options.
        ledger: Receives what was assumed.
        live_zone: For a stream, the time zone of its place. A file's is found from its fixes.
    """

    def __init__(self, reading: Reading, ledger: Ledger, live_zone: str | None = None) -> None:
        self._reading = reading
        self._ledger = ledger
        self._local_zone = live_zone
        self._roles: dict[tuple[str, ...], dict[str, str]] = {}
        self.times = TimeParser(reading.time_format, is_live=live_zone is not None)

    def resolve_time_role(self, table: Table) -> Table:
        """Decide which columns give the time. All batches with the same columns get the same."""
        key = tuple(table.column_names)
        if key in self._roles:
            return replace(table, roles=self._roles[key])
        if "time" not in named_columns(self._reading.columns) and not table.zone:
            table = choose_time_columns(table)
        table = (
            resolve_date_column(table) if "time" in table.roles else table.without_roles(["start"])
        )
        if is_filled(table.column("time")[:1]).any() and len(self._roles) < MAX_LAYOUTS:
            self._roles[key] = table.roles
        return table

    def parse(self, table: Table) -> dict[str, Any]:
        """Return those columns of the table of fixes that the log has, as NumPy or Arrow arrays.

        A number or a time that cannot be read becomes NaN.

        Raises:
            ColumnError: If a column is ambiguous, or holds something else than its role.
        """
        roles = table.roles
        reading = self._reading
        fixes: dict[str, Any] = {r: _read_ids(table, r) for r in ("vehicle", "trip") if r in roles}
        positions = read_positions(table, reading.crs, swap_axes=reading.swap_axes)
        # Seven decimals are about a centimetre.
        with np.errstate(over="ignore"):
            fixes["lat"], fixes["lon"] = (degrees.round(7) for degrees in positions)
        fixes["void"] = _is_one_of(table, "fix", NO_FIX_WORDS)
        fixes |= {role: table.numbers(role) for role in OPTIONAL_NUMBERS if role in roles}
        if "to_lat" in roles and "to_lon" in roles:
            destinations = read_positions(table, reading.crs, "to_", swap_axes=reading.swap_axes)
            fixes["to_lat"], fixes["to_lon"] = destinations
        if "occupied" in roles:
            fixes["occupied"] = _read_occupied(table)
        if "ended" in roles:
            fixes["ended"] = to_text(table.column("ended"))
        if "vehicle_given" in roles:
            fixes["vehicle_given"] = ~_is_one_of(table, "vehicle_given", ("false", "0"))
        fixes["time"] = np.full(len(table), np.nan)
        if "time" in roles:
            files = table.cells[FILE_COLUMN] if FILE_COLUMN in table.column_names else None
            logs = fixes.get("vehicle", table.column("vehicle") if files is None else files)
            get_zone = partial(self._zone, table, fixes, files)
            fixes["time"] = self.times.parse(table, get_zone, logs)
            if other := fill_in_times(table):
                fixes["time"] = np.fmax(fixes["time"], self.times.parse(other, get_zone, logs))
        # The fix status is carried along, so that the output of `segment` reads the same again.
        taken = {name for role, name in roles.items() if role != "fix"}
        others = (n for n in table.column_names if n not in taken and not n.startswith(OWN_PREFIX))
        return fixes | {CONTEXT_PREFIX + name: to_text(table.cells[name]) for name in others}

    def _zone(self, table: Table, fixes: dict[str, Any], files: Column | None) -> str:
        """Return the zone of times without an offset: as stated, or else that of the fixes."""
        names = " ".join(table.roles.get(role, "") for role in ("time", "date", "start"))
        if zone := stated_zone(names, self._reading.timezone or table.zone):
            self._ledger.note(describe_zone(zone))
            return zone
        has_fix = has_position(fixes) & ~fixes["void"]
        if self._local_zone is None and has_fix.any():
            lat, lon = fixes["lat"][has_fix], fixes["lon"][has_fix]
            file = np.zeros(len(lat), int) if files is None else np.asarray(files)[has_fix]
            starts = np.flatnonzero(np.diff(file)) + 1
            zones = set(map(_zone_at_median, np.split(lat, starts), np.split(lon, starts)))
            if len(zones) > 1:
                raise InputError("The files lie in several time zones, and must be read apart.")
            self._local_zone = zones.pop()
        zone = self._local_zone or "UTC"
        self._ledger.warn(describe_zone(zone), AssumptionWarning)
        return zone


def has_position(fixes: Any) -> Bools:
    """Flag the rows whose coordinates are in range and not (0, 0), which loggers write for none."""
    lat, lon = np.asarray(fixes["lat"]), np.asarray(fixes["lon"])
    is_valid: Bools = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    return is_valid


def may_name_vehicles(column: str) -> bool:
    """Tell whether a column without a role, such as `id` or `bus_no`, may tell vehicles apart."""
    return normalise_name(column) == "id" or is_vehicle_name(column)


def one_vehicle_message(column: str) -> str:
    return (
        f"All rows are taken for one vehicle. If {column!r} tells vehicles or trips apart, say "
        f"so with {option('columns', {'vehicle': column})} or "
        f"{option('columns', {'trip': column})}."
    )


def _zone_at_median(lat: Floats, lon: Floats) -> str:
    # Round the antimeridian, longitudes are continuous only if they run from 0 to 360.
    if np.mean(np.abs(lon) > 90) > 0.5:
        lon = lon % 360
    median = np.sort([lat, lon])[:, (len(lat) - 1) // 2]
    return timezone_at(*wrap_degrees(median))


def _read_ids(table: Table, role: str) -> Column:
    """Read ids as text. A trip such as "NULL" is none, but a vehicle may well be named "NA"."""
    codes, ids = factorize(table.column(role))
    is_rounded = np.array([bool(ROUNDED_ID.fullmatch(text)) for text in ids], bool)
    if is_rounded.any():
        problem = "is an id that a spreadsheet has rounded. Export the column as text."
        table.refuse_cells(role, is_rounded[codes], problem)
    if role == "trip":
        ids = ["" if text.lower() in MISSING_VALUES else text for text in ids]
    return pa.array(ids, pa.large_string()).take(codes)


def _is_one_of(table: Table, role: str, words: tuple[str, ...]) -> Bools:
    if role not in table.roles:
        return np.zeros(len(table), bool)
    codes, texts = factorize(table.column(role))
    flags: Bools = np.array([text.lower() in words for text in texts], bool)[codes]
    return flags


def _read_occupied(table: Table) -> Bools:
    """Read a column of booleans, of words such as "hired", or of numbers of passengers."""
    codes, texts = factorize(table.column("occupied"))
    words = np.array([text.lower() for text in texts], object)
    passengers = to_numbers(pa.array(texts, pa.string()))
    is_unknown = ~np.isin(words, OCCUPIED_WORDS + VACANT_WORDS) & np.isnan(passengers)
    remedy = f"If the column means something else, give {option('columns', {'occupied': '-'})}."
    table.refuse_cells("occupied", is_unknown[codes], f"is neither true nor false. {remedy}")
    is_occupied: Bools = (np.isin(words, OCCUPIED_WORDS) | (passengers > 0))[codes]
    return is_occupied
