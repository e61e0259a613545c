"""The writer of CSV, and the plain cells and points that it shares with the other writers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from procab._util import Bools, OutputError, parallel_map
from procab.io.arrow_columns import is_arrow_nested
from procab.io.writers.cells import csv_lines
from procab.io.writers.json_arrow import from_series
from procab.io.writers.json_columns import to_json


def csv(frames: Iterable[pd.DataFrame], jobs: int | None = 1) -> Iterator[bytes]:
    """Encode results as CSV, with geometry as WKT and lists as JSON, on `jobs` threads."""

    def encode(batch: tuple[int, pd.DataFrame]) -> bytes:
        number, frame = batch
        table = pd.DataFrame(flatten_cells(frame))
        if has_geometry(frame):
            table["geometry"] = frame["geometry"].to_wkt(rounding_precision=7)
        header = [pd.DataFrame([list(table.columns)], dtype="str")] if number == 0 else []
        return csv_lines([*header, table])

    return parallel_map(encode, enumerate(_under_one_header(frames)), jobs)


def _under_one_header(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Give each batch the columns of the first. Those of live JSON lines may differ."""
    header = None
    for frame in frames:
        header = frame.columns if header is None else header
        if frame.columns.equals(header):
            yield frame
        elif len(new := frame.columns.difference(header)):
            raise OutputError(
                f"The header of the CSV is written already, and lacks {new[0]!r}. Give every "
                "line the same keys, or write GeoJSON."
            )
        else:
            yield frame.reindex(columns=header)


def has_geometry(frame: pd.DataFrame) -> bool:
    """Tell a GeoDataFrame from a plain table, without the time that importing GeoPandas takes."""
    return "geometry" in frame and frame["geometry"].dtype.name == "geometry"


def has_point(fixes: pd.DataFrame) -> Bools:
    """Flag the rows of a plain table whose `lat` and `lon` are in range."""
    return ((fixes["lat"].abs() <= 90) & (fixes["lon"].abs() <= 180)).to_numpy()


def flatten_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Write lists and dicts as JSON and bytes in hexadecimal, for formats with plain cells."""

    def cell(value: Any) -> Any:
        if isinstance(value, bytes):
            return value.hex()
        return to_json(value).decode() if isinstance(value, list | dict) else value

    mixed = [str(name) for name, kind in frame.dtypes.items() if kind == np.dtype(object)]
    flat = {name: frame[name].map(cell).astype("str") for name in mixed}
    nested = [str(name) for name, kind in frame.dtypes.items() if is_arrow_nested(kind)]
    return frame.assign(**flat, **{name: _json_text(frame[name]) for name in nested})


def _json_text(column: "pd.Series[Any]") -> Any:
    buffers = map(pa.py_buffer, from_series(column).encode(b""))
    return pd.array(pa.LargeStringArray.from_buffers(len(column), *buffers), "str")
