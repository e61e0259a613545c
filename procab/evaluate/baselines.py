"""Simple rivals of the model."""

import numpy as np

from procab.model import FittedModel
from procab.network import TurnKind, turn_kinds
from procab.paths import Cheapest

# The counts that every turn starts with.
ANY_TURN, ANY_U_TURN = 0.3, 0.01


class Baselines:
    """The shortest route, the fastest at the speed limits, and a Markov model that counts turns.

    Attributes:
        turn_chance: Each turn's share of the training trips that came to it.
        cost: For each baseline, the cost of each turn.
        planners: For each baseline, the cheapest routes under those costs.
    """

    def __init__(self, model: FittedModel) -> None:
        network, turns = model.network, model.network.turns
        is_u_turn = turn_kinds(network) == TurnKind.U_TURN
        counts = model.training.turn_counts + np.where(is_u_turn, ANY_U_TURN, ANY_TURN)
        self.turn_chance = counts / np.bincount(turns.source, counts)[turns.source]
        onto = network.turn_segments[1]
        self.cost = {
            "shortest": network.shapes.length[onto],
            "fastest": network.seconds[onto],
            "turn_counting": -np.log(self.turn_chance),
        }
        hierarchy = model.walks.hierarchy
        self.planners = {name: Cheapest(hierarchy, cost) for name, cost in self.cost.items()}
