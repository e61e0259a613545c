"""Writing results to standard output, or atomically to a file."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from procab._util import (
    STDOUT_DESCRIPTOR,
    atomic_write,
    named_descriptor,
    write_standard_output,
)
from procab.io.files import COMPRESSION_SUFFIXES
from procab.io.results import Batch, as_frame
from procab.io.writers import geojson, terminal
from procab.io.writers.formats import OutputFormat


def write_frames(
    frames: Iterable[Batch],
    output_format: OutputFormat,
    path: str | None,
    view: terminal.TableView,
    jobs: int | None = 1,
) -> None:
    """Write batches of results to `path`, or to standard output.

    `view` lays out a TABLE, and `jobs` threads format CSV. A batch is `Results`, a GeoDataFrame,
    or a plain table. That has the points at `lat` and `lon` as its geometry, if it has them.
    """
    blocks: Iterable[bytes | memoryview]
    tables = map(as_frame, frames)
    # The writers that need pandas are imported only when they are chosen.
    match output_format:
        case OutputFormat.TABLE:
            blocks = terminal.encode_table(frames, view, for_file=path is not None)
        case OutputFormat.GEOJSONL:
            blocks = geojson.geojson_lines(frames)
        case OutputFormat.GEOJSON:
            blocks = geojson.geojson_collection(frames)
        case OutputFormat.CSV:
            from procab.io.writers import text

            lines = text.csv(tables, jobs)
            is_terminal = path is None and sys.stdout.isatty()
            blocks = map(terminal.printable_lines, lines) if is_terminal else lines
        case OutputFormat.GPX:
            from procab.io.writers.gpx import encode_gpx

            blocks = encode_gpx(tables)
        case OutputFormat.OMX:
            from procab.io.writers.omx import encode_omx

            blocks = [encode_omx(tables)]
        case OutputFormat.PARQUET:
            from procab.io.writers.binary import encode_parquet

            blocks = encode_parquet(tables)
        case OutputFormat.GEOPACKAGE:
            from procab.io.writers.binary import write_geopackage

            write_geopackage(tables, path)
            return
    write_blocks(blocks, path)


def write_blocks(blocks: Iterable[bytes | memoryview], path: str | None) -> None:
    """Write bytes to standard output, or to a file that is compressed as its suffix says."""
    if path is None or named_descriptor(path) == STDOUT_DESCRIPTOR:
        for block in blocks:
            write_standard_output(block)
        return
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as draft, _open_packed(draft, suffix) as file:
        for block in blocks:
            file.write(block)


def _open_packed(path: Path, suffix: str) -> IO[bytes]:
    if suffix not in COMPRESSION_SUFFIXES:
        return path.open("wb")
    from xopen import xopen

    # xopen is told the codec, because it recognises only suffixes in lower case.
    return xopen(path, "wb", threads=0, format=suffix[1:])
