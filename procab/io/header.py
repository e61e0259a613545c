"""Finding the header of a table, and the roles among its names."""

import csv
from collections.abc import Mapping

import pandas as pd

from procab._util import InputError, option
from procab.io.columns import NO_COLUMN, ColumnSpec, Schema
from procab.io.table import OWN_PREFIX

DELIMITERS = ",;\t| "
# The header is sought among this many first rows.
MAX_TITLE_ROWS = 50


class WrongColumnsError(InputError):
    """A table lacks the columns of the kind of table that was asked for."""


def named_columns(columns: ColumnSpec | None) -> Mapping[str, str]:
    """Return the column that the user named for each role; empty if `columns` is no mapping."""
    if not isinstance(columns, Mapping):
        return {}
    return {role: column or NO_COLUMN for role, column in columns.items()}


def positional_roles(columns: ColumnSpec | None) -> list[str]:
    """Return the roles that the user listed in place of a header; empty if there is no list."""
    return [] if isinstance(columns, Mapping) else list(columns or ())


def score_header(header: list[str], schema: Schema, given: Mapping[str, str]) -> tuple[int, int]:
    """Score a row as a header: (required roles that it names, all roles that it names)."""
    roles = schema.match_roles(header, given)
    has_geometry = bool(schema.geometry_columns(header, given))
    return sum(role in roles for role in schema.required), len(roles) + has_geometry


def find_header(lines: list[str], schema: Schema, given: Mapping[str, str]) -> tuple[int, str]:
    """Return the (line index, delimiter) that gives the header with the highest score."""

    def score(choice: tuple[int, str]) -> tuple[int, int]:
        line, delimiter = choice
        return score_header(split_line(lines[line], delimiter), schema, given)

    # Spaces come last: they also split a title such as "lat and lon of the fleet".
    choices = [(line, delimiter) for delimiter in DELIMITERS for line in range(len(lines))]
    return max(choices, key=score)


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line of CSV into cells."""
    line = line[:100_000].rstrip("\r\n")  # The csv module refuses a much longer cell.
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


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
