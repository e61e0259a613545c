"""Simulated drivers, who draw their routes from the recursive logit that procab fits."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from procab._util import Ints, distances
from procab.core.paths import Hierarchy, Walks, nested_dissection_rank
from procab.model import road_feature_matrix
from procab.network import Network

# The true weight of each feature in the cost of a route.
PREFERENCES = {
    "km of trunk": 4.0,
    "km of primary": 6.0,
    "km of secondary": 7.0,
    "km of residential": 11.0,
    "straight on": 0.3,
    "left": 2.0,
    "sharp left": 3.0,
    "right": 1.2,
    "sharp right": 2.5,
    "u-turn": 6.0,
    "traffic signals": 0.4,
}
POPULAR_PLACE_COUNT = 12
POPULAR_PLACE_PROBABILITY = 0.8
MAX_ADDRESS_KMH = 50
MIN_TRIP_DISTANCE_M = 500.0
# A small town may have no address that is far enough away. The last one drawn is then taken.
MAX_ADDRESS_DRAWS = 100


class Drivers:
    """A fleet with one set of preferences and a few popular places.

    An address is a state at which trips may start and end. Addresses lie on slow roads in the
    largest strongly connected component, so that each can be reached from every other.

    Attributes:
        network: The network that the fleet drives on.
        walks: The distribution of routes under the fleet's preferences.
    """

    def __init__(
        self,
        network: Network,
        rng: np.random.Generator,
        preferences: Mapping[str, float] = PREFERENCES,
    ) -> None:
        self.network = network
        self._rng = rng
        turns = network.turns
        road_features = road_feature_matrix(network)
        cost = road_features.cost(road_features.weights(preferences))
        self.walks = Walks(Hierarchy(turns, nested_dissection_rank(turns)), cost)

        adjacency = sparse.coo_array(
            (np.ones(len(cost)), (turns.source, turns.target)), (turns.size, turns.size)
        )
        _, component = connected_components(adjacency, connection="strong")
        is_connected = component == np.bincount(component).argmax()
        is_slow = network.roads.speed_limit_kmh.ravel()[network.state_segment] <= MAX_ADDRESS_KMH
        self._addresses = np.flatnonzero(is_connected & is_slow)
        self._popular_places = rng.choice(self._addresses, POPULAR_PLACE_COUNT)

    def draw_address(self) -> int:
        """Draw an address uniformly."""
        return int(self._rng.choice(self._addresses))

    def draw_address_away_from(self, states: list[int]) -> int:
        """Draw an address that is more than `MIN_TRIP_DISTANCE_M` from all these states."""
        for _ in range(MAX_ADDRESS_DRAWS):
            state = self.draw_address()
            if self._is_far_from(state, states):
                break
        return state

    def draw_destination(self, origin: int) -> int:
        """Draw a destination away from the origin: usually a popular place, by Zipf's law."""
        popularity = 1 / np.arange(1, POPULAR_PLACE_COUNT + 1)
        for _ in range(MAX_ADDRESS_DRAWS):
            state = self.draw_address()
            if self._rng.random() < POPULAR_PLACE_PROBABILITY:
                state = self._rng.choice(self._popular_places, p=popularity / popularity.sum())
            if self._is_far_from(state, [origin]):
                break
        return state

    def draw_route(self, origin: int, destination: int, walks: Walks | None = None) -> Ints:
        """Sample a walk turn by turn, and return its states. `walks` replaces the fleet's own."""
        walks = walks or self.walks
        turns = self.network.turns
        value = walks.log_column(destination)
        states = [origin]
        while True:
            state = states[-1]
            arcs = turns.arcs_from(state)
            probability = np.exp(value[turns.target[arcs]] - walks.cost[arcs] - value[state])
            # At the destination these add up to less than one. The rest is that of stopping.
            choice = np.searchsorted(np.cumsum(probability), self._rng.random())
            if choice < len(arcs):
                states.append(turns.target[arcs[choice]])
            elif state == destination:
                return np.array(states)

    def _is_far_from(self, state: int, others: list[int]) -> bool:
        segments = self.network.state_segment[[state, *others]]
        points = self.network.shapes.point_at(segments, np.zeros(len(segments)))
        return bool(distances(points[1:], points[0]).min() > MIN_TRIP_DISTANCE_M)
