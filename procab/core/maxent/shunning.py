"""Raise the costs of the arcs that paths take far less often than a model expects.

An L2 penalty suits the many small offsets, but holds back the few that should be large. So these
get a second offset under a far weaker penalty, like the slab of a spike-and-slab prior.
"""

import numpy as np
from scipy import special

from procab._util import Bools, Floats, Ints
from procab.core.maxent.likelihood import PathLikelihood
from procab.core.optim import minimise

# A count is tested only if it is under this share of the expected one.
MAX_SHARE_OF_EXPECTED = 0.25
# At this level, a count of zero is significant where five were expected.
SIGNIFICANCE_LEVEL = 0.007
L2_PENALTY = 0.05
TOLERANCE = 1e-2
PATIENCE = 3


def raise_shunned_costs(likelihood: PathLikelihood, cost: Floats) -> Floats:
    """Fit an extra cost to each shunned arc, and keep the other costs as they are."""
    at_start = loss_before, gradient = likelihood(cost)
    expected = likelihood.arc_counts - gradient
    shunned = _find_shunned_arcs(likelihood, expected)
    if not len(shunned):
        return cost

    def with_extra(extra: Floats) -> Floats:
        return cost + np.bincount(shunned, extra, len(cost))

    # The tolerance is relative, so it is applied to the gain and not to the whole loss.
    def loss(extra: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood(with_extra(extra)) if extra.any() else at_start
        penalty = L2_PENALTY * (extra**2).sum() / 2
        return value - loss_before + penalty, gradient[shunned] + L2_PENALTY * extra

    start = np.zeros(len(shunned))
    scale = 1 / (expected[shunned].clip(0) + L2_PENALTY)
    return with_extra(minimise(loss, start, scale, tolerance=TOLERANCE, patience=PATIENCE).point)


def _find_shunned_arcs(likelihood: PathLikelihood, expected: Floats) -> Ints:
    """List the arcs whose count is too low, and those that enter a state whose count is."""
    graph = likelihood.hierarchy.graph
    observed = likelihood.arc_counts
    is_shunned_state = _are_too_low(
        np.bincount(graph.target, observed, graph.size),
        np.bincount(graph.target, expected, graph.size).astype(np.float64),
    )
    return np.flatnonzero(_are_too_low(observed, expected) | is_shunned_state[graph.target])


def _are_too_low(observed: Floats | Ints, expected: Floats) -> Bools:
    """Apply a one-sided Poisson test to each count."""
    is_low: Bools = observed < MAX_SHARE_OF_EXPECTED * expected
    is_low[is_low] = special.pdtr(observed[is_low], expected[is_low]) < SIGNIFICANCE_LEVEL
    return is_low
