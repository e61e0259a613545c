"""The writer of GeoPackage."""

import io
import itertools
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from procab._util import atomic_write, default_stop_signals
from procab.io.writers.kinds import GEOPACKAGE_KEY, GEOPACKAGE_LAYER, read_layers
from procab.io.writers.points import CRS
from procab.io.writers.replacing import other_layers

LAYER_OPTIONS: dict[str, Any] = {
    "driver": "GPKG",
    "layer": GEOPACKAGE_LAYER,
    "FID": GEOPACKAGE_KEY,
    "GEOMETRY_NAME": "geometry",
}


def encode_geopackage(table: gpd.GeoDataFrame) -> bytes:
    """Encode a table as a GeoPackage of one layer."""
    content = io.BytesIO()
    with default_stop_signals():
        _write_table(table, content)
    return content.getvalue()


def write_layer(rows: gpd.GeoDataFrame | Iterator[pa.Table], path: str) -> None:
    """Write a table, or batches of points, as procab's layer, atomically. Other layers are kept."""
    kept_layers = read_layers(Path(path)) if other_layers(path) else {}
    # GDAL warns of a suffix other than .gpkg, and of every departure from the standard.
    with atomic_write(path) as draft, warnings.catch_warnings(action="ignore"):
        if kept_layers:
            shutil.copyfile(path, draft)
        try:
            if isinstance(rows, gpd.GeoDataFrame):
                _write_table(rows, draft)
            else:
                _write_points(rows, draft)
        except (DataLayerError, DataSourceError) as error:
            # GDAL hides the system's reason, which a write of our own brings out.
            with draft.open("ab") as file:
                file.write(bytes(2**20))
            raise OSError(f"{error}. The disk may be full") from error
        # pyogrio starts afresh if it cannot open the file, and ignores a failure to close it.
        if read_layers(draft).keys() != {GEOPACKAGE_LAYER, *kept_layers}:
            raise OSError("a layer cannot be added to it")
        if not pyogrio.read_info(draft, GEOPACKAGE_LAYER)["capabilities"]["fast_spatial_filter"]:
            raise OSError("its spatial index cannot be written. The disk may be full")


def _write_table(table: gpd.GeoDataFrame, file: io.BytesIO | Path) -> None:
    table.set_axis(_field_names(list(table.columns)), axis=1).to_file(file, **LAYER_OPTIONS)


def _write_points(tables: Iterator[pa.Table], file: Path) -> None:
    first = next(tables)
    names = _field_names(first.column_names)
    errors = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for table in itertools.chain([first], tables):
                yield from table.rename_columns(names).to_batches()
        except (Exception, KeyboardInterrupt) as error:
            # GDAL would turn it into an error of its own.
            errors.append(error)
            raise

    stream = pa.RecordBatchReader.from_batches(first.rename_columns(names).schema, batches())
    try:
        pyogrio.write_arrow(
            stream, file, geometry_name="geometry", geometry_type="Point", crs=CRS, **LAYER_OPTIONS
        )
    finally:
        if errors:
            raise errors[0]


def _field_names(columns: list[str]) -> list[str]:
    """Number the names that differ only in their case, by which SQLite does not tell them apart."""
    names = pd.Series(columns)
    repeat = names.groupby(names.str.lower()).cumcount()
    clashes = ((repeat > 0) | (names.str.lower() == "geometry")) & (names != "geometry")
    return names.mask(clashes, names + "_" + (repeat + 1).astype("str")).tolist()
