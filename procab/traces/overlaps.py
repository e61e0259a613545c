"""Detection of exports that overlap, and so hold some of the same driving under other names."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from procab._util import (
    AssumptionWarning,
    Bools,
    Ints,
    Ledger,
    group_ids,
    indptr_from_sizes,
)
from procab.io import MIN_UNIX_TIME_S
from procab.traces.fix_parser import has_position
from procab.traces.fix_table import FixTable
from procab.traces.groups import number_groups
from procab.traces.reading import Reading
from procab.traces.trips import Trips, hash_rows
from procab.traces.untimed import mark_untimed_tracks

# Called with a function and its first arguments, it yields the result for each table of fixes.
TableMapper = Callable[..., Iterable[Any]]

# Two cars may share a position in the same second, but they do not go on to share a route.
MIN_SHARED_POSITIONS = 4
# The columns by which a fix is recognised in another file.
FIX_KEY = ["time", "lat", "lon"]
# `FileEnds` keeps this many fixes from either end of a file, or of a part of one.
END_FIXES = 16


def merge_logs(
    tables: list[FixTable] | list[pd.DataFrame], reading: Reading, ledger: Ledger
) -> FixTable:
    """Concatenate tables of fixes, and give one name to each vehicle or trip that files share.

    Cleaning then finds the repeated fixes. DataFrames are not exports, and keep their names.
    """
    table = mark_untimed_tracks(FixTable.concat(tables), reading, ledger)
    if len(table.texts["file"]) == 1:
        return table
    categories = {name: table.category(name) for name in table.texts}
    fixes = pd.DataFrame(table.columns | categories, copy=False)
    shared = _fixes_in_several_files(fixes)
    if shared.empty:
        return table
    file = number_groups(table["file"])
    unnamed = shared[fixes["by_file"].iloc[shared.index]]
    if len(unnamed):
        fixes["vehicle"] = _merge_vehicles(fixes, file, unnamed, ledger)
    labelled = shared[fixes["trip"].iloc[shared.index] != ""]
    if len(labelled):
        fixes["trip"] = _merge_labels(fixes, file, labelled)
    return FixTable.from_frame(fixes)


def _codes(category: "pd.Series[str]") -> Ints:
    return category.cat.codes.to_numpy()


def _fixes_in_several_files(fixes: pd.DataFrame) -> pd.DataFrame:
    """Return the `FIX_KEY` of the rows that another file repeats, and may give another name."""
    may_be_renamed = fixes["by_file"] | (fixes["trip"] != "")
    is_dated = fixes["in_file"] & (fixes["time"] >= MIN_UNIX_TIME_S)
    dated = fixes.loc[is_dated & may_be_renamed, FIX_KEY].dropna()
    hashes = _hash_fixes(dated)
    # Sorting finds repeats several times as quickly as a hash table does.
    ordered = np.sort(hashes)
    is_repeated = pd.Index(hashes).isin(ordered[1:][ordered[1:] == ordered[:-1]])
    repeated = dated[is_repeated]
    file = pd.Series(_codes(fixes["file"])[repeated.index], repeated.index)
    return repeated[file.groupby(hashes[is_repeated]).transform("nunique") > 1]


def _hash_fixes(fixes: pd.DataFrame) -> Ints:
    # Adding zero gives -0.0 the bits of 0.0.
    return hash_rows(*((fixes[name].to_numpy() + 0.0).view(np.int64) for name in FIX_KEY))


def _first_connected(edges: Ints, count: int) -> Ints:
    """Return for each of `count` vertices the first one that these edges connect it with."""
    if not len(edges):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(count, count))
    component = connected_components(graph, directed=False)[1]
    first: Ints = np.unique(component, return_index=True)[1][component]
    return first


class _FileLogs:
    """The fixes grouped into logs: those of one file that agree in the `key_columns`."""

    def __init__(self, fixes: pd.DataFrame, key_columns: list[str], file: Ints) -> None:
        self._file = file
        self._time = fixes["time"].to_numpy()
        self._log = number_groups(*(_codes(fixes[name]) for name in key_columns), file)
        self._indptr = indptr_from_sizes(np.bincount(self._log))
        self._rows_by_log = np.argsort(self._log, kind="stable")
        self._first_row = self._rows_by_log[self._indptr[:-1]]

    def representative_rows(self, shared: pd.DataFrame) -> Ints:
        """Join the logs that overlap, and return for each row the first row of its joined log.

        Args:
            shared: The rows that are repeated, with the columns by which they are compared.
        """
        keys = list(shared)
        shared = shared.assign(log=self._log[shared.index])
        shared["earlier"] = shared.groupby(keys)["log"].transform("min")
        earlier_file = self._file[self._first_row[shared["earlier"]]]
        shared = shared[self._file[shared.index] != earlier_file]
        shared["is_new_position"] = ~shared.duplicated(["log", "earlier", "lat", "lon"])
        pairs = shared.groupby(["log", "earlier"])["is_new_position"].agg(["size", "sum"])
        pairs = pairs[pairs["sum"] >= MIN_SHARED_POSITIONS].reset_index().to_numpy()
        edges = pairs[[self._mostly_agree(log, earlier, size) for log, earlier, size, _ in pairs]]
        first_log = _first_connected(edges, len(self._first_row))
        rows: Ints = self._first_row[first_log][self._log]
        return rows

    def _mostly_agree(self, first: int, second: int, shared_count: int) -> bool:
        """Tell whether two logs share most of their fixes while both run, and not just one ride."""
        indptr = self._indptr
        rows = (self._rows_by_log[indptr[log] : indptr[log + 1]] for log in (first, second))
        times = [self._time[rows_of_log] for rows_of_log in rows]
        start = max(map(np.nanmin, times))
        end = min(map(np.nanmax, times))
        return bool(2 * shared_count > min(((t >= start) & (t <= end)).sum() for t in times))


def _merge_vehicles(
    fixes: pd.DataFrame, file: Ints, shared: pd.DataFrame, ledger: Ledger
) -> "pd.Series[str]":
    """Return the column `vehicle`, with one name for the files that are logs of one vehicle."""
    rows = _FileLogs(fixes, ["vehicle"], file).representative_rows(shared)
    vehicle = fixes["vehicle"].iloc[rows].set_axis(fixes.index)
    is_renamed = vehicle != fixes["vehicle"]
    if is_renamed.any():
        old, new = fixes["vehicle"][is_renamed].iloc[0], vehicle[is_renamed].iloc[0]
        sentence = f"Files that share fixes are taken for one vehicle: {old!r} is {new!r}."
        ledger.warn(sentence, AssumptionWarning)
    return vehicle


def _merge_labels(fixes: pd.DataFrame, file: Ints, shared: pd.DataFrame) -> "pd.Series[str]":
    """Return the column `trip`, with one label for each trip that several files hold."""
    logs = _FileLogs(fixes, ["vehicle", "trip"], file)
    rows = logs.representative_rows(shared.join(fixes["vehicle"]))
    label = fixes["trip"].iloc[rows].set_axis(fixes.index)
    file_of_label = file[rows]
    # A file with other labels for the same trips has its own numbering. A prefix avoids clashes.
    needs_prefix = np.isin(file_of_label, file[label != fixes["trip"]]) & (label != "")
    if not needs_prefix.any():
        return label
    text = label.astype("str")
    prefix = pd.Series(file_of_label + 1).astype("str") + ":"
    return text.mask(needs_prefix, prefix + text)


class FileEnds:
    """The first and last fixes of each file that stands for a vehicle.

    Two such files are one vehicle only if they share most of their common span, which begins and
    ends where one of them does. So these few fixes are enough to find the files that may overlap.
    """

    def __init__(self) -> None:
        self._ends: list[pd.Series[str]] = []

    def add(self, fixes: pd.DataFrame) -> None:
        """Keep the ends of the files in a table. A file may go on in other tables."""
        logs = _comparable_fixes(fixes).sort_values("time", kind="stable")
        by_file = logs.groupby(["file", "vehicle"], sort=False)
        ends = pd.concat([by_file.head(END_FIXES), by_file.tail(END_FIXES)])
        self._ends.append(ends["vehicle"].set_axis(_hash_fixes(ends)))

    def extend(self, later: Self) -> None:
        self._ends += later._ends

    def join_vehicles(self, vehicles: "pd.Index[str]", map_tables: TableMapper) -> Ints:
        """Go through all tables again, and give each vehicle the first that may be the same."""
        ends = pd.concat(self._ends)
        ends = ends[~ends.index.duplicated()]
        edges = [np.zeros((0, 2), np.int64)]
        if ends.nunique() > 1:
            edges += map_tables(_vehicles_sharing_ends, vehicles, ends)
        return _first_connected(np.concatenate(edges), len(vehicles))


def _vehicles_sharing_ends(
    vehicles: "pd.Index[str]", ends: "pd.Series[str]", fixes: pd.DataFrame
) -> Ints:
    """List the pairs of vehicles of which one has a fix that is an end of the other's file."""
    fixes = _comparable_fixes(fixes)
    end = ends.index.get_indexer(pd.Index(_hash_fixes(fixes)))
    names = fixes["vehicle"][end >= 0], ends.iloc[end[end >= 0]]
    own, other = (vehicles.get_indexer(pd.Index(each)) for each in names)
    return np.column_stack([own[own != other], other[own != other]])


def _comparable_fixes(fixes: pd.DataFrame) -> pd.DataFrame:
    """Select the fixes that have a date and a position, and whose file stands for the vehicle."""
    is_complete = (fixes["time"] >= MIN_UNIX_TIME_S) & has_position(fixes)
    return fixes.loc[fixes["by_file"] & is_complete, ["file", "vehicle", *FIX_KEY]]


def find_duplicate_trips(batches: Sequence[Trips], later: Iterable[Trips]) -> list[Bools]:
    """Flag the trips whose every fix is also in a trip of another batch that is at least as long.

    Of equal trips, that of the last batch is not flagged. Nor is a trip without a date.

    Args:
        batches: The trips to judge.
        later: Further batches, whose own trips are not judged. They are read one at a time, since
            together they may not fit in memory.

    Returns:
        For each of `batches`, a flag for each trip.
    """
    counts = [len(trips) for trips in batches]
    sizes = np.concatenate([trips.sizes for trips in batches])
    batch_of_trip = np.repeat(np.arange(len(batches)), counts)
    trip_of_fix = group_ids(indptr_from_sizes(sizes))
    fix_id, hashes = pd.factorize(np.concatenate([trips.fix_hashes() for trips in batches]))

    # For each distinct fix, find the longest trip that holds it, here and in the later batches.
    trips_by_rank = np.lexsort((batch_of_trip, sizes))
    rank = np.argsort(trips_by_rank)
    best_rank, longest_later = np.zeros((2, len(hashes)), np.int64)
    np.maximum.at(best_rank, fix_id, rank[trip_of_fix])
    hash_index = pd.Index(hashes)
    for trips in later:
        found = hash_index.get_indexer(pd.Index(trips.fix_hashes()))
        np.maximum.at(longest_later, found[found >= 0], trips.sizes.repeat(trips.sizes)[found >= 0])

    best_trip = trips_by_rank[best_rank[fix_id]]
    is_elsewhere = batch_of_trip[best_trip] != batch_of_trip[trip_of_fix]
    is_elsewhere |= longest_later[fix_id] >= sizes[best_trip]
    is_duplicate = np.bincount(trip_of_fix, ~is_elsewhere, len(sizes)) == 0
    is_dated = np.concatenate([trips.first("time") for trips in batches]) >= MIN_UNIX_TIME_S
    return np.split(is_duplicate & is_dated, np.cumsum(counts)[:-1])
