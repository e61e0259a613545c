"""Conversion of a log's table into the table of fixes, which has a row for every input row.

The table of fixes has these columns:

- `vehicle`, `trip` (a label, the number of a logger's track, or empty) and `cut_by` (a `CutBy`).
- `time` in Unix seconds, or NaN.
- `lat` and `lon`, and `void`, which is true where the receiver reported that it had no fix.
- `file`, a category: what messages call the file or sheet. A table may hold a part of a large
  file, or many small ones. `in_file` is true unless the row came from a DataFrame.
- `by_file`, true if no column names the vehicle, so that the file stands for it.
- `occupied`, `ended` and those of `OPTIONAL_NUMBERS`, where the log has them.
- `vehicle_given`, false if the vehicle's id was made up. A missing value counts as true.
- The log's other columns, as text, under names that begin with `CONTEXT_PREFIX`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from procab._util import (
    AssumptionWarning,
    Bools,
    DroppedDataWarning,
    Floats,
    InputError,
    Ledger,
    option,
    timezone_at,
    wrap_degrees,
)
from procab.io import (
    ELAPSED_COLUMN,
    END_COLUMN,
    FIX_SCHEMA,
    MIN_UNIX_TIME_S,
    NO_COLUMN,
    SHARE_COLUMN,
    TRACK_COLUMN,
    Source,
    Table,
    WrongColumnsError,
    as_text,
    assign_roles,
    describe_zone,
    find_time_column,
    is_vehicle_name,
    named_columns,
    normalise_name,
    read_positions,
    read_tables,
    read_times,
    refuse_swapped_axes,
    resolve_date_column,
    stated_zone,
    table_from_frame,
    time_format_remedy,
)
from procab.traces.reading import Reading

CONTEXT_PREFIX = "context:"
OPTIONAL_NUMBERS = ("accuracy", "speed", "heading", "to_lat", "to_lon")
OCCUPIED_WORDS = ("1", "true", "t", "yes", "y", "occupied", "hired")
VACANT_WORDS = ("0", "false", "f", "no", "n", "vacant", "free", "")
NO_FIX_WORDS = ("0", "false", "no", "none", "no fix", "nofix", "no_fix", "invalid", "v", "void")
# The columns that reading adds to a table of lines.
LINE_COLUMNS = [TRACK_COLUMN, ELAPSED_COLUMN, SHARE_COLUMN, END_COLUMN]
# With this many fixes to a vehicle, a `trip` that is new at every one is unlikely to be a label.
MIN_FIXES_TO_JUDGE_LABELS = 10
# What is left of a long number that a spreadsheet has saved, such as 1.37264E+18.
ROUNDED_ID_PATTERN = r"\d(?:[.,]\d{1,5})?E\+\d\d"


class CutBy(IntEnum):
    """What divides a log into trips."""

    STOPS = 0
    OCCUPIED = 1
    LABEL = 2


class _LocalZone:
    """The time zone where a file's fixes lie. It is found once, even for a file in parts."""

    def __init__(self) -> None:
        self._name: str | None = None

    def at(self, positions: pd.DataFrame) -> str:
        """Return the zone at the median of the first positions given; UTC until there are any."""
        if self._name is None and len(positions):
            lat, lon = positions.to_numpy().T
            # Round the antimeridian, longitudes are continuous only if they run from 0 to 360.
            if np.mean(np.abs(lon) > 90) > 0.5:
                lon = lon % 360
            median = np.quantile([lat, lon], 0.5, axis=1, method="lower")
            self._name = timezone_at(*wrap_degrees(median))
        return self._name or "UTC"


def fixes_from_file(
    source: Source, content: bytes, reading: Reading, ledger: Ledger
) -> list[pd.DataFrame]:
    """Read a table of fixes from each sheet or layer. Each stands for a vehicle, as a file does."""
    tables = read_tables(content, source.name, FIX_SCHEMA, reading.columns)
    if source.has_ambiguous_suffix and not any(_has_times(table) for table in tables):
        raise WrongColumnsError(f"{source.name} has no column of times.")
    vehicles = ("/".join(filter(None, [source.vehicle, table.part])) for table in tables)
    return [
        _to_fixes(table, vehicle, reading, ledger, _LocalZone()).assign(in_file=True)
        for table, vehicle in zip(tables, vehicles, strict=True)
    ]


def fixes_from_parts(
    source: Source, parts: Iterable[Table], reading: Reading, ledger: Ledger
) -> Iterator[pd.DataFrame]:
    """Read a table of fixes from each part of a large file."""
    zone = _LocalZone()
    for part in parts:
        table = assign_roles(part, FIX_SCHEMA, reading.columns)
        yield _to_fixes(table, source.vehicle, reading, ledger, zone).assign(in_file=True)


def fixes_from_frame(
    frame: pd.DataFrame, vehicle: str, reading: Reading, ledger: Ledger
) -> pd.DataFrame:
    """Read a user's DataFrame. `vehicle` is the id to use if no column names one."""
    table = table_from_frame(frame, "the table", FIX_SCHEMA, reading.columns)
    return _to_fixes(table, vehicle, reading, ledger, _LocalZone())


def has_position(fixes: pd.DataFrame) -> Bools:
    """Flag the rows whose coordinates are in range and not (0, 0), which loggers write for none."""
    lat, lon = fixes["lat"].to_numpy(), fixes["lon"].to_numpy()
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


def _has_times(table: Table) -> bool:
    return any(table.has_value(role).any() for role in ("time", "date"))


def _to_fixes(
    table: Table, vehicle: str, reading: Reading, ledger: Ledger, zone: _LocalZone
) -> pd.DataFrame:
    track = table.rows.get(TRACK_COLUMN)
    given = named_columns(reading.columns)
    table = _resolve_time_role(_drop_non_numeric_roles(table), given)
    _report_columns(table, given, ledger)
    roles = table.roles

    fixes = pd.DataFrame(index=table.rows.index)
    fixes["vehicle"] = _read_ids(table, "vehicle") if "vehicle" in roles else vehicle
    fixes["in_file"] = False
    fixes["by_file"] = "vehicle" not in roles
    if "trip" in roles:
        fixes["trip"] = _read_ids(table, "trip").where(table.has_value("trip"), "")
        fixes["cut_by"] = np.int8(CutBy.LABEL)
    else:
        fixes["trip"] = "" if track is None else track
        fixes["cut_by"] = np.int8(CutBy.OCCUPIED if "occupied" in roles else CutBy.STOPS)
    fixes["lat"], fixes["lon"] = _read_coordinates(table, reading.crs, ledger)
    fixes["void"] = _read_void(table)
    fixes["time"] = _read_fix_times(table, fixes, reading, ledger, zone)
    fixes["file"] = pd.Series(table.name, fixes.index, "category")
    return fixes.assign(**_read_optional_columns(table, reading.crs))


def _read_optional_columns(table: Table, crs: str | None) -> dict[str, Any]:
    roles = table.roles
    columns: dict[str, Any] = {r: table.numbers(r) for r in OPTIONAL_NUMBERS if r in roles}
    if crs and "to_lat" in roles and "to_lon" in roles:
        columns["to_lat"], columns["to_lon"] = read_positions(table, crs, "to_")
    if "occupied" in roles:
        columns["occupied"] = _read_occupied(table)
    if "ended" in roles:
        columns["ended"] = table.text("ended")
    if "vehicle" not in roles:
        columns["vehicle_given"] = False
    elif "vehicle_given" in roles:
        # Our own output has a column of vehicles even where their ids were made up.
        columns["vehicle_given"] = ~table.text("vehicle_given").str.lower().isin(("false", "0"))
    # The fix status is carried along, so that the output of `segment` reads the same again.
    others = table.rows.drop(columns=[name for role, name in roles.items() if role != "fix"])
    others = others.drop(columns=LINE_COLUMNS, errors="ignore")
    context = {CONTEXT_PREFIX + str(name): as_text(column) for name, column in others.items()}
    return columns | context


def _report_columns(table: Table, given: Mapping[str, str], ledger: Ledger) -> None:
    """Say which column was taken for what, and warn where several vehicles may be taken for one."""
    roles = table.roles
    if table.zone is None:
        ledger.note(f"Columns taken: {table.roles_summary}.")
    table.issue_warnings(ledger)
    if "trip" in roles and "trip" not in given and table["trip"].head(100).is_unique:
        _warn_of_running_labels(table, ledger)
    if "vehicle" in roles:
        is_blank = table.text("vehicle") == ""
        if 0 < is_blank.sum() < len(is_blank):
            problem = "names no vehicle; all such rows are taken for one."
            ledger.warn(table.cell_message("vehicle", is_blank, problem), AssumptionWarning)
    elif {"trip", "vehicle"}.isdisjoint([*roles, *given]) and (name := _find_grouping_id(table)):
        ledger.warn(one_vehicle_message(name), AssumptionWarning)


def _find_grouping_id(table: Table) -> str | None:
    """Find a column of ids that has too few distinct values to be numbering the rows."""
    rows = table.rows
    for name in rows.columns:
        if may_name_vehicles(name) and 1 < as_text(rows[name]).nunique() < len(rows) / 2:
            return name
    return None


def _warn_of_running_labels(table: Table, ledger: Ledger) -> None:
    """Warn of a column `trip` that is new at every fix, as a trip meter's distance is."""
    fixes_per_vehicle = len(table.rows) / max(table.text("vehicle").nunique(), 1)
    if fixes_per_vehicle >= MIN_FIXES_TO_JUDGE_LABELS and table.text("trip").is_unique:
        ledger.warn(
            f"Column {table.roles['trip']!r} changes with every fix, so each fix is a trip. If it "
            f"is a distance or a count, give {option('columns', {'trip': NO_COLUMN})}.",
            AssumptionWarning,
        )


def _read_ids(table: Table, role: str) -> "pd.Series[str]":
    ids = table.text(role)
    problem = "is an id that a spreadsheet has rounded. Export the column as text."
    table.refuse_cells(role, ids.str.fullmatch(ROUNDED_ID_PATTERN), problem)
    return ids


def _read_void(table: Table) -> Bools:
    """Flag the rows whose status says that there was no fix. They may repeat an old position."""
    if "fix" in table.roles:
        status = table.text("fix").str.lower()
        void = status.isin(NO_FIX_WORDS).to_numpy()
        # Outside GPX and NMEA, such a column may also number the fixes, or never be filled in.
        is_counter = status.str.isdigit().all() and (status.is_unique or status.nunique() > 10)
        if table.zone or not (is_counter or void.all()):
            return void
    return np.zeros(len(table.rows), bool)


def _drop_non_numeric_roles(table: Table) -> Table:
    """Treat an optional column that is mostly words, such as a heading of "NNE", as plain text."""
    non_numeric = [
        role
        for role in ("accuracy", "speed", "heading")
        if role in table.roles
        and 2 * np.isfinite(table.numbers(role)).sum() < table.has_value(role).sum()
    ]
    roles = {role: name for role, name in table.roles.items() if role not in non_numeric}
    return replace(table, roles=roles)


def _resolve_time_role(table: Table, given: Mapping[str, str]) -> Table:
    """Decide whether a `date` column holds half of the time, all of it, or just text.

    Raises:
        InputError: If no column has the role `time`, but one seems to hold times.
    """
    roles = dict(table.roles)
    if "time" in roles:
        return resolve_date_column(table)
    if given.get("time") == NO_COLUMN:
        return table
    if table.text("date").str.contains(r":|\d{10}").any():
        roles["time"] = roles.pop("date")
        return replace(table, roles=roles)
    if name := find_time_column(table):
        raise InputError(
            f"{table.name} has no column 'time'. If {name!r} holds the times, "
            f"say so with {option('columns', {'time': name})}; "
            f"if no column does, with {option('columns', {'time': NO_COLUMN})}."
        )
    return table


def _read_coordinates(table: Table, crs: str | None, ledger: Ledger) -> tuple[Floats, Floats]:
    """Return the latitudes and the longitudes, rounded to about a centimetre."""
    lat, lon = read_positions(table, crs)
    for role, values in (("lat", lat), ("lon", lon)):
        _check_unreadable(table, role, values, "is not a number of degrees.", ledger)
    refuse_swapped_axes(table, lat, lon)
    with np.errstate(over="ignore"):
        return lat.round(7), lon.round(7)


def _read_fix_times(
    table: Table, fixes: pd.DataFrame, reading: Reading, ledger: Ledger, zone: _LocalZone
) -> Floats:
    stated = stated_zone(table.roles.get("time", ""), reading.timezone or table.zone)
    has_fix = has_position(fixes) & ~fixes["void"].to_numpy()

    def zone_of_local_times() -> str:
        name = stated or zone.at(fixes.loc[has_fix, ["lat", "lon"]])
        if stated:
            ledger.note(describe_zone(name))
        else:
            ledger.warn(describe_zone(name), AssumptionWarning)
        return name

    seconds = np.full(len(fixes), np.nan)
    if "time" in table.roles:
        time_format = None if table.zone else reading.time_format
        seconds = read_times(table, zone_of_local_times, time_format, fixes["vehicle"])
        _check_unreadable(table, "time", seconds, f"is not a time. {time_format_remedy()}", ledger)
        seconds = _add_time_along_line(table, seconds, zone_of_local_times, time_format)
        if table.zone is None and 2 * (seconds < MIN_UNIX_TIME_S).sum() > len(seconds):
            ledger.note(
                f"The numbers in {table.roles['time']!r} are taken as the time since the log "
                "began, so the day and the hour of the trips are unknown."
            )
    return seconds


def _add_time_along_line(
    table: Table, starts: Floats, get_zone: Callable[[], str], time_format: str | None
) -> Floats:
    """Move each point of a line from the line's start to its own time. Other fixes keep theirs."""
    rows = table.rows
    if ELAPSED_COLUMN in rows:
        elapsed: Floats = rows[ELAPSED_COLUMN].to_numpy(np.float64)
    elif END_COLUMN in rows:
        ends = replace(table, roles=table.roles | {"time": END_COLUMN})
        duration = read_times(ends, get_zone, time_format, rows[TRACK_COLUMN]) - starts
        table.refuse_cells("time", duration < 0, "is after the end of its line.")
        elapsed = rows[SHARE_COLUMN].to_numpy(np.float64) * duration
    else:
        return starts
    return (starts + elapsed).round(3)


def _check_unreadable(
    table: Table, role: str, values: Floats, problem: str, ledger: Ledger
) -> None:
    """Warn of a few unreadable cells, and refuse many, which mean that the column was misread."""
    if not np.isnan(values).any():
        return
    written = table.has_value(role)
    unread = written & np.isnan(values)
    if unread.sum() > max(written.sum() / 10, 1) or (unread.any() and np.isnan(values).all()):
        raise InputError(table.cell_message(role, unread, problem))
    if unread.any():
        sentence = table.cell_message(role, unread, "cannot be read; such rows are dropped.")
        ledger.warn(sentence, DroppedDataWarning)


def _read_occupied(table: Table) -> Bools:
    """Read a column of booleans, of words such as "hired", or of numbers of passengers."""
    if pd.api.types.is_bool_dtype(table["occupied"]):
        return table["occupied"].to_numpy(bool, na_value=False)
    words = table.text("occupied").str.lower()
    passengers = table.numbers("occupied")
    is_known = words.isin(OCCUPIED_WORDS + VACANT_WORDS) | ~np.isnan(passengers)
    table.refuse_cells(
        "occupied", ~is_known & table.has_value("occupied"), "is neither true nor false."
    )
    return (words.isin(OCCUPIED_WORDS) | (passengers > 0)).to_numpy()
