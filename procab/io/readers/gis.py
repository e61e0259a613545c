"""The readers of GeoPackages and shapefiles, by GDAL.

GDAL is given copies that are alone in their folder, so that it opens and changes no other file.
"""

import itertools
import re
import sqlite3
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from procab._util import InputError
from procab.io.crs import declared_crs, refuse_file_references
from procab.io.readers.input_file import BLOCK_BYTES, InputFile
from procab.io.table import Table

SHAPEFILE_SIGNATURE = (9994).to_bytes(4)
BATCH_ROWS = 2**17
# The statements of an SQLite schema that are safe to read.
STORED_OBJECT_SQL = re.compile(
    r"(?i)CREATE (?:(?:TABLE|INDEX|UNIQUE INDEX|TRIGGER) "
    r'|VIRTUAL TABLE (?:"[^"]*"|\w+) USING rtree ?\()'
)


def read_geopackage(file: InputFile) -> Iterator[Table]:
    """Read each layer. In opening the copy, SQLite applies the edits in the write-ahead log."""
    with _copy(file, "a GeoPackage", ".gpkg", ["-wal"]) as path:
        layers = _checked_layers(path, file.name)
        for layer in layers:
            name = f"{file.name}, layer {layer!r}" if len(layers) > 1 else file.name
            batches = _read_layer(f'GPKG:"{path}"', name, layer=layer)
            yield from [replace(Table.concat([*batches]), part=layer)] if layers[1:] else batches


def read_shapefile(file: InputFile) -> Iterator[Table]:
    if not file.source.companion(".shx"):
        raise InputError(
            f"{file.name} is one of the files of a shapefile, and needs its .shx and .dbf files "
            "beside it. Give them in one folder or zip archive."
        )
    with _copy(file, "a shapefile", ".shp", [".shx", ".dbf", ".prj", ".cpg"]) as path:
        import pyogrio

        if (projection := path.with_suffix(".prj")).exists():
            refuse_file_references(projection.read_text("latin-1"), file.name)
        if (attributes := path.with_suffix(".dbf")).exists() and _is_cut_off(attributes):
            raise InputError(f"The .dbf file of {file.name} is cut off. Copy or export it again.")
        # Where the files declare no encoding, Arrow's stream would not apply the usual one.
        with warnings.catch_warnings(action="ignore"):
            encoding = pyogrio.read_info(path)["encoding"]
        yield from _read_layer(
            str(path), file.name, encoding=None if encoding == "UTF-8" else encoding
        )


def _is_cut_off(dbf: Path) -> bool:
    """Tell whether rows are missing from a dBASE table, which GDAL would pass over in silence."""
    with dbf.open("rb") as file:
        rows, header_bytes, row_bytes = struct.unpack("<4xIHH", file.read(12).ljust(12, b"\xff"))
    return bool(dbf.stat().st_size < header_bytes + rows * row_bytes)


@contextmanager
def _copy(file: InputFile, kind: str, suffix: str, companions: list[str]) -> Iterator[Path]:
    """Copy a file with its companions to a temporary folder, and report errors in reading it."""
    from shapely.errors import ShapelyError

    contents = {suffix: file.blocks()}
    for ending in companions:
        if source := file.source.companion(ending):
            contents[ending if "." in ending else suffix + ending] = source.read_blocks(BLOCK_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        try:
            for ending, blocks in contents.items():
                with Path(folder, f"copy{ending}").open("wb") as copy:
                    copy.writelines(blocks)
            yield Path(folder, f"copy{suffix}")
        except InputError:
            raise
        # pyogrio's errors are kinds of RuntimeError.
        except (sqlite3.Error, RuntimeError, ShapelyError, ValueError, OSError) as error:
            problem = str(error).replace(str(Path(folder, "copy")), file.source.stem)
            raise InputError(f"Cannot read {file.name} as {kind}: {problem}") from error


def _checked_layers(path: Path, name: str) -> list[str]:
    """List the layers, after refusing what is unsafe to read.

    A view may compute for ever, and a virtual table may open any file or URL.
    """
    with closing(sqlite3.connect(path)) as database:
        schema = database.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        computed = {
            str(table).lower(): str(sql)
            for table, sql in schema
            if not STORED_OBJECT_SQL.match(str(sql))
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


def _read_layer(path: str, name: str, **options: Any) -> Iterator[Table]:
    """Yield a layer's batches; an empty one if it has no rows."""
    import pyogrio
    import shapely

    options |= {"return_fids": True, "datetime_as_string": True, "batch_size": BATCH_ROWS}
    with ExitStack() as stack:
        # GDAL warns of every departure from the standard that it can cope with.
        with warnings.catch_warnings(action="ignore"):
            layer, stream = stack.enter_context(
                pyogrio.open_arrow(path, use_pyarrow=True, **options)
            )
        crs = declared_crs(layer["crs"] or "", name)
        # The primary key is kept as a column, unless its name shows that the writer made it up.
        key = layer["fid_column"] or "OGC_FID"
        rows_before = 0
        while len(cells := _next_batch(stream)) or not rows_before:
            table = Table.numbered(name, cells, rows_before, unit="row")
            if layer["geometry_type"] is not None:
                column = layer["geometry_name"] or "wkb_geometry"
                shapes = shapely.from_wkb(cells[column].to_numpy(), on_invalid="ignore")
                table = replace(table.drop([column]), geometry=shapes, crs=crs)
            yield (
                table.drop({key} & {*table.column_names}) if key.lower().endswith("fid") else table
            )
            rows_before += len(cells) or 1


def _next_batch(stream: pa.RecordBatchReader) -> pa.Table:
    with warnings.catch_warnings(action="ignore"):
        cells = pa.Table.from_batches(itertools.islice(stream, 1), stream.schema)
    cells.validate(full=True)
    return cells
