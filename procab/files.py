"""Where bytes come from, and how they reach the disk whole."""

import io
import os
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import Self

from procab.errors import ProcabError

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
# The files of a folder that are taken for logs.
LOG_SUFFIXES = {".csv", ".tsv", ".txt", ".gpx", ".parquet", ".geojson", ".geojsonl", ".jsonl"}
# A log is read whole, so a file that unpacks to more than this is refused.
LARGEST_FILE = 2**31


@dataclass(frozen=True)
class Source:
    """One input file.

    Attributes:
        name: What messages call it.
        stem: Its name without folder and suffixes, unless another source has that too.
        suffix: The suffix of its format, under any compression.
        listed: Whether it was found in a folder, not named by the user.
    """

    path: Path | zipfile.Path | None
    name: str
    stem: str
    suffix: str
    listed: bool = False

    @classmethod
    def at(cls, given: PathLike | zipfile.Path) -> Self:
        if str(given) == STANDARD_STREAM:
            return cls(None, "standard input", "stdin", "")
        path = given if isinstance(given, zipfile.Path) else Path(given)
        name = PurePath(path.name)
        if name.suffix.lower() in COMPRESSION_SUFFIXES:
            name = name.with_suffix("")
        return cls(path, str(path), name.stem, name.suffix.lower())

    @property
    def is_log(self) -> bool:
        return not self.listed or self.suffix in LOG_SUFFIXES

    def read(self) -> bytes:
        """The contents, decompressed."""
        from xopen import xopen

        try:
            packed = self.path.read_bytes() if self.path else sys.stdin.buffer.read()
            content = io.BytesIO()
            with xopen(io.BytesIO(packed), "rb", threads=0) as stream:
                while content.tell() <= LARGEST_FILE and (block := stream.read(2**24)):
                    content.write(block)
        except (OSError, EOFError, ImportError, zlib.error, LZMAError, zipfile.BadZipFile) as error:
            raise unreadable(self.name, error) from error
        if content.tell() > LARGEST_FILE:
            raise ProcabError(f"{self.name} holds more than 2 GiB. Split it into several files.")
        return content.getvalue()


def unreadable(name: PathLike, error: Exception) -> ProcabError:
    return ProcabError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.")


def find_sources(paths: Iterable[PathLike]) -> list[Source]:
    """The files named, and those inside the folders and zip archives named."""
    sources = [source for path in paths for source in _sources_at(path)]
    stems = Counter(source.stem for source in {s.name: s for s in sources}.values())
    return [replace(s, stem=s.name) if stems[s.stem] > 1 else s for s in sources]


def _sources_at(given: PathLike) -> Iterator[Source]:
    path = Path(given)
    try:
        if path.suffix.lower() == ".zip":
            yield from _walk(zipfile.Path(path))
        else:
            yield from _walk(path) if path.is_dir() else [Source.at(given)]
    except (OSError, zipfile.BadZipFile) as error:
        raise unreadable(path, error) from error


def _walk(folder: Path | zipfile.Path) -> Iterator[Source]:
    for name in sorted(child.name for child in folder.iterdir()):
        if not name.startswith((".", "__MACOSX")):
            path = folder / name
            yield from _walk(path) if path.is_dir() else [replace(Source.at(path), listed=True)]


def write_standard_output(content: bytes) -> None:
    # Under PYTHONUNBUFFERED the stream is raw, and may take only a part at a time.
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is complete."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # a pipe or a device must be written to, not replaced
            return
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(prefix=".procab-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ProcabError(f"Cannot write {path}: {error.strerror or error}.") from error
