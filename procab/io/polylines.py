"""Expanding tables with a whole track in each row, such as Porto's, to a row for each fix."""

from dataclasses import replace

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import AssumptionWarning, Floats, Ints, group_ids
from procab.io.cells import Column, matches, to_arrow, to_text
from procab.io.columns import UNIT_SECONDS, name_words, normalise_name, seconds_per_unit
from procab.io.files import check_table_size
from procab.io.table import OWN_PREFIX, TRACK_COLUMN, Table

# The seconds since a line's start or, beside the role `end`, the share of its duration.
ELAPSED_COLUMN = f"{OWN_PREFIX}elapsed"
# The columns in which converters from GPX, deck.gl and MF-JSON list the time of each vertex.
VERTEX_TIME_NAMES = (
    *("coordtimes", "coordinatepropertiestimes", "times", "timestamps"),
    *("datetimes", "temporalgeometrydatetimes"),
)
# What a column says of a line's times, by the words of its name, once `FILLER_WORDS` are left out.
TIMING_NAMES = {
    "start": "start started begin departure depart departed pickup",
    "end": "end ended finish finished stop arrival arrive arrived dropoff",
    "duration": "duration elapsed travel",
    "interval": "interval sampling samplinginterval sampleinterval samplingperiod step dt",
}
FILLER_WORDS = ("time", "timestamp", "datetime", "date", "ts", "at", "in", "utc", "trip", "gps")

PORTO_INTERVAL_S = 15.0
PORTO_OWN_NAMES = ("calltype", "origincall", "originstand", "missingdata")
PORTO_TAXI_PATTERN = r"^20000\d{3}$"


def explode_vertices(table: Table, indptr: Ints, time_column: str, are_polylines: bool) -> Table:
    """Repeat each row for every vertex of its line, with the vertex's time where that is known.

    Args:
        table: A table with a line in each row.
        indptr: Row `i` has the vertices `indptr[i]:indptr[i + 1]`.
        time_column: The column of the rows' times, which need not exist. A column that lists the
            times of the vertices is preferred to it.
        are_polylines: Whether the lines were JSON lists, as in the Porto data.
    """
    sizes = np.diff(indptr)
    columns = {normalise_name(name): name for name in table.column_names}
    list_column = next((columns[name] for name in VERTEX_TIME_NAMES if name in columns), None)
    roles = _find_timing_roles(table)
    roles["start"] = list_column or roles.get("start", time_column)
    if roles["start"] not in table.column_names:
        table = table.assign({roles["start"]: pa.nulls(len(table), "str")})
    table = replace(table, roles=roles)

    if list_column or table.text("start").str.startswith("[").any():
        times = {roles["start"]: _listed_times(table, sizes)}
        table = replace(table, roles={"time": roles["start"]})
    else:
        table, elapsed = _spread_times(table, indptr, are_polylines)
        times = {ELAPSED_COLUMN: pa.array(elapsed)}
    table = replace(table, cells=table.cells.select(_repeatable_columns(table, sizes)))
    table = table.assign({TRACK_COLUMN: pa.array(table.row_numbers)})
    return replace(table, geometry=None).take(group_ids(indptr)).assign(times)


def _find_timing_roles(table: Table) -> dict[str, str]:
    """Find the column of each role in `TIMING_NAMES`, where one has such a name and such values."""
    roles = {}
    for column in reversed(table.column_names):
        words = (word for word in name_words(column) if word not in (*FILLER_WORDS, *UNIT_SECONDS))
        name = "".join(words)
        role = next((role for role, names in TIMING_NAMES.items() if name in names.split()), None)
        # A start or an end may also be a place, or its number.
        pattern = r"\d:\d\d|^\d{9}" if role in ("start", "end") else r"^[\d.]"
        if role and matches(to_text(table.cells[column]), pattern).any():
            roles[role] = column
    return roles


def _spread_times(table: Table, indptr: Ints, are_polylines: bool) -> tuple[Table, Floats]:
    """Time the vertices from each line's start and its interval, end or duration.

    Returns:
        The table with the roles that give the times, and `ELAPSED_COLUMN` for each vertex.
    """
    roles = table.roles
    row = group_ids(indptr)
    sizes = np.diff(indptr)
    number = np.arange(len(row)) - indptr[row]
    share = number / np.maximum(sizes - 1, 1)[row]
    timing = {"time": ELAPSED_COLUMN, "start": roles["start"]}
    if not table.has_value("start")[sizes > 1].any():
        return replace(table, roles=timing), np.zeros(len(row))

    evenly = "The points of a line are taken to be evenly spaced in time"
    if "interval" in roles:
        elapsed = number * _read_seconds(table, "interval")[row]
        assumption = f"{evenly}, by {_describe_seconds(roles['interval'])}."
    elif are_polylines and _is_porto(table):
        # Nothing tells which fixes are lacking from a trip with MISSING_DATA.
        lacks_fixes = matches(_column_named(table, "missingdata"), "(?i)true")
        elapsed = np.where(lacks_fixes[row], np.nan, number * PORTO_INTERVAL_S)
        assumption = "The points of a polyline are taken to be 15 s apart, as in the Porto data."
    # The vertices of a GIS line mark its bends, and need not have been logged at a steady rate.
    elif are_polylines and "end" in roles:
        elapsed = share
        timing["end"] = roles["end"]
        assumption = f"{evenly}, from {roles['start']!r} to {roles['end']!r}."
    elif are_polylines and "duration" in roles:
        elapsed = share * _read_seconds(table, "duration")[row]
        assumption = f"{evenly}, over {_describe_seconds(roles['duration'])}."
    else:
        elapsed = np.where(sizes == 1, 0, np.nan)[row]
        assumption = (
            f"{table.name} gives a time for each line in {roles['start']!r}, but none for its "
            "points, so that time is not used. Add a column interval with the seconds between "
            "points, or a column times with a list of their times."
        )
    warnings = (*table.warnings, AssumptionWarning(assumption))
    return replace(table, roles=timing, warnings=warnings), elapsed


def _read_seconds(table: Table, role: str) -> Floats:
    """Read lengths of time, written as H:MM:SS or as numbers in the unit of the column's name."""
    text = table.text(role)
    clock = pd.to_timedelta(text.where(text.str.contains(r"\d:\d\d:\d\d")), errors="coerce")
    numbers = table.numbers(role) * (seconds_per_unit(table.roles[role]) or 1)
    seconds = np.where(clock.notna(), clock.dt.total_seconds(), numbers)
    table.refuse_cells(role, table.has_value(role) & ~(seconds >= 0), "is not a length of time.")
    return seconds


def _describe_seconds(column: str) -> str:
    return repr(column) if seconds_per_unit(column) else f"{column!r} in seconds"


def _is_porto(table: Table) -> bool:
    """Recognise Porto's taxi data by a column that is peculiar to it, or by its taxis' ids."""
    names = set(map(normalise_name, table.column_names))
    has_its_taxis = matches(_column_named(table, "taxiid"), PORTO_TAXI_PATTERN).all()
    return {"taxiid", "timestamp"} <= names and bool(has_its_taxis or names & {*PORTO_OWN_NAMES})


def _column_named(table: Table, normalised_name: str) -> Column:
    roles = {normalise_name(name): name for name in table.column_names}
    return to_text(replace(table, roles=roles).column(normalised_name))


def _repeatable_columns(table: Table, sizes: Ints) -> list[str]:
    """List the columns to repeat at each vertex, and check that the result is not too large."""
    columns = []
    row_bytes = np.zeros(len(sizes))
    for name in table.column_names:
        text = to_text(table.cells[name])
        # A list has a value for each vertex, and would be repeated whole at every one.
        if not matches(text, r"^\[").any():
            columns.append(name)
            row_bytes += 8 + np.asarray(pc.binary_length(text))
    file_bytes = int(row_bytes.sum()) + 16 * int(sizes.sum())
    check_table_size(table.name, file_bytes, int((row_bytes * sizes).sum()))
    return columns


def _listed_times(table: Table, sizes: Ints) -> Column:
    """Concatenate the rows' lists of times. An empty list gives an empty time for each vertex."""
    lists = [_parse_list(cell) for cell in table.text("start")]
    wrong_length = [len(times) not in (0, size) for times, size in zip(lists, sizes, strict=True)]
    problem = "does not list one time for each point of the line."
    table.refuse_cells("start", np.array(wrong_length), problem)
    filled = (times or [""] * size for times, size in zip(lists, sizes, strict=True))
    return to_arrow(pd.Series([time for times in filled for time in times], dtype=object))


def _parse_list(cell: str) -> list[object]:
    """Parse a JSON list, and flatten it: a line in several parts has a list for each."""
    try:
        parts = orjson.loads(cell or "[]")
        return [time for part in parts for time in (part if isinstance(part, list) else [part])]
    except (ValueError, TypeError):
        return [cell]
