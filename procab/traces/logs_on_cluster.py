"""Logs that the workers of a cluster read, regroup by vehicle, segment and keep."""

import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from procab._util import Cluster, DeferredLedger, InputError, Ints, Ledger, rows_by_value
from procab.io import Source
from procab.traces.cuts import SpanFinder
from procab.traces.fix_table import FixTable, concat_fixes
from procab.traces.fleet import LogParts, chosen_batches
from procab.traces.passed_over import PassedOver
from procab.traces.reading import Reading
from procab.traces.segment import segment
from procab.traces.sources import TraceReader
from procab.traces.thresholds import TripThresholds
from procab.traces.trips import Trips
from procab.traces.vehicle_parts import VehicleCensus, parts_of_rows

Result = TypeVar("Result")
# Dask can tell the size of a plain tuple, and so moves it to the disk when memory is short.
_TripFields = tuple[pd.DataFrame, pd.DataFrame, Ints]

# A task reads consecutive files of about this size in all.
SHARE_BYTES = 2**25
# A worker holds a file's fixes whole, so a larger one is streamed by the client.
MAX_FILE_BYTES = 2**29


class _Share(NamedTuple):
    """Files to read, and the size and the time of change by which a worker recognises each."""

    sources: list[Source]
    stamps: list[tuple[int, int]]


class _ShareReport(NamedTuple):
    census: VehicleCensus
    passed_over: PassedOver
    ledger: DeferredLedger


class FilesOnCluster:
    """The fixes of some files, held by the workers that read them.

    Attributes:
        census: The vehicles of all the files.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tables: list[Any] = []
        self._vehicles: list[pd.Index[str]] = []
        self.census = VehicleCensus()

    @classmethod
    def read(
        cls, cluster: Cluster, reader: TraceReader, ledger: Ledger, *, on_links: bool
    ) -> Self | None:
        """Have the workers read the traces. Return None unless all are logs that they can read."""
        sources, passed_over = reader.plain_files()
        if not sources or max(_stamp(source)[0] for source in sources) > MAX_FILE_BYTES:
            return None
        settings = reader.reading, on_links
        shares = [cluster.submit(_read_share, (), [*settings, share]) for share in _divide(sources)]
        reports: list[_ShareReport] = []
        try:
            for report in cluster.map(operator.itemgetter(1), (), shares):
                reports.append(report)
                ledger.progress("Reading logs", len(reports), len(shares))
        except InputError:
            return None  # The client then reads them, and reports any fault as it always does.
        files = cls(cluster)
        for share, report in zip(shares, reports, strict=True):
            report.ledger.pass_on(ledger)
            passed_over.extend(report.passed_over)
            if report.census.fix_count:
                files._tables.append(cluster.submit(operator.itemgetter(0), (), [share]))
                files._vehicles.append(report.census.vehicles)
                files.census.add(report.census)
        if not files._tables:
            return None
        passed_over.warn(ledger)
        return files

    def map(self, function: Callable[..., Result], *shared: object) -> Iterator[Result]:
        """Yield `function(*shared, fixes)` for each table of fixes."""
        return self._cluster.map(function, shared, self._tables)

    def segment(
        self,
        reading: Reading,
        thresholds: TripThresholds,
        ledger: Ledger,
        find_spans: SpanFinder | None,
    ) -> "LogsOnCluster":
        """Bring each vehicle's fixes together on one worker, and cut them into trips."""
        cluster = self._cluster
        part_of_vehicle = self.census.assign_parts(self.map)
        pieces: dict[int, list[Any]] = {}
        while self._tables:
            split = cluster.submit(_split, (part_of_vehicle,), [self._tables.pop(0)])
            for part in np.unique(part_of_vehicle[self._vehicles.pop(0)]).tolist():
                piece = cluster.submit(operator.itemgetter(part), (), [split])
                pieces.setdefault(part, []).append(piece)
        settings = (reading, thresholds, find_spans, self.census.empty_tables)
        parts = [cluster.submit(_segment, (settings,), pieces.pop(part)) for part in sorted(pieces)]
        return LogsOnCluster(cluster, parts, ledger)


class LogsOnCluster(LogParts):
    """Logs cut into trips, in parts of whole vehicles that stay on the workers."""

    def __init__(self, cluster: Cluster, parts: list[Any], ledger: Ledger) -> None:
        super().__init__()
        self._cluster = cluster
        self._parts = [cluster.submit(operator.itemgetter(0), (), [part]) for part in parts]
        for report in cluster.map(operator.itemgetter(1), (), parts):
            trip_count, can_be_divided, part_ledger = report
            part_ledger.pass_on(ledger)
            self._count_part(trip_count, can_be_divided=can_be_divided)
            ledger.progress("Cutting trips", len(self._trip_counts), len(parts))

    def map_batches(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        chosen: pd.DataFrame,
        fixes: int,
    ) -> Iterator[Result]:
        parts = zip(self._parts, self._rows_by_part(chosen), strict=True)
        tasks = [(part, rows, fixes) for part, rows in parts if len(rows)]
        results = self._cluster.starmap(_apply_to_batches, (function, *shared), tasks)
        return itertools.chain.from_iterable(results)


def _divide(sources: list[Source]) -> Iterator[_Share]:
    stamps = list(map(_stamp, sources))
    sizes = np.array([size for size, _ in stamps])
    share_of_file = (np.cumsum(sizes) - sizes) // SHARE_BYTES
    for rows in rows_by_value(share_of_file.tolist()).values():
        # A worker has its own working folder.
        files = [replace(sources[row], name=os.path.abspath(sources[row].name)) for row in rows]  # noqa: PTH100
        yield _Share(files, [stamps[row] for row in rows])


def _stamp(source: Source) -> tuple[int, int]:
    try:
        status = os.stat(source.name)  # noqa: PTH116
    except OSError as error:
        raise InputError(f"A worker cannot read {source.name}: {error.strerror}.") from error
    return status.st_size, int(status.st_mtime)


def _read_share(
    reading: Reading, on_links: bool, share: _Share
) -> tuple[pd.DataFrame | None, _ShareReport]:
    for source, stamp in zip(*share, strict=True):
        if _stamp(source) != stamp:
            raise InputError(f"A worker has another file under the name {source.name}.")
    ledger = DeferredLedger()
    passed_over = PassedOver([])
    tables = []
    for part in TraceReader([], reading, ledger).read(
        share.sources, passed_over, on_links=on_links
    ):
        if not isinstance(part, FixTable):
            raise InputError("Only the client reads trip records and paths.")
        tables.append(part)
    fixes = concat_fixes(tables) if tables else None
    census = VehicleCensus() if fixes is None else VehicleCensus.of(fixes)
    return fixes, _ShareReport(census, passed_over, ledger)


def _split(part_of_vehicle: "pd.Series[int]", fixes: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(fixes.groupby(parts_of_rows(part_of_vehicle, fixes))))


def _segment(settings: Any, *pieces: Any) -> tuple[_TripFields, tuple[Any, ...]]:
    reading, thresholds, find_spans, empty_tables = settings
    ledger = DeferredLedger()
    part = segment([*empty_tables, *pieces], reading, thresholds, ledger, find_spans)
    trips = part.trips
    report = len(part.labels), part.can_be_divided, ledger
    return (trips.table, trips.fixes, trips.indptr), report


def _apply_to_batches(function: Callable[..., Result], *arguments: Any) -> Iterable[Result]:
    *shared, fields, rows, fixes = arguments
    return [function(*shared, batch) for batch in chosen_batches(Trips(*fields), rows, fixes)]
