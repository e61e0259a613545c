"""Tables of fixes as points. They can be long, so they are written a batch at a time."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from procab.io.writers.text import flatten_cells, has_point

CRS = "EPSG:4326"
# A point in well-known binary. Both its byte order (little-endian) and its type are coded as 1.
WKB_POINT = np.dtype([("byte_order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])


def point_tables(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """Convert tables with `lat` and `lon` to Arrow tables of one schema, with a WKB `geometry`."""
    schema = None
    for frame in frames:
        table = pa.Table.from_pandas(flatten_cells(frame), schema, preserve_index=False)
        schema = table.schema
        points = np.ones(len(frame), WKB_POINT)
        points["x"] = frame["lon"]
        points["y"] = frame["lat"]
        size = WKB_POINT.itemsize
        wkb = pa.array(points.view(f"S{size}"), pa.binary(size), mask=~has_point(frame))
        yield table.append_column("geometry", wkb.cast(pa.binary()))


def encode_geoparquet(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Encode tables with `lat` and `lon` as GeoParquet, with a row group for each."""
    import pyarrow.parquet as pq
    import pyproj

    points = {"encoding": "WKB", "geometry_types": ["Point"], "crs": pyproj.CRS(CRS).to_json_dict()}
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": points}}
    tables = point_tables(frames)
    first = next(tables)
    schema = first.schema.with_metadata(first.schema.metadata | {b"geo": orjson.dumps(geo)})
    text_columns = [field.name for field in schema if pa.types.is_large_string(field.type)]
    content = io.BytesIO()
    with pq.ParquetWriter(content, schema, use_dictionary=text_columns) as writer:
        writer.write_table(first)
        for table in tables:
            yield content.getvalue()
            content.seek(0)
            content.truncate()
            writer.write_table(table)
    yield content.getvalue()
