"""Segmentation of a whole fleet's logs, a few vehicles at a time if they are large."""

import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import pandas as pd

from procab._util import InputError, Ledger, distributed_map, option
from procab.io import DiskList, partition_on_disk
from procab.traces.cuts import SpanFinder
from procab.traces.fix_table import FixTable, concat_fixes
from procab.traces.reading import Reading
from procab.traces.segment import IdleLog, Segmented, segment
from procab.traces.sources import TraceReader, Traces
from procab.traces.thresholds import CAR_THRESHOLDS, TripThresholds
from procab.traces.trips import Trips, batch_slices, unique_ids
from procab.traces.vehicle_parts import (
    FIXES_PER_PART,
    MAX_FIXES_IN_MEMORY,
    VehicleCensus,
    parts_of_rows,
)

Result = TypeVar("Result")


class LogParts(ABC):
    """Logs cut into trips, in parts of whole vehicles. The trips are numbered from 0."""

    def __init__(self) -> None:
        self._trip_counts: list[int] = []
        self._can_be_divided = False

    @property
    def trip_count(self) -> int:
        return sum(self._trip_counts)

    def require_times(self) -> None:
        """Raise InputError unless the logs have times, or a column that tells trips apart."""
        if not self._can_be_divided:
            raise InputError(
                "The logs have no usable column 'time', so their trips cannot be told apart. "
                f"Name it with {option('columns', {'time': 'NAME'})}, or add a column 'trip'."
            )

    @abstractmethod
    def map_batches(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        chosen: pd.DataFrame,
        fixes: int,
    ) -> Iterator[Result]:
        """Yield `function(*shared, trips)` for batches of the chosen trips, computed in parallel.

        Args:
            function: What to compute.
            shared: Its first arguments.
            chosen: A table whose ascending index chooses trips. They get its columns.
            fixes: About how many fixes a batch has at most. No batch spans two parts.
        """

    def map_parts(self, function: Callable[..., Result], *shared: object) -> Iterator[Result]:
        """Yield `function(*shared, trips)` for each part that has trips."""
        every_trip = pd.DataFrame(index=range(self.trip_count))
        return self.map_batches(function, shared, every_trip, sys.maxsize)

    def _count_part(self, trip_count: int, *, can_be_divided: bool) -> None:
        self._trip_counts.append(trip_count)
        self._can_be_divided |= can_be_divided

    def _rows_by_part(self, chosen: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Yield each part's rows of a table of trips, numbered within that part."""
        for start, stop in itertools.pairwise(itertools.accumulate(self._trip_counts, initial=0)):
            rows = chosen.loc[start : stop - 1]
            yield rows.set_axis(rows.index - start)


def chosen_batches(trips: Trips, rows: pd.DataFrame, fixes: int) -> Iterator[Trips]:
    """Yield the trips that a table's index chooses, with its columns, in batches."""
    numbers = rows.index.to_numpy()
    for batch in batch_slices(trips.sizes[numbers], fixes):
        taken = trips.take(numbers[batch])
        yield replace(taken, table=taken.table.join(rows.iloc[batch].reset_index(drop=True)))


class SegmentedLogs(LogParts):
    """The parts of logs on this machine, as an iterable that may be used more than once.

    The parts of large logs wait on the disk.
    """

    def __init__(
        self,
        tables: Iterable[FixTable],
        reading: Reading,
        thresholds: TripThresholds,
        ledger: Ledger,
        find_spans: SpanFinder | None = None,
    ) -> None:
        super().__init__()
        tables = iter(tables)
        first_tables = _next_tables(tables, MAX_FIXES_IN_MEMORY + 1)
        self._parts: list[Segmented] | DiskList[Segmented] = []

        def add_part(part_tables: list[FixTable] | list[pd.DataFrame]) -> None:
            part = segment(part_tables, reading, thresholds, ledger, find_spans)
            self._parts.append(part)
            self._count_part(len(part.labels), can_be_divided=part.can_be_divided)

        if sum(map(len, first_tables)) > MAX_FIXES_IN_MEMORY:
            self._parts = DiskList()
            all_tables = itertools.chain(_drain(first_tables), tables)
            with closing(_group_by_vehicle(all_tables)) as groups:
                for group in groups:
                    add_part(group)
                    ledger.progress("Cutting trips", len(self._trip_counts), None)
            ledger.note("The logs are large, so they are taken a few vehicles at a time.")
        elif first_tables:
            add_part(first_tables)

    def map_batches(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        chosen: pd.DataFrame,
        fixes: int,
    ) -> Iterator[Result]:
        parts = zip(self._parts, self._rows_by_part(chosen), strict=True)
        batches = (chosen_batches(part.trips, rows, fixes) for part, rows in parts if len(rows))
        return distributed_map(function, shared, itertools.chain.from_iterable(batches))

    def map_parts(self, function: Callable[..., Result], *shared: object) -> Iterator[Result]:
        # Whole parts are large, so there is only one in memory at a time.
        return (function(*shared, part.trips) for part in self._parts if len(part.labels))

    def logs_without_trip(self) -> list[IdleLog]:
        """List each log or labelled trip whose fixes were all dropped, with the reason."""
        return [log for part in self._parts for log in part.without_trip()]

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
        if len(self._trip_counts) < 2:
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


def _next_tables(tables: Iterator[FixTable], min_fixes: int) -> list[FixTable]:
    """Take tables until they hold this many fixes, or none is left."""
    taken = []
    fix_count = 0
    while fix_count < min_fixes and (table := next(tables, None)) is not None:
        taken.append(table)
        fix_count += len(table)
    return taken


def _drain(tables: list[FixTable]) -> Iterator[FixTable]:
    """Yield the tables and remove them from the list, so that each is freed after its use."""
    while tables:
        yield tables.pop(0)


def _group_by_vehicle(tables: Iterator[FixTable]) -> Generator[list[pd.DataFrame]]:
    """Regroup the fixes on disk into parts of whole vehicles. Files that overlap share a part."""
    kept = DiskList[pd.DataFrame]()
    census = VehicleCensus()
    # Each batch makes a file in every part that it has fixes for, so batches are large.
    while batch := _next_tables(tables, FIXES_PER_PART):
        fixes = concat_fixes(batch)
        kept.append(fixes)
        census.add(VehicleCensus.of(fixes))
    del fixes
    part_of_vehicle = census.assign_parts(partial(_map_tables, kept))
    parts = partition_on_disk((fixes, parts_of_rows(part_of_vehicle, fixes)) for fixes in kept)
    del kept  # Its file is then closed as soon as it has been read.
    with closing(parts):
        for part in parts:
            yield [*census.empty_tables, part]


def _map_tables(
    tables: Iterable[pd.DataFrame], function: Callable[..., Result], *shared: object
) -> Iterator[Result]:
    return (function(*shared, fixes) for fixes in tables)
