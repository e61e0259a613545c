"""Everything that can be predicted of one trip under way, each part computed on demand."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, lazy_property
from procab.network import Network
from procab.predict.circuits import cheapest_circuit, log_circuit_sum
from procab.predict.errors import UnanswerableError
from procab.predict.forecast.inference import GoalInference
from procab.predict.forecast.known import KnownInference
from procab.predict.forecast.places import Place, geometric_median
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import DestinationPosterior
from procab.predict.route import Route, Routes

# States with fewer expected visits have no bearing on where the vehicle is expected to be.
MIN_VISITS = 0.001


class SegmentsAhead(NamedTuple):
    """Segments, with the probability of passing each and the expected seconds until then."""

    segment: Ints
    probability: Floats
    seconds: Floats


class Forecast:
    """The predictions for one partial trip.

    Args:
        inference: The block of trips that this is one of.
        row: Its index in the block.

    Attributes:
        position: Where the trip began and where it is.
        walks: The walks under the costs of the road ahead.
    """

    def __init__(self, inference: GoalInference, row: int) -> None:
        self.inference = inference
        self.predictors = inference.predictors
        self.position = inference.positions[row]
        self.walks = inference.walks
        self._row = row
        self._network = self.predictors.model.network

    @property
    def goal_probabilities(self) -> Floats:
        """The inferred probability of each of the model's goals, even if the end is known."""
        probabilities: Floats = self.inference.goal_probabilities[self._row]
        return probabilities

    @property
    def places(self) -> list[Place]:
        """The likeliest places by `goal_probabilities`."""
        return self.inference.places.of_trip(self._row)

    @lazy_property
    def posterior(self) -> DestinationPosterior:
        """The goals that the road ahead leads to: a known destination's, or else the inferred."""
        if self.position.off_map:
            raise UnanswerableError("the vehicle has left the map")
        return self.inference.posterior(self._row)

    def continuation(self) -> Route:
        """Find the most probable route to the likeliest place, or to an exit that is likelier."""
        is_reachable = self.posterior.log_sum > -np.inf
        probability = np.where(is_reachable, self.posterior.probability, -1)
        goal = int(probability.argmax())
        if not isinstance(self.inference, KnownInference):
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
    def _timed_log_row(self) -> Floats:
        """The same sums, with a cost for each second."""
        return self.predictors.arrivals.timed_walks(self.walks).log_row(self.position.state)

    @lazy_property
    def log_values(self) -> Floats:
        """The soft value of each state: see `DestinationPosterior.log_values`."""
        state = self.position.state
        log_values = self.posterior.log_values(self.walks)
        log_values[state] = self.posterior.present_log_value(log_values[state])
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
        log_sums = self.log_row[states], self._timed_log_row[states]
        trips = np.zeros_like(states)
        return self.predictors.arrivals.from_sums(
            [self.position], trips, *log_sums, states, offsets
        )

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

        enter_s = self.seconds_to(state, start)
        leave_s = self.seconds_to(state, end)
        if isinstance(self.inference, KnownInference):
            arrive_s = self.inference.goal_seconds[self.inference.known.indptr[self._row] + goals]
        else:
            arrive_s = self.seconds_to(goal_state, goal_offset)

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


class ForecastBlock(NamedTuple):
    """Some trips that are forecast together, and the number by which the caller knows each."""

    trips: list[int]
    inference: GoalInference

    def forecasts(self) -> Iterator[Forecast]:
        """Make the forecasts one at a time, since each keeps several rows of Z."""
        return (Forecast(self.inference, row) for row in range(len(self.trips)))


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
