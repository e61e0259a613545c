"""Times as people write them, as Unix seconds."""

import contextlib
import warnings
from collections.abc import Callable
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from procab.arrays import Floats
from procab.errors import ProcabError
from procab.traces.tables import NUMBER, Table

LATEST = 7e9  # the year 2191
OFFSET = (
    r":\d\d(?:\.\d+)?\s*(?:Z|z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)$|T\d{4,6}(?:Z|[+-]\d+)$"
)
DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
CLOCK_ALONE = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm]|Z)?"


def checked_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ProcabError(
            f"{name!r} is not a time zone. Give a name such as Europe/Lisbon or UTC."
        ) from error


def read_times(
    table: Table, zone: Callable[[], str], time_format: str | None, logs: "pd.Series[str]"
) -> Floats:
    """Seconds to the millisecond; NaN where a cell holds no time.

    Args:
        table: Has the role `time`, and perhaps `date` beside it.
        zone: Gives the zone of times without an offset. It is called only if there are any.
        time_format: A `strptime` pattern from the user.
        logs: Which rows were logged one after another.
    """
    column = table["time"]
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _seconds(column)
    if pd.api.types.is_datetime64_dtype(column):
        return _from_local(column, zone(), logs)
    text = table.text("time").where(table.written("time"), "")
    if time_format is None:
        # The usual case, ten times faster: every cell is ISO 8601 with an offset.
        with contextlib.suppress(ValueError):
            return _seconds(pa.array(text).cast(pa.timestamp("us", "UTC")).to_pandas())
    return _from_text(text, table, zone, time_format, logs)


def _from_text(
    text: "pd.Series[str]",
    table: Table,
    zone: Callable[[], str],
    time_format: str | None,
    logs: "pd.Series[str]",
) -> Floats:
    written = text[text != ""]
    written = written.iloc[:: len(written) // 1000 + 1]
    if time_format is None and len(written):
        if written.str.fullmatch(r"(?:19|20)\d{12}").mean() > 0.5:
            time_format = "%Y%m%d%H%M%S"
        elif written.str.replace(",", ".").str.fullmatch(NUMBER).mean() > 0.5:
            return _from_unix(table.numbers("time"))
    if written.str.fullmatch(CLOCK_ALONE).mean() > 0.5:
        if "date" not in table.roles:
            problem = "has no date. Name the column that has it with --columns date=NAME."
            raise ProcabError(table.complaint("time", text != "", problem))
        text = (table.text("date") + " " + text).where(text != "", "")
    if time_format is None:
        text = _year_first(text, table).str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    absolute = text.str.contains(OFFSET) | ("%z" in (time_format or ""))
    seconds = np.full(len(text), np.nan)
    seconds[absolute] = _seconds(_parse(text[absolute], time_format))
    if (local := ~absolute & (text != "")).any():
        clock = _parse(text[local], time_format).dt.tz_localize(None)
        seconds[local] = _from_local(clock, zone(), logs[local])
    return seconds


def as_timestamps(seconds: Floats) -> pd.DatetimeIndex:
    known = np.isfinite(seconds)
    stamps = np.round(np.where(known, seconds, 0) * 1000).astype(np.int64).astype("datetime64[ms]")
    return pd.DatetimeIndex(np.where(known, stamps, np.datetime64("NaT", "ms")), tz="UTC")


def iso_times(seconds: Floats) -> NDArray[np.object_]:
    """ISO 8601 in UTC, with milliseconds only where there are any; None for no time."""
    stamps = as_timestamps(seconds).tz_localize(None).to_numpy()
    text = np.datetime_as_string(stamps, timezone="UTC").tolist()
    return np.array([None if t == "NaT" else t.replace(".000Z", "Z") for t in text], object)


def from_iso_times(times: list[str | None]) -> Floats:
    return _seconds(pd.to_datetime(pd.Series(times, dtype="str"), format="ISO8601", utc=True))


def _parse(text: "pd.Series[str]", time_format: str | None) -> "pd.Series[pd.Timestamp]":
    if time_format:
        try:
            return pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
        except ValueError as error:
            raise ProcabError(f"--time-format {time_format!r} is no pattern: {error}") from error
    text = text.str.replace(r"\s*(?:UTC|GMT|z)$", "Z", regex=True)
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    # Month names and 12-hour clocks: the first value of each spelling gives its pattern.
    for _ in range(4):
        if (unread := text[times.isna() & text.str.contains(r"\d:\d\d")]).empty:
            break
        with warnings.catch_warnings(action="ignore"):
            pattern = guess_datetime_format(unread.iloc[0])
        if pattern is None or not ("%b" in pattern.lower() or pattern.startswith("%Y")):
            break
        times = times.fillna(pd.to_datetime(unread, format=pattern, utc=True, errors="coerce"))
    return times


def _year_first(text: "pd.Series[str]", table: Table) -> "pd.Series[str]":
    """Rewrite dates such as 31/01/2024, if the file shows which number is the day."""
    if not (dated := text.str.contains(DAY_AND_MONTH.replace("(", "(?:"))).any():
        return text
    dates = text[dated].str.replace(DAY_AND_MONTH + ".*", r"\1 \2 \3", regex=True).unique()
    first, second, _ = np.array([date.split() for date in dates], np.int64).T
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        role = "date" if "date" in table.roles else "time"
        problem = (
            "could have the day or the month first. "
            "Say which, as in --time-format '%d/%m/%Y %H:%M:%S'."
        )
        raise ProcabError(table.complaint(role, dated, problem))
    text = text.str.replace(r"^(\d\d?[/.-]\d\d?[/.-])(\d\d)\b", r"\g<1>20\2", regex=True)
    text = text.str.replace(DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    return text.str.replace(", ", " ")


def _from_unix(numbers: Floats) -> Floats:
    """Seconds, or their thousandths, millionths or billionths: one unit gives a plausible year."""
    typical = np.median(np.abs(numbers[np.isfinite(numbers)]))
    unit = next((10.0**power for power in (0, 3, 6) if typical < LATEST * 10**power), 1e9)
    return _plausible(numbers / unit)


def _from_local(clock: "pd.Series[pd.Timestamp]", zone: str, logs: "pd.Series[str]") -> Floats:
    """In the hour that autumn repeats, a log is on summer time until its clock jumps."""
    summer, winter = (
        _seconds(
            clock.dt.tz_localize(
                checked_zone(zone), ambiguous=np.full(len(clock), dst), nonexistent="NaT"
            )
        )
        for dst in (True, False)
    )
    early, late = np.minimum(summer, winter), np.maximum(summer, winter)
    if not (repeated := early < late).any():
        return early
    seconds = pd.Series(early, clock.index)
    steps = seconds.groupby(logs).diff()
    direction = (steps / steps.abs()).groupby(logs).transform("sum")
    hours = [logs[repeated], clock[repeated].dt.date]
    jumps = (seconds[repeated].groupby(hours).diff() * np.sign(direction[repeated])) < -600
    passed, any_jump = jumps.groupby(hours).cummax(), jumps.groupby(hours).transform("any")
    second_time = any_jump & (passed == (direction[repeated] > 0))
    early[repeated] = np.where(second_time, late[repeated], early[repeated])
    return early


def _seconds(times: "pd.Series[pd.Timestamp]") -> Floats:
    stamps = times.dt.tz_convert(None).to_numpy("datetime64[us]")
    return _plausible((stamps - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _plausible(seconds: Floats) -> Floats:
    return np.where((seconds >= 0) & (seconds < LATEST), seconds, np.nan).round(3)
