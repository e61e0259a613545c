"""Read places: the named points, links, nodes or polygons that serve as zones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from procab._util import (
    AssumptionWarning,
    Floats,
    InputError,
    Ints,
    Ledger,
    PathLike,
    rows_by_value,
)
from procab.io import (
    PLACE_SCHEMA,
    ColumnError,
    Table,
    has_word,
    load_table,
    name_words,
    named_columns,
    normalise_name,
    read_ids,
    read_polygons,
    read_positions,
)
from procab.traces.queries import EndKind, Ends
from procab.traces.reading import Reading

# Words in a column's name, separated by spaces.
ZONE_WORDS = "zone zoneid taz tazid"
ID_WORDS = "code no nr num number name"


@dataclass(frozen=True, eq=False)
class Places:
    """A table of places.

    Attributes:
        name: What messages call the table.
        ids: The id of each place, as text. They are distinct.
        ends: Where each place is. One that has only a polygon is of the kind `ZONE`.
        polygons: Each place's polygon in longitude and latitude, or None.
    """

    name: str
    ids: "pd.Index[str]"
    ends: Ends
    polygons: NDArray[Any]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        """The latitude and longitude of each point, or of a point well inside each polygon."""
        inside = shapely.point_on_surface(self.polygons)
        is_point = shapely.is_missing(inside)
        lat = np.where(is_point, self.ends.lat, shapely.get_y(inside))
        return lat, np.where(is_point, self.ends.lon, shapely.get_x(inside))

    def polygons_at(self, lat: Floats, lon: Floats) -> tuple[Ints, Ints]:
        """List each pair of a point and a place whose polygon covers it, as two indices."""
        points = shapely.STRtree(np.asarray(shapely.points(lon, lat)))
        place, point = points.query(self.polygons, "intersects")
        return point, place


def read_ends(table: Table, reading: Reading, kinds: Sequence[EndKind], prefix: str = "") -> Ends:
    """Read each row's place, as the first of `kinds` for which it has a value.

    `prefix` begins the names of the roles, as "from_" does.
    """
    lat = lon = np.full(len(table), np.nan)
    kind = np.full(len(table), (EndKind.POINT if EndKind.POINT in kinds else kinds[0]).value)
    ids = np.full(len(table), "", object)
    is_open = np.ones(len(table), bool)
    for each in kinds:
        if not is_open.any():
            break
        if each is EndKind.POINT:
            lat, lon = read_positions(table, reading.crs, prefix, swap_axes=reading.swap_axes)
            is_open &= ~(table.has_value(f"{prefix}lat") | table.has_value(f"{prefix}lon"))
        else:
            role = prefix + each.label
            text = read_ids(table, role)
            # Where no other column could say more, a word such as NA is an id too.
            is_given = (text != "").to_numpy() if each is kinds[-1] else table.has_value(role)
            rows = is_open & is_given
            kind[rows] = each
            ids[rows] = text[rows].to_numpy(object)
            is_open &= ~rows
    return Ends(kind, ids, lat, lon)


def kinds_in(table: Table, prefix: str = "") -> list[EndKind]:
    """List the kinds of place for which a table has columns."""
    roles = {kind: [kind.label] for kind in EndKind} | {EndKind.POINT: ["lat", "lon"]}
    return [kind for kind in EndKind if all(prefix + role in table.roles for role in roles[kind])]


def read_places(places: PathLike | pd.DataFrame, reading: Reading, ledger: Ledger) -> Places:
    """Read places. A link or a node comes before a polygon, and a polygon before a point.

    Raises:
        InputError: There is no place, one has no id or no position, or two have the same id.
    """
    table = load_table(places, PLACE_SCHEMA, reading.columns)
    if not len(table):
        raise InputError(f"{table.name} has no places.")
    table.issue_warnings(ledger)
    if "id" not in named_columns(reading.columns):
        table = _find_id_column(table, ledger)
    polygons = read_polygons(table, reading.crs)
    has_polygon = ~shapely.is_missing(polygons)
    kinds = kinds_in(table)
    if not (kinds or has_polygon.any()):
        raise InputError(
            f"{table.name} has no polygons, and no columns 'lat' and 'lon', 'node' or 'link' "
            f"among {', '.join(table.column_names)[:200]}. Add or rename them."
        )
    on_map = [kind for kind in kinds if kind is not EndKind.POINT]
    ends = read_ends(table, reading, on_map or [EndKind.NODE])
    is_point = ends.id == ""
    ends.kind[is_point] = EndKind.POINT
    if EndKind.POINT in kinds:
        # Beside polygons or nodes, coordinates are not needed, and may be in any system.
        with suppress(*(() if (is_point & ~has_polygon).any() else (ColumnError,))):
            lat, lon = read_positions(table, reading.crs, swap_axes=reading.swap_axes)
            ends = ends._replace(lat=lat, lon=lon)
    is_nowhere = is_point & ~has_polygon & ~((np.abs(ends.lat) <= 90) & (np.abs(ends.lon) <= 180))
    if is_nowhere.any():
        row = table.row_numbers[is_nowhere.argmax()]
        raise InputError(
            f"{table.name}, {table.unit} {row} has no latitude and longitude in degrees, and no "
            "polygon, node or link. Complete it, or delete it."
        )
    ends.kind[is_point & has_polygon] = EndKind.ZONE
    ids = _read_place_ids(table, ends, ledger)
    first_rows, polygons = _merge_repeats(table, ids, ends, polygons)
    return Places(
        table.name, pd.Index(ids[first_rows], dtype="str"), ends.take(first_rows), polygons
    )


def _read_place_ids(table: Table, ends: Ends, ledger: Ledger) -> NDArray[np.object_]:
    """Read the ids. Without that column, those of the nodes or links serve, or else row numbers."""
    if "id" in table.roles:
        ledger.note(f"The places of {table.name} are named by its column {table.roles['id']!r}.")
        ids = read_ids(table, "id")
        table.refuse_cells("id", ids == "", "is empty. Give every place an id.")
        return ids.to_numpy(object)
    if (ends.id != "").all():
        return ends.id
    ledger.warn(
        f"{table.name} has no column 'id', so its places are numbered from 1.", AssumptionWarning
    )
    return np.arange(1, len(table) + 1).astype(str).astype(object)


def _find_id_column(table: Table, ledger: Ledger) -> Table:
    """Give the role `id` to a column of zone numbers, or to the one column that looks like ids.

    A GIS numbers its features in a column `id`, whereas demand refers to a column such as `TAZ`.
    Both are numbers, so the wrong one would quietly give other zones.
    """

    def is_key(name: str, pattern: str) -> bool:
        cells = table.with_roles(id=name).text("id")
        return cells.is_unique and bool(cells.str.fullmatch(pattern).all())

    others = [name for name in table.column_names if name not in table.roles.values()]
    if "id" in table.roles:
        names = [name for name in others if has_word(name, ZONE_WORDS) and _is_id_name(name)]
        is_plain = normalise_name(table.roles["id"]) == "id" and is_key(table.roles["id"], r"\d+")
        names = [name for name in names if is_plain and is_key(name, r"\d+")]
    elif table.roles.keys() & {"node", "link"}:
        return table
    else:
        names = [name for name in others if _is_id_name(name) and is_key(name, ".+")]
    if len(names) > 1:
        raise InputError(
            f"{table.name} does not show whether {names[0]!r} or {names[1]!r} names its places. "
            "Call that column 'id', and delete any other of that name."
        )
    if not names:
        return table
    ledger.warn(f"Column {names[0]!r} of {table.name} is taken for the ids.", AssumptionWarning)
    return table.with_roles(id=names[0])


def _is_id_name(name: str) -> bool:
    """Tell whether a name ends as `TAZ`, `SA2_CODE` and `GEOID10` do, unlike `zone_area`."""
    last_word = "".join(name_words(name)[-1:])
    return last_word.endswith("id") or last_word in f"{ZONE_WORDS} {ID_WORDS}".split()


def _merge_repeats(
    table: Table, ids: NDArray[np.object_], ends: Ends, polygons: NDArray[Any]
) -> tuple[Ints, NDArray[Any]]:
    """Unite the polygons that share an id. Return each place's first row, and its polygon."""
    groups = list(rows_by_value(ids).values())
    first_rows = np.array([rows[0] for rows in groups])
    merged = polygons[first_rows]
    for place, rows in enumerate(groups):
        if len(rows) == 1:
            continue
        if (ends.kind[rows] != EndKind.ZONE).any():
            raise InputError(
                f"{table.name}, {table.unit} {table.row_numbers[rows[1]]}: the id "
                f"{ids[rows[1]][:60]!r} appears twice. Give each place an id of its own."
            )
        merged[place] = shapely.union_all(polygons[rows])
    return first_rows, merged
