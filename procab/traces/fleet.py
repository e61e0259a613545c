"""Segmentation of a whole fleet's logs, a few vehicles at a time if they are large."""

import itertools
from collections import Counter
from collections.abc import Generator, Hashable, Iterable, Iterator
from contextlib import closing
from functools import cached_property

import numpy as np
import pandas as pd

from procab._util import InputError, Ints, Ledger, option
from procab.io import DiskList, partition_on_disk
from procab.traces.cuts import SpanFinder
from procab.traces.groups import concat_fixes
from procab.traces.overlaps import FileEnds
from procab.traces.reading import Reading
from procab.traces.segment import Segmented, segment
from procab.traces.sources import TraceReader, Traces
from procab.traces.thresholds import CAR_THRESHOLDS, TripThresholds
from procab.traces.trips import Trips, unique_ids

# Up to this many fixes are segmented at once, which keeps the trips in the order of the input.
MAX_FIXES_IN_MEMORY = 4_000_000
# Larger logs are segmented in parts of about this many fixes.
FIXES_PER_PART = 1_000_000
# Beyond this many parts, they grow: each is an open file, of which macOS allows 256 by default.
MAX_PARTS = 200


class SegmentedLogs:
    """Logs cut into trips, as an iterable of parts that each hold whole vehicles.

    It may be iterated over more than once. The parts of large logs wait on the disk.

    Attributes:
        trip_count: The number of trips in all parts.
    """

    def __init__(
        self,
        tables: Iterable[pd.DataFrame],
        reading: Reading,
        thresholds: TripThresholds,
        ledger: Ledger,
        find_spans: SpanFinder | None = None,
    ) -> None:
        tables = iter(tables)
        first_tables = _next_tables(tables, MAX_FIXES_IN_MEMORY + 1)
        self._parts: list[Segmented] | DiskList[Segmented] = []
        self._part_count = 0
        self.trip_count = 0

        def add_part(part_tables: list[pd.DataFrame]) -> None:
            part = segment(part_tables, reading, thresholds, ledger, find_spans)
            self._parts.append(part)
            self._part_count += 1
            self.trip_count += len(part.labels)

        if sum(map(len, first_tables)) > MAX_FIXES_IN_MEMORY:
            self._parts = DiskList()
            all_tables = itertools.chain(_drain(first_tables), tables)
            with closing(_group_by_vehicle(all_tables)) as groups:
                for group in groups:
                    add_part(group)
                    ledger.progress("Cutting trips", self._part_count, None)
            ledger.note("The logs are large, so the results come a few vehicles at a time.")
        elif first_tables:
            add_part(first_tables)

    def require_times(self) -> None:
        """Raise InputError unless the logs have times, or a column that tells trips apart."""
        if not any(part.can_be_divided for part in self._parts):
            raise InputError(
                "The logs have no usable column 'time', so their trips cannot be told apart. "
                f"Name it with {option('columns', {'time': 'NAME'})}, or add a column 'trip'."
            )

    def logs_without_trip(self) -> pd.DataFrame:
        """List each log or labelled trip whose fixes were all dropped, with the reason."""
        tables = [part.without_trip() for part in self._parts]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def fix_tables(self, jobs: int | None) -> Iterator[pd.DataFrame]:
        """Yield `Segmented.to_fix_table` of each part."""
        return (part.to_fix_table(jobs) for part in self._parts)

    def __iter__(self) -> Iterator[Segmented]:
        ids = self._ids
        start = 0
        for part in self._parts:
            stop = start + len(part.labels)
            if ids is not None:
                part.trips.table["id"] = ids.array[start:stop]
            start = stop
            yield part

    @cached_property
    def _ids(self) -> "pd.Series[str] | None":
        """The ids of all trips, if there are several parts, whose trips may share a label."""
        if self._part_count < 2:
            return None
        tables = [part.trips.table[["vehicle", "trip"]] for part in self._parts]
        labels = pd.concat(tables, ignore_index=True)
        return unique_ids(labels["vehicle"], labels["trip"])


def read_trips(
    traces: Traces,
    reading: Reading | None,
    ledger: Ledger,
    thresholds: TripThresholds = CAR_THRESHOLDS,
) -> Trips:
    """Read and segment the traces, and return all their trips as one batch in memory."""
    reading = reading or Reading()
    tables = TraceReader(traces, reading, ledger).fix_tables()
    logs = SegmentedLogs(tables, reading, thresholds, ledger)
    if not logs.trip_count:
        raise no_trips_error(ledger)
    first, *more = (part.trips for part in logs)
    return Trips.join([first, *more]) if more else first


def no_trips_error(ledger: Ledger) -> InputError:
    return InputError(f"The logs hold no trip: every fix was dropped ({ledger.fixes.reasons}).")


def _next_tables(tables: Iterator[pd.DataFrame], min_fixes: int) -> list[pd.DataFrame]:
    """Take tables until they hold this many fixes, or none is left."""
    taken = []
    fix_count = 0
    while fix_count < min_fixes and (table := next(tables, None)) is not None:
        taken.append(table)
        fix_count += len(table)
    return taken


def _drain(tables: list[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield the tables and remove them from the list, so that each is freed after its use."""
    while tables:
        yield tables.pop(0)


def _group_by_vehicle(tables: Iterator[pd.DataFrame]) -> Generator[list[pd.DataFrame]]:
    """Regroup the fixes on disk into parts of whole vehicles. Files that overlap share a part."""
    kept = DiskList[pd.DataFrame]()
    fix_counts: Counter[Hashable] = Counter()
    file_ends = FileEnds()
    layouts = {}
    # Each batch makes a file in every part that it has fixes for, so batches are large.
    while batch := _next_tables(tables, FIXES_PER_PART):
        fixes = concat_fixes(batch)
        kept.append(fixes)
        fix_counts.update(fixes["vehicle"].value_counts(sort=False).to_dict())
        file_ends.add(fixes)
        layouts[tuple(fixes.columns)] = fixes.iloc[[]]
    del fixes
    vehicles = pd.Index(list(fix_counts), dtype="str")
    first_joined = file_ends.join_vehicles(vehicles, kept)
    joined_counts = np.bincount(first_joined, list(fix_counts.values()))
    part_of_vehicle = _fill_parts(joined_counts)[first_joined]

    def with_parts(fixes: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
        codes, names = pd.factorize(fixes["vehicle"])
        return fixes, part_of_vehicle[vehicles.get_indexer(names)][codes]

    # An empty table of each layout gives every part the columns of all files, in one order.
    empty_tables = list(layouts.values()) if len(layouts) > 1 else []
    parts = partition_on_disk(map(with_parts, kept))
    del kept  # Its file is then closed as soon as it has been read.
    with closing(parts):
        for part in parts:
            yield [*empty_tables, part]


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
