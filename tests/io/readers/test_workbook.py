import io
import random
import struct
import zipfile
from datetime import date, datetime, time

import pandas as pd
import pytest
from loggers import workbook, zipped

from procab import InputError

HEADER = ["vehicle", "time", "lat", "lon"]
SHEET = "xl/worksheets/sheet1.xml"


def edited(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        members = {name: book.read(name).decode() for name in book.namelist()}
    assert old in members[part]
    return zipped(members | {part: members[part].replace(old, new)})


def ods(rows, settings=""):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    table = f'<table:table table:name="log">{body}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:spreadsheet>{settings}{table}</office:spreadsheet>",
        }
    )


def xls(rows, is_1904):
    """Write BIFF8 records into a compound file with one FAT and one directory sector."""

    def record(kind, layout="", *values):
        body = struct.pack(f"<{layout}", *values)
        return struct.pack("<HH", kind, len(body)) + body

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", name, len(name), kind, 1, -1, -1, child, start, size)

    stream = record(0x809, "HH12x", 0x600, 5) + record(0x22, "H", is_1904)
    stream += record(0x85, "IHBB3s", 64, 0, 3, 0, b"log") + record(0x0A)
    stream = stream.ljust(64, b"\0") + record(0x809, "HH12x", 0x600, 16)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                stream += record(
                    0x204, f"4HB{len(cell)}s", row, column, 0, len(cell), 0, cell.encode()
                )
            else:
                stream += record(0x203, "3Hd", row, column, 0, cell)
    head = struct.pack("<16x5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    fat = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + head).ljust(512, b"\xff"),
        fat.ljust(512, b"\xff"),
    ]
    return b"".join(
        [*sectors, directory.ljust(512, b"\0"), (stream + record(0x0A)).ljust(4096, b"\0")]
    )


def xlsb(rows, is_1904):
    def record(kind, layout="", *values):
        body = struct.pack(f"<{layout}", *values)
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(string):
        return len(string), string.encode("utf-16-le")

    book = record(153, "I8x", is_1904) + record(156, "8xI2sI6s", *text("r"), *text("log"))
    sheet = record(148, "16x") + record(145)
    for row, cells in enumerate(rows):
        sheet += record(0, "I13x", row)
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet += record(6, f"I4xI{2 * len(cell)}s", column, *text(cell))
            else:
                sheet += record(5, "I4xd", column, cell)
    links = '<Relationship Id="{}" Type="{}" Target="{}"/>'.format
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return zipped(
        {
            "[Content_Types].xml": "",
            "_rels/.rels": links("b", f"{kinds}/officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": links("r", f"{kinds}/worksheet", "worksheets/log.bin"),
            "xl/workbook.bin": book + record(144) + record(132),
            "xl/worksheets/log.bin": sheet + record(146),
        }
    )


def serial_rows(day):
    return [HEADER, *([7, day + 0.5 + n / 432_000, 41.1234567, -8.61] for n in range(2))]


BOOKS = {
    "xlsx": lambda: workbook(log=serial_rows(45486)),
    "xlsx 1904": lambda: edited(
        workbook(log=serial_rows(44024)),
        "xl/workbook.xml",
        "<workbookPr",
        '<workbookPr date1904="1"',
    ),
    "xls": lambda: xls(serial_rows(45486), is_1904=False),
    "xls 1904": lambda: xls(serial_rows(44024), is_1904=True),
    "xlsb": lambda: xlsb(serial_rows(45486), is_1904=False),
    "xlsb 1904": lambda: xlsb(serial_rows(44024), is_1904=True),
    "ods": lambda: ods(serial_rows(45486)),
    "ods 1904": lambda: ods(serial_rows(44024), '<table:null-date table:date-value="1904-01-01"/>'),
}


@pytest.mark.parametrize("book", BOOKS)
def test_serial_days_in_each_format(read, book):
    fixes = read(BOOKS[book](), timezone="UTC")
    assert fixes["time"].tolist() == list(
        pd.date_range("2024-07-13T12:00Z", periods=2, freq="200ms")
    )
    assert fixes[["vehicle", "lat"]].to_numpy().tolist() == [["7", 41.1234567]] * 2


def test_typed_times_keep_milliseconds_and_midnight(read):
    times = [datetime(2024, 7, 12, 23, 59, 59, 250_000), datetime(2024, 7, 13)]
    expected = [pd.Timestamp(each, tz="UTC") for each in times]
    rows = [HEADER, *([7, each, 41.15, -8.61] for each in times)]
    assert read(workbook(log=rows), timezone="UTC")["time"].tolist() == expected
    rows = [["date", *HEADER], *([t.date(), 7, t.time(), 41.15, -8.61] for t in times)]
    assert read(workbook(log=rows), timezone="UTC")["time"].tolist() == expected


def test_a_date_alone_is_no_midnight(read):
    with pytest.raises(InputError, match="no time of day"):
        read(workbook(log=[HEADER, [7, date(2024, 7, 13), 41.15, -8.61]]))


def test_offset_table_with_units_repeats_and_padded_ids(read):
    header = ["date", *HEADER]
    first, second = ([date(2024, 7, 13), v, time(12), 41.15, -8.61] for v in (7, "A"))
    rows = [[], header, [None, None, "UTC", "deg", "deg"], first, [], header, second]
    fixes = read(workbook({"C": "000"}, log=[[None, *row] for row in rows]))
    assert fixes["vehicle"].tolist() == ["007", "A"]
    assert set(fixes["time"]) == {pd.Timestamp("2024-07-13T12:00Z")}


@pytest.mark.parametrize("cell", ["XFD1048576", "CA1048576"])
def test_a_far_cell_is_refused(read, cell):
    far = f'<row r="1048576"><c r="{cell}"><v>1</v></c></row></sheetData>'
    with pytest.raises(InputError, match="a cell far from the others"):
        read(edited(BOOKS["xlsx"](), SHEET, "</sheetData>", far))


@pytest.mark.parametrize("book", ["xlsx", "xls", "ods"])
def test_a_damaged_workbook_gives_fixes_or_an_error(read, book):
    rng = random.Random(0)
    whole = BOOKS[book]()
    errors = []
    for removed in (0, 4, 4, 40, len(whole)):
        start = rng.randrange(8, min(len(whole), 1200))
        try:
            read(whole[:start] + b"\xfe" * 4 + whole[start + removed :])
        except InputError as error:
            errors.append(str(error))
    assert any("damaged workbook" in error for error in errors)
