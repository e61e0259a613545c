"""Turn places into terminals: the positions at which their routes begin or end, with costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, group_sums, indptr_from_sizes
from procab.core.paths import Terminals
from procab.model import ContextCosts
from procab.network import Network
from procab.predict.routing.end_positions import EndPositions, EndScorer
from procab.predict.routing.locator import QueryLocator
from procab.predict.routing.queries import ORIGIN, RouteQueries, RowErrors
from procab.predict.snap import MAX_SNAP_DISTANCE_M, SEARCHES, Search
from procab.predict.snap_limits import SnapLimits
from procab.traces import Ends

# The score of a position is converted to a cost at no more than the inverse of this.
MIN_COST_WEIGHT = 0.05
# The nearest road with a given bearing may lie beyond all the usual searches.
WIDEST_SEARCH = Search(MAX_SNAP_DISTANCE_M, skips_cut_off_roads=True)


class PlaceTerminals(NamedTuple):
    """The positions of some origins, or of some destinations.

    Attributes:
        terminals: A set for each place. Costs and values run from a position to the end of its
            segment, so that those of a destination are negative.
        offset: The metres along its segment of each position.
        xy: Each place's point on the map's plane.
        errors: Why some places have no position, by their index.
        nearest_segment: The segment of each place's nearest position, even if it is closed; or -1.
        nearest_offset: The metres along that segment.
    """

    terminals: Terminals
    offset: Floats
    xy: Floats
    errors: RowErrors
    nearest_segment: Ints
    nearest_offset: Floats


def find_terminals(
    network: Network,
    scorer: EndScorer,
    ends: Ends,
    end: int,
    vehicle: str,
    context_costs: ContextCosts,
    segment_values: Floats,
    limits: SnapLimits | None = None,
) -> PlaceTerminals:
    """Find and price the positions of some points, links and nodes, at one end of their routes.

    A position that scores less than the best of its point has a cost of access. It is set so that
    the cheapest route is the one whose endpoint pair would score best.
    """
    xy, fixed, errors = QueryLocator(network).locate_ends(ends, end)
    count = len(xy)
    no_heading = np.full(count, np.nan)
    vehicles = np.full(count, vehicle, object)
    places = RouteQueries(np.arange(count), xy, xy, no_heading, vehicles, fixed=(fixed, fixed))
    found, snap_errors = connected_positions(
        network, scorer, places.drop(list(errors)), [end], context_costs, limits
    )
    merged = EndPositions.merge(found, count)

    kept = np.flatnonzero(~merged.is_barred)
    place = group_ids(merged.indptr)[kept]
    positions = merged.positions.take(kept)
    best_score = np.full(count, -np.inf)
    np.maximum.at(best_score, place, merged.score[kept])
    access = (best_score[place] - merged.score[kept]) / max(-scorer.cost_weight, MIN_COST_WEIGHT)
    segment = network.state_segment[positions.state]
    rest = 1 - positions.offset / network.shapes.length[segment]
    sign = 1 if end == ORIGIN else -1
    terminals = Terminals(
        positions.state,
        indptr_from_sizes(np.bincount(place, minlength=count)),
        access + sign * merged.cost_to_end[kept],
        sign * rest[:, None] * segment_values[segment],
    )
    nearest = np.where(np.diff(merged.indptr) > 0, merged.indptr[:-1], -1)
    return PlaceTerminals(
        terminals,
        positions.offset,
        xy,
        errors | snap_errors,
        np.append(network.state_segment[merged.positions.state], -1)[nearest],
        np.append(merged.positions.offset, 0)[nearest],
    )


def connected_positions(
    network: Network,
    scorer: EndScorer,
    places: RouteQueries,
    ends: Sequence[int],
    context_costs: ContextCosts,
    limits: SnapLimits | None = None,
) -> tuple[list[tuple[Ints, EndPositions]], RowErrors]:
    """Give each point the positions of the first search that finds one which is not cut off.

    If none does, or for a link or a node, they are those of the first search.

    Args:
        network: The roads.
        scorer: Finds and scores the positions.
        places: The places.
        ends: The end of a route for which they are scored, and any other that they must serve as.
        context_costs: The closures.
        limits: The limits of the points, by their `row`.
    """
    end = ends[0]
    is_limited = limits is not None and limits.can_bind

    def within_limits(found: EndPositions, rows: Ints) -> EndPositions:
        if limits is None or not is_limited:
            return found
        point = rows[group_ids(found.indptr)]
        return select_positions(found, limits.allow(network, found.positions, point))

    nearest = scorer.positions(places, end, SEARCHES[0], context_costs)
    errors = scorer.snap_errors(places, end, nearest.indptr)
    nearest = within_limits(nearest, places.row)
    is_open = ~places.is_fixed(end) & ~np.isin(places.row, list(errors))
    if is_open.any():
        is_open &= ~_any_connected(scorer, nearest, ends)
    is_moved = np.zeros(len(is_open), bool)
    found = []
    for search in (*SEARCHES[1:], WIDEST_SEARCH) if is_limited else SEARCHES[1:]:
        if len(rows := np.flatnonzero(is_open & ~is_moved)):
            further = scorer.positions(places.take(rows), end, search, context_costs)
            further = within_limits(further, places.row[rows])
            connected = np.flatnonzero(_any_connected(scorer, further, ends))
            found.append((places.row[rows[connected]], further.take(connected)))
            is_moved[rows[connected]] = True
    unmoved = np.flatnonzero(~is_moved)
    return [*found, (places.row[unmoved], nearest.take(unmoved))], errors


def select_positions(found: EndPositions, is_kept: Bools) -> EndPositions:
    """Keep some of the positions of each place."""
    rows = np.flatnonzero(is_kept)
    columns = found.score[rows], found.cost_to_end[rows], found.is_barred[rows]
    indptr = indptr_from_sizes(is_kept)[found.indptr]
    return EndPositions(found.positions.take(rows), indptr, *columns)


def _any_connected(scorer: EndScorer, found: EndPositions, ends: Sequence[int]) -> Bools:
    is_cut_off = np.any([scorer.cut_off(end)[found.positions.state] for end in ends], axis=0)
    return group_sums(~is_cut_off, found.indptr) > 0
