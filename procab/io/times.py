"""Parsing a column of times, in any of the usual notations, as Unix seconds."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from procab._util import Bools, Floats, option
from procab.io.cells import (
    Column,
    is_text,
    mostly_matches,
    try_cast,
)
from procab.io.clock import DAY_S, MIN_UNIX_TIME_S, clean_seconds, from_hhmmss, seconds_since_1970
from procab.io.columns import UNIT_SECONDS, seconds_per_unit
from procab.io.table import OWN_PREFIX, Table
from procab.io.time_columns import ANY_NUMBER_PATTERN, resolve_date_column
from procab.io.time_text import DateOrder, is_mostly_iso, parse_time_text
from procab.io.zones import LocalClock

UTC_TIMESTAMP = pa.timestamp("ns", "UTC")
DATE_PATTERN = r"\d+[/.-]\d+[/.-]\d+"
TIME_OF_DAY_PATTERN = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm]|Z)?"
UNIX_TIME_RANGE_S = (6e8, 2.4e9)  # 1989 to 2046
SERIAL_DAY_RANGE = (29_000, 55_000)  # 1979 to 2050

# Seconds since 1970, and whether each is on a local clock and so still lacks its time zone.
ClockTimes = tuple[Floats, Bools]


class TimeParser:
    """Parses the times of one file or stream, a batch at a time.

    It remembers what earlier batches have shown: the order of day and month, whether numbers are a
    spreadsheet's days, and which clocks have gone back from summer time.

    Attributes:
        is_settled: Whether later rows can no longer change how a row is read.
    """

    def __init__(
        self, time_format: str | None, *, is_live: bool = False, date_order: DateOrder | None = None
    ) -> None:
        self._unit_s = UNIT_SECONDS.get(time_format or "")
        self._pattern = None if self._unit_s else time_format
        self._clock = LocalClock(may_run_backwards=not is_live)
        self._date_order = date_order or DateOrder()
        self._counts_days: bool | None = None
        self._decimals = 0
        self.is_settled = False

    def parse(self, table: Table, get_zone: Callable[[], str], log_ids: Column | None) -> Floats:
        """Return Unix seconds, to the millisecond; NaN where a cell holds no time.

        Args:
            table: A table with the role `time`. Times of day need the role `date`. With `start`,
                they are the time since then or, with `end` too, the share of the time until then.
            get_zone: Returns the zone of times without a UTC offset. Called only if there are any.
            log_ids: The log that each row belongs to, such as its vehicle, if any.
        """
        if "start" in table.roles:
            start = self.parse(_as_times(table, "start"), get_zone, log_ids)
            unit_s: float | Floats = self._stated_unit_s(table) or 1
            if "end" in table.roles:
                unit_s = self.parse(_as_times(table, "end"), get_zone, log_ids) - start
                table.refuse_cells("start", unit_s < 0, "is after the end of its line.")
            return clean_seconds(start + _time_numbers(table) * unit_s)
        self.is_settled = True
        seconds, is_local = self._read_clock(table)
        if (is_local := is_local & np.isfinite(seconds)).any():
            seconds = self._clock.to_unix(seconds, is_local, get_zone(), log_ids)
        return clean_seconds(seconds)

    def needs_later_rows(self, table: Table) -> bool:
        """Tell whether the rows so far, with these, leave the order of day and month open."""
        role = next(role for role in ("start", "date", "time") if role in {"time", *table.roles})
        return not (self._pattern or self._date_order.observe(table.column(role)))

    def _read_clock(self, table: Table) -> ClockTimes:
        column = table.column("time")
        if pa.types.is_duration(column.type):
            return self._read_elapsed(table, seconds_since_1970(column))
        pattern = self._pattern
        # One pattern is given for all files, so a file in ISO 8601 ignores one that cannot fit it.
        may_fit = bool(pattern and pattern.startswith("%Y") and is_text(column) and not table.zone)
        if not (may_fit or "date" in table.roles) and (times := _cast_timestamps(column)):
            return times
        if pattern and not pattern.startswith("%Y") and is_mostly_iso(column):
            pattern = None
        if pattern or not mostly_matches(column, ANY_NUMBER_PATTERN):
            return self._read_text(table, table.text_or_empty("time"), pattern)
        return self._read_numbers(table)

    def _read_numbers(self, table: Table) -> ClockTimes:
        """Read a count of some unit, a time of day, a compact date, serial days or Unix time."""
        column = table.column("time")
        numbers = _time_numbers(table)
        if np.isnan(numbers).all():
            return numbers, np.zeros(len(numbers), bool)
        if unit_s := self._stated_unit_s(table):
            return self._read_counts(table, numbers * unit_s, unit_s)
        if "date" in table.roles:
            return self._read_elapsed(table, _time_of_day(numbers))
        if np.nanmax(numbers) > 1e13 and mostly_matches(column, r"(?:19|20)\d{12}(?:\d{3})?"):
            text = table.text("time").str.pad(17, "right", "0")
            return self._read_text(table, text, "%Y%m%d%H%M%S%f")
        if self._are_serial_days(numbers):
            return self._read_serial_days(table, numbers)
        ticks = unix_ticks_per_second(numbers)
        is_unknown = np.isnan(ticks) & (numbers >= MIN_UNIX_TIME_S)
        if 2 * is_unknown.sum() > np.isfinite(numbers).sum():
            table.refuse_cells(
                "time",
                is_unknown,
                "is a number, but no Unix time of recent years. Give its unit, as in "
                f"{option('time_format', 'us')}, or its pattern, such as %y%m%d%H%M%S.",
            )
        seconds = np.where(is_unknown, np.nan, numbers / np.nan_to_num(ticks, nan=1))
        return seconds, np.zeros(len(seconds), bool)

    def _stated_unit_s(self, table: Table) -> float | None:
        column = table.roles["time"]
        return (not column.startswith(OWN_PREFIX) and self._unit_s) or seconds_per_unit(column)

    def _read_counts(self, table: Table, seconds: Floats, unit_s: float) -> ClockTimes:
        """Read numbers whose unit is stated, by the user or by the column's name."""
        if unit_s == DAY_S and may_be_serial_days(np.nanmedian(seconds) / DAY_S):
            return self._read_serial_days(table, seconds / DAY_S)
        # A Unix time in a finer unit than is stated would lie beyond any calendar.
        ticks = unix_ticks_per_second(seconds / unit_s)
        is_too_late = seconds > UNIX_TIME_RANGE_S[1]
        return self._read_elapsed(table, np.where(is_too_late, seconds / unit_s / ticks, seconds))

    def _read_elapsed(self, table: Table, seconds: Floats) -> ClockTimes:
        """Count seconds from the midnight of the role `date`, if the table has it."""
        if "date" not in table.roles:
            return seconds, np.zeros(len(seconds), bool)
        dates = _as_times(table, "date")
        pattern = self._pattern and f"{self._pattern.partition('%H')[0].strip()} %H:%M"
        midnight, is_local = self._read_text(dates, _date_text(table) + " 00:00", pattern)
        return midnight + seconds, is_local

    def _are_serial_days(self, numbers: Floats) -> bool:
        """Tell a spreadsheet's days from the seconds of a day, which can be just as large.

        Days advance in far smaller steps, and have more decimals than a logger gives its seconds.
        """
        if self._counts_days is None:
            numbers = numbers[np.isfinite(numbers)]
            steps = np.abs(np.diff(numbers))
            step = np.median(steps[steps > 0]) if steps.any() else np.nan
            has_decimals = (numbers.round(3) != numbers.round(7)).any()
            on_the_minute = has_decimals and np.allclose(
                numbers * 1440, (numbers * 1440).round(), 0, 0.01
            )
            if not may_be_serial_days(np.median(numbers)) or (step >= 0.1 and not on_the_minute):
                self._counts_days = False
            elif step < 0.005 or has_decimals:
                self._counts_days = True
            self.is_settled = self._counts_days is not None
        return bool(self._counts_days)

    def _read_serial_days(self, table: Table, days: Floats) -> ClockTimes:
        days = np.where((days > 0) & (days < 1e5), days, np.nan)
        # Five decimals of a day give the second, and each further one a decimal of it.
        needed = sum((np.abs(days.round(places) - days) > 1e-10).any() for places in (5, 6, 7))
        self._decimals = max(self._decimals, int(needed))
        seconds = (days + (table.day_zero - date(1970, 1, 1)).days) * DAY_S
        return seconds.round(self._decimals), np.ones(len(days), bool)

    def _read_text(self, table: Table, text: "pd.Series[str]", pattern: str | None) -> ClockTimes:
        """Parse text, after joining any column of dates. A date or a time alone is refused."""
        cells = pa.array(text)
        if mostly_matches(cells, DATE_PATTERN):
            table.refuse_cells("time", text != "", "has no time of day.")
        if "date" in table.roles:
            text = (_date_text(table) + " " + text).where(text != "", "")
        elif mostly_matches(cells, TIME_OF_DAY_PATTERN):
            remedy = f"Name the date column with {option('columns', {'date': 'NAME'})}."
            table.refuse_cells("time", text != "", f"has no date. {remedy}")
        if pattern is None:
            self.is_settled = self._date_order.observe(pa.array(text))
            text = self._date_order.put_year_first(text, table)
            if times := _cast_timestamps(pa.array(text)):
                return times
        return parse_time_text(text, pattern)


def read_absolute_times(
    table: Table,
    get_zone: Callable[[], str],
    time_format: str | None,
    date_order: DateOrder | None = None,
) -> Floats:
    """Parse the times of a table whose rows are independent, such as departures, as Unix seconds.

    A cell gives NaN unless it has both a date and a time of day. All do without the role `time`.
    The parts of one table share a `date_order`.
    """
    if "time" not in table.roles:
        return np.full(len(table), np.nan)
    table = resolve_date_column(table)
    numbers = table.numbers("time")
    if "date" not in table.roles and may_be_serial_days(pd.Series(numbers).dropna().median()):
        time_format = "days"
    elif not pa.types.is_timestamp(table.column("time").type):
        text = table.text("time")
        is_incomplete = text.str.fullmatch(DATE_PATTERN) | ~text.str.contains(r"\d")
        is_incomplete |= text.str.fullmatch(TIME_OF_DAY_PATTERN) & ("date" not in table.roles)
        table = table.assign({table.roles["time"]: pa.array(text.mask(is_incomplete, ""))})
        if is_mostly_iso(table.column("time")):
            time_format = None
    seconds = TimeParser(time_format, date_order=date_order).parse(table, get_zone, None)
    return np.where(seconds >= MIN_UNIX_TIME_S, seconds, np.nan)


def unix_ticks_per_second(numbers: Floats) -> Floats:
    """Return the ticks per second (1, 1e3, 1e6 or 1e9) that make each a Unix time, or NaN."""
    edges = np.outer([1, 1e3, 1e6, 1e9], UNIX_TIME_RANGE_S).ravel()
    ticks = np.array([np.nan, 1, np.nan, 1e3, np.nan, 1e6, np.nan, 1e9, np.nan])
    return ticks[np.searchsorted(edges, numbers)]


def may_be_serial_days(number: "float | np.floating[Any]") -> bool:
    """Tell whether a spreadsheet would show this number as a likely date."""
    earliest, latest = SERIAL_DAY_RANGE
    return bool(earliest < number < latest)


def _as_times(table: Table, role: str) -> Table:
    return replace(table, roles={"time": table.roles[role]})


def _time_numbers(table: Table) -> Floats:
    """Read numbers, with NaN for those that are too large for a time in any unit."""
    numbers = table.numbers("time")
    return np.where(np.abs(numbers) < 1e19, numbers, np.nan)


def _cast_timestamps(column: Column) -> ClockTimes | None:
    """Quickly read timestamps, or strict ISO 8601 with a time of day; None for anything else."""
    times = column if pa.types.is_timestamp(column.type) else try_cast(column, UTC_TIMESTAMP)
    if times is None:
        times = try_cast(column, pa.timestamp("ns"))
        if times is None or pc.any(pc.equal(pc.binary_length(column), len("2024-01-31"))).as_py():
            return None
    return seconds_since_1970(times), np.full(len(times), times.type.tz is None)


def _date_text(table: Table) -> "pd.Series[str]":
    """Return the role `date` as text without a time of day. Serial days become ISO 8601."""
    if mostly_matches(table.column("date"), r"[2-5]\d{4}(?:[.,]\d+)?"):
        days = np.floor(table.numbers("date").clip(0, 1e5)).astype("timedelta64[D]")
        return pd.Series((np.datetime64(table.day_zero) + days).astype(str), table.row_numbers)
    text = table.text("date").str.replace(r"[ T]0?0:00(?::00(?:\.0+)?)?$", "", regex=True)
    return text.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)


def _time_of_day(numbers: Floats) -> Floats:
    """Convert fractions of a day, or else HHMMSS without its leading zeros, to seconds."""
    if np.nanmedian(numbers) < 1:
        return (numbers * DAY_S).round(3 if (numbers.round(6) != numbers).any() else 0)
    return from_hhmmss(numbers)
