"""Reading of the files and tables that are passed as traces.

Each is a GPS log, the trip records that `match` wrote, or a table of paths as lists of links.
"""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from procab._util import Floats, InputError, Ledger, PathLike, short_list
from procab.io import (
    FIX_SCHEMA,
    SUPPORTED_FORMATS,
    DiskList,
    EmptyFileError,
    Source,
    Table,
    WrongColumnsError,
    choose_parts,
    find_sources,
)
from procab.io.readers import InputFile, read_batches
from procab.traces.fix_parser import has_position
from procab.traces.fix_table import FixTable
from procab.traces.fixes import Log
from procab.traces.link_paths import PATH_SCHEMA, LinkPaths, find_path_table, read_link_paths
from procab.traces.open_logs import OpenLog, join_small_logs, read_logs
from procab.traces.passed_over import PassedOver
from procab.traces.reading import Reading
from procab.traces.records import TripRecords, are_trip_records, read_trip_records

Traces = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]
# What an input, or a part of a large one, turns out to hold.
TracePart = FixTable | TripRecords | LinkPaths

# A header is sought with the names of both logs and paths.
_TRACE_SCHEMA = replace(FIX_SCHEMA, names={**PATH_SCHEMA.names, **FIX_SCHEMA.names})


class TraceReader:
    """The traces of one call. They are read once and on demand, since they may come from a pipe."""

    def __init__(self, traces: Traces, reading: Reading, ledger: Ledger) -> None:
        self._traces = traces
        self.reading = reading
        self._ledger = ledger
        self._read_ahead: Iterator[TracePart] | None = None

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
        inputs, other_files = self._inputs
        passed_over = PassedOver(other_files)
        has_data = False
        for part in self.read(inputs, passed_over, on_links=on_links, zone=zone):
            has_data |= not isinstance(part, FixTable) or len(part) > 0
            yield part
        if not has_data:
            no_fixes = InputError(f"There are no fixes in {_names(inputs)}.")
            raise passed_over.likeliest_error() or no_fixes
        passed_over.warn(self._ledger)

    def read(
        self,
        inputs: Sequence[Source | pd.DataFrame],
        passed_over: PassedOver,
        *,
        on_links: bool,
        zone: str = "UTC",
    ) -> Iterator[TracePart]:
        """Yield what some of the inputs hold."""
        for item in join_small_logs(self._open_each(inputs, passed_over, on_links, zone)):
            if isinstance(item, list):
                yield from self._read_logs(item, passed_over, on_links)
            else:
                yield item

    def plain_files(self) -> tuple[list[Source], PassedOver]:
        """List the logs if all are files that another process could open, and otherwise none."""
        inputs, other_files = self._inputs
        files = [item for item in inputs if isinstance(item, Source)]
        files = [file for file in files if not file.opener and Path(file.name).is_file()]
        return files if len(files) == len(inputs) else [], PassedOver(other_files)

    @cached_property
    def _inputs(self) -> tuple[list[Source | pd.DataFrame], list[str]]:
        return _list_inputs(self._traces)

    def fix_tables(self) -> Iterator[FixTable]:
        """Yield every input as tables of fixes."""
        return map(as_fixes, self.parts())

    def scan_positions(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield the latitudes and longitudes of each part, and keep the parts on disk for later."""
        kept = DiskList[TracePart]()
        for part in self.parts():
            fixes = part.trips.columns if isinstance(part, TripRecords) else as_fixes(part)
            is_located = has_position(fixes)
            yield fixes["lat"][is_located], fixes["lon"][is_located]
            kept.append(part)
        self._read_ahead = iter(kept)

    def _open_each(
        self,
        inputs: Sequence[Source | pd.DataFrame],
        passed_over: PassedOver,
        on_links: bool,
        zone: str,
    ) -> Iterator[OpenLog | TripRecords | LinkPaths]:
        for number, item in enumerate(inputs, 1):
            self._ledger.progress("Reading logs", number - 1, len(inputs))
            try:
                yield from self._open(item, str(number), on_links, zone)
            except (EmptyFileError, WrongColumnsError) as error:
                if not (isinstance(item, Source) and passed_over.accepts(item, error)):
                    raise

    def _open(
        self, item: Source | pd.DataFrame, number: str, on_links: bool, zone: str
    ) -> Iterator[OpenLog | TripRecords | LinkPaths]:
        """Begin to read one input. Its `number` is the vehicle in a DataFrame that names none."""
        name = _names([item])
        columns = self.reading.columns
        source = item if isinstance(item, Source) else None
        content = InputFile(item, _TRACE_SCHEMA, columns) if isinstance(item, Source) else item
        if are_trip_records(content):
            yield from read_trip_records(content, name)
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
            yield read_link_paths(table, self.reading, zone, self._ledger)
            return
        for part in choose_parts(parts, name, FIX_SCHEMA, columns) if first.part else parts:
            vehicle = "/".join(filter(None, [source.vehicle if source else number, part.part]))
            log = Log(part.name, vehicle, is_file=source is not None)
            yield OpenLog(source, log, [part, *itertools.islice(batches, 1)], batches)

    def _read_logs(
        self, logs: list[OpenLog], passed_over: PassedOver, on_links: bool
    ) -> Iterator[FixTable]:
        """Yield the fixes of some logs. If they lack columns, tell whether paths were meant."""
        try:
            yield from read_logs(logs, self.reading, self._ledger, passed_over)
        except WrongColumnsError as error:
            table = logs[0].first_batches[0]
            if on_links:
                raise WrongColumnsError(f"{error} Paths need rows with trip and link.") from error
            if find_path_table(table, self.reading.columns):
                raise InputError(
                    f"{table.name} holds paths of links, and no fixes. They need a link table as "
                    "the map, and cannot be segmented or matched fix by fix."
                ) from error
            raise


def as_fixes(part: TracePart) -> FixTable:
    """Return a log as it is, and trip records as the fixes that they were made from."""
    assert not isinstance(part, LinkPaths), "paths are read only for a map of links"
    return part.to_fixes() if isinstance(part, TripRecords) else part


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


def _names(items: Iterable[Source | pd.DataFrame]) -> str:
    return short_list(item.name if isinstance(item, Source) else "the table" for item in items)
