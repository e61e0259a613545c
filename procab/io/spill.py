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

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Item]:
        return map(self.get, range(len(self)))

    def append(self, item: Item) -> None:
        with _disk_errors():
            self._starts.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()

    def get(self, index: int) -> Item:
        self._file.seek(self._starts[index])
        item: Item = pickle.load(self._file)
        return item


def partition_on_disk(tables: Iterable[tuple[pd.DataFrame, Ints]]) -> Generator[pd.DataFrame]:
    """Yield the rows of part 0, 1 and so on, in order. Each table comes with its rows' parts.

    Only the user can open the temporary folder. Closing the generator removes it.
    """
    import pyarrow.dataset as ds

    with _disk_errors(), tempfile.TemporaryDirectory(prefix="procab-") as folder:
        for number, (frame, part) in enumerate(tables):
            table = pa.Table.from_pandas(frame.assign(_part=part), preserve_index=False)
            ds.write_dataset(
                table,
                folder,
                format="arrow",
                partitioning=["_part"],
                basename_template=f"{number}.{{i}}",
                existing_data_behavior="overwrite_or_ignore",
                preserve_order=True,
            )
        for part_folder in sorted(Path(folder).iterdir(), key=lambda path: int(path.name)):
            files = sorted(part_folder.iterdir(), key=lambda path: int(path.stem))
            pieces = (ds.dataset(file, format="arrow").to_table() for file in files)
            yield pa.concat_tables(pieces, promote_options="permissive").to_pandas()


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Large logs need room in {tempfile.tempdir or 'a temporary folder'}: "
            f"{error.strerror}. Name another folder in TMPDIR."
        ) from error
