"""Skim the network: the duration, the length and the logsum between all pairs of places."""

import numpy as np
import pandas as pd

from procab._util import (
    Floats,
    Ints,
    concat_ranges,
    distances,
    group_ids,
    indptr_from_sizes,
    take_groups,
)
from procab.context import TripContext
from procab.core.paths import Skims, SkimTable, Terminals, Walks
from procab.io import hours_of_week
from procab.model import ContextCosts, CostCache
from procab.predict.routing.connectors import Connectors
from procab.predict.routing.end_positions import SAME_POINT_M, EndScorer
from procab.predict.routing.place_terminals import find_terminals
from procab.predict.routing.queries import DESTINATION, ORIGIN, RowErrors
from procab.predict.snap_limits import SnapLimits
from procab.traces import EndKind, Ends


class Skimmer:
    """Computes rows of the matrix between two sets of places, in one context.

    The duration and the length are those of the likeliest route. The logsum is the log of the sum
    of `exp(-cost)` over all routes. Between zones, each is the mean over the pairs of connectors.

    Args:
        cost_cache: The model's costs.
        origins: The connectors of the matrix's rows.
        destinations: Those of its columns.
        context: One row, with the time, the vehicle and the labels of all trips.
        context_costs: The costs, if they are not those of that context.
        scorer: A scorer of the model to reuse, since a new one takes longer than a small matrix.
        limits: Which roads the connectors of the rows, and those of the columns, may stand for.
    """

    def __init__(
        self,
        cost_cache: CostCache,
        origins: Connectors,
        destinations: Connectors,
        context: TripContext,
        *,
        context_costs: ContextCosts | None = None,
        scorer: EndScorer | None = None,
        limits: tuple[SnapLimits | None, SnapLimits | None] = (None, None),
    ) -> None:
        self._model = model = cost_cache.model
        self._connectors = origins, destinations
        if context_costs is None:
            ((_, context_costs),) = cost_cache.groups(context)
        self._walks = context_costs.walks
        self._hour = hours_of_week(context.time, model.timezone)
        (period,) = context.period_indices(model.periods, model.timezone)
        by_segment = np.column_stack([model.travel_time_s(period), model.network.shapes.length])
        scorer = scorer or EndScorer(model)
        self._starts, self._stops = (
            find_terminals(
                model.network,
                scorer,
                each.ends,
                end,
                context.vehicle[0],
                context_costs,
                by_segment,
                limits[end],
            )
            for end, each in enumerate(self._connectors)
        )
        self._start_key, self._stop_key = _place_keys(origins.ends, destinations.ends)
        self._turn_values = by_segment[model.network.turn_segments[1]]
        self._skims = Skims(self._walks, self._turn_values, self._stops.terminals)
        self._stops_by_state = np.argsort(self._stops.terminals.state, kind="stable")

    def errors(self, end: int) -> RowErrors:
        """Tell why some origins, or some destinations, are not on the map, by their index."""
        place = group_ids(self._connectors[end].indptr)
        errors = (self._starts, self._stops)[end].errors
        return {int(place[connector]): why for connector, why in errors.items()}

    def nearest_positions(self, end: int) -> tuple[Ints, Floats]:
        """Give the segment and the offset nearest to each connector at one end; -1 without any."""
        places = (self._starts, self._stops)[end]
        return places.nearest_segment, places.nearest_offset

    def rows(self, origins: Ints) -> Floats:
        """Compute the duration, the length and the logsum from some origins to all destinations.

        Returns:
            The three matrices, stacked. They are NaN where there is no route.
        """
        model = self._model
        first = self._connectors[ORIGIN]
        last = self._connectors[DESTINATION]
        connectors, indptr = take_groups(first.indptr, origins)
        starts = self._starts.terminals.take(connectors)
        table = self._skims.table(_after_first_turn(starts, self._walks, self._turn_values))
        if self._walks.depends_on_ends:
            self._apply_link_size(table, starts)
        self._add_routes_without_turns(table, connectors)
        travel_s, length_m = np.moveaxis(table.values, -1, 0)
        straight_m = distances(self._starts.xy[connectors, None], self._stops.xy[None])
        quantiles = model.durations.quantiles(travel_s.ravel(), straight_m.ravel(), self._hour)
        figures = np.array([quantiles[:, 1].reshape(travel_s.shape), length_m, table.log_sum])

        stays = self._start_key[connectors, None] == self._stop_key
        stays &= np.diff(starts.indptr)[:, None] + np.diff(self._stops.terminals.indptr) > 0
        moves = (table.cost < np.inf) & ~stays

        def place_sums(values: Floats) -> Floats:
            by_origin = np.add.reduceat(values, indptr[:-1], axis=-2)
            sums: Floats = np.add.reduceat(by_origin, last.indptr[:-1], axis=-1)
            return sums

        # As in an assignment, trips within a zone run between different connectors, if it has any.
        weight = np.outer(first.share[connectors], last.share) * moves
        total = place_sums(weight)
        means = place_sums(weight * np.where(moves, figures, 0)) / np.where(total > 0, total, 1)
        has_route = (total > 0) | (place_sums(stays.astype(np.float64)) > 0)
        duration_s, length_m, logsum = np.where(has_route, means, np.nan)
        return np.array([model.known_s(duration_s), model.network.known_m(length_m), logsum])

    def _apply_link_size(self, table: SkimTable, starts: Terminals) -> None:
        """Skim each pair again, with the link sizes between the ends of its cheapest route."""
        walks = self._walks
        stops = self._stops.terminals
        # Those two states are found as values that are carried along the route.
        no_values = np.zeros((walks.graph.arc_count, 2))
        marked_starts = starts._replace(values=np.outer(starts.state, [1.0, 0.0]))
        marked_stops = stops._replace(values=np.outer(stops.state, [0.0, 1.0]))
        skims = Skims(walks, no_values, marked_stops)
        states = skims.table(_after_first_turn(marked_starts, walks, no_values)).values
        for cell in np.argwhere(table.cost < np.inf):
            row, column = cell
            own = walks.between(*states[row, column].astype(np.int64).tolist())
            start = _after_first_turn(starts.take(cell[:1]), own, self._turn_values)
            pair = Skims(own, self._turn_values, stops.take(cell[1:])).table(start)
            for whole, one in zip(table, pair, strict=True):
                whole[row, column] = one[0, 0]

    def _add_routes_without_turns(self, table: SkimTable, connectors: Ints) -> None:
        """Count in the routes whose destination lies ahead of their origin on the same state."""
        starts = self._starts.terminals
        stops = self._stops.terminals
        start, indptr = take_groups(starts.indptr, connectors)
        sorted_states = stops.state[self._stops_by_state]
        first = np.searchsorted(sorted_states, starts.state[start], "left")
        sizes = np.searchsorted(sorted_states, starts.state[start], "right") - first
        stop = self._stops_by_state[concat_ranges(first, sizes)]
        row = np.repeat(group_ids(indptr), sizes)
        start = np.repeat(start, sizes)

        ahead = np.flatnonzero(
            self._starts.offset[start] <= self._stops.offset[stop] + SAME_POINT_M
        )
        row = row[ahead]
        start = start[ahead]
        stop = stop[ahead]
        cost = starts.cost[start] + stops.cost[stop]
        column = group_ids(stops.indptr)[stop]
        np.logaddexp.at(table.log_sum, (row, column), -cost)
        np.minimum.at(table.cost, (row, column), cost)
        best = cost == table.cost[row, column]
        values = starts.values[start[best]] + stops.values[stop[best]]
        table.values[row[best], column[best]] = np.maximum(values, 0)


def _place_keys(origins: Ends, destinations: Ends) -> tuple[Ints, Ints]:
    """Number origins and destinations, with equal numbers where they are one point or one node."""
    ends = Ends.join([origins, destinations])
    is_point = ends.kind == EndKind.POINT
    columns = {"id": ends.id, "lat": ends.lat * is_point, "lon": ends.lon * is_point}
    key = pd.DataFrame(columns).fillna(0).groupby(list(columns)).ngroup().to_numpy()
    # A route from a link to itself drives that link.
    key = np.where(ends.kind == EndKind.LINK, -1 - np.arange(len(key)), key)
    return key[: len(origins.kind)], key[len(origins.kind) :]


def _after_first_turn(starts: Terminals, walks: Walks, turn_values: Floats) -> Terminals:
    """Move origins on by one turn, so that no walk can reach a position that lies behind them."""
    turns, indptr = take_groups(walks.graph.indptr, starts.state)
    is_open = walks.cost[turns] < np.inf
    start = group_ids(indptr)[is_open]
    turns = turns[is_open]
    return Terminals(
        walks.graph.target[turns],
        indptr_from_sizes(is_open)[indptr[starts.indptr]],
        starts.cost[start] + walks.cost[turns],
        starts.values[start] + turn_values[turns],
    )
