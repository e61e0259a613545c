"""The features, geometries and coordinate systems of GeoJSON, and of Esri's JSON."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from procab._util import InputError
from procab.io.table import OWN_PREFIX, Table

CRS_COLUMN = f"{OWN_PREFIX}crs"
CRS_KEYS = ("crs", "spatialReference")
EPSG_PATTERN = r"(?:EPSG(?::[\d.]*:|:|/0/|', 'properties': \{'code': )|[Ww]kid': )(\d{1,9})"
PROPERTY_PREFIX = re.compile(r"^(?:properties|attributes)\.")


def is_geometry(fields: dict[Any, Any], name: str) -> bool:
    """Tell whether an object is a geometry, or the coordinate system of one."""
    is_geojson = "type" in fields and ("coordinates" in fields or "geometries" in fields)
    is_esri = not fields.keys().isdisjoint(["x", "paths", "rings"])
    if name == "geometry":
        return is_geojson or is_esri
    return name in CRS_KEYS or (is_geojson and len(fields) == 2)


def unwrap_features(columns: dict[str, list[Any]], keeps_id: bool) -> dict[str, list[Any]]:
    """Name the properties of features as plain columns. Of a collection, only its crs is kept."""
    kinds = set(map(str, columns.get("type", [])))
    crs = next(({CRS_COLUMN: columns[key]} for key in CRS_KEYS if key in columns), {})
    if kinds == {"FeatureCollection"} or (crs and "features" in columns):
        return {"features": columns.get("features", [[]])} | crs
    if not (
        "Feature" in kinds or ("geometry" in columns and any(map(PROPERTY_PREFIX.match, columns)))
    ):
        return columns
    keeps_id |= any(name.endswith("datetimes") for name in columns)
    unused = ("type", "bbox", "properties", "geometry", *CRS_KEYS, "" if keeps_id else "id")
    fields = {PROPERTY_PREFIX.sub("", n): cells for n, cells in columns.items() if n not in unused}
    # Beside a temporal geometry, the plain one is only an outline of the feature or of its track.
    if "geometry" in columns and not any(name.startswith("temporalGeometry") for name in columns):
        fields["geometry"] = columns["geometry"]
    return fields | crs


def with_geometry(table: Table, cells: list[Any], declarations: list[Any]) -> Table:
    """Give a table its geometries. A line's fourth coordinates are its times, as in kepler.gl."""
    import shapely

    table = replace(table, crs=_declared_crs(declarations, table.name))
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        # Points come in great numbers, so they are made all at once.
        x, y = np.array([_point(cell) for cell in cells], np.float64).T
        points = np.asarray(shapely.points(x, y))
        points[np.isnan(x)] = None
        return replace(table, geometry=points)
    shapes = np.full(len(cells), None)
    times: list[str | None] = [None] * len(cells)
    for row, cell in enumerate(cells):
        try:
            match cell:
                case {"paths": lines}:
                    shapes[row] = shapely.MultiLineString([[v[:2] for v in line] for line in lines])
                case {"type": "LineString", "coordinates": [[_, _, _, _], *_] as line}:
                    shapes[row] = shapely.LineString([vertex[:2] for vertex in line])
                    times[row] = orjson.dumps([vertex[3] for vertex in line]).decode()
                case _:
                    shapes[row] = shapely.geometry.shape(cell) if cell else None
        except Exception as error:  # Each kind of geometry has its own ways to fail.
            place = f"{table.name}, {table.unit} {table.row_numbers[row]}"
            raise InputError(f"{place} has no valid geometry. Mend it.") from error
    return replace(table.assign({"timestamps": times}) if any(times) else table, geometry=shapes)


def _point(cell: Any) -> Any:
    """Return the x and y of a point, or NaN for null. Any other geometry raises KeyError."""
    if not cell:
        return np.nan, np.nan
    is_geojson = "type" in cell and cell["type"] == "Point"
    return cell["coordinates"][:2] if is_geojson else (cell["x"], cell["y"])


def _declared_crs(declarations: list[Any], name: str) -> str | None:
    """Return the one EPSG code that the file declares, if any. A link would have to be fetched."""
    # Esri gives a code of its own, of six digits, beside that of EPSG.
    codes = {
        min(map(int, re.findall(EPSG_PATTERN, text)), default=4326 if "CRS84" in text else 0)
        for text in set(map(str, declarations)) - {"None", "{}"}
    }
    if not codes:
        return None
    import pyproj

    crs = f"EPSG:{min(codes)}".replace("102100", "3857")
    with suppress(pyproj.exceptions.CRSError):
        if len(codes) == 1 and pyproj.CRS(crs):
            return crs
    raise InputError(f"{name} does not name its 'crs' by one EPSG code. Save it in WGS 84.")
