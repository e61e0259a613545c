"""Stochastic subgradient descent with AdaGrad, on the same features and offsets as procab's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from procab._util import Bools, Floats
from procab.core.maxent import LinearCost, ObservedPaths
from procab.model import CLASS_FEATURES, TURN_FEATURES, road_feature_matrix
from procab.network import Network, TurnKind

EPOCHS = 12
BATCHES_PER_EPOCH = 20
INITIAL_WEIGHTS = {
    **dict.fromkeys(CLASS_FEATURES.values(), 5.0),
    TURN_FEATURES[TurnKind.U_TURN]: 5.0,
    TURN_FEATURES[TurnKind.LEFT]: 1.0,
    TURN_FEATURES[TurnKind.RIGHT]: 1.0,
    TURN_FEATURES[TurnKind.SHARP_LEFT]: 2.0,
    TURN_FEATURES[TurnKind.SHARP_RIGHT]: 2.0,
}
# Planning needs positive costs, so the linear costs go through a softplus with a floor.
SOFTPLUS_WIDTH = 0.05
MIN_COST = 1e-4

# Takes each turn's cost and a batch of paths. Returns a subgradient of their loss by those costs.
Subgradient = Callable[[Floats, ObservedPaths], Floats]


class Hyperparameters(NamedTuple):
    """AdaGrad's step sizes for feature weights and for offsets, and the offsets' L2 penalty."""

    feature_step: float
    offset_step: float
    offset_penalty: float


def fit_turn_costs(
    network: Network, paths: ObservedPaths, subgradient: Subgradient, settings: Hyperparameters
) -> Floats:
    """Minimise a loss of the paths, and return each turn's cost.

    The weights are averaged over the second half of the epochs (Polyak averaging).
    """
    design, weights, is_feature = _design_matrix(network)
    step = np.where(is_feature, settings.feature_step, settings.offset_step)
    penalty = np.where(is_feature, 0, settings.offset_penalty / BATCHES_PER_EPOCH)
    # Starting at one keeps a small first gradient from making a full step.
    squared_gradients = np.ones_like(weights)
    weight_sums = np.zeros_like(weights)
    rng = np.random.default_rng(0)
    for epoch in range(EPOCHS):
        for batch in np.array_split(rng.permutation(len(paths)), BATCHES_PER_EPOCH):
            linear_cost = design @ weights
            cost_gradient = subgradient(_softplus(linear_cost), paths.take(batch))
            gradient = design.T @ (cost_gradient * expit(linear_cost / SOFTPLUS_WIDTH))
            squared_gradients += gradient**2
            learning_rate = step / np.sqrt(squared_gradients)
            weights = (weights - learning_rate * gradient) / (1 + learning_rate * penalty)
            if epoch >= EPOCHS // 2:
                weight_sums += weights
    return _softplus(design @ weight_sums / (EPOCHS // 2 * BATCHES_PER_EPOCH))


def _design_matrix(network: Network) -> tuple[sparse.csr_array, Floats, Bools]:
    """Build the design matrix, with columns for the features and each state's and turn's offset.

    Returns:
        The matrix, each column's initial weight, and whether each column is a feature.
    """
    matrix = road_feature_matrix(network)
    linear = LinearCost(matrix, network.turns, offsets=True)
    weights = np.zeros(len(linear.is_weight))
    weights[linear.is_weight] = [INITIAL_WEIGHTS.get(feature, 0.0) for feature in matrix.features]
    return linear.design, weights, linear.is_weight


def _softplus(linear_cost: Floats) -> Floats:
    cost: Floats = MIN_COST + SOFTPLUS_WIDTH * np.logaddexp(0, linear_cost / SOFTPLUS_WIDTH)
    return cost
