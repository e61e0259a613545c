"""Columns of text as categories, such as a road's surface."""

from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from procab._util import Ints
from procab.io.columns import has_word

if TYPE_CHECKING:
    from procab.io.table import Table

# With more distinct values, a column of text holds names or notes.
MAX_LEVELS = 30
FREE_TEXT_WORDS = (
    "name street note notes remark remarks comment comments description url geometry geom wkt"
)


def read_categories(table: "Table", role: str) -> tuple[Ints, list[str]] | None:
    """Number the distinct texts of a column from 1, with 0 for an empty cell.

    Texts that differ only in case or spacing are one level, and take the commonest spelling.

    Returns:
        Each row's number, and the levels in alphabetical order; or None if the column is empty,
        or holds free text.
    """
    import pandas as pd

    cell, texts = pd.factorize(table.text(role))
    spellings = pd.Series(
        [" ".join(normalize("NFKC", text).split()) for text in texts], dtype=object
    )
    keys = spellings.map(str.casefold)
    # A surface or a cycle lane may well be "none".
    is_filled = (np.bincount(cell, table.has_value(role), len(texts)) > 0) | (keys == "none")
    level, level_keys = pd.factorize(keys.where(is_filled), sort=True)
    is_named_freely = has_word(table.roles[role], FREE_TEXT_WORDS)
    is_named_as_kind = has_word(table.roles[role], "type class kind category")
    if not 0 < len(level_keys) <= MAX_LEVELS or (is_named_freely and not is_named_as_kind):
        return None
    commonest_first = np.argsort(-np.bincount(cell), kind="stable")
    levels = spellings[commonest_first].groupby(level[commonest_first]).first()
    return level[cell] + 1, levels.drop(-1, errors="ignore").tolist()


def level_name(column: str, level: str) -> str:
    """Name the dummy variable of one level, as in `surface=gravel`."""
    return f"{column}={level}"
