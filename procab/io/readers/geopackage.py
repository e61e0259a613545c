"""The reader of GeoPackage files."""

import re
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from procab._util import InputError
from procab.io.crs import real_crs, refuse_file_references
from procab.io.readers.frames import as_parts
from procab.io.readers.input_file import InputFile
from procab.io.table import Table

# The statements of an SQLite schema that are safe to read.
STORED_OBJECT_SQL = re.compile(r"CREATE (?:TABLE|INDEX|UNIQUE INDEX|TRIGGER) ", re.IGNORECASE)
SPATIAL_INDEX_SQL = re.compile(
    r'CREATE VIRTUAL TABLE (?:"[^"]*"|\w+) USING rtree ?\(', re.IGNORECASE
)


def read_geopackage(file: InputFile) -> Iterator[Table]:
    """Read a table from each layer.

    GDAL is given a copy that is alone in its folder, and is told the driver, so that it opens no
    other file.
    """
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyproj.exceptions import ProjError
    from shapely.errors import ShapelyError

    name = file.name
    errors = sqlite3.Error, DataLayerError, DataSourceError, ProjError, ShapelyError, ValueError
    # GDAL warns of every departure from the standard that it can cope with.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "copy.gpkg")
        try:
            path.write_bytes(file.read())
            if log := file.source.companion("-wal"):
                Path(f"{path}-wal").write_bytes(log.read())
            tables = [_read_layer(path, layer, name) for layer in _checked_layers(path, name)]
        except (*errors, OSError) as error:
            problem = str(error).replace(str(path), name)
            raise InputError(f"Cannot read {name} as a GeoPackage: {problem}") from error
    yield from as_parts(tables, name)


def _checked_layers(path: Path, name: str) -> list[str]:
    """List the layers, after refusing what is unsafe to read.

    A view may compute for ever, and a virtual table may open any file or URL.
    """
    with closing(sqlite3.connect(path)) as database:
        schema = database.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        computed = {
            str(table).lower(): str(sql)
            for table, sql in schema
            if not (STORED_OBJECT_SQL.match(str(sql)) or SPATIAL_INDEX_SQL.match(str(sql)))
        }
        # Older writers add views of their own, which nothing reads.
        for table, sql in computed.items():
            if table.startswith(("gpkg", "rtree")) or not sql.startswith("CREATE VIEW "):
                raise _not_stored_error(table, name)
        for definitions in database.execute("SELECT * FROM gpkg_spatial_ref_sys"):
            refuse_file_references(str(definitions), name)
        query = "SELECT table_name FROM gpkg_contents WHERE data_type IN ('features', 'attributes')"
        layers = [str(layer) for (layer,) in database.execute(query)]
    if views := [layer for layer in layers if layer.lower() in computed]:
        raise _not_stored_error(views[0], name)
    return layers


def _not_stored_error(table: str, name: str) -> InputError:
    return InputError(
        f"{name} has a view or virtual table, {table!r}, and procab reads only stored tables. "
        "Export the layer that you mean to a new GeoPackage."
    )


def _read_layer(path: Path, layer: str, name: str) -> Table:
    import geopandas as gpd
    import pyogrio

    metadata, arrow = pyogrio.read_arrow(
        f'GPKG:"{path}"', layer=layer, return_fids=True, datetime_as_string=True
    )
    # As floats, the long ids of a column with gaps would lose their last digits.
    frame = arrow.to_pandas(integer_object_nulls=True)
    # The primary key is kept as a column, unless its name shows that the writer made it up.
    key = metadata["fid_column"] or "OGC_FID"
    if key.lower().endswith("fid"):
        frame = frame.drop(columns=key, errors="ignore")
    geometry = None
    if metadata["geometry_type"] is not None:
        column = frame.pop(metadata["geometry_name"] or "wkb_geometry")
        geometry = gpd.GeoSeries.from_wkb(column, crs=metadata["crs"], on_invalid="ignore")
    table = Table.from_frame(frame, f"{name}, layer {layer!r}")
    if geometry is not None:
        table = replace(table, geometry=geometry.to_numpy(), crs=real_crs(geometry.crs))
    return replace(table, part=layer)
