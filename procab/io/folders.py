"""Listing the files in folders, and in zip and tar archives."""

import io
import math
import os
import re
import tarfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from os.path import basename, getsize, isdir, isfile, splitext
from pathlib import PurePath
from typing import Any

from procab._util import InputError, PathLike
from procab.io.exports import (
    describe_export,
    name_vehicles,
    refuse_transaction_logs,
    without_companions,
)
from procab.io.files import ARCHIVE_SUFFIXES, LOG_SUFFIXES, Source, read_errors, unpacked_limit

# The markers and the unfinished files that Spark and Hadoop leave among their output.
MARKER = re.compile(r"_(SUCCESS|temporary|(common_|spark_)?metadata)$|_(started|committed)_\d+$")
# Excel keeps a lock file ~$NAME.xlsx beside a workbook that is open.
HIDDEN_NAME = re.compile(rf"\.(?!\.?$)|~\$|__MACOSX|.*_\$folder\$$|{MARKER.pattern}")
MAX_ARCHIVE_DEPTH = 4


class _Archive:
    """An open archive, with the stored size of each of its files by name."""

    def __init__(self, source: Source) -> None:
        file = source.open_seekable(source.read_blocks(2**22))
        weakref.finalize(self, file.close)
        self.open: Callable[[str], Any]
        with read_errors(source.name):
            if source.suffix in (".tar", ".tgz"):
                tar = tarfile.TarFile(fileobj=file)
                members = {member.name: member for member in tar if member.isfile()}
                # tarfile takes a damaged header for the end, which is a block of zeros.
                file.seek(tar.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it is damaged or cut off")
                self.sizes = {name: member.size for name, member in members.items()}
                self.open = lambda name: tar.extractfile(members[name])
            else:
                archive = zipfile.ZipFile(file)
                entries = (entry for entry in archive.infolist() if not entry.is_dir())
                self.sizes = {entry.filename: entry.compress_size for entry in entries}
                self.open = archive.open

    def is_document(self, suffix: str) -> bool:
        """Tell a workbook or KMZ, which has a reader of its own, from an archive of files."""
        logs = [end for name in self.sizes if (end := splitext(name)[1].lower()) in LOG_SUFFIXES]
        is_kmz = logs == [".kml"] and suffix not in ARCHIVE_SUFFIXES
        return is_kmz or "[Content_Types].xml" in self.sizes or "mimetype" in self.sizes


def find_sources(paths: Iterable[PathLike]) -> list[Source]:
    """List the files named, and those inside the folders and archives named."""
    # An export may hold more archives than can be open at once.
    open_archive = lru_cache(2 * MAX_ARCHIVE_DEPTH)(_Archive)
    sources = []
    for path in paths:
        with read_errors(path):
            files = [each for file in files_at(path) for each in _unpack(file, open_archive)]
        describe_export(files, path)
        sources += files
    refuse_transaction_logs(sources)
    sources = without_companions(sources)
    name_vehicles([source for source in sources if source.is_log])
    return sources


def files_at(path: PathLike) -> Iterator[Source]:
    """Yield the file named, or the files below a folder in the order of their names."""
    source = Source.from_path(path)
    if not MARKER.match(basename(source.name)):  # The shell's * matches these too.
        yield from _walk(str(PurePath(path))) if not source.opener and isdir(path) else [source]


def _walk(folder: str) -> Iterator[Source]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if HIDDEN_NAME.match(entry.name):
            continue
        path = entry.name if folder == os.curdir else entry.path
        yield from _walk(path) if entry.is_dir() else [Source.from_path(path, found_in_folder=True)]


def _unpack(
    source: Source, open_archive: Callable[[Source], _Archive], depth: int = 0
) -> Iterator[Source]:
    """Yield the files of an archive and of the archives in it, or else the file itself."""
    is_archive = source.suffix in ARCHIVE_SUFFIXES or _is_zip_under_another_name(source)
    if not is_archive or open_archive(source).is_document(source.suffix):
        yield source
        return
    if depth == MAX_ARCHIVE_DEPTH:
        raise InputError(f"{source.name} lies inside {depth} other archives. Unpack them first.")
    sizes = open_archive(source).sizes
    # The members share the archive's limit, or many small bombs would pass.
    limit = source.max_bytes or unpacked_limit(getsize(source.name))
    ratio = limit / max(sum(sizes.values()) + len(sizes), 1)
    members: dict[str, Source] = {}
    paths = {name: re.split(r"[/\\]", name.removeprefix("./")) for name in sizes}
    for name, parts in sorted(paths.items(), key=lambda pair: pair[1]):
        if not any(map(HIDDEN_NAME.match, parts)):
            member = Source.from_path("/".join([source.name, *parts]), found_in_folder=True)
            member.opener = partial(lambda name: open_archive(source).open(name), name)
            member.archive = members
            member.max_bytes = math.ceil(ratio * (sizes[name] + 1))
            # An archive that lies among logs may as well hold a map or a timetable.
            member.needs_times = source.found_in_folder
            members[member.name] = member
    for member in members.values():
        yield from _unpack(member, open_archive, depth + 1)


def _is_zip_under_another_name(source: Source) -> bool:
    """Tell whether the user named a zip archive. One on standard input is kept in memory."""
    if source.found_in_folder or source.suffix == ".kmz":
        return False
    if source.opener and source.open().peek(4).startswith(b"PK\3\4"):
        content = source.read()
        source.opener = lambda: io.BufferedReader(io.BytesIO(content))
        source.max_bytes = unpacked_limit(len(content))
    elif source.opener or not isfile(source.name):
        return False
    with source.open() as file:
        return file.read(4) == b"PK\3\4" and zipfile.is_zipfile(file)
