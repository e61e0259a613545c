"""Wrap columns like those of `Results` in a DataFrame or a GeoDataFrame.

The constructor of a DataFrame inspects and copies each column, which takes longer than predicting
a route. So the columns are handed over as the blocks in which pandas holds them.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from procab._util import Ints
from procab.io.crs import wgs84
from procab.io.lines import Lines
from procab.io.results import NullableInts, Text

if TYPE_CHECKING:
    import geopandas as gpd

TEXT_TYPE = pd.StringDtype("pyarrow", np.nan)


def build_table(columns: Mapping[str, Any], index: Ints | int) -> pd.DataFrame:
    """Build a DataFrame, with these labels for its rows, or with so many rows numbered from 0."""
    blocks = []
    # The NumPy arrays of one type form one block.
    by_type: dict[Any, dict[int, Any]] = {}
    for position, column in enumerate(columns.values()):
        array = _array(column)
        if isinstance(array, np.ndarray):
            by_type.setdefault(array.dtype, {})[position] = array
        else:
            blocks.append((array, np.array([position])))
    blocks += [(np.array(list(same.values())), np.array(list(same))) for same in by_type.values()]
    labels = (
        pd.RangeIndex.from_range(range(index))
        if isinstance(index, int)
        else pd.Index(index, copy=False)
    )
    table: pd.DataFrame = create_dataframe_from_blocks(
        blocks, labels, _names(tuple(columns)).view()
    )
    return table


def build_frame(columns: Mapping[str, Any], index: Ints | int) -> "gpd.GeoDataFrame":
    """Build a GeoDataFrame as `build_table` does. Its `geometry` is in degrees."""
    import geopandas as gpd

    shapes = columns["geometry"]
    geometry = gpd.array.GeometryArray(
        shapes.to_shapely() if isinstance(shapes, Lines) else shapes, wgs84()
    )
    table = build_table({**columns, "geometry": geometry}, index)
    return gpd.GeoDataFrame(table, geometry="geometry", copy=False)


@lru_cache(16)
def _names(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(names)


def _array(column: Any) -> Any:
    if isinstance(column, Text):
        return TEXT_TYPE.__from_arrow__(pa.array(column, pa.large_string()))  # type: ignore[attr-defined]
    if isinstance(column, NullableInts):
        return pd.arrays.IntegerArray(*column)
    return np.fromiter(column, object, len(column)) if isinstance(column, list) else column
