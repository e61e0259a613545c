"""Finding the departure, the demand and the vehicle of queries, under names that are not usual.

A column is a candidate for a role if it holds the right kind of value. Its name then tells whether
it has that role, has another meaning, or leaves the question to the user.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from procab._util import AssumptionWarning, InputError, Ledger, option
from procab.io import (
    MISSING_VALUES,
    NO_COLUMN,
    QUERY_SCHEMA,
    TIME_NAMES,
    Table,
    as_text,
    has_word,
    is_vehicle_name,
    may_be_serial_days,
    name_words,
    normalise_name,
    seconds_per_unit,
    unix_ticks_per_second,
)

# Words in a column's name, separated by spaces.
LABEL_WORDS = (
    "zone taz node link way code zip postcode tract district area station index type phone mobile"
)
ID_WORDS = "id no nr ref"
END_WORDS = "o d from to orig origin dest destination"
MEASURE_WORDS = (
    "distance dist length km m metres meters miles duration minutes min seconds sec speed"
    " cost fare price toll tip lat latitude lon lng longitude heading bearing"
)
DEMAND_WORDS = "trips journeys rides vehicles veh vehs cars trucks pcu demand flow flows volume"
COUNT_WORDS = "total sum count counts n"
TOTAL_WORDS = f"{COUNT_WORDS} num number of vehicle trip od daily"
DEPARTURE_WORDS = (
    "depart departs departed departing departure dep leave leaves leaving"
    " start starts started begin pickup"
)
CLOCK_WORDS = f"{TIME_NAMES} date when at hour local query trip"
RECORD_WORDS = "created updated modified exported imported"
# Alone, each of these names neither a count nor a time. In "peak_hour" or "age_65" it may.
OTHER_NAMES = (
    "year month day weekday dow hour period trip row unnamed0 seq sequence serial rank priority"
    " route line order invoice customer account age income rating elevation temperature"
)
# A column of one of these names has ids in a log, but in a demand table it may have counts.
MODE_NAMES = ("car", "truck", "taxi", "cab")

# A range such as "5-9", or a bound such as "<5", is a count too, though none that can be used.
ROUGH_COUNT_PATTERN = r"[<>~+-]?\s?\.?\d.*"
COUNT_PATTERN = r"\+?\.?\d[\d.,'\s\xa0\x{202f}\x{2019}]*(?:[eE][+-]?\d+)?"
DAY_PATTERN = r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{2,4}"
CLOCK_PATTERN = (
    r"(?:(?:[A-Za-z]+[,.]? ){0,2}\d.*[ T])?\d\d?:\d\d.{0,25}|(?:19|20)\d{6}T?\d{6}(?:Z|[+-]\d+)?"
)
# A shorter number may equal a vehicle's id by chance.
SHORT_NUMBER_PATTERN = r"\d{1,4}"
SAMPLE_ROWS = 1000


def find_departure(table: Table, free: Sequence[str], ledger: Ledger) -> Table:
    """Give the role `time` to the column of departures among the `free` ones, if there is one.

    Raises:
        InputError: If a column holds times, and it is not clear which is the departure.
    """
    if "time" in table.roles:
        rivals = [name for name in free if _is_rival_departure(table, name)]
        is_clear = has_word(table.roles["time"], DEPARTURE_WORDS)
        _check_rivals(table, "time", rivals, ledger, is_clear=is_clear)
        return _find_date(table, free)
    # Without a column of times, `date` may hold the whole of the time.
    names = [*free, *filter(None, [table.roles.get("date")])]
    candidates = [name for name in names if _may_be_departure(table, name)]
    named = [name for name in candidates if has_word(name, DEPARTURE_WORDS)]
    named = named or [name for name in candidates if _has_only_words(name, CLOCK_WORDS)]
    if list(map(normalise_name, named)) == ["departure"]:
        # This is a usual name too, but only where it holds times and not places.
        return _find_date(replace(table, roles=table.roles | {"time": named[0]}), free)
    if len(named) == 1:
        return _find_date(_take(table, "time", named[0], "the time of departure", ledger), free)
    if candidates:
        raise _ambiguous(table, "time", named or candidates, "the time of departure", "any time")
    for name in names:
        _report_unused_time(table, name, ledger)
    return table


def find_demand(
    table: Table, free: Sequence[str], vehicles: Collection[str], ledger: Ledger
) -> Table:
    """Give the role `trips` to the column of demand among the `free` ones, if there is one.

    Raises:
        InputError: If a column may hold counts, and it is not clear which is the demand.
    """
    candidates = [name for name in free if _may_be_demand(table, name)]
    named = [name for name in candidates if _is_demand_name(name)]
    if "trips" in table.roles:
        _check_rivals(table, "trips", named, ledger, is_clear=True)
        return table
    if len(named) == 1:
        return _take(table, "trips", named[0], "the number of trips", ledger)
    mode = table.roles.get("vehicle", "")
    is_mode = normalise_name(mode) in MODE_NAMES and not table.text("vehicle").isin(vehicles).any()
    if is_mode and _may_be_demand(table, mode):
        candidates.insert(0, mode)
    if candidates:
        raise _ambiguous(table, "trips", named or candidates, "the number of trips", "one a row")
    ledger.note(
        "No column gives the number of trips, so each row counts as one; "
        f"see {option('columns', {'trips': 'NAME'})}."
    )
    return table


def find_vehicle(
    table: Table, free: Sequence[str], vehicles: Collection[str], ledger: Ledger
) -> Table:
    """Give the role `vehicle` to the one of the `free` columns that holds the model's `vehicles`.

    Raises:
        InputError: If several do.
    """
    if "vehicle" in table.roles or not vehicles:
        return table
    candidates = []
    for name in free:
        cells = _sample(table.rows[name])
        known = cells[cells.isin(vehicles)]
        if is_vehicle_name(name) and not _is_demand_name(name):
            is_candidate = len(known) > 0
        else:
            is_candidate = 2 * len(known) > len(cells) and not _holds(known, SHORT_NUMBER_PATTERN)
        if is_candidate:
            candidates.append(name)
    if len(candidates) > 1:
        raise _ambiguous(table, "vehicle", candidates, "the vehicle", "any vehicle")
    return _take(table, "vehicle", candidates[0], "the vehicle", ledger) if candidates else table


def _take(table: Table, role: str, column: str, meaning: str, ledger: Ledger) -> Table:
    """Give a column a role in place of any that it has, and say so."""
    ledger.warn(
        f"Column {column!r} is taken for {meaning}. If it is not, name the right one with "
        f"{option('columns', {role: 'NAME'})}, "
        f"or none with {option('columns', {role: NO_COLUMN})}.",
        AssumptionWarning,
    )
    roles = {other: name for other, name in table.roles.items() if name != column}
    return replace(table, roles=roles | {role: column})


def _ambiguous(
    table: Table, role: str, columns: list[str], meaning: str, default: str
) -> InputError:
    return InputError(
        f"{table.name} does not show whether {' or '.join(map(repr, columns))[:200]} is {meaning}. "
        f"Name the column, as in {option('columns', {role: columns[0]})}, "
        f"or give {option('columns', {role: NO_COLUMN})} for {default}."
    )


def _check_rivals(
    table: Table, role: str, rivals: list[str], ledger: Ledger, *, is_clear: bool
) -> None:
    """Refuse, or warn of, other columns whose names suit a role that is already taken.

    The column that has the role keeps it if it has the role's own name, or if its name `is_clear`
    and its rival's is not a usual one.
    """
    taken = table.roles[role]
    for name in rivals:
        if as_text(table.rows[name]).equals(table.text(role)):
            continue
        remedy = f"Name the one that you mean, as in {option('columns', {role: name})}."
        if normalise_name(taken) != role and (_is_usual(name, role) or not is_clear):
            raise InputError(f"{table.name} has both {taken!r} and {name!r}. {remedy}")
        ledger.warn(f"Column {taken!r} is used, and {name!r} is not. {remedy}", AssumptionWarning)


def _is_usual(name: str, role: str) -> bool:
    return normalise_name(name) in QUERY_SCHEMA.names[role].split()


def _is_rival_departure(table: Table, name: str) -> bool:
    is_named = _is_usual(name, "time") or has_word(name, DEPARTURE_WORDS)
    return is_named and _may_be_departure(table, name)


def _may_be_departure(table: Table, name: str) -> bool:
    """Tell whether a column holds times, and nothing shows them to be of another kind."""
    column = table.rows[name]
    if has_word(name, RECORD_WORDS) or not _holds_times(column):
        return False
    # A long id looks like a Unix time, and a duration like a time of day.
    is_other = _is_id(name) or has_word(name, f"{LABEL_WORDS} {MEASURE_WORDS} travel number hours")
    is_other = is_other or (_is_other_name(name) and _holds(column, COUNT_PATTERN))
    return not is_other or _holds(column, f"(?:{DAY_PATTERN}).+")


def _report_unused_time(table: Table, name: str, ledger: Ledger) -> None:
    """Say that a column is not read, if its name or its cells suggest a departure."""
    column = table.rows[name]
    names_time = has_word(name, "time date hour at") or seconds_per_unit(name)
    names_departure = has_word(name, DEPARTURE_WORDS) or _has_only_words(name, CLOCK_WORDS)
    # Simulators write `depart` in seconds after midnight.
    is_bare = _has_only_words(name, "depart departure") and _holds(
        column, r"\d+(?:\.\d+)?|.*\d ?[ap]m"
    )
    if is_bare or (names_time and names_departure and _holds(column, ".+")):
        ledger.warn(
            f"Column {name!r} gives no date with a time of day, so the answers hold for any "
            "time. Give a column time, as in 2024-05-06 08:30.",
            AssumptionWarning,
        )
    elif has_word(name, RECORD_WORDS) and _holds_times(column):
        ledger.note(
            f"Column {name!r} is not taken for the departure, so the answers hold for any time; "
            f"see {option('columns', {'time': name})}."
        )


def _find_date(table: Table, free: Sequence[str]) -> Table:
    """Give the role `date` to a column such as `depart_date`, beside one of times of day."""
    dates = [
        name
        for name in free
        if _has_only_words(name, f"{DEPARTURE_WORDS} {CLOCK_WORDS} day travel")
        and _holds(table.rows[name], f"(?:{DAY_PATTERN})(?: 00:00:00)?")
    ]
    if "date" in table.roles or len(dates) != 1 or dates[0] == table.roles["time"]:
        return table
    return replace(table, roles=table.roles | {"date": dates[0]})


def _is_id(name: str) -> bool:
    """Tell whether a name ends as `order_no` and `OBJECTID` do, and not as `trips_paid` does."""
    words = name_words(name)
    if len(words) > 1 and words[-1] in ID_WORDS.split():
        return True
    return normalise_name(name).endswith("id") and not _is_demand_name(name)


def _is_other_name(name: str) -> bool:
    return normalise_name(name) in OTHER_NAMES.split()


def _has_only_words(name: str, words: str) -> bool:
    found = name_words(name)
    return bool(found) and set(found) <= set(words.split())


def _is_demand_name(name: str) -> bool:
    """Tell whether a name says that its column counts trips, as `vehicles` or `total` does."""
    if has_word(name, f"{LABEL_WORDS} {MEASURE_WORDS}"):
        return False
    is_total = _has_only_words(name, TOTAL_WORDS) and has_word(name, COUNT_WORDS)
    return is_total or _is_usual(name, "trips") or has_word(name, DEMAND_WORDS)


def _may_be_demand(table: Table, name: str) -> bool:
    """Tell whether a column holds counts, and nothing shows them to be labels or measurements."""
    column = table.rows[name]
    if _is_id(name) or _holds(column, f"{DAY_PATTERN}|{CLOCK_PATTERN}|\\d{{10,}}"):
        return False
    if _is_demand_name(name):
        return _holds(column, ROUGH_COUNT_PATTERN)
    is_label = has_word(name, f"{LABEL_WORDS} {END_WORDS}") and not has_word(name, COUNT_WORDS)
    is_measure = has_word(name, f"{MEASURE_WORDS} time")
    is_other = is_label or is_measure or _is_other_name(name)
    if (is_other and not has_word(name, DEMAND_WORDS)) or not _holds(column, COUNT_PATTERN):
        return False
    cells = as_text(column)
    return not ((cells == "1").all() or _numbers_rows(cells) or _labels_places(table, cells))


def _numbers_rows(cells: "pd.Series[str]") -> bool:
    """Tell whether the cells count up from 0 or 1. Two or three demands may do so by chance."""
    numberings = (np.arange(first, first + len(cells)).astype(str) for first in (0, 1))
    return len(cells) > 3 and any((cells == numbering).all() for numbering in numberings)


def _labels_places(table: Table, cells: "pd.Series[str]") -> bool:
    """Tell whether each origin, or each destination, recurs with a number of its own: a zone's."""
    for end in ("from", "to"):
        place = table.text(f"{end}_lat") + " " + table.text(f"{end}_lon")
        pairs = (place + " " + cells).nunique()
        if 1 < pairs <= len(cells) / 2 and pairs == place.nunique() == cells.nunique():
            return True
    return False


def _holds_times(column: "pd.Series[Any]") -> bool:
    """Tell whether a column mostly holds times of day, Unix times or a spreadsheet's times."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return bool((column.dropna() != column.dropna().dt.normalize()).any())
    if not _holds(column, r"\d{5}\.\d{4,}|\d{9,}(?:\.\d+)?"):
        return _holds(column, CLOCK_PATTERN)
    median = pd.to_numeric(_sample(column), errors="coerce").median()
    is_number = np.isfinite(unix_ticks_per_second(np.array(median))) or may_be_serial_days(median)
    return bool(is_number) or _holds(column, CLOCK_PATTERN)


def _holds(column: "pd.Series[str]", pattern: str) -> bool:
    """Tell whether at least half of the filled cells match, and any does."""
    matches = _sample(column).str.fullmatch(pattern)
    return bool(matches.any() and matches.mean() >= 0.5)


def _sample(column: "pd.Series[str]") -> "pd.Series[str]":
    """Return the first filled cells as text."""
    cells = as_text(column)
    return cells[~cells.str.lower().isin(MISSING_VALUES)].head(SAMPLE_ROWS)
