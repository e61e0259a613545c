"""Reading of logs whose files are open: a large one in batches, and small ones together."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from procab._util import InputError, Ledger, short_list
from procab.io import (
    FILE_COLUMN,
    DiskList,
    Source,
    Table,
    WrongColumnsError,
)
from procab.traces.fix_table import FixTable
from procab.traces.fixes import Log, LogReader
from procab.traces.passed_over import PassedOver
from procab.traces.reading import Reading

Other = TypeVar("Other")

# Small files with the same columns are parsed together, up to about this many rows.
MAX_JOINED_ROWS = 100_000


class OpenLog(NamedTuple):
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
        warnings = list(map(str, table.warnings))
        geometry = table.crs, table.geometry is None
        return table.cells.schema, table.zone, table.day_zero, geometry, warnings


def join_small_logs(
    inputs: Iterable[OpenLog | Other],
) -> Iterator[list[OpenLog] | Other]:
    """Group consecutive logs of one layout, since each table has a fixed cost, however small."""
    group: list[OpenLog] = []
    rows = 0
    for item in inputs:
        layout = item.layout if isinstance(item, OpenLog) else None
        if group and (layout != group[0].layout or rows > MAX_JOINED_ROWS):
            yield group
            group = []
            rows = 0
        if not isinstance(item, OpenLog):
            yield item
        elif layout is None:
            yield [item]
        else:
            group.append(item)
            rows += len(item.first_batches[0])
    if group:
        yield group


def read_logs(
    logs: list[OpenLog], reading: Reading, ledger: Ledger, passed_over: PassedOver
) -> Iterator[FixTable]:
    """Yield the fixes of a group of logs. If one has a fault, halve them until it is alone."""
    reader = LogReader([each.log for each in logs], reading, ledger)
    if len(logs) == 1:
        yield from _read_alone(logs[0], reader, passed_over)
        return
    try:
        fixes = _read_together(logs, reader)
    except InputError:
        for half in (logs[: len(logs) // 2], logs[len(logs) // 2 :]):
            yield from read_logs(half, reading, ledger, passed_over)
    else:
        yield fixes


def _read_together(logs: list[OpenLog], reader: LogReader) -> FixTable:
    tables = [each.first_batches[0] for each in logs]
    file = np.repeat(np.arange(len(logs)), [len(table) for table in tables])
    joined = Table.concat(tables).assign({FILE_COLUMN: file})
    name = short_list(table.name for table in tables)
    # Arrow has a fixed cost for each chunk too.
    table = reader.find_roles(replace(joined, name=name, cells=joined.cells.combine_chunks()))
    fixes = reader.read(table)
    if any(each.needs_times for each in logs):
        _require_times(table, int(np.bincount(fixes["file"], ~np.isnan(fixes["time"])).min()))
    return fixes


def _read_alone(log: OpenLog, reader: LogReader, passed_over: PassedOver) -> Iterator[FixTable]:
    first, *second = log.first_batches
    try:
        table = reader.find_roles(first)
        if log.needs_times:
            _require_times(table, max(table.has_value(role).sum() for role in ("time", "start")))
    except WrongColumnsError as error:
        if passed_over.accepts(log.source, error, first):
            return
        raise
    later = map(reader.find_roles, itertools.chain(second, log.later_batches))
    yield from map(reader.read, _once_dates_are_clear(itertools.chain([table], later), reader))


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
