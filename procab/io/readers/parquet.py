"""The reader of Parquet and GeoParquet."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import InputError, indptr_from_sizes
from procab.io.crs import declared_crs
from procab.io.files import check_ratio, unpacked_limit
from procab.io.readers import input_file
from procab.io.readers.input_file import InputFile
from procab.io.readers.nested import RecordFinder
from procab.io.table import Table

# Without these, Arrow holds whole row groups, and INT96 wraps round after the year 2262.
OPTIONS = {"pre_buffer": False, "buffer_size": 2**16, "coerce_int96_timestamp_unit": "us"}
DEFAULT_CRS = "OGC:CRS84"


def read_parquet(file: InputFile) -> Iterator[Table]:
    finder = RecordFinder(file.name, file.schema, file.columns)
    with file.open_seekable() as stream:
        try:
            for table in _read_batches(stream, file.name):
                if table.geometry is None and any(map(_lists_fixes, table.cells.schema)):
                    rows = table.cells.to_pylist()
                    yield from finder.find(rows, table.row_numbers.tolist(), table.cells.nbytes)
                else:
                    yield table
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file.name} is a damaged Parquet file: {error}") from error


def _lists_fixes(field: pa.Field) -> bool:
    """Tell whether a column lists latitudes, or structs with one, and so is read as in JSON."""
    latitude = r"lat(?:itude)?s?(?:_?e\d)?: "
    pattern = rf"(?i)list<.*struct<.*{latitude}|^{latitude}\w*list<"
    return bool(re.search(pattern, f"{field.name}: {field.type}"))


def _read_batches(stream: IO[bytes], name: str) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(stream, **OPTIONS)
    columns = [parquet.schema.column(index) for index in range(len(parquet.schema))]
    notes = parquet.metadata.metadata or {}
    pandas = dict(json.loads(notes.get(b"pandas", "{}")))
    # Spark and Hive store UTC as INT96, which has no zone. pandas says when its times had none.
    naive = {c["name"] for c in pandas.get("columns", ()) if c["pandas_type"] == "datetime"}
    in_utc = {column.path for column in columns if column.physical_type == "INT96"} - naive
    geometry, encoding, definition = _find_geometry(columns, notes)
    crs = declared_crs(definition, name)

    size = _check_size(stream, parquet, columns, name)
    batch_rows = parquet.metadata.num_rows * input_file.BLOCK_BYTES // size
    batches = parquet.iter_batches(batch_rows, use_threads=False) if batch_rows > 0 else None
    rows_before = 0
    for batch in batches or [parquet.read(use_threads=False)]:
        batch.validate(full=True)
        table = Table.numbered(name, pa.table(batch), rows_before, unit="row")
        if geometry:
            shapes = _to_shapes(table.cells[geometry].combine_chunks(), encoding)
            boxes = {"bbox", f"{geometry}_bbox"}.intersection(table.column_names)
            table = replace(table.drop([geometry, *boxes]), geometry=shapes, crs=crs)
        table = replace(table, cells=_plain_columns(table.cells, in_utc))
        yield _with_pandas_index(table, pandas.get("index_columns", ()))
        rows_before += len(table)


def _find_geometry(columns: list[Any], notes: dict[bytes, bytes]) -> tuple[str, str, str]:
    """Return the name, encoding and CRS of the geometry, by GeoParquet or by Parquet's own type."""
    if b"geo" in notes:
        geo = json.loads(notes[b"geo"])
        column = dict(geo["columns"][geo["primary_column"]])
        crs = column.get("crs", DEFAULT_CRS) or ""
        return (
            geo["primary_column"],
            column["encoding"],
            crs if type(crs) is str else json.dumps(crs),
        )
    for column in columns:
        if column.logical_type.type in ("GEOMETRY", "GEOGRAPHY") and column.path == column.name:
            crs = json.loads(column.logical_type.to_json()).get("crs") or DEFAULT_CRS
            scheme, _, key = crs.partition(":")
            if scheme.lower() == "srid":
                crs = "" if key == "0" else f"EPSG:{key}"
            return column.name, "WKB", notes[key.encode()].decode() if scheme == "projjson" else crs
    return "", "", ""


def _to_shapes(column: Any, encoding: str) -> Any:
    """Convert WKB, or GeoArrow's nested lists of x and y, to shapely's geometries."""
    import shapely

    try:
        if encoding == "WKB":
            return shapely.from_wkb(column.to_numpy(zero_copy_only=False), on_invalid="ignore")
        points = getattr(column, "storage", column)
        offsets: list[Any] = []
        while not pa.types.is_struct(points.type):
            offsets.insert(
                0, indptr_from_sizes(np.asarray(pc.list_value_length(points).fill_null(0)))
            )
            points = points.flatten()
        xy = np.column_stack([pc.struct_field(points, axis) for axis in "xy"])
        shapes = shapely.from_ragged_array(
            shapely.GeometryType[encoding.upper()], xy, offsets or None
        )
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        raise ValueError(error) from error
    shapes[np.asarray(column.is_null())] = None
    return shapes


def _plain_columns(cells: pa.Table, in_utc: set[str]) -> pa.Table:
    """Flatten structs to dotted names, write decimals as text, and give a zone to times in UTC."""
    while any(map(pa.types.is_struct, cells.schema.types)):
        cells = cells.flatten()
    for index, field in enumerate(cells.schema):
        if field.name in in_utc or pa.types.is_decimal(field.type):
            kind = pa.timestamp("us", "UTC") if field.name in in_utc else pa.string()
            cells = cells.set_column(index, field.name, cells[index].cast(kind))
    return cells


def _with_pandas_index(table: Table, levels: list[Any]) -> Table:
    """Add a named range, which pandas only describes, and drop a level of mere row labels."""
    for level in levels:
        if isinstance(level, dict):
            if level["name"] is not None and level["name"] not in table.column_names:
                labels = level["start"] + level["step"] * (table.row_numbers - 1)
                table = table.assign({str(level["name"]): labels})
        elif level.startswith("__index_level_") and level in table.column_names:
            table = table if pa.types.is_timestamp(table.cells[level].type) else table.drop([level])
    return table


def _check_size(stream: IO[bytes], parquet: Any, columns: list[Any], name: str) -> int:
    """Estimate the size of the table in memory, and refuse a compression bomb.

    A few bytes of Parquet can repeat one number, or one long text, any number of times. Each step
    decodes more of the file, so it is taken only if the estimate so far has passed.
    """
    limit = unpacked_limit(stream.seek(0, 2))
    groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
    size = 1
    for index, column in enumerate(columns):
        values = sum(group.num_rows for group in groups)
        if column.max_repetition_level:
            # Asked about a damaged column that it has not scanned, pyarrow aborts the process.
            parquet.reader.scan_contents([index])
            values = sum(group.column(index).num_values for group in groups)
        size += values * max(column.length, 8)
        check_ratio(name, max(size, sum(group.total_byte_size for group in groups)), limit)
    texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    for batch in _text_batches(stream, parquet, texts) if texts else ():
        size += sum(map(_expanded_bytes, batch.columns))
        check_ratio(name, size, limit)
    return size


def _text_batches(stream: IO[bytes], parquet: Any, paths: list[str]) -> Iterator[pa.RecordBatch]:
    """Read columns of text as dictionaries, in which a repeated text takes no room."""
    coded = type(parquet)(stream, metadata=parquet.metadata, read_dictionary=paths, **OPTIONS)
    for group in range(parquet.num_row_groups):
        try:
            yield from coded.iter_batches(2**16, [group], paths, use_threads=False)
        except OSError:  # Arrow cannot do so for delta encodings.
            yield from parquet.iter_batches(2**8, [group], paths, use_threads=False)


def _expanded_bytes(array: Any) -> int:
    """Count the bytes of the texts in an array, each as often as it occurs."""
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_expanded_bytes, array.flatten()))
    return _expanded_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
