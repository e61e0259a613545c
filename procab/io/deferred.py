"""Stand-ins for the libraries that are slow to import, and that a route query does not need.

Each imports its library when it is first used. So `typing.get_type_hints` can read a quoted
annotation such as "pd.DataFrame", which it cannot after an import under `TYPE_CHECKING`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, ForwardRef

__all__ = ["DataFrame", "ShapelyPoint", "gpd", "pd", "shapely"]


class _Library:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd
    import shapely
    from pandas import DataFrame
    from shapely import Point as ShapelyPoint
else:
    gpd = _Library("geopandas")
    pd = _Library("pandas")
    shapely = _Library("shapely")
    # These are for aliases of types, which other modules use.
    DataFrame = ForwardRef("pd.DataFrame", module=__name__)
    ShapelyPoint = ForwardRef("shapely.Point", module=__name__)
