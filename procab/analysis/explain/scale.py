"""Express costs as seconds of driving (Ziebart 2010, figure 12.3), or else as metres.

No weight can be read alone: a kilometre has a class, a speed band and lanes, and pays for all
three. So these figures are totals, averaged over the roads as the fleet drove them.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from procab._util import Bools, Floats
from procab.core.maxent import Feature
from procab.model import (
    ANY_PERIOD,
    CLASS_FEATURES,
    LANE_FEATURES,
    LENGTH,
    SPEED_FEATURES,
    FeatureKind,
    FittedModel,
    Unit,
    column_name,
    find_rare_features,
)

# The kinds of road that a kilometre is priced for, with their names in the output.
ROAD_KIND_NAMES = {
    **{feature: name for name, feature in CLASS_FEATURES.items()},
    **{feature: f"{name} km/h" for name, feature in SPEED_FEATURES.items()},
    **{feature: name for name, feature in LANE_FEATURES.items()},
}
# A kind of road with a smaller share of the distance driven is not listed.
MIN_DISTANCE_SHARE = 1e-6
# This is added to every turn's count, so that a model without trips is averaged over its map.
TURN_PSEUDOCOUNT = 1e-9


class _RoadKind(NamedTuple):
    """A class, a speed band or a number of lanes that the trips drove on.

    Attributes:
        feature: The feature that counts its kilometres.
        name: Its name in the output.
        turn_counts: How often each turn was taken; zero unless it enters a road of this kind.
        km: The distance driven on roads of this kind.
    """

    feature: Feature
    name: str
    turn_counts: Floats
    km: float

    def per_km(self, turn_values: Floats) -> float:
        """Average a value of each turn over the kilometres driven on this kind of road."""
        mean: float = (self.turn_counts * turn_values).sum() / self.km
        return mean


class CostScale:
    """Converts the model's weights, or changes of them, to a unit that people know.

    Attributes:
        is_timed: Whether the travel times were observed. If not, they are those at the limits.
        unit: "seconds"; or "metres" if the trips have no times and the map has no speeds; or
            "links" if it has no lengths either.
        per_cost: How many of those are in one unit of cost, such that the routes driven cost as
            much as their travel time, or their length.
    """

    def __init__(self, model: FittedModel) -> None:
        entered = model.network.turn_segments[1]
        self._features = model.features
        self._is_on_land = ~model.network.is_ferry[entered]
        self._map_columns = model.feature_columns()
        self._rare = find_rare_features(self._map_columns, model.training.turn_counts)
        self._turn_counts = model.training.turn_counts + TURN_PSEUDOCOUNT
        if not model.training.turn_counts.any():
            # A shared model may have no counts. Its remarks say which weights would spoil a mean.
            self._rare = model.logit_statistics.unidentified.keys() & model.features
            for feature in self._rare & ROAD_KIND_NAMES.keys():
                self._turn_counts[self._map_columns[feature] > 0] = 0
        self.is_timed = bool(model.travel_times.size) and model.training.mostly_timed
        seconds = model.travel_time_s(ANY_PERIOD) if self.is_timed else model.network.free_flow_s
        self._travel_time_s = seconds[entered]
        self._defaulted = model.network.links.defaulted
        self.unit = "seconds" if self.is_timed or "speed" not in self._defaulted else "metres"
        if not (self.is_timed or model.network.has_lengths):
            self.unit = "links"
        by_turn = {
            "seconds": self._travel_time_s,
            "metres": model.network.shapes.length[entered],
            "links": np.ones(len(entered)),
        }[self.unit]
        total_cost = (self._turn_counts * model.cost).sum()
        self.per_cost = float((self._turn_counts * by_turn).sum() / total_cost)
        # These features grow with a segment's length. The others are counted once for each turn.
        self._length_columns = {
            feature: column
            for feature, column in self._map_columns.items()
            if feature.unit in (Unit.KM, Unit.MINUTE)
        }

    def convert(self, cost: float) -> float:
        """Convert a cost, and round it to a tenth of the unit."""
        return round(self.per_cost * cost, 1) + 0.0  # Adding zero turns -0.0 into 0.0.

    def length_cost(self, weights: Floats) -> Floats:
        """Compute the cost of the segment that each turn enters, by its kind of road alone."""
        return self._weighted_sum(weights, self._length_columns)

    @cached_property
    def enters_rare_road(self) -> Bools:
        """For each turn, whether it enters a kind of road that was too seldom driven to price."""
        is_rare = np.array([feature in self._rare for feature in self._features], np.float64)
        return self.length_cost(is_rare) > 0

    def roads(self, weights: Floats) -> list[dict[str, Any]]:
        """List the cost and the travel time of a kilometre of each kind of road that was driven."""
        cost = self.length_cost(weights)
        rows = []
        for kind in self._road_kinds:
            row: dict[str, Any] = {"by": str(kind.feature.kind), "kind": kind.name}
            row[f"{self.unit}_per_km"] = self.convert(kind.per_km(cost))
            if self.unit == "seconds":
                row["driving_seconds_per_km"] = round(kind.per_km(self._travel_time_s), 1)
            rows.append(row | {"km_driven": round(kind.km, 1), "rare": kind.feature in self._rare})
        return rows

    def turns(self, weights: Floats) -> list[dict[str, Any]]:
        """List the cost and the count of each kind of turn, and of other features of junctions."""
        return [
            {
                "kind": feature.label,
                self.unit: self.convert(weights[index]),
                "times": round((self._turn_counts * self._map_columns[feature]).sum()),
                "rare": feature in self._rare,
                "column": feature.kind in (FeatureKind.LINK_COLUMN, FeatureKind.TURN_COLUMN),
            }
            for index, feature in self._junction_features.items()
        ]

    def costs(self, weights: Floats) -> Floats:
        """Compute the figures of `roads` and then of `turns` as costs, without rounding."""
        cost = self.length_cost(weights)
        road_costs = [kind.per_km(cost) for kind in self._road_kinds]
        turn_costs = [weights[index] for index in self._junction_features]
        return np.array(road_costs + turn_costs)

    def attributes(self, weights: Floats) -> list[dict[str, Any]]:
        """List the cost of each of the user's road attributes, for one unit over a kilometre."""
        return [
            {
                "name": column_name(feature),
                f"{self.unit}_per_km": float(f"{self.per_cost * weight:.4g}"),
            }
            for feature, weight in zip(self._features, weights, strict=True)
            if feature.kind == FeatureKind.ATTRIBUTE
        ]

    @cached_property
    def _road_kinds(self) -> list[_RoadKind]:
        """The kinds of road that were driven, except those that are only the map's defaults."""
        if "length" in self._defaulted:
            return []
        total_km = (self._turn_counts * self._length_columns[LENGTH]).sum()
        without_class = {LENGTH: "any road"} if FeatureKind.CLASS in self._defaulted else {}
        kinds = []
        for feature, name in (without_class | ROAD_KIND_NAMES).items():
            if feature in self._length_columns and feature.kind not in self._defaulted:
                km = self._length_columns[feature]
                # A ferry is priced by its time, so its features are not real kilometres.
                turn_counts = self._turn_counts * (km > 0) * self._is_on_land
                km_driven = (turn_counts * km).sum()
                if km_driven > MIN_DISTANCE_SHARE * total_km:
                    kinds.append(_RoadKind(feature, name, turn_counts, km_driven))
        return kinds

    @cached_property
    def _junction_features(self) -> dict[int, Feature]:
        """The model's features that are counted once for each turn and occur, by their index."""
        return {
            index: feature
            for index, feature in enumerate(self._features)
            if feature in self._map_columns
            and feature not in self._length_columns
            and self._map_columns[feature].any()
        }

    def _weighted_sum(self, weights: Floats, columns: dict[Feature, Floats]) -> Floats:
        """Compute each turn's cost from those of the model's features that are in `columns`."""
        cost = np.zeros(len(self._turn_counts))
        for feature, weight in zip(self._features, weights, strict=True):
            if weight and feature in columns:
                cost += weight * columns[feature]
        return cost
