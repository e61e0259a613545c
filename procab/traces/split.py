"""The split of trips by time into earlier ones to learn from, and later ones to test on."""

import contextlib
import datetime
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from procab._util import ArgumentError, Bools, Floats, InputError
from procab.io import MIN_UNIX_TIME_S, iso_times, parse_zone

Holdout = float | str | datetime.date


class Split(NamedTuple):
    """Which trips are held out.

    Attributes:
        share: The share of the trips, the latest first; None to go by `since`.
        since: The Unix time from which trips are held out.
    """

    share: float | None = None
    since: float = np.nan


def parse_holdout(given: Holdout, zone: str) -> Split:
    """Parse a share such as 0.2 or 20%, or an ISO 8601 date or time, by default local to `zone`."""
    text = str(given).strip()
    with contextlib.suppress(ValueError):
        if re.match(r"\d{4}-\d\d?-\d", text):
            timestamp = pd.Timestamp(text)
            if timestamp.tz is None:
                timestamp = timestamp.tz_localize(
                    parse_zone(zone), ambiguous=True, nonexistent="shift_forward"
                )
            return Split(since=timestamp.timestamp())
        share = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
        if 0 < share < 1:
            return Split(share)
    raise ArgumentError(
        f"Cannot hold out {text!r}. Give a share such as 0.2, or a date such as 2024-05-06."
    )


def held_out_trips(start: Floats, split: Split) -> Bools:
    """Flag the trips that are held out, by their starts. Both sides of the split must have some."""
    if not (start >= MIN_UNIX_TIME_S).all():
        raise InputError("Some trips have no date, so they cannot be split by time.")
    since = split.since
    if split.share is not None:
        since = np.sort(start)[-max(round(split.share * len(start)), 1)]
    is_later = start >= since
    if is_later.all() or not is_later.any():
        first, last = iso_times(np.array([start.min(), start.max()]))
        raise ArgumentError(
            f"That split leaves no trip to {'learn from' if is_later.any() else 'test on'}: "
            f"the trips begin from {first} to {last}."
        )
    return is_later
