"""Reading of route queries: tables of origins and destinations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from procab._util import (
    AssumptionWarning,
    Bools,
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
    DateOrder,
    Schema,
    Source,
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


@dataclass(eq=False)
class QueryReader:
    """Reads one table of route queries, whole or in parts.

    A column that the answers do not depend on is not interpreted.

    Attributes:
        reading: The user's options.
        zone: The time zone of times without an offset, unless `reading` names another.
        ledger: Receives what was assumed.
        timed: Whether to read the times of departure.
        demand: Whether to read the number of `trips`, which is otherwise 1.
        vehicles: The ids that the model knows, by which a column of vehicles is recognised.
        context: The model's context columns, which are given no other role.
        periods: The names of the model's periods of the week.
        has_zones: Whether there is a table of zones for the queries to refer to.
        date_order: What the parts so far have shown of the order of day and month.
    """

    reading: Reading
    zone: str
    ledger: Ledger
    _: KW_ONLY
    timed: bool
    demand: bool
    vehicles: Collection[str] = ()
    context: Collection[str] = ()
    periods: Sequence[str] = ()
    has_zones: bool = False
    date_order: DateOrder = field(default_factory=DateOrder, init=False)
    # The roles that the cells of earlier parts have shown, and not the names of the columns.
    _found_roles: dict[str, str] = field(default_factory=dict, init=False)

    @property
    def schema(self) -> Schema:
        return ZONE_QUERY_SCHEMA if self.has_zones else QUERY_SCHEMA

    def read(self, queries: PathLike | Source | pd.DataFrame) -> Queries:
        """Read a whole file or DataFrame."""
        table = load_table(queries, self.schema, self.reading.columns)
        if not len(table):
            raise InputError(f"{table.name} has no queries.")
        parsed = self.parse(table)
        if not isinstance(queries, pd.DataFrame):
            return parsed
        # The user's own cells keep their types.
        copied = parsed.extra_columns
        own = {str(name): array_of(cells) for name, cells in queries.items() if str(name) in copied}
        return replace(parsed, extra_columns={**copied, **own})

    def parse(self, table: Table, rows_before: int = 0) -> Queries:
        """Interpret some rows, whose columns have the roles that their names give them."""
        ledger = self.ledger
        table.issue_warnings(ledger)
        given = named_columns(self.reading.columns)
        usual_roles = table.roles
        table = self._find_roles(table, given)
        roles = table.roles
        origins, destinations = (
            read_ends(
                table,
                self.reading,
                _kinds_of_end(table, prefix, given, self.has_zones, ledger),
                prefix,
            )
            for prefix in ("from_", "to_")
        )
        heading = _read_headings(table, ledger)
        if "from_heading" not in roles | dict(given):
            _warn_of_unused_heading(_free_columns(table, self.context), ledger)
        trips = (
            np.asarray(read_amounts(table, "trips")) if self.demand and "trips" in roles else 1.0
        )
        time, bad_time = self._read_times(table, is_usual="time" in usual_roles | self._found_roles)
        is_context = normalise_name(roles.get("period", "")) in map(normalise_name, self.context)
        has_periods = self.timed and "period" in roles and not is_context
        self._found_roles |= dict(roles.items() - usual_roles.items())
        return Queries.between(
            origins,
            destinations,
            ids=table.text("id") if "id" in roles else None,
            heading=heading,
            time=time,
            bad_time=bad_time,
            period=_read_periods(table, self.periods, time, ledger) if has_periods else -1,
            vehicle=table.text("vehicle") if "vehicle" in roles else "",
            trips=trips,
            extra_columns={
                name: array_of(table.rows[name])
                for name in copied_columns(table.column_names, roles)
            },
            rows_before=rows_before,
        )

    def _find_roles(self, table: Table, given: Collection[str]) -> Table:
        """Seek the departure, the vehicle and the demand among columns of unusual names."""
        found = {
            role: name for role, name in self._found_roles.items() if name in table.column_names
        }
        kept = {role: name for role, name in table.roles.items() if name not in found.values()}
        table = replace(table, roles=kept | found)
        if self.timed and "time" not in given:
            table = find_departure(table, _free_columns(table, self.context), self.ledger)
        if "vehicle" not in given:
            table = find_vehicle(
                table, _free_columns(table, self.context), self.vehicles, self.ledger
            )
        if self.demand and "trips" not in given:
            table = find_demand(
                table, _free_columns(table, self.context), self.vehicles, self.ledger
            )
        return table

    def _read_times(self, table: Table, *, is_usual: bool) -> tuple[Floats, Bools]:
        """Read the departures, and flag those that are there but unreadable."""
        if not (self.timed and "time" in table.roles):
            return np.full(len(table), np.nan), np.zeros(len(table), bool)
        get_zone = partial(
            choose_zone, table.roles["time"], self.reading.timezone, self.zone, self.ledger
        )
        time = read_absolute_times(table, get_zone, self.reading.time_format, self.date_order)
        bad_time = np.isnan(time) & table.has_value("time")
        if not is_usual and np.isnan(time).all():
            remedy = f"Complete it, or give {option('columns', {'time': NO_COLUMN})} for any time."
            table.refuse_cells("time", bad_time, f"is no date and time of day. {remedy}")
        return time, bad_time


def copied_columns(names: Sequence[str], roles: Mapping[str, str]) -> list[str]:
    """List the columns that are passed through to the answers."""
    used = {roles.get(role) for role in ("id", *POINT_ROLES)}
    return [name for name in names if name not in used]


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
