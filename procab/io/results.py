"""`Results`: a batch of answers as plain columns, which need pandas only to become a frame."""

from collections.abc import ItemsView, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from procab._util import Bools, Ints
from procab.io.deferred import DataFrame, gpd, pd


class Text(list[str | None]):
    """A column of strings, with None for a missing one."""

    def take(self, rows: Ints) -> "Text":
        return Text(map(self.__getitem__, rows.tolist()))


class NullableInts(NamedTuple):
    """A column of integers, of which some are missing."""

    values: Ints
    is_null: Bools

    def tolist(self) -> list[int | None]:
        cells = zip(self.values.tolist(), self.is_null.tolist(), strict=True)
        return [None if is_null else value for value, is_null in cells]


@dataclass(frozen=True, eq=False)
class Results:
    """A table of results. Its columns are read like those of a DataFrame.

    Attributes:
        columns: The columns by name. Each is a NumPy array, a list of Python values, `Text`,
            `NullableInts`, or an array of pandas from the user's own table. The column `geometry`
            is `Lines`, or an array of shapely's objects.
        index: The label of each row in a frame, such as the row of the input that it answers.
        ends_part: Whether all input so far is answered, so that the next batch may come late.
    """

    columns: dict[str, Any]
    index: Ints
    ends_part: bool = False

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def items(self) -> ItemsView[str, Any]:
        return self.columns.items()

    def rows(self) -> Iterator[dict[str, Any]]:
        """Give each row as a dict of Python values. Its `geometry` is left as None."""
        cells = [
            [None] * len(self) if name == "geometry" else _python_values(column)
            for name, column in self.items()
        ]
        return (dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True))

    def to_frame(self, *, ignore_index: bool = False) -> "gpd.GeoDataFrame":
        """Wrap the columns in a GeoDataFrame."""
        from procab.io.frames import build_frame

        is_numbered = ignore_index or self.index.tolist() == list(range(len(self)))
        return build_frame(self.columns, len(self) if is_numbered else self.index)


# Rows of results, as the writers take them.
Batch = Results | DataFrame


def as_frame(batch: Batch) -> "pd.DataFrame":
    return batch.to_frame() if isinstance(batch, Results) else batch


def count_inputs(batch: Batch) -> int:
    """Count the rows, but not the alternative routes that follow a query's best route."""
    if "rank" not in batch:
        return len(batch)
    return sum(not (isinstance(rank, int) and rank > 1) for rank in batch["rank"].tolist())


def errors_of(batch: Batch) -> list[str]:
    """List the reasons of the rows that have no answer."""
    return [error for error in _python_values(batch["error"]) if isinstance(error, str)]


def _python_values(column: Any) -> list[Any]:
    return column if isinstance(column, list) else list(column.tolist())
