"""Reading a file or a DataFrame as a `Table`, and finding the roles of its columns."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from procab._util import DroppedDataWarning, InputError, PathLike
from procab.io.columns import GEOMETRY_ROLE, NO_COLUMN, ColumnSpec, Schema
from procab.io.files import SUPPORTED_FORMATS, Source
from procab.io.folders import find_sources
from procab.io.geometry import add_coordinates
from procab.io.header import (
    WrongColumnsError,
    find_roles,
    named_columns,
    positional_roles,
    refuse_matched_trips,
)
from procab.io.readers import InputFile, read_batches
from procab.io.table import OWN_PREFIX, EmptyFileError, Table


def load_table(
    given: PathLike | Source | pd.DataFrame, schema: Schema, columns: ColumnSpec | None = None
) -> Table:
    """Read one whole table from a file or a DataFrame. A file must have only one that fits."""
    if isinstance(given, pd.DataFrame):
        return table_from_frame(given, "the table", schema, columns)
    name = given.name if isinstance(given, Source) else Source.from_path(given).name
    parts = _read_parts(given, schema, columns)
    if not parts:
        raise InputError(f"There is no table in {name}. {SUPPORTED_FORMATS}")
    if len(parts) > 1:
        parts = choose_parts(parts, name, schema, columns)
    if len(parts) > 1:
        raise InputError(
            f"{name} has several such tables, among them {parts[0].part!r} and "
            f"{parts[1].part!r}. Save the one that you mean as a file of its own."
        )
    return assign_roles(replace(parts[0], part=""), schema, columns)


def _read_parts(
    given: PathLike | Source, schema: Schema, columns: ColumnSpec | None
) -> list[Table]:
    """Read each sheet or layer, and in a folder or an archive each file or data set, whole."""
    found = [given] if isinstance(given, Source) else find_sources([given])
    sources = [source for source in found if source.is_log]
    parts: dict[str, list[Table]] = {}
    for source in sources:
        source.partitions = source.partitions if source.found_in_folder else {}
        with suppress(*((EmptyFileError, WrongColumnsError) if sources[1:] else ())):
            for table in read_batches(InputFile(source, schema, columns)):
                file = source.vehicle if sources[1:] and not source.partitions else ""
                label = "/".join(filter(None, [file, table.part]))
                parts.setdefault(label, []).append(table)
    return [_join(tables, label) for label, tables in parts.items()]


def _join(tables: list[Table], part: str) -> Table:
    """Stack batches. The rows of several files are numbered on, since numbers may serve as ids."""
    table = replace(Table.concat(tables), part=part)
    if tables[0].name == tables[-1].name:
        return table
    return replace(
        table, name=part or tables[0].name, row_numbers=np.arange(1, len(table) + 1), unit="row"
    )


def table_from_frame(
    frame: pd.DataFrame, name: str, schema: Schema, columns: ColumnSpec | None
) -> Table:
    return assign_roles(Table.from_frame(frame, name), schema, columns)


def choose_parts(
    parts: list[Table], name: str, schema: Schema, columns: ColumnSpec | None
) -> list[Table]:
    """Choose the sheets or layers of a file that fit the schema. One alone loses its `part`."""
    roles = {}
    errors = []
    # Empty parts come last, so that the error to report is about one with rows.
    for part in sorted(parts, key=lambda part: not len(part)):
        try:
            roles[part] = assign_roles(part, schema, columns).roles
        except WrongColumnsError as error:
            errors.append(error)
    if not roles:
        raise errors[0]
    # Beside the fixes there may be a list of depots, or the same tracks as bare lines.
    chosen = [part for part in roles if len(part)] or list(roles)[:1]
    chosen = [part for part in chosen if "time" in roles[part]] or chosen
    if unused := [repr(part.part) for part in parts if part not in chosen]:
        warning = DroppedDataWarning(f"Passed over in {name}: {', '.join(unused)}.")
        chosen = [replace(part, warnings=(*part.warnings, warning)) for part in chosen]
    return chosen if len(chosen) > 1 else [replace(chosen[0], part="")]


def assign_roles(table: Table, schema: Schema, columns: ColumnSpec | None) -> Table:
    """Find the column of each role, after turning any geometry into columns of coordinates."""
    if table.zone:  # Such a format prescribes its columns, but its status may be ignored.
        columns = {"fix": NO_COLUMN} if named_columns(columns).get("fix") == NO_COLUMN else None
    refuse_matched_trips(table.column_names, table.name)
    # The first columns get the listed names, and those named "" or "-" are dropped.
    listed = iter(positional_roles(columns))
    names = [n if n.startswith(OWN_PREFIX) else next(listed, n) for n in table.column_names]
    first_named = {name: names.index(name) for name in names if name not in ("", NO_COLUMN)}
    if list(first_named) != table.column_names:
        cells = table.cells.select(list(first_named.values())).rename_columns(list(first_named))
        table = replace(table, cells=cells)

    given = dict(named_columns(columns))
    located = add_coordinates(table, schema, given)
    if located is not table and schema.geometry_kind:
        given.pop(GEOMETRY_ROLE, None)
        if "start" in located.roles:  # The column that was named `time` starts each line.
            given.pop("time", None)
    roles = find_roles(located.column_names, table.name, schema, located.roles | given)
    if twice := [name for name in first_named if names.count(name) > 1]:
        raise InputError(f"{table.name} has two columns named {twice[0]!r}. Rename one of them.")
    return replace(located, roles=roles)
