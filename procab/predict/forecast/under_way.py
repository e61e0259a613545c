"""Forecast a batch of trips under way, each under the costs of its own context and incidents."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, rows_by_value
from procab.context import TripContext
from procab.model import ContextCosts, ContextKey, CostCache
from procab.predict.answers import Answer
from procab.predict.forecast.answers import (
    PlaceAnswers,
    SpellLines,
    coordinate_lists,
    hazard_answers,
)
from procab.predict.forecast.forecast import ForecastBlock
from procab.predict.forecast.hazards import HazardPredictor
from procab.predict.forecast.inference import GoalInference, Predictors
from procab.predict.forecast.known import MAX_KNOWN_BLOCK_TRIPS, KnownInference
from procab.predict.forecast.position import TripPosition
from procab.predict.snap import project
from procab.traces import Tracks


class KnownDestination(NamedTuple):
    """Where some trips end: a point or, for a link or a node, the end of any of its `segments`."""

    lat: float
    lon: float
    segments: Ints | None = None


class Forecaster:
    """A model's predictors, together with its incidents. Threads may share one.

    Args:
        cost_cache: The model's costs, with the incidents.
        predictors: Those of the same model. They do not depend on its incidents.
        with_hazards: Whether answers have the column `hazards`.
    """

    def __init__(
        self, cost_cache: CostCache, predictors: Predictors, *, with_hazards: bool
    ) -> None:
        self.cost_cache = cost_cache
        self.model = cost_cache.model
        self.predictors = predictors
        self.hazards = (
            HazardPredictor(cost_cache.incidents, self.model.network) if with_hazards else None
        )

    @cached_property
    def places(self) -> PlaceAnswers:
        return PlaceAnswers(self.predictors)

    def prepare(self) -> None:
        """Build the parts that are otherwise built on demand, when the first answer needs them."""
        destinations = self.predictors.destinations
        # Each of these is a cached property, so reading it builds it.
        _ = self.places
        _ = self.predictors.arrivals
        _ = destinations.goals.discs
        _ = self.model.network.spatial_index
        _ = self.model.traps
        if self.model.destination_weights:
            _ = destinations.features

    def hazards_answers(
        self, block: ForecastBlock, context_key: ContextKey, now: Floats, spell: SpellLines
    ) -> list[list[Answer]]:
        """Give each trip of a block its `hazards`. The model must have been given incidents."""
        assert self.hazards is not None
        inference = block.inference
        unwarned = inference
        if context_key.incidents or inference.past_walks is not inference.walks:
            costs = self.predictors.costs_without_incidents.costs_for(
                context_key._replace(incidents=())
            )
            unwarned = inference.under(costs)
        hazards = self.hazards.predict(unwarned, inference.walks, now)
        hours = np.array([position.hour for position in inference.positions])
        return hazard_answers(self.model, self.hazards.incidents, hazards, hours, spell)


class TripsUnderWay:
    """A batch of partial trips, with the context and any known destination of each.

    A trip keeps the context of its departure, but meets the closures in force at its last fix.

    Args:
        forecaster: The model's predictors and incidents.
        trips: The fixes of each trip. Only the last one is read.
        trip_context: The context in which each trip began.
        to: The destination of all trips. Without it, that of each is `to_lat` and `to_lon` of its
            last fix. If both are missing, or both zero, the destination is unknown.
    """

    def __init__(
        self,
        forecaster: Forecaster,
        trips: Tracks,
        trip_context: TripContext,
        to: KnownDestination | None = None,
    ) -> None:
        self._forecaster = forecaster
        self._last_time = trips.last("time")
        self._departure_time = trip_context.time
        self._context_keys = forecaster.cost_cache.keys_for(trip_context, self._last_time)
        lat, lon = trips.last("to_lat"), trips.last("to_lon")
        if to is not None:
            lat[:] = to.lat
            lon[:] = to.lon
        self._last_segments = to.segments if to else None
        self._to_lat, self._to_lon = lat, lon
        self._has_destination = ~(np.isnan(lat) & np.isnan(lon)) & ((lat != 0) | (lon != 0))

    def blocks(
        self, positions: Mapping[int, TripPosition], *, ignore_destination: bool = False
    ) -> Iterator[ForecastBlock]:
        """Set up the forecasts of the trips that have positions, one context after another.

        With `ignore_destination`, even a known destination is inferred.
        """
        forecaster = self._forecaster
        predictors = forecaster.predictors
        located = np.array(list(positions), np.int64)
        for key, rows in rows_by_value(self._context_keys[trip] for trip in positions).items():
            costs = forecaster.cost_cache.costs_for(key)
            trips = located[rows]
            is_known = self._has_destination[trips] & (not ignore_destination)
            known = trips[is_known].tolist()
            for start in range(0, len(known), MAX_KNOWN_BLOCK_TRIPS):
                yield self._known_block(
                    known[start : start + MAX_KNOWN_BLOCK_TRIPS], positions, costs
                )
            for past_key, alike in self._by_past_key(key, trips[~is_known]).items():
                past_costs = costs if past_key == key else forecaster.cost_cache.costs_for(past_key)
                for block in predictors.destinations.blocks(alike):
                    here = [positions[trip] for trip in block.tolist()]
                    inference = GoalInference(predictors, here, costs.walks, past_costs.walks)
                    yield ForecastBlock(block.tolist(), inference)

    def hazards_answers(
        self, block: ForecastBlock, spell: SpellLines = coordinate_lists
    ) -> list[list[Answer]]:
        """Give each trip's `hazards`. The model must have been given incidents."""
        context_key = self._context_keys[block.trips[0]]
        now = self._last_time[block.trips]
        return self._forecaster.hazards_answers(block, context_key, now, spell)

    def _known_block(
        self, trips: list[int], positions: Mapping[int, TripPosition], costs: ContextCosts
    ) -> ForecastBlock:
        predictors = self._forecaster.predictors
        here = [positions[trip] for trip in trips]
        points = project(predictors.model.network, self._to_lat[trips], self._to_lon[trips])
        return ForecastBlock(
            trips, KnownInference(predictors, here, costs.walks, points, costs, self._last_segments)
        )

    def _by_past_key(self, key: ContextKey, trips: Ints) -> dict[ContextKey, Ints]:
        """Group trips of one context by its key without the closures that began during the trip.

        The route so far was chosen without knowing of those.
        """
        if not (key.incidents or key.schedules):
            return {key: trips}
        cost_cache = self._forecaster.cost_cache
        times = self._departure_time[trips]
        at_departure = zip(
            cost_cache.incidents_at(times), cost_cache.schedules_at(times), strict=True
        )
        groups: dict[ContextKey, list[Ints]] = {}
        for (incidents, schedules), rows in rows_by_value(at_departure).items():
            past_key = key._replace(
                incidents=tuple(sorted(set(key.incidents).intersection(incidents))),
                schedules=tuple(sorted(set(key.schedules).intersection(schedules))),
            )
            groups.setdefault(past_key, []).append(trips[rows])
        return {past_key: np.concatenate(parts) for past_key, parts in groups.items()}
