"""Choosing the columns that give a row's time, where their names alone do not settle it."""

from dataclasses import replace

import pyarrow.compute as pc

from procab._util import AssumptionWarning, option
from procab.io.cells import (
    NUMBER_PATTERN,
    SAMPLE_CELLS,
    is_filled,
    matches,
    mostly_matches,
    to_text,
)
from procab.io.columns import FIX_SCHEMA, NO_COLUMN, has_word, normalise_name
from procab.io.header import WrongColumnsError
from procab.io.table import OWN_PREFIX, Table

INCLUDES_DATE_PATTERN = r"^\d{9}|\d[/.-]\d+[/.-]\d|\pL{3}.*\d{4}"
TIME_PATTERN = r"\d:\d\d|^\d{4}-\d\d-\d\d|^1\d{9}(?:\d{3})?(?:\.\d+)?$"
ANY_NUMBER_PATTERN = NUMBER_PATTERN.replace(r"\.", "[.,]")
DATE_WITH_TIME = r":|\d{10}|^\d{5}[.,]\d{4}"
# A date with a time of day, or a Unix time of this century in any unit.
DATED_PATTERN = r".*\d{4}.*\d:\d\d.*|.*\d:\d\d.* \d{4}|1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"


def is_time_name(column: str) -> bool:
    """Tell whether a name suits a column of times, as `pos_time` and `located_at` do."""
    return has_word(column, "time at utc") or normalise_name(column).endswith(("time", "timestamp"))


def choose_time_columns(table: Table) -> Table:
    """Give the role `time` to the best column of a log, if the user has named none.

    Raises:
        WrongColumnsError: If it is unclear which of the columns with times is that of the fixes.
    """
    table = _resolve_dates_with_times(table)
    table = resolve_date_column(table) if "time" in table.roles else table.without_roles(["start"])
    times = table.column("time")[:SAMPLE_CELLS]
    if "time" in table.roles and table.roles.keys() & {"date", "start"}:
        return table
    others = [n for n in table.column_names if n not in table.roles.values() and is_time_name(n)]
    dated = [name for name in others if mostly_matches(table.cells[name], DATED_PATTERN)]
    usual = FIX_SCHEMA.match_roles(dated, {}).get("time")
    name = usual or (dated[0] if len(dated) == 1 else None)
    # A column of dates is better than one of elapsed times, unless it is coarser.
    if name and not mostly_matches(times, DATED_PATTERN):
        distinct = len(pc.unique(table.cells[name][:SAMPLE_CELLS]))
        if usual and distinct >= len(pc.unique(times)):
            return table.with_roles(time=name)
        if "time" not in table.roles or 1 < len(pc.unique(times)) <= distinct:
            warning = AssumptionWarning(f"Column {name!r} is taken for the time of each fix.")
            return replace(table.with_roles(time=name), warnings=(*table.warnings, warning))
    if "time" not in table.roles and (name := find_time_column(table)):
        raise WrongColumnsError(
            f"{table.name} has no column 'time'. If {name!r} holds the times, "
            f"say so with {option('columns', {'time': name})}; "
            f"if no column does, with {option('columns', {'time': NO_COLUMN})}.",
            "time",
        )
    return table


def _resolve_dates_with_times(table: Table) -> Table:
    """Take a `date` that includes the time of day for the time or, if constant, for its start."""
    if "date" not in table.roles:
        return table
    dates = to_text(table.column("date")[:SAMPLE_CELLS])
    if "time" not in table.roles and matches(dates, DATE_WITH_TIME).any():
        return table.with_roles(time=table.roles["date"]).without_roles(["date"])
    is_constant = len(pc.unique(dates)) == 1 < len(dates)
    if is_constant and mostly_matches(dates, r".*[ T](?:0*[1-9]\d?:|00:0*[1-9]).*"):
        return table.with_roles(start=table.roles["date"])
    return table


def fill_in_times(table: Table) -> Table | None:
    """Return the table with another column as `time`, if one is filled just where that is not."""
    if not table.column("time").null_count:
        return None
    others = [name for name in table.column_names if name not in table.roles.values()]
    name = FIX_SCHEMA.match_roles(others, {}).get("time")
    if name is None or (is_filled(table.cells[name]) & table.has_value("time")).any():
        return None
    return table.with_roles(time=name)


def resolve_date_column(table: Table) -> Table:
    """Drop the roles `date` and `start` where the times do not count from them."""
    if table.roles.keys().isdisjoint(["date", "start"]):
        return table
    if table.roles.get("time", "").startswith(OWN_PREFIX):
        return table.without_roles(["date"])
    times = table.column("time")
    includes_date = f".*(?:{INCLUDES_DATE_PATTERN}).*"
    # Serial days have five digits before their point, unlike a fraction of a day.
    if mostly_matches(times, rf"{includes_date}|[345]\d{{4}}[.,]\d{{4,}}"):
        return table.without_roles(["date", "start"])
    has_start = mostly_matches(table.column("start"), includes_date)
    counts_from_start = has_start and mostly_matches(times, ANY_NUMBER_PATTERN)
    return table.without_roles(["date" if counts_from_start else "start"])


def find_time_column(table: Table, pattern: str = TIME_PATTERN) -> str | None:
    """Return the name of a column that has no role and seems to hold times."""
    others = (name for name in table.column_names if name not in table.roles.values())
    return next((n for n in others if matches(to_text(table.cells[n][:20]), pattern).any()), None)
