"""The traffic, costs and speeds that colour the roads of the page's map."""

from typing import Any

import numpy as np

from procab._util import Floats
from procab.analysis.explain import CostScale
from procab.context import PERIOD
from procab.model import ANY_PERIOD, ContextKey, CostCache, FittedModel
from procab.predict.forecast import grid_cells
from procab.report.privacy import PrivacyFilter

# Cost can move from a segment to the next without changing any route, and a short segment pays
# for a whole junction. So costs are averaged over each street's part of a grid cell this wide.
COST_CELL_M = 400.0


def road_figures(model: FittedModel, privacy: PrivacyFilter) -> dict[str, Any]:
    """Compute the traffic, the cost and the speed of each road whose traffic may be shown.

    Returns:
        The indices of those `roads`, their `passes`, and their `cost` and `speed` in each of the
        `periods`. The first period is "any time". In the others, None means as in the first.
        Costs are in `unit`. If that is metres, there are no speeds.
    """
    network = model.network
    passes = privacy.passes.astype(np.float64)
    road_passes = _sum_directions(passes)
    roads = np.flatnonzero(road_passes)
    metres_driven = _sum_directions(passes * network.shapes.length)[roads]
    cost_cache = CostCache(model)
    street_costs = _StreetCosts(model, privacy)

    def cost_per_km(*levels: int) -> list[int | None]:
        cost = cost_cache.costs_for(ContextKey(levels)).walks.cost
        return _round_or_none(street_costs.cost_per_km(cost)[roads])

    def speeds_kmh(period: int) -> list[int | None] | None:
        if street_costs.scale.unit == "metres":
            return None
        seconds = _sum_directions(passes * model.travel_time_s(period))[roads]
        return _round_or_none(3.6 * metres_driven / np.where(seconds > 0, seconds, np.nan))

    pooled_speeds = speeds_kmh(ANY_PERIOD)
    periods: list[dict[str, Any]] = [
        {"name": "any time", "cost": cost_per_km(), "speed": pooled_speeds}
    ]
    for period, name in enumerate(model.periods.names):
        level = model.effects.level_index.get((PERIOD, name))
        speeds = speeds_kmh(period)
        periods.append(
            {
                "name": name,
                "cost": None if level is None else cost_per_km(level),
                "speed": None if speeds == pooled_speeds else speeds,
            }
        )
    return {
        "roads": roads.tolist(),
        "passes": _round_or_none(road_passes[roads]),
        "periods": periods,
        "timed": bool(model.travel_times.size),
        "unit": street_costs.scale.unit,
    }


class _StreetCosts:
    """Averages turn costs, weighted by traffic, over the roads of one street in one grid cell.

    A turn counts for the road that it enters. Unnamed roads of one class count as one street.
    """

    def __init__(self, model: FittedModel, privacy: PrivacyFilter) -> None:
        roads = model.network.roads
        shapes = model.network.shapes
        is_named = np.array(roads.names)[roads.name_index] != ""
        street = np.where(is_named, roads.name_index, -1 - roads.road_class)
        midpoints = shapes.point_at(2 * np.arange(len(roads)), shapes.length[::2] / 2)
        keys = np.column_stack([street, grid_cells(midpoints, COST_CELL_M)])
        _, self._road_group = np.unique(keys, axis=0, return_inverse=True)

        _, to_segment = model.network.turn_segments
        self._turn_group = self._road_group[to_segment >> 1]
        self._turn_counts = model.training.turn_counts * privacy.is_segment_shown[to_segment]
        self.scale = CostScale(model)
        km = self._sum_by_group(shapes.length[to_segment] / 1000)
        self._km_driven = np.where(km > 0, km, np.nan)

    def cost_per_km(self, turn_cost: Floats) -> Floats:
        """Compute what a kilometre of each road feels like; NaN without traffic."""
        by_group = self.scale.per_cost * self._sum_by_group(turn_cost) / self._km_driven
        return np.asarray(by_group[self._road_group])

    def _sum_by_group(self, by_turn: Floats) -> Floats:
        sums = np.bincount(self._turn_group, self._turn_counts * by_turn, len(self._road_group))
        return sums.astype(np.float64)


def _sum_directions(by_segment: Floats) -> Floats:
    """Add up the values of each road's two segments."""
    return by_segment[::2] + by_segment[1::2]


def _round_or_none(values: Floats) -> list[int | None]:
    return [round(value) if np.isfinite(value) else None for value in values.tolist()]
