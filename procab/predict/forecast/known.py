"""Forecast a block of trips whose destinations are known, from the few goals near each."""

from collections.abc import Iterator, Sequence

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, lazy_property, take_groups
from procab.core.paths import TargetSums, Walks, safe_log
from procab.model import ContextCosts
from procab.predict.errors import UnanswerableError
from procab.predict.forecast.inference import ChosenGoals, GoalInference, Predictors
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import (
    MIN_LOG_SUM,
    DestinationPosterior,
    KnownPosteriors,
    near_goal_weights,
)
from procab.predict.forecast.turn import TurnOptions
from procab.predict.snap import (
    SEARCHES,
    SnapCandidates,
    are_among_forbidden_roads,
    describe_snap_failures,
    expand_to_all_states,
    snap_points,
    states_without_ends,
)

# A block has a weight for each of its trips and each goal of any of them, so it must stay small.
MAX_KNOWN_BLOCK_TRIPS = 128


class KnownInference(GoalInference):
    """The predictions for trips that share their costs, given their destinations.

    Args:
        predictors: The model's predictors.
        positions: Where each trip began and where it is.
        walks: The walks under the costs of the road ahead.
        destinations: Each trip's destination, on the map's plane.
        closures: The context that the walks belong to, if the map's schedules may apply in it.
        last_segments: The segments that the trips may end with, if they go to a link or a node.

    Attributes:
        known: The goals of each trip.
        errors: The reason for each trip that has no goals, and so no options and no arrival.
    """

    def __init__(
        self,
        predictors: Predictors,
        positions: Sequence[TripPosition],
        walks: Walks,
        destinations: Floats,
        closures: ContextCosts | None = None,
        last_segments: Ints | None = None,
    ) -> None:
        super().__init__(predictors, positions, walks)
        self.destinations = destinations
        self._closures = closures
        self._last_segments = last_segments
        self._network = predictors.model.network
        self._is_off_map = np.array([position.off_map for position in positions])
        self.errors = {
            trip: "the vehicle has left the map"
            if position.off_map
            else "no permitted route leads to the destination"
            for trip, position in enumerate(positions)
        }
        if last_segments is None:
            self.known = KnownPosteriors.join(list(self._goals_near_points()))
        else:
            self.known = self._goals_on(last_segments)
        for trip in np.flatnonzero(np.diff(self.known.indptr)).tolist():
            del self.errors[trip]

    def under(self, costs: ContextCosts) -> "KnownInference":
        return KnownInference(
            self.predictors,
            self.positions,
            costs.walks,
            self.destinations,
            costs,
            self._last_segments,
        )

    @lazy_property
    def etas(self) -> Floats:
        return self.predictors.arrivals.etas_to_known(self.positions, self.walks, self.known)

    @lazy_property
    def goal_seconds(self) -> Floats:
        """The expected time to each goal of `known`."""
        return self.predictors.arrivals.seconds_to_known(self.positions, self.walks, self.known)

    @lazy_property
    def options(self) -> TurnOptions:
        # A turn that leads back to the present state completes a circuit, so it is no exception.
        log_values = super().log_values
        return self.predictors.turns.options(self.positions, self.walks, log_values, self.known)

    def posterior(self, trip: int) -> DestinationPosterior:
        if trip in self.errors:
            raise UnanswerableError(self.errors[trip])
        return self.known.of_trip(trip)

    def log_values(self, trips: Ints, states: Ints) -> Floats:
        log_values = super().log_values(trips, states)
        for pair in np.flatnonzero(states == self.states[trips]).tolist():
            log_values[pair] = self.known.of_trip(trips[pair]).present_log_value(log_values[pair])
        return log_values

    def likeliest_goals(self, trips: Ints, via: Ints) -> ChosenGoals:
        known = self.known
        goal, indptr = take_groups(known.indptr, trips)
        row = group_ids(indptr)
        from_via = self.walks.log_pairs(via[row], known.state[goal])
        log_weight = safe_log(known.probability[goal]) - known.log_sum[goal] + from_via
        best = goal[np.lexsort((-log_weight, row))[indptr[:-1]]]
        return ChosenGoals(known.state[best], known.offset[best], known.is_behind[best])

    def _near_goals(self) -> tuple[TargetSums, Floats, Ints]:
        known = self.known
        trip = group_ids(known.indptr)
        weights = np.zeros((len(self.positions), len(trip)))
        if len(trip):
            (weight,), _ = near_goal_weights(known.probability[None], [known.log_sum])
            weights[trip, np.arange(len(trip))] = weight
        far_trips = np.unique(trip[known.log_sum <= MIN_LOG_SUM])
        return TargetSums(self.walks, known.state), weights, far_trips

    def _goals_on(self, segments: Ints) -> KnownPosteriors:
        """Weigh the ends of some segments by their sums over walks, as a recursive logit does."""
        state, _ = self._network.states_of(segments)
        offset = self._network.shapes.length[self._network.state_segment[state]]
        log_sums = self.walks.log_table(self.states, state)
        trip, goal = np.nonzero((log_sums > -np.inf) & ~self._is_off_map[:, None])
        log_sum = log_sums[trip, goal]
        columns = state[goal], offset[goal], log_sum, log_sum, np.zeros(len(trip), bool)
        return KnownPosteriors.normalised(len(self.positions), trip, *columns)

    def _goals_near_points(self) -> Iterator[KnownPosteriors]:
        """Yield the goals of the trips, in parts that have no trip in common."""
        shut = self._closures.shut if self._closures else None
        is_inside = np.zeros(len(self.states), bool) if shut is None else shut[self.states]
        yield from self._search(np.flatnonzero(~is_inside), shut)
        for trip in np.flatnonzero(is_inside):
            # A vehicle that is on a shut street already may end its trip there.
            is_out_of_reach = self.walks.log_row(self.states[trip]) == -np.inf
            yield from self._search(np.array([trip]), shut & is_out_of_reach)

    def _search(self, trips: Ints, shut: Bools | None) -> Iterator[KnownPosteriors]:
        """Yield the goals that each of `SEARCHES` finds for the trips that still have none."""
        network = self._network
        closures = self._closures
        has_only_schedules = closures and shut is not None and not closures.closed.any()
        avoided = states_without_ends(network, shut)
        for search in SEARCHES:
            if search.skips_cut_off_roads:
                avoided = avoided | self.predictors.cut_off.no_way_in
            points = self.destinations[trips]
            near = snap_points(network, points, search.margin_m, avoided, limit_m=search.limit_m)
            candidates, indptr = expand_to_all_states(network, *near)
            trip = trips[group_ids(indptr)]
            is_pending = ~self._is_off_map
            if not search.skips_cut_off_roads:
                is_pending[self._far_from_roads(trips[np.diff(indptr) == 0])] = False

            found = self._weigh(trip, candidates, is_pending, self.walks)
            yield found
            is_pending &= np.diff(found.indptr) == 0
            if not is_pending[trips].any():
                return
            if_unclosed = self._weigh(trip, candidates, is_pending, self.predictors.model.walks)
            cut = np.flatnonzero(np.diff(if_unclosed.indptr))
            reason = "closed roads cut every route to the destination"
            self.errors |= dict.fromkeys(cut.tolist(), reason)
            # An incident must not move the destination to other roads that merely lie near it.
            # A schedule may, but only to those of the wide margin.
            if not (has_only_schedules and search is SEARCHES[0]):
                is_pending[cut] = False
            trips = trips[is_pending[trips]]

    def _weigh(
        self, trip: Ints, candidates: SnapCandidates, is_pending: Bools, walks: Walks
    ) -> KnownPosteriors:
        rows = np.flatnonzero(is_pending[trip])
        return KnownPosteriors.weigh(self.positions, trip[rows], candidates.take(rows), walks)

    def _far_from_roads(self, trips: Ints) -> Ints:
        """Of some trips without candidates, find those bound off the map, and note the error."""
        if len(trips):
            trips = trips[~are_among_forbidden_roads(self._network, self.destinations[trips])]
            reasons = describe_snap_failures(self._network, self.destinations[trips], "destination")
            self.errors.update(zip(trips.tolist(), reasons, strict=True))
        return trips
