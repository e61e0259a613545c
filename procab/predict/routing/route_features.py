"""Compute the features that rerank routes: properties that no sum over turns can express.

`procab.model.ROUTE_FEATURES` lists them, and the model keeps their weights by key.
"""

import numpy as np

from procab._util import (
    Floats,
    Ints,
    group_ids,
    indptr_from_sizes,
    indptr_from_starts,
    run_starts,
)
from procab.model import ROUTE_FEATURES, FittedModel
from procab.network import Network
from procab.predict.routing._context_tree import ContextTree
from procab.predict.routing._route_features import StateSets, TripEndDensity
from procab.predict.routing._trip_index import TripIndex
from procab.predict.routing.candidates import CandidateRoutes
from procab.predict.routing.nearby_trips import vehicle_numbers


class RouteFeatures:
    """Computes the features of candidate routes, by comparing them with the training trips.

    A shared model has only their ends, so the features that need their routes are constant.
    """

    def __init__(self, model: FittedModel) -> None:
        network = model.network
        self._model = model
        self._constants = constants = model.route_constants
        state_count = network.turns.size

        ends = model.trip_ends
        on_map = ~ends.left_map
        smoothing = state_count, constants.nearby_end_scale_m, constants.nearby_end_pseudocount
        self._starts = TripEndDensity(ends.first_state, ends.first_offset, *smoothing)
        self._stops = TripEndDensity(ends.last_state[on_map], ends.last_offset[on_map], *smoothing)

        # A trip with gaps has several observed paths.
        training = model.training
        paths = training.paths
        trip_indptr = indptr_from_starts(run_starts(paths.trip))
        first_path = trip_indptr[:-1]
        last_path = trip_indptr[1:] - 1
        states, state_indptr = paths.states(network.turns)
        self._trip_states = StateSets(state_indptr[trip_indptr], states, state_count)
        origins = _end_points(network, paths.origin[first_path], 0)
        destinations = _end_points(network, paths.destination[last_path], 1)
        self._trip_index = TripIndex(np.hstack([origins, destinations]))
        self._similarity_share = constants.similarity_share * network.has_coordinates

        vehicle = training.vehicle[paths.trip][group_ids(state_indptr)]
        self._vehicle_states = _distinct_states(
            vehicle, states, len(training.vehicles), state_count
        )
        self._context_tree = ContextTree(
            network.turns, paths.arcs, paths.indptr, constants.history_turns
        )

        # This corrects for logs that hold only trips of some size, as sets of paths often do.
        paths_by_turn_count = np.append(np.bincount(np.diff(paths.indptr)), 0)
        pseudocount = max(constants.rare_turn_count_share * paths_by_turn_count.max(), 1)
        self._log_paths_by_turn_count = np.log(paths_by_turn_count + pseudocount)

    def matrix(self, routes: CandidateRoutes) -> Floats:
        """Compute a matrix with a row for each route and a column for each of `ROUTE_FEATURES`."""
        values = self.by_key(routes)
        return np.array([values[feature.key] for feature in ROUTE_FEATURES]).T.copy()

    def by_key(self, routes: CandidateRoutes) -> dict[str, Floats]:
        """Compute each feature's value for each route, under the feature's key."""
        constants = self._constants
        endpoints = routes.endpoints
        pair = routes.pair
        vehicle = vehicle_numbers(self._model, endpoints.queries.vehicle)
        similar_m = self._trip_states.similar_metres(
            routes, self._trip_index, constants, self._similarity_share
        )
        turn_count = routes.indptr[1:] - routes.indptr[:-1]
        return {
            "endpoint_score": endpoints.score[pair],
            "origin_proximity": endpoints.start.log_weight[pair],
            "destination_proximity": endpoints.stop.log_weight[pair],
            "starts_here": self._starts.log_counts(endpoints.start, pair),
            "ends_here": self._stops.log_counts(endpoints.stop, pair),
            "least_cost": endpoints.cost[pair],
            "log_length": np.log(routes.length + constants.min_distance_m),
            "familiar_km": self._vehicle_states.metres_within(routes, vehicle) / 1000,
            "similar_share": similar_m / routes.length,
            "history": self._context_tree.log_ratios(
                routes.turns, routes.indptr, constants.history_pseudocount
            ),
            "usual_turn_count": self._log_paths_by_turn_count.take(turn_count, mode="clip"),
        }


def _distinct_states(
    vehicle: Ints, states: Ints, vehicle_count: int, state_count: int
) -> StateSets:
    """List the distinct states that each vehicle drove."""
    codes = np.sort(vehicle * state_count + states)
    vehicle, states = np.divmod(codes[run_starts(codes)], state_count)
    indptr = indptr_from_sizes(np.bincount(vehicle, minlength=vehicle_count))
    return StateSets(indptr, states, state_count)


def _end_points(network: Network, states: Ints, outer_share: float) -> Floats:
    """Find the middle of each state or, without coordinates, the node at its outer end.

    On such a network, only trips between the same two nodes are similar.
    """
    segment = network.state_segment[states]
    share = 0.5 if network.has_coordinates else outer_share
    return network.shapes.point_at(segment, share * network.shapes.length[segment])
