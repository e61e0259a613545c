"""Choosing the reader for a file. Formats are detected by content, so that pipes work too."""

import re
from collections.abc import Iterator

from procab._util import InputError
from procab.io.files import SUPPORTED_FORMATS
from procab.io.header import WrongColumnsError
from procab.io.readers.delimited import read_delimited
from procab.io.readers.fit import is_fit, read_fit
from procab.io.readers.geolife import is_geolife, read_geolife
from procab.io.readers.gis import SHAPEFILE_SIGNATURE, read_geopackage, read_shapefile
from procab.io.readers.input_file import InputFile
from procab.io.readers.json import is_json, read_json
from procab.io.readers.nmea import is_nmea, read_nmea
from procab.io.readers.parquet import read_parquet
from procab.io.readers.text import SNIFF_BYTES, decode
from procab.io.readers.workbook import XLS_SIGNATURE, read_workbook
from procab.io.table import EmptyFileError, Table

# A zip archive whose first member is KML.
KML_MEMBER = re.compile(rb"(?is)PK\x03\x04.{26}[^\0-\x1f]{1,255}\.kml")


def read_batches(file: InputFile) -> Iterator[Table]:
    """Yield at least one table, without roles: the file's batches, or its whole sheets or layers.

    Sheets and layers have a `part`, and only if there are several.
    """
    batches = map(file.add_partitions, _choose_reader(file))
    if (first := next(batches, None)) is None:
        raise EmptyFileError(f"{file.name} is empty.")
    yield first
    yield from batches


def _choose_reader(file: InputFile) -> Iterator[Table]:
    if is_fit(file.head):
        return read_fit(file)
    if file.head.startswith(b"PAR1"):
        return read_parquet(file)
    if file.head.startswith(b"SQLite format 3\0"):
        return read_geopackage(file)
    if file.head.startswith(SHAPEFILE_SIGNATURE):
        return read_shapefile(file)
    if file.head.startswith((b"PK\3\4", XLS_SIGNATURE)):
        if file.source.suffix == ".kmz" or KML_MEMBER.match(file.head):
            from procab.io.readers.xml import read_kmz

            return read_kmz(file)
        return read_workbook(file)
    if file.head.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InputError(f"{file.name} is a tar archive. Give it as a file that ends in .tar.")
    return _choose_text_reader(file)


def _choose_text_reader(file: InputFile) -> Iterator[Table]:
    text = decode(file.head[:SNIFF_BYTES])
    if text.lstrip().startswith("<"):
        from procab.io.readers.xml import read_xml

        return read_xml(file)
    if is_json(text) or file.source.suffix.endswith(("json", "jsonl")):
        return read_json(file)
    if is_nmea(file.head):
        return read_nmea(file)
    if file.source.needs_times and "\0" in text.rstrip("\0"):
        raise WrongColumnsError(f"{file.name} is not a text file. {SUPPORTED_FORMATS}")
    return read_geolife(file) if is_geolife(text) else read_delimited(file)
