"""Convert the points that users pass, as pairs or as shapely objects, into coordinates."""

import math

from procab._util import ArgumentError
from procab.api.arguments import TableLike
from procab.io import (
    QUERY_SCHEMA,
    ColumnSpec,
    ShapelyPoint,
    gpd,
    normalise_name,
    parse_point,
    pd,
    shapely,
)
from procab.traces import EndKind, Ends, Reading

Point = tuple[float, float] | ShapelyPoint

# The names of a query's columns of shapely points, and the end that each stands for.
POINT_COLUMNS = {"origin": "from", "from": "from", "destination": "to", "to": "to"}


def as_lat_lon(point: Point, keyword: str) -> tuple[float, float]:
    """Return the latitude and the longitude of a pair, or of a shapely point (x is longitude)."""
    if isinstance(point, tuple) and list(map(type, point)) == [float, float]:
        return point
    return _convert_point(point, keyword)


def _convert_point(point: Point, keyword: str) -> tuple[float, float]:

    if isinstance(point, shapely.Point) and not point.is_empty:
        return point.y, point.x
    try:
        values = [] if isinstance(point, str) else list(point)  # type: ignore[arg-type]
        lat, lon = (math.nan if pd.isna(value) else float(value) for value in values)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"`{keyword}` must be a pair (lat, lon) or a shapely Point, not {point!r}."
        ) from error
    return lat, lon


def parse_end(text: str, keyword: str) -> tuple[EndKind, str]:
    """Split text such as "link:12" into its kind and its id."""
    kind, colon, name = (part.strip() for part in text.partition(":"))
    if not colon or kind.lower() not in ("link", "node", "zone"):
        raise ArgumentError(
            f"`{keyword}` must be a pair (lat, lon), a shapely Point, or text such as 'link:12', "
            f"'node:5' or 'zone:Harbour', not {text!r}."
        )
    return EndKind[kind.upper()], name


def as_end(end: Point | str, keyword: str, prefix: str, reading: Reading) -> Ends:
    """Convert a point, or text such as "link:12", to the end of one query."""
    if isinstance(end, str):
        return Ends.named(*parse_end(end, keyword))
    lat, lon = parse_point(
        *as_lat_lon(end, keyword), prefix, reading.crs, swap_axes=reading.swap_axes
    )
    return Ends.points([lat], [lon])


def as_queries(queries: TableLike, columns: ColumnSpec | None) -> TableLike:
    """Replace columns of shapely points, such as `origin`, by columns of coordinates.

    An end that has columns of coordinates already keeps them, and its points are passed through.
    """
    from procab.io import named_columns

    if not isinstance(queries, pd.DataFrame):
        return queries
    if not any(normalise_name(str(name)) in POINT_COLUMNS for name in queries.columns):
        return queries
    roles = QUERY_SCHEMA.match_roles(map(str, queries.columns), named_columns(columns))
    for name, column in queries.items():
        end = POINT_COLUMNS.get(normalise_name(str(name)))
        if end is None or f"{end}_lat" in roles:
            continue
        is_point = column.map(lambda cell: isinstance(cell, shapely.Point))
        if is_point.any():
            points = gpd.GeoSeries(column.where(is_point, None))
            points = points.to_crs("EPSG:4326") if points.crs else points
            coordinates = {f"{end}_lat": points.y, f"{end}_lon": points.x}
            queries = pd.DataFrame(queries).drop(columns=[name]).assign(**coordinates)
    return queries
