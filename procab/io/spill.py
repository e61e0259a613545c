"""Temporary files for tables that are too large for memory."""

import contextlib
import os
import pickle
import tempfile
import weakref
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd
import pyarrow as pa

from procab._util import Ints, OutputError

Item = TypeVar("Item")


class DiskList(Generic[Item]):
    """A list pickled to a temporary file, which has no name and so never outlives the process."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        with _disk_errors():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the list.
        # The raw file is closed, since its buffer would try a failed write again.
        weakref.finalize(self, self._file.raw.close)

    def __iter__(self) -> Iterator[Item]:
        for start in self._starts:
            pa.default_memory_pool().release_unused()  # Each thread keeps what it has freed.
            self._file.seek(start)
            yield pickle.load(self._file)

    def append(self, item: Item) -> None:
        with _disk_errors():
            self._starts.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        pa.default_memory_pool().release_unused()


def partition_on_disk(tables: Iterable[tuple[pd.DataFrame, Ints]]) -> Generator[pd.DataFrame]:
    """Regroup tables by each row's number of a part, in a private folder that closing removes."""
    import pyarrow.dataset as ds

    with _disk_errors(), tempfile.TemporaryDirectory(prefix="procab-") as folder:
        for number, (frame, part) in enumerate(tables):
            table = pa.Table.from_pandas(frame.assign(_part=part), preserve_index=False)
            into = Path(folder, f"{number:09}")
            ds.write_dataset(table, into, format="ipc", partitioning=["_part"], preserve_order=True)
        for name in sorted({path.name for path in Path(folder).glob("*/*")}, key=int):
            paths = sorted(Path(folder).glob(f"*/{name}"))
            pieces = (ds.dataset(path, format="ipc").to_table() for path in paths)
            yield pa.concat_tables(pieces, promote_options="permissive").to_pandas()


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = tempfile.tempdir or "a temporary folder"
        problem = f"Large logs need room in {where}: {error.strerror}."
        raise OutputError(f"{problem} Name another folder in TMPDIR.") from error
