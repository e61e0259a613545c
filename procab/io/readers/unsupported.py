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


UNSUPPORTED_FORMATS = {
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
