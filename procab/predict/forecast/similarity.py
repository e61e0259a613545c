"""Kernels that say how like a trip under way each training trip is, in origin, time and vehicle.

Each of the three has nested kernels, from one that is 1 for every trip to the narrowest. The prior
over goals weighs a training trip by the product of three weighted sums of them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from procab._util import Floats, Ints
from procab.io import HOURS_PER_WEEK
from procab.model import FittedModel

# The index of an unknown hour or vehicle, which has the last entry of a table.
UNKNOWN = -1


class TripSimilarity:
    """Compares departures with those in a model's `trip_ends`.

    Attributes:
        origins: Where each of those trips began. A shared model does not know, and has infinities.
        hour: The hour of the week in which it began, or `UNKNOWN`.
        vehicle: The index of its vehicle, or `UNKNOWN`.
    """

    def __init__(self, model: FittedModel) -> None:
        network = model.network
        ends = model.trip_ends
        count = len(ends.last_state)
        self._constants = model.destination_constants
        self._is_weekend = model.periods.is_weekend_hour
        self.origins = np.full((count, 2), np.inf)
        if not model.is_shared:
            segments = network.state_segment[ends.first_state]
            self.origins = network.shapes.point_at(segments, ends.first_offset)
        self._origin_x, self._origin_y = np.ascontiguousarray(self.origins.T, np.float32)

        knows_trips = len(ends.trip) > 0
        self.hour = ends.hour if knows_trips else np.full(count, UNKNOWN)
        self.vehicle = model.training.vehicle[ends.trip] if knows_trips else np.full(count, UNKNOWN)
        names = model.training.vehicles
        self._vehicle_numbers = {
            names[number]: number
            for number in np.unique(self.vehicle).tolist()
            if number != UNKNOWN
        }
        shares = np.unique(self.vehicle, return_counts=True)[1] / count
        self._same_vehicle_probability = float((shares**2).sum())

    def origin_distances(self, origins: Floats) -> Floats:
        """Measure the metres from a point, or from each of several, to these trips' origins."""
        origins = origins.astype(np.float32)
        east = self._origin_x - origins[..., :1]
        north = self._origin_y - origins[..., 1:]
        metres: Floats = np.sqrt(east * east + north * north)
        return metres

    def origin_kernels(self, distance_m: Floats) -> tuple[Floats, Floats]:
        """Compute the kernels of `ORIGIN_KERNELS` at these distances, except the constant one."""
        nearby = np.exp(distance_m * (-1 / self._constants.origin_scale_m))
        # The cap keeps the result from being subnormal, which is slow.
        same = np.exp(np.maximum(distance_m * (-1 / self._constants.same_origin_m), -50))
        return nearby, same

    @cached_property
    def time_kernels(self) -> Floats:
        """Each of `TIME_KERNELS`, by the hour of the trip under way and that of a training trip.

        Hours are alike only on days of one kind, so a weekend borrows from other weekend hours
        before it borrows from weekdays. An unknown hour gets the mean for two training trips.
        """
        hours = np.arange(HOURS_PER_WEEK)
        same_kind = self._is_weekend[:, None] == self._is_weekend
        same_day = hours[:, None] // 24 == hours // 24
        cosine = np.cos((hours[:, None] - hours) * np.pi / 12)
        similar_hour = same_kind * np.exp(self._constants.hour_concentration * (cosine - 1))
        same_hour = same_kind * np.exp(self._constants.same_hour_concentration * (cosine - 1))
        any_time = np.ones_like(cosine)
        known = np.array([any_time, same_kind, similar_hour, same_hour, same_day * same_hour])

        counts = np.bincount(self.hour[self.hour != UNKNOWN], minlength=HOURS_PER_WEEK) + 1e-9
        shares = counts / counts.sum()
        means = np.einsum("kij,i,j->k", known, shares, shares)
        kernels: Floats = np.tile(means[:, None, None], (HOURS_PER_WEEK + 1, HOURS_PER_WEEK + 1))
        kernels[:, :UNKNOWN, :UNKNOWN] = known
        return kernels

    def vehicle_numbers(self, names: Sequence[str]) -> Ints:
        """Look up each vehicle's index; `UNKNOWN` if it made none of the trips."""
        return np.array([self._vehicle_numbers.get(name, UNKNOWN) for name in names])

    def same_vehicle(self, names: Sequence[str]) -> Floats:
        """Mark each vehicle's trips with 1. An unknown one gets the mean for two training trips."""
        numbers = self.vehicle_numbers(names)
        is_own: Floats = (self.vehicle == numbers[:, None]).astype(np.float32)
        is_own[numbers == UNKNOWN] = self._same_vehicle_probability
        return is_own
