import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der

from procab.core.optim import minimise
from procab.core.optim._history import History


def rosenbrock(x):
    return rosen(x), rosen_der(x)


def quadratic(hessian, centre):
    def loss(x):
        gradient = hessian @ (x - centre)
        return (x - centre) @ gradient / 2, gradient

    return loss


def random_hessian(size, rng):
    root = rng.normal(size=(size, size))
    return root @ root.T / size + np.eye(size)


@pytest.mark.parametrize("size", [1, 7, 40])
def test_the_minimum_of_a_quadratic_is_found(size):
    rng = np.random.default_rng(size)
    centre = rng.normal(size=size)
    loss = quadratic(random_hessian(size, rng), centre)
    result = minimise(loss, np.zeros(size), np.ones(size), tolerance=1e-14)
    assert result.converged
    assert_allclose(result.point, centre, atol=1e-6)


def test_the_loss_never_rises_along_rosenbrocks_valley():
    start = np.full(5, 0.5)
    result = minimise(rosenbrock, start, np.ones(5), tolerance=1e-14)
    assert result.converged
    assert_allclose(result.point, 1, atol=1e-5)
    assert (np.diff(result.values) <= 0).all()
    assert result.values[0] == rosen(start)
    assert result.values[-1] == result.value == rosen(result.point)
    assert_array_equal(start, 0.5)


def test_the_preconditioner_undoes_bad_scaling():
    curvature = np.logspace(-4, 4, 50)
    loss = quadratic(np.diag(curvature), np.ones(50))
    result = minimise(loss, np.zeros(50), 1 / curvature, tolerance=1e-14, iterations=3)
    assert_allclose(result.point, 1, atol=1e-5)


def test_the_line_search_backtracks_from_an_infinite_loss():
    visited = []

    def loss(x):
        visited.append(x[0])
        return (x[0] - np.log(x[0]), 1 - 1 / x) if x[0] > 0 else (np.inf, np.zeros(1))

    result = minimise(loss, np.array([5.0]), np.array([1000.0]), tolerance=1e-14)
    assert min(visited) < 0
    assert result.converged
    assert_allclose(result.point, 1, atol=1e-6)


def test_running_out_of_iterations_is_not_convergence():
    result = minimise(rosenbrock, np.zeros(5), np.ones(5), tolerance=1e-14, iterations=3)
    assert not result.converged
    assert len(result.values) == 4


def test_a_failed_line_search_is_not_convergence():
    def loss(x):
        return (np.inf if x.any() else 0.0), np.ones(2)

    result = minimise(loss, np.zeros(2), np.ones(2), tolerance=1e-9)
    assert not result.converged
    assert_array_equal(result.point, 0)


@pytest.mark.parametrize("updates", [1, 3, 8])
def test_the_two_loop_recursion_agrees_with_dense_bfgs_updates(updates):
    size = 19
    memory = 3
    rng = np.random.default_rng(updates)
    scale = rng.uniform(0.5, 2, size)
    steps = rng.normal(size=(updates, size))
    changes = steps @ random_hessian(size, rng)
    history = History(memory, len(scale), lambda vector: scale * vector, 1.0)
    for step, change in zip(steps, changes, strict=True):
        history.update(step, change)
        history.update(step, -change)  # A pair of negative curvature is ignored.

    inverse = np.diag(scale) * (steps[-1] @ changes[-1]) / (scale @ changes[-1] ** 2)
    for step, change in zip(steps[-memory:], changes[-memory:], strict=True):
        projection = np.eye(size) - np.outer(step, change) / (step @ change)
        inverse = projection @ inverse @ projection.T + np.outer(step, step) / (step @ change)
    gradient = rng.normal(size=size)
    assert_allclose(history.newton_step(gradient), -inverse @ gradient, atol=1e-5)
