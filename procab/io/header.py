"""Finding the header of a table, and the roles among its names."""

import csv
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from procab._util import InputError, option
from procab.io.columns import NO_COLUMN, ColumnSpec, Schema
from procab.io.table import OWN_PREFIX

DELIMITERS = ",;\t| "
# The header is sought among this many first rows.
MAX_TITLE_ROWS = 50

csv.field_size_limit(2**31 - 1)  # One cell may hold a whole track.


class WrongColumnsError(InputError):
    """A table lacks the columns of the kind of table that was asked for."""


class Header(NamedTuple):
    """The names of the columns, the delimiter, and the number of lines before the first row."""

    names: list[str]
    delimiter: str
    end: int


def named_columns(columns: ColumnSpec | None) -> Mapping[str, str]:
    """Return the column that the user named for each role; empty if `columns` is no mapping."""
    if not isinstance(columns, Mapping):
        return {}
    return {role: column or NO_COLUMN for role, column in columns.items()}


def positional_roles(columns: ColumnSpec | None) -> list[str]:
    """Return the roles that the user listed in place of a header; empty if there is no list."""
    return [] if isinstance(columns, Mapping) else list(columns or ())


def score_header(names: list[str], schema: Schema, given: Mapping[str, str]) -> tuple[int, ...]:
    """Score a row as a header: (whether it names a position and a time, required roles, roles)."""
    roles = schema.match_roles(names, given)
    has_geometry = bool(schema.geometry_columns(names, given))
    required = sum(role in roles for role in schema.required)
    is_complete = (has_geometry or required == len(schema.required)) and "time" in roles
    return is_complete, required, len(roles) + has_geometry


def find_header(lines: list[str], schema: Schema, columns: ColumnSpec | None) -> Header:
    """Find the first complete header among a file's first lines, or else the likeliest."""
    stated = re.match(r'"?sep=([!#-/:-@^|~])', lines[0])  # Excel's way to state a delimiter
    delimiters = stated[1] if stated else DELIMITERS
    if listed := positional_roles(columns):
        return _find_first_row(lines, listed, delimiters)
    given = tuple(named_columns(columns).items())
    candidates = []
    # Spaces come last: they also split a title such as "lat and lon of the fleet".
    for delimiter in filter("".join(lines).__contains__, delimiters):
        for start, line in enumerate(lines):
            end = start + 1
            if line.count('"') % 2:  # A name may have a line break within its quotes.
                end = next((i + 1 for i in range(end, len(lines)) if lines[i].count('"') % 2), end)
            score, names = _score_line(" ".join(lines[start:end]), delimiter, schema, given)
            candidates.append((score, Header(names, delimiter, end)))
            if score[0]:
                return candidates[-1][1]
    one_column = (), Header(split_line(lines[0], ","), ",", 1)
    return max(candidates, key=lambda candidate: candidate[0], default=one_column)[1]


@lru_cache(256)
def _score_line(
    line: str, delimiter: str, schema: Schema, given: tuple[tuple[str, str], ...]
) -> tuple[tuple[int, ...], list[str]]:
    names = split_line(re.sub(r'^#+ *(?=["\w])', "", line), delimiter)
    return score_header(names, schema, dict(given)), names


def _find_first_row(lines: list[str], listed: list[str], delimiters: str) -> Header:
    """Lay out a file without a header, by the delimiter that best gives the listed columns."""
    rows = {delimiter: [split_line(line, delimiter) for line in lines] for delimiter in delimiters}
    width = len(listed)
    delimiter = max(
        rows, key=lambda d: sum(len(r) >= width and not any(r[width:]) for r in rows[d])
    )
    # A title fills at most one cell.
    is_row = [sum(map(bool, r)) > 1 and not re.match("#( |$)", r[0]) for r in rows[delimiter]]
    return Header(listed, delimiter, is_row.index(True) if any(is_row) else 0)


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line of CSV into trimmed cells."""
    cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def add_units(names: list[str], row: Sequence[object], roles: Mapping[str, str]) -> list[str]:
    """Add the units in the row below a header to the names with a role; [] if it is a fix."""
    units = dict(zip(names, map(str, row), strict=False))
    has_number = any(re.search(r"^-?\d|\d[.,:]\d", unit) for unit in units.values())
    if has_number or not units.get(roles.get("lat", NO_COLUMN)):
        return []
    return [f"{n} ({units[n]})" if n in roles.values() and units.get(n) else n for n in names]


def apply_header(rows: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns of rows of text, and drop empty rows and repeats of the header."""
    rows = rows.set_axis([cell.strip() for cell in header], axis=1)
    # In most files the first column shows that there is nothing to drop, which is far quicker.
    if not header or not rows.iloc[:, 0].isin(["", header[0]]).any():
        return rows
    is_empty = (rows == "").all(axis=1)
    is_header = (rows == header).all(axis=1)
    return rows.loc[~(is_empty | is_header)]


def find_roles(
    header: list[str], name: str, schema: Schema, columns: ColumnSpec | None
) -> dict[str, str]:
    """Map roles to columns, and raise WrongColumnsError if a required or named one is missing."""
    given = named_columns(columns)
    roles = schema.match_roles(header, given)
    refuse_matched_trips(header, name)
    named = {role: column for role, column in given.items() if column != NO_COLUMN}
    if missing := [role for role in (*schema.required, *named) if role not in roles]:
        wanted = named.get(missing[0], missing[0])
        visible = ", ".join(column for column in header if not column.startswith(OWN_PREFIX))
        problem = f"{name} has no column {wanted!r} among {visible[:200]}."
        if not schema.accepts_columns_option:
            raise WrongColumnsError(f"{problem} Add or rename one.")
        by_name = option("columns", {missing[0]: "NAME"})
        by_position = option("columns", list(dict.fromkeys([*schema.required, "time"])))
        raise WrongColumnsError(
            f"{problem} Name it with {by_name} or, if the file has no header, list what each "
            f"column holds, as in {by_position}."
        )
    return roles


def refuse_matched_trips(header: list[str], name: str) -> None:
    """Refuse the output of `match` in a format from which it cannot be read back."""
    if "map_fingerprint" in header:
        raise WrongColumnsError(
            f"{name} holds matched trips, which are read back only as GeoJSON. "
            "Write them to a .geojsonl file, or in Python pass them as a GeoDataFrame."
        )
