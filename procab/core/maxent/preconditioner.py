"""An approximate inverse Hessian of the path likelihood, for a linear cost with offsets.

Adding a potential to the costs, `p[target] - p[source]`, changes no path's probability. So the
Hessian in the costs is like that of Poisson counts, `diag(flow)`, with all potentials projected
out. That projection is a solve with a graph Laplacian, as in an electrical network. A diagonal
preconditioner misses it, and L-BFGS then takes several times as many steps.
"""

import numpy as np

from procab._util import Floats, Ints
from procab.core.maxent.cost_function import LinearCost
from procab.core.paths import Elimination, Graph, Hierarchy

# Every arc is taken to have this much more flow than was observed.
MIN_FLOW = 0.1
# Each state is grounded by this share of its conductance, or the Laplacian would be singular.
GROUNDING = 1e-6


class FlowPreconditioner:
    """Multiplies a gradient in the parameters of a `LinearCost` by the inverse of that Hessian.

    It is good once the expected counts of the arcs are roughly the observed ones.

    Args:
        hierarchy: The graph and its order of elimination.
        linear: The cost function, which must have offsets.
        arc_counts: How often the paths use each arc.
        weight_penalty: The L2 penalty on each weight.
        offset_penalty: The L2 penalty on all offsets.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        linear: LinearCost,
        arc_counts: Floats,
        weight_penalty: Floats,
        offset_penalty: float,
    ) -> None:
        graph = self._graph = hierarchy.graph
        self._offset_penalty = offset_penalty
        self._offsets_per_state = 1 + np.bincount(graph.target, minlength=graph.size)
        # An arc's cost has two offsets: its own, and that of the state that it enters.
        precision = offset_penalty / 2
        flow = arc_counts + MIN_FLOW
        self._variance = 1 / (flow + precision)
        # Without the unused arcs, the Laplacian is far smaller.
        self._used = np.flatnonzero(arc_counts > MIN_FLOW)
        # An arc's offsets make up for this share of any other change of its cost.
        self._absorbed = (flow * self._variance)[self._used]
        conductance = precision * self._absorbed
        self._laplacian = _Laplacian(hierarchy, self._used, conductance)

        # Each feature, less the potential that is closest to it.
        self._residuals = linear.design[self._used][:, : len(weight_penalty)].T.toarray("C")
        for residual in self._residuals:
            residual -= self._laplacian.voltages(conductance * residual)
        schur_complement = np.einsum("ik,jk,k->ij", self._residuals, self._residuals, conductance)
        self._weight_covariance = np.linalg.inv(schur_complement + np.diag(weight_penalty))

    def __call__(self, gradient: Floats) -> Floats:
        graph = self._graph
        count = len(self._weight_covariance)
        of_weights, of_states, of_arcs = np.split(gradient, [count, count + graph.size])
        # Raising a state's offset and lowering those of the arcs into it changes only the penalty.
        neutral = of_states - np.bincount(graph.target, of_arcs, graph.size)
        neutral /= self._offsets_per_state
        of_costs = of_arcs + neutral[graph.target]

        # Solve for the weights first, and then for the sum of each arc's offsets.
        current = self._absorbed * of_costs[self._used]
        of_weights = of_weights - np.einsum("ik,k", self._residuals, current)
        weights = np.einsum("ij,j", self._weight_covariance, of_weights)
        shift = self._laplacian.voltages(current) - np.einsum("ik,i", self._residuals, weights)
        costs = self._variance * of_costs
        costs[self._used] += self._absorbed * shift

        # Divide each sum between the state and the arc, so that the penalty is least.
        states = np.bincount(graph.target, costs, graph.size) / self._offsets_per_state
        states += neutral / self._offset_penalty
        return np.concatenate([weights, states, costs - states[graph.target]])


class _Laplacian:
    """The factors of the Laplacian of some arcs, whose directions do not matter."""

    def __init__(self, hierarchy: Hierarchy, arcs: Ints, conductance: Floats) -> None:
        graph = hierarchy.graph
        # The states are numbered in their order of elimination, which suits any subgraph too.
        ranks = hierarchy.rank[np.append(graph.source[arcs], graph.target[arcs])]
        states, ends = np.unique(ranks, return_inverse=True)
        self._source, self._target = np.split(ends, 2)
        self._states = np.arange(len(states))
        other_ends = np.append(self._target, self._source)
        conductance = np.tile(conductance, 2)
        self._degree = (1 + GROUNDING) * np.bincount(ends, conductance)
        # Divided by the degrees, the Laplacian is `I - A` for a random walk.
        order = np.argsort(ends * len(states) + other_ends, kind="stable")
        both_ways = Graph(len(states), ends[order], other_ends[order])
        cost = np.log(self._degree[ends] / conductance)[order]
        self._elimination = Elimination(Hierarchy(both_ways, self._states), cost)

    def voltages(self, current: Floats) -> Floats:
        """Find the potentials that drive the same net current into each state, as rises by arc."""
        inflow = np.bincount(self._target, current, len(self._states))
        outflow = np.bincount(self._source, current, len(self._states))
        potential = self._elimination.mixture(self._states, (inflow - outflow) / self._degree)
        return potential[self._target] - potential[self._source]
