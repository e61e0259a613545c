"""The time zone of times that have no UTC offset, and their conversion to Unix seconds."""

import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, Bools, Floats, Ledger, option, rows_by_value
from procab.io.cells import Column, factorize
from procab.io.clock import MAX_UNIX_TIME_S, QUARTER_HOUR_S, parse_zone

# A column name that says its times are UTC, such as "Time (UTC)" but not "UTC+2".
UTC_NAME_PATTERN = r"(?i)(?:utc|gmt)(?!\s*[+-]\s*\d)(?:\b|_|(?=time))"
UTC_HOURS_PATTERN = r"(?i)(?:utc|gmt)\s*([+-])\s*(0?\d|1[012])(?::?00)?(?![\d:.])"
# A step back in time of more than this is taken for the end of summer time.
MIN_CLOCK_CHANGE_S = 600
MAX_CLOCK_CHANGE_S = 7200


class LocalClock:
    """Converts local times to Unix seconds, using the order of rows where they are ambiguous.

    One hour occurs twice when summer time ends. Within it, each log is on summer time until its
    clock jumps back.

    Args:
        may_run_backwards: Whether a log may list its newest row first.
    """

    def __init__(self, *, may_run_backwards: bool) -> None:
        self._may_run_backwards = may_run_backwards
        self._last_ambiguous_time: dict[str, float] = {}

    def to_unix(self, clock: Floats, is_local: Bools, zone: str, log_ids: Column | None) -> Floats:
        """Convert the flagged seconds since 1970. A time that the clocks skip becomes NaN."""
        is_local = is_local & (np.abs(clock) < MAX_UNIX_TIME_S)
        # Clocks change only on the quarter hour.
        quarter, quarters = pd.factorize(np.where(is_local, clock, 0) // QUARTER_HOUR_S)
        offsets = np.array([_utc_offsets(each * QUARTER_HOUR_S, zone) for each in quarters])
        summer, winter = clock - np.where(is_local, offsets[quarter].T, 0)
        times: Floats = np.where(summer > winter, np.nan, summer)
        ambiguous = np.flatnonzero(summer < winter)
        if log_ids is None or not len(ambiguous):
            return times

        log, names = factorize(log_ids)
        direction = np.bincount(log, np.nan_to_num(np.sign(pd.Series(clock).groupby(log).diff())))
        for code, rows in rows_by_value(log[ambiguous].tolist()).items():
            is_reversed = self._may_run_backwards and direction[code] < 0
            last = np.nan if is_reversed else self._last_ambiguous_time.get(names[code], np.nan)
            for row in ambiguous[rows[::-1] if is_reversed else rows]:
                if MIN_CLOCK_CHANGE_S < last - summer[row] <= MAX_CLOCK_CHANGE_S:
                    times[row] = winter[row]
                last = times[row]
            self._last_ambiguous_time[names[code]] = last
        return times


def stated_zone(column: str, timezone: str | None) -> str | None:
    """Return the zone that the user's `timezone` or else the column's name states, if any."""
    if not timezone and (hours := re.search(UTC_HOURS_PATTERN, column)):
        return f"Etc/GMT{-int(hours[1] + hours[2]):+}"  # These names have the opposite sign.
    return timezone or ("UTC" if re.search(UTC_NAME_PATTERN, column) else None)


def choose_zone(column: str, timezone: str | None, local_zone: str, ledger: Ledger) -> str:
    """Return the zone of a column's times without an offset, and warn if it has to be assumed."""
    if zone := stated_zone(column, timezone):
        return zone
    ledger.warn(describe_zone(local_zone), AssumptionWarning)
    return local_zone


def describe_zone(zone: str) -> str:
    return f"Times without an offset are taken as {zone} time; see {option('timezone')}."


def _utc_offsets(clock_s: float, zone: str) -> list[float]:
    """Return a local time's offsets in seconds, by the rules before and after a change of clock."""
    local = datetime(1970, 1, 1, tzinfo=parse_zone(zone)) + timedelta(seconds=clock_s)
    return [
        (local.replace(fold=fold).utcoffset() or timedelta()).total_seconds() for fold in (0, 1)
    ]
