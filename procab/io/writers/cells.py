"""Columns of results as the cells of a CSV file, formatted without a Python object for each."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import Floats, Ints
from procab.io.cells import NUMBER_PATTERN
from procab.io.clock import DAY_S, clean_seconds, unix_seconds
from procab.io.writers import _cells

# A spreadsheet would run a cell that begins with one of these as a formula.
FORMULA_SIGNS = "=+-@\t\r"
IS_FORMULA_SIGN = np.isin(np.arange(256), list(FORMULA_SIGNS.encode()))


class Cells(NamedTuple):
    """A column of text: which bytes belong to each cell, and those bytes."""

    indptr: Ints
    text: Ints

    @classmethod
    def from_arrow(cls, values: pa.Array | pa.ChunkedArray) -> Self:
        """View Arrow's text of some values. A null is an empty cell."""
        text = values.cast(pa.large_string()).fill_null("")
        if isinstance(text, pa.ChunkedArray):
            text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
        _, offsets, content = text.buffers()
        indptr = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
        return cls(indptr, np.frombuffer(content, np.uint8))

    @property
    def content(self) -> Ints:
        """The bytes of all cells, end to end."""
        return self.text[self.indptr[0] : self.indptr[-1]]

    def hold_any(self, characters: bytes) -> bool:
        """Tell whether any cell holds any of these characters."""
        content = self.content.tobytes()
        return any(character in content for character in characters)


def csv_lines(tables: list[pd.DataFrame]) -> bytes:
    """Encode the rows of some tables as CSV, without headers. Cells must not be lists or dicts."""
    formatted = [[_format(column) for _, column in table.items()] for table in tables]
    # A lone carriage return ends a row for some readers, unless every cell is quoted.
    quote_all = any(cells.hold_any(b"\r") for columns in formatted for cells in columns)
    return b"".join(_join(columns, quote_all) for columns in formatted)


def format_text(column: "pd.Series[Any]") -> pa.Array:
    """Spell numbers or times as CSV does. A missing value is empty."""
    buffers = map(pa.py_buffer, _format(column))
    return pa.LargeStringArray.from_buffers(len(column), *buffers)


def iso_text(seconds: Floats) -> pa.Array:
    """Spell times like `format_times`, as Arrow's strings. NaN becomes null."""
    seconds = clean_seconds(seconds)
    is_valid = np.packbits(~np.isnan(seconds), bitorder="little")
    buffers = map(pa.py_buffer, (*format_times(seconds), is_valid))
    return pa.LargeStringArray.from_buffers(len(seconds), *buffers)


def _join(columns: list[Cells], quote_all: bool) -> bytes:
    quoted = [
        _cells.quote_cells(*cells, quote_all) if quote_all or cells.hold_any(b',"\n') else cells
        for cells in columns
    ]
    return _cells.join_rows(quoted, len(columns[0].indptr) - 1)


def _format(column: "pd.Series[Any]") -> Cells:
    kind = column.dtype
    if isinstance(kind, pd.DatetimeTZDtype):
        return format_times(unix_seconds(column))
    if kind == np.float64:
        return _format_floats(column.to_numpy())
    if kind == np.bool_:
        return Cells.from_arrow(pa.array(["False", "True"]).take(column.to_numpy().view(np.int8)))
    if pd.api.types.is_integer_dtype(kind):
        return Cells.from_arrow(pa.array(column))
    text = pa.array(column.astype("str"))
    is_text = isinstance(kind, pd.StringDtype | pd.CategoricalDtype)
    return _escape_formulas(text) if is_text else Cells.from_arrow(text)


def format_times(seconds: Floats) -> Cells:
    """Spell Unix times, none of them negative, as `iso_times` does. NaN is an empty cell."""
    known = seconds[~np.isnan(seconds)]
    first, last = (known.min() // DAY_S, known.max() // DAY_S) if len(known) else (0, 0)
    dates = np.arange(int(first), int(last) + 1).astype("datetime64[D]").astype("S10")
    return Cells(*_cells.format_times(seconds, dates.view(np.uint8).reshape(-1, 10), int(first)))


def _format_floats(values: Floats) -> Cells:
    """Spell each number as Python does: with the fewest digits that give it back exactly."""
    if short := _cells.format_decimals(values):
        return Cells(*short)
    text = pa.array(values, from_pandas=True).cast(pa.string())
    # Arrow finds the same digits, but leaves out ".0" and has other rules for exponents.
    size = np.abs(values)
    differs = (size < 1e-4) | (size >= 1e10) | (size == np.floor(size))
    respelt = pa.array(map(repr, values[differs].tolist()), pa.string())
    return Cells.from_arrow(pc.replace_with_mask(text, differs, respelt))


def _escape_formulas(text: pa.Array) -> Cells:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    cells = Cells.from_arrow(text)
    # An empty cell shows the next one's first byte, so this can only raise a false alarm.
    if not (len(cells.text) and IS_FORMULA_SIGN[cells.text.take(cells.indptr, mode="clip")].any()):
        return cells
    has_sign = pc.is_in(pc.utf8_slice_codeunits(text, 0, 1), pa.array(list(FORMULA_SIGNS)))
    is_risky = pc.and_not(has_sign, pc.match_substring_regex(text, f"^(?:{NUMBER_PATTERN})$"))
    return Cells.from_arrow(pc.if_else(is_risky, pc.utf8_replace_slice(text, 0, 0, "'"), text))
