"""Fit the road costs that all trips share, by maximum-entropy inverse optimal control."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from procab._util import FitError, Floats, group_sums, option
from procab.core.maxent import (
    Feature,
    FeatureMatrix,
    FlowPreconditioner,
    LinearCost,
    ObservedPaths,
    PathLikelihood,
    fit_parameters,
    mean_nonzero_squares,
)
from procab.core.optim import Minimum
from procab.core.paths import Hierarchy, converges
from procab.learn.divergence import cheap_loop_error
from procab.model import TURN_FEATURES, FeatureKind, LogitStatistics
from procab.network import TurnKind

# The L2 penalty shrinks the weights, very weakly, towards their first guess.
DEFAULT_FEATURE_PENALTY = 0.01
# The first guess is costly enough that the sum over walks converges on any real map.
FIRST_GUESS_BY_KIND: dict[str, float] = {
    FeatureKind.CLASS: 10.0,
    FeatureKind.LENGTH: 10.0,
    FeatureKind.SPEED: 0.01,
    FeatureKind.LANES: 0.01,
    FeatureKind.FREE_FLOW_TIME: 5.0,
    FeatureKind.OBSERVED_TIME: 5.0,
    FeatureKind.LINK_CONSTANT: 0.7,
}
FIRST_GUESS_BY_TURN = {
    TURN_FEATURES[TurnKind.STRAIGHT_ON]: 0.7,
    TURN_FEATURES[TurnKind.LEFT]: 1.5,
    TURN_FEATURES[TurnKind.RIGHT]: 1.5,
    TURN_FEATURES[TurnKind.SHARP_LEFT]: 2.0,
    TURN_FEATURES[TurnKind.SHARP_RIGHT]: 2.0,
    TURN_FEATURES[TurnKind.U_TURN]: 5.0,
}
# Beyond a cost of about 640, exp(-cost) nears underflow. Such paths need further eliminations,
# under rescaled costs.
MAX_START_PATH_COST = 450.0
MAX_FIRST_GUESS_DOUBLINGS = 30


@dataclass(frozen=True, eq=False)
class PooledFit:
    """The costs that all trips share, whatever their context.

    Attributes:
        cost: The cost of each turn.
        weights: The weight of each of `features`.
        weights_without_offsets: The weights that the features would have without offsets.
        log_likelihood: The total log-likelihood of all trips.
        evaluations: How often the loss and its gradient were computed.
        losses: The loss after each iteration of the last fit.
        offset_penalty: The L2 penalty on the offsets; 0 if there are none.
        change_without_validation: Added to `cost`, this gives the costs that were fitted without
            the validation trips.
        link_size_weights: As in `FittedModel`.
    """

    cost: Floats
    features: tuple[Feature, ...]
    weights: Floats
    weights_without_offsets: Floats
    log_likelihood: float
    converged: bool
    evaluations: int
    losses: tuple[float, ...]
    offset_penalty: float = 0.0
    change_without_validation: Floats | float = 0.0
    logit_statistics: LogitStatistics = field(default_factory=LogitStatistics)
    link_size_weights: dict[Feature, float] = field(default_factory=dict)


class CostLearner:
    """Fits a `LinearCost` of road features, with the first guess and the penalties for roads.

    Attributes:
        first_guess: The parameters that the penalty shrinks towards.
        is_fixed: Which parameters are weights that the user gave, and are not fitted.
        evaluations: How often it has computed a loss and its gradient.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        features: FeatureMatrix,
        *,
        offsets: bool = True,
        feature_penalty: float = DEFAULT_FEATURE_PENALTY,
        fixed: Mapping[Feature, float] | None = None,
        on_evaluation: Callable[[int], None] = lambda count: None,
    ) -> None:
        self.hierarchy = hierarchy
        self.features = features
        self.evaluations = 0
        self._on_evaluation = on_evaluation
        self._cost_function = LinearCost(features, hierarchy.graph, offsets=offsets)
        is_weight = self._cost_function.is_weight
        fixed = fixed or {}
        self.is_fixed = np.zeros(len(is_weight), bool)
        self.is_fixed[is_weight] = [feature in fixed for feature in features.features]
        self.first_guess = np.zeros(len(is_weight))
        self.first_guess[is_weight] = _first_guess(hierarchy, features, fixed)
        self._feature_penalty = np.zeros(len(is_weight))
        self._feature_penalty[is_weight] = feature_penalty * mean_nonzero_squares(features.values)

    def starting_point(self, observed: ObservedPaths) -> Floats:
        """Scale the first guess down, as far as long paths need and convergence allows."""

        def scaled(factor: float) -> Floats:
            return np.where(self.is_fixed, 1, factor) * self.first_guess

        cost = self.cost(self.first_guess)
        path_costs = group_sums(cost[observed.arcs], observed.indptr)
        scale = MAX_START_PATH_COST / float(path_costs.max(initial=MAX_START_PATH_COST))
        while scale < 1 and not converges(self.hierarchy, self.cost(scaled(0.9 * scale))):
            scale *= 1.2
        return scaled(min(scale, 1))

    def cost(self, parameters: Floats) -> Floats:
        return self._cost_function.cost(parameters)

    def fit(
        self,
        likelihood: PathLikelihood,
        start: Floats,
        tolerance: float,
        offset_penalty: float = 0.0,
        patience: int = 10,
    ) -> Minimum:
        """Maximise the likelihood, with an L2 penalty that shrinks the offsets towards zero."""
        is_weight = self._cost_function.is_weight
        precondition = None
        # A start that has offsets comes from another fit, and so its flows are about right.
        if start[~is_weight].any():
            precondition = FlowPreconditioner(
                self.hierarchy,
                self._cost_function,
                likelihood.arc_counts,
                self._feature_penalty[is_weight],
                offset_penalty,
            )
        self.hierarchy.make_room()
        return fit_parameters(
            likelihood,
            self._cost_function,
            start,
            tolerance=tolerance,
            patience=patience,
            penalty=np.where(is_weight, self._feature_penalty, offset_penalty),
            prior_mean=self.first_guess,
            is_fixed=self.is_fixed,
            precondition=precondition,
            on_evaluation=self._count_evaluation,
        )

    def summarise(self, likelihood: PathLikelihood, minimum: Minimum) -> PooledFit:
        """Evaluate the costs and the log-likelihood at a result of `fit`."""
        cost = self.cost(minimum.point)
        weights = minimum.point[self._cost_function.is_weight]
        return PooledFit(
            cost=cost,
            features=self.features.features,
            weights=weights,
            weights_without_offsets=weights,
            log_likelihood=likelihood.log_likelihood(cost),
            converged=bool(minimum.converged),
            evaluations=self.evaluations,
            losses=tuple(map(float, minimum.values)),
        )

    def _count_evaluation(self) -> None:
        self.evaluations += 1
        self._on_evaluation(self.evaluations)


def _first_guess(
    hierarchy: Hierarchy, matrix: FeatureMatrix, fixed: Mapping[Feature, float]
) -> Floats:
    """Guess the weights that are not fixed, and double them until the sum over walks converges."""
    weights = np.array(
        [
            FIRST_GUESS_BY_TURN.get(feature) or FIRST_GUESS_BY_KIND.get(feature.kind, 0.0)
            for feature in matrix.features
        ]
    )
    # A column of a link or turn table may be the only cost that there is, and in any unit.
    table_kinds = FeatureKind.LINK_COLUMN, FeatureKind.TURN_COLUMN
    is_table_column = np.array([feature.kind in table_kinds for feature in matrix.features])
    values = matrix.values[:, is_table_column]
    # A column of utilities is never positive, and one of both signs gets no weight.
    sign = (values >= 0).all(axis=0).astype(int) - (values <= 0).all(axis=0)
    weights[is_table_column] = 0.1 * sign / np.sqrt(mean_nonzero_squares(values))
    is_fixed = np.array([feature in fixed for feature in matrix.features])
    weights[is_fixed] = [fixed[feature] for feature in matrix.features if feature in fixed]
    for _ in range(MAX_FIRST_GUESS_DOUBLINGS):
        if converges(hierarchy, matrix.cost(weights)):
            return weights
        weights[~is_fixed] *= 2
    if fixed:
        raise cheap_loop_error("fixed")
    raise FitError(
        "With these features some loop of roads costs nothing, and a route could last for ever. "
        f"Add length, time or class to {option('features')}, or on a table of links link-constant."
    )
