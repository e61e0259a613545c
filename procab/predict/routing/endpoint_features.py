"""Compute the features of the positions at which a route may begin or end.

`procab.model.END_FEATURES` lists them, and the model keeps their weights by key.
"""

import numpy as np

from procab._util import Floats, Ints, concat_ranges
from procab.model import END_FEATURES, FittedModel
from procab.predict.routing._endpoint_features import GeometricFeatures, TripCounts
from procab.predict.routing.nearby_trips import MAX_NEARBY_TRIPS, vehicle_numbers
from procab.predict.routing.queries import ORIGIN, RouteQueries
from procab.predict.snap import BEARING_REACH_M, SnapCandidates

# A trip speaks for this many of its first or last states, since GPS error blurs the very first.
END_STATES = 8
# A road is looked at these distances along it from a position.
AROUND_M = np.array([-BEARING_REACH_M, 0.0, BEARING_REACH_M])


class EndFeatures:
    """Computes the features at one end, `ORIGIN` or `DESTINATION`.

    Three are kernel counts of the training trips that set out or arrived by a position's state,
    from a fix near the query's point: of all trips, of those whose other end is near the query's
    too, and of the vehicle's own. A shared model has only the first, from its pooled ends.
    """

    def __init__(self, model: FittedModel, end: int) -> None:
        self._model = model
        self._end = end
        ends = model.trip_ends
        if end == ORIGIN:
            rows = np.arange(len(ends.first_state))
            state = ends.first_state
            offset = ends.first_offset
        else:
            rows = np.flatnonzero(~ends.left_map)
            state = ends.last_state[rows]
            offset = ends.last_offset[rows]
        network = model.network
        if len(ends.fixes):
            self._trip = ends.trip[rows]
            fixes = np.hsplit(ends.fixes[rows].astype(np.float64), 2)
            states = np.column_stack([state, self._outermost_states(state)])
            vehicle = model.training.vehicle[self._trip].astype(np.int64)
            trips = fixes[end], states, fixes[1 - end], vehicle
            self._counts = TripCounts(model, *trips, MAX_NEARBY_TRIPS)
        else:
            points = network.shapes.point_at(network.state_segment[state], offset)
            self._counts = TripCounts(model, points, state[:, None], None, None, MAX_NEARBY_TRIPS)
        is_two_way = network.segment_state[network.state_segment ^ 1] >= 0
        self._geometry = GeometricFeatures(
            network.state_length, is_two_way, end == ORIGIN, model.endpoint_choice.error_scale_m
        )

    def matrix(
        self,
        queries: RouteQueries,
        positions: SnapCandidates,
        indptr: Ints,
        *,
        leave_one_out: bool = False,
    ) -> Floats:
        """Compute a row for each position, with a column for each of `END_FEATURES`.

        Args:
            queries: The queries.
            positions: The positions near their points at this end.
            indptr: Which positions belong to each query.
            leave_one_out: Each query's `row` is a training trip, which is left out of its counts.
        """
        network = self._model.network
        points = queries.points(self._end)
        matrix = np.empty((len(positions.state), len(END_FEATURES)))
        segment = network.state_segment[positions.state].repeat(len(AROUND_M))
        around = network.shapes.point_at(segment, (positions.offset[:, None] + AROUND_M).ravel())
        self._geometry.fill(matrix, points, positions, indptr, around.reshape(-1, len(AROUND_M), 2))

        left_out = None
        if leave_one_out:
            row_of_trip = np.full(self._model.training.trips, -1)
            row_of_trip[self._trip] = np.arange(len(self._trip))
            left_out = row_of_trip[queries.row]
        vehicle = vehicle_numbers(self._model, queries.vehicle)
        other_points = queries.points(1 - self._end)
        self._counts.fill(matrix, points, other_points, vehicle, left_out, positions.state, indptr)
        return matrix

    def _outermost_states(self, end_state: Ints) -> Ints:
        """Tabulate each trip's `END_STATES` observed states from this end on, padded with -1.

        The state on which the trip began or ended is left out, as it has a column of its own.
        """
        paths = self._model.training.paths
        graph = self._model.network.turns
        first = paths.indptr[np.searchsorted(paths.trip, self._trip, "left")]
        stop = paths.indptr[np.searchsorted(paths.trip, self._trip, "right")]
        sizes = np.clip(stop - first, 0, END_STATES)
        table = np.full((len(sizes), END_STATES), -1)
        if self._end == ORIGIN:
            states = graph.source[paths.arcs[concat_ranges(first, sizes)]]
        else:
            states = graph.target[paths.arcs[concat_ranges(stop - sizes, sizes)]]
        table[np.arange(END_STATES) < sizes[:, None]] = states
        return np.where(table == end_state[:, None], -1, table)
