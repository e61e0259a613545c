"""Answer route queries as plain columns. The API, the command and the server all come here."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from procab._util import (
    ArgumentError,
    AssumptionWarning,
    Ledger,
    check_range,
    option,
    parallel_map,
    resolve_jobs,
)
from procab.api.accounting import warn_of_unanswered
from procab.api.model_base import ModelBase
from procab.api.queries import make_locator, warn_of_default_speeds
from procab.io import Results
from procab.predict.routing import RouteAnswers, answer_queries
from procab.traces import EndKind, Queries, Reading

if TYPE_CHECKING:
    from procab.api.arguments import TableLike

# The queries of a batch share work. Where routes are long, small batches bound the memory.
MIN_QUERIES_PER_BATCH = 250
MAX_QUERIES_PER_BATCH = 1000
MAX_QUERIES_TIMES_STATES = 30_000_000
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
    check_alternatives(alternatives)
    warn_of_default_speeds(model.fitted, ledger)
    model = model._for_roads(legal=legal)
    return answer_queries(
        model._route_predictor, model._cost_cache, model._locator, queries, int(alternatives)
    )


def route_tables(
    model: ModelBase,
    queries: Queries,
    *,
    alternatives: int,
    zones: "TableLike | None",
    legal: bool,
    reading: Reading | None,
    jobs: int | None,
    ledger: Ledger,
) -> Iterator[Results]:
    """Answer any number of queries, a batch at a time, and warn if many have no route."""
    check_alternatives(alternatives)
    warn_of_default_speeds(model.fitted, ledger)
    batches = queries.batches(_batch_size(model.fitted.network.turns.size, int(alternatives)))
    model = model._for_roads(legal=legal)
    locator = (
        model._locator
        if zones is None
        else make_locator(model.fitted, zones, reading, ledger, spread=False)
    )
    answer = partial(
        answer_queries,
        model._route_predictor,
        model._cost_cache,
        locator,
        alternatives=int(alternatives),
    )
    # Starting a thread would take longer than a few queries do.
    threads = min(resolve_jobs(jobs), len(batches))

    def tables() -> Iterator[Results]:
        errors: Counter[str] = Counter()
        for answers in parallel_map(answer, batches, threads):
            errors.update(answers.errors.values())
            ledger.progress("Predicting routes", int(answers.table.index[-1]) + 1, len(queries))
            yield answers.table
        warn_of_unanswered(errors, len(queries), "queries")

    return tables()


def check_alternatives(alternatives: int) -> None:
    check_range("alternatives", alternatives, 0, MAX_ALTERNATIVES)


def check_zones(query: Queries, zones: "TableLike | None", ledger: Ledger) -> None:
    """Refuse a query that names a zone without a table of zones, and warn of the opposite."""
    has_zone = EndKind.ZONE in (*query.origins.kind.tolist(), *query.destinations.kind.tolist())
    if has_zone and zones is None:
        raise ArgumentError(f"An end is a zone. Say where the zones are with {option('zones')}.")
    if zones is not None and not has_zone:
        ledger.warn("Neither end is a zone, so no zone is used.", AssumptionWarning)


def _batch_size(states: int, alternatives: int) -> int:
    affordable = min(MAX_QUERIES_TIMES_STATES // states, MAX_QUERIES_PER_BATCH)
    return max(affordable // (1 + alternatives), MIN_QUERIES_PER_BATCH)
