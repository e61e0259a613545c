"""Reading of route queries: tables of origins and destinations."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from procab._util import (
    AssumptionWarning,
    Floats,
    InputError,
    Ints,
    Ledger,
    PathLike,
    option,
    short_list,
)
from procab.io import (
    NO_COLUMN,
    QUERY_SCHEMA,
    ZONE_QUERY_SCHEMA,
    Table,
    array_of,
    choose_zone,
    has_word,
    load_table,
    named_columns,
    normalise_name,
    read_absolute_times,
    read_amounts,
)
from procab.traces.places import kinds_in, read_ends
from procab.traces.queries import EndKind, Queries, period_key
from procab.traces.query_columns import find_demand, find_departure, find_vehicle
from procab.traces.reading import Reading

POINT_ROLES = (*QUERY_SCHEMA.required, "from_heading")


def read_queries(
    queries: PathLike | pd.DataFrame,
    reading: Reading,
    zone: str,
    ledger: Ledger,
    *,
    timed: bool,
    demand: bool,
    vehicles: Collection[str] = (),
    context: Collection[str] = (),
    periods: Sequence[str] = (),
    has_zones: bool = False,
) -> Queries:
    """Read route queries. A column that the answers do not depend on is not interpreted.

    Args:
        queries: A file or a DataFrame.
        reading: The user's options.
        zone: The time zone of times without an offset, unless `reading` names another.
        ledger: Receives what was assumed.
        timed: Whether to read the times of departure.
        demand: Whether to read the number of `trips`, which is otherwise 1.
        vehicles: The ids that the model knows, by which a column of vehicles is recognised.
        context: The model's context columns, which are given no other role.
        periods: The names of the model's periods of the week.
        has_zones: Whether there is a table of zones for the queries to refer to.
    """
    table = load_table(queries, ZONE_QUERY_SCHEMA if has_zones else QUERY_SCHEMA, reading.columns)
    if not len(table):
        raise InputError(f"{table.name} has no queries.")
    table.issue_warnings(ledger)
    given = named_columns(reading.columns)
    usual_roles = table.roles
    if timed and "time" not in given:
        table = find_departure(table, _free_columns(table, context), ledger)
    if "vehicle" not in given:
        table = find_vehicle(table, _free_columns(table, context), vehicles, ledger)
    if demand and "trips" not in given:
        table = find_demand(table, _free_columns(table, context), vehicles, ledger)
    roles = table.roles

    parsed: dict[str, Any] = {"ids": table.text("id") if "id" in roles else None}
    ends = {
        prefix: read_ends(
            table, reading, _kinds_of_end(table, prefix, given, has_zones, ledger), prefix
        )
        for prefix in ("from_", "to_")
    }
    parsed["heading"] = _read_headings(table, ledger)
    if "from_heading" not in roles | dict(given):
        _warn_of_unused_heading(_free_columns(table, context), ledger)
    parsed["trips"] = (
        np.asarray(read_amounts(table, "trips")) if demand and "trips" in roles else 1.0
    )
    parsed["vehicle"] = table.text("vehicle") if "vehicle" in roles else ""
    time = np.full(len(table), np.nan)
    bad_time = np.zeros(len(table), bool)
    if timed and "time" in roles:
        get_zone = partial(choose_zone, roles["time"], reading.timezone, zone, ledger)
        time = np.asarray(read_absolute_times(table, get_zone, reading.time_format))
        bad_time = np.isnan(time) & table.has_value("time")
        if "time" not in usual_roles and np.isnan(time).all():
            remedy = f"Complete it, or give {option('columns', {'time': NO_COLUMN})} for any time."
            table.refuse_cells("time", bad_time, f"is no date and time of day. {remedy}")
    parsed |= {"time": time, "bad_time": bad_time}
    is_context = normalise_name(roles.get("period", "")) in map(normalise_name, context)
    has_periods = timed and "period" in roles and not is_context
    parsed["period"] = _read_periods(table, periods, time, ledger) if has_periods else -1
    used = {roles[role] for role in ("id", *POINT_ROLES) if role in roles}
    # The user's own cells keep their types.
    own = {}
    if isinstance(queries, pd.DataFrame):
        own = {str(name): cells for name, cells in queries.items()}
    extra_columns = {
        name: array_of(own[name] if name in own else table.rows[name])
        for name in table.column_names
        if name not in used
    }
    return Queries.between(ends["from_"], ends["to_"], extra_columns=extra_columns, **parsed)


def _kinds_of_end(
    table: Table, prefix: str, given: Collection[str], has_zones: bool, ledger: Ledger
) -> list[EndKind]:
    """List the kinds of place that a table has for one end, in their order of precedence.

    That is: columns that the user named, zones, points, links and nodes.
    """
    kinds = kinds_in(table, prefix)
    if EndKind.ZONE in kinds and not has_zones:
        kinds.remove(EndKind.ZONE)
        column = table.roles[f"{prefix}zone"]
        if not kinds or f"{prefix}zone" in given:
            raise InputError(
                f"{table.name} has zones in column {column!r}. Say where they are with "
                f"{option('zones')} or, if they are nodes of the map, give "
                f"{option('columns', {f'{prefix}node': column})}."
            )
        ledger.note(
            "The columns of zones are only labels, and the other columns say where trips begin and "
            f"end. To use the zones, and spread trips over their polygons, give {option('zones')}."
        )
    elif has_zones and not {"from_zone", "to_zone"} & table.roles.keys():
        sentence = f"{table.name} has no column 'from_zone' or 'to_zone', so no zone is used."
        ledger.warn(sentence, AssumptionWarning)

    def precedence(kind: EndKind) -> tuple[bool, bool]:
        role = prefix + ("lat" if kind is EndKind.POINT else kind.label)
        return role not in given, kind is not EndKind.ZONE

    return sorted(kinds, key=precedence)


def _read_periods(table: Table, periods: Sequence[str], time: Floats, ledger: Ledger) -> Ints:
    """Find the period that each row without a time names; -1 if it names none of them."""
    codes, names = pd.factorize(table.text_or_empty("period").where(np.isnan(time), ""))
    index = pd.Index(list(map(period_key, periods))).get_indexer(names.map(period_key))
    if unknown := [repr(name[:60]) for name in names[index < 0] if name]:
        ledger.warn(
            f"The model has no period {short_list(unknown)}, so such rows hold for any time. Its "
            f"periods are: {', '.join(periods)}.",
            AssumptionWarning,
        )
    return index[codes]


def _free_columns(table: Table, context: Collection[str]) -> list[str]:
    """List the columns that have no role, and are not the model's context columns."""
    taken = {normalise_name(name) for name in context}
    others = (name for name in table.column_names if name not in table.roles.values())
    return [name for name in others if normalise_name(name) not in taken]


def _read_headings(table: Table, ledger: Ledger) -> Floats:
    headings = table.numbers("from_heading")
    is_unreadable = table.has_value("from_heading") & np.isnan(headings)
    if is_unreadable.any():
        problem = "is not in degrees from north; such rows may set off in any direction."
        ledger.warn(table.cell_message("from_heading", is_unreadable, problem), AssumptionWarning)
    return headings


def _warn_of_unused_heading(columns: list[str], ledger: Ledger) -> None:
    """Warn of a column such as `bearing`, which may also be that of the whole trip or its end."""
    for name in columns:
        if has_word(name, "heading bearing course azimuth"):
            ledger.warn(
                f"Column {name!r} is not used. If it is the heading at the origin, say so with "
                f"{option('columns', {'from_heading': name})}.",
                AssumptionWarning,
            )
