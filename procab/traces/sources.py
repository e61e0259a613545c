"""Reading of the files and tables that are passed as traces.

Each is a GPS log, the trip records that `match` wrote, or a table of paths as lists of links.
"""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from procab._util import DroppedDataWarning, Floats, InputError, Ledger, PathLike, short_list
from procab.io import (
    FILE_COLUMN,
    FIX_SCHEMA,
    SUPPORTED_FORMATS,
    DiskList,
    EmptyFileError,
    Source,
    Table,
    WrongColumnsError,
    choose_parts,
    find_sources,
    mostly_matches,
    to_numbers,
)
from procab.io.readers import InputFile, read_batches
from procab.traces.fix_parser import has_position
from procab.traces.fixes import Log, LogReader
from procab.traces.link_paths import PATH_SCHEMA, LinkPaths, find_path_table, read_link_paths
from procab.traces.reading import Reading
from procab.traces.records import TripRecords, read_trip_records

Traces = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]
# What an input, or a part of a large one, turns out to hold. A DataFrame is a table of fixes.
TracePart = pd.DataFrame | TripRecords | LinkPaths

# Small files with the same columns are parsed together, up to about this many rows.
MAX_JOINED_ROWS = 100_000
# A header is sought with the names of both logs and paths.
_TRACE_SCHEMA = replace(FIX_SCHEMA, names={**PATH_SCHEMA.names, **FIX_SCHEMA.names})


class TraceReader:
    """The traces of one call. They are read once and on demand, since they may come from a pipe."""

    def __init__(self, traces: Traces, reading: Reading, ledger: Ledger) -> None:
        self._traces = traces
        self._reading = reading
        self._ledger = ledger
        self._read_ahead: Iterator[TracePart] | None = None
        self._passed_over: dict[str, InputError] = {}
        # Why one of those was passed over although it seems to hold positions.
        self._doubt: InputError | None = None

    def parts(self, *, on_links: bool = False, zone: str = "UTC") -> Iterator[TracePart]:
        """Yield what each input holds.

        Args:
            on_links: Whether the map is a link table. Only then are tables of paths accepted.
            zone: The map's time zone, which applies to the local times of paths.

        Raises:
            InputError: If an input cannot be read, or if there is no fix in any.
        """
        if self._read_ahead:
            yield from self._read_ahead
            self._read_ahead = None
            return
        inputs, other_files = _list_inputs(self._traces)
        has_data = False
        for group in _join_small_logs(self._open_each(inputs, on_links, zone)):
            for part in self._read_logs(group, on_links) if isinstance(group, list) else [group]:
                has_data |= not isinstance(part, pd.DataFrame) or len(part) > 0
                yield part
        if not has_data:
            no_fixes = InputError(f"There are no fixes in {_names(inputs)}.")
            raise self._doubt or next(iter(self._passed_over.values()), no_fixes)
        if names := [*self._passed_over, *other_files]:
            sentence = f"Passed over, as empty or not logs: {_list_by_suffix(names)}."
            self._ledger.warn(f"{sentence} {self._doubt or ''}".strip(), DroppedDataWarning)

    def fix_tables(self) -> Iterator[pd.DataFrame]:
        """Yield every input as tables of fixes."""
        return map(as_fixes, self.parts())

    def scan_positions(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield the latitudes and longitudes of each part, and keep the parts on disk for later."""
        kept = DiskList[TracePart]()
        for part in self.parts():
            fixes = part.trips.fixes if isinstance(part, TripRecords) else as_fixes(part)
            lat, lon = fixes.loc[has_position(fixes), ["lat", "lon"]].to_numpy().T
            yield lat, lon
            kept.append(part)
        self._read_ahead = iter(kept)

    def _open_each(
        self, inputs: list[Source | pd.DataFrame], on_links: bool, zone: str
    ) -> Iterator["_OpenLog | TripRecords | LinkPaths"]:
        for number, item in enumerate(inputs, 1):
            self._ledger.progress("Reading logs", number - 1, len(inputs))
            try:
                yield from self._open(item, str(number), on_links, zone)
            except (EmptyFileError, WrongColumnsError) as error:
                if not (isinstance(item, Source) and item.found_in_folder):
                    raise
                self._passed_over[item.name] = error

    def _open(
        self, item: Source | pd.DataFrame, number: str, on_links: bool, zone: str
    ) -> Iterator["_OpenLog | TripRecords | LinkPaths"]:
        """Begin to read one input. Its `number` is the vehicle in a DataFrame that names none."""
        name = _names([item])
        columns = self._reading.columns
        source = item if isinstance(item, Source) else None
        content = InputFile(item, _TRACE_SCHEMA, columns) if isinstance(item, Source) else item
        if records := read_trip_records(content, name):
            yield records
            return
        if isinstance(content, InputFile):
            batches = read_batches(content)
        else:
            batches = iter([Table.from_frame(content, name)])
        first = next(batches)
        parts = [first, *batches] if first.part else [first]
        if on_links and (paths := [part for part in parts if find_path_table(part, columns)]):
            table = find_path_table(Table.concat([*paths, *batches]), columns)
            assert table is not None
            yield read_link_paths(table, self._reading, zone, self._ledger)
            return
        for part in choose_parts(parts, name, FIX_SCHEMA, columns) if first.part else parts:
            vehicle = "/".join(filter(None, [source.vehicle if source else number, part.part]))
            log = Log(part.name, vehicle, is_file=source is not None)
            yield _OpenLog(source, log, [part, *itertools.islice(batches, 1)], batches)

    def _read_logs(self, logs: list["_OpenLog"], on_links: bool) -> Iterator[pd.DataFrame]:
        """Read small logs as one table. If one has a fault, halve them until it is alone."""
        reader = LogReader([each.log for each in logs], self._reading, self._ledger)
        if len(logs) == 1:
            yield from self._read_log(logs[0], reader, on_links)
            return
        tables = [each.first_batches[0] for each in logs]
        file = np.repeat(np.arange(len(logs)), [len(table) for table in tables])
        joined = Table.concat(tables).assign({FILE_COLUMN: file})
        # Arrow has a fixed cost for each chunk too.
        joined = replace(joined, cells=joined.cells.combine_chunks())
        try:
            table = reader.find_roles(replace(joined, name=short_list(t.name for t in tables)))
            fixes = reader.read(table)
            if any(each.needs_times for each in logs):
                _require_times(table, fixes.groupby("file")["time"].count().min())
        except InputError:
            for half in (logs[: len(logs) // 2], logs[len(logs) // 2 :]):
                yield from self._read_logs(half, on_links)
        else:
            yield fixes

    def _read_log(
        self, log: "_OpenLog", reader: LogReader, on_links: bool
    ) -> Iterator[pd.DataFrame]:
        batch = log.first_batches[0]
        try:
            table = reader.find_roles(batch)
            if log.needs_times:
                _require_times(table, max(table.has_value(r).sum() for r in ("time", "start")))
        except WrongColumnsError as error:
            is_optional = log.source is not None and log.source.found_in_folder
            if is_optional and (log.needs_times or not _seems_to_hold_positions(batch)):
                self._passed_over[batch.name] = error
                if not (self._doubt or batch.zone) and _seems_to_hold_positions(batch):
                    self._doubt = error
                return
            if on_links:
                raise WrongColumnsError(f"{error} Paths need rows with trip and link.") from error
            if find_path_table(batch, self._reading.columns):
                raise InputError(
                    f"{batch.name} holds paths of links, and no fixes. They need a link table as "
                    "the map, and cannot be segmented or matched fix by fix."
                ) from error
            raise
        later = itertools.chain(log.first_batches[1:], log.later_batches)
        tables = itertools.chain([table], map(reader.find_roles, later))
        yield from map(reader.read, _once_dates_are_clear(tables, reader))


class _OpenLog(NamedTuple):
    """A log whose first two batches have been read. A DataFrame has no `source`."""

    source: Source | None
    log: Log
    first_batches: list[Table]
    later_batches: Iterator[Table]

    @property
    def needs_times(self) -> bool:
        """Whether it counts as a log only if it has times."""
        return self.source is not None and self.source.needs_times

    @property
    def layout(self) -> object:
        """What logs must share to be parsed together; None if this one cannot be."""
        table, *more = self.first_batches
        if more or self.source is None or not len(table):
            return None
        if len(set(table.column_names)) < len(table.column_names):
            return None
        warnings = list(map(str, table.warnings))
        geometry = table.crs, table.geometry is None
        return table.cells.schema, table.zone, table.day_zero, geometry, warnings


def as_fixes(part: TracePart) -> pd.DataFrame:
    """Return a log as it is, and trip records as the fixes that they were made from."""
    assert not isinstance(part, LinkPaths), "paths are read only for a map of links"
    return part.to_fixes() if isinstance(part, TripRecords) else part


def _join_small_logs(
    inputs: Iterable[_OpenLog | TripRecords | LinkPaths],
) -> Iterator[list[_OpenLog] | TripRecords | LinkPaths]:
    """Group consecutive logs of one layout, since each table has a fixed cost, however small."""
    group: list[_OpenLog] = []
    rows = 0
    for item in inputs:
        layout = item.layout if isinstance(item, _OpenLog) else None
        if group and (layout != group[0].layout or rows > MAX_JOINED_ROWS):
            yield group
            group = []
            rows = 0
        if not isinstance(item, _OpenLog):
            yield item
        elif layout is None:
            yield [item]
        else:
            group.append(item)
            rows += len(item.first_batches[0])
    if group:
        yield group


def _once_dates_are_clear(tables: Iterator[Table], reader: LogReader) -> Iterator[Table]:
    """Hold tables back, on the disk, until one shows whether the day or the month comes first."""
    for table in tables:
        if reader.parser.times.needs_later_rows(table):
            held = DiskList[Table]()
            held.append(table)
            for later in tables:
                held.append(later)
                if not reader.parser.times.needs_later_rows(later):
                    break
            yield from held
        else:
            yield table


def _require_times(table: Table, count: int) -> None:
    if not count:
        raise WrongColumnsError(f"{table.name} has no column of times.")
    # Such is the description of a photo.
    if count == 1 and "vehicle" not in table.roles:
        raise WrongColumnsError(f"{table.name} has only one fix with a time, and names no vehicle.")


def _seems_to_hold_positions(table: Table) -> bool:
    """Tell a log with unknown column names from an index, by two columns that run like a track."""
    count = 0
    for column in table.cells[:1000].columns:
        if mostly_matches(column, r"-?\d+[.,]\d{3,}|-?\d{7,}"):
            numbers = pd.Series(to_numbers(column)).dropna()
            steps = numbers.diff().abs()
            count += steps[steps > 0].median() < max(0.02, numbers.abs().median() / 1000)
    return count >= 2


def _list_inputs(traces: Traces) -> tuple[list[Source | pd.DataFrame], list[str]]:
    """Return the files whose names suit a log and then the DataFrames, and the other files."""
    given = [traces] if isinstance(traces, str | os.PathLike | pd.DataFrame) else list(traces)
    frames = [item for item in given if isinstance(item, pd.DataFrame)]
    paths = [item for item in given if not isinstance(item, pd.DataFrame)]
    sources = find_sources(paths)
    logs = [source for source in sources if source.is_log]
    if not (logs or frames):
        where = ", ".join(map(str, paths))
        raise InputError(f"There is no log in {where}. {SUPPORTED_FORMATS}")
    return [*logs, *frames], [source.name for source in sources if not source.is_log]


def _list_by_suffix(names: list[str]) -> str:
    """List a few files, and count all by suffix, so that a log shows even among many photos."""
    counts = Counter(Source.from_path(name).suffix or "without a suffix" for name in names)
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common(12))
    return f"{short_list(names)} ({kinds})" if len(names) > 3 else short_list(names)


def _names(items: Iterable[Source | pd.DataFrame]) -> str:
    return short_list(item.name if isinstance(item, Source) else "the table" for item in items)
