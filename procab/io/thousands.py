"""Parsing counts and amounts, which unlike coordinates may have thousands separators."""

import pandas as pd

from procab._util import Floats
from procab.io.cells import SAMPLE_CELLS, as_numbers, as_text
from procab.io.table import Table

# Unlike a comma or a point, these are never a decimal mark.
THOUSANDS_SEPARATORS = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
)


def read_amounts(table: Table, role: str) -> Floats:
    """Parse numbers that may have thousands separators, and refuse ambiguous ones: 1,200."""
    if pd.api.types.is_numeric_dtype(table[role]):
        return table.numbers(role)
    text = table.text(role)
    unseparated = text.str.replace(f"[{THOUSANDS_SEPARATORS}]", "", regex=True)
    text = text.mask(_may_group_thousands(text, THOUSANDS_SEPARATORS), unseparated)
    for mark, word in ((",", "comma"), (".", "point")):
        grouped = _may_group_thousands(text, mark)
        # A cell such as 1,25 shows that the mark is a decimal one.
        if not grouped.any() or (text.str.fullmatch(rf"[+-]?\d*[{mark}]\d+") & ~grouped).any():
            continue
        # A cell such as 1,200,000 or 1,200.5 shows that it separates thousands.
        if (grouped & text.str.contains(f"[{mark}].*[,.]")).any():
            return as_numbers(text.str.replace(mark, ""))
        # A point is a decimal one, unless the table writes its fractions with a comma.
        if mark == "," or any(_has_decimal_comma(cells) for _, cells in table.rows.items()):
            problem = f"may have a decimal {word} or a thousands separator."
            table.refuse_cells(role, grouped, f"{problem} Write it without a {word}.")
    return as_numbers(text)


def _may_group_thousands(text: "pd.Series[str]", marks: str) -> "pd.Series[bool]":
    """Tell which cells could be numbers with one of these marks as the thousands separator."""
    return text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+(?:[,.]\d+)?")


def _has_decimal_comma(cells: "pd.Series[str]") -> bool:
    text = as_text(cells.head(SAMPLE_CELLS))
    return bool((text.str.fullmatch(r"[+-]?\d+,\d+") & ~_may_group_thousands(text, ",")).any())
