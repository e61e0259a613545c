"""For the readers that still build a DataFrame. It goes with the last of them."""

from dataclasses import replace
from typing import Any

import pandas as pd

from procab.io.table import Table


def from_rows(name: str, rows: pd.DataFrame, unit: str = "line", **fields: Any) -> Table:
    table = Table.from_frame(rows.rename_axis(None), name)
    return replace(table, row_numbers=rows.index.to_numpy(), unit=unit, **fields)


def as_parts(tables: list[Table], name: str) -> list[Table]:
    return [replace(tables[0], name=name, part="")] if len(tables) == 1 else tables
