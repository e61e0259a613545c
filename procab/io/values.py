"""Values that are given one at a time, as arguments. They mean what the cells of a table would.

Plain text and ISO 8601 are read here without pandas or Arrow, which are slow to import and to call.
"""

import math
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

from procab.io.clock import MAX_UNIX_TIME_S, MIN_UNIX_TIME_S, parse_zone
from procab.io.deferred import pd
from procab.io.results import Text

if TYPE_CHECKING:
    from procab.io.table import Table

MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "\\n")
ISO_TIME = re.compile(r"[0-9]{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?")


def one_cell(value: object) -> Any:
    """Make a column of one value, of the type that it would have in a DataFrame."""
    if isinstance(value, str):
        return Text([value])

    return array_of(pd.Series([value]))


def array_of(cells: Any) -> Any:
    """Return the array in which a Series holds its values."""
    return cells.to_numpy() if type(cells.array) is pd.arrays.NumpyExtensionArray else cells.array


def cell_texts(cells: Any) -> list[str]:
    """Convert a column of any type to trimmed text, as `to_text` does."""
    if isinstance(cells, Text):
        return [re.sub("^'(?=[=+@-])", "", (cell or "").strip()) for cell in cells]

    from procab.io.cells import as_text

    return as_text(pd.Series(cells)).tolist()


def parse_point(
    lat: float, lon: float, prefix: str, crs: str | None, *, swap_axes: bool
) -> tuple[float, float]:
    """Convert one point to WGS 84 degrees, as `read_positions` does."""
    if not (crs or swap_axes or abs(lat) > 90 or abs(lon) > 180):
        return lat, lon
    from procab.io.positions import read_positions

    table = _table_of({f"{prefix}lat": lat, f"{prefix}lon": lon})
    lats, lons = read_positions(table, crs, prefix, swap_axes=swap_axes)
    return lats[0], lons[0]


def parse_time(value: object, zone: str, time_format: str | None) -> float:
    """Parse one time as `read_absolute_times` does. Without an offset it is in `zone`."""
    text = value.isoformat() if isinstance(value, datetime) else value
    if not (isinstance(text, str) and ISO_TIME.fullmatch(text)):
        return _parse_as_cell(value, zone, time_format)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return _parse_as_cell(value, zone, time_format)
    time = time.replace(tzinfo=time.tzinfo or parse_zone(zone))
    seconds = round(time.timestamp(), 3)
    is_skipped = seconds > round(time.replace(fold=1).timestamp(), 3)
    return seconds if MIN_UNIX_TIME_S <= seconds < MAX_UNIX_TIME_S and not is_skipped else math.nan


def _parse_as_cell(value: object, zone: str, time_format: str | None) -> float:
    from procab.io.times import read_absolute_times

    return float(read_absolute_times(_table_of({"time": value}), lambda: zone, time_format)[0])


def _table_of(values: dict[str, object]) -> "Table":
    """Make a table of one row, whose columns are named after their roles."""
    from procab.io.table import Table

    return Table.from_frame(pd.DataFrame([values]), "the query").with_roles(
        **{name: name for name in values}
    )
