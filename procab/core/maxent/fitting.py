"""Maximum-entropy inverse optimal control: find the costs that make observed paths likeliest."""

from collections.abc import Callable

import numpy as np

from procab._util import Bools, Floats
from procab.core.maxent.cost_function import CostFunction
from procab.core.maxent.likelihood import PathLikelihood
from procab.core.optim import Minimum, minimise


def fit_parameters(
    likelihood: PathLikelihood,
    cost_function: CostFunction,
    start: Floats,
    *,
    tolerance: float,
    patience: int = 10,
    penalty: Floats | float = 0.0,
    prior_mean: Floats | float = 0.0,
    is_fixed: Bools | bool = False,
    precondition: Callable[[Floats], Floats] | None = None,
    on_evaluation: Callable[[], None] = lambda: None,
) -> Minimum:
    """Minimise the L2-penalised negative log-likelihood by L-BFGS.

    Args:
        likelihood: The observed paths, on their graph.
        cost_function: Gives the arc costs for a vector of parameters.
        start: The first parameters. The sum over walks must converge under their costs.
        tolerance: The relative decrease of the loss below which the search stops.
        patience: The number of iterations over which that decrease is measured.
        penalty: The strength of the L2 penalty, for each parameter or for all.
        prior_mean: The parameters that the penalty pulls towards.
        is_fixed: Which parameters keep their values in `start`.
        precondition: Multiplies by an estimate of the inverse Hessian. By default, the cost
            function estimates its diagonal.
        on_evaluation: Called whenever the loss and its gradient are computed.
    """

    def loss(parameters: Floats) -> tuple[float, Floats]:
        on_evaluation()
        value, cost_gradient = likelihood(cost_function.cost(parameters))
        deviation = parameters - prior_mean
        gradient = cost_function.gradient(parameters, cost_gradient) + penalty * deviation
        return value + np.sum(penalty * deviation**2) / 2, np.where(is_fixed, 0, gradient)

    scale = precondition or 1 / (cost_function.curvature(likelihood.arc_counts) + penalty)
    return minimise(loss, start, scale, tolerance=tolerance, patience=patience)
