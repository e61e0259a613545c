"""The prior on routes: the cost in nats of each metre and each turn, before any fix is seen."""

from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints
from procab.matching._prior_graph import PriorGraph
from procab.network import Network

# The cost of a metre at the reference speed. It falls with the square root of a road's speed.
COST_PER_M = 0.008
REFERENCE_KMH = 50
RIGHT_ANGLE_COST = 1.0
U_TURN_COST = 5.0
MID_STREET_U_TURN_COST = 7.0
JUNCTION_COST = 0.05
# A turn onto a slower road costs this times the log of the ratio of the speeds.
SLOWER_ROAD_COST = 0.3
# Forbidden moves have finite costs: drivers do make them, and maps are sometimes wrong.
WRONG_WAY_COST = 8.0
WRONG_WAY_COST_PER_M = 0.05
PRIVATE_ROAD_COST = 2.0
PRIVATE_ROAD_COST_PER_M = 0.005
BANNED_TURN_COST = 4.0
# Beside a model's learned costs, those from the map keep this weight.
MAP_COST_WEIGHT = 0.4
MIN_LEARNED_COST_PER_M = 0.001
MAX_LEARNED_COST_PER_M = 3 * COST_PER_M
# The penalty of a closed segment is halved if this many of the model's trips have driven it.
TRIPS_TO_HALVE_PENALTY = 2.0


class LearnedRoutePrior(NamedTuple):
    """What a fitted model adds to the prior.

    Attributes:
        cost: The model's cost of each turn, which includes the segment that it enters.
        segment_counts: How many of its trips drove each segment.
    """

    cost: Floats
    segment_counts: Ints


def build_prior_graph(
    network: Network, route_prior: LearnedRoutePrior | None = None, surcharge: Floats | None = None
) -> PriorGraph:
    """Compute the prior costs of all segments and moves, and pack them for the kernel.

    A move is any step from a segment to one that begins at its end, permitted or not.
    `surcharge` is a further cost of each move.
    """
    shapes = network.shapes
    moves = network.all_turns
    kmh = network.free_flow_kmh.clip(10, 100)
    cost_per_m = COST_PER_M * np.sqrt(REFERENCE_KMH / kmh)
    move_of_turn = moves.arcs_between(*network.turn_segments)
    move_cost = _move_costs(network, kmh, move_of_turn)
    # From 0 on an open segment to 1 on a closed one.
    wrong_way = 1.0 - network.roads.direction_allowed.ravel()
    private = 1.0 - np.repeat(network.roads.accessible, 2)

    if route_prior is not None:
        learned_per_m, learned_per_turn = _split_turn_costs(network, route_prior.cost)
        segment = network.state_segment
        cost_per_m[segment] = MAP_COST_WEIGHT * cost_per_m[segment] + learned_per_m
        turn_cost = MAP_COST_WEIGHT * move_cost[move_of_turn] + learned_per_turn
        move_cost[move_of_turn] = np.maximum(turn_cost, 0)
        discount = TRIPS_TO_HALVE_PENALTY / (TRIPS_TO_HALVE_PENALTY + route_prior.segment_counts)
        wrong_way *= discount
        private *= discount

    cost_per_m += WRONG_WAY_COST_PER_M * wrong_way + PRIVATE_ROAD_COST_PER_M * private
    # A run of closed segments pays this once, on entering the first.
    closed_cost = WRONG_WAY_COST * wrong_way + PRIVATE_ROAD_COST * private
    move_cost += np.maximum(closed_cost[moves.target] - closed_cost[moves.source], 0)
    if surcharge is not None:
        move_cost += surcharge
    return PriorGraph(
        length=shapes.length,
        cost_per_metre=cost_per_m,
        closed_cost=closed_cost,
        end_xy=shapes.point_at(np.arange(network.segment_count), shapes.length),
        move_indptr=moves.indptr,
        move_target=moves.target,
        move_cost=move_cost,
        u_turn_cost=MID_STREET_U_TURN_COST,
    )


def _move_costs(network: Network, kmh: Floats, move_of_turn: Ints) -> Floats:
    """Compute each move's cost from the map. `move_of_turn` lists the moves that are permitted."""
    moves = network.all_turns
    source, target = moves.source, moves.target
    angle = np.abs(network.shapes.turn_angle(source, target))
    cost: Floats = np.interp(
        angle, [20, 90, 135, 170], [0, RIGHT_ANGLE_COST, 2 * RIGHT_ANGLE_COST, U_TURN_COST]
    )
    cost[target == source ^ 1] = U_TURN_COST
    cost += SLOWER_ROAD_COST * np.maximum(np.log(kmh[source] / kmh[target]), 0)
    cost += JUNCTION_COST * (np.diff(moves.indptr)[source] > 2)
    is_banned = (network.segment_state[source] >= 0) & (network.segment_state[target] >= 0)
    is_banned[move_of_turn] = False
    cost += BANNED_TURN_COST * is_banned
    return cost


def _split_turn_costs(network: Network, cost: Floats) -> tuple[Floats, Floats]:
    """Split turn costs into a cost for each metre of each state, and a remainder for each turn."""
    length = network.shapes.length[network.state_segment]
    to_state = network.turns.target
    least_entry_cost = network.turns.least_entry_costs(cost)
    # With the upper limit, a very short segment keeps most of its cost at its start.
    cost_per_m = (least_entry_cost / length).clip(MIN_LEARNED_COST_PER_M, MAX_LEARNED_COST_PER_M)
    return cost_per_m, cost - (cost_per_m * length)[to_state]
