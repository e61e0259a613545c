"""A nearest-neighbour baseline for the destination."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from procab._util import Floats, distances, group_ids, take_groups
from procab.model import FittedModel
from procab.predict.forecast import TripPosition, geometric_median

NEIGHBOUR_TRIPS = 30
# Too few trips may have driven the vehicle's own state. So trips on this many nearby states are
# candidates too, with a penalty added to the distance between the origins.
NEARBY_STATES = 30
OTHER_STATE_PENALTY_M = 3000.0


class NearestTrips:
    """Predicts from the training trips that drove the same state and began nearest to this trip."""

    def __init__(self, model: FittedModel) -> None:
        network = model.network
        shapes = network.shapes
        segment = network.state_segment
        ends = model.trip_ends.take(np.flatnonzero(~model.trip_ends.left_map))
        self._origins = shapes.point_at(segment[ends.first_state], ends.first_offset)
        self._destinations = shapes.point_at(segment[ends.last_state], ends.last_offset)
        self._state_tree = KDTree(shapes.point_at(segment, shapes.length[segment] / 2))

        self._trips_by_state, self._indptr = model.training.trips_by_state(network.turns, ends.trip)

    def estimate(self, position: TripPosition) -> Floats:
        """Return the geometric median of the neighbours' destinations, or else the position."""
        _, nearby = self._state_tree.query(position.point, min(NEARBY_STATES, self._state_tree.n))
        states = np.union1d(np.ravel(nearby), [position.state])
        entries, indptr = take_groups(self._indptr, states)
        trips = self._trips_by_state[entries]
        if not len(trips):
            return np.array(position.point)
        penalty_m = OTHER_STATE_PENALTY_M * (states[group_ids(indptr)] != position.state)
        distance_m = distances(self._origins[trips], np.array(position.origin)) + penalty_m
        nearest = pd.unique(trips[np.argsort(distance_m, kind="stable")])[:NEIGHBOUR_TRIPS]
        return geometric_median(self._destinations[nearest], np.ones(len(nearest)))
