"""Divide the vehicles of large logs into parts that can be segmented one by one."""

from collections import Counter
from collections.abc import Hashable
from typing import Self

import numpy as np
import pandas as pd

from procab._util import Ints
from procab.traces.overlaps import FileEnds, TableMapper

# Up to this many fixes are segmented at once, which keeps the trips in the order of the input.
MAX_FIXES_IN_MEMORY = 4_000_000
# Larger logs are segmented in parts of about this many fixes.
FIXES_PER_PART = 1_000_000
# Beyond this many parts, they grow: each is an open file, of which macOS allows 256 by default.
MAX_PARTS = 200


class VehicleCensus:
    """The vehicles of some tables of fixes, in the order of their first rows."""

    def __init__(self) -> None:
        self._fix_counts: Counter[Hashable] = Counter()
        self._file_ends = FileEnds()
        self._layouts: dict[tuple[str, ...], pd.DataFrame] = {}

    @classmethod
    def of(cls, fixes: pd.DataFrame) -> Self:
        census = cls()
        census._fix_counts.update(fixes["vehicle"].value_counts(sort=False).to_dict())
        census._file_ends.add(fixes)
        census._layouts[tuple(fixes.columns)] = fixes.iloc[[]]
        return census

    def add(self, later: Self) -> None:
        self._fix_counts.update(later._fix_counts)
        self._file_ends.extend(later._file_ends)
        self._layouts |= later._layouts

    @property
    def fix_count(self) -> int:
        return self._fix_counts.total()

    @property
    def vehicles(self) -> "pd.Index[str]":
        return pd.Index(list(self._fix_counts), dtype="str")

    @property
    def empty_tables(self) -> list[pd.DataFrame]:
        """Tables without rows, which give a part the columns of all files, in one order."""
        return list(self._layouts.values()) if len(self._layouts) > 1 else []

    def assign_parts(self, map_tables: TableMapper) -> "pd.Series[int]":
        """Number each vehicle's part. Files that overlap share one, which takes another pass."""
        vehicles = self.vehicles
        if self.fix_count <= MAX_FIXES_IN_MEMORY:
            return pd.Series(0, vehicles)
        first_joined = self._file_ends.join_vehicles(vehicles, map_tables)
        joined_counts = np.bincount(first_joined, list(self._fix_counts.values()))
        return pd.Series(_fill_parts(joined_counts)[first_joined], vehicles)


def parts_of_rows(part_of_vehicle: "pd.Series[int]", fixes: pd.DataFrame) -> Ints:
    codes, names = pd.factorize(fixes["vehicle"])
    parts: Ints = part_of_vehicle.reindex(names).to_numpy()[codes]
    return parts


def _fill_parts(fix_counts: Ints) -> Ints:
    """Give each vehicle the number of its part, filling each part in turn."""
    full_load = max(FIXES_PER_PART, fix_counts.sum() / MAX_PARTS)
    parts = []
    full_parts = 0
    load = 0
    for count in fix_counts.tolist():
        parts.append(full_parts)
        load += count
        if load >= full_load:
            full_parts += 1
            load = 0
    # The remainder joins the last full part, since a few fixes are too few to judge a log by.
    return np.minimum(parts, full_parts - 1)
