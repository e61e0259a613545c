"""Reading route queries from standard input as they arrive, as lines of CSV or of JSON.

The lines that have arrived together are put under the header, and read as a file is.
"""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from procab._util import DroppedDataWarning, InputError, option
from procab.io import (
    COMPRESSIONS,
    Arrivals,
    Header,
    Source,
    Text,
    WrongColumnsError,
    cell_texts,
    find_header,
    join_blocks,
    load_table,
    named_columns,
    one_cell,
    split_line,
)
from procab.io.readers import SNIFF_BYTES, decode, is_json, line_blocks, parse_json_line
from procab.traces.queries import Ends, Queries
from procab.traces.query_tables import QueryReader, copied_columns

NAME = "standard input"
MAX_PART_BYTES = 2**24
# If more of the lines that came together are unreadable, the fault is in the whole table.
MAX_UNREADABLE_LINES = 20
# A quotation mark that stays open for more lines is a stray one.
MAX_QUOTED_LINES = 1000
CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")


def read_arriving_queries(reader: QueryReader) -> Iterator[Queries]:
    """Yield the queries that have arrived, whenever standard input pauses.

    A line that cannot be read becomes a query with a `problem`. Input that ends without a pause,
    or that does not consist of lines, is read whole.
    """
    arrivals = Arrivals(MAX_PART_BYTES)
    start = b""
    for block in arrivals:
        start += block
        if re.search(rb"\S.*[\r\n]", start[:SNIFF_BYTES]) or len(start) >= SNIFF_BYTES:
            break
    blocks = itertools.chain([start], arrivals)
    if arrivals.has_ended or not _has_lines(start):
        yield reader.read(Source.from_bytes(join_blocks(blocks, NAME)))
        return
    parser = _LineParser(reader, is_json(decode(start[:SNIFF_BYTES])))
    for lines in line_blocks(blocks, NAME, MAX_PART_BYTES):
        yield from parser.add(lines.decode().split("\n")[:-1])
    yield from parser.finish()


def _has_lines(start: bytes) -> bool:
    """Tell CSV and JSON lines from binary formats, XML, and JSON that is spread over lines."""
    if start[:3] in COMPRESSIONS or CONTROL_BYTES.search(start[:SNIFF_BYTES]):
        return False
    line = decode(start.lstrip().partition(b"\n")[0]).strip()
    return not line.startswith(("<", "[", "{")) or parse_json_line(line) is not None


class _LineParser:
    """Gathers lines until they can be read: the header, a quoted cell or a date may need more."""

    def __init__(self, reader: QueryReader, is_json_lines: bool) -> None:
        self._reader = reader
        self._is_json = is_json_lines
        self._header: Header | None = None
        self._head: list[str] = []
        self._waiting: list[str] = []
        self._lines_before = 0
        self._rows_before = 0
        self._has_ids = False

    def add(self, lines: list[str]) -> Iterator[Queries]:
        self._waiting += lines
        if not (self._is_json or self._find_header()):
            return
        if self._rows(self._waiting) is None:
            self._reader.ledger.note("Some answers wait for a closing quotation mark.")
        else:
            yield from self._read_waiting(may_wait=True)

    def finish(self) -> Iterator[Queries]:
        yield from self._read_waiting(may_wait=False)
        if not self._rows_before:
            raise InputError(f"{NAME} has no queries.")

    def _find_header(self) -> bool:
        """Seek the header of CSV, and tell whether a line has come after it."""
        if self._header is None:
            reader = self._reader
            header = find_header(self._waiting, NAME, reader.schema, reader.reading.columns)
            if not any(map(str.strip, self._waiting[header.end :])):
                return False
            self._header = header
            self._head = self._waiting[: header.end]
            del self._waiting[: header.end]
        return True

    def _rows(self, lines: list[str]) -> list[str] | None:
        """Join the lines of each row; None if a quotation mark is still open."""
        if self._header is None or not any('"' in line for line in lines):
            return lines
        # The empty line at the end becomes a row of its own, unless a quotation mark is open.
        cells = csv.reader([*lines, ""], delimiter=self._header.delimiter, skipinitialspace=True)
        ends = [0, *(cells.line_num for _ in cells)]
        rows = ["\n".join(lines[start:end]) for start, end in itertools.pairwise(ends[:-1])]
        open_lines = lines[ends[-2] :]
        if len(open_lines) > MAX_QUOTED_LINES:
            return rows + open_lines
        return None if open_lines else rows

    def _read_waiting(self, *, may_wait: bool) -> Iterator[Queries]:
        try:
            parts = [self._parse(self._waiting)]
        except InputError:
            if not self._reader.date_order.is_open:
                parts = self._parse_apart()
            elif may_wait:
                self._reader.ledger.note(
                    "Some answers wait for a date that shows the order of day and month. To get "
                    f"them at once, give {option('time_format')}."
                )
                return
            else:
                raise
        self._waiting = []
        yield from filter(None, parts)

    def _parse_apart(self) -> list[Queries | None]:
        """Find the unreadable rows among those that wait, by bisection, and read the others."""
        parts: list[Queries | None] = []
        unreadable = 0
        stack = [self._rows(self._waiting) or self._waiting]
        while stack:
            rows = stack.pop()
            try:
                parts.append(self._parse(rows))
            except InputError as error:
                has_wrong_header = isinstance(error, WrongColumnsError) and not self._is_json
                if has_wrong_header or unreadable == MAX_UNREADABLE_LINES:
                    raise
                if len(rows) > 1:
                    stack += rows[len(rows) // 2 :], rows[: len(rows) // 2]
                else:
                    parts.append(self._unreadable(rows[0], error))
                    unreadable += 1
        return parts

    def _parse(self, rows: list[str]) -> Queries | None:
        """Read the next rows, and count them. Blank lines and comments give None."""
        reader = self._reader
        text = "".join(row + "\n" for row in rows)
        queries = None
        if text.strip():
            content = "\n".join([*self._head, text]).encode()
            source = Source.from_bytes(content, ".jsonl" * self._is_json)
            table = load_table(source, reader.schema, reader.reading.columns)
            if any(isinstance(warning, DroppedDataWarning) for warning in table.warnings):
                raise InputError(str(table.warnings[-1]))
            if len(table):
                table = replace(table, row_numbers=table.row_numbers + self._lines_before)
                queries = reader.parse(table, self._rows_before)
                self._rows_before += len(queries)
                self._has_ids |= "id" in table.roles
                if self._has_ids and "id" not in table.roles:
                    queries = replace(queries, id=np.full(len(queries), "", object))
        self._lines_before += text.count("\n")
        return queries

    def _sure_cells(self, row: str) -> dict[str, object]:
        """Give what can be read of an unreadable row. In CSV, all but the first may be shifted."""
        if self._header is None:
            return {key: cell for key, cell in (parse_json_line(row) or {}).items() if key}
        return dict(
            zip(self._header.names[:1], split_line(row, self._header.delimiter), strict=False)
        )

    def _unreadable(self, row: str, error: InputError) -> Queries:
        """Make the query that stands for an unreadable row, and count it."""
        names = self._header.names if self._header else []
        cells = self._sure_cells(row)
        given = named_columns(self._reader.reading.columns)
        roles = self._reader.schema.match_roles(names or list(cells), given)
        # A number in the place of a missing id could be taken for one of the user's own.
        self._has_ids |= "id" in roles or '"id"' in row
        nowhere = Ends.points([np.nan], [np.nan])
        query = Queries.between(
            nowhere,
            nowhere,
            ids=cell_texts(one_cell(cells.get(roles.get("id", ""), ""))) if self._has_ids else None,
            extra_columns={name: Text([None]) for name in copied_columns(names, roles)},
            rows_before=self._rows_before,
        )
        line = len(self._head) + self._lines_before + 1
        self._rows_before += 1
        self._lines_before += row.count("\n") + 1
        reason = re.sub(rf"^{NAME}(, \w+ \d+)?", f"line {line}", str(error))
        return replace(query, problem=reason.removesuffix("."))
