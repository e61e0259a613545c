"""Fit the costs again, to those parts of the trips that pass the disclosure rule.

Removing the other turns' offsets would not do. At the optimum an offset is proportional to the
expected less the observed flow, which is conserved at a junction, so its neighbours give it away.
"""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, group_ids
from procab.core.maxent import (
    Feature,
    FeatureMatrix,
    LinearCost,
    ObservedPaths,
    PathLikelihood,
    fit_parameters,
    mean_nonzero_squares,
    raise_shunned_costs,
)
from procab.core.paths import Graph, Hierarchy, converges
from procab.model.fitted import FittedModel

# The L2 penalty that holds the weights near those of all trips, where few turns are left.
FEATURE_PENALTY = 1.0
# A closer fit to these truncated paths takes longer, and predicts whole routes no better.
TOLERANCE = 3e-2
PATIENCE = 4
# Without their offsets, the weights may be too low for the sum over walks to converge.
WEIGHT_SCALES = (1, 1.1, 1.25, 1.5, 2, 4)
MIN_SURCHARGE = 0.1


class SharedCosts(NamedTuple):
    """The fields of `FittedModel` that hold the pooled costs."""

    cost: Floats
    weights: Floats
    weights_without_offsets: Floats


class _CostWithSomeOffsets(LinearCost):
    """A linear cost in which only the allowed turns, and the states they enter, have offsets."""

    def __init__(self, features: FeatureMatrix, graph: Graph, is_allowed: Bools) -> None:
        super().__init__(features, graph, offsets=True)
        is_entered = np.bincount(graph.target[is_allowed], minlength=graph.size) > 0
        is_free = np.concatenate([np.ones(len(features.features), bool), is_entered, is_allowed])
        self.design = self.design[:, np.flatnonzero(is_free)]
        self.is_weight = self.is_weight[is_free]


def shared_costs(
    model: FittedModel, features: FeatureMatrix, base: Floats, is_allowed: Bools
) -> SharedCosts:
    """Fit costs to the allowed turns alone, from the weights `base`, so that the sums converge."""
    hierarchy = model.hierarchy
    scaled = (scale * base for scale in WEIGHT_SCALES)
    weights = next((w for w in scaled if converges(hierarchy, features.cost(w))), None)
    if weights is None:
        return SharedCosts(_with_surcharge(hierarchy, features.cost(base)), base, base)
    if not (model.training.offset_penalty and is_allowed.any()):
        return SharedCosts(features.cost(weights), weights, weights)

    paths = model.training.paths
    arcs = np.where(is_allowed[paths.arcs], paths.arcs, -1)
    runs = ObservedPaths.from_runs(hierarchy.graph, arcs, group_ids(paths.indptr), paths.trip)
    likelihood = PathLikelihood(hierarchy, runs)
    cost_function = _CostWithSomeOffsets(features, hierarchy.graph, is_allowed)
    is_weight = cost_function.is_weight
    start = np.zeros(len(is_weight))
    start[is_weight] = weights
    penalty = np.full(len(is_weight), model.training.offset_penalty)
    penalty[is_weight] = FEATURE_PENALTY * mean_nonzero_squares(features.values)
    hierarchy.make_room()
    parameters = fit_parameters(
        likelihood,
        cost_function,
        start,
        tolerance=TOLERANCE,
        patience=PATIENCE,
        penalty=penalty,
        prior_mean=start,
    ).point
    cost = raise_shunned_costs(likelihood, cost_function.cost(parameters))

    # As in the whole model, the trips cost as much in total without the offsets as with them.
    total_with = (likelihood.arc_counts * cost).sum()
    total_without = (likelihood.arc_counts * features.cost(weights)).sum()
    scale = total_with / total_without if min(total_with, total_without) > 0 else 1
    return SharedCosts(cost, parameters[is_weight], scale * weights)


def shared_link_size_weights(model: FittedModel, features: FeatureMatrix) -> dict[Feature, float]:
    """Keep the reference weights of the shared features, scaled so that their sums converge."""
    if not model.link_size_weights:
        return {}
    base = np.array([model.link_size_weights.get(feature, 0.0) for feature in features.features])
    scaled = (scale * base for scale in WEIGHT_SCALES)
    weights = next((w for w in scaled if converges(model.hierarchy, features.cost(w))), base)
    return dict(zip(features.features, weights.tolist(), strict=True))


def _with_surcharge(hierarchy: Hierarchy, cost: Floats) -> Floats:
    """Add the same cost to every turn, and double it until the sum over walks converges."""
    surcharge = MIN_SURCHARGE
    while not converges(hierarchy, cost + surcharge):
        surcharge *= 2
    return cost + surcharge
