"""Converting the batches of a log to tables of fixes, and the checks of its columns."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import (
    AssumptionWarning,
    Bools,
    DroppedDataWarning,
    Floats,
    Ledger,
    ProcabWarning,
    option,
)
from procab.io import (
    FILE_COLUMN,
    FIX_SCHEMA,
    MIN_UNIX_TIME_S,
    TRACK_COLUMN,
    Table,
    assign_roles,
    factorize,
    mostly_matches,
    named_columns,
    time_format_remedy,
    to_text,
)
from procab.traces.fix_parser import FixParser, may_name_vehicles, one_vehicle_message
from procab.traces.fix_table import FixTable, encode_ids, join_codes
from procab.traces.reading import Reading

# A column of whole numbers with more distinct values than this is no status of the receiver.
MAX_FIX_STATUSES = 10


class CutBy(IntEnum):
    """What divides a log into trips."""

    STOPS = 0
    OCCUPIED = 1
    LABEL = 2


class Log(NamedTuple):
    """A file, a sheet or a DataFrame: its name in messages, and the vehicle that it stands for."""

    name: str
    vehicle: str
    is_file: bool = True


class LogReader:
    """Turns the batches of one log into tables of fixes, and reports what it cannot read.

    Several small logs may be given as one batch, in which `FILE_COLUMN` counts them. If there is
    anything to report of one, InputError is raised, so that they can be read apart.
    """

    def __init__(self, logs: Sequence[Log], reading: Reading, ledger: Ledger) -> None:
        self._logs = logs
        self._reading = reading
        self._ledger = ledger
        self.parser = FixParser(reading, ledger)
        # Columns are judged by all their cells so far, and the last few are not judged alone.
        self._filled_cells: Counter[str] = Counter()
        self._unreadable_cells: Counter[str] = Counter()
        self._plain_roles: list[str] | None = None
        self._has_fix_status = False
        self._roles_warned_of: set[str] = set()

    def find_roles(self, batch: Table) -> Table:
        table = self.parser.resolve_time_role(
            assign_roles(batch, FIX_SCHEMA, self._reading.columns)
        )
        optional = [role for role in ("accuracy", "speed", "heading") if role in table.roles]
        if self._plain_roles is None:
            # A column that is mostly words, such as a heading of "NNE", is plain text.
            self._plain_roles = [role for role in optional if _is_mostly_words(table, role)]
        table = table.without_roles(self._plain_roles)
        if table.zone:
            # The reader of such a format gives all the columns that its files can have.
            names = [table.roles[role] for role in (*optional, "fix") if role in table.roles]
            unused = [name for name in names if table.cells[name].null_count == len(table)]
            table = table.drop(unused).without_roles(table.roles)
            table = assign_roles(table, FIX_SCHEMA, self._reading.columns)
            table = self.parser.resolve_time_role(table)
        return table

    def read(self, table: Table) -> FixTable:
        """Convert a batch from `find_roles`."""
        roles = table.roles
        fixes = self.parser.parse(table)
        for role in ("lat", "lon"):
            self._check_unreadable(table, role, fixes[role], "is not a number of degrees.")
        fixes["time"] = self._check_times(table, fixes["time"])
        self._has_fix_status = self._has_fix_status or _is_fix_status(table, fixes["void"])
        fixes["void"] &= self._has_fix_status
        self._report_columns(table, fixes)

        file = (
            np.asarray(table.cells[FILE_COLUMN])
            if len(self._logs) > 1
            else np.zeros(len(table), int)
        )
        count = len(table)
        texts: dict[str, list[str]] = {}
        fixes["file"], texts["file"] = join_codes([(file, [log.name for log in self._logs])])
        fixes["in_file"] = np.full(count, self._logs[0].is_file)
        fixes["by_file"] = np.full(count, "vehicle" not in roles)
        if "vehicle" in roles:
            fixes["vehicle"], texts["vehicle"] = encode_ids(fixes["vehicle"])
        else:
            vehicles = [log.vehicle for log in self._logs]
            fixes["vehicle"], texts["vehicle"] = join_codes([(file, vehicles)], [""])
            fixes["vehicle_given"] = np.zeros(count, bool)
        cut_by = CutBy.OCCUPIED if "occupied" in roles else CutBy.STOPS
        fixes["cut_by"] = np.full(count, CutBy.LABEL if "trip" in roles else cut_by, np.int8)
        if "trip" not in roles and TRACK_COLUMN in table.column_names:
            fixes["trip"] = to_text(table.cells[TRACK_COLUMN])
        no_labels = np.zeros(count, np.int8), [""]
        fixes["trip"], texts["trip"] = encode_ids(fixes["trip"]) if "trip" in fixes else no_labels
        return FixTable({name: _for_pandas(column) for name, column in fixes.items()}, texts)

    def _report_columns(self, table: Table, fixes: dict[str, Any]) -> None:
        """Say which column was taken for what, and warn where vehicles may be taken for one."""
        roles = table.roles
        if "vehicle" in roles:
            is_blank = np.asarray(pc.binary_length(fixes["vehicle"])) == 0
            if 0 < is_blank.sum() < len(is_blank):
                self._warn_of_cells(
                    table,
                    "vehicle",
                    is_blank,
                    "names no vehicle; all such rows are taken for one.",
                    AssumptionWarning,
                )
        # A program that names each column after its role has left nothing to guess.
        is_named_by_role = not self._logs[0].is_file and list(roles) == list(roles.values())
        if table.zone is None and not is_named_by_role:
            self._ledger.note(f"Columns taken: {table.roles_summary}.")
        table.issue_warnings(self._ledger)
        if {"trip", "vehicle"}.isdisjoint([*roles, *named_columns(self._reading.columns)]):
            vehicles = len({log.vehicle for log in self._logs})
            for name in filter(may_name_vehicles, table.column_names):
                # A column with more distinct values may be numbering the rows.
                if vehicles < len(factorize(table.cells[name])[1]) < len(table) / 2:
                    self._ledger.warn(one_vehicle_message(name), AssumptionWarning)
                    break

    def _check_times(self, table: Table, seconds: Floats) -> Floats:
        """Report unreadable times. A small number among Unix times, such as 0, is one of them."""
        if "time" not in table.roles:
            return seconds
        is_relative = seconds < MIN_UNIX_TIME_S
        if is_relative.any() and (seconds >= MIN_UNIX_TIME_S).sum() >= is_relative.sum():
            seconds = np.where(is_relative, np.nan, seconds)
        elif is_relative.any() and table.zone is None:
            self._ledger.note(
                f"The numbers in {table.roles['time']!r} are taken as the time since the log "
                "began, so the day and the hour of the trips are unknown."
            )
        # A line may have a start, and yet no times for its points.
        role = "start" if "start" in table.roles else "time"
        is_expected = np.isfinite(table.numbers("time")) if role == "start" else True
        times = np.where(is_expected, seconds, 0)
        remedy = time_format_remedy()
        if np.isnan(times).any() and mostly_matches(table.column(role), r"[\d.]+"):
            remedy = f"Give its unit, as in {option('time_format', 's')}."
        self._check_unreadable(table, role, times, f"is not a time. {remedy}")
        return seconds

    def _check_unreadable(self, table: Table, role: str, values: Floats, problem: str) -> None:
        """Warn of a few unreadable cells, and refuse many, which mean a misread column."""
        is_unread = np.isnan(values)
        self._filled_cells[role] += len(values) - is_unread.sum()
        if not is_unread.any():
            return
        is_unread[is_unread] = table.take(np.flatnonzero(is_unread)).has_value(role)
        self._filled_cells[role] += is_unread.sum()
        self._unreadable_cells[role] += is_unread.sum()
        unreadable, filled = self._unreadable_cells[role], self._filled_cells[role]
        if unreadable > max(filled / 10, 1) or unreadable == filled:
            table.refuse_cells(role, is_unread, problem)
        if is_unread.any():
            problem = "cannot be read; such rows are dropped."
            self._warn_of_cells(table, role, is_unread, problem, DroppedDataWarning)

    def _warn_of_cells(
        self, table: Table, role: str, where: Bools, problem: str, kind: type[ProcabWarning]
    ) -> None:
        if len(self._logs) > 1:
            table.refuse_cells(role, where, problem)
        if role not in self._roles_warned_of:
            self._ledger.warn(table.cell_message(role, where, problem), kind)
        self._roles_warned_of.add(role)


def fixes_from_frame(frame: pd.DataFrame, log: Log, reading: Reading, ledger: Ledger) -> FixTable:
    reader = LogReader([log], reading, ledger)
    return reader.read(reader.find_roles(Table.from_frame(frame, log.name)))


def _for_pandas(column: Any) -> Any:
    return pd.array(column, "str") if isinstance(column, pa.Array | pa.ChunkedArray) else column


def _is_mostly_words(table: Table, role: str) -> bool:
    if table.column(role).null_count == len(table):
        return False
    is_number = np.isfinite(table.numbers(role))
    return not is_number.all() and bool(2 * is_number.sum() < table.has_value(role).sum())


def _is_fix_status(table: Table, is_void: Bools) -> bool:
    """Tell a receiver's status from a column that numbers the fixes, or is never filled in."""
    if table.zone or "fix" not in table.roles:
        return bool(table.zone)
    _, statuses = factorize(table.column("fix"))
    is_varied = len(statuses) > MAX_FIX_STATUSES or len(statuses) == len(table)
    return not (is_void.all() or (is_varied and all(map(str.isdigit, statuses))))
