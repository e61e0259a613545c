"""Fit the pooled costs with offsets, under the L2 penalty that does best on validation trips."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints
from procab.core.maxent import (
    FeatureMatrix,
    ObservedPaths,
    PathCounts,
    PathLikelihood,
    raise_shunned_costs,
)
from procab.core.paths import Hierarchy, Walks, converges
from procab.learn.costs import CostLearner, PooledFit
from procab.learn.divergence import is_set_by_loops
from procab.learn.gaps import bridgeable_gaps

# The penalty grid, in the order of the search.
DEFAULT_PENALTY = 3.0
STRONGER_PENALTIES = (12.0, 50.0, 200.0)
WEAKER_PENALTIES = (0.75, 0.2)
# Another penalty must gain this much log-likelihood, and so much more for each validation path.
MIN_GAIN = 1.0
MIN_GAIN_PER_PATH = 0.005
WARM_START_TOLERANCE = 0.1
# The fit under the default penalty must be close, or the next would gain merely by going on.
DEFAULT_TOLERANCE = 3e-3
SEARCH_TOLERANCE = 1e-2
FINAL_TOLERANCE = 4e-4
# The tolerances bound the gain over so many iterations.
PATIENCE = 3
# Weights are a good start only if the sums over walks still converge at this share of them.
MIN_START_MARGIN = 0.9


class _Trial(NamedTuple):
    """A fit under one penalty, with its log-likelihood on the validation paths."""

    penalty: float
    parameters: Floats
    log_likelihood: float


class WeightedTrips(NamedTuple):
    """The observed paths of a sample of trips, each trip's weight, and the counts of the others."""

    paths: ObservedPaths
    weight: Floats | None = None
    others: PathCounts | None = None


def learn_with_offsets(
    hierarchy: Hierarchy,
    features: FeatureMatrix,
    trips: WeightedTrips,
    is_validation: Bools,
    on_evaluation: Callable[[int], None] = lambda count: None,
    penalty: float | None = None,
) -> PooledFit:
    """Fit the features' weights, and an offset for each state and turn, to all the trips.

    Unless the offsets' `penalty` is given, the paths that `is_validation` marks are first held out
    to choose it.
    """
    learner = CostLearner(hierarchy, features, on_evaluation=on_evaluation)
    observed = trips.paths
    training_rows = np.flatnonzero(~is_validation)
    validation_rows = np.flatnonzero(is_validation)

    def count(rows: Ints, is_bridged: Bools | None = None) -> PathCounts:
        return PathCounts.of(hierarchy.graph, observed.take(rows), is_bridged, trips.weight)

    def with_others(counts: PathCounts) -> PathLikelihood:
        parts = [counts, trips.others] if trips.others else [counts]
        return PathLikelihood(hierarchy, PathCounts.sum(parts))

    # Without gaps the loss is convex, and its minimum is found in few steps. So the penalty is
    # chosen without them, and that minimum decides which gaps are bridged.
    sample = PathLikelihood(hierarchy, observed.take(training_rows))
    start = learner.starting_point(observed)
    start = learner.fit(sample, start, WARM_START_TOLERANCE, DEFAULT_PENALTY, PATIENCE).point
    training = with_others(count(training_rows))
    if penalty is None and len(validation_rows):
        validation = PathLikelihood(hierarchy, count(validation_rows))
        min_gain = MIN_GAIN + MIN_GAIN_PER_PATH * len(validation_rows)
        penalty, parameters, _ = _search_penalty_grid(
            learner, training, validation, start, min_gain
        )
    else:
        penalty = penalty or DEFAULT_PENALTY
        parameters = learner.fit(training, start, DEFAULT_TOLERANCE, penalty, PATIENCE).point
    is_bridged = bridgeable_gaps(Walks(hierarchy, learner.cost(parameters)), observed)

    likelihood = with_others(count(np.arange(len(observed)), is_bridged))
    minimum = learner.fit(likelihood, parameters, FINAL_TOLERANCE, penalty, PATIENCE)
    pooled = learner.summarise(likelihood, minimum)
    cost = raise_shunned_costs(likelihood, pooled.cost)
    of_sample = PathLikelihood(hierarchy, PathCounts.of(hierarchy.graph, observed, is_bridged))
    return replace(
        pooled,
        cost=cost,
        log_likelihood=of_sample.log_likelihood(cost),
        offset_penalty=penalty,
        change_without_validation=learner.cost(parameters) - cost,
        weights_without_offsets=_fit_weights_without_offsets(hierarchy, features, observed, pooled),
    )


def _search_penalty_grid(
    learner: CostLearner,
    training: PathLikelihood,
    validation: PathLikelihood,
    start: Floats,
    min_gain: float,
) -> _Trial:
    """Step from the default penalty to stronger ones, or else weaker ones, while that gains."""

    def try_penalty(penalty: float, start: Floats, tolerance: float) -> _Trial:
        parameters = learner.fit(training, start, tolerance, penalty, PATIENCE).point
        return _Trial(penalty, parameters, validation.log_likelihood(learner.cost(parameters)))

    best = try_penalty(DEFAULT_PENALTY, start, DEFAULT_TOLERANCE)
    for penalties in (STRONGER_PENALTIES, WEAKER_PENALTIES):
        for penalty in penalties:
            trial = try_penalty(penalty, best.parameters, SEARCH_TOLERANCE)
            if trial.log_likelihood < best.log_likelihood + min_gain:
                break
            best = trial
        if best.penalty != DEFAULT_PENALTY:
            break
    return best


def _fit_weights_without_offsets(
    hierarchy: Hierarchy, features: FeatureMatrix, observed: ObservedPaths, pooled: PooledFit
) -> Floats:
    """Fit the features' weights without offsets, which absorb a part of their effects.

    The weights are scaled so that the observed paths cost as much in total as under the pooled
    costs. If only the offsets keep the model from circling, the pooled weights are scaled instead.
    """
    learner = CostLearner(hierarchy, features, offsets=False)
    likelihood = PathLikelihood(hierarchy, observed)
    start = pooled.weights
    if not converges(hierarchy, learner.cost(MIN_START_MARGIN * start)):
        start = learner.starting_point(observed)
    weights = learner.fit(likelihood, start, FINAL_TOLERANCE, patience=PATIENCE).point
    if is_set_by_loops(likelihood, learner.cost(weights)):
        weights = pooled.weights
    total_with_offsets = (likelihood.arc_counts * pooled.cost).sum()
    total_without = (likelihood.arc_counts * learner.cost(weights)).sum()
    if total_with_offsets > 0 and total_without > 0:
        return weights * float(total_with_offsets / total_without)
    return weights
