"""Reading of routes that come already matched, as a table of `trip`, `seq` and `link`."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from procab._util import ArgumentError, InputError, Ints, Ledger, indptr_from_starts, run_starts
from procab.io import (
    FIX_SCHEMA,
    TIME_NAMES,
    VEHICLE_NAMES,
    ColumnSpec,
    Schema,
    Table,
    as_text,
    assign_roles,
    choose_zone,
    read_absolute_times,
    read_ids,
    resolve_date_column,
)
from procab.traces.reading import Reading
from procab.traces.trips import EndReason

PATH_SCHEMA = Schema(
    {
        "trip": "trip tripid path pathid route routeid obs obsid",
        "link": "link linkid edge edgeid",
        "seq": "seq sequence seqno order step linkseq",
        "vehicle": VEHICLE_NAMES,
        "time": f"{TIME_NAMES} entered entrytime departure departuretime starttime",
        "date": "date",
    },
    required=("trip", "link"),
)


@dataclass(frozen=True, eq=False)
class LinkPaths:
    """The paths of one table, as lists of link ids that are not yet checked against a map.

    Attributes:
        name: What messages call the table.
        trips: A row for each path, with the columns of `Trips.table` except `id`.
        rows: The `link` id and the Unix `time` (NaN if none) of each row, in driving order.
        indptr: Which rows belong to each path.
    """

    name: str
    trips: pd.DataFrame
    rows: pd.DataFrame
    indptr: Ints


def find_path_table(table: Table, columns: ColumnSpec | None) -> Table | None:
    """Give a table the roles of paths if it has trips and links but no points; else None."""
    import shapely

    try:
        table = assign_roles(table, PATH_SCHEMA, columns)
    except (InputError, ArgumentError):
        # An ArgumentError means that `columns` has a role that paths lack, such as `lat`.
        return None
    has_points = {"lat", "lon"} <= FIX_SCHEMA.match_roles(table.column_names, {}).keys()
    if table.geometry is not None:
        has_points |= bool((shapely.get_num_coordinates(table.geometry) == 1).any())
    return None if has_points or not len(table) else table


def read_link_paths(table: Table, reading: Reading, zone: str, ledger: Ledger) -> LinkPaths:
    """Read the paths of a table. Local times are in `zone`, unless `reading` names another."""
    table, indptr = _sort_by_trip(resolve_date_column(table))
    get_zone = partial(choose_zone, table.roles.get("time", ""), reading.timezone, zone, ledger)
    time = read_absolute_times(table, get_zone, reading.time_format)
    table.refuse_cells(
        "time", table.has_value("time") & np.isnan(time), "is no date and time of day."
    )
    rows = pd.DataFrame({"link": read_ids(table, "link").array, "time": time})
    return LinkPaths(table.name, _trip_table(table, indptr), rows, indptr)


def _sort_by_trip(table: Table) -> tuple[Table, Ints]:
    """Return the table sorted by trip and by `seq` if it has one, and the trips' `indptr`."""
    table.refuse_cells("trip", table.text("trip") == "", "is empty. Name the trip on every row.")
    keys = [table.text(role) for role in ("vehicle", "trip") if role in table.roles]
    trip = table.rows.groupby(keys, sort=False).ngroup().to_numpy()
    seq = np.arange(len(table.rows))
    if "seq" in table.roles:
        rows = pd.DataFrame({"trip": trip, "seq": table.numbers("seq")}, table.rows.index)
        table.refuse_cells("seq", rows["seq"].isna(), "is not a number.")
        table.refuse_cells("seq", rows.duplicated(), "stands twice in one trip.")
        seq = rows["seq"].to_numpy()
    order = np.lexsort((seq, trip))
    return table.take(order), indptr_from_starts(run_starts(trip[order]))


def _trip_table(table: Table, indptr: Ints) -> pd.DataFrame:
    """Describe each path by its first row."""
    first_rows = replace(table.take(indptr[:-1]), row_numbers=np.arange(len(indptr) - 1))
    label = first_rows.text("trip")
    # Standard errors are clustered by vehicle, so without that column each trip is its own.
    vehicle = first_rows.text("vehicle") if "vehicle" in table.roles else label
    context = first_rows.other_columns.apply(as_text).to_dict("records") or [{} for _ in label]
    return pd.DataFrame({"vehicle": vehicle, "trip": label}).assign(
        vehicle_given=(vehicle != "") & ("vehicle" in table.roles),
        ended=EndReason.PATH.value,
        context=pd.Series(context),
    )
