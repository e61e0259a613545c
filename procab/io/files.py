"""Finding and reading input files, folders, archives and standard input, within size limits."""

import io
import math
import os
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Any, Self, TypeVar

from procab._util import InputError, PathLike, ProcabError

AnyPath = TypeVar("AnyPath", Path, zipfile.Path)

STANDARD_STREAM = "-"
COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
# Many files with these suffixes are not logs, so only their contents can tell.
AMBIGUOUS_SUFFIXES = {".geoparquet", ".gpkg", ".json", ".log", ".ndjson", ".xlsx"}
CERTAIN_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".parquet"),
    *(".gpx", ".nmea", ".plt"),
    *(".geojson", ".geojsonl", ".jsonl"),
}
# The files of a folder that are read as logs.
LOG_SUFFIXES = CERTAIN_SUFFIXES | AMBIGUOUS_SUFFIXES
# GeoLife and cabspotting keep these among their logs.
INDEX_FILES = {"labels.txt", "_cabs.txt"}

# A file that must be read whole is refused if it unpacks to more than this.
MAX_UNPACKED_BYTES = 2**31
# Real logs have a ratio of 3 to 50.
MAX_COMPRESSION_RATIO = 500
# A file may unpack to this size whatever its ratio.
ALWAYS_ALLOWED_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Source:
    """One input file.

    Attributes:
        path: Its path, on the disk or in a zip archive; None for standard input.
        name: What messages call it.
        stem: Its name without folder and suffixes, or the end of its path if two logs share that.
        suffix: The suffix of its format, under any compression.
        found_in_folder: Whether it was found in a folder, not named by the user.
        max_bytes: In a zip archive, its share of the bytes that the archive may unpack to.
    """

    path: Path | zipfile.Path | None
    name: str
    stem: str
    suffix: str
    found_in_folder: bool = False
    max_bytes: int | None = None

    @classmethod
    def from_path(cls, given: PathLike | zipfile.Path) -> Self:
        """Describe the file at a path, or standard input for "-". Nothing is opened yet."""
        if str(given) == STANDARD_STREAM:
            return cls(None, "standard input", "stdin", "")
        path = given if isinstance(given, zipfile.Path) else Path(given)
        name = PurePath(path.name)
        if name.suffix.lower() in COMPRESSION_SUFFIXES:
            name = name.with_suffix("")
        return cls(path, str(path), name.stem, name.suffix.lower())

    @property
    def is_log(self) -> bool:
        """Whether to read it as a log: the user named it, or it has the suffix of one."""
        is_index = PurePath(self.name).name in INDEX_FILES
        return not self.found_in_folder or (self.suffix in LOG_SUFFIXES and not is_index)

    @property
    def has_ambiguous_suffix(self) -> bool:
        """Whether only its contents can tell if it is a log."""
        return self.found_in_folder and self.suffix not in CERTAIN_SUFFIXES

    @property
    def vehicle(self) -> str:
        """The vehicle id if no column gives one: the stem, or the user's folder in GeoLife."""
        # GeoLife has USER/Trajectory/DAY.plt.
        folder = Path(os.path.normpath(Path(self.name).absolute())).parent
        in_geolife = self.suffix == ".plt" and folder.name.lower() == "trajectory"
        return folder.parent.name if in_geolife else self.stem

    def read(self) -> bytes:
        """Read and decompress the whole file."""
        return join_blocks(self.read_blocks(2**24), self.name)

    def read_blocks(self, size: int) -> Iterator[bytes]:
        """Read and decompress the file, `size` bytes at a time."""
        from xopen import xopen

        with (
            _read_errors(self.name),
            self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as file,
        ):
            if self.suffix == ".gpkg" and isinstance(self.path, Path):
                _refuse_pending_edits(self.path)
            packed = _CountingReader(file)
            unpacked_bytes = 0
            with xopen(io.BufferedReader(packed), "rb", threads=0) as stream:
                while block := stream.read(size):
                    unpacked_bytes += len(block)
                    limit = self.max_bytes or unpacked_limit(packed.bytes_read)
                    check_ratio(self.name, unpacked_bytes, limit)
                    yield block


class _CountingReader(io.RawIOBase):
    """A wrapper that counts the bytes read from a file, since a pipe has no `tell`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self.bytes_read += len(block)
        return len(block)


def _refuse_pending_edits(geopackage: Path) -> None:
    """Refuse a GeoPackage whose latest rows may still be in SQLite's write-ahead log."""
    log = Path(f"{geopackage.resolve()}-wal")
    if log.is_file() and log.stat().st_size:
        raise InputError(
            f"{geopackage} lacks the edits in {log.name}. Close it in the program that has it "
            "open, or open and close it once in QGIS, and run this again."
        )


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
def _read_errors(name: PathLike) -> Iterator[None]:
    """Report a failure to open or unpack a file as an InputError."""
    try:
        yield
    except (ProcabError, MemoryError):
        raise
    except Exception as error:  # Each decompressor that xopen may choose has errors of its own.
        raise read_error(name, error) from error


def find_sources(paths: Iterable[PathLike]) -> list[Source]:
    """List the files named, and those inside the folders and zip archives named."""
    sources = [source for path in paths for source in _sources_at(path)]
    logs = {tuple(_labels(source)) for source in sources if source.is_log}
    label_counts = Counter(label for labels in logs for label in set(labels))

    def shortest_unique(labels: list[str]) -> str:
        return next((label for label in labels if label_counts[label] <= 1), labels[-1])

    return [replace(source, stem=shortest_unique(_labels(source))) for source in sources]


def _labels(source: Source) -> list[str]:
    """List what a file may be called: its stem, and ever longer ends of its path, less the root."""
    folders_and_name = PurePath(os.path.abspath(source.name)).parts[1:]  # noqa: PTH100  It drops "..".
    ends = ("/".join(folders_and_name[start:]) for start in reversed(range(len(folders_and_name))))
    return [source.stem, *ends]


def _sources_at(given: PathLike) -> Iterator[Source]:
    path = Path(given)
    with _read_errors(path):
        if path.is_dir():
            yield from map(_listed_source, _walk(path))
        elif path.suffix.lower() == ".zip":
            yield from _zip_members(path)
        else:
            yield Source.from_path(given)


def _zip_members(path: Path) -> Iterator[Source]:
    """Yield the files of a zip archive. They share its limit, or many small bombs would pass."""
    archive = zipfile.ZipFile(path)
    sizes = {member.filename: member.compress_size + 1 for member in archive.infolist()}
    ratio = unpacked_limit(path.stat().st_size) / max(sum(sizes.values()), 1)
    for member in _walk(zipfile.Path(archive)):
        max_bytes = math.ceil(ratio * sizes.get(member.at, 1))
        yield replace(_listed_source(member), max_bytes=max_bytes)


def _walk(folder: AnyPath) -> Iterator[AnyPath]:
    """Yield the files below a folder in the order of their names, except hidden ones."""
    for name in sorted(child.name for child in folder.iterdir()):
        # Excel keeps a lock file ~$NAME.xlsx beside a workbook that is open.
        if not name.startswith((".", "__MACOSX", "~$")):
            path = folder / name
            yield from _walk(path) if path.is_dir() else [path]


def _listed_source(path: Path | zipfile.Path) -> Source:
    return replace(Source.from_path(path), found_in_folder=True)
