"""Converting a column of cells, of any type, to text or to numbers."""

import contextlib
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import Bools, Floats
from procab.io.values import MISSING_VALUES

# An Arrow array, which may be chunked.
Column = Any

NUMBER_PATTERN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
IS_MISSING = pc.SetLookupOptions(pa.array(MISSING_VALUES, pa.large_string()))
# This many cells are enough to tell how a column is written.
SAMPLE_CELLS = 1000


def to_arrow(cells: "pd.Series[Any]") -> Column:
    """Convert a column of a DataFrame. Python objects become text, since they may mix types."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) == "bytes":
        return pa.array(cells)
    if cells.dtype != object:
        with contextlib.suppress(pa.ArrowException, TypeError):
            return pa.array(cells)
    return pa.array(cells.astype("str"))


def is_text(column: Column) -> bool:
    return column.type in (pa.string(), pa.large_string())


def to_text(column: Column) -> Column:
    """Convert cells to trimmed text. Whole floats lose their ".0", and null becomes empty."""
    text = _spell(column)
    text = text if text.type == pa.large_string() else text.cast(pa.large_string())
    text = pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)
    # Spreadsheets, and procab, put an apostrophe before text that looks like a formula.
    if pc.any(pc.starts_with(text, "'")).as_py():
        return pc.replace_substring_regex(text, "^'([=+@-])", r"\1")
    return text


def to_numbers(column: Column) -> Floats:
    """Parse numbers with a decimal point or comma. Anything else becomes NaN."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return np.asarray(column, np.float64)
    if pa.types.is_boolean(column.type):
        return np.asarray(column.cast(pa.float64()))
    numbers = try_cast(column, pa.float64())
    if numbers is None:
        text = to_text(column)
        if not pc.all(pc.string_is_ascii(text)).as_py():  # East Asian keyboards give wide digits.
            text = pc.utf8_normalize(text, "NFKC")
        text = pc.replace_substring(text, ",", ".")
        text = pc.utf8_rtrim(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), "°")
        if pc.any(pc.or_(pc.ends_with(text, ")"), pc.ends_with(text, "-"))).as_py():
            # Accountants' formats write -5 as (5) or as 5-.
            text = pc.replace_substring_regex(text, r"^(?:\(([\d.]+)\)|([\d.]+)-)$", r"-\1\2")
        is_number = pc.match_substring_regex(text, f"^{NUMBER_PATTERN}$")
        numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    return np.where(np.isinf(numbers), np.nan, numbers)


def try_cast(column: Column, kind: pa.DataType) -> Column | None:
    """Parse text by Arrow's strict and quick rules; None unless every cell fits or is empty."""
    if not is_text(column):
        return None
    if pc.min(pc.binary_length(column)).as_py() == 0:
        column = pc.if_else(pc.equal(column, ""), None, column)
    try:
        # A cast goes on after a failure, and slowly, so a few cells are tried first.
        column[:10].cast(kind)
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def is_filled(column: Column) -> Bools:
    """Flag the cells that hold a value, and not one of `MISSING_VALUES`."""
    if pa.types.is_floating(column.type):
        return ~np.isnan(to_numbers(column))
    if pa.types.is_temporal(column.type):
        return np.asarray(column.is_valid(), bool)
    is_missing = pc.is_in(pc.ascii_lower(to_text(column)), options=IS_MISSING)
    return ~np.asarray(is_missing, bool)


def factorize(column: Column) -> tuple[Any, list[str]]:
    """Return (codes, distinct cells as text), so that a rule is applied once for each value."""
    distinct = pc.unique(column if is_text(column) else (column := to_text(column)))
    return np.asarray(pc.index_in(column, distinct)), to_text(distinct).to_pylist()


def mostly_matches(column: Column, pattern: str) -> bool:
    """Tell whether most filled cells match the whole pattern, judging from a sample."""
    sample = to_text(column.take(np.arange(0, len(column), len(column) // SAMPLE_CELLS + 1)))
    filled = sample.filter(is_filled(sample))
    if not len(filled) and len(sample) < len(column) and (has_value := is_filled(column)).any():
        return mostly_matches(column.filter(has_value), pattern)
    return bool(2 * matches(filled, f"^(?:{pattern})$").sum() > len(filled))


def matches(text: Column, pattern: str) -> Bools:
    """Flag the cells in which the regular expression is found."""
    return np.asarray(pc.match_substring_regex(text, pattern), bool)


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Apply `to_text` to a column of a DataFrame."""
    return pd.Series(to_text(to_arrow(cells)), cells.index, "str", cells.name)


def as_numbers(cells: "pd.Series[Any]") -> Floats:
    """Apply `to_numbers` to a column of a DataFrame."""
    return to_numbers(to_arrow(cells))


def _spell(column: Column) -> Column:
    """Write cells of any type as text, or as integers; null where they are missing."""
    kind = column.type
    if is_text(column) or pa.types.is_integer(kind) or pa.types.is_null(kind):
        return column
    if pa.types.is_dictionary(kind):
        return _spell(column.cast(kind.value_type))
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_floating(kind):
        # Arrow would write a long id with an exponent.
        numbers = np.asarray(column, np.float64)
        is_whole = (np.abs(numbers) < 1e16) & (numbers == np.trunc(numbers))
        whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=~is_whole)
        return pc.coalesce(
            whole.cast("str"), pc.if_else(np.isnan(numbers), None, column).cast("str")
        )
    if pa.types.is_temporal(kind):
        return pa.array(column.to_pandas().astype("str"))
    return pa.array(map(_spell_object, column.to_pylist()), pa.large_string())


def _spell_object(cell: object) -> str | None:
    if isinstance(cell, list | dict):
        return orjson.dumps(cell, default=str).decode()
    return cell.hex() if isinstance(cell, bytes) else None if cell is None else str(cell)
