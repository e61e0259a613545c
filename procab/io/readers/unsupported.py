"""Formats that procab does not read, and how to convert them."""

import re
from typing import NamedTuple

from procab._util import InputError
from procab.io.readers.text import SNIFF_BYTES

SUPPORTED_FORMATS_HINT = (
    "procab reads CSV, xlsx, Parquet, JSON, GeoJSON, GeoPackage, GPX, NMEA, FIT and GeoLife PLT."
)


class UnsupportedFormat(NamedTuple):
    """What messages call a format, a pattern for the start of its files, and how to convert it."""

    description: str
    signature: bytes
    remedy: str


def _gpsbabel_command(gpsbabel_format: str, file: str) -> str:
    return f"gpsbabel -t -i {gpsbabel_format} -f {file} -o gpx -F log.gpx"


UNSUPPORTED_FORMATS = {
    ".tcx": UnsupportedFormat(
        "a TCX file",
        rb"[^<]{0,40}(?:<[?!][^>]*>\s*)*<(?:\w+:)?TrainingCenterDatabase\b",
        f"Convert it with: {_gpsbabel_command('gtrnctr', 'FILE')}",
    ),
    ".kml": UnsupportedFormat(
        "a KML file",
        rb"[^<]{0,40}(?:<[?!][^>]*>\s*)*<(?:\w+:)?kml\b",
        f"Convert it with: {_gpsbabel_command('kml', 'FILE')}",
    ),
    ".kmz": UnsupportedFormat(
        "a KMZ file",
        rb"PK\x03\x04.{26}[\w ./-]+\.kml",
        f"Unzip it, and convert the KML inside with: {_gpsbabel_command('kml', 'doc.kml')}",
    ),
    ".shp": UnsupportedFormat(
        "a shapefile", rb"\x00\x00\x27\x0a", "Convert it with: ogr2ogr table.gpkg FILE"
    ),
    ".xls": UnsupportedFormat(
        "an old or encrypted Excel file",
        rb"\xd0\xcf\x11\xe0",
        "Save it as xlsx or CSV, without a password.",
    ),
    ".ods": UnsupportedFormat(
        "an OpenDocument file",
        rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
        "Save it as xlsx or CSV.",
    ),
}


def unsupported_format_message(name: str, suffix: str) -> str:
    unsupported = UNSUPPORTED_FORMATS[suffix]
    return f"{name} is {unsupported.description}, which procab does not read. {unsupported.remedy}"


def refuse_unsupported(content: bytes, name: str) -> None:
    for suffix, unsupported in UNSUPPORTED_FORMATS.items():
        if re.match(unsupported.signature, content[:SNIFF_BYTES], re.DOTALL):
            raise InputError(unsupported_format_message(name, suffix))
