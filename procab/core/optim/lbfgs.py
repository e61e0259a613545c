"""Limited-memory BFGS for a loss that is infinite outside a convex region.

SciPy's L-BFGS-B does not survive an infinite value. This one backtracks from it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from procab._util import Floats
from procab.core.optim._history import History

# The number of correction pairs that are kept.
HISTORY_SIZE = 15
# The first step is this share of the preconditioned gradient. A diagonal ignores that many
# variables pull the same way, so its step must be short.
FIRST_STEP_SIZE = 0.7
FIRST_DIAGONAL_STEP_SIZE = 0.05
# The constant of the Armijo condition.
SUFFICIENT_DECREASE = 1e-4
MAX_HALVINGS = 40

Loss = Callable[[Floats], tuple[float, Floats]]


class Minimum(NamedTuple):
    """The result of `minimise`.

    Attributes:
        point: Where the search stopped.
        value: The loss there.
        converged: Whether it stopped because the loss no longer fell by more than the tolerance.
        values: The loss at the start, and after each iteration.
    """

    point: Floats
    value: float
    converged: bool
    values: list[float]


def minimise(
    loss: Loss,
    start: Floats,
    scale: Floats | Callable[[Floats], Floats],
    *,
    tolerance: float,
    patience: int = 10,
    iterations: int = 1000,
) -> Minimum:
    """Minimise a loss by preconditioned L-BFGS with a backtracking line search.

    Args:
        loss: Returns the value and the gradient at a point. The value may be infinite.
        start: The first point. Its loss must be finite.
        scale: The preconditioner: an estimate of the diagonal of the inverse Hessian, or a
            function that multiplies a vector by an estimate of all of it.
        tolerance: The search has converged once `patience` iterations together lower the loss by
            less than this share of it, or of 1 if that is larger.
        patience: The number of iterations over which the decrease is measured.
        iterations: The maximum number of iterations.
    """
    point = start
    value, gradient = loss(start)
    values = [value]
    if callable(scale):
        history = History(HISTORY_SIZE, len(start), scale, FIRST_STEP_SIZE)
    else:
        precondition = partial(np.multiply, scale)
        history = History(HISTORY_SIZE, len(start), precondition, FIRST_DIAGONAL_STEP_SIZE)
    for _ in range(iterations):
        step = history.newton_step(gradient)
        predicted_decrease = -_dot(gradient, step)
        min_decrease = tolerance * max(abs(value), 1)
        for halvings in range(MAX_HALVINGS):
            new_point = point + step
            new_value, new_gradient = loss(new_point)
            if new_value <= value - SUFFICIENT_DECREASE * predicted_decrease / 2**halvings:
                break
            step /= 2
        else:
            return Minimum(point, value, predicted_decrease < min_decrease, values)
        history.update(step, new_gradient - gradient)
        point = new_point
        value = new_value
        gradient = new_gradient
        values.append(value)
        if len(values) > patience and values[-patience - 1] - value < min_decrease:
            return Minimum(point, value, True, values)
    return Minimum(point, value, False, values)


def _dot(first: Floats, second: Floats) -> float:
    # Not BLAS, whose order of summation depends on the number of threads.
    return float(np.einsum("i,i", first, second))
