"""The layers that colour the roads of the page's map: traffic, preference, cost and speed.

A road's own fitted cost is not among them. Cost can move from one segment to the next without
changing any route, so its value there means nothing.
"""

from typing import Any

import numpy as np
import pandas as pd

from procab._util import Floats
from procab.analysis.explain import CostScale
from procab.context import PERIOD
from procab.learn import MAX_EXCESS_KMH
from procab.model import ANY_PERIOD
from procab.report.preferences import change_percent
from procab.report.privacy import PrivacyFilter

# A segment has a speed if so many passes were timed there.
MIN_TIMED_PASSES = 5

Layer = dict[str, Any]
Values = list[int | None]


def road_figures(privacy: PrivacyFilter, streets: pd.DataFrame) -> dict[str, Any]:
    """Compute the layers for the roads whose traffic may be shown. `streets` were tested.

    Returns:
        The indices of those `roads`, the names of the `periods`, and the `layers`. A layer has a
        row of `values` for any time, and perhaps one for each period, which is None if it is the
        same. A value is None where the data are too thin.
    """
    shown = _ShownRoads(privacy)
    layers = [shown.traffic(), shown.preference(streets), shown.cost(), shown.speed()]
    return {
        "roads": shown.roads.tolist(),
        "periods": ["any time", *privacy.model.periods.names],
        "layers": [layer for layer in layers if layer],
    }


class _ShownRoads:
    """Builds each layer, or None if the model has nothing to show in it."""

    def __init__(self, privacy: PrivacyFilter) -> None:
        self._privacy = privacy
        self._model = privacy.shown_model_and_times
        self._network = self._model.network
        self.roads = np.flatnonzero(privacy.passes.reshape(-1, 2).sum(axis=1))

    def traffic(self) -> Layer:
        trips = "the training trips"
        if self._model.training.counted_trips:
            trips = f"a sample of {self._model.training.whole_trips:,} training trips"
        caption = f"How often {trips} drove each road, in both directions."
        return {
            "name": "Traffic",
            "unit": "passes",
            "scale": "counts",
            "caption": caption if len(self.roads) else "No road has enough vehicles to be shown.",
            "values": [_round_or_none(self._sum_directions(self._privacy.passes))],
        }

    def preference(self, streets: pd.DataFrame) -> Layer | None:
        streets = streets[streets["name"].isin(self._privacy.shown_streets())]
        if streets.empty:
            return None
        change = change_percent(streets["km"], streets["otherwise_km"]) * streets["stands_out"]
        by_street = pd.Series(change.to_numpy(), streets["name"])
        by_road = by_street.reindex(self._network.street_names(2 * self.roads))
        return {
            "name": "Sought and avoided",
            "unit": "%",
            "scale": "diverging",
            "caption": "How much more or less each street is driven, as a whole, than its kind of "
            "road and its junctions explain. It does not stand out if chance or other streets "
            "account for that.",
            "values": [_round_or_none(by_road.to_numpy())],
            "breaks": [-33, -5, 5, 50],
            "labels": [
                "avoided: over a third less",
                "avoided",
                "does not stand out",
                "sought",
                "sought: half as much again, or more",
            ],
            "thin": "too few trips to tell, or no name",
        }

    def cost(self) -> Layer | None:
        model = self._model
        scale = CostScale(model)
        if not (len(self.roads) and scale.length_cost(model.weights_without_offsets).any()):
            return None
        passes = self._privacy.passes
        km_driven = self._sum_directions(passes * self._network.shapes.length / 1000)

        def cost_per_km(weights: Floats) -> Values:
            by_segment = np.full(self._network.segment_count, np.nan)
            by_turn = np.where(scale.enters_rare_road, np.nan, scale.length_cost(weights))
            by_segment[self._network.turn_segments[1]] = scale.per_cost * by_turn
            total = self._sum_directions(np.where(passes > 0, passes * by_segment, 0))
            # The sum over class, speed band and lanes may fail for an unusual combination.
            return _round_or_none(_ratio(np.where(total > 0, total, np.nan), km_driven))

        values = [cost_per_km(model.weights_without_offsets)]
        for name in model.periods.names:
            level = model.effects.level_index.get((PERIOD, name))
            levels = np.array([] if level is None else [level], np.int64)
            change = model.effects.weights.sum_rows(levels, len(model.weights))
            values.append(cost_per_km(model.weights_without_offsets + change))
        return _by_period(
            values,
            name="Learned cost",
            unit="m/km" if scale.unit == "metres" else "s/km",
            scale="rising",
            caption=f"The {scale.unit} that a kilometre feels like on each kind of road, as under "
            "Preferences, without its junctions. A single road's own cost cannot be measured.",
            unchanged="The trips show no other preferences in this period.",
            thin="too little of this kind was driven",
        )

    def speed(self) -> Layer | None:
        model = self._model
        network = self._network
        if not (len(self.roads) and model.travel_times.size):
            return None
        traffic = self._privacy.passes
        lists_passes = len(model.passes.segment) or len(model.pass_totals)

        def speeds_kmh(period: int) -> Values:
            seconds = model.travel_time_s(period)
            if lists_passes:
                timed = self._privacy.timed_passes[period]
            else:
                # An older model learned also from the passes that are too fast to be true.
                max_m = seconds * (network.free_flow_kmh + MAX_EXCESS_KMH) / 3.6
                timed = np.where(network.shapes.length <= max_m, traffic, 0.0)
            weight = traffic * (timed >= MIN_TIMED_PASSES)
            metres = self._sum_directions(weight * network.shapes.length)
            return _round_or_none(3.6 * _ratio(metres, self._sum_directions(weight * seconds)))

        return _by_period(
            list(map(speeds_kmh, [ANY_PERIOD, *range(len(model.periods.names))])),
            name="Speed",
            unit="km/h",
            scale="falling",
            caption="The mean speed behind the model's travel times, with waits at junctions. "
            "Where passes are few, it leans towards that of similar roads.",
            unchanged="It is no different in this period.",
            thin="too few timed passes",
        )

    def _sum_directions(self, by_segment: Any) -> Floats:
        """Add up the values of the two segments of each road that is shown."""
        sums: Floats = by_segment.reshape(-1, 2)[self.roads].sum(axis=1, dtype=np.float64)
        return sums


def _by_period(values: list[Values], **description: str) -> Layer:
    """Make a layer of the values at any time, and of those in each period that differ."""
    any_time, *periods = values
    return {**description, "values": [any_time, *(None if v == any_time else v for v in periods)]}


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    ratios: Floats = numerators / np.where(denominators > 0, denominators, np.nan)
    return ratios


def _round_or_none(values: Floats) -> Values:
    return [round(value) if np.isfinite(value) else None for value in values.tolist()]
