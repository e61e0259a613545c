"""Splitting the lines of a stream into JSON fields, or into cells under a CSV header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from procab._util import InputError, Ledger
from procab.io import (
    DELIMITERS,
    FIX_SCHEMA,
    MAX_TITLE_ROWS,
    ColumnSpec,
    Header,
    find_header,
    find_roles,
    is_comment,
    is_time_name,
    named_columns,
    positional_roles,
    split_line,
)
from procab.io.readers import RowFitter, parse_json_line, split_rows

MAX_LINE_LENGTH = 65_536
STREAM_NAME = "The stream"
NOT_JSON_MESSAGE = "the line is not a JSON object with a fix"
NO_HEADER_MESSAGE = "it is neither JSON nor a header with lat, lon and time"


class BadFixError(Exception):
    """One line cannot be used. The reason goes into that line's answer, and the stream goes on."""

    def __init__(self, reason: str, vehicle: str | None = None) -> None:
        super().__init__(reason)
        self.vehicle = vehicle


class LineSplitter:
    """Splits the lines of one stream. CSV needs a header, unless `columns` lists them."""

    def __init__(self, columns: ColumnSpec | None, ledger: Ledger) -> None:
        self._columns = columns
        self._ledger = ledger
        # Of CSV: the lines before the first row, the header among them, and the rules for rows.
        self._head: list[str] = []
        self._header: Header | None = None
        self._fitter: RowFitter | None = None
        self._has_json = False
        self._open_object = ""

    @property
    def column_names(self) -> list[str]:
        return self._header.names if self._header else []

    def split(self, line: str) -> Sequence[Sequence[str] | dict[str, Any]]:
        """Split a line into its JSON fields or its rows of cells. A header has no rows."""
        if len(line) > MAX_LINE_LENGTH:
            raise BadFixError(f"the line is longer than {MAX_LINE_LENGTH:,} characters")
        if "\0" in line.strip("\0"):
            raise BadFixError("the line holds NUL bytes; send UTF-8, or a byte order mark first")
        line = self._join_indented_json(
            line.replace("\r", " ").replace("\n", " ").strip("\ufeff\0")
        )
        if not line.strip(DELIMITERS) or line in ("[", "]") or line.startswith("```"):
            return []
        is_csv = self._header or positional_roles(self._columns)
        if line.startswith(("{", "[")) or (line.endswith("}") and not is_csv):
            self._has_json = True
            if (fields := parse_json_line(line.removesuffix(","))) is None:
                raise BadFixError(NOT_JSON_MESSAGE)
            return [fields]
        if self._fitter is None:
            self._take_header(line)
        return self._split_csv(line)

    def _join_indented_json(self, line: str) -> str:
        """Trim a line. Hold back those of an object that is printed over several, until its end."""
        if not self._open_object and line.strip() != "{":
            return line.strip(" ")
        text = self._open_object + line + "\n"
        indent = text.index("{")
        is_inside = not self._open_object or line[: indent + 1].isspace() or not line
        self._open_object = text if is_inside and len(text) <= MAX_LINE_LENGTH else ""
        return "" if self._open_object else text.strip()

    def _split_csv(self, line: str) -> Sequence[Sequence[str]]:
        """Fit a line to the header by the rules of a file. One line may hold several fixes."""
        if self._fitter is None or self._header is None:
            return []
        cells = split_line(line, self._header.delimiter)
        width = len(self._header.names)
        if cells in self._header.rows or not any(cells) or is_comment(cells, width):
            return []
        if len(cells) == width:
            self._fitter.has_closing_delimiter = False
            return [cells]
        misfit = BadFixError(f"the line does not have the {width} cells of the header")
        lists, lines, open_quote = split_rows(f"{line}\n".encode(errors="replace"), self._fitter, 0)
        try:
            table = self._fitter.fit(lists, lines[:-1])
        except InputError as error:
            raise misfit from error
        needed = max(self._fitter.roles.get(role, 0) for role in ("lat", "lon", "time"))
        if open_quote or len(cells) <= needed:
            raise misfit
        table.issue_warnings(self._ledger)
        return list(zip(*(column.to_pylist() for column in table.cells.columns), strict=True))

    def _take_header(self, line: str) -> None:
        """Seek the CSV header in the lines so far, as in a file, until this one is below it."""
        if self._has_json and not positional_roles(self._columns):
            raise BadFixError(NOT_JSON_MESSAGE)
        self._head = [*self._head[-MAX_TITLE_ROWS:], line]
        given = named_columns(self._columns)
        roles: dict[str, str] = {}
        try:
            header = find_header(self._head, STREAM_NAME, FIX_SCHEMA, self._columns)
            roles = FIX_SCHEMA.match_roles(header.names, given)
            has_geometry = FIX_SCHEMA.geometry_columns(header.names, given)
            required = [] if has_geometry else ["lat", "lon"]
            if "date" not in roles and not any(map(is_time_name, header.names)):
                required.append("time")
            schema = replace(FIX_SCHEMA, required=tuple(required))
            named = {role: name for role, name in given.items() if role in schema.names}
            find_roles(header.names, STREAM_NAME, schema, named)
        except InputError as error:
            is_finished = not line.startswith("#") and line.count('"') % 2 == 0
            if len(self._head) >= MAX_TITLE_ROWS or ("lat" in roles and is_finished):
                raise
            # A title is passed over as in a file, but what may be a fix is owed an answer.
            if is_finished and len(re.findall(r"\d[.,]\d+", line)) > 1:
                raise BadFixError(NO_HEADER_MESSAGE) from error
            return
        self._header = header
        cells = split_line(line, header.delimiter)
        if header.end < len(self._head) and not is_comment(cells, len(header.names)):
            self._fitter = RowFitter(STREAM_NAME, header, FIX_SCHEMA, given)
