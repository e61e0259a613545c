"""The reader of CSV and other delimited text.

Arrow parses the blocks in which each line is a row of the header's width. The others are split
into lists of cells, which `RowFitter` fits to the header.
"""

import csv
import io
import itertools
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import InputError, Ints, parallel_map
from procab.io.files import check_table_size
from procab.io.header import (
    MAX_TITLE_ROWS,
    Header,
    find_header,
    find_roles,
    named_columns,
)
from procab.io.readers.input_file import InputFile
from procab.io.readers.ragged import RowFitter
from procab.io.readers.text import line_blocks, refuse_binary
from procab.io.table import Table

# A quotation mark that stays open for longer than this is taken for a stray one.
MAX_QUOTED_BYTES = 2**24


def read_delimited(file: InputFile, header: Header | None = None) -> Iterator[Table]:
    """Read batches of rows, as text. The header is sought, unless the format prescribes one."""
    blocks = line_blocks(file.blocks(), file.name)
    first = next(blocks, b"")
    if len(first) < 2**20:  # A last line without an end comes by itself.
        first += next(blocks, b"")
    if not first or first.isspace():
        return
    refuse_binary(b"\0" in first, file.name)
    head = list(itertools.islice(io.BytesIO(first), MAX_TITLE_ROWS + 1))
    lines = [line.decode()[:-1] for line in head]
    header = header or find_header(lines, file.name, file.schema, file.columns)
    given = named_columns(file.columns)
    fitter = RowFitter(file.name, header, file.schema, given)
    blocks = itertools.chain([first[sum(map(len, head[: header.end])) :]], blocks)
    try:
        for table in _parse_blocks(blocks, fitter, header.end):
            yield _drop_rows(table, [[""] * len(header.names), *header.rows])
    except InputError:
        # A wrong header is reported first, since it makes the rows seem irregular too.
        if header.rows and not file.schema.geometry_columns(header.names, given):
            find_roles(header.names, file.name, file.schema, file.columns)
        raise


def _parse_blocks(blocks: Iterator[bytes], fitter: RowFitter, line: int) -> Iterator[Table]:
    """Parse blocks that begin after this line. A row within open quotes waits for the next."""
    parse = partial(_parse_regular, fitter=fitter)
    unfinished = b""
    for block, cells in itertools.chain([parse(next(blocks))], parallel_map(parse, blocks)):
        if cells is not None and not unfinished:
            yield Table.numbered(fitter.name, cells, line)
            line += len(cells)
            continue
        rows, starts, unfinished = split_rows(unfinished + block, fitter, line)
        yield fitter.fit(rows, starts[:-1])
        line = starts[-1] - 1
        if len(unfinished) > MAX_QUOTED_BYTES:
            break
    if unfinished.count(b"\n") > 1 or len(unfinished) > MAX_QUOTED_BYTES:
        raise _stray_quote(fitter.name, line + 1)
    if unfinished:  # The last line is cut off.
        yield from _parse_blocks(iter([unfinished[:-1] + b'"\n']), fitter, line)


def _parse_regular(block: bytes, fitter: RowFitter) -> tuple[bytes, pa.Table | None]:
    """Return a block with its cells, or with None unless each line is a plain row."""
    from pyarrow import csv as arrow_csv

    refuse_binary(b"\0" in block, fitter.name)
    line_count = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    check_table_size(fitter.name, len(block), 8 * len(fitter.names) * int(line_count))
    has_quotes = b'"' in block
    options = _arrow_options(tuple(fitter.names), fitter.delimiter, has_quotes)
    try:
        cells = arrow_csv.read_csv(pa.BufferReader(block), *options)
    except pa.ArrowInvalid:
        return block, None
    # Arrow keeps the spaces after a delimiter, and does not see a quotation mark after them.
    if has_quotes:
        is_padded = any(pc.any(pc.starts_with(column, " ")).as_py() for column in cells.columns)
    else:
        is_padded = f"{fitter.delimiter} ".encode() in block[:200]
    if is_padded or len(cells) != line_count or "\n" in cells.columns[-1][-1].as_py():
        return block, None
    return block, cells


@lru_cache(16)
def _arrow_options(names: tuple[str, ...], delimiter: str, has_quotes: bool) -> tuple[Any, ...]:
    from pyarrow import csv as arrow_csv

    as_text = dict.fromkeys(names, pa.large_string())
    return (
        arrow_csv.ReadOptions(use_threads=False, block_size=2**24, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=delimiter, quote_char=has_quotes and '"', ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=as_text),
    )


def split_rows(block: bytes, fitter: RowFitter, line: int) -> tuple[Any, Ints, bytes]:
    """Split the lines after `line` into (lists of cells, their first lines, an unfinished row).

    The lines have one more entry, for the row that comes next.
    """
    delimiter = fitter.delimiter
    if b'"' not in block:
        texts = pc.split_pattern(pa.array([block], pa.large_string()), "\n").values[:-1]
        if delimiter == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
        else:
            rows = pc.split_pattern(texts, delimiter)
        return rows, line + 1 + np.arange(len(rows) + 1), b""
    # The empty line at the end becomes a row of its own, unless a quotation mark is open.
    lines = [*io.StringIO(block.decode()), "\n"]
    is_padded = delimiter == " " or b' "' in block
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded)
    cells: list[str] = []
    bounds = [0, 0]  # For each row, the numbers of cells and of lines before it.
    for row in reader:
        cells += row or [""]
        bounds += len(cells), reader.line_num
    offsets, starts = np.reshape(bounds[:-2], (-1, 2)).T
    for start in np.flatnonzero(np.diff(starts) > 1):
        if _has_stray_quote(lines[starts[start] : starts[start + 1]], fitter):
            raise _stray_quote(fitter.name, line + 1 + starts[start])
    rows = pa.LargeListArray.from_arrays(offsets, pa.array(cells, pa.large_string()))
    return rows, line + 1 + starts, "".join(lines[starts[-1] : -1]).encode()


def _has_stray_quote(lines: list[str], fitter: RowFitter) -> bool:
    """Tell whether a row of several lines is several rows, which two stray marks have joined."""
    try:
        next(csv.reader(lines, delimiter=fitter.delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    fewest = min(line.count(fitter.delimiter) for line in lines if line.strip())
    return fewest >= max(len(fitter.names) - 1, 2)


def _drop_rows(table: Table, unwanted: list[list[str]]) -> Table:
    """Drop the rows that equal any of these."""
    firsts = pa.array([cell for row in unwanted for cell in row[:1]], pa.large_string())
    # In most files the first column shows that there is nothing to drop, which is far quicker.
    suspects = pc.is_in(table.cells.column(0), firsts)
    if not pc.any(suspects).as_py():
        return table
    rows = np.flatnonzero(suspects)
    columns = [pc.utf8_trim_whitespace(column) for column in table.cells.take(rows).columns]
    is_kept = np.ones(len(table), bool)
    for cells in unwanted:
        is_kept[rows] &= ~np.all(list(map(pc.equal, columns, cells)), axis=0)
    return table.take(np.flatnonzero(is_kept))


def _stray_quote(name: str, line: int) -> InputError:
    return InputError(f"{name}, line {line}: a quotation mark is never closed. Close or remove it.")
