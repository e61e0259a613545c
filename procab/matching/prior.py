"""What routes are like before any fix is seen, as costs in nats."""

import numpy as np

from procab.matching._roadway import Roadway
from procab.network import Network

COST_PER_METRE = 0.008  # on a 50 km/h road
SPEED_EXPONENT = 0.5
RIGHT_ANGLE = 1.0
U_TURN = 5.0
MID_STREET = 2.0
# Drivers do go where they may not, and maps are sometimes wrong about it.
WRONG_WAY, WRONG_WAY_PER_METRE = 8.0, 0.05
PRIVATE, PRIVATE_PER_METRE = 2.0, 0.005
SMALLER_ROAD = 0.3
JUNCTION = 0.05


def roadway(network: Network) -> Roadway:
    roads, shapes, moves = network.roads, network.shapes, network.moves
    segments = np.arange(network.segment_count)
    wrong_way, private = ~roads.with_traffic.ravel(), ~roads.public[segments >> 1]
    per_metre = COST_PER_METRE * (50 / roads.kmh.ravel().clip(10, 100)) ** SPEED_EXPONENT
    per_metre += WRONG_WAY_PER_METRE * wrong_way + PRIVATE_PER_METRE * private

    leaving, onto = moves.source, moves.target
    angle = np.abs(shapes.turn_angle(leaving, onto))
    move_cost = np.interp(angle, [20, 90, 135, 170], [0, RIGHT_ANGLE, 2 * RIGHT_ANGLE, U_TURN])
    move_cost[onto == leaving ^ 1] = U_TURN
    kmh = roads.kmh.ravel().clip(10, 100)
    move_cost += SMALLER_ROAD * np.maximum(np.log(kmh[leaving] / kmh[onto]), 0)
    move_cost += JUNCTION * (np.diff(moves.bounds)[leaving] > 2)
    move_cost += WRONG_WAY * (wrong_way[onto] & ~wrong_way[leaving])
    move_cost += PRIVATE * (private[onto] & ~private[leaving])
    return Roadway(
        shapes.length,
        per_metre,
        shapes.locate(segments, shapes.length),
        U_TURN + MID_STREET + WRONG_WAY * wrong_way,
        moves.bounds,
        moves.target,
        move_cost,
        float(per_metre.min()),
    )
