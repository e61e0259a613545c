"""`Table`: a batch of columns from a file or a DataFrame, and the roles that they have."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from procab._util import Bools, Floats, InputError, Ints, Ledger, ProcabWarning
from procab.io.cells import Column, is_filled, to_arrow, to_numbers, to_text
from procab.io.crs import real_crs

# The names of the columns that procab adds in reading begin with this.
OWN_PREFIX = "procab:"
# The column that numbers a logger's tracks, or the lines of a GIS file.
TRACK_COLUMN = f"{OWN_PREFIX}track"
# The column that tells the files apart, in a table that holds several.
FILE_COLUMN = f"{OWN_PREFIX}file"


class EmptyFileError(InputError):
    """A file holds no rows at all. Such a file is skipped if it was found in a folder."""


class ColumnError(InputError):
    """The column for a role is missing, or its cells cannot be understood."""

    def __init__(self, message: str, role: str = "") -> None:
        super().__init__(message)
        self.role = role


@dataclass(frozen=True, eq=False)
class Table:
    """Some or all of the rows of a file, and which column has each role.

    A role without a column reads as empty cells.

    Attributes:
        name: What messages call the table.
        cells: The columns, with any of Arrow's types.
        row_numbers: The place of each row in the file.
        roles: The name of the column for each role that was found.
        unit: What `row_numbers` count, such as "line", "row" or "point".
        part: The name of the sheet or layer, in a file that has several.
        zone: The time zone, if the format prescribes it, as GPX does. Its columns are then set too.
        day_zero: The date from which a spreadsheet's serial days count.
        geometry: A shapely geometry or None for each row, if the file has any.
        crs: The coordinate system of the geometry, if the file declares one.
        has_crs: Whether the columns of coordinates are known to be WGS 84 degrees.
        warnings: What was assumed or skipped in reading, for `issue_warnings`.
    """

    name: str
    cells: pa.Table
    row_numbers: Ints
    roles: dict[str, str] = field(default_factory=dict)
    unit: str = "line"
    part: str = ""
    zone: str | None = None
    day_zero: date = date(1899, 12, 30)
    geometry: NDArray[np.object_] | None = None
    crs: Any = None
    has_crs: bool = False
    warnings: tuple[ProcabWarning, ...] = ()

    @classmethod
    def numbered(cls, name: str, cells: pa.Table, rows_before: int = 0, **fields: Any) -> Self:
        """Make a table of consecutive rows."""
        return cls(name, cells, rows_before + np.arange(1, len(cells) + 1), **fields)

    @classmethod
    def from_frame(cls, frame: Any, name: str) -> Self:
        """Convert a DataFrame or a GeoDataFrame. An index that has names becomes columns."""
        spatial = {}
        if hasattr(frame, "active_geometry_name") and frame.active_geometry_name in frame:
            spatial = {"geometry": frame.geometry.to_numpy(), "crs": real_crs(frame.crs)}
            frame = frame.drop(columns=frame.active_geometry_name)
        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        cells = pa.table([to_arrow(c) for _, c in frame.items()], list(map(str, frame.columns)))
        return cls(name, cells, np.arange(1, len(frame) + 1), unit="row", **spatial)

    @classmethod
    def concat(cls, tables: Sequence[Self]) -> Self:
        """Stack tables. A column whose type differs among them becomes floats, or else text."""
        if len(tables) == 1:
            return tables[0]
        # Schemas are slow to hash, but quick to compare.
        schemas = {schema for schema, _ in itertools.groupby(t.cells.schema for t in tables)}
        names = [column.name for column in {column for schema in schemas for column in schema}]
        if mixed := {name for name in names if names.count(name) > 1}:
            convert = {name: _common_type(tables, name) for name in mixed}
            tables = [
                table.assign({n: convert[n](table.cells[n]) for n in mixed & {*table.column_names}})
                for table in tables
            ]
        promotion = "default" if len(schemas) > 1 else "none"  # It refuses a name used twice.
        shapes = [np.full(len(t), None) if t.geometry is None else t.geometry for t in tables]
        return replace(
            tables[0],
            cells=pa.concat_tables((table.cells for table in tables), promote_options=promotion),
            row_numbers=np.concatenate([table.row_numbers for table in tables]),
            geometry=np.concatenate(shapes)
            if any(t.geometry is not None for t in tables)
            else None,
            warnings=tuple(warning for table in tables for warning in table.warnings),
        )

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def column_names(self) -> list[str]:
        return list(self.cells.schema.names)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The cells as a DataFrame, indexed by `row_numbers`."""
        # As floats, the long ids of a column with gaps would lose their last digits.
        rows: pd.DataFrame = self.cells.to_pandas(integer_object_nulls=True, ignore_metadata=True)
        return (
            rows.set_axis(self.row_numbers) if self.column_names else rows.reindex(self.row_numbers)
        )

    @property
    def other_columns(self) -> pd.DataFrame:
        """The columns without a role."""
        return self.rows.drop(columns=list(self.roles.values()))

    @property
    def roles_summary(self) -> str:
        """A list for the user of the roles and their columns, as in "time, lat from 'y'"."""
        named = (pair for pair in self.roles.items() if not pair[1].startswith(OWN_PREFIX))
        return ", ".join(role if role == name else f"{role} from {name!r}" for role, name in named)

    def take(self, rows: Ints) -> Self:
        geometry = None if self.geometry is None else self.geometry[rows]
        cells = self.cells.take(rows) if self.column_names else self.cells
        return replace(self, cells=cells, row_numbers=self.row_numbers[rows], geometry=geometry)

    def assign(self, columns: Mapping[str, Any]) -> Self:
        """Add or replace columns."""
        added = [name for name in columns if name not in self.column_names]
        present = zip(self.column_names, self.cells.columns, strict=True)
        arrays = [*(columns.get(name, cells) for name, cells in present), *map(columns.get, added)]
        return replace(self, cells=pa.table(arrays, [*self.column_names, *added]))

    def drop(self, names: Iterable[str]) -> Self:
        return replace(self, cells=self.cells.drop_columns(list(names)))

    def with_roles(self, **roles: str) -> Self:
        return replace(self, roles=self.roles | roles)

    def without_roles(self, roles: Iterable[str]) -> Self:
        dropped = set(roles)
        return replace(self, roles={r: name for r, name in self.roles.items() if r not in dropped})

    def column(self, role: str) -> Column:
        return self.cells[self.roles[role]] if role in self.roles else pa.nulls(len(self), "str")

    def numbers(self, role: str) -> Floats:
        return to_numbers(self.column(role))

    def __getitem__(self, role: str) -> "pd.Series[Any]":
        return self.rows[self.roles[role]] if role in self.roles else self.text(role)

    def text(self, role: str) -> "pd.Series[str]":
        return pd.Series(to_text(self.column(role)), self.row_numbers, "str")

    def has_value(self, role: str) -> Bools:
        return is_filled(self.column(role)) if role in self.roles else np.zeros(len(self), bool)

    def text_or_empty(self, role: str) -> "pd.Series[str]":
        """Return the cells as text, with any of `MISSING_VALUES` made empty."""
        return self.text(role).where(self.has_value(role), "")

    def refuse_cells(self, role: str, where: "Bools | pd.Series[bool]", problem: str) -> None:
        """Raise ColumnError about the first cell that `where` selects, if it selects any."""
        if where.any():
            raise ColumnError(self.cell_message(role, where, problem), role)

    def cell_message(self, role: str, where: "Bools | pd.Series[bool]", problem: str) -> str:
        """Compose a message that locates and quotes the first cell that `where` selects."""
        row = int(np.argmax(where))
        location = f"{self.name}, {self.unit} {self.row_numbers[row]}"
        value = to_text(self.column(role)[row : row + 1])[0].as_py()[:60]
        return f"{location}: {value!r} in column {self.roles[role]!r} {problem}"

    def issue_warnings(self, ledger: Ledger) -> None:
        for warning in self.warnings:
            ledger.warn(str(warning), type(warning))


def _common_type(tables: Sequence[Table], name: str) -> Callable[[Column], Column]:
    """Choose how to convert a column of mixed types: to floats, if that changes no value."""
    columns = [table.cells[name] for table in tables if name in table.column_names]
    if all(column.type in (pa.int64(), pa.float64()) for column in columns):
        with suppress(pa.ArrowInvalid):
            for column in columns:
                column.cast("float64")
            return lambda column: column.cast("float64")
    return to_text
