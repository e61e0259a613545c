"""The table of fixes, which has a row for every row of a log.

It has these columns:

- `vehicle`, `trip` (a label, the number of a logger's track, or empty) and `cut_by` (a `CutBy`).
- `time` in Unix seconds, or NaN.
- `lat` and `lon`, and `void`, which is true where the receiver reported that it had no fix.
- `file`: what messages call the file or sheet. A table may hold a part of a large
  file, or many small ones. `in_file` is true unless the row came from a DataFrame.
- `by_file`, true if no column names the vehicle, so that the file stands for it.
- `occupied`, `ended` and those of `OPTIONAL_NUMBERS`, where the log has them.
- `vehicle_given`, false if the vehicle's id was made up. A missing value counts as true.
- The log's other columns, as text, under names that begin with `CONTEXT_PREFIX`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from procab._util import Bools, Ints
from procab.io import Column, array_of
from procab.traces.groups import as_strings


@dataclass(frozen=True, eq=False)
class FixTable:
    """The table of fixes as plain columns, since each call of pandas costs as much as a trip does.

    Attributes:
        columns: Arrays of NumPy, or of pandas for text. `file`, `vehicle` and `trip` hold codes.
        texts: The distinct texts that those codes stand for. An empty `vehicle` or `trip` is 0.
    """

    columns: dict[str, Any]
    texts: dict[str, list[str]]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Undo `to_frame`."""
        columns = {str(name): array_of(cells) for name, cells in frame.items()}
        texts = {"file": frame["file"].cat.categories.tolist()}
        columns["file"] = columns["file"].codes
        for name in ("vehicle", "trip"):
            columns[name], texts[name] = encode_ids(pa.array(frame[name].astype("str")))
        return cls(columns, texts)

    @classmethod
    def concat(cls, tables: list[Any]) -> "FixTable":
        """Stack tables, or frames from `to_frame`, and empty the list to free them."""
        parts = [each if isinstance(each, cls) else cls.from_frame(each) for each in tables]
        tables.clear()
        if len(parts) == 1:
            return parts[0]
        # pandas fills in the columns that some of the tables lack.
        coded = list(parts[0].texts)
        plain = (pd.DataFrame(part.columns, copy=False).drop(columns=coded) for part in parts)
        joined = pd.concat(plain, ignore_index=True)
        columns = {str(name): array_of(cells) for name, cells in joined.items()}
        texts = {}
        for name in coded:
            columns[name], texts[name] = join_codes(
                (part[name], part.texts[name]) for part in parts
            )
        return cls(columns, texts)

    def __len__(self) -> int:
        return len(self.columns["lat"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def assign(self, **columns: Any) -> Self:
        return type(self)(self.columns | columns, self.texts)

    def text(self, name: str, rows: Ints) -> list[str]:
        """Spell some rows of a column of codes."""
        return list(map(self.texts[name].__getitem__, self[name][rows].tolist()))

    def flags(self, name: str) -> Bools:
        """Give a column of flags, which is true for the logs that lack it."""
        values = self.columns.get(name)
        if values is None:
            return np.ones(len(self), bool)
        is_complete = values.dtype == bool
        return values if is_complete else pd.Series(values).to_numpy(bool, na_value=True)

    def category(self, name: str) -> "pd.Categorical[str]":
        texts = pd.Index(self.texts[name], dtype="str")
        return pd.Categorical.from_codes(self[name], texts, validate=False)

    def to_frame(self) -> pd.DataFrame:
        """Make a DataFrame, in which `vehicle` and `trip` are text, and `file` is a category."""
        ids = {name: as_strings(self.texts[name], self[name]) for name in ("vehicle", "trip")}
        return pd.DataFrame(self.columns | ids | {"file": self.category("file")}, copy=False)


def concat_fixes(tables: list[FixTable]) -> pd.DataFrame:
    """Stack tables as one DataFrame, for the disk or a cluster. The list is emptied."""
    return FixTable.concat(tables).to_frame()


def encode_ids(ids: Column) -> tuple[Ints, list[str]]:
    """Number the distinct ids in Arrow's text as they first occur, after 0 for the empty one."""
    encoded = ids.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return join_codes([(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())], [""])


def join_codes(
    parts: Iterable[tuple[Ints, Sequence[str]]], first: Sequence[str] = ()
) -> tuple[Ints, list[str]]:
    """Stack columns of codes, each with its own texts, under one list that begins with `first`."""
    code_of = {text: code for code, text in enumerate(first)}
    joined = []
    for codes, texts in parts:
        new_codes = [code_of.setdefault(text, len(code_of)) for text in texts]
        joined.append(np.array(new_codes, np.min_scalar_type(-len(code_of) - 1))[codes])
    return np.concatenate(joined), list(code_of)
