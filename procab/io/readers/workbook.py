"""The reader of workbooks: xlsx, xlsm, xlsb, xls and ods."""

import contextlib
import io
import itertools
import os
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from string import ascii_uppercase
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import InputError
from procab.io import files
from procab.io.cells import Column
from procab.io.header import (
    MAX_TITLE_ROWS,
    add_units,
    named_columns,
    positional_roles,
    score_header,
)
from procab.io.readers import workbook_process
from procab.io.readers.input_file import InputFile
from procab.io.table import Table

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# For each format, the part that holds the settings, and how it says that days count from 1904.
DATE_1904_PATTERNS = {
    "xl/workbook.xml": rb""".*?date1904=["'](1|true)""",
    "xl/workbook.bin": rb"(?>.*?\x99\x01.)[%s]" % re.escape(bytes(range(1, 256, 2))),
    "content.xml": rb'.*?null-date [^>]*"1904',
    "xls": rb"(?>.*?\x22\0\x02\0)\x01",
}


def read_workbook(file: InputFile) -> Iterator[Table]:
    """Read a table from each sheet that is not empty."""
    content = file.read()
    limit = min(files.unpacked_limit(len(content)), files.MAX_UNPACKED_BYTES)
    try:
        is_xls = content.startswith(XLS_SIGNATURE)
        parts = {"xls": content} if is_xls else _read_heads(content, file.name, limit)
        sheets = _read_sheets(content, file.name, limit)
        styles = parts.get("xl/styles.xml", b"")
        if re.search(rb'formatCode="00+"', styles):
            _pad_with_zeros(zipfile.ZipFile(io.BytesIO(content)), sheets)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile has no one error for a damaged file.
        raise InputError(
            f"{file.name} is a damaged workbook or archive, or is encrypted ({error}). "
            "Save it as xlsx or CSV, without a password."
        ) from error
    is_1904 = any(re.match(p, parts.get(n, b""), re.DOTALL) for n, p in DATE_1904_PATTERNS.items())
    shows_hours = bool(re.search(rb'numFmtId="22"|formatCode="[^"]*[dD][^"]*[hH]', styles))
    for title, (rows_before, _), columns in sheets:
        table = _to_table(columns, rows_before, file, shows_hours=shows_hours)
        files.check_ratio(file.name, table.cells.nbytes, limit)
        if len(sheets) > 1:
            table = replace(table, name=f"{file.name}, sheet {title!r}", part=title)
        yield replace(table, day_zero=date(1904, 1, 1)) if is_1904 else table


def _read_heads(content: bytes, name: str, limit: int) -> dict[str, bytes]:
    """Check a zipped workbook, and return the start of each of its parts."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist()):
            raise InputError(f"{name} is a zip archive, not a workbook. Unpack it first.")
        files.check_unpacked_size(name, sum(part.file_size for part in archive.infolist()), limit)
        heads = {part: archive.open(part).read(2**20) for part in archive.namelist()}
    if any(b"<!ENTITY" in head for part, head in heads.items() if part.endswith(".xml")):
        raise InputError(f"{name} defines XML entities. Save it again as xlsx.")
    return heads


def _read_sheets(content: bytes, name: str, limit: int) -> list[Any]:
    """Run `workbook_process`, and return the sheets that hold anything."""
    command = [sys.executable, "-PS", workbook_process.__file__, str(limit)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "RUST_BACKTRACE": "0"}
    done = subprocess.run(command, input=content, capture_output=True, env=environment, check=False)
    if re.search(rb"MemoryError|memory allocation|Cell limit", done.stderr):
        raise InputError(
            f"{name} unpacks to hundreds of times its size, as a compression bomb does, a damaged "
            "workbook, or a sheet with a cell far from the others. Copy the table to a new file."
        )
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().rpartition(": ")[2][:200])
    return [sheet for sheet in pickle.loads(done.stdout) if any(map(any, sheet[2]))]


def _pad_with_zeros(archive: zipfile.ZipFile, sheets: list[Any]) -> None:
    """Replace each whole number with a format such as 000 by its text, as in the id 007."""

    def find(part: str, path: str) -> list[dict[str, str]]:
        elements = ElementTree.fromstring(archive.read(part)).iterfind(path)
        return [{key.rpartition("}")[2]: text for key, text in e.items()} for e in elements]

    codes = {f["numFmtId"]: f["formatCode"] for f in find("xl/styles.xml", "{*}numFmts/*")}
    styles = [codes.get(xf.get("numFmtId", ""), "") for xf in find("xl/styles.xml", "{*}cellXfs/*")]
    padded = "|".join(str(style) for style, code in enumerate(styles) if re.fullmatch("00+", code))
    cell_pattern = rf'c (?=[^>]*\bs="({padded})")[^>]*\br="([A-Z]+)(\d+)"'.encode()
    targets = {r["Id"]: r["Target"] for r in find("xl/_rels/workbook.xml.rels", "*")}
    parts = {s["name"]: targets[s["id"]] for s in find("xl/workbook.xml", "{*}sheets/*")}
    all_letters = [
        "".join(p) for n in (1, 2, 3) for p in itertools.product(ascii_uppercase, repeat=n)
    ]
    for title, (top, left), columns in sheets:
        by_letters = dict(zip(all_letters[left:], columns, strict=False))
        xml = archive.read("xl/" + parts[title].removeprefix("/xl/"))
        for style, letters, number in map(re.Match.groups, re.finditer(cell_pattern, xml)):
            column = by_letters.get(letters.decode(), [])
            row = int(number) - 1 - top
            if 0 <= row < len(column) and type(column[row]) is float and column[row].is_integer():
                column[row] = str(int(column[row])).zfill(len(styles[int(style)]))


def _to_table(columns: list[Any], rows_before: int, file: InputFile, *, shows_hours: bool) -> Table:
    """Find the header of a sheet, and drop its empty columns, empty rows and repeated headers."""
    columns = [column for column in columns if any(cell not in (None, "") for cell in column)]
    given = named_columns(file.columns)
    filled_rows = (row for row in enumerate(zip(*columns, strict=True), 1) if any(row[1]))
    head = dict(itertools.islice(filled_rows, MAX_TITLE_ROWS + 1))
    texts = {number: [_spell(cell).strip() for cell in row] for number, row in head.items()}
    unwanted = [(None,) * len(columns), ("",) * len(columns)]
    end = 0
    names = (positional_roles(file.columns) + [""] * len(columns))[: len(columns)]
    if not positional_roles(file.columns):
        end = max(texts, key=lambda number: score_header(texts[number], file.schema, given))
        names = texts[end]
        unwanted.append(head[end])
        if with_units := add_units(names, texts.get(end + 1, []), file.schema, given):
            names = with_units
            unwanted.append(head[end + 1])
    is_kept = [row not in unwanted for row in zip(*columns, strict=True)]
    is_kept[:end] = [False] * end
    time_name = file.schema.match_roles(names, given).get("time") if shows_hours else None
    cells = [
        _to_arrow(list(itertools.compress(column, is_kept)), is_time=name == time_name)
        for name, column in zip(names, columns, strict=True)
    ]
    row_numbers = rows_before + 1 + np.flatnonzero(is_kept)
    return Table(file.name, pa.table(cells, names), row_numbers, unit="row")


def _to_arrow(cells: Sequence[Any], *, is_time: bool) -> Column:
    """Convert a column of one type as it is, and any other to text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        numbers = pa.array(np.array(cells, float), from_pandas=True)
        with contextlib.suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
        return numbers
    column = pa.array(cells if kinds in ({str}, {bool}) else map(_spell, cells))
    # calamine gives midnight as a date, also where the cell shows its hours.
    if is_time and str in kinds and pc.max(pc.binary_length(column)).as_py() == len("2024-07-13"):
        return pc.replace_substring_regex(column, r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00:00")
    return column


def _spell(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return text.removesuffix(".0") if isinstance(cell, float) else text
