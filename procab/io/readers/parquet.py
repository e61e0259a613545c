"""The reader of Parquet and GeoParquet."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from procab._util import InputError
from procab.io.crs import refuse_file_references
from procab.io.files import check_unpacked_size, unpacked_limit
from procab.io.readers.input_file import InputFile
from procab.io.table import Table

# As floats, the long ids of a column with gaps would lose their last digits.
TO_PANDAS_OPTIONS = {"integer_object_nulls": True}


def read_parquet(file: InputFile) -> Iterator[Table]:
    import geopandas as gpd
    from pyarrow import parquet

    name = file.name
    content = file.read()
    with _parquet_errors(name):
        metadata = parquet.read_metadata(io.BytesIO(content))
        _check_size(content, metadata, name, check_unpacked_size)
        geo_metadata = (metadata.metadata or {}).get(b"geo", b"").decode()
        refuse_file_references(geo_metadata, name)
        read: Callable[..., pd.DataFrame] = gpd.read_parquet if geo_metadata else pd.read_parquet
        yield Table.from_frame(read(io.BytesIO(content), to_pandas_kwargs=TO_PANDAS_OPTIONS), name)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    from pyarrow import ArrowException
    from pyproj.exceptions import ProjError
    from shapely.errors import ShapelyError

    errors = ArrowException, OSError, ValueError, LookupError, TypeError, ProjError, ShapelyError
    try:
        yield
    except errors as error:
        raise InputError(f"{name} is a damaged Parquet file: {error}") from error


def _check_size(
    content: bytes, metadata: Any, name: str, check: Callable[[str, int, int], None]
) -> None:
    """Estimate the size of the table in memory before it is read, and pass that to `check`.

    A few bytes of Parquet can repeat one number, or one long text, any number of times. Each step
    decodes more of the file, so it is taken only if the estimate so far has passed.
    """
    from pyarrow import parquet

    columns = [metadata.schema.column(i) for i in range(metadata.num_columns)]
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    row_bytes = sum(map(_value_bytes, columns))
    size = max(rows * row_bytes, sum(group.total_byte_size for group in groups))
    limit = unpacked_limit(len(content))
    check(name, size, limit)

    text_columns = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    file = parquet.ParquetFile(io.BytesIO(content), read_dictionary=text_columns)
    if list_columns := [i for i, column in enumerate(columns) if column.max_repetition_level]:
        # Asked about a damaged column that it has not scanned, pyarrow aborts the process.
        for index in list_columns:
            file.reader.scan_contents([index])
        for index in list_columns:
            values = sum(group.column(index).num_values for group in groups)
            size += values * _value_bytes(columns[index])
        check(name, size, limit)

    for group in range(len(groups) if text_columns else 0):
        table = file.read_row_group(group, text_columns)
        size += sum(
            _dictionary_text_bytes(chunk) for column in table.columns for chunk in column.chunks
        )
        check(name, size, limit)


def _value_bytes(column: Any) -> int:
    return max(int(column.length), 8)


def _dictionary_text_bytes(array: Any) -> int:
    """Count the bytes of the texts that an array holds as references to a dictionary."""
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_dictionary(array.type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_dictionary_text_bytes, array.flatten()))
    return _dictionary_text_bytes(array.values) if pa.types.is_nested(array.type) else 0
