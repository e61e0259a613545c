"""Parsing times that are written as text, but not in strict ISO 8601."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from procab._util import ArgumentError, Bools, Floats, option
from procab.io.cells import Column, matches, mostly_matches, to_text
from procab.io.clock import seconds_since_1970
from procab.io.table import Table

UTC_OFFSET_PATTERN = (
    r":\d\d(?:\.\d+)?(?:\s*[AP]M)?\s*(?:Z|z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)$"
    r"|T\d{4,6}(?:\.\d+)?(?:Z|[+-]\d+)$"
)
YEAR_LAST_PATTERN = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
ISO_DATE_PATTERN = r"\d{4}-\d\d-\d\d"
# These bring other notations closer to ISO 8601.
REWRITES = {
    r"(:\d\d),(\d)": r"\1.\2",  # a decimal comma
    r"([+-]\d\d:?\d\d|Z)(?: ?[(\[].*|Z)$": r"\1",  # the zone's name after its offset
    r" (\d\d:[\d:]+ (?:GMT|UTC)\S*) (\d{4})$": r" \2 \1",  # Java's year after the zone
    r"\s*(?:UTC|GMT|z)$": "Z",
    r"(?:UTC|GMT)([+-])": r"\1",
}
# A column may mix this many notations, besides ISO 8601.
MAX_GUESSED_FORMATS = 4


class DateOrder:
    """What the dates of one file, such as 31/01/2024, have shown of the order of day and month."""

    def __init__(self) -> None:
        self._is_day_first = False
        self._is_month_first = False
        self._has_early_days = False
        self._matters = False

    @property
    def is_open(self) -> bool:
        """Whether some dates wait for a later one to show the order."""
        return self._matters and not (self._is_day_first or self._is_month_first)

    def observe(self, column: Column) -> bool:
        """Take note of a column's dates, and tell whether all so far can be read."""
        if pa.types.is_temporal(column.type):
            return True
        for start in _year_last_dates(to_text(column)):
            first, second = map(int, re.split("[/.-]", start)[:2])
            self._is_day_first |= first > 12
            self._is_month_first |= second > 12
            self._has_early_days |= max(first, second) <= 12
            self._matters |= first != second
        return self._is_day_first != self._is_month_first or not self._matters

    def put_year_first(self, text: "pd.Series[str]", table: Table) -> "pd.Series[str]":
        """Rewrite the dates, which must have been observed, as 2024-01-31."""
        has_year_last = matches(pa.array(text), YEAR_LAST_PATTERN)
        if not has_year_last.any():
            return text
        role = "date" if "date" in table.roles else "time"
        may_be_year_first = mostly_matches(pa.array(text), r"\d\d-\d\d-\d\d\b.*")
        if may_be_year_first or (self._is_day_first == self._is_month_first and self._matters):
            problem = f"does not show the order of its day, month and year. {time_format_remedy()}"
            table.refuse_cells(role, has_year_last, problem)
        if not self._has_early_days:
            _refuse_partly_swapped_dates(text, table, role)
        year_first = r"\3-\2-\1" if self._is_day_first else r"\3-\1-\2"
        # Years of two digits are in this century.
        century = {r"^(\d\d?[/.-]\d\d?[/.-])(\d\d)\b": r"\120\2"}
        return _rewrite(text, century | {YEAR_LAST_PATTERN: year_first, ", ": " "})


def _year_last_dates(text: Column) -> list[str]:
    """List the distinct dates such as 31/01/2024 with which cells begin."""
    # Most logs have ISO 8601 or Unix times, whose first characters show that there is none.
    if all(map(str.isdigit, pc.unique(pc.utf8_slice_codeunits(text, 0, 3)).to_pylist())):
        return []
    starts = pc.unique(pc.utf8_slice_codeunits(text, 0, len("31/01/2024")))
    dates: list[str] = starts.filter(matches(starts, r"^\d\d?[/.-]\d\d?[/.-]\d\d")).to_pylist()
    return dates


def parse_time_text(text: "pd.Series[str]", pattern: str | None) -> tuple[Floats, Bools]:
    """Parse by a `strptime` pattern, or else by ISO 8601 and by guessed patterns.

    Returns:
        The seconds since 1970 or NaN, and whether each time lacks a UTC offset.
    """
    if pattern is None:
        text = _rewrite(text, REWRITES)
    has_offset = matches(pa.array(text), UTC_OFFSET_PATTERN) | ("%z" in (pattern or ""))
    seconds = np.empty(len(text))
    for rows in (has_offset, ~has_offset):
        seconds[rows] = _by_pattern(text[rows], pattern) if pattern else _by_guessing(text[rows])
    return seconds, ~has_offset


def is_mostly_iso(column: Column) -> bool:
    return mostly_matches(column, f"{ISO_DATE_PATTERN}.*")


def time_format_remedy() -> str:
    """Compose the remedy for a time that cannot be parsed."""
    return f"Give its pattern, as in {option('time_format', '%d/%m/%Y %H:%M:%S')}."


def _rewrite(text: "pd.Series[str]", replacements: dict[str, str]) -> "pd.Series[str]":
    """Apply regular expressions in turn, by Arrow, where pandas might take each cell to Python."""
    cells = pa.array(text)
    for pattern, replacement in replacements.items():
        if matches(cells, pattern).any():
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return pd.Series(cells, text.index, "str")


def _by_pattern(text: "pd.Series[str]", pattern: str) -> Floats:
    try:
        times = pd.to_datetime(text, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise ArgumentError(
            f"{option('time_format', pattern)} is not a valid pattern: {error}"
        ) from error
    return seconds_since_1970(pa.array(times))


def _by_guessing(text: "pd.Series[str]") -> Floats:
    seconds = _by_pattern(text, "ISO8601")
    # Month names and 12-hour clocks: the first value in each notation gives its pattern.
    for _ in range(MAX_GUESSED_FORMATS):
        is_unparsed = np.isnan(seconds) & text.str.contains(r"\d:\d\d").to_numpy()
        if not is_unparsed.any():
            break
        # pandas can guess a 12-hour clock only from a time in the morning.
        morning = re.sub(r"\d\d?(:[\d:.]+\s*)[AaPp][Mm]", r"09\1AM", text[is_unparsed].iloc[0])
        with warnings.catch_warnings(action="ignore"):
            pattern = guess_datetime_format(morning)
        # Any other guess might confuse the day and the month.
        if pattern is None or not ("%b" in pattern.lower() or pattern.startswith("%Y")):
            break
        seconds[is_unparsed] = _by_pattern(text[is_unparsed], pattern)
    return seconds


def _refuse_partly_swapped_dates(text: "pd.Series[str]", table: Table, role: str) -> None:
    """Refuse a column in which a spreadsheet seems to have swapped the day and the month.

    One that expects the other order converts the dates up to the 12th, and leaves the rest as text.
    """
    converted = text.str.match(ISO_DATE_PATTERN)
    month = text[converted].str[5:7]
    day = text[converted].str[8:10]
    if (day <= "12").all() and (day != month).any():
        problem = (
            "is written differently from the dates after the 12th, as when a spreadsheet has "
            "swapped day and month. Use the file as it was exported."
        )
        table.refuse_cells(role, converted, problem)
