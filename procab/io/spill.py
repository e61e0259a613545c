"""Temporary files for tables that are too large for memory."""

import contextlib
import os
import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd
import pyarrow as pa

from procab._util import Ints, OutputError, rows_by_value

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


def drain(items: list[Item]) -> Iterator[Item]:
    """Yield the items and remove them from the list, so that each is freed after its use."""
    while items:
        yield items.pop(0)


class DiskGroupBy:
    """An external group-by, which regroups tables into parts so that no key spans two parts.

    Keys, such as vehicles, keep the order of their first rows. Iterating gives the tables as added.
    """

    def __init__(self) -> None:
        self._tables = DiskList[tuple[pd.DataFrame, "pd.Series[str]"]]()
        self._weights: dict[str, float] = defaultdict(float)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (table for table, _ in self._tables)

    def add(self, table: pd.DataFrame, key: "pd.Series[str]", weight: float) -> None:
        """Add a table with a key for each row. Its rows share its `weight`, such as its size."""
        self._tables.append((table, key))
        for name, count in key.groupby(key, sort=False).size().items():
            self._weights[str(name)] += weight * count / len(table)

    def parts(
        self, weight: float, linked: Iterable[tuple[str, str]] = ()
    ) -> Iterator[list[pd.DataFrame]]:
        """Yield each part, as a list of its rows from each table. This can be called only once.

        Args:
            weight: The least weight of a part, unless there is only one.
            linked: Pairs of keys that must share a part.
        """
        part_of = self._assign_parts(weight, linked)
        chunks = DiskList[pd.DataFrame]()
        chunks_of_part = defaultdict(list)
        for table, key in self._tables:
            for part, rows in rows_by_value(key.map(part_of).tolist()).items():
                chunks_of_part[part].append(len(chunks))
                chunks.append(table.iloc[rows])
        del self._tables
        for part in sorted(chunks_of_part):
            yield [chunks.get(index) for index in chunks_of_part[part]]

    def _assign_parts(self, weight: float, linked: Iterable[tuple[str, str]]) -> "pd.Series[int]":
        """Give each key the number of its part, filling each part to `weight` in turn."""
        from scipy.cluster.hierarchy import DisjointSet

        groups = DisjointSet(self._weights)
        for pair in linked:
            groups.merge(*pair)
        part_of: dict[str, int] = {}
        full_parts = 0
        load = 0.0
        for key in self._weights:
            if key not in part_of:
                group = groups.subset(key)
                part_of |= dict.fromkeys(group, full_parts)
                load += sum(self._weights[member] for member in group)
                if load >= weight:
                    full_parts += 1
                    load = 0.0
        # The remainder joins the last full part: a few rows cannot show how to read a file.
        return pd.Series(part_of).clip(upper=full_parts - 1)
