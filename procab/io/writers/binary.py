"""Writing batches of results as Parquet or as a GeoPackage."""

import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from procab._util import default_stop_signals, named_descriptor
from procab.io.files import COMPRESSION_SUFFIXES
from procab.io.writers import points, text
from procab.io.writers.replacing import other_layers
from procab.io.writers.write import write_blocks

if TYPE_CHECKING:
    import geopandas as gpd


def _with_geometry(frame: pd.DataFrame) -> "gpd.GeoDataFrame":
    """Give a table of fixes a point for each row. A GeoDataFrame is returned as it is."""
    import geopandas as gpd

    if isinstance(frame, gpd.GeoDataFrame):
        return frame
    geometry = gpd.GeoSeries.from_xy(frame["lon"], frame["lat"], crs=points.CRS)
    return gpd.GeoDataFrame(frame, geometry=geometry.where(text.has_point(frame), None))


def _concatenate(frames: Iterable[pd.DataFrame]) -> "gpd.GeoDataFrame":
    """Gather all batches. Those of answers may differ in their types, which a file's cannot."""
    import geopandas as gpd

    # Cells are flattened batch by batch, to free the lists early, and once more for the columns
    # whose batches differ in type.
    table = pd.concat(map(text.flatten_cells, map(_with_geometry, frames)), ignore_index=True)
    return gpd.GeoDataFrame(text.flatten_cells(table))


def _peek(frames: Iterable[pd.DataFrame]) -> tuple[pd.DataFrame, Iterable[pd.DataFrame]]:
    """Return the first batch, and all of them."""
    frames = iter(frames)
    first = next(frames)
    return first, itertools.chain([first], frames)


def encode_parquet(frames: Iterable[pd.DataFrame]) -> Iterable[bytes]:
    first, frames = _peek(frames)
    if not text.has_geometry(first):
        return points.encode_geoparquet(frames) if "lat" in first else _encode_plain(frames)
    table = _concatenate(frames)
    content = io.BytesIO()
    with default_stop_signals():
        table.to_parquet(content)
    return [content.getvalue()]


def _encode_plain(frames: Iterable[pd.DataFrame]) -> Iterable[bytes]:
    """Encode tables without any geometry as Parquet, with a row group for each."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    content = io.BytesIO()
    with pq.ParquetWriter(content, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)
    return [content.getvalue()]


def write_geopackage(frames: Iterable[pd.DataFrame], path: str | None) -> None:
    from procab.io.writers import geopackage

    first, frames = _peek(frames)
    are_fixes = not text.has_geometry(first)
    if path and are_fixes and (other_layers(path) or _is_plain_file(path)):
        geopackage.write_layer(points.point_tables(frames), path)
    elif path and other_layers(path):
        geopackage.write_layer(_concatenate(frames), path)
    else:
        write_blocks([geopackage.encode_geopackage(_concatenate(frames))], path)


def _is_plain_file(path: str) -> bool:
    """Tell whether SQLite can write to this path: it is not compressed, a pipe or a device."""
    file = Path(path)
    is_compressed = file.suffix.lower() in COMPRESSION_SUFFIXES
    is_stream = named_descriptor(path) is not None or (file.exists() and not file.is_file())
    return not (is_compressed or is_stream)
