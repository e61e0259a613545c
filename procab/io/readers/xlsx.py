"""The reader of Excel workbooks."""

import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pandas as pd

from procab._util import InputError
from procab.io.columns import ColumnSpec, Schema
from procab.io.files import check_unpacked_size, unpacked_limit
from procab.io.header import (
    MAX_TITLE_ROWS,
    apply_header,
    named_columns,
    positional_roles,
    score_header,
)
from procab.io.readers.frames import as_parts, from_rows
from procab.io.readers.input_file import InputFile
from procab.io.table import Table

MAX_SHEET_ROWS = 2**20  # Excel's own limit


def read_xlsx(file: InputFile) -> Iterator[Table]:
    """Read a table from each sheet that is not empty, with its cells as text."""
    name = file.name
    try:
        grids = _read_sheets(file.read(), name)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        if "EntitiesForbidden" in repr([error, error.__cause__]):
            raise InputError(f"{name} defines XML entities. Save it again as xlsx.") from error
        raise InputError(f"{name} is a damaged workbook or archive: {error}") from error
    tables = [
        from_rows(
            f"{name}, sheet {title!r}",
            _to_frame(grid, file.schema, file.columns),
            unit="row",
            part=title,
        )
        for title, grid in grids.items()
        if any(map(any, grid))
    ]
    yield from as_parts(tables, name)


def _read_sheets(content: bytes, name: str) -> dict[str, list[list[str]]]:
    """Read the cells of every sheet as rows of text, keyed by the title of the sheet."""
    import openpyxl

    limit = unpacked_limit(len(content))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(f"{name} is a zip archive, not a workbook. Unpack it first.")
        check_unpacked_size(name, sum(member.file_size for member in archive.infolist()), limit)
    grids: dict[str, list[list[str]]] = {}
    # openpyxl warns of the styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True, keep_links=False
        )
        with closing(book):
            for sheet in book.worksheets:
                grids[sheet.title], size = _read_sheet(sheet, name, limit)
                limit -= size
    return grids


def _read_sheet(sheet: Any, name: str, limit: int) -> tuple[list[list[str]], int]:
    """Return the rows of a sheet, and the bytes that they take once padded to the same width."""
    # Some writers declare a smaller sheet than they fill, and the rest would be lost.
    sheet.reset_dimensions()
    grid: list[list[str]] = []
    width = 0
    characters = 0
    size = 0
    for cells in sheet.iter_rows():
        row = ["" if cell.value is None else _cell_text(cell) for cell in cells]
        grid.append(row)
        width = max(width, len(row))
        characters += sum(map(len, row))
        size = 8 * width * len(grid) + characters
        check_unpacked_size(name, size, limit)
        if len(grid) > MAX_SHEET_ROWS:
            raise ValueError("it has more rows than a sheet can")
    return grid, size


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        is_date = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return value.date().isoformat() if is_date else value.isoformat(" ")
    if isinstance(value, int | float) and value % 1 == 0 and not isinstance(value, bool):
        # An id such as 007 is often the number 7, with the format 000.
        digits = cell.number_format if re.fullmatch("0+", cell.number_format) else ""
        return str(int(value)).zfill(len(digits))
    return str(value)


def _to_frame(grid: list[list[str]], schema: Schema, columns: ColumnSpec | None) -> pd.DataFrame:
    """Drop the empty rows and columns of a sheet, and return the rows below its header."""
    by_column = dict(enumerate(itertools.zip_longest(*grid, fillvalue="")))
    rows = pd.DataFrame(by_column, pd.RangeIndex(1, len(grid) + 1), dtype="str")
    filled = rows != ""
    rows = rows.loc[filled.any(axis=1), filled.any()]
    if positional_roles(columns):
        return apply_header(rows, [""] * rows.shape[1])
    first_rows = rows.head(MAX_TITLE_ROWS).to_numpy().tolist()
    scores = [score_header(row, schema, named_columns(columns)) for row in first_rows]
    header_row = scores.index(max(scores))
    return apply_header(rows.iloc[header_row + 1 :], first_rows[header_row])
