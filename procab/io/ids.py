"""The ids of links and nodes, of which a whole number has one spelling: 5, not 5.0 or 5e+00."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from procab.io.table import Table

# After a comma, three zeros are thousands.
ZERO_FRACTION = re.compile(r"(-?[0-9]+)(?:\.0+|,(?!000$)0+)")
# Without its sign the exponent could be a part of a hexadecimal id, such as 12e4.
SCIENTIFIC = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{1,2}")
# A spreadsheet shows numbers from this size on as 1.23457E+11, and saves them so.
MIN_ABBREVIATED = 10**11
# A double holds every whole number below this.
MIN_INEXACT = 2**53


def plain_id(text: str) -> str:
    """Write an id that is a whole number as an integer. Any other, such as 007 or 5.1, is kept."""
    if match := ZERO_FRACTION.fullmatch(text):
        return match[1]
    if SCIENTIFIC.fullmatch(text) and (number := _parse(text)) == int(number):
        return str(int(number))
    return text


def read_ids(table: "Table", role: str) -> "pd.Series[str]":
    """Read a column of ids as text, and refuse those that have lost digits as floats."""
    import pandas as pd

    cells = table.text(role)
    may_be_float = cells.str.contains("[.,+]")
    if not (may_be_float.any() or pd.api.types.is_float_dtype(table[role])):
        return cells
    is_rounded = may_be_float.copy()
    is_rounded[may_be_float] = cells[may_be_float].map(_is_rounded).to_numpy(bool)
    if pd.api.types.is_float_dtype(table[role]):
        precision = np.finfo(table[role].dropna().to_numpy().dtype).nmant + 1
        is_rounded = pd.Series(np.abs(table.numbers(role)) >= 2**precision, cells.index)
    problem = "is an id that has lost its last digits. Save the ids as integers or as text."
    table.refuse_cells(role, is_rounded, problem)
    return cells.mask(may_be_float, cells[may_be_float].map(plain_id))


def _is_rounded(text: str) -> bool:
    if not SCIENTIFIC.fullmatch(text):
        return False
    number = abs(_parse(text))
    lacks_digits = len(number.as_tuple().digits) <= number.adjusted()
    return number >= (MIN_ABBREVIATED if lacks_digits else MIN_INEXACT)


def _parse(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))
