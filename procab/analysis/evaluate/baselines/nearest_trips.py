"""A nearest-neighbour baseline for the destination."""

import numpy as np
from scipy.spatial import KDTree

from procab._util import Floats
from procab.analysis.evaluate.baselines._nearest_trips import nearest_trips
from procab.model import FittedModel
from procab.predict.forecast import PositionColumns, geometric_medians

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

    def estimates(self, positions: PositionColumns) -> Floats:
        """Give the geometric median of the neighbours' destinations, or else the position."""
        count = min(NEARBY_STATES, self._state_tree.n)
        _, nearby = self._state_tree.query(positions.point, range(1, count + 1))
        neighbours = nearest_trips(
            np.column_stack([positions.state, np.sort(nearby)]),
            positions.origin,
            self._trips_by_state,
            self._indptr,
            np.ascontiguousarray(self._origins),
            OTHER_STATE_PENALTY_M,
            NEIGHBOUR_TRIPS,
        )
        estimates = positions.point.copy()
        rows = neighbours[:, 0] >= 0
        points = self._destinations[neighbours[rows]]
        estimates[rows] = geometric_medians(points, 1.0 * (neighbours[rows] >= 0))
        return estimates
