"""Sorting of fixes, and removal of those that are incomplete, repeated or impossible."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np

from procab._util import (
    Bools,
    Floats,
    Ints,
    Ledger,
    indptr_from_starts,
    run_starts,
    to_earth_centred,
)
from procab.traces import _logs
from procab.traces.fix_parser import has_position
from procab.traces.fix_table import FixTable
from procab.traces.fixes import CutBy
from procab.traces.groups import number_groups
from procab.traces.plausibility import check_plausibility
from procab.traces.reading import Reading
from procab.traces.thresholds import TripThresholds


class DropReason(StrEnum):
    """Why a fix is in no trip."""

    NO_POSITION = "no position"
    NO_FIX = "no fix"
    UNLABELLED = "outside any trip"
    NO_TIME = "no time"
    REPEATED = "repeated"
    SAME_TIME = "same time as another fix"
    JUMP = "impossible jump"
    VACANT = "vacant"
    PARKED = "parked"


@dataclass(frozen=True)
class Logs:
    """Fixes sorted by log and time. A log is all of a vehicle's fixes with one trip label, or none.

    Attributes:
        row: Each fix's row in the table of fixes.
        log: The number of each fix's log.
        time: Each fix's Unix time; NaN in a log without times.
        position: Each fix's Earth-centred coordinates, in metres.
    """

    row: Ints
    log: Ints
    time: Floats
    position: Floats

    @classmethod
    def from_rows(cls, fixes: FixTable, row: Ints, log: Ints) -> Self:
        time, lat, lon = (fixes[name][row] for name in ("time", "lat", "lon"))
        return cls(row, log, time, to_earth_centred(lat, lon))

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        fixes = np.flatnonzero(keep)
        position = self.position.take(fixes, axis=0)
        return type(self)(self.row[fixes], self.log[fixes], self.time[fixes], position)

    @cached_property
    def is_first(self) -> Bools:
        """Whether each fix is the first of its log."""
        return run_starts(self.log)

    def steps(self) -> tuple[Floats, Floats]:
        """Return the seconds and the metres from the fix before; NaN at the first fix of a log."""
        return _logs.steps(self.log, self.time, self.position)


def sort_into_logs(
    fixes: FixTable, reading: Reading, ledger: Ledger
) -> tuple[Ints, Ints, dict[DropReason, Ints]]:
    """Sort the fixes that are complete and no repeats.

    Returns:
        `Logs.row` and `Logs.log`, and the rows of the other fixes by the reason for dropping them.

    Raises:
        InputError: If the logs seem to have been misread.
    """
    lat, lon = fixes["lat"], fixes["lon"]
    time = fixes["time"]
    timed = fixes["timed"]
    void = fixes["void"]
    has_fix = has_position(fixes) & ~void
    lacks_label = (fixes["cut_by"] == CutBy.LABEL.value) & (fixes["trip"] == 0)
    lacks_time = timed & np.isnan(time)
    dropped: dict[DropReason, Ints] = {
        DropReason.NO_POSITION: np.flatnonzero(~has_fix & ~void),
        DropReason.NO_FIX: np.flatnonzero(void),
        DropReason.UNLABELLED: np.flatnonzero(has_fix & lacks_label),
        DropReason.NO_TIME: np.flatnonzero(has_fix & ~lacks_label & lacks_time),
    }

    log = number_groups(fixes["cut_by"], timed, fixes["vehicle"], fixes["trip"])
    row = _logs.sort_fixes(has_fix & ~lacks_label & ~lacks_time, log, time, lat, lon)
    is_repeat = _logs.find_repeats(row, log, time, lat, lon)
    dropped[DropReason.REPEATED] = row[is_repeat]
    if is_repeat.any():
        row = row[~is_repeat]
    log = log[row]
    check_plausibility(fixes, row, log, reading, ledger)
    return row, log, dropped


def clean(logs: Logs, thresholds: TripThresholds) -> tuple[Logs, dict[DropReason, Ints]]:
    """Remove the fixes that contradict others, and return their rows by the reason."""
    is_middle = _middle_of_simultaneous(logs)
    dropped = {DropReason.SAME_TIME: logs.row[~is_middle]}
    logs = logs.where(is_middle)
    is_outlier = find_outliers(logs, thresholds)
    dropped[DropReason.JUMP] = logs.row[is_outlier]
    return logs.where(~is_outlier), dropped


def find_outliers(logs: Logs, thresholds: TripThresholds) -> Bools:
    """Flag the outliers, which are found by removing spikes repeatedly until none is left."""
    speed = thresholds.jump_speed_mps
    slack = thresholds.jump_slack_m
    indptr = indptr_from_starts(logs.is_first)
    return _logs.find_outliers(indptr, logs.time, logs.position, speed, slack)


def _middle_of_simultaneous(logs: Logs) -> Bools:
    """Flag the middle one of each run of fixes that share a log and a time."""
    is_start = run_starts(logs.log, logs.time)
    if is_start.all():
        return is_start
    is_middle = is_start & np.roll(is_start, -1)
    tied = np.flatnonzero(~is_middle)
    indptr = indptr_from_starts(is_start[tied])
    is_middle[tied[(indptr[:-1] + indptr[1:] - 1) // 2]] = True
    return is_middle
