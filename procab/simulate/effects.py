"""Context effects to plant in a simulation: rush hours, rain, two kinds of driver, incidents."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from procab._util import Ints
from procab.core.paths import Walks
from procab.io import iso_times, local_hours
from procab.model import road_feature_matrix
from procab.simulate.drivers import Drivers

# What each context adds to the fleet's feature weights.
WEIGHT_CHANGES = {
    "weekday rush hours": {"km of primary": 4.0},
    "rain": {"km of trunk": 4.0},
    "even-numbered vehicles": {"km of residential": -2.5, "left": 1.0},
}
INCIDENT_COSTS = {"accident": 4.0, "construction": 1.0}
RUSH_HOURS = (7, 8, 9, 16, 17, 18)
# Time is cut into intervals, each with its own weather and incidents.
INTERVAL_S = 6 * 3600
RAIN_PROBABILITY = 0.3
INCIDENTS_PER_INTERVAL = 12
MIN_MAIN_ROAD_KMH = 50


class _Interval(NamedTuple):
    is_raining: bool
    incident_road: Ints
    incident_kind: NDArray[np.str_]


class PlantedEffects:
    """The true weather, incidents and costs at any time. They depend only on the seed."""

    def __init__(self, drivers: Drivers, seed: int) -> None:
        network = drivers.network
        self._drivers = drivers
        self._seed = seed
        self._features = road_feature_matrix(network)
        self._road_entered = network.turn_segments[1] >> 1
        self._main_roads = np.flatnonzero(network.roads.speed_limit_kmh[:, 0] >= MIN_MAIN_ROAD_KMH)
        self._cached_walks = lru_cache(4)(self._build_walks)

    def weather(self, time: float) -> str:
        return "rain" if self._draw_interval(_interval_at(time)).is_raining else "dry"

    def walks(self, vehicle: int, time: float) -> Walks:
        """Return the route distribution of a trip that this vehicle begins at this time."""
        day, hour = divmod(local_hours(np.array([time]), self._drivers.network.timezone)[0], 24)
        is_rush_hour = day % 7 < 5 and hour in RUSH_HOURS
        # In the order of WEIGHT_CHANGES.
        change_applies = (is_rush_hour, self.weather(time) == "rain", vehicle % 2 == 0)
        return self._cached_walks(change_applies, _interval_at(time))

    def incidents(self, start: float, end: float) -> pd.DataFrame:
        """Tabulate the incidents between two times, each at the middle of its road."""
        shapes = self._drivers.network.shapes
        tables = []
        for number in range(_interval_at(start), _interval_at(end) + 1):
            _, road, kind = self._draw_interval(number)
            lon, lat = shapes.unproject(shapes.point_at(2 * road, shapes.length[2 * road] / 2)).T
            span = iso_times(INTERVAL_S * np.array([number, number + 1], np.float64))
            columns = {"kind": kind, "start": span[0], "end": span[1], "lat": lat, "lon": lon}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables)

    def _draw_interval(self, number: int) -> _Interval:
        # Each interval has a generator of its own, so the order of the calls does not matter.
        rng = np.random.default_rng([self._seed, number])
        return _Interval(
            is_raining=rng.random() < RAIN_PROBABILITY,
            incident_road=rng.choice(self._main_roads, INCIDENTS_PER_INTERVAL),
            incident_kind=rng.choice(list(INCIDENT_COSTS), INCIDENTS_PER_INTERVAL),
        )

    def _build_walks(self, change_applies: tuple[bool, ...], interval_number: int) -> Walks:
        base = self._drivers.walks
        cost = base.cost.copy()
        for change in itertools.compress(WEIGHT_CHANGES.values(), change_applies):
            cost += self._features.cost(self._features.weights(change))
        interval = self._draw_interval(interval_number)
        for road, kind in zip(interval.incident_road, interval.incident_kind, strict=True):
            cost[self._road_entered == road] += INCIDENT_COSTS[kind]
        return Walks(base.hierarchy, cost)


def _interval_at(time: float) -> int:
    return int(time // INTERVAL_S)
