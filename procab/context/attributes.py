"""Read the user's own numeric road attributes, such as a toll or a gradient, by way or link."""

from dataclasses import replace

import numpy as np
import pandas as pd

from procab._util import DroppedDataWarning, Floats, InputError, Ledger, PathLike
from procab.context.locations import read_map_ids
from procab.io import WAY_NAMES, Schema, Table, load_table, read_amounts
from procab.network import Network

ATTRIBUTE_SCHEMA = Schema(
    {"way": f"{WAY_NAMES} id"}, required=("way",), accepts_columns_option=False
)


def read_attributes(
    source: PathLike | pd.DataFrame, network: Network, ledger: Ledger
) -> dict[str, Floats]:
    """Read each numeric column as a value for each segment; 0 where the table has none."""
    table = load_table(source, ATTRIBUTE_SCHEMA)
    ways = read_map_ids(table, "way", network)
    table.refuse_cells("way", ways == "", "is not an id.")
    columns = {}
    for name in map(str, table.other_columns):
        numbers = _read_numbers(table, name, ledger)
        if numbers is not None:
            columns[name] = numbers
    if not columns:
        raise InputError(f"{table.name} has no column of numbers beside the way.")
    values = pd.DataFrame(columns, ways.index)
    conflicts = (values != values.groupby(ways).transform("first")).any(axis=1)
    table.refuse_cells("way", conflicts, "appears twice, with different values.")

    way_of_segment = network.way_ids.astype(str)
    is_on_map = ways.isin(way_of_segment)
    if not is_on_map.any():
        raise InputError(f"No way of {table.name} is a road of the map.")
    if not is_on_map.all():
        ledger.warn(
            f"{(~is_on_map).sum():,} ways of {table.name} are not roads of the map.",
            DroppedDataWarning,
        )
    by_segment = values.groupby(ways).first().reindex(way_of_segment, fill_value=0.0)
    return {str(name): column.to_numpy(np.float64) for name, column in by_segment.items()}


def _read_numbers(table: Table, name: str, ledger: Ledger) -> Floats | None:
    """Read one column, with 0 for an empty cell; None for a column of text, such as a name."""
    table = replace(table, roles={"value": name})
    numbers = read_amounts(table, "value")
    is_number = np.isfinite(numbers)
    if not is_number.any():
        ledger.warn(
            f"Column {name!r} of {table.name} holds no numbers, and is not used.",
            DroppedDataWarning,
        )
        return None
    table.refuse_cells("value", table.has_value("value") & ~is_number, "is not a number.")
    return np.nan_to_num(numbers)
