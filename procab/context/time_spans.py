"""Read the time span in which each incident of a table is in force."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from procab._util import Floats, InputError, Ledger, option
from procab.io import (
    DATE_PATTERN,
    TIME_PATTERN,
    Table,
    choose_zone,
    find_time_column,
    normalise_name,
    read_absolute_times,
    time_format_remedy,
)
from procab.traces import Reading

# A date in the year 2200 or later, which is how feeds write "until further notice".
FAR_FUTURE_PATTERN = r"\b(?:2[2-9]|[3-9]\d)\d\d[/.-]\d|\d[/.-](?:2[2-9]|[3-9]\d)\d\d\b"


def read_time_spans(
    table: Table, reading: Reading, zone: str, ledger: Ledger
) -> tuple[Floats, Floats]:
    """Read each row's start and exclusive end, in Unix seconds.

    An empty start or end is infinite. A date without a time stands for its whole day.
    """
    roles = table.roles
    if "date" in roles and "start" not in roles and "end" not in roles:
        table = replace(table, roles=roles | dict.fromkeys(("start", "end"), roles["date"]))
    _refuse_unrecognised_time_columns(table)
    starts = table.text_or_empty("start")
    ends = table.text_or_empty("end")
    ends = ends.mask(ends.str.contains(FAR_FUTURE_PATTERN), "")

    # Starts and ends are parsed as one column, so that either can show which number is the day.
    cells = pd.concat([starts, ends], ignore_index=True)
    is_date_only = cells.str.fullmatch(DATE_PATTERN).to_numpy()
    # When the clocks change a day is not 24 hours long, so an end is read as its last second.
    time_of_day = pd.Series(np.repeat([" 00:00:00", " 23:59:59"], len(starts)), dtype="str")
    columns = {"time": cells.mask(is_date_only, cells + time_of_day)}
    if "date" in roles:
        columns["date"] = pd.concat([table.text("date")] * 2, ignore_index=True)
    time_format = reading.time_format
    if time_format and "%H" not in time_format and "%I" not in time_format:
        time_format += " %H:%M:%S"
    stacked = Table.from_frame(pd.DataFrame(columns), table.name)
    stacked = replace(stacked, roles={role: role for role in columns}, day_zero=table.day_zero)
    names = " ".join(table.roles.get(role, "") for role in ("start", "end"))
    get_zone = partial(choose_zone, names, reading.timezone, zone, ledger)
    try:
        times = read_absolute_times(stacked, get_zone, time_format)
    except InputError as error:
        raise InputError(
            f"{table.name} has times that cannot be read, or that do not show the order of day "
            "and month. Write them like 2024-05-06 08:30, or give their pattern with "
            f"{option('time_format')}."
        ) from error

    is_unreadable = np.isnan(times) & (cells != "").to_numpy()
    for role, where in zip(("start", "end"), np.split(is_unreadable, 2), strict=True):
        table.refuse_cells(role, where, f"is not a time. {time_format_remedy()}")
    start, end = np.split(times, 2)
    _, end_is_date_only = np.split(is_date_only, 2)
    end += end_is_date_only  # from the day's last second to midnight
    table.refuse_cells("end", end <= start, "is not after the start.")
    return np.nan_to_num(start, nan=-np.inf), np.nan_to_num(end, nan=np.inf)


def _refuse_unrecognised_time_columns(table: Table) -> None:
    """Raise InputError if `start` or `end` is missing, and another column seems to hold times.

    Without their times the incidents would count as permanent, and all be in force at once.
    """
    if "start" in table.roles and "end" in table.roles:
        return
    durations = (
        str(name) for name in table.other_columns if "duration" in normalise_name(str(name))
    )
    name = find_time_column(table, f"{TIME_PATTERN}|^{DATE_PATTERN}") or next(durations, None)
    if name:
        raise InputError(
            f"{table.name} has times in {name!r}. Give the span in two columns, start and end."
        )
