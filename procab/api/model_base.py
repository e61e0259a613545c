"""The state that all of `Model`'s methods share: its costs, its matcher, and reading trips."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Self

from procab._util import Ledger, parallel_map, thread_limit
from procab.api.accounting import Account, watch_answers
from procab.api.arguments import Traces, as_tables
from procab.context import Incidents, TripContext
from procab.io import gpd
from procab.model import CostCache, FittedModel
from procab.predict import ContextCheck
from procab.predict.routing import QueryLocator, RoutePredictor
from procab.traces import Reading

# A route query needs none of these packages, so the methods import them when they are called.
if TYPE_CHECKING:
    from procab.io import Batch
    from procab.matching import Matcher, Matches, PreparedTrips
    from procab.model import Scenario
    from procab.network import Guidance
    from procab.predict.forecast import Forecaster, Predictors
    from procab.predict.routing import FastestRouter, ViaRouter
    from procab.traces import Trips


class ModelBase:
    """A fitted model under some incidents and changes, with the parts that are built on demand."""

    def __init__(
        self,
        fitted: FittedModel,
        incidents: Incidents | None = None,
        baseline: Self | None = None,
        scenario: "Scenario | None" = None,
    ) -> None:
        self.fitted = fitted
        self._cost_cache = CostCache(fitted, incidents)
        self._has_incidents = incidents is not None
        self._scenario = scenario
        # A copy with other incidents shares the parts of its original that do not depend on them.
        self._original: Self | None = None
        self.baseline: Self | None = baseline

    @property
    def _estimated(self) -> FittedModel:
        """The model as it was fitted, without the changes of a scenario."""
        return (self.baseline or self).fitted

    @property
    def _baseline_costs(self) -> CostCache | None:
        return self.baseline._cost_cache if self.baseline else None

    def _for_roads(self, *, legal: bool) -> Self:
        """Return the model that answers a query: this one, or its copy without repairs."""
        return self._as_drawn if legal and self.fitted.network.repairs else self

    @cached_property
    def _as_drawn(self) -> Self:
        from procab.context import incidents_onto_drawn
        from procab.model import with_fewer_repairs

        incidents = incidents_onto_drawn(self._cost_cache.incidents, self.fitted.network)
        baseline = self.baseline and self.baseline._as_drawn
        original = self._original and self._original._as_drawn
        fitted = original.fitted if original else with_fewer_repairs(self.fitted)
        drawn = type(self)(fitted, incidents if self._has_incidents else None, baseline)
        drawn._original = original
        return drawn

    @cached_property
    def _route_predictor(self) -> RoutePredictor:
        return self._original._route_predictor if self._original else RoutePredictor(self.fitted)

    @cached_property
    def _locator(self) -> QueryLocator:
        return self._original._locator if self._original else QueryLocator(self.fitted.network)

    @cached_property
    def _fastest_router(self) -> "FastestRouter":
        from procab.predict.routing import FastestRouter

        return FastestRouter(self._cost_cache, self._locator)

    @cached_property
    def _via_router(self) -> "ViaRouter":
        from procab.predict.routing import ViaRouter

        return ViaRouter(self._route_predictor)

    @cached_property
    def _guidance(self) -> "Guidance":
        from procab.network import Guidance

        return self._original._guidance if self._original else Guidance(self.fitted.network)

    @cached_property
    def _matcher(self) -> "Matcher":
        from procab.matching import Matcher

        if self._original:
            return self._original._matcher
        return Matcher(self.fitted.network, self.fitted.gps_calibration, self.fitted.route_prior)

    @cached_property
    def _predictors(self) -> "Predictors":
        from procab.predict.forecast import Predictors

        return self._original._predictors if self._original else Predictors(self.fitted)

    @cached_property
    def _forecaster(self) -> "Forecaster":
        from procab.predict.forecast import Forecaster

        self.fitted.network.require_coordinates("trips under way cannot be forecast")
        return Forecaster(self._cost_cache, self._predictors, with_hazards=self._has_incidents)

    @cached_property
    def _costs_as_driven(self) -> CostCache:
        """The costs for judging real trips, which sometimes pass a closure."""
        return CostCache(self.fitted, self._cost_cache.incidents, enforce_closures=False)

    def _read_trips(
        self, traces: Traces, reading: Reading | None, ledger: Ledger
    ) -> "PreparedTrips":
        from procab.matching import TraceInputs

        inputs = TraceInputs(as_tables(traces, reading), reading, ledger)
        prepared = inputs.prepare(self.fitted.network)
        ContextCheck(self._cost_cache, ledger).check(map(TripContext.as_given, prepared.all_trips))
        return prepared

    def _read_whole_trips(
        self, traces: Traces, reading: Reading | None, jobs: int | None, ledger: Ledger
    ) -> "list[Trips | Matches]":
        with thread_limit(jobs):
            prepared = self._read_trips(traces, reading, ledger)
        return [*prepared.matched, *prepared.trips]

    def _answer_trips(
        self,
        answer: "Callable[[Matches], Batch]",
        matcher: "Matcher",
        traces: Traces,
        reading: Reading | None,
        jobs: int | None,
        ledger: Ledger | None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Read and match the traces, and apply `answer` to each batch of matched trips."""
        from procab.predict.forecast import append_idle_vehicles

        account = Account(ledger)
        with thread_limit(jobs):
            prepared = self._read_trips(traces, reading, account.ledger)
        # A new thread takes longer to set up than one trip does to answer.
        if prepared.logs.trip_count == 1 and not prepared.matched:
            jobs = 1
        # One thread matches. That is quick beside the answers, which get all the cores.
        answers = parallel_map(answer, prepared.batches(matcher, 1, account.ledger), jobs)
        answers = watch_answers(answers, "trips")
        idle = prepared.logs.logs_without_trip()
        return account.after(append_idle_vehicles(answers, idle, prepared.broken_paths))
