"""The training trips that began or ended near a query's points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from procab._util import Bools, Floats, Ints
from procab.model import FittedModel

# Only this many of the nearest trips count, which bounds the work at a taxi rank.
MAX_NEARBY_TRIPS = 50


class NearbyTrips(NamedTuple):
    """A row for each query and each trip near it, sorted by query.

    Attributes:
        query: The query's index in its batch.
        trip: The trip's row among the points that were indexed.
        distance: The metres between their points, summed over the ends that were indexed.
    """

    query: Ints
    trip: Ints
    distance: Floats

    def select(self, kept: Bools | Ints) -> "NearbyTrips":
        return NearbyTrips(self.query[kept], self.trip[kept], self.distance[kept])


def vehicle_numbers(model: FittedModel, names: NDArray[np.object_]) -> Ints:
    """Find each name's index among the training vehicles; -1 if it is unknown."""
    number_of = model.training.vehicle_number
    return np.array([number_of.get(name, -1) for name in names.tolist()], np.int64)
