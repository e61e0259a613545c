"""Batches of trips, stored as flat arrays."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from procab._util import (
    Bools,
    Floats,
    Ints,
    concat_ranges,
    group_hashes,
    group_ids,
    indptr_from_sizes,
    indptr_from_starts,
    run_starts,
    take_groups,
)
from procab.io import build_table
from procab.traces.tracks import Tracks


class EndReason(StrEnum):
    """Why a trip ended."""

    STOP = "stop"
    VACANT = "vacant"
    LABEL = "label"
    SILENCE = "silence"
    END_OF_LOG = "end of log"
    PATH = "path"


@dataclass(frozen=True, eq=False)
class Trips(Tracks):
    """A batch of trips, each with at least one fix.

    Attributes:
        table: A row for each trip: `id`, `vehicle`, `vehicle_given` (by the user, and not made up
            from the name of a file, say), `trip` (its label or number), `ended`, and `context`, a
            dict of the log's other columns at the trip's start.
        fixes: `time` in Unix seconds (NaN throughout a trip that has none), `lat`, `lon` and
            whichever optional numbers the log has. The index is the row in the log.
        indptr: Which fixes belong to each trip.
    """

    table: pd.DataFrame
    fixes: pd.DataFrame
    indptr: Ints

    @classmethod
    def from_columns(
        cls, cells: dict[str, Any], numbers: dict[str, Floats], rows: Ints, indptr: Ints
    ) -> Self:
        """Make trips of the columns of `table` and `fixes`, which are these `rows` of the log."""
        trips = cls(build_table(cells, len(indptr) - 1), build_table(numbers, rows), indptr)
        trips._cells.update(
            {name: np.fromiter(c, object, len(c)) for name, c in cells.items() if name != "id"}
        )
        return trips

    def cells(self, name: str) -> NDArray[np.object_]:
        """Return a column of `table` as Python objects, which must not be changed."""
        cells = self._cells.get(name)
        return np.asarray(self.table[name].array, object) if cells is None else cells

    @cached_property
    def _cells(self) -> dict[str, NDArray[np.object_]]:
        """The columns that are at hand without pandas. `id` is not, as it may yet be changed."""
        return {}

    @property
    def cut_off(self) -> Bools:
        """Whether each trip's log ends, or falls silent, before the vehicle arrives."""
        return self.table["ended"].isin([EndReason.SILENCE, EndReason.END_OF_LOG]).to_numpy()

    @property
    def are_paths(self) -> Bools:
        """Whether each trip was given as a list of links, so that its fixes are made up."""
        are_paths: Bools = self.cells("ended") == EndReason.PATH.value
        return are_paths

    @cached_property
    def columns(self) -> dict[str, Floats]:  # type: ignore[override]
        numbers = np.ascontiguousarray(self.fixes.to_numpy(np.float64).T)
        return dict(zip(self.fixes.columns.tolist(), numbers, strict=True))

    def to_fix_table(self) -> pd.DataFrame:
        """Turn the trips back into a log, with a row for each fix."""
        context = pd.DataFrame(self.table["context"].tolist())
        own = self.table[["vehicle", "vehicle_given", "trip", "ended"]]
        trips = pd.concat([own, context], axis=1)
        return pd.concat(
            [
                self.fixes.reset_index(drop=True),
                trips.iloc[group_ids(self.indptr)].reset_index(drop=True),
            ],
            axis=1,
        )

    def fix_hashes(self) -> Ints:
        """Hash each fix's second and rough position, so that it is recognised in any export.

        Model files store these, so the recipe must not change.
        """
        time = self.column("time")
        cells_per_degree = np.where(np.isnan(time), 1e6, 1e3)
        coordinates = (self.column(name) * cells_per_degree for name in ("lat", "lon"))
        # A path on a map without coordinates has segments in their place.
        places = [self.column("segment")] if "segment" in self.fixes else coordinates
        values = (np.nan_to_num(time), *places)
        hashes = hash_rows(*(np.floor(value).astype(np.int64) for value in values))
        are_paths = self.are_paths
        if are_paths.any():
            # Paths share their made-up fixes, so each is known by its label and its whole route.
            label_hashes = np.array([zlib.crc32(label.encode()) for label in self.table["trip"]])
            route_hashes = group_hashes(hashes, self.indptr).astype(np.int64)
            path_hashes = (route_hashes ^ label_hashes) * are_paths
            hashes ^= path_hashes[group_ids(self.indptr)]
        return hashes

    def take(self, trips: Ints) -> Self:
        fixes, indptr = take_groups(self.indptr, trips)
        table = self.table.iloc[trips].reset_index(drop=True)
        return type(self)(table, self.fixes.iloc[fixes], indptr)

    def prefixes(self, sizes: Ints) -> Self:
        """Cut each trip to its first `sizes[i]` fixes."""
        fixes = self.fixes.iloc[concat_ranges(self.indptr[:-1], sizes)]
        return type(self)(self.table, fixes, indptr_from_sizes(sizes))

    def batches(self, fixes: int) -> Iterator[Self]:
        """Yield consecutive trips in batches of about this many fixes."""
        if 0 < self.indptr[-1] <= fixes:
            yield self
            return
        for batch in batch_slices(self.sizes, fixes):
            yield self.take(np.arange(batch.start, batch.stop))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(
            pd.concat([batch.table for batch in batches], ignore_index=True),
            pd.concat([batch.fixes for batch in batches]),
            indptr_from_sizes(np.concatenate([batch.sizes for batch in batches])),
        )


def batch_slices(sizes: Ints, fixes: int) -> list[slice]:
    """Divide trips of these sizes into consecutive batches of about this many fixes."""
    cuts = indptr_from_starts(run_starts((np.cumsum(sizes) - sizes) // fixes))
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]


def hash_rows(*columns: Ints) -> Ints:
    """Hash each row of some columns of 64-bit integers. `Trips.fix_hashes` relies on the recipe."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes.view(np.int64)


def unique_ids(vehicle: "pd.Series[str]", label: "pd.Series[str]") -> "pd.Series[str]":
    """Make trip ids: the label, with the vehicle and then a count added only where needed."""
    if label.is_unique:
        return label.copy()
    ids = label.mask(vehicle.groupby(label).transform("nunique") > 1, vehicle + "/" + label)
    while (repeat := ids.groupby(ids).cumcount()).any():
        ids = ids.mask(repeat > 0, ids + "#" + (repeat + 1).astype("str"))
    return ids
