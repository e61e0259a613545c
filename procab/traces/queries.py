"""Tables of origins and destinations."""

import numpy as np
import pandas as pd

from procab.errors import ProcabError
from procab.files import PathLike, Source
from procab.traces.columns import QUERIES, Columns
from procab.traces.tables import as_text, frame_table, read_table

QUERY_NUMBERS = (*QUERIES.required, "from_heading")


def read_queries(queries: PathLike | pd.DataFrame, columns: Columns | None) -> pd.DataFrame:
    """`id`, then `QUERY_NUMBERS` (NaN where unreadable), then the table's other columns."""
    if isinstance(queries, pd.DataFrame):
        table = frame_table(queries, "the table", QUERIES, columns)
    else:
        source = Source.at(queries)
        table = read_table(source.read(), source.name, QUERIES, columns)
    if table.rows.empty:
        raise ProcabError(f"{table.name} has no queries.")
    ids = pd.Series(np.arange(1, len(table.rows) + 1), table.rows.index)
    found = pd.DataFrame({"id": as_text(table["id"] if "id" in table.roles else ids.astype("str"))})
    for role in QUERY_NUMBERS:
        found[role] = table.numbers(role) if role in table.roles else np.nan
    return pd.concat([found, table.others], axis=1).reset_index(drop=True)
