"""Compute and cache the costs for a trip's context: pooled costs, effects, incidents, schedules."""

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, rows_by_value
from procab.context import PERIOD, IncidentKind, Incidents, TripContext
from procab.core.paths import DivergenceError, Walks
from procab.io import MIN_UNIX_TIME_S
from procab.model.fitted import FittedModel
from procab.network import Calendar, Network, find_duplicates

# The eliminations to keep: one for each period, and some to spare.
DEFAULT_CACHE_SIZE = 14
# A step of learning may compute this many shortcuts in all its eliminations. That is a thousand
# context keys on the map of a city, and twenty on that of a metropolis.
MAX_LEARNING_SHORTCUTS = 2 * 10**8
# Effects that were learned apart may diverge together. They are then scaled down until they do not.
EFFECT_SCALES = (1, 0.8, 0.6, 0.4, 0.2)
# The cost of a turn that a schedule forbids, for a vehicle that takes it all the same.
VIOLATION_COST = 8.0
# Trips that were driven are judged under only the busiest schedules, which bounds the eliminations.
MAX_SCHEDULES_AS_DRIVEN = 6


class ContextKey(NamedTuple):
    """All that the costs depend on. Trips with the same key share one elimination.

    Attributes:
        levels: The levels that apply, as indices into the model's `ContextEffects`.
        incidents: The active incidents, as indices into the cache's `Incidents`.
        schedules: The map's schedules in force, as indices into the network's `TimedClosures`.
    """

    levels: tuple[int, ...] = ()
    incidents: tuple[int, ...] = ()
    schedules: tuple[int, ...] = ()


class ContextCosts(NamedTuple):
    """The sums over walks for one context key, and the states that no walk may enter.

    Attributes:
        walks: The sums over walks.
        closed: The states that incidents close. A trip cannot begin or end on one.
        shut: The states that the map's schedules shut, or None if they forbid nothing. A point on
            one stands for the nearest open road, as on a road that is always closed.
    """

    walks: Walks
    closed: Bools
    shut: Bools | None = None


class CostCache:
    """Groups trips or queries by context key, because each distinct key costs one elimination.

    Args:
        model: The fitted model.
        incidents: The incidents that trips may meet.
        enforce_closures: Whether road closures and the map's schedules are absolute. If not, they
            only have a cost, which suits trips that were really driven: some of them pass one.
        maxsize: The number of eliminations to keep.

    Attributes:
        costs_for: A function that returns the `ContextCosts` for a `ContextKey`.
    """

    def __init__(
        self,
        model: FittedModel,
        incidents: Incidents | None = None,
        *,
        enforce_closures: bool = True,
        maxsize: int = DEFAULT_CACHE_SIZE,
    ) -> None:
        self.model = model
        self.incidents = incidents or Incidents.join()
        cost_by_kind = dict(model.effects.incident_costs)
        if enforce_closures:
            cost_by_kind[IncidentKind.ROAD_CLOSURE] = np.inf
        compute_costs = partial(
            _compute_costs, model, self.incidents, cost_by_kind, enforce_closures
        )
        self.costs_for = lru_cache(maxsize)(compute_costs)
        self._schedules = _heeded_schedules(model, enforce_closures)
        self._latest_schedules: tuple[int | None, tuple[int, ...]] = None, ()

    @cached_property
    def depends_on_time(self) -> bool:
        """Whether the costs or the travel times depend on when a trip is made."""
        travel_times = self.model.travel_times
        return bool(
            (travel_times != travel_times[-1:]).any()
            or PERIOD in self.model.effects.factors
            or not self.incidents.is_permanent.all()
            or len(self._schedules)
        )

    def keys_for(self, trip_context: TripContext, now: Floats | None = None) -> list[ContextKey]:
        """Find each row's context key, with the closures of `now` or else of its departure."""
        model = self.model
        level_of = model.effects.level_index
        values_by_factor = trip_context.levels(model.effects.columns, model.periods, model.timezone)
        levels_by_factor = [
            [level_of.get((factor, value)) for value in values]
            for factor, values in values_by_factor.items()
        ]
        times = trip_context.time if now is None else now
        rows = list(zip(*levels_by_factor, strict=True))
        known = {row: tuple(level for level in row if level is not None) for row in set(rows)}
        levels = map(known.__getitem__, rows)
        return list(map(ContextKey, levels, self.incidents_at(times), self.schedules_at(times)))

    def incidents_at(self, times: Floats) -> list[tuple[int, ...]]:
        """List the incidents in force at each Unix time."""
        incidents = self.incidents
        if not len(incidents):
            return [()] * len(times)
        # The same incidents are in force from one start or end to the next.
        changes = np.unique(np.concatenate([incidents.start, incidents.end, [MIN_UNIX_TIME_S]]))
        spans = np.where(np.isnan(times), 0, changes.searchsorted(times, "right"))
        _, first_rows, span_ids = np.unique(spans, return_index=True, return_inverse=True)
        active = [
            tuple(np.flatnonzero(incidents.are_active(slice(None), time)).tolist())
            for time in times[first_rows]
        ]
        return [active[span] for span in span_ids.tolist()]

    def schedules_at(self, times: Floats) -> list[tuple[int, ...]]:
        """List the schedules in force at each Unix time. At an unknown time there are none."""
        if not (len(self._schedules) and np.isfinite(times).any()):
            return [()] * len(times)
        in_force = self._calendar.in_force(times)
        patterns = in_force.view(f"V{in_force.shape[1]}").ravel().tolist()
        schedules = {
            pattern: tuple(self._schedules[np.frombuffer(pattern, bool)].tolist())
            for pattern in set(patterns)
        }
        return [schedules[pattern] for pattern in patterns]

    def groups(self, trip_context: TripContext) -> Iterator[tuple[Ints, ContextCosts]]:
        """Yield the rows of each distinct context key, with its costs."""
        # A table of demand has many rows but few contexts, so each key is found only once.
        first_rows, number = trip_context.distinct(self.model.effects.columns)
        keys = self.keys_for(trip_context.take(first_rows))
        group_of_key = {key: group for group, key in enumerate(dict.fromkeys(keys))}
        if len(group_of_key) == 1:
            yield np.arange(len(number)), self.costs_for(keys[0])
            return
        group = np.array([group_of_key[key] for key in keys], np.int64)[number]
        rows = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group)))
        yield from zip(rows[:-1], map(self.costs_for, group_of_key), strict=True)

    def with_closures_of(self, time: float) -> ContextCosts:
        """Return the costs of a trip without context, under the closures of a Unix time."""
        # A server asks many times in each second.
        second, schedules = self._latest_schedules
        if second != int(time):
            (schedules,) = self.schedules_at(np.array([time]))
            self._latest_schedules = int(time), schedules
        (incidents,) = self.incidents_at(np.array([time]))
        return self.costs_for(ContextKey((), incidents, schedules))

    def largest_groups(self, trip_context: TripContext) -> dict[ContextKey, Ints]:
        """Find the rows of the commonest context keys, as many keys as learning can afford.

        Learning leaves the schedules out, since each set of them would need an elimination.
        """
        keys = self.keys_for(trip_context)
        rows_by_key = rows_by_value(key._replace(schedules=()) for key in keys)
        largest_first = sorted(rows_by_key.items(), key=lambda group: -len(group[1]))
        affordable = MAX_LEARNING_SHORTCUTS // (self.model.hierarchy.shortcut_count + 1)
        return dict(largest_first[: max(affordable, DEFAULT_CACHE_SIZE)])

    @cached_property
    def _calendar(self) -> Calendar:
        network = self.model.network
        schedules = [network.timed_closures.schedules[index] for index in self._schedules]
        return Calendar(schedules, self.model.timezone, network.shapes.centre)


def _heeded_schedules(model: FittedModel, enforce_closures: bool) -> Ints:
    """Choose all schedules, or else those whose roads and junctions training trips used most."""
    closures = model.network.timed_closures
    count = len(closures.schedules)
    if enforce_closures or count <= MAX_SCHEDULES_AS_DRIVEN:
        return np.arange(count)
    schedule = np.append(closures.states[:, 0], closures.turns[:, 0])
    state = np.append(closures.states[:, 1], model.network.turns.source[closures.turns[:, 1]])
    trips = model.training.segment_counts[model.network.state_segment[state]]
    busiest_first = np.argsort(-np.bincount(schedule, trips, count), kind="stable")
    return np.sort(busiest_first[:MAX_SCHEDULES_AS_DRIVEN])


def _schedule_costs(
    network: Network, schedules: tuple[int, ...], enforce_closures: bool
) -> tuple[Floats, Bools | None]:
    """Compute the cost that schedules add to each turn, and `ContextCosts.shut`."""
    turns = network.turns
    is_shut, is_banned = network.timed_closures.during(schedules, turns)
    if network.repairs and is_shut.any():
        duplicates = find_duplicates(network)
        is_beside_shut = is_shut[network.segment_state[duplicates.drawn]]
        is_shut[network.segment_state[duplicates.added[is_beside_shut]]] = True
    cost = VIOLATION_COST * (is_banned | is_shut[turns.target])
    if not enforce_closures:
        return cost, None
    # A vehicle that is on a shut street already may drive along it to get out.
    cost[is_banned | (is_shut[turns.target] & ~is_shut[turns.source])] = np.inf
    return cost, is_shut


def _compute_costs(
    model: FittedModel,
    incidents: Incidents,
    cost_by_kind: dict[str, float],
    enforce_closures: bool,
    context_key: ContextKey,
) -> ContextCosts:
    """Add the closures and the effects of a context key to the pooled costs, and eliminate."""
    network = model.network
    active = np.array(context_key.incidents, np.int64)
    segment_cost = incidents.segment_costs(active, cost_by_kind, network.segment_count)
    state_cost = segment_cost[network.state_segment]
    closed = np.isinf(state_cost)
    cost = model.cost + state_cost[network.turns.target]
    shut = None
    if context_key.schedules:
        schedule_cost, shut = _schedule_costs(network, context_key.schedules, enforce_closures)
        cost += schedule_cost
    if context_key.levels:
        levels = np.array(context_key.levels, np.int64)
        change = model.effects.cost_change(levels, network.turns, len(model.weights))
        for scale in EFFECT_SCALES:
            try:
                return ContextCosts(model.walks_under(cost + scale * change), closed, shut)
            except DivergenceError:
                continue
        # Raising costs cannot make the sums diverge, so that much of the effects always applies.
        return ContextCosts(model.walks_under(cost + np.maximum(change, 0)), closed, shut)
    is_pooled = not (context_key.incidents or context_key.schedules)
    return ContextCosts(model.walks if is_pooled else model.walks_under(cost), closed, shut)
