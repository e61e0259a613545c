"""How a batch of trips moves from each fix to the next, before any matching."""

from functools import cached_property

import numpy as np

from procab.arrays import Floats, Ints, group_medians, owners
from procab.globe import distances
from procab.network import Network
from procab.traces import Trips

# Where there are no times, the distance between fixes stands in for them at this speed.
ASSUMED_SPEED = 10.0
HEADWAY_SECONDS = 8.0


class Motion:
    """Values for each fix. Those that look back to the fix before are NaN at a trip's first.

    Attributes:
        seconds: Since the fix before; NaN also in a trip without times.
        metres: The straight distance from the fix before.
    """

    def __init__(self, trips: Trips, network: Network) -> None:
        self.trips, self.bounds, self.trip = trips, trips.bounds, owners(trips.bounds)
        self.time = trips.column("time")
        self.xy = network.shapes.project(trips.column("lat"), trips.column("lon"))
        self.xy = np.nan_to_num(self.xy, posinf=1e10, neginf=-1e10)  # the map's antipode
        self.seconds = self.time - self.before(self.time)
        self.metres = distances(self.xy, self.before(self.xy))

    def before(self, values: Floats) -> Floats:
        shifted = np.roll(values, 1, axis=0)
        shifted[self.bounds[:-1]] = np.nan
        return shifted

    def typical(self, values: Floats) -> Floats:
        """For each fix, the median of its trip's values."""
        return group_medians(values, self.bounds)[self.trip]

    @cached_property
    def interval(self) -> Floats:
        """Seconds since the fix before, guessed if need be."""
        return np.where(np.isnan(self.time), self.metres / ASSUMED_SPEED, self.seconds)

    @cached_property
    def clock(self) -> Ints:
        """Milliseconds that only ever rise, and count a long silence as a minute."""
        return np.cumsum(np.round(1000 * np.nan_to_num(self.interval).clip(0.001, 60)), dtype=np.int64)

    def earlier_by(self, seconds: float) -> Ints:
        """The last fix of the same trip that is at least this much older, or else its first."""
        fix = np.searchsorted(self.clock, self.clock - int(1000 * seconds), side="right") - 1
        return np.maximum(fix, self.bounds[self.trip])

    @cached_property
    def headway(self) -> Floats:
        """Like `metres`, but averaged over some seconds, so that jitter does not count as driving."""
        earlier = self.earlier_by(HEADWAY_SECONDS)
        steps = np.maximum(np.arange(len(earlier)) - earlier, 1)
        return np.minimum(distances(self.xy, self.xy[earlier]) / steps, self.metres)

    @cached_property
    def speed(self) -> Floats:
        return self.metres / self.seconds
