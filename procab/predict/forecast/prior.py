"""The prior over goals: where a trip may end, given only how it began."""

from collections.abc import Sequence

import numpy as np

from procab._util import Floats, Ints
from procab.model import NEW_PLACE, ORIGIN_KERNELS, TIME_KERNELS, VEHICLE_KERNELS, FittedModel
from procab.predict.forecast import _posterior
from procab.predict.forecast.goals import Goals
from procab.predict.forecast.present_leg import Point
from procab.predict.forecast.similarity import UNKNOWN, TripSimilarity

# Each trip and the base distribution keep this share, so that no goal is ever ruled out.
MIN_SHARE = 1e-15


class DestinationPrior:
    """A mixture of the training trips' ends and of a base distribution over the whole map.

    A training trip has more weight the more its origin, time and vehicle are like the present
    ones, and its end is smoothed over the neighbouring states. The base distribution has a fixed
    weight, so it gains where few trips are alike. A shared model does not know which trip led
    where, so all its ends weigh the same, and those that it withholds go to the base distribution.

    Attributes:
        similarity: Compares departures with those of the training trips.
        base_distribution: Each goal's probability for a trip to a new place.
    """

    def __init__(self, model: FittedModel, goals: Goals) -> None:
        network = model.network
        ends = model.trip_ends
        constants = model.destination_constants
        self.similarity = TripSimilarity(model)
        self._goals = goals
        self._weights = constants.prior_weights
        self._is_shared = model.is_shared
        self._withheld_ends = ends.withheld
        time_weights = [self._weights[key] for key in TIME_KERNELS]
        self._by_hours = np.einsum("k,kij", time_weights, self.similarity.time_kernels)

        end_goals = goals.of_end[~ends.left_map]
        self._neighbours = _neighbours(model, goals, np.unique(end_goals))
        self._spread_share = constants.spread_share
        self._new_place_share = new_place_share(model, goals.points[end_goals])
        state_length = network.shapes.length[network.state_segment]
        length = np.minimum(state_length, constants.max_state_length_m)
        goal_length = np.bincount(goals.of_state, length, len(goals))
        self.base_distribution = goal_length / float(length.sum())

    def given_origin(
        self, origin: Floats | Point, hour: int = UNKNOWN, vehicle: str = ""
    ) -> Floats:
        """Compute the probability of each goal for a trip from this point."""
        probability: Floats = self.given_departures(
            np.array([origin]), np.array([hour]), [vehicle]
        )[0]
        return probability

    def given_origins(self, origins: Floats) -> Floats:
        """Compute the same for several trips, whose hours and vehicles are unknown."""
        return self.given_departures(origins, np.full(len(origins), UNKNOWN), [""] * len(origins))

    def given_departures(self, origins: Floats, hours: Ints, vehicles: Sequence[str]) -> Floats:
        """Compute each trip's probability of each goal."""
        return _posterior.mix_ends(
            self._trip_shares(origins, hours, vehicles),
            self._goals.of_end,
            self._neighbours,
            self._spread_share,
            1 - self._new_place_share,
            self._goals.on_map.stop,
            self.base_distribution,
            MIN_SHARE,
        )

    def _trip_shares(self, origins: Floats, hours: Ints, vehicles: Sequence[str]) -> Floats:
        """Weigh the training trips. What their shares lack of 1 is the base distribution's."""
        distance_m = self.similarity.origin_distances(origins)
        if self._is_shared:
            return np.full(distance_m.shape, 1 / (distance_m.shape[1] + self._withheld_ends + 1))
        any_origin, nearby_origin, same_origin = (self._weights[key] for key in ORIGIN_KERNELS)
        any_vehicle, same_vehicle = (self._weights[key] for key in VEHICLE_KERNELS)
        is_nearby, is_same = self.similarity.origin_kernels(distance_m)
        by_origin = any_origin + nearby_origin * is_nearby + same_origin * is_same
        by_vehicle = any_vehicle + same_vehicle * self.similarity.same_vehicle(vehicles)
        weight: Floats = self._by_hours[hours].take(self.similarity.hour, axis=1)
        weight *= by_origin * by_vehicle
        total = weight.sum(axis=1, keepdims=True) + self._weights[NEW_PLACE]
        weight *= 1 / np.maximum(total, MIN_SHARE)
        weight += MIN_SHARE
        return weight


def _neighbours(model: FittedModel, goals: Goals, observed: Ints) -> Ints:
    """List each observed goal and then the goals of its nearest states, over which it is spread."""
    from scipy.spatial import KDTree

    count = min(model.destination_constants.spread_states, len(goals.state_points))
    _, neighbours = KDTree(goals.state_points).query(goals.points[observed], range(1, count + 1))
    return np.column_stack([observed, goals.of_state[neighbours]]).astype(np.int32)


def new_place_share(model: FittedModel, end_points: Floats) -> float:
    """Estimate how often a trip ends at a new place, from the isolated ends (Good-Turing)."""
    from scipy.spatial import KDTree

    constants = model.destination_constants
    # The nearest point is the end itself.
    neighbour_m, _ = KDTree(end_points).query(end_points, [2])
    isolated = np.greater(neighbour_m, constants.new_place_m).sum()
    share: float = max((isolated + 1) / (len(end_points) + 1), constants.min_new_place_probability)
    return share
