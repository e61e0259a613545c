"""Find and write `MODEL.private`, which holds what the shared model file leaves out.

It is an archive like the model file's, and holds the fingerprint of the one that it completes.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from procab._util import (
    OutputError,
    PathLike,
    atomic_write,
    enlist,
    named_descriptor,
    transaction_of,
)
from procab.io import STANDARD_STREAM
from procab.io.writers import FileKind, check_replaceable

SUFFIX = ".private"
# A new private file has this further suffix until its model file is in place.
PENDING_SUFFIX = ".new"
OWNER_ONLY = 0o600


def private_path(model_path: PathLike) -> Path | None:
    """Name the private file, which lies beside the target of a symbolic link. A stream has none."""
    # Unlike those of `Path`, these functions never raise.
    is_stream = os.path.exists(model_path) and not os.path.isfile(model_path)  # noqa: PTH110, PTH113
    if is_stream or str(model_path) == STANDARD_STREAM or named_descriptor(model_path) is not None:
        return None
    is_link = os.path.islink(model_path)  # noqa: PTH114
    return Path(f"{os.path.realpath(model_path) if is_link else os.fspath(model_path)}{SUFFIX}")


def private_path_of_stream(stream_path: PathLike) -> Path | None:
    """Name the private file beside the file that a stream leads to, as with `-o - > MODEL`."""
    try:
        is_stdout = str(stream_path) == STANDARD_STREAM
        descriptor = sys.stdout.fileno() if is_stdout else named_descriptor(stream_path)
    except OSError:  # Standard output may be an object without a descriptor.
        return None
    target = Path(f"/dev/fd/{descriptor}").resolve()
    is_named_file = target.is_file() and not target.is_relative_to("/dev/fd")
    return Path(f"{target}{SUFFIX}") if is_named_file else None


def candidate_paths(model_path: PathLike) -> list[Path]:
    """List the files that may be a model's private file, the likeliest first."""
    private = private_path(model_path)
    if private is None:
        return []
    beside_link = Path(os.fspath(model_path) + SUFFIX)
    return list(dict.fromkeys([private, _pending_path(private), beside_link]))


def write_pair(model_path: PathLike, shared: bytes, private_file: Path, private: bytes) -> None:
    """Replace both files, so that a whole pair, the old or the new, can be read at every moment."""
    pending = _pending_path(private_file)
    _check_replaceable(private_file)
    # The three renamings are committed in this order.
    with transaction_of(model_path) as transaction:
        enlist(pending)
        write_private(pending, private)
        with atomic_write(model_path) as draft:
            draft.write_bytes(shared)
        transaction.drafts[private_file.resolve()] = pending


@contextmanager
def lock_private(path: Path) -> Iterator[None]:
    """Wait until no other process has locked this private file, and lock it for the block.

    A file that is missing, or on a system without locks, is not locked.
    """
    with ExitStack() as open_files:
        with suppress(ImportError, OSError):
            import fcntl

            is_current = False
            while not is_current:
                # A network file system locks only a file that is open for writing.
                file = open_files.enter_context(path.open("r+b"))
                fcntl.flock(file, fcntl.LOCK_EX)
                # The process that held the lock may have put another file in this one's place.
                is_current = os.path.samestat(os.fstat(file.fileno()), path.stat())
        yield


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, from the moment that it exists."""
    _check_replaceable(path)
    if path.exists():
        path.chmod(OWNER_ONLY)  # A file that is replaced passes its mode on.
    with atomic_write(path) as draft:
        draft.touch(OWNER_ONLY)
        draft.write_bytes(content)


def _check_replaceable(path: Path) -> None:
    if os.path.isdir(path):  # noqa: PTH112
        raise OutputError(f"Cannot write {path}: it is a folder.")
    check_replaceable(path, FileKind.PRIVATE)


def _pending_path(private_file: Path) -> Path:
    return Path(os.path.realpath(private_file) + PENDING_SUFFIX)
