"""Cost functions, which turn a vector of parameters into a cost for every arc."""

from typing import Protocol

import numpy as np
from scipy import sparse

from procab._util import Floats
from procab.core.maxent.features import FeatureMatrix
from procab.core.paths import Graph

# Offsets make up for most of a change of a weight. Only about this share of its curvature remains,
# and a preconditioner that assumes all of it leaves the weights creeping for hundreds of steps.
UNCOMPENSATED_SHARE = 0.1


class CostFunction(Protocol):
    """A differentiable map from parameters to arc costs. `fit_parameters` needs no more."""

    def cost(self, parameters: Floats) -> Floats:
        """Compute the cost of every arc."""

    def gradient(self, parameters: Floats, cost_gradient: Floats) -> Floats:
        """Apply the chain rule: turn a gradient in the arc costs into one in the parameters."""

    def curvature(self, arc_counts: Floats) -> Floats:
        """Estimate the diagonal of the loss's Hessian, to precondition the optimiser."""


class LinearCost:
    """A weighted sum of features, with an optional offset for every state and every arc.

    The parameters are the weights, then the offsets of the states, then those of the arcs.

    Attributes:
        design: The design matrix, with a row for each arc and a column for each parameter.
        is_weight: Which parameters are the weights of features.
    """

    def __init__(self, features: FeatureMatrix, graph: Graph, *, offsets: bool = False) -> None:
        self.design = sparse.csr_array(features.values)
        if offsets:
            blocks = [self.design, target_incidence(graph), sparse.eye_array(graph.arc_count)]
            self.design = sparse.hstack(blocks, format="csr")
        self.is_weight = np.arange(self.design.shape[1]) < len(features.features)

    def cost(self, parameters: Floats) -> Floats:
        cost: Floats = self.design @ parameters
        return cost

    def gradient(self, parameters: Floats, cost_gradient: Floats) -> Floats:
        gradient: Floats = self.design.T @ cost_gradient
        return gradient

    def curvature(self, arc_counts: Floats) -> Floats:
        squares = self.design.power(2).T
        if self.is_weight.all():
            return np.asarray(squares @ arc_counts + 0.01)
        # The curvature is a variance of counts. An arc that every path must use adds little to
        # it, so it grows more slowly than the count.
        of_weights = UNCOMPENSATED_SHARE * (squares @ np.sqrt(arc_counts)) + 0.01
        return np.where(self.is_weight, of_weights, 2 * np.sqrt(squares @ arc_counts))


def target_incidence(graph: Graph) -> sparse.csr_array:
    """Build the matrix with a row for each arc and a 1 in the column of the state it enters."""
    entries = np.ones(graph.arc_count), graph.target, np.arange(graph.arc_count + 1)
    return sparse.csr_array(entries, (graph.arc_count, graph.size))
