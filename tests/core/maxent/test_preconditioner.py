import numpy as np
from numpy.testing import assert_allclose

from procab.core.maxent import (
    Feature,
    FeatureMatrix,
    FlowPreconditioner,
    LinearCost,
    ObservedPaths,
    PathLikelihood,
    fit_parameters,
)
from procab.core.paths import Graph, Hierarchy, Walks, nested_dissection_rank


def drawn_on_a_grid(side, count):
    """A cost function with offsets, and the likelihood of walks under some of its parameters."""
    rng = np.random.default_rng(0)
    cells = np.indices((side, side)).reshape(2, -1).T
    graph = Graph(side**2, *np.nonzero(np.abs(cells[:, None] - cells).sum(axis=2) == 1))
    hierarchy = Hierarchy(graph, nested_dissection_rank(graph))
    values = np.column_stack([np.ones(graph.arc_count), rng.random(graph.arc_count)])
    features = FeatureMatrix(tuple(Feature(key, "", "", key) for key in "ab"), values)
    cost = values @ [2.0, 1.0] + rng.normal(0, 0.3, graph.arc_count)
    ends = rng.choice(graph.size // 2, count), graph.size - 1 - rng.choice(side, count)
    arcs, indptr = Walks(hierarchy, cost).draw(*ends, seed=0)
    walk = np.arange(count).repeat(np.diff(indptr))
    paths = ObservedPaths.from_runs(graph, arcs, walk, np.arange(count))
    return LinearCost(features, graph, offsets=True), PathLikelihood(hierarchy, paths)


def preconditioner_of(linear, likelihood):
    return FlowPreconditioner(likelihood.hierarchy, linear, likelihood.arc_counts, np.ones(2), 3.0)


def test_the_preconditioner_is_symmetric_and_positive_definite():
    linear, likelihood = drawn_on_a_grid(4, 10)
    units = np.eye(len(linear.is_weight))
    matrix = np.array(list(map(preconditioner_of(linear, likelihood), units)))
    assert_allclose(matrix, matrix.T, atol=1e-8)
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_it_finds_the_same_minimum_as_a_diagonal_in_far_fewer_steps():
    linear, likelihood = drawn_on_a_grid(12, 3000)
    start = np.where(linear.is_weight, 2.0, 0.0)
    penalty = np.where(linear.is_weight, 1.0, 3.0)
    diagonal, whole = (
        fit_parameters(
            likelihood,
            linear,
            start,
            tolerance=1e-8,
            patience=3,
            penalty=penalty,
            precondition=each,
        )
        for each in (None, preconditioner_of(linear, likelihood))
    )
    assert abs(whole.value - diagonal.value) < 0.05
    assert 2 * len(whole.values) < len(diagonal.values)


def test_counts_that_have_faded_away_leave_the_weights_to_their_penalty():
    linear, likelihood = drawn_on_a_grid(4, 10)
    faded = 1e-9 * likelihood.arc_counts
    precondition = FlowPreconditioner(likelihood.hierarchy, linear, faded, np.ones(2), 3.0)
    step = precondition(np.ones(len(linear.is_weight)))
    assert_allclose(step[linear.is_weight], 1)
    assert np.isfinite(step).all()
