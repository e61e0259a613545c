"""Segmentation: from tables of fixes to trips."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from procab._util import (
    Bools,
    Ints,
    Ledger,
    group_ids,
    indptr_from_sizes,
    indptr_from_starts,
    parallel_map,
    run_starts,
    take_groups,
)
from procab.io import Text, as_timestamps
from procab.traces.clean import DropReason, Logs, clean, find_outliers, sort_into_logs
from procab.traces.cuts import (
    END_REASONS,
    Cuts,
    SpanFinder,
    cut_by_label,
    cut_by_occupancy,
    cut_by_stops,
    join_within,
)
from procab.traces.fix_parser import CONTEXT_PREFIX, OPTIONAL_NUMBERS
from procab.traces.fix_table import FixTable
from procab.traces.fixes import CutBy
from procab.traces.groups import as_strings, number_groups
from procab.traces.overlaps import merge_logs
from procab.traces.reading import Reading
from procab.traces.thresholds import TripThresholds
from procab.traces.trips import EndReason, Trips, unique_ids

# Whole logs are cleaned and cut in batches of about this many fixes, which fit a processor's cache.
BATCH_FIXES = 50_000
# Each reason for dropping a fix has a code, which is its place here. Zero means that it is kept.
DROP_REASONS = ("", *DropReason)
NUMBER_COLUMNS = ("time", "lat", "lon", *OPTIONAL_NUMBERS)


class IdleLog(NamedTuple):
    """A log or a labelled trip whose fixes were all dropped, and the commonest reason for that."""

    id: str
    vehicle: str
    dropped: str


@dataclass(frozen=True)
class Segmented:
    """The result of segmenting the logs of some vehicles.

    Attributes:
        fixes: The table of fixes, as it was read.
        row: The rows of `fixes` that are in a trip, trip by trip and in the order of time.
        indptr: Which of those belong to each trip.
        labels: Each trip's label or number.
        ended: Why each trip ended.
        drop_code: For each row of `fixes`, the place in `DROP_REASONS` of why it is in no trip.
    """

    fixes: FixTable
    row: Ints
    indptr: Ints
    labels: Text
    ended: Text
    drop_code: Ints

    @cached_property
    def trips(self) -> Trips:
        """The trips, in the order of their first rows. They are built only when asked for."""
        order = np.argsort(np.minimum.reduceat(self.row, self.indptr[:-1]))
        fixes = self.fixes
        first = self.row[self.indptr[:-1]]
        vehicle = Text(fixes.text("vehicle", first))
        ids = self.labels
        if len(set(ids)) < len(ids):
            ids = Text(
                unique_ids(pd.Series(vehicle, dtype="str"), pd.Series(ids, dtype="str")).tolist()
            )
        table = {
            "id": ids.take(order),
            "vehicle": vehicle.take(order),
            "vehicle_given": _is_vehicle_given(fixes)[first[order]],
            "trip": self.labels.take(order),
            "ended": self.ended.take(order),
            "context": _context_records(fixes, first[order]),
        }
        entries, indptr = take_groups(self.indptr, order)
        rows = self.row[entries]
        numbers = {name: fixes[name][rows] for name in NUMBER_COLUMNS if name in fixes}
        return Trips.from_columns(table, numbers, rows, indptr)

    @property
    def can_be_divided(self) -> bool:
        """Whether any fix has a time, a label or an occupancy by which to tell trips apart."""
        return bool(self.fixes["timed"].any() or (self.fixes["cut_by"] != CutBy.STOPS.value).any())

    def without_trip(self) -> list[IdleLog]:
        """List each log or labelled trip whose fixes were all dropped."""
        fixes = self.fixes
        if len(self.row) == len(fixes):
            return []
        vehicle = fixes["vehicle"]
        log = number_groups(vehicle, fixes["trip"])
        first_row = np.unique(log, return_index=True)[1]
        trip_start = self.row[self.indptr[:-1]]
        has_trip = np.isin(log[first_row], log[trip_start])
        is_unlabelled = fixes["trip"][first_row] == 0
        has_trip |= is_unlabelled & np.isin(vehicle[first_row], vehicle[trip_start])
        counts = np.bincount(
            log * len(DROP_REASONS) + self.drop_code, minlength=len(first_row) * len(DROP_REASONS)
        )
        commonest = counts.reshape(-1, len(DROP_REASONS)).argmax(axis=1)[~has_trip]
        names = (fixes.text(name, first_row[~has_trip]) for name in ("vehicle", "trip"))
        return [
            IdleLog(label or name, name, str(DROP_REASONS[reason]))
            for name, label, reason in zip(*names, commonest, strict=True)
        ]

    def to_fix_table(self, jobs: int | None = None) -> pd.DataFrame:
        """Tabulate each input row with its trip and why that ended, or with why it was dropped."""
        fixes = self.fixes
        # Trips count from 1, so that a row in none gets the empty cell before their labels.
        trip = np.zeros(len(fixes), np.int32)
        trip[self.row] = group_ids(self.indptr) + 1
        text_columns: list[Callable[[], pd.Series[str]]] = [
            partial(as_strings, fixes.texts["vehicle"], fixes["vehicle"]),
            partial(as_strings, ["", *self.labels], trip),
            partial(as_strings, ["", *self.ended], trip),
            self._drop_reasons,
        ]
        vehicle, label, ended, dropped = parallel_map(lambda make: make(), text_columns, jobs)
        columns = {
            "vehicle": vehicle,
            "trip": label,
            "time": pd.Series(as_timestamps(fixes["time"]), copy=False),
            "lat": fixes["lat"],
            "lon": fixes["lon"],
            "ended": ended,
            "dropped": dropped,
            **{name: fixes[name] for name in ("occupied", *OPTIONAL_NUMBERS) if name in fixes},
        }
        if "vehicle_given" in fixes:
            columns["vehicle_given"] = _is_vehicle_given(fixes)
        table = pd.DataFrame(columns, copy=False)
        return pd.concat([table, _context_columns(fixes, slice(None))], axis=1)

    def _drop_reasons(self) -> "pd.Series[str]":
        """Give each row of `fixes` the reason why it is in no trip; empty if it is in one."""
        return as_strings(DROP_REASONS, self.drop_code)


class _FoundTrips(NamedTuple):
    """The rows of some trips, each trip's size and `END_CODE`, and the rows that were dropped."""

    row: Ints
    sizes: Ints
    end_code: Ints
    dropped: dict[DropReason, Ints]


def segment(
    tables: list[FixTable] | list[pd.DataFrame],
    reading: Reading,
    thresholds: TripThresholds,
    ledger: Ledger,
    find_spans: SpanFinder | None = None,
) -> Segmented:
    """Clean the fixes and cut them into trips. The list of tables is emptied, to free them."""
    fixes = merge_logs(tables, reading, ledger)
    row, log, dropped = sort_into_logs(fixes, reading, ledger)

    def find_trips(batch: slice) -> _FoundTrips:
        logs = Logs.from_rows(fixes, row[batch], log[batch])
        return _find_trips(logs, fixes, reading.min_stop, thresholds, find_spans)

    # Finding spans has a high cost for each call, so it gets all logs at once.
    slices = [slice(None)] if find_spans or len(log) <= BATCH_FIXES else _batches_of_logs(log)
    batches = list(parallel_map(find_trips, slices, 1 if len(slices) == 1 else None))
    row = np.concatenate([batch.row for batch in batches])
    indptr = indptr_from_sizes(np.concatenate([batch.sizes for batch in batches]))
    end_code = np.concatenate([batch.end_code for batch in batches])
    labels = _label_trips(fixes, row[indptr[:-1]])
    ended = _end_reasons(fixes, row[indptr[1:] - 1], end_code)

    drop_code = np.zeros(len(fixes), np.int8)
    for rows_by_reason in (dropped, *(batch.dropped for batch in batches)):
        for reason, rows in rows_by_reason.items():
            drop_code[rows] = DROP_REASONS.index(reason)
    ledger.fixes.read += len(fixes)
    ledger.trips.read += len(labels)
    counts = np.bincount(drop_code[drop_code > 0], minlength=len(DROP_REASONS))
    for reason, count in zip(DropReason, counts[1:].tolist(), strict=True):
        ledger.fixes.drop(reason, count)
    return Segmented(fixes, row, indptr, labels, ended, drop_code)


def _batches_of_logs(log: Ints) -> list[slice]:
    """Divide sorted fixes into one or more batches of whole logs."""
    starts = np.union1d(0, np.searchsorted(log, log[::BATCH_FIXES]))
    return [slice(start, stop) for start, stop in itertools.pairwise([*starts, len(log)])]


def _find_trips(
    logs: Logs,
    fixes: FixTable,
    min_stop: float,
    thresholds: TripThresholds,
    find_spans: SpanFinder | None,
) -> _FoundTrips:
    logs, dropped = clean(logs, thresholds)
    cut_by = fixes["cut_by"][logs.row]
    cuts = _cut(logs, fixes, cut_by, min_stop, thresholds)
    if find_spans and (cut_by != CutBy.LABEL).any():
        lat, lon = fixes["lat"][logs.row], fixes["lon"][logs.row]
        cuts = join_within(cuts, find_spans(lat, lon, logs.time, indptr_from_starts(logs.is_first)))
    in_trip, end_code = cuts
    dropped[DropReason.VACANT] = logs.row[~in_trip & (cut_by == CutBy.OCCUPIED)]
    dropped[DropReason.PARKED] = logs.row[~in_trip & (cut_by == CutBy.STOPS)]

    # Each trip is cleaned again as a log of its own: some outliers show only at the end of a trip.
    logs = logs.where(in_trip)
    end_code = end_code[in_trip]
    logs = replace(logs, log=np.cumsum(np.roll(end_code != 0, 1)))
    is_outlier = find_outliers(logs, thresholds)
    dropped[DropReason.JUMP] = np.append(dropped[DropReason.JUMP], logs.row[is_outlier])

    sizes = np.diff(indptr_from_starts(run_starts(logs.log[~is_outlier])))
    return _FoundTrips(logs.row[~is_outlier], sizes, end_code[end_code != 0], dropped)


def _cut(
    logs: Logs, fixes: FixTable, cut_by: Ints, min_stop: float, thresholds: TripThresholds
) -> Cuts:
    """Cut each log by its own method, since files of different kinds may be read together."""
    cuts = Cuts(np.zeros(len(cut_by), bool), np.zeros(len(cut_by), np.int8))
    for method in CutBy:
        chosen = cut_by == np.int8(method)
        if not chosen.any():
            continue
        part = logs.where(chosen)
        if method == CutBy.LABEL:
            found = cut_by_label(part)
        elif method == CutBy.OCCUPIED:
            found = cut_by_occupancy(part, np.asarray(fixes["occupied"][part.row], bool))
        else:
            found = cut_by_stops(part, min_stop, thresholds)
        cuts.in_trip[chosen] = found.in_trip
        cuts.end_code[chosen] = found.end_code
    return cuts


def _label_trips(fixes: FixTable, first_row: Ints) -> Text:
    """Give each trip its label, or else its number among the trips of its vehicle."""
    counts: Counter[int] = Counter()
    labels = Text(fixes.text("trip", first_row))
    is_labelled = (fixes["cut_by"][first_row] == CutBy.LABEL.value).tolist()
    for trip, vehicle in enumerate(fixes["vehicle"][first_row].tolist()):
        counts[vehicle] += 1
        if not is_labelled[trip]:
            labels[trip] = str(counts[vehicle])
    return labels


def _end_reasons(fixes: FixTable, last_row: Ints, end_code: Ints) -> Text:
    """Say why each trip ended. A log's own `ended` is kept."""
    found = [str(END_REASONS[code]) for code in end_code.tolist()]
    if "ended" not in fixes:
        return Text(found)
    known = set(EndReason)
    given = fixes["ended"][last_row].tolist()
    return Text(own if own in known else other for own, other in zip(given, found, strict=True))


def _is_vehicle_given(fixes: FixTable) -> Bools:
    is_given: Bools = (fixes["vehicle"] != 0) & fixes.flags("vehicle_given")
    return is_given


def _context_records(fixes: FixTable, rows: Ints) -> list[dict[Hashable, Any]]:
    has_context = any(name.startswith(CONTEXT_PREFIX) for name in fixes.columns)
    return (has_context and _context_columns(fixes, rows).to_dict("records")) or [{}] * len(rows)


def _context_columns(fixes: FixTable, rows: Ints | slice) -> pd.DataFrame:
    """Return the log's other columns. A name that clashes with ours gets the prefix `log_`."""
    names = [name for name in fixes.columns if name.startswith(CONTEXT_PREFIX)]
    context = pd.DataFrame({name.removeprefix(CONTEXT_PREFIX): fixes[name][rows] for name in names})
    # That column is ours, from an earlier run of `segment`.
    context = context.fillna("").drop(columns="dropped", errors="ignore")
    taken = {"vehicle", "trip", "time", "lat", "lon", "ended", "geometry", *fixes.columns}
    taken.discard("file")  # Ours is in no output.
    return context.rename(columns=lambda name: f"log_{name}" if name in taken else name)
