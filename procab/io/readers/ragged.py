"""Fitting rows of any length to the header of a delimited file."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import AssumptionWarning, InputError, Ints
from procab.io.cells import Column, matches, to_numbers
from procab.io.columns import Schema
from procab.io.files import check_table_size
from procab.io.table import Table

# A line that is a decimal number, a time or a truth value, and so no piece of a text.
VALUE_PATTERN = r"(?im)^ *(true|false|[-+\d TZ/]*\d[.,:]\d[-+\d .:TZE]*)$"
# The column with unquoted text is sought in this many wide rows.
SAMPLE_ROWS = 50


class RowFitter:
    """Fits the rows of one file or stream to its header.

    Short rows are filled up, and empty cells beyond the header are dropped. Other wide rows are
    refused, unless the last columns repeat for each fix, or one column holds unquoted text.
    """

    def __init__(
        self, name: str, names: list[str], delimiter: str, schema: Schema, given: Mapping[str, str]
    ) -> None:
        self.name = name
        self.names = names
        self.delimiter = delimiter
        self._roles = {role: names.index(n) for role, n in schema.match_roles(names, given).items()}
        self._coordinates = [self._roles[role] for role in schema.required if role in self._roles]
        self._has_closing_delimiter = True
        self._repeated_columns = 0
        self._text_column: int | None = None

    def fit(self, rows: Any, lines: Ints) -> Table:
        """Make a table of lists of cells, which begin on these lines."""
        width = len(self.names)
        cells = rows.flatten()
        trimmed = pc.utf8_trim_whitespace(cells)
        counts = np.asarray(pc.list_value_length(rows), np.int64)
        starts = np.cumsum(counts) - counts
        # A row that begins with "#" and fits the header may well be that of the vehicle "#7".
        first = trimmed.take(starts)
        is_comment = np.where(counts == 1, matches(first, "^#"), matches(first, "^#+( |$)"))
        is_row = ~is_comment | (counts == width)
        starts, counts, lines = starts[is_row], counts[is_row], lines[is_row]
        filled = np.flatnonzero(np.append(True, pc.binary_length(trimmed)))
        used = filled[np.searchsorted(filled, starts + counts, "right") - 1] - starts
        self._has_closing_delimiter &= not ((counts == width) | (used == counts))[
            counts >= width
        ].any()

        is_wide = used > width
        if not self._repeated_columns and 2 * is_wide.sum() > (used > 0).sum():
            self._repeated_columns = self._find_repeats(rows[np.flatnonzero(is_row)[used.argmax()]])
        shifts = np.zeros(len(starts), int)
        texts = {}
        if size := self._repeated_columns:
            shifted_from = (
                len(self.names)
                - self.names[::-1].index(next(filter(None, self.names[::-1])))
                - size
            )
            is_whole = ((used - shifted_from) % size == 0) | ((counts - shifted_from) % size == 0)
            self._refuse(lines[:-1][(is_wide & ~is_whole)[:-1]])  # The last may be cut off.
            groups = np.maximum(-((shifted_from - used) // size), 1)
            lengths = np.add.reduceat(
                np.append(pc.binary_length(cells), 0),
                np.c_[starts, starts + np.minimum(counts, shifted_from)].ravel(),
            )
            check_table_size(self.name, cells.nbytes, int(lengths[::2] @ groups))
            shifts = size * (
                np.arange(groups.sum()) - np.repeat(np.cumsum(groups) - groups, groups)
            )
            starts, counts, lines = (np.repeat(each, groups) for each in (starts, counts, lines))
        else:
            surplus = np.maximum(counts - width - self._has_closing_delimiter, 0)
            shifted_from = width
            if self._text_column is None:
                sample = np.flatnonzero(surplus)[:SAMPLE_ROWS]
                self._text_column = self._find_text_column(
                    [
                        (cells[starts[i] :][: counts[i]].to_pylist(), surplus[i], is_wide[i])
                        for i in sample
                    ]
                )
            if self._text_column is not None:
                shifted_from = self._text_column + 1
                begin = starts + np.minimum(self._text_column, counts)
                bounds = np.c_[begin, np.minimum(begin + surplus + 1, starts + counts)].ravel()
                pieces = pa.LargeListArray.from_arrays(np.append(bounds, len(cells)), cells)
                pieces = pieces.take(np.arange(0, len(bounds), 2))
                stacked = _join(pieces, "\n")
                is_text = matches(stacked, r"\pL") & ~matches(stacked, VALUE_PATTERN)
                shifts = np.where(is_text, surplus, 0)
                texts[self._text_column] = pc.utf8_trim_whitespace(_join(pieces, self.delimiter))
            self._refuse(lines[is_wide & (shifts == 0)])

        columns = []
        for column in range(width):
            offsets = column + shifts * (column >= shifted_from)
            taken = trimmed.take(pa.array(starts + offsets, mask=offsets >= counts)).fill_null("")
            columns.append(
                pc.if_else(shifts > 0, texts[column], taken) if column in texts else taken
            )
        warnings = []
        if texts and shifts.any():
            # Decimal commas make a row wide too, and leave whole degrees.
            for column in self._coordinates:
                self._refuse(lines[(shifts > 0) & ~matches(columns[column], r"\d[.,]\d|\d{6}|^$")])
            for role in {"accuracy", "speed", "heading"} & set(self._roles):
                self._refuse(lines[(shifts > 0) & matches(columns[self._roles[role]], r"^\pL{2}")])
            warnings.append(
                AssumptionWarning(
                    f"In {self.name}, surplus cells are taken as text of column "
                    f"{self.names[shifted_from - 1]!r}, which lacks its quotes."
                )
            )
        return Table(self.name, pa.table(columns, self.names), lines, warnings=tuple(warnings))

    def _find_repeats(self, row: Any) -> int:
        """Return the number of last columns that repeat along a row, each time nearby; or 0."""
        if not {"lat", "lon"} <= set(self._roles):
            return 0
        width = max(index for index, name in enumerate(self.names, 1) if name)
        numbers = to_numbers(row.values)
        first = min(self._roles.get(role, width) for role in ("lat", "lon", "time"))
        for size in range(width - first, min(width, (len(numbers) - width) // 2) + 1):
            track = [numbers[self._roles[role] :: size][:3] for role in ("lat", "lon")]
            if np.allclose(np.diff(track), 0, atol=max(0.1, np.abs(track).min() / 1000)):
                return size
        return 0

    def _find_text_column(self, sample: list[tuple[list[str], int, bool]]) -> int | None:
        """Find the column at which the surplus cells are most like text; None if it is unclear."""
        scores = np.zeros(len(self.names))
        for cells, surplus, is_wide in sample:
            # In prose, a space follows a comma.
            is_spaced = np.array([bool(re.match(r" \w", cell)) for cell in cells])
            is_value = np.array([bool(re.match(VALUE_PATTERN, cell)) for cell in cells])
            has_letter = np.array([any(map(str.isalpha, cell)) for cell in cells])
            if is_wide or (is_spaced.any() and not is_spaced[is_value].any()):
                for column in range(len(scores)):
                    span = slice(column, column + surplus + 1)
                    if has_letter[span].any() and not is_value[span].any():
                        scores[column] += has_letter[span].sum() + is_spaced[span][1:].sum()
        best = np.flatnonzero(scores == scores.max())
        has_role = any(best[0] <= column <= best[-1] for column in self._roles.values())
        return None if has_role or not scores.any() else int(best[-1])

    def _refuse(self, lines: Ints) -> None:
        if len(lines):
            raise InputError(
                f"{self.name}, line {lines[0]}: there are more than {len(self.names)} cells. "
                f"Put quotes round any value that holds {self.delimiter!r}."
            )


def _join(lists: Column, separator: str) -> Column:
    return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))
