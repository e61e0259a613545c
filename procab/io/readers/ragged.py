"""Fitting rows of any length to the header of a delimited file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import AssumptionWarning, Bools, InputError, Ints
from procab.io.cells import Column, matches, to_numbers
from procab.io.columns import Schema
from procab.io.files import check_table_size
from procab.io.header import Header, is_comment
from procab.io.table import Table

# A decimal number, a time or a truth value, none of which is a piece of a text.
VALUE_PATTERN = r"(?im)^ *(true|false|[-+\d TZ/]*\d[.,:]\d[-+\d .:TZE]*)$"
# The column with unquoted text is sought in this many wide rows.
SAMPLE_ROWS = 50


class Rows(NamedTuple):
    """Runs of `cells`: where each starts, its length, that without empty last cells, its line."""

    cells: Column
    starts: Ints
    counts: Ints
    filled: Ints
    lines: Ints

    def take(self, rows: Ints | Bools) -> "Rows":
        return Rows(self.cells, *(each[rows] for each in self[1:]))

    def column(self, offsets: Ints | int) -> Column:
        indices = pa.array(self.starts + offsets, mask=offsets >= self.counts)
        return pc.utf8_trim_whitespace(self.cells.take(indices).fill_null(""))

    def join(self, begin: int, end: Ints | int, separator: str) -> Column:
        bounds = [self.starts + np.minimum(offset, self.counts) for offset in (begin, end)]
        offsets = np.append(np.transpose(bounds), len(self.cells))
        lists = pa.LargeListArray.from_arrays(offsets, self.cells)[::2]
        return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))


class RowFitter:
    """Fits the rows of one file or stream to its header.

    Short rows are filled up, and empty cells beyond the header are dropped. Other wide rows are
    refused, unless the last columns repeat for each fix, or one column holds unquoted text.
    """

    def __init__(self, name: str, header: Header, schema: Schema, given: Mapping[str, str]) -> None:
        self.name = name
        self.names = names = header.names
        self.delimiter = header.delimiter
        self.has_closing_delimiter = True
        self.roles = {role: names.index(n) for role, n in schema.match_roles(names, given).items()}
        self._required = schema.required
        self._repeated = range(0)
        self._text_column: int | None = None

    def fit(self, lists: Column, lines: Ints) -> Table:
        """Make a table of lists of cells, which begin on these lines."""
        width = len(self.names)
        cells = lists.flatten()
        counts = np.asarray(pc.list_value_length(lists), np.int64)
        ends = np.cumsum(counts)
        starts = ends - counts
        filled_ends = np.flatnonzero(np.append(True, pc.binary_length(pc.ascii_trim(cells, " \t"))))
        filled = filled_ends[np.searchsorted(filled_ends, ends, "right") - 1] - starts
        rows = Rows(cells, starts, counts, filled, lines)
        is_row = filled > 0
        for row in np.flatnonzero(
            np.asarray(pc.match_substring_regex(rows.column(0), "^(#|```)")) & (counts != width)
        ):
            is_row[row] = not is_comment(lists[row].as_py(), width)
        rows = rows.take(is_row)
        if not self._repeated and 2 * (rows.filled > width).sum() > len(rows.lines):
            self._repeated = self._find_repeats(rows)
        return self._unfold(rows) if self._repeated else self._join_text(rows)

    def _table(self, rows: Rows, shifts: Ints, first_shifted: int) -> Table:
        columns = [rows.column(i + shifts * (i >= first_shifted)) for i in range(len(self.names))]
        return Table(self.name, pa.table(columns, self.names), rows.lines)

    def _find_repeats(self, rows: Rows) -> range:
        """Find the last columns that repeat along the longest row, with positions close by."""
        if {"lat", "lon"} <= set(self.roles):
            row = rows.filled.argmax()
            numbers = to_numbers(rows.cells.slice(rows.starts[row], rows.filled[row]))
            end = max(number for number, name in enumerate(self.names, 1) if name)
            latest = min(self.roles.get(role, end) for role in ("lat", "lon", "time"))
            for size in range(end - latest, min(end, (len(numbers) - end) // 2) + 1):
                track = np.array([numbers[self.roles[r] :: size][:3] for r in ("lat", "lon")])
                if np.allclose(track[:, 1:], track[:, :-1], rtol=0.001, atol=0.1):
                    return range(end - size, end)
        return range(0)

    def _unfold(self, rows: Rows) -> Table:
        """Make a row of each repeat of the last columns."""
        first = self._repeated.start
        size = len(self._repeated)
        is_broken = ((rows.filled - first) % size > 0) & ((rows.counts - first) % size > 0)
        is_broken[-1:] = False  # The last line may be cut off.
        self._refuse(rows, is_broken & (rows.filled > len(self.names)))
        repeats = np.maximum(np.ceil((rows.filled - first) / size).astype(int), 1)
        copied_bytes = np.asarray(pc.binary_length(rows.join(0, first, ""))) @ repeats
        check_table_size(self.name, rows.cells.nbytes, int(copied_bytes))
        owners = np.repeat(np.arange(len(repeats)), repeats)
        positions = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return self._table(rows.take(owners), size * positions, first)

    def _join_text(self, rows: Rows) -> Table:
        """Join the surplus cells of each row into the column that holds unquoted text, if any."""
        width = len(self.names)
        is_wide = rows.filled > width
        is_open = (rows.counts == width) | (is_wide & (rows.filled == rows.counts))
        self.has_closing_delimiter &= not is_open.any()
        surplus = np.maximum(rows.counts - width - self.has_closing_delimiter, 0)
        if self._text_column is None:
            self._text_column = self._find_text_column(rows, surplus)
        if (column := self._text_column) is None or not surplus.any():
            self._refuse(rows, is_wide)
            return self._table(rows, surplus, width)
        pieces = rows.join(column, column + surplus + 1, "\n")
        shifts = surplus * (matches(pieces, r"\pL") & ~matches(pieces, VALUE_PATTERN))
        table = self._table(rows, shifts, column + 1)
        is_wrong = is_wide & (shifts == 0)
        for role, cells in ((role, table.cells.column(i)) for role, i in self.roles.items()):
            if role in self._required:  # Decimal commas widen a row too, and leave whole degrees.
                is_wrong |= (shifts > 0) & ~matches(cells, r"\d[.,]\d|\d{6}|^0?$")
            elif role in ("accuracy", "speed", "heading"):
                is_wrong |= (shifts > 0) & matches(cells, r"^\pL") & (self.roles[role] > column)
        self._refuse(rows, is_wrong)
        text = pc.utf8_trim_whitespace(rows.join(column, column + shifts + 1, self.delimiter))
        name = self.names[column]
        warning = AssumptionWarning(f"Surplus cells are taken as unquoted text of column {name!r}.")
        return replace(table, cells=table.cells.set_column(column, name, text), warnings=(warning,))

    def _find_text_column(self, rows: Rows, surplus: Ints) -> int | None:
        """Find the column at which the surplus cells are most like text; None if it is unclear."""
        scores = np.zeros(len(self.names))
        for row in np.flatnonzero(surplus)[:SAMPLE_ROWS]:
            cells = rows.cells.slice(rows.starts[row], rows.counts[row]).to_pylist()
            is_value, has_letter, is_spaced = (
                np.array([bool(re.search(pattern, cell)) for cell in cells])
                for pattern in (VALUE_PATTERN, r"[^\W\d]", r"^ \w")
            )
            # In prose a space follows each comma, which tells only if none precedes the values.
            is_spaced &= not is_spaced[is_value].any()
            if rows.filled[row] > len(scores) or is_spaced.any():
                for column in range(len(scores)):
                    span = slice(column, column + surplus[row] + 1)
                    if has_letter[span].any() and not is_value[span].any():
                        scores[column] += has_letter[span].sum() + 2 * is_spaced[span][1:].sum()
        best = np.flatnonzero(scores == scores.max())
        has_role = any(best[0] <= column <= best[-1] for column in self.roles.values())
        return None if has_role or not scores.any() else int(best[-1])

    def _refuse(self, rows: Rows, where: Bools) -> None:
        if where.any():
            raise InputError(
                f"{self.name}, line {rows.lines[where][0]}: there are more than {len(self.names)} "
                f"cells. Put quotes round any value that holds {self.delimiter!r}."
            )
