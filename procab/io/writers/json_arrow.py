"""The columns of pandas and of Arrow as columns of JSON."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from procab.io.clock import unix_seconds
from procab.io.writers._json import Column, needs_escaping
from procab.io.writers.cells import Cells, format_times
from procab.io.writers.json_columns import (
    from_bytes,
    from_floats,
    from_values,
    lists,
    member,
    objects,
)

QUOTES = b'""'


def from_series(cells: Any) -> Column:
    """Convert a Series, or any array. Times with a zone become ISO 8601 in UTC."""
    column = cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=cells.dtype)
    kind = column.dtype
    if isinstance(kind, pd.DatetimeTZDtype):
        seconds = unix_seconds(column)
        return from_bytes(*format_times(seconds), QUOTES, np.isnan(seconds))
    if isinstance(kind, pd.ArrowDtype | pd.StringDtype) or kind.kind in "bif":
        return _from_arrow(pa.array(column.array))
    return from_values(column.to_numpy(object).tolist(), column.isna().to_numpy())


def _from_arrow(values: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    kind = values.type
    is_null = values.is_null().to_numpy(zero_copy_only=False) if values.null_count else None
    if pa.types.is_floating(kind):
        return from_floats(np.asarray(values, np.float64))
    if pa.types.is_signed_integer(kind):
        integers = values.fill_null(0) if values.null_count else values
        return Column(len(values), integers.to_numpy(), is_null=is_null)
    if pa.types.is_boolean(kind):
        return from_bytes(*Cells.from_arrow(values), b"", is_null)
    if pa.types.is_struct(kind):
        fields = map(_from_arrow, values.flatten())
        return objects(list(map(member, kind.names, fields)), len(values), is_null)
    if pa.types.is_large_list(kind):
        return lists(_from_arrow(values.values), values.offsets.to_numpy(), is_null)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        cells = Cells.from_arrow(values)
        if not needs_escaping(cells.content):
            return from_bytes(*cells, QUOTES, is_null)
    return from_values(values.to_pylist(), is_null)
