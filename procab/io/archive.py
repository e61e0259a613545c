"""Pack a model's entries into a zip archive, and unpack them without trusting their sizes.

Each array is a member `KEY.npy`. All other values are in the member `model.json`, or in a
private file `private.json` and in a walking model `walking.json`. Nothing is pickled.
"""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Container
from io import BytesIO
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

Entries = dict[str, Any]

HEADER = "model.json"
PRIVATE_HEADER = "private.json"
WALKING_HEADER = "walking.json"
NPY_MAGIC = b"\x93NUMPY\x01\x00"
# The model of a city with 28,000 segments unpacks to 12 MB, of which 0.1 MB is the header.
MAX_MODEL_BYTES = 2**31
MAX_HEADER_BYTES = 2**26
# With other methods, zipfile unpacks all that it is given, whatever size was stated.
SAFE_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# A damaged archive shows as any of these, in zipfile, NumPy or the checks of its entries.
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    IndexError,
    KeyError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def pack(entries: Entries, header_name: str = HEADER, *, compress: bool = True) -> bytes:
    """Build the archive. The same entries always give the same bytes."""
    header = {key: value for key, value in entries.items() if not isinstance(value, np.ndarray)}
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:

        def add(name: str, data: bytes, *, compress: bool) -> None:
            method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=3)

        add(header_name, json.dumps(header, indent=1).encode(), compress=compress)
        for key, value in entries.items():
            if key not in header:
                npy = BytesIO()
                np.save(npy, value)
                # An array of bytes is compressed already.
                add(f"{key}.npy", npy.getvalue(), compress=compress and value.dtype != np.uint8)
    return content.getvalue()


def has_header(content: bytes, header_name: str) -> bool:
    """Tell whether a file begins like an archive with this header, which is the first member."""
    return header_name.encode() in content[:100]


def fingerprint(archive: zipfile.ZipFile) -> str:
    """Hash the names, sizes and checksums of the members, which needs no unpacking."""
    members = sorted((item.filename, item.file_size, item.CRC) for item in archive.infolist())
    return hashlib.sha256(json.dumps(members).encode()).hexdigest()


def read_header(archive: zipfile.ZipFile, header_name: str = HEADER) -> Entries:
    """Read the JSON values. Raises ValueError if the archive would unpack to too much."""
    members = archive.infolist()
    if any(member.compress_type not in SAFE_COMPRESSIONS for member in members):
        raise ValueError("it is packed in an unknown way")
    if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
        raise ValueError("it unpacks to more than 2 GiB")
    if archive.getinfo(header_name).file_size > MAX_HEADER_BYTES:
        raise ValueError("its header is larger than 64 MiB")
    try:
        header: Entries = json.loads(_read_member(archive, header_name))
    except RecursionError as error:
        raise ValueError("its header is nested too deeply") from error
    return header


def read_arrays(archive: zipfile.ZipFile, skip: Container[str] = ()) -> Entries:
    """Read the arrays but those to skip. Call `read_header` first, as it checks the sizes."""
    keys = {name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")}
    return {key: _read_array(archive, f"{key}.npy") for key in sorted(keys) if key not in skip}


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # NumPy reads in small blocks, so a member is never unpacked beyond its stated size.
    with archive.open(name) as member:
        if member.read(len(NPY_MAGIC)) != NPY_MAGIC:
            raise ValueError(f"{name} is not a NumPy array")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is tested at the end of the member.
        if member.read(1):
            raise ValueError(f"{name} is longer than its array")
    if array.ndim not in (1, 2):
        raise TypeError(f"{name} has the wrong number of dimensions")
    return np.ascontiguousarray(array)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    # `ZipFile.read` would unpack a gigabyte before it saw that the stated size was false.
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)
