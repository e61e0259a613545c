"""Grouping the rows of fixes by integer codes, which text is too slow for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from procab._util import Bools, Ints, indptr_from_starts, run_starts


def as_strings(
    values: "Sequence[str] | pd.Index[str] | pd.Series[str]", codes: Ints
) -> "pd.Series[str]":
    """Look up the text of each code."""
    return pd.Series(pa.array(values, pa.large_string()).take(codes), dtype="str")


def number_groups(*keys: Ints | Bools) -> Ints:
    """Number the groups of rows that agree in these columns, in the order of their first rows.

    Each column holds codes, flags or small whole numbers.
    """
    # A group's rows mostly follow one another, so only the first of each run is looked up.
    indptr = indptr_from_starts(run_starts(*keys))
    group = np.zeros(len(indptr) - 1, np.int64)
    for key in keys if len(group) > 1 else ():
        of_run = key[indptr[:-1]]
        if of_run.max() > of_run.min():
            group = pd.factorize(group * (int(of_run.max()) + 1) + of_run)[0]
    return group.repeat(indptr[1:] - indptr[:-1])
