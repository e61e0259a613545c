"""Columns of results as JSON, encoded without a Python object for each number or record."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson

from procab._util import Bools, Floats, Ints, indptr_from_sizes
from procab.io.results import NullableInts, Text
from procab.io.writers._json import Column, are_short_decimals

# JSON must escape only the first range of control characters, but terminals obey this one too.
C1_CONTROLS = re.compile(rb"\xc2([\x80-\x9f])")


def to_json(value: Any) -> bytes:
    """Encode a value as JSON, NumPy arrays included, with all control characters escaped."""
    text = orjson.dumps(value, default=_null_or_text, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"\xc2" not in text:
        return text
    return C1_CONTROLS.sub(lambda match: b"\\u%04x" % ord(match[1]), text)


def from_column(column: Any) -> Column:
    """Convert a column of `Results`, or of a DataFrame."""
    if isinstance(column, Text):
        return from_values(column, np.array([cell is None for cell in column], bool))
    if isinstance(column, list):
        return from_values(column)
    if isinstance(column, NullableInts):
        return Column(len(column.values), column.values, is_null=column.is_null)
    if isinstance(column, np.ndarray) and column.dtype == np.float64:
        return from_floats(column)
    # The rest takes pandas and Arrow, which are slow to import.
    from procab.io.writers.json_arrow import from_series

    return from_series(column)


def from_values(values: Iterable[Any], is_null: Bools | None = None) -> Column:
    """Convert Python objects of any kind, one at a time."""
    texts = list(map(to_json, values))
    indptr = indptr_from_sizes(np.fromiter(map(len, texts), np.int64))
    return from_bytes(indptr, np.frombuffer(b"".join(texts), np.uint8), is_null=is_null)


def from_floats(values: Floats) -> Column:
    """Convert numbers, with the fewest digits that give each back exactly. NaN becomes null."""
    if are_short_decimals(values):
        return Column(len(values), values)
    listed = np.frombuffer(to_json(np.ascontiguousarray(values))[1:-1], np.uint8)
    is_comma = listed == ord(",")
    ends = np.flatnonzero(is_comma) - np.arange(len(values) - 1)
    text = listed[~is_comma]
    return from_bytes(np.concatenate([[0], ends, [len(text)]]), text)


def from_words(words: list[str], index: Ints) -> Column:
    """Make a column of strings, each of which is one of a few words."""
    spelt = np.array(list(map(to_json, words)))[index]
    text = spelt.view(np.uint8)
    return from_bytes(indptr_from_sizes(np.strings.str_len(spelt)), text[text > 0])


def constant(value: Any, rows: int) -> Column:
    """Make a column that has the same value in every row."""
    text = to_json(value)
    return from_bytes(np.arange(rows + 1) * len(text), np.frombuffer(text * rows, np.uint8))


def from_bytes(
    indptr: Ints, text: Ints, brackets: bytes = b"", is_null: Bools | None = None
) -> Column:
    """Make a column of values that are spelt already, and need only their brackets or quotes."""
    return Column(len(indptr) - 1, text, indptr, (), brackets, is_null)


def lists(items: Column, indptr: Ints, is_null: Bools | None = None) -> Column:
    """Make a JSON array of each group of items."""
    return Column(len(indptr) - 1, None, indptr, [items], b"[]", is_null)


def tuples(columns: list[Column], is_null: Bools | None = None) -> Column:
    """Make a JSON array of each row of some columns."""
    return Column(columns[0].rows, None, None, columns, b"[]", is_null)


def objects(members: list[Column], rows: int, is_null: Bools | None = None) -> Column:
    """Make a JSON object of each row of some columns, which come from `member`."""
    return Column(rows, None, None, members, b"{}", is_null)


def member(name: str, column: Column, *, is_optional: bool = False) -> Column:
    """Name a column, for `objects`. Where an optional one is null, it is left out."""
    return column.member(to_json(name) + b":", is_optional)


def _null_or_text(value: Any) -> str | None:
    import pandas as pd

    if isinstance(value, bytes):
        return value.hex()
    return None if pd.isna(value) else str(value)
