"""Load trips onto the network: share them among endpoint pairs, and then among all walks."""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, take_groups
from procab.core.paths import Walks
from procab.network import Network
from procab.predict.routing.endpoints import EndpointPairs
from procab.predict.routing.queries import DESTINATION, ORIGIN

# An endpoint pair near a point, with less than this share of a row's weight, gets no trips.
MIN_PAIR_SHARE = 0.02
# An endpoint this near the end of its segment is at the junction.
AT_JUNCTION_M = 0.5


class WalkDemand(NamedTuple):
    """Numbers of trips between pairs of states.

    Attributes:
        trips: The number of trips of each pair.
        first: The state on which they begin.
        origin: The state from which their walk starts: `first`, or in a circuit the next one.
        goal: The state on which they end.
        is_circuit: Whether a turn from `first` comes before the walk.
        drives_first: Whether they drive on `first`, and do not set out from the junction after it.
        drives_last: Whether they drive on `goal`, and do not stop at the junction before it.
    """

    trips: Floats
    first: Ints
    origin: Ints
    goal: Ints
    is_circuit: Bools
    drives_first: Bools
    drives_last: Bools

    def take(self, rows: Ints) -> "WalkDemand":
        return WalkDemand._make(column[rows] for column in self)

    def state_flows(self, walks: Walks) -> Floats:
        """Compute the expected trips on each state."""
        state_count = walks.graph.size
        _, turn_counts = walks.expected_counts(self.origin, self.goal, self.trips)
        flows = np.bincount(walks.graph.target, turn_counts, state_count).astype(np.float64)
        flows += np.bincount(self.origin, self.trips * self.is_circuit, state_count)
        # Turns count a trip's last state but not its first.
        flows += np.bincount(self.first, self.trips * self.drives_first, state_count)
        flows -= np.bincount(self.goal, self.trips * ~self.drives_last, state_count)
        return flows


def share_demand(
    endpoints: EndpointPairs, demand: Floats, walks: Walks, network: Network
) -> WalkDemand:
    """Share the trips of each query among its likely endpoint pairs."""
    queries = endpoints.queries
    pair, origin, score = _departures(endpoints, walks)
    query = group_ids(endpoints.indptr)[pair]
    max_score = np.full(len(demand), -np.inf)
    np.maximum.at(max_score, query, score)
    weight = np.exp(score - max_score[query])
    # The best departure has a weight of 1, and is always kept.
    min_weight = np.minimum(MIN_PAIR_SHARE * np.bincount(query, weight), 1)
    kept = (weight >= min_weight[query]) | queries.has_fixed_ends[query]
    pair = pair[kept]
    query = query[kept]
    weight = weight[kept]
    trips = (demand * ~queries.stays_in_place)[query] * weight / np.bincount(query, weight)[query]

    start = endpoints.start.take(pair)
    stop = endpoints.stop.take(pair)
    is_circuit = endpoints.is_circuit[pair]
    stays_on_state = (start.state == stop.state) & ~is_circuit
    rest_of_first_m = network.shapes.length[network.state_segment[start.state]] - start.offset
    return WalkDemand(
        trips,
        start.state,
        origin[kept],
        stop.state,
        is_circuit,
        stays_on_state | (rest_of_first_m > AT_JUNCTION_M) | queries.is_fixed(ORIGIN)[query],
        stays_on_state | (stop.offset > AT_JUNCTION_M) | queries.is_fixed(DESTINATION)[query],
    )


def _departures(endpoints: EndpointPairs, walks: Walks) -> tuple[Ints, Ints, Floats]:
    """List the ways in which the trips of each query may begin.

    Usually there is one for each endpoint pair. If a query's best pair is a circuit, there is one
    for each turn out of that pair's state, and any walk back follows the turn.

    Returns:
        For each departure: its endpoint pair, the state from which its walk starts, and its score.
    """
    best = endpoints.best
    best_is_circuit = endpoints.is_circuit[best]
    direct = np.flatnonzero(~endpoints.is_circuit & ~best_is_circuit[group_ids(endpoints.indptr)])

    circuits = best[best_is_circuit]
    first_turns, indptr = take_groups(walks.graph.indptr, endpoints.start.state[circuits])
    turn_pair = circuits[group_ids(indptr)]
    entered = walks.graph.target[first_turns]
    turn_score = walks.log_pairs(entered, endpoints.stop.state[turn_pair]) - walks.cost[first_turns]
    return (
        np.append(direct, turn_pair),
        np.append(endpoints.start.state[direct], entered),
        np.append(endpoints.score[direct], turn_score),
    )
