"""Conversions between Unix seconds, in which procab holds times, and timestamps or local time."""

from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from procab._util import ArgumentError, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

DAY_S = 86_400
HOURS_PER_WEEK = 7 * 24
MAX_UNIX_TIME_S = 7e9  # the year 2191
# Smaller times are relative: seconds since the log began, which give neither the day nor the hour.
MIN_UNIX_TIME_S = 1e8
QUARTER_HOUR_S = 900
# After a longer silence, a label is taken to have been reused for another trip.
MAX_LABELLED_SILENCE_S = 12 * 3600.0


def parse_zone(name: str) -> ZoneInfo:
    """Return the time zone with this IANA name, or raise ArgumentError."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError) as error:
        raise ArgumentError(
            f"{name!r} is not a time zone. Give a name such as Europe/Lisbon or UTC."
        ) from error


def clean_seconds(seconds: Floats) -> Floats:
    """Round times to the millisecond, and give NaN for those that no GPS log can have."""
    return np.where((seconds >= 0) & (seconds < MAX_UNIX_TIME_S), seconds, np.nan).round(3)


def from_hhmmss(numbers: Floats) -> Floats:
    """Convert times of day such as 83015.5 to seconds; NaN if invalid. A leap second is valid."""
    hours, rest = np.divmod(numbers, 10_000)
    minutes, seconds = np.divmod(rest, 100)
    is_valid = (hours >= 0) & (hours < 24) & (minutes < 60) & (seconds < 60 + (minutes == 59))
    return np.where(is_valid, 3600 * hours + 60 * minutes + seconds, np.nan)


def seconds_since_1970(timestamps: Any) -> Floats:
    """Convert Arrow's timestamps, or its durations, to seconds. Null becomes NaN."""
    ticks_per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[timestamps.type.unit]
    return np.asarray(timestamps.cast("int64"), np.float64) / ticks_per_second


def unix_seconds(times: "pd.Series[pd.Timestamp]") -> Floats:
    """Convert timestamps that have a time zone to Unix seconds."""
    import pyarrow as pa

    return clean_seconds(seconds_since_1970(pa.array(times)))


def as_timestamps(seconds: Floats) -> "pd.DatetimeIndex":
    """Convert Unix seconds to timestamps in UTC. NaN becomes NaT."""
    import pandas as pd

    milliseconds = seconds * 1000.0
    milliseconds[np.isinf(milliseconds)] = np.nan
    stamps = milliseconds.round(out=milliseconds).astype("datetime64[ms]")
    return pd.DatetimeIndex(stamps.view(np.int64), dtype="datetime64[ms, UTC]", copy=False)


def local_hours(seconds: Floats, zone: str) -> Ints:
    """Count whole hours of local time since Monday 29 December 1969.

    A missing or relative time gives -1.
    """
    known = seconds >= MIN_UNIX_TIME_S
    if not known.any():
        return np.full(len(seconds), -1)
    zone_info = parse_zone(zone)
    # Clocks change only on the quarter hour, and single look-ups spare live fixes a call to pandas.
    quarters = (seconds[known] // QUARTER_HOUR_S).tolist()
    utc_offsets = {}
    for quarter in set(quarters):
        start = datetime.fromtimestamp(QUARTER_HOUR_S * quarter, zone_info)
        utc_offsets[quarter] = (start.utcoffset() or timedelta()).total_seconds()
    local = seconds[known] + [utc_offsets[quarter] for quarter in quarters]
    hours = np.full(len(seconds), -1)
    hours[known] = local // 3600 + 3 * 24  # Unix time begins on a Thursday.
    return hours


def hours_of_week(seconds: Floats, zone: str) -> Ints:
    """Return the hour of the local week, from 0 on Monday; -1 for a missing or relative time."""
    hours = local_hours(seconds, zone)
    return np.where(hours < 0, -1, hours % HOURS_PER_WEEK)


def local_days(seconds: Floats, zone: str) -> Ints:
    """Return the number of each time's local day; -1 for a missing or relative time."""
    return local_hours(seconds, zone) // 24


def local_date(day: int) -> date:
    """Convert a number of `local_days` to its date."""
    return date(1969, 12, 29) + timedelta(day)


def iso_times(seconds: Floats) -> NDArray[np.object_]:
    """Format times as ISO 8601 in UTC, with milliseconds unless they are 0. NaN becomes None."""
    stamps = as_timestamps(seconds).tz_localize(None).to_numpy()
    text = np.datetime_as_string(stamps, timezone="UTC").tolist()
    return np.array([None if t == "NaT" else t.replace(".000Z", "Z") for t in text], object)


def from_iso_times(times: list[str | None]) -> Floats:
    """Parse ISO 8601 times as Unix seconds. None becomes NaN."""
    import pandas as pd

    return unix_seconds(pd.to_datetime(pd.Series(times, dtype="str"), format="ISO8601", utc=True))
