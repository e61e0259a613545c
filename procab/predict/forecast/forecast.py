"""Everything that can be predicted of one trip under way, each part computed on demand."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from procab._util import Floats, Ints, lazy_property, take_groups
from procab.core.paths import Walks
from procab.model import ContextCosts
from procab.network import Network
from procab.predict.circuits import cheapest_circuit, log_circuit_sum
from procab.predict.errors import UnanswerableError
from procab.predict.forecast.arrival import Eta
from procab.predict.forecast.inference import GoalInference, Predictors
from procab.predict.forecast.places import Place, geometric_median
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import (
    DestinationPosterior,
    KnownPosteriors,
    weigh_candidates,
)
from procab.predict.forecast.turn import TurnOptions
from procab.predict.route import Route, Routes
from procab.predict.snap import (
    SEARCHES,
    expand_to_all_states,
    snap_destination,
    snap_points,
    states_without_ends,
)

# States with fewer expected visits have no bearing on where the vehicle is expected to be.
MIN_VISITS = 0.001


class SegmentsAhead(NamedTuple):
    """Segments, with the probability of passing each and the expected seconds until then."""

    segment: Ints
    probability: Floats
    seconds: Floats


class Forecast:
    """The predictions for one partial trip. `inferred` and `known` set them up.

    Args:
        inference: The block of trips that this is one of.
        row: Its index in the block.
        destination: The destination on the map's plane, or None to infer it.
        closures: The context that the walks belong to, if the map's schedules may apply in it.
        last_segments: The segments that the trip may end with, if `destination` is a link or node.

    Attributes:
        position: Where the trip began and where it is.
        walks: The walks under the costs of the road ahead.
    """

    def __init__(
        self,
        inference: GoalInference,
        row: int,
        destination: Floats | None = None,
        closures: ContextCosts | None = None,
        last_segments: Ints | None = None,
    ) -> None:
        self.inference = inference
        self.predictors = inference.predictors
        self.position = inference.positions[row]
        self.walks = inference.walks
        self.destination = destination
        self.last_segments = last_segments
        self._row = row
        self._closures = closures
        self._network = self.predictors.model.network

    @classmethod
    def inferred(
        cls,
        predictors: Predictors,
        positions: Sequence[TripPosition],
        walks: Walks,
        past_walks: Walks | None = None,
    ) -> list[Self]:
        """Set up a block of trips with unknown destinations. See `GoalInference`."""
        inference = GoalInference(predictors, positions, walks, past_walks)
        return [cls(inference, row) for row in range(len(positions))]

    @classmethod
    def known(
        cls,
        predictors: Predictors,
        position: TripPosition,
        walks: Walks,
        destination: Floats,
        closures: ContextCosts | None = None,
        last_segments: Ints | None = None,
    ) -> Self:
        """Set up one trip with a known destination."""
        inference = GoalInference(predictors, [position], walks)
        return cls(inference, 0, destination, closures, last_segments)

    @property
    def goal_probabilities(self) -> Floats:
        """The inferred probability of each of the model's goals. It ignores `destination`."""
        probabilities: Floats = self.inference.goal_probabilities[self._row]
        return probabilities

    @property
    def places(self) -> list[Place]:
        """The likeliest places by `goal_probabilities`."""
        return self.inference.places.of_trip(self._row)

    @lazy_property
    def posterior(self) -> DestinationPosterior:
        """The goals that the road ahead leads to: those of `destination`, or else the inferred."""
        if self.position.off_map:
            raise UnanswerableError("the vehicle has left the map")
        if self.last_segments is not None:
            return self._posterior_on(self.last_segments)
        if self.destination is not None:
            return self._known_posterior(self.destination)
        return self.inference.posterior(self._row)

    def _posterior_on(self, segments: Ints) -> DestinationPosterior:
        """Weigh the ends of some segments by their sums over walks, as a recursive logit does."""
        state, _ = self._network.states_of(segments)
        log_sum = self.walks.log_table(np.array([self.position.state]), state)[0]
        reachable = log_sum > -np.inf
        if not reachable.any():
            raise UnanswerableError("no permitted route leads to the destination")
        state = state[reachable]
        log_sum = log_sum[reachable]
        offset = self._network.shapes.length[self._network.state_segment[state]]
        probability = np.exp(log_sum - np.logaddexp.reduce(log_sum))
        return DestinationPosterior(state, offset, probability, log_sum)

    def _known_posterior(self, destination: Floats) -> DestinationPosterior:
        closures = self._closures
        shut = None
        if closures and closures.shut is not None:
            # A vehicle that is on a shut street already may end its trip there.
            is_inside = closures.shut[self.position.state]
            shut = closures.shut & (self.log_row == -np.inf) if is_inside else closures.shut
        has_only_schedules = closures and shut is not None and not closures.closed.any()
        open_walks = self.predictors.model.walks
        reason = "no permitted route leads to the destination"
        for search in SEARCHES:
            avoided = states_without_ends(self._network, shut)
            if search.skips_cut_off_roads:
                avoided = avoided | self.predictors.cut_off.no_way_in
            candidates = snap_destination(self._network, destination, search, avoided)
            posterior = weigh_candidates(self.position, candidates, self.walks)
            if posterior:
                return posterior
            if weigh_candidates(self.position, candidates, open_walks):
                reason = "closed roads cut every route to the destination"
                # An incident must not move the destination to other roads that merely lie near it.
                # A schedule may, but only to those of the wide margin.
                if not (has_only_schedules and search is SEARCHES[0]):
                    break
        raise UnanswerableError(reason)

    def known_options(self) -> TurnOptions:
        """Predict the options on the way to `destination`, as those of a block of one trip."""
        if self.position.off_map:
            return self.inference.options
        posterior = self.posterior
        return self.predictors.turns.options(
            [self.position],
            self.walks,
            lambda _, states: posterior.log_values(self.walks, states),
            posterior,
        )

    def eta(self) -> Eta | None:
        """Predict the arrival, or return None if the vehicle is beyond the map."""
        if self.position.off_map:
            return None
        if self.destination is not None:
            known = KnownPosteriors.of_one(self.posterior)
            (eta,) = self.predictors.arrivals.etas_to_known([self.position], self.walks, known)
            return Eta(*eta.tolist())
        return Eta(*self.inference.etas[self._row].tolist())

    def continuation(self) -> Route:
        """Find the most probable route to the likeliest place, or to an exit that is likelier."""
        is_reachable = self.posterior.log_sum > -np.inf
        probability = np.where(is_reachable, self.posterior.probability, -1)
        goal = int(probability.argmax())
        if self.destination is None:
            place = self.places[0]
            if place.probability >= probability[goal] and is_reachable[place.likeliest]:
                goal = place.likeliest
        route = self.route_to(goal)
        if route is None:
            raise UnanswerableError("no permitted route leads on from here")
        return route

    def route_to(self, goal: int) -> Route | None:
        """Find the most probable route to a goal of `posterior`, or None if there is no route."""
        walks = self.walks
        state = self.position.state
        goal_state = self.posterior.state[goal]
        is_circuit = goal in self.posterior.circuits
        if is_circuit:
            log_sum = log_circuit_sum(walks, state)
        else:
            log_sum = walks.log_table(np.array([state]), np.array([goal_state])).item()
        if log_sum == -np.inf:
            return None
        if is_circuit:
            turns = cheapest_circuit(walks, state)
        else:
            turns = walks.cheapest.walk(state, goal_state)
        log_prob = min(-walks.cost[turns].sum() - log_sum, 0)
        routes = routes_along(
            self._network,
            [self.position],
            turns,
            np.array([0, len(turns)]),
            self.posterior.offset[[goal]],
        )
        return routes.route(0)._replace(probability=np.exp(log_prob))

    @lazy_property
    def log_row(self) -> Floats:
        """The log sums over walks from the present state: `log Z[present state, :]`."""
        return self.walks.log_row(self.position.state)

    @lazy_property
    def log_values(self) -> Floats:
        """The soft value of each state: see `DestinationPosterior.log_values`."""
        posterior = self.posterior
        log_values = posterior.log_values(self.walks)
        if len(posterior.circuits):
            # Sums over circuits leave out the empty walk, which the present state's value counts.
            circuit_probability = posterior.probability[posterior.circuits].sum()
            log_values[self.position.state] = np.log1p(circuit_probability)
        return log_values

    @lazy_property
    def visits(self) -> Floats:
        """The expected number of visits to each state during the rest of the trip."""
        visits: Floats = np.exp(self.log_row + self.log_values)
        return visits

    def segments_ahead(self, min_probability: float) -> SegmentsAhead:
        """Find the segments that the trip passes with at least this probability, soonest first."""
        state_segment = self._network.state_segment
        # Expected visits are an upper bound on the probability of passing.
        is_candidate = np.bincount(state_segment, self.visits) >= min_probability
        is_candidate[state_segment[self.position.state]] = False
        state = np.flatnonzero(is_candidate[state_segment] & (self.visits > 0))
        # A trip that passes a state visits it Z[state, state] times on average.
        state_probability = self.visits[state] / np.exp(self.walks.log_pairs(state, state))
        state_seconds = self.seconds_to(state, np.zeros(len(state)))

        segment, segment_ids = np.unique(state_segment[state], return_inverse=True)
        probability = np.bincount(segment_ids, state_probability).astype(np.float64)
        seconds = np.bincount(segment_ids, state_probability * state_seconds) / probability
        order = np.argsort(seconds, kind="stable")
        order = order[probability[order] >= min_probability]
        return SegmentsAhead(segment[order], np.minimum(probability[order], 1), seconds[order])

    def seconds_to(self, states: Ints, offsets: Floats) -> Floats:
        """Compute the expected time to each position on a state; NaN if no route leads there."""
        return self.predictors.arrivals.seconds_to(self.position, self.walks, states, offsets)

    def expected_positions(self, horizons_s: Floats) -> Floats:
        """Find, after each of these times, the point of least expected distance to the vehicle.

        By then the vehicle is either driving through some state or has arrived at some goal. The
        answer is the geometric median of those cases, with log-normal times.
        """
        from scipy.special import ndtr

        shapes = self._network.shapes
        calibration = self.predictors.model.arrival_calibration
        posterior = self.posterior

        # The goals at which the trip may end.
        goals = np.flatnonzero((posterior.log_sum > -np.inf) & (posterior.probability > 0))
        goal_state = posterior.state[goals]
        goal_offset = posterior.offset[goals]
        goal_points = shapes.point_at(self._network.state_segment[goal_state], goal_offset)

        # The states that it may drive through without ending on them.
        endings = np.bincount(posterior.state, posterior.probability, len(self.visits))
        passes = self.visits - endings
        state = np.flatnonzero(passes >= MIN_VISITS)
        segment = self._network.state_segment[state]
        start = np.where(state == self.position.state, self.position.offset, 0)
        end = shapes.length[segment]

        # All the times come from one call, because each call needs two rows of Z.
        times_s = self.seconds_to(
            np.concatenate([state, state, goal_state]), np.concatenate([start, end, goal_offset])
        )
        enter_s, leave_s, arrive_s = np.split(times_s, [len(state), 2 * len(state)])
        if self.destination is not None:
            arrivals = self.predictors.arrivals
            known = KnownPosteriors.of_one(posterior)
            arrive_s = arrivals.seconds_to_known([self.position], self.walks, known)[goals]

        def probability_by(log_time: Floats, expected_s: Floats) -> Floats:
            z_scores = (log_time - calibration.to_log_scale(expected_s)) / calibration.spread
            probability: Floats = ndtr(z_scores)
            return probability

        positions = []
        for horizon_s in horizons_s:
            # The expected time that corresponds to this real one, on the log scale.
            log_time = calibration.to_log_scale(horizon_s) - calibration.bias
            is_inside = probability_by(log_time, enter_s) - probability_by(log_time, leave_s)
            has_arrived = probability_by(log_time, arrive_s)
            weight = np.append(
                passes[state] * is_inside, posterior.probability[goals] * has_arrived
            )
            share = (calibration.from_log_scale(log_time) - enter_s) / (leave_s - enter_s + 1e-9)
            points = shapes.point_at(segment, start + share.clip(0, 1) * (end - start))
            positions.append(geometric_median(np.vstack([points, goal_points]), weight + 1e-300))
        return np.array(positions)


def etas_to_points(
    predictors: Predictors, positions: Sequence[TripPosition], walks: Walks, points: Floats
) -> Floats:
    """Give the fields of `Forecast.known(...).eta()` for each trip and its point, or else NaN."""
    network = predictors.model.network
    distinct, point_ids = np.unique(points, axis=0, return_inverse=True)
    near = snap_points(network, distinct, SEARCHES[0].margin_m, states_without_ends(network, None))
    candidates, indptr = expand_to_all_states(network, *near)
    rows, indptr = take_groups(indptr, point_ids.ravel())
    known = KnownPosteriors.weigh(positions, candidates.take(rows), indptr, walks)
    etas = predictors.arrivals.etas_to_known(positions, walks, known)
    # The few that the first search leaves without a route go on to the wider ones.
    is_off_map = np.array([position.off_map for position in positions])
    for trip in np.flatnonzero(np.isnan(etas[:, 0]) & ~is_off_map).tolist():
        with suppress(UnanswerableError):
            etas[trip] = (
                Forecast.known(predictors, positions[trip], walks, points[trip]).eta() or np.nan
            )
    etas[is_off_map] = np.nan
    return etas


def routes_along(
    network: Network,
    positions: Sequence[TripPosition],
    turns: Ints,
    indptr: Ints,
    last_offset: Floats,
) -> Routes:
    """Give the route from each vehicle that takes its group of turns, and then goes that far."""
    rows = np.arange(len(positions))
    first_states = [position.state for position in positions]
    segment = network.state_segment[
        np.insert(network.turns.target[turns], indptr[:-1], first_states)
    ]
    indptr = indptr + np.arange(len(indptr))
    start = np.zeros(len(segment))
    start[indptr[:-1]] = [position.offset for position in positions]
    end = network.shapes.length[segment]
    last = indptr[1:] - 1
    end[last] = np.maximum(last_offset, start[last])
    return Routes(rows, np.full(len(rows), np.nan), indptr, segment, start, end)
