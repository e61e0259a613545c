"""An open file, as a format's reader gets it."""

import itertools
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from procab.io.columns import ColumnSpec, Schema, normalise_name
from procab.io.files import Source, join_blocks
from procab.io.table import Table

BLOCK_BYTES = 8 * 2**20


class InputFile:
    """The decompressed bytes of a file. They can be read only once, since they may be a pipe's.

    Attributes:
        source: Where the file lies.
        name: What messages call it.
        schema: The kind of table that is sought, by which a header or a list of records is found.
        columns: The user's names for the columns, which serve the same end.
        head: The first block, by which the format is detected.
    """

    def __init__(self, source: Source, schema: Schema, columns: ColumnSpec | None) -> None:
        self.source = source
        self.name = source.name
        self.schema = schema
        self.columns = columns
        self._later_blocks = source.read_blocks(BLOCK_BYTES)
        self.head = next(self._later_blocks, b"")

    def blocks(self) -> Iterator[bytes]:
        return itertools.chain([self.head], self._later_blocks)

    def read(self) -> bytes:
        """Read the whole file, within the limit on its size."""
        return join_blocks(self.blocks(), self.name)

    def open_seekable(self) -> IO[bytes]:
        """Open the file for a format that is not read from start to end."""
        return self.source.open_seekable(self.blocks())

    def add_partitions(self, table: Table) -> Table:
        """Add the column of each folder NAME=VALUE above the file, unless the table has it."""
        present = set(map(normalise_name, table.column_names)) if self.source.partitions else set()
        columns = {
            name: pa.repeat(pa.scalar(value, pa.string()), len(table))
            for name, value in self.source.partitions.items()
            if normalise_name(name) not in present
        }
        return table.assign(columns) if columns else table
