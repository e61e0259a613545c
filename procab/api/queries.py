"""Read the queries, the zones and the context that users pass to a model."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from procab._util import ArgumentError, AssumptionWarning, Ledger, option
from procab.api.arguments import TableLike
from procab.api.points import Point, as_end, as_lat_lon, as_queries, parse_end
from procab.context import TripContext
from procab.io import MISSING_VALUES, ColumnSpec, cell_texts, normalise_name, one_cell, parse_time
from procab.model import CostCache, FittedModel
from procab.predict import ContextCheck
from procab.predict.routing import QueryLocator, connect_places
from procab.traces import Ends, Queries, Reading, period_key

if TYPE_CHECKING:
    from procab.api.model_base import ModelBase
    from procab.predict.forecast import KnownDestination
    from procab.traces import Places, QueryReader


def load_queries(
    cost_cache: CostCache,
    queries: TableLike,
    columns: ColumnSpec | None,
    reading: Reading | None,
    ledger: Ledger,
    *,
    has_zones: bool = False,
    demand: bool = False,
) -> Queries:
    """Read queries as a model needs them, and warn of context that it does not know."""
    reader = _query_reader(cost_cache, columns, reading, ledger, has_zones=has_zones, demand=demand)
    table = reader.read(as_queries(queries, reader.reading.columns))
    ContextCheck(cost_cache, ledger).check([TripContext.from_queries(table)])
    return table


def arriving_queries(
    cost_cache: CostCache,
    columns: ColumnSpec | None,
    reading: Reading | None,
    ledger: Ledger,
    *,
    has_zones: bool,
) -> Iterator[Queries]:
    """Read queries like `load_queries`, but from standard input and as they arrive."""
    from procab.traces import read_arriving_queries

    reader = _query_reader(cost_cache, columns, reading, ledger, has_zones=has_zones, demand=False)
    context_check = ContextCheck(cost_cache, ledger)
    for queries in read_arriving_queries(reader):
        if not queries.problem:
            context_check.check([TripContext.from_queries(queries)])
        yield queries


def _query_reader(
    cost_cache: CostCache,
    columns: ColumnSpec | None,
    reading: Reading | None,
    ledger: Ledger,
    *,
    has_zones: bool,
    demand: bool,
) -> "QueryReader":
    from procab.traces import QueryReader

    model = cost_cache.model
    reading = reading or Reading()
    return QueryReader(
        replace(reading, columns=columns or reading.columns),
        model.timezone,
        ledger,
        timed=cost_cache.depends_on_time,
        demand=demand,
        vehicles=model.training.vehicles,
        context=model.effects.columns,
        periods=model.periods.names,
        has_zones=has_zones,
    )


def read_zones(zones: TableLike, reading: Reading | None, ledger: Ledger) -> "Places":
    """Read the zones beside another input, whose columns and axes do not describe them."""
    from procab.traces import read_places

    return read_places(zones, Reading(crs=reading.crs if reading else None), ledger)


def make_locator(
    model: FittedModel,
    zones: TableLike | None,
    reading: Reading | None,
    ledger: Ledger,
    *,
    spread: bool,
) -> QueryLocator:
    """Prepare to find the ends of queries. With `spread`, a polygon has several connectors."""
    if zones is None:
        return QueryLocator(model.network)
    connectors = connect_places(model, read_zones(zones, reading, ledger), spread=spread)
    return QueryLocator(model.network, connectors)


def locate_destination(
    model: FittedModel,
    to: Point | str | None,
    zones: TableLike | None,
    reading: Reading | None,
    ledger: Ledger | None,
) -> "KnownDestination | None":
    """Find the point, link, node or zone at which trips under way end, if one is given."""
    from procab.predict.forecast import KnownDestination

    if not isinstance(to, str):
        return None if to is None else KnownDestination(*as_lat_lon(to, "to"))
    kind, name = parse_end(to, "to")
    locator = make_locator(model, zones, reading, ledger or Ledger(), spread=False)
    xy, fixed, errors = locator.locate_destinations(Ends.named(kind, name))
    if errors:
        remedy = (
            f" Give them with {option('zones')}." if kind.label == "zone" and zones is None else ""
        )
        raise ArgumentError(f"No trip can be forecast: {errors[0]}.{remedy}")
    ((lon, lat),) = model.network.shapes.unproject(xy)
    return KnownDestination(lat, lon, fixed.segment if len(fixed.segment) else None)


def warn_of_default_speeds(model: FittedModel, ledger: Ledger) -> None:
    """Warn if durations rest on neither the trips' times nor the links' own speeds."""
    network = model.network
    if "speed" in network.links.defaulted and network.has_lengths and not model.is_timed:
        ledger.warn(
            "Durations are at default speeds, since the trips have no times and most links have "
            "no speed. For true ones, give the links a column 'speed', and fit again.",
            AssumptionWarning,
        )


def make_query(
    model: "ModelBase",
    origin: Point | str,
    destination: Point | str,
    *,
    time: str | datetime | None = None,
    period: str | None = None,
    vehicle: str | None = None,
    context: Mapping[str, str] | None = None,
    heading: float | None = None,
    reading: Reading | None = None,
    ledger: Ledger,
) -> Queries:
    """Make a batch of one query from arguments, and warn of context that the model does not know.

    The arguments are those of `Model.predict_route` and `Model.matrix`. `heading` is that at the
    origin, in degrees from north. No text is ever taken for a path.
    """
    fitted = model.fitted
    reading = reading or Reading()
    origins = as_end(origin, "origin", "from_", reading)
    destinations = as_end(destination, "destination", "to_", reading)
    _check_context(fitted, context or {})
    if period is not None and time is not None:
        raise ArgumentError(f"Give a time or {option('period')}, but not both.")
    is_timed = model._cost_cache.depends_on_time
    period_index = -1 if period is None else _find_period(fitted, period)

    # As in a table, all but the points are copied to the answers.
    ends = {"from": origin, "to": destination}
    names = [(end, *parse_end(text, end)) for end, text in ends.items() if isinstance(text, str)]
    given: dict[str, object] = {f"{end}_{kind.label}": name for end, kind, name in names}
    given |= {"time": time, "period": period, "vehicle": vehicle, **(context or {})}
    cells = {name: one_cell(value) for name, value in given.items() if value is not None}
    seconds = math.nan
    is_bad = False
    if is_timed and time is not None:
        seconds = parse_time(time, reading.timezone or fitted.timezone, reading.time_format)
        is_bad = math.isnan(seconds) and cell_texts(cells["time"])[0].lower() not in MISSING_VALUES
    query = Queries.between(
        origins,
        destinations,
        heading=math.nan if heading is None else heading,
        time=seconds,
        bad_time=is_bad,
        period=period_index if is_timed else -1,
        vehicle="" if vehicle is None else cell_texts(cells["vehicle"])[0],
        extra_columns=cells,
    )
    ContextCheck(model._cost_cache, ledger).check([TripContext.from_queries(query)])
    return query


def _check_context(model: FittedModel, names: Iterable[str]) -> None:
    known = model.effects.columns
    for name in names:
        if normalise_name(name) not in map(normalise_name, known):
            remedy = (
                f"It has: {', '.join(known)}." if known else f"Fit it with {option('context')}."
            )
            raise ArgumentError(f"The model has no context {name!r}. {remedy}")


def _find_period(model: FittedModel, name: str) -> int:
    keys = list(map(period_key, model.periods.names))
    if period_key(name) not in keys:
        raise ArgumentError(
            f"The model has no period {name!r}. It has: {', '.join(model.periods.names)}."
        )
    return keys.index(period_key(name))
