"""The reader of JSON: one document or many, of which each may follow some text on its line."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

from procab._util import DroppedDataWarning, InputError, Ints
from procab.io.columns import ColumnSpec, Schema
from procab.io.readers.input_file import BLOCK_BYTES, InputFile
from procab.io.readers.nested import TOO_DEEP, RecordFinder
from procab.io.readers.text import MAX_NESTING_DEPTH, SNIFF_BYTES, checked_text, decode, line_blocks
from procab.io.table import Table

# GeoJSON text sequences put a record separator before each feature.
SEPARATOR = re.compile(r"[\s\x1e,]*")
LIST_END = re.compile(r"\s*\]")
PREFIX = re.compile(r"[^{]*")
# Text and then an object, unless it is a comment above CSV, or a row with coordinates of its own.
PREFIXED_LINE = re.compile(r'(?![#\s]|\[\s*[\[{]|[^{]*\.\d+[\s,;|]+-?\d+\.\d{3})[^{"\n]+\s\{ ?"')
PREFIX_FIELDS = {"t": r"\d{4}-\d\d-\d\d[T ][\d:.+Z-]+", "topic": r"(?<!\S)/?[A-Za-z]\S*/\S+"}


def is_json(text: str) -> bool:
    has_prefixes = PREFIXED_LINE.match(text) and 2 * text.count("{") > text.count("\n")
    return bool(has_prefixes or re.match(r'[\s\x1e]*(?:\{\s*["}]|\[\s*[\[\]{])', text))


def read_json(file: InputFile) -> Iterator[Table]:
    """Read tables with a row for each record or feature; no table if there are none."""
    finder = RecordFinder(file.name, file.schema, file.columns)
    gap = PREFIX if PREFIXED_LINE.match(decode(file.head[:SNIFF_BYTES])) else SEPARATOR
    for first_line, text in _read_parts(file):
        # The garbage collector would search the new objects again and again, in vain.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            tables = _parse_part(text, first_line, gap, finder)
        finally:
            if was_collecting:
                gc.enable()
        yield from tables


def parse_json_line(line: str) -> dict[str, Any] | None:
    """Parse a line of a stream as a JSON object, or a list of them; None if it is neither."""
    prefix = line.partition("{")[0] if PREFIXED_LINE.match(line) else ""
    with suppress(ValueError, RecursionError):
        match json.loads(line.removeprefix(prefix)):
            case dict(fields):
                return _prefix_fields(prefix) | fields
            case [dict(), *_] as objects:
                return {"": objects}
    return None


def table_from_documents(
    documents: list[Any], lines: Ints, name: str, schema: Schema, columns: ColumnSpec | None = None
) -> Table:
    """Make a table of the records in a stream's documents. Each row has the line of its own."""
    tables = RecordFinder(name, schema, columns, keeps_lines=True).find(documents, lines.tolist())
    if len({line for table in tables for line in table.row_numbers.tolist()}) < len(lines):
        raise InputError(f"{name} has a line without records.")
    return Table.concat(tables)


def json_documents(text: str, gap: re.Pattern[str] = SEPARATOR) -> Iterator[tuple[int, int, Any]]:
    """Yield (start, end, document) for each document.

    Unlike orjson and Arrow, the standard parser keeps every digit of a long id, and takes NaN.
    """
    parse = json.JSONDecoder().raw_decode
    end = 0
    while (skipped := gap.match(text, end)) and skipped.end() < len(text):
        document, end = parse(text, skipped.end())
        yield skipped.end(), end, document


def _parse_part(text: str, line: int, gap: re.Pattern[str], finder: RecordFinder) -> list[Table]:
    """Parse some lines. The last may be cut off, as by a logger that is still writing."""
    if gap is SEPARATOR and "}\n{" in text:
        # Plain JSON lines are parsed far more quickly as one list.
        with suppress(ValueError, RecursionError):
            documents = json.loads("[" + text.rstrip().replace("\n", ",") + "]")
            if len(documents) == text.count("\n"):
                return finder.find(documents, list(range(line, line + len(documents))), len(text))
    documents = []
    lines = []
    last_start = last_end = 0
    try:
        for start, end, document in json_documents(text, gap):
            line += text.count("\n", last_start, start)
            lines.append(line)
            is_prefixed = gap is PREFIX
            documents.append(
                _prefix_fields(text[last_end:start]) | document if is_prefixed else document
            )
            last_start = start
            last_end = end
    except RecursionError as error:
        raise InputError(f"{finder.name} {TOO_DEEP}") from error
    except ValueError as error:
        rest = text[last_end:].lstrip()
        line += text.count("\n", last_start, len(text) - len(rest))
        place = f"{finder.name}, line {line}"
        if not documents or "\n" in rest.rstrip():
            raise InputError(f"{place} begins JSON that is not valid ({error}). Mend it.") from None
        finder.warnings.append(
            DroppedDataWarning(f"{place} is cut off or damaged, and is left out.")
        )
    return finder.find(documents, lines, len(text))


def _prefix_fields(gap: str) -> dict[str, Any]:
    """Find the time and the MQTT topic in the text before an object."""
    prefix = gap.rpartition("\n")[2][:200]
    return {key: found[0] for key, p in PREFIX_FIELDS.items() if (found := re.search(p, prefix))}


def _read_parts(file: InputFile) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text) for parts of a file that can be parsed alone."""
    first_line, _, others = file.head[: 2**20].partition(b"\n")
    if not (others and parse_json_line(decode(first_line))):
        yield from ((1, part) for part in _split_list(checked_text(file.read(), file.name)))
        return
    line = 1
    part = b""
    for block in line_blocks(file.blocks(), file.name):
        # A last line that is cut off comes alone, and is joined to those before.
        if part and len(block) > BLOCK_BYTES / 2:
            yield line, checked_text(part, file.name)
            line += part.count(b"\n")
            part = b""
        part += block
    yield line, checked_text(part, file.name)


def _split_list(text: str) -> Iterator[str]:
    """Split a large document with one list of objects into documents with a part of that list.

    As Python's objects, the whole would need many times the memory of its text.
    """
    opening = re.compile(r"\[(?=\s*\{)")
    first = opening.search(text, 0, SNIFF_BYTES) if len(text) > 4 * BLOCK_BYTES else None
    ends = [first.end()] if first else []
    while ends and (run := _run_of_objects(BLOCK_BYTES // 1024).match(text, ends[-1])):
        ends.append(run.end())
    if not ends or not LIST_END.match(text, ends[-1]) or opening.search(text, ends[-1]):
        yield text
        return
    for start, end in pairwise(ends):
        yield text[: ends[0]] + text[start:end].lstrip(", \t\r\n") + text[ends[-1] :]


@cache
def _run_of_objects(max_count: int) -> re.Pattern[str]:
    """Compile a pattern that skips JSON objects by their braces, far quicker than parsing does."""
    # This is a run of anything but braces, and of strings without escapes.
    plain = r'[^{}"]*+(?:"[^"\\]*+"[^{}"]*+)*+'
    pattern = "(?!)"
    for _ in range(MAX_NESTING_DEPTH):
        pattern = rf'\{{{plain}(?:(?:{pattern}|"(?:[^"\\]|\\.)*+"){plain})*+\}}'
    return re.compile(rf"(?:[\s,]*+{pattern}){{1,{max_count}}}+")
