"""Where trips go, before any of the route is seen."""

import numpy as np

from procab.arrays import Floats
from procab.globe import distances
from procab.model import FittedModel

# Trips that began this near count most, and every trip counts a little.
ORIGIN_SCALE, ANY_ORIGIN = 700.0, 0.02
# The share of each observed end that is spread over the segments round it.
SPREAD, NEIGHBOURS = 0.4, 12
# An end with no other this near was a new place. Their share is the chance of the next new place.
NEW_PLACE_METRES, RAREST_NEW_PLACE = 200.0, 0.01


class DestinationPrior:
    """The ends of the training trips, weighted by how near their origins are to this one.

    Attributes:
        points: Where on each state a trip ends.
    """

    def __init__(self, model: FittedModel) -> None:
        from scipy import sparse
        from scipy.spatial import KDTree

        network, ends = model.network, model.ends
        segments, size = network.state_segment, network.turns.size
        length = network.shapes.length[segments]
        self._origins = network.shapes.locate(segments[ends.first_state], ends.first_offset)
        self._left_map, self._exits = ends.left_map, ends.last_state[ends.left_map]

        state, offset = ends.last_state[~ends.left_map], ends.last_offset[~ends.left_map]
        seen = np.bincount(state, minlength=size)
        usual = np.where(seen, np.bincount(state, offset, size) / np.maximum(seen, 1), length / 2)
        self.points = network.shapes.locate(segments, usual)

        stops, count = self.points[state], min(NEIGHBOURS, size)
        around = KDTree(self.points).query(stops, range(1, count + 1))[1]
        shares = np.tile([1 - SPREAD, *[SPREAD / count] * count], len(state))
        self._spread = sparse.csc_array(
            (
                shares,
                np.column_stack([state, around]).ravel(),
                (count + 1) * np.arange(len(state) + 1),
            ),
            (size, len(state)),
        )
        alone = np.greater(KDTree(stops).query(stops, [2])[0], NEW_PLACE_METRES)
        self._new_place = max((alone.sum() + 1) / (len(state) + 1), RAREST_NEW_PLACE)
        self._anywhere = np.minimum(length, 500) / np.minimum(length, 500).sum()

    def given(self, origin: Floats) -> tuple[Floats, Floats]:
        """The chance of ending on each state, and of leaving the map by each."""
        weight = np.exp(-distances(self._origins, origin) / ORIGIN_SCALE) + ANY_ORIGIN
        # One more trip, which stays on the map, so that no place is ever ruled out.
        weight /= weight.sum() + ANY_ORIGIN
        leaving = np.bincount(self._exits, weight[self._left_map], len(self.points)).astype(float)
        ending = (1 - self._new_place) * (self._spread @ weight[~self._left_map])
        return ending + (1 - leaving.sum() - ending.sum()) * self._anywhere, leaving
