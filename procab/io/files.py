"""Reading and decompressing one input file, within size limits."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from os.path import basename, isfile, realpath, splitext
from typing import IO, Any, Self

from procab._util import InputError, PathLike, ProcabError

STANDARD_STREAM = "-"
# xopen's name for each compression, by the first bytes of a file.
COMPRESSIONS = {b"\x1f\x8b\x08": "gz", b"BZh": "bz2", b"\xfd7z": "xz", b"\x28\xb5\x2f": "zst"}
COMPRESSION_SUFFIXES = {f".{compression}" for compression in COMPRESSIONS.values()}
ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz"}
# Many files with these suffixes are not logs, so only their contents can tell.
AMBIGUOUS_SUFFIXES = {
    *(".geoparquet", ".gpkg", ".shp", ".json", ".log", ".ndjson", ".rec"),
    *(".fit", ".kml", ".kmz", ".xml", ".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"),
}
CERTAIN_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".parquet", ".parq", ".pq", ".gpx", ".nmea", ".plt", ".tcx"),
    *(".geojson", ".geojsonl", ".jsonl"),
}
# The files of a folder that are read.
LOG_SUFFIXES = CERTAIN_SUFFIXES | AMBIGUOUS_SUFFIXES | ARCHIVE_SUFFIXES
SUPPORTED_FORMATS = (
    "procab reads CSV, workbooks, Parquet, JSON, GeoJSON, GeoPackage, shapefiles, GPX, TCX, KML, "
    "KMZ, FIT, NMEA and GeoLife PLT."
)

# A file that must be read whole is refused if it unpacks to more than this.
MAX_UNPACKED_BYTES = 2**31
# Real logs have a ratio of 3 to 50.
MAX_COMPRESSION_RATIO = 500
# A file may unpack to this size whatever its ratio.
ALWAYS_ALLOWED_BYTES = 100 * 2**20
# A larger buffer takes longer to allocate than a small file takes to read.
SMALL_FILE_BYTES = 2**16


@dataclass(eq=False)
class Source:
    """One input file. `find_sources` fills in what its place among other files says about it.

    Attributes:
        name: What messages call it. Without an `opener`, this is its path on the disk.
        stem: Its name without folder and suffixes.
        suffix: The suffix of its format, under any compression.
        opener: Opens standard input, or a member of an archive.
        archive: All the members of its archive, by `name`.
        max_bytes: In an archive, its share of the bytes that the archive may unpack to.
        found_in_folder: Whether it was found in a folder or an archive, not named by the user.
        is_log: Whether to read it as a log: the user named it, or it has the name of one.
        needs_times: Whether it may be something else, and so counts as a log only with times.
        vehicle: The vehicle's id, if no column gives one.
        partitions: The columns that the folders NAME=VALUE above it stand for.
    """

    name: str
    stem: str
    suffix: str
    opener: Callable[[], Any] | None = None
    archive: Mapping[str, "Source"] = field(default_factory=dict, repr=False)
    max_bytes: int | None = None
    found_in_folder: bool = False
    is_log: bool = True
    needs_times: bool = False
    vehicle: str = ""
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def from_path(cls, path: PathLike, **fields: Any) -> Self:
        """Describe the file at a path, or standard input for "-". Nothing is opened yet."""
        name = str(path)
        if name == STANDARD_STREAM and not fields:
            # It is opened once, so that what was peeked at can still be read.
            return cls("standard input", "stdin", "", cache(lambda: _Pipe.of(sys.stdin.buffer)))
        stem, suffix = splitext(basename(name))
        if suffix.lower() in COMPRESSION_SUFFIXES:
            stem, suffix = splitext(stem)
        return cls(name, stem, suffix.lower(), **fields)

    @classmethod
    def from_bytes(cls, content: bytes, suffix: str = "") -> Self:
        """Describe bytes that have been read from standard input."""
        return cls(
            "standard input", "stdin", suffix, lambda: io.BufferedReader(io.BytesIO(content))
        )

    def companion(self, ending: str) -> "Source | None":
        """Find the file that has another suffix, or SQLite's log for the `ending` "-wal"."""
        start = splitext(self.name)[0]
        if ending == "-wal":  # It lies beside the target of a symbolic link.
            start = self.name if self.opener else realpath(self.name)
        for name in (start + ending, start + ending.upper()):
            if name in self.archive or (not self.opener and isfile(name)):
                return self.archive.get(name) or Source.from_path(name)
        return None

    def open(self) -> Any:
        """Open the file as it is stored, with a buffer."""
        return self.opener() if self.opener else open(self.name, "rb")

    def read(self) -> bytes:
        """Read and decompress the whole file."""
        return join_blocks(self.read_blocks(2**24), self.name)

    def read_blocks(self, size: int) -> Iterator[bytes]:
        """Read and decompress the file, `size` bytes at a time."""
        with read_errors(self.name), self.open() as stored:
            stream = file = stored if stored.seekable() else _Pipe.of(stored)
            if compression := COMPRESSIONS.get(file.peek(3)[:3]):
                from xopen import xopen

                stream = xopen(file, "rb", threads=0, format=compression)
            block = stream.read(min(size, SMALL_FILE_BYTES))
            if len(block) == SMALL_FILE_BYTES:
                block += stream.read(size - len(block))
            unpacked_bytes = 0
            while block:
                unpacked_bytes += len(block)
                limit = self.max_bytes or unpacked_limit(file.tell())
                check_ratio(self.name, unpacked_bytes, limit)
                yield block
                block = stream.read(size) if len(block) == size else b""

    def open_seekable(self, blocks: Iterable[bytes]) -> IO[bytes]:
        """Open a plain file on the disk, or else copy its `blocks` to a temporary file."""
        with read_errors(self.name):
            if not self.opener and isfile(self.name):
                if (file := self.open()).peek(3)[:3] not in COMPRESSIONS:
                    return file  # type: ignore[no-any-return]
                file.close()
            with ExitStack() as on_error:
                copy = on_error.enter_context(tempfile.SpooledTemporaryFile(2**24))
                for block in blocks:
                    copy.write(block)
                copy.seek(0)
                on_error.pop_all()
            return copy


class _Pipe(io.RawIOBase):
    """A wrapper that counts the bytes read from a pipe, which has no `tell` of its own."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._bytes_read = 0

    @classmethod
    def of(cls, file: IO[bytes]) -> io.BufferedReader:
        return io.BufferedReader(cls(file))

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._bytes_read

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self._bytes_read += count
        return count


def join_blocks(blocks: Iterable[bytes], name: str) -> bytes:
    """Concatenate the blocks of a file, and refuse more than `MAX_UNPACKED_BYTES`."""
    content = io.BytesIO()
    for block in blocks:
        content.write(block)
        check_unpacked_size(name, content.tell(), MAX_UNPACKED_BYTES)
    return content.getvalue()


def unpacked_limit(packed_bytes: int) -> int:
    """Return the number of bytes that a file of this size may unpack to."""
    return max(ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO * packed_bytes)


def check_unpacked_size(name: str, size: int, limit: int) -> None:
    """Refuse a file that is too large to read whole, or that unpacks to more than `limit`."""
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} holds more than 2 GiB. Split it into several files.")
    check_ratio(name, size, limit)


def check_ratio(name: str, size: int, limit: int) -> None:
    """Refuse a file that unpacks to more than `limit`, as given by `unpacked_limit`."""
    if size > limit:
        raise InputError(
            f"{name} unpacks to more than {MAX_COMPRESSION_RATIO} times its size, as a "
            "compression bomb does. If you trust it, unpack it or save it as CSV first."
        )


def check_table_size(name: str, file_bytes: int, table_bytes: int) -> None:
    """Refuse a small file that describes a vast table, as with a new column in every row."""
    if table_bytes > unpacked_limit(file_bytes):
        raise InputError(
            f"{name} would make a table hundreds of times its size, of empty or repeated cells. "
            "Remove the columns that are not needed."
        )


def read_error(name: PathLike, error: Exception) -> InputError:
    reason = getattr(error, "strerror", None) or error
    return InputError(f"Cannot read {name}: {reason}.")


@contextmanager
def read_errors(name: PathLike) -> Iterator[None]:
    """Report a failure to open or unpack a file as an InputError."""
    try:
        yield
    except (ProcabError, MemoryError):
        raise
    except Exception as error:  # Each decompressor that xopen may choose has errors of its own.
        raise read_error(name, error) from error
