"""Answer route queries as plain columns. The API, the command and the server all come here."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial

from procab._util import (
    ArgumentError,
    AssumptionWarning,
    Ledger,
    check_range,
    option,
    parallel_map,
    resolve_jobs,
)
from procab.api.accounting import warn_of_unanswered, watch_answers
from procab.api.arguments import TableLike
from procab.api.model_base import ModelBase
from procab.api.points import Point
from procab.api.queries import (
    arriving_queries,
    load_queries,
    make_locator,
    make_query,
    warn_of_default_speeds,
)
from procab.io import ColumnSpec, Results
from procab.predict.routing import RouteAnswers, answer_queries
from procab.traces import EndKind, Queries, Reading

# The queries of a batch share work. Where routes are long, small batches bound the memory.
MIN_QUERIES_PER_BATCH = 250
MAX_QUERIES_PER_BATCH = 5000
MAX_QUERIES_TIMES_STATES = 150_000_000
MAX_ALTERNATIVES = 20


def answer_routes(
    model: ModelBase,
    queries: Queries,
    *,
    alternatives: int = 0,
    legal: bool = False,
    ledger: Ledger,
) -> RouteAnswers:
    """Answer some queries in one batch, on the calling thread. None of their ends is a zone."""
    _check_alternatives(alternatives)
    return _prepare(model, alternatives, None, legal, None, ledger)(queries)


def fastest_route(
    model: ModelBase, query: Queries, answers: RouteAnswers, *, legal: bool
) -> Results | None:
    """Find the fastest route between the ends of one query's best route, if it has one."""
    if answers.errors:
        return None
    return model._for_roads(legal=legal)._fastest_router.answer(query, answers.routes.route(0))


def answer_query(
    model: ModelBase,
    origin: Point | str,
    destination: Point | str,
    *,
    time: str | datetime | None,
    vehicle: str | None,
    context: Mapping[str, str] | None,
    alternatives: int,
    zones: TableLike | None,
    legal: bool,
    reading: Reading | None,
    ledger: Ledger,
) -> Results:
    """Give the rows of `Model.predict_route`."""
    _check_alternatives(alternatives)
    query = make_query(
        model,
        origin,
        destination,
        time=time,
        vehicle=vehicle,
        context=context,
        reading=reading,
        ledger=ledger,
    )
    _check_zones(query, zones, ledger)
    answers = _prepare(model, alternatives, zones, legal, reading, ledger)(query)
    warn_of_unanswered(Counter(answers.errors.values()), 1, "queries")
    return answers.table


def answer_table(
    model: ModelBase,
    table: TableLike,
    *,
    alternatives: int,
    zones: TableLike | None,
    legal: bool,
    columns: ColumnSpec | None = None,
    reading: Reading | None,
    jobs: int | None,
    ledger: Ledger,
    live: bool = False,
) -> Iterator[Results]:
    """Give the batches of `Model.stream_routes`, and then warn if many queries have no route.

    With `live`, the table is standard input, and its lines are answered as they arrive.
    """
    _check_alternatives(alternatives)
    costs = model._cost_cache
    has_zones = zones is not None
    parts: Iterable[Queries]
    if live:
        parts = arriving_queries(costs, columns, reading, ledger, has_zones=has_zones)
    else:
        parts = [load_queries(costs, table, columns, reading, ledger, has_zones=has_zones)]
    states = model.fitted.network.turns.size
    answer = _prepare(model, alternatives, zones, legal, reading, ledger)
    threads = resolve_jobs(jobs)

    def tables() -> Iterator[Results]:
        total = 0
        for queries in parts:
            total += len(queries)
            size = _batch_size(states, int(alternatives), math.ceil(len(queries) / threads))
            batches = queries.batches(size)
            # Starting a thread would take longer than a few queries do.
            for answers in parallel_map(answer, batches, min(threads, len(batches))):
                done = int(answers.table.index[-1]) + 1
                ledger.progress("Predicting routes", done, total)
                yield replace(answers.table, ends_part=done == total)

    return watch_answers(tables(), "queries")


def _prepare(
    model: ModelBase,
    alternatives: int,
    zones: TableLike | None,
    legal: bool,
    reading: Reading | None,
    ledger: Ledger,
) -> Callable[[Queries], RouteAnswers]:
    """Make the function that answers a batch of queries with these options."""
    warn_of_default_speeds(model.fitted, ledger)
    model = model._for_roads(legal=legal)
    locator = model._locator
    if zones is not None:
        locator = make_locator(model.fitted, zones, reading, ledger, spread=False)
    return partial(
        answer_queries,
        model._route_predictor,
        model._cost_cache,
        locator,
        alternatives=int(alternatives),
    )


def _check_alternatives(alternatives: int) -> None:
    check_range("alternatives", alternatives, 0, MAX_ALTERNATIVES)


def _check_zones(query: Queries, zones: TableLike | None, ledger: Ledger) -> None:
    """Refuse a query that names a zone without a table of zones, and warn of the opposite."""
    has_zone = EndKind.ZONE in (*query.origins.kind.tolist(), *query.destinations.kind.tolist())
    if has_zone and zones is None:
        raise ArgumentError(f"An end is a zone. Say where the zones are with {option('zones')}.")
    if zones is not None and not has_zone:
        ledger.warn("Neither end is a zone, so no zone is used.", AssumptionWarning)


def _batch_size(states: int, alternatives: int, queries_per_thread: int) -> int:
    affordable = min(MAX_QUERIES_TIMES_STATES // states, MAX_QUERIES_PER_BATCH)
    return max(min(affordable // (1 + alternatives), queries_per_thread), MIN_QUERIES_PER_BATCH)
