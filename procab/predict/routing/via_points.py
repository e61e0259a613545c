"""Predict a route through several points, as legs that join without a forbidden turn.

Each via point gets one state and one position, at which a leg ends and the next begins. These are
chosen together, by the Viterbi algorithm over the scores of the legs' endpoint pairs. A state knows
how it was reached, so a turn restriction holds even if a via point lies inside it.
"""

import itertools
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids
from procab.model import ContextCosts
from procab.network import Network
from procab.predict.errors import UnanswerableError, UnplacedPointError
from procab.predict.route import Routes
from procab.predict.routing.end_positions import EndPositions, EndScorer
from procab.predict.routing.endpoints import (
    CLOSED_ERROR,
    NO_ROUTE_ERROR,
    EndpointChooser,
    EndpointPairs,
)
from procab.predict.routing.place_terminals import connected_positions, select_positions
from procab.predict.routing.predictor import RoutePredictor
from procab.predict.routing.queries import DESTINATION, ORIGIN, RouteQueries
from procab.predict.snap import MAX_CANDIDATES, SnapCandidates
from procab.predict.snap_limits import SnapLimits

# A vehicle turns round at a via point only this far from a junction. Any nearer, it would be making
# a turn of that junction, which the map may forbid.
MIN_TURNING_CLEARANCE_M = 15.0

# A state, and the centimetres along its road in the direction in which that was drawn.
Position = tuple[int, int]


class _Chain(NamedTuple):
    """The best choice of endpoint pairs that leads to a position."""

    score: float
    pairs: tuple[int, ...]


class ViaRouter:
    """Predicts routes through via points, and from points whose snapping is limited.

    Attributes:
        scorer: Finds and scores the positions near points.
    """

    def __init__(self, predictor: RoutePredictor) -> None:
        self._predictor = predictor
        self._chooser = EndpointChooser(predictor.model)
        self.scorer = EndScorer(predictor.model)

    def route(
        self,
        xy: Floats,
        limits: SnapLimits,
        context_costs: ContextCosts,
        *,
        may_turn_round: bool,
        count: int = 1,
    ) -> Routes:
        """Predict the legs between consecutive points. The `row` of each is its number.

        Args:
            xy: The points, on the map's plane.
            limits: Which roads each may stand for.
            context_costs: The costs and the closures.
            may_turn_round: Whether a leg may begin with a U-turn in a two-way street.
            count: How many routes to find for each leg. Above 1, it suits only a single leg.

        Raises:
            UnplacedPointError: A point has no road within its limits.
            UnanswerableError: No permitted route passes all the points.
        """
        predictor = self._predictor
        network = predictor.model.network
        positions = _positions(network, self.scorer, xy, limits, context_costs)
        legs = np.arange(len(xy) - 1)
        starts = positions.take(legs)
        # A via point's score counts once, with the leg that ends there.
        starts.score[starts.indptr[1] :] = 0
        queries = RouteQueries.between_points(xy[:-1], xy[1:])
        pairs = self._chooser.pair_up(queries, starts, positions.take(legs + 1), context_costs)
        has_all_legs = len(pairs.queries.row) == len(legs)
        is_kept = _joining_pairs(network, pairs, may_turn_round) if has_all_legs else None
        if is_kept is None:
            raise UnanswerableError(CLOSED_ERROR if context_costs.closed.any() else NO_ROUTE_ERROR)
        batches = pairs.select(is_kept).without_needless_moves().by_walks(context_costs.walks)
        routes = Routes.concatenate([predictor.predict_between(*batch, count) for batch in batches])
        routes = routes.take(np.argsort(routes.row, kind="stable"))
        if len(legs) > 1:
            _close_gaps(network, routes)
        return routes


def _positions(
    network: Network, scorer: EndScorer, xy: Floats, limits: SnapLimits, context_costs: ContextCosts
) -> EndPositions:
    """List and score the positions of all points."""
    places = RouteQueries.between_points(xy, xy)
    first, vias, last = np.split(places.row, [1, len(xy) - 1])
    parts = []
    for rows, ends in ((first, [ORIGIN]), (last, [DESTINATION]), (vias, [DESTINATION, ORIGIN])):
        if len(rows):
            found, _ = connected_positions(
                network, scorer, places.take(rows), ends, context_costs, limits
            )
            parts += [(r, _as_via(scorer, p) if rows is vias else p) for r, p in found]
    positions = EndPositions.merge(parts, len(xy))
    if len(unplaced := np.flatnonzero(np.diff(positions.indptr) == 0)):
        raise UnplacedPointError(int(unplaced[0]))
    return positions


def _as_via(scorer: EndScorer, found: EndPositions) -> EndPositions:
    """Score the positions of via points by their distance alone, and keep the nearest useful ones.

    Where earlier trips began or ended says nothing of a road that is only passed.
    """
    state = found.positions.state
    is_cut_off = scorer.cut_off(ORIGIN)[state] | scorer.cut_off(DESTINATION)[state]
    point = group_ids(found.indptr)
    rank = np.empty(len(point), np.int64)
    rank[np.lexsort((is_cut_off, point))] = np.arange(len(point)) - found.indptr[point]
    return select_positions(found._replace(score=found.positions.log_weight), rank < MAX_CANDIDATES)


def _joining_pairs(network: Network, pairs: EndpointPairs, may_turn_round: bool) -> Bools | None:
    """Mark the pairs that have the best chain's positions at the via points, if there is a chain.

    The first leg keeps all its starts and the last all its stops, to be chosen with their routes.
    """
    starts = _keys(network, pairs.start)
    stops = _keys(network, pairs.stop)
    opposite = _opposite_states(network, pairs.stop) if may_turn_round else None
    score = pairs.score.tolist()
    legs = list(itertools.starmap(range, itertools.pairwise(pairs.indptr.tolist())))
    chains = {starts[pair]: _Chain(0, ()) for pair in legs[0]}
    for leg in legs:
        longer: dict[Position, _Chain] = {}
        for pair in leg:
            if before := chains.get(starts[pair]):
                chain = _Chain(before.score + score[pair], (*before.pairs, pair))
                state, along = stops[pair]
                for key in ((state, along), (opposite[pair] if opposite else state, along)):
                    if key not in longer or chain.score > longer[key].score:
                        longer[key] = chain
        chains = longer
    if not chains:
        return None

    is_kept = np.zeros(len(score), bool)
    for leg, best in zip(legs, max(chains.values()).pairs, strict=True):
        for pair in leg:
            has_start = leg is legs[0] or starts[pair] == starts[best]
            is_kept[pair] = has_start and (leg is legs[-1] or stops[pair] == stops[best])
    return is_kept


def _keys(network: Network, positions: SnapCandidates) -> list[Position]:
    segment = network.state_segment[positions.state]
    offset = positions.offset
    along_cm = 100 * np.where(segment & 1, network.shapes.length[segment] - offset, offset)
    return list(zip(positions.state.tolist(), along_cm.round().astype(int).tolist(), strict=True))


def _opposite_states(network: Network, positions: SnapCandidates) -> list[int]:
    """Find the state after a U-turn at each position; the same state where none can be made."""
    segment = network.state_segment[positions.state]
    opposite: Ints = network.segment_state[segment ^ 1]
    clearance_m = np.minimum(positions.offset, network.shapes.length[segment] - positions.offset)
    can_turn = (opposite >= 0) & (clearance_m >= MIN_TURNING_CLEARANCE_M)
    states: list[int] = np.where(can_turn, opposite, positions.state).tolist()
    return states


def _close_gaps(network: Network, legs: Routes) -> None:
    """Begin each leg exactly where the one before it ends.

    They differ if a via point lies a few metres behind the point before, since no leg drives back.
    """
    segment, start, end = legs.segment, legs.start, legs.end
    for first in legs.indptr[1:-1].tolist():
        reached = end[first - 1]
        has_turned = segment[first] != segment[first - 1]
        start[first] = network.shapes.length[segment[first]] - reached if has_turned else reached
        end[first] = max(end[first], start[first])
