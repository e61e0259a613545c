"""The reader of CSV and other delimited text."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

import pandas as pd

from procab._util import InputError, option
from procab.io.columns import ColumnSpec, Schema
from procab.io.files import check_table_size
from procab.io.header import (
    DELIMITERS,
    MAX_TITLE_ROWS,
    WrongColumnsError,
    apply_header,
    find_header,
    find_roles,
    named_columns,
    positional_roles,
    split_line,
)
from procab.io.readers.frames import from_rows
from procab.io.readers.input_file import InputFile
from procab.io.readers.text import checked_text
from procab.io.table import Table


class CsvLayout(NamedTuple):
    """How a delimited file is laid out.

    Attributes:
        header: The names of the columns.
        delimiter: The character between cells.
        skipped_lines: The number of lines before the first row: any titles, and the header.
    """

    header: list[str]
    delimiter: str
    skipped_lines: int

    @classmethod
    def detect(
        cls, text: str, name: str, schema: Schema, columns: ColumnSpec | None
    ) -> tuple[Self, str]:
        """Find the layout from the first lines. Return it, and the text from the first row on."""
        head = io.StringIO(text[:1_000_000], newline="")
        first_lines = list(itertools.islice(head, MAX_TITLE_ROWS))
        given = named_columns(columns)
        if header := positional_roles(columns):
            skipped, delimiter = _find_first_row(first_lines, len(header), name)
        else:
            header_line, delimiter = find_header(first_lines, schema, given)
            header = split_line(first_lines[header_line], delimiter)
            skipped = header_line + 1
        first_row_start = sum(map(len, first_lines[:skipped]))
        return cls(header, delimiter, skipped), text[first_row_start:]

    def parse(self, text: str, name: str, lines_before: int) -> pd.DataFrame:
        """Parse rows that come after `lines_before` lines of the file, and name their columns."""
        cells = parse_cells(text, name, self.delimiter, len(self.header), lines_before)
        return apply_header(cells, self.header)


def read_delimited(file: InputFile) -> Iterator[Table]:
    text = checked_text(file.read(), file.name)
    if text.strip():
        layout, text = CsvLayout.detect(text, file.name, file.schema, file.columns)
        try:
            rows = layout.parse(text, file.name, layout.skipped_lines)
        except InputError:
            # Report a wrong header first, since it makes the rows seem irregular too.
            if not file.schema.geometry_columns(layout.header, named_columns(file.columns)):
                find_roles(layout.header, file.name, file.schema, file.columns)
            raise
        yield from_rows(file.name, rows)


def parse_cells(text: str, name: str, delimiter: str, width: int, skipped: int) -> pd.DataFrame:
    """Parse `width` columns of text, indexed by line. The text begins after `skipped` lines."""
    line_count = max(text.count("\n"), text.count("\r"))
    check_table_size(name, len(text), 8 * width * line_count)
    # A first row one cell wider than the header makes room for a delimiter at the end of a line.
    padding_row = delimiter.join(['""'] * (width + 1)) + "\n"
    remedy = f"Put quotes round any value that holds {delimiter!r}."

    def too_wide(line: object) -> InputError:
        return InputError(f"{name}, line {line}: there are more than {width} cells. {remedy}")

    try:
        rows = pd.read_csv(
            io.BytesIO((padding_row + text).encode()),
            sep=delimiter,
            header=None,
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).fillna("")
    except pd.errors.ParserError as error:
        # pandas counts from the padding row: its lines from 1, and its rows from 0.
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_wide(skipped + int(found[1]) - 1) from error
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            problem = "a quotation mark is never closed. Close or remove it."
            raise InputError(f"{name}, line {skipped + int(found[1])}: {problem}") from error
        raise InputError(f"{name} is not a regular table: {str(error).strip()}") from error
    rows.index += skipped
    overflows = rows.pop(rows.columns[-1]).str.strip() != ""
    if overflows.any():
        raise too_wide(overflows.idxmax())
    return rows


def _find_first_row(lines: list[str], width: int, name: str) -> tuple[int, str]:
    """Return the (number of title lines, delimiter) of a file without a header.

    The delimiter is the one that splits the most lines into `width` cells.
    """

    def fits(line: str, delimiter: str) -> bool:
        cells = split_line(line, delimiter)
        return len(cells) >= width and not any(cells[width:])

    fitting_lines = {d: sum(fits(line, d) for line in lines) for d in DELIMITERS}
    delimiter = max(DELIMITERS, key=fitting_lines.__getitem__)
    if not fitting_lines[delimiter]:
        raise WrongColumnsError(
            f"{name} does not have the {width} columns that {option('columns')} lists. "
            "Give a role for each, with - for a column to skip."
        )
    # A title fills at most one cell.
    filled = (sum(map(bool, split_line(line, delimiter))) for line in lines)
    return next((number for number, cells in enumerate(filled) if cells > 1), 0), delimiter
