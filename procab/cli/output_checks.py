"""Check, before any work is done, that the outputs can be written and will destroy nothing."""

import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from procab._util import STDOUT_DESCRIPTOR, OutputError, enlist, named_descriptor
from procab.cli.streams import check_standard_output
from procab.io import LOG_SUFFIXES, STANDARD_STREAM, Source, files_at, read_error
from procab.io.writers import FileKind, OutputFormat, check_replaceable

STDIN_DESCRIPTOR = 0


class Output(NamedTuple):
    """What a command is to write: where, which kind of file and, for rows, in which format."""

    path: str | None
    kind: FileKind = FileKind.RESULTS
    format: OutputFormat | None = None


def check_outputs(outputs: Sequence[Output], *inputs: str | None) -> None:
    """Refuse outputs that cannot be written or would destroy something, and enlist the others.

    Args:
        outputs: The main output, which without a path is standard output, and then any others,
            such as a plot, which without a path are not written.
        inputs: The files and folders that are read.
    """
    if sum(path == STANDARD_STREAM for path in inputs) > 1:
        raise click.UsageError("Only one of the inputs can be standard input (-).")
    input_paths = list(filter(None, inputs))
    main, *others = outputs
    files = [os.path.realpath(output.path) for output in outputs if output.path]
    if len(set(files)) < len(files) or any(other.path == STANDARD_STREAM for other in others):
        raise click.UsageError("Each of the outputs needs a file of its own.")
    for path, kind, output_format in [main, *(other for other in others if other.path)]:
        if path is None or path == STANDARD_STREAM or named_descriptor(path) == STDOUT_DESCRIPTOR:
            check_standard_output()
            if _is_input(STDOUT_DESCRIPTOR, input_paths):
                raise OutputError("Standard output goes to one of the inputs. Send it elsewhere.")
        else:
            _check_file(path, input_paths)
            check_replaceable(path, kind, output_format)
            enlist(path)


def _check_file(path: str, inputs: Sequence[str]) -> None:
    """Raise an error if the file cannot be written, or if writing it would change an input."""
    target = Path(path)
    if reason := _why_unwritable(target):
        raise OutputError(f"Cannot write {path}: {reason}.")
    if _is_input(target, inputs) or _would_become_input(target, inputs):
        raise OutputError(f"{path} would be one of the inputs. Write it elsewhere.")


def _why_unwritable(target: Path) -> str | None:
    """Return the reason why the file cannot be written, or None if it can."""
    try:
        if stat.S_ISDIR(target.stat().st_mode):
            return "it is a folder"
        if not os.access(target, os.W_OK):
            return "it is read-only"
        if not target.is_file():
            return None  # A device or a pipe is written in place, so its folder does not matter.
    except (FileNotFoundError, NotADirectoryError):
        if named_descriptor(target) is not None:
            return "it is not open"
    except OSError as error:
        return error.strerror
    folder = target.resolve().parent
    if not folder.is_dir():
        return "its folder does not exist"
    return None if os.access(folder, os.W_OK) else "its folder is read-only"


def _is_input(target: Path | int, inputs: Iterable[str]) -> bool:
    """Tell whether a path or a descriptor is a file that will be read, under any name."""
    identity = _file_identity(target)
    if identity is None:
        return False
    return any(_file_identity(file) == identity for path in inputs for file in _files_read(path))


def _files_read(path: str) -> list[Path | str | int]:
    """List the files, as paths or descriptors, that are read for one input argument."""
    if path == STANDARD_STREAM:
        return [STDIN_DESCRIPTOR]
    file = Path(path)
    if file.name.lower() == "link.csv":
        return list(file.parent.glob("*.csv"))  # GMNS has other tables beside it.
    if not file.is_dir():
        return [file]
    try:
        return [source.name for source in files_at(path) if source.suffix in LOG_SUFFIXES]
    except OSError as error:
        raise read_error(path, error) from error


def _file_identity(file: Path | str | int) -> tuple[int, int] | None:
    """Return the device and inode of a regular file.

    Anything else gives None, because a terminal may well be both read and written.
    """
    try:
        status = os.stat(file)  # noqa: PTH116  It may be a descriptor.
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _would_become_input(target: Path, inputs: Iterable[str]) -> bool:
    """Tell whether the file would lie in an input folder, and be read as a log by the next run."""
    folders = [Path(path).resolve() for path in inputs if Path(path).is_dir()]
    # If the target is a symbolic link, both the file and the link could be read.
    locations = [target.resolve(), target.parent.resolve() / target.name]
    logs = [location for location in locations if Source.from_path(location).suffix in LOG_SUFFIXES]
    return any(log.is_relative_to(folder) for log in logs for folder in folders)
