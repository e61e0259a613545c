"""Nonlinear regression by a perceptron with one hidden layer, beside a linear term."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from procab._util import Floats
from procab.core.optim import minimise

HIDDEN_UNITS = 24
ITERATIONS = 150
TOLERANCE = 1e-4

# Takes the outputs, with a column for each example, and returns the total loss and its gradient.
Loss = Callable[[Floats], tuple[float, Floats]]
Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Perceptron:
    """The function `output @ [x, 1, tanh(hidden @ [x, 1])]`. Examples are columns."""

    hidden: Floats
    output: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return _product(self.output, _layers(self.hidden, _with_ones(inputs))).astype(float)

    @classmethod
    def fit(cls, inputs: Floats, output_count: int, loss: Loss, penalty: float) -> "Perceptron":
        """Minimise a loss plus an L2 penalty by L-BFGS, from an output of zero."""
        extended = _with_ones(inputs)
        size, example_count = extended.shape
        hidden = np.random.default_rng(0).normal(0, size**-0.5, (HIDDEN_UNITS, size))

        def unpack(parameters: Floats) -> Perceptron:
            first, second = np.split(parameters, [hidden.size])
            return cls(first.reshape(hidden.shape), second.reshape(output_count, -1))

        def objective(parameters: Floats) -> tuple[float, Floats]:
            network = unpack(parameters)
            layers = _layers(network.hidden, extended)
            value, slope = loss(_product(network.output, layers).astype(float))
            output_slope = slope.astype(np.float32)
            hidden_slope = _product(network.output[:, size:].T, output_slope)
            hidden_slope *= 1 - layers[size:] ** 2
            gradient = np.append(
                np.einsum("in,jn->ij", hidden_slope, extended),
                np.einsum("in,jn->ij", output_slope, layers),
            )
            value += penalty * np.square(parameters).sum() / 2
            return value / example_count, (gradient + penalty * parameters) / example_count

        start = np.append(hidden, np.zeros(output_count * (size + HIDDEN_UNITS)))
        scale = np.ones(len(start))
        found = minimise(objective, start, scale, tolerance=TOLERANCE, iterations=ITERATIONS)
        return unpack(found.point)


def _with_ones(inputs: Floats) -> Singles:
    return np.ascontiguousarray(np.vstack([inputs, np.ones(inputs.shape[1])]), np.float32)


def _layers(hidden: Floats, extended: Singles) -> Singles:
    return np.vstack([extended, np.tanh(_product(hidden, extended))])


def _product(weights: Floats, columns: Singles) -> Singles:
    # Not BLAS, whose order of summation depends on the number of threads.
    product: Singles = np.einsum("ij,jn->in", weights.astype(np.float32), columns)
    return product
