"""The reader of FIT, the binary format of cycling computers and sports watches."""

import re
import struct
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from procab._util import AssumptionWarning, DroppedDataWarning, InputError, ProcabWarning
from procab.io.readers._fit import crc16, read_records
from procab.io.readers.input_file import InputFile
from procab.io.table import TRACK_COLUMN, EmptyFileError, Table

HEADER = re.compile(rb"[\x0c\x0e].{7}\.FIT", re.DOTALL)
EPOCH_S = 631_065_600  # 31 December 1989
# Smaller timestamps count from when the device was switched on.
MIN_ABSOLUTE_TIMESTAMP = 0x10000000
# The types of file "course" and "segment".
PLANNED_ROUTES = (6, 34)


def is_fit(head: bytes) -> bool:
    return bool(HEADER.match(head))


def read_fit(file: InputFile) -> Iterator[Table]:
    """Read a row for each `record` message. Files that are chained into one are its tracks."""
    name = file.name
    rest = memoryview(file.read())
    tracks = []
    warnings: list[ProcabWarning] = []
    while HEADER.match(rest):
        header_bytes, data_bytes = struct.unpack_from("<B3xI", rest)
        end = header_bytes + data_bytes
        passes_checksum = end + 2 <= len(rest) and crc16(rest[: end + 2]) == 0
        if not (passes_checksum or data_bytes):  # A device that crashes leaves the size at 0.
            end = len(rest)
        if not passes_checksum and end + 2 <= len(rest):
            raise InputError(f"{name} fails its checksum. Export it again, or leave it out.")
        records, file_type, is_all_read = read_records(rest[header_bytes:end])
        if file_type in PLANNED_ROUTES:
            if file.source.found_in_folder:
                raise EmptyFileError(f"{name} is a planned route, not a recording.")
            records[:, :3] = np.nan  # Its times and speeds are made up.
            warnings.append(AssumptionWarning(f"{name} is a planned route, so it has no times."))
        tracks.append(records)
        if not (passes_checksum and is_all_read):
            break
        rest = rest[end + 2 :]
    if bytes(rest).strip(b"\0\xff\r\n"):
        message = f"{name} is cut off or damaged. The records before the break are read, unchecked."
        warnings.append(DroppedDataWarning(message))

    time, speed, enhanced_speed, lat, lon, accuracy = np.concatenate(tracks).T
    has_position = np.isfinite(lat + lon)
    if not has_position.any():
        raise EmptyFileError(f"{name} is a FIT file without positions.")
    is_relative = time < MIN_ABSOLUTE_TIMESTAMP
    if (is_relative & has_position).any():
        message = f"{name} has times without a date, which are only relative to each other."
        warnings.append(AssumptionWarning(message))
    seconds = time + np.where(is_relative, -time.min(where=is_relative, initial=np.inf), EPOCH_S)
    numbers = {"lat": lat * 180 / 2**31, "lon": lon * 180 / 2**31, "accuracy": accuracy}
    numbers["speed"] = np.where(np.isnan(enhanced_speed), speed, enhanced_speed) / 1000
    cells = {column: pa.array(values, from_pandas=True) for column, values in numbers.items()}
    cells["time"] = pa.array(seconds.astype("datetime64[s]"), pa.timestamp("s", "UTC"))
    cells[TRACK_COLUMN] = np.repeat(np.arange(len(tracks)) + 1, list(map(len, tracks)))
    yield Table.numbered(
        name, pa.table(cells), unit="record", zone="UTC", has_crs=True, warnings=tuple(warnings)
    )
