"""Fit the weights of the destination features, by a multinomial logit over sampled goals."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, parallel_map
from procab.core.paths import Walks
from procab.learn.partial_trips import PartialTrip, map_partial_trips
from procab.model import DESTINATION_FEATURES, CostCache
from procab.predict.forecast import (
    BAYES_WEIGHTS,
    DEPARTURE_KEYS,
    STATIC_KEYS,
    DestinationPredictor,
    PositionColumns,
)

# Each choice set holds the true goal, and this many that are sampled by their probability.
SAMPLED_GOALS = 95
# That probability is Bayes' rule, flattened by a floor under the likelihood and by a power. The
# sample then also holds goals that the rule all but excludes, and that the features may favour.
PROPOSAL_LIKELIHOOD_FLOOR = 0.02
PROPOSAL_POWER = 0.8
# The partial trips of one trip are almost one observation, so the log-likelihood is scaled to the
# number of whole trips. The penalty and the gain are on that scale.
L2_PENALTY = 0.5
MIN_GAIN = float(len(DESTINATION_FEATURES))
# Newton's method stops when it expects to gain less than this.
TOLERANCE = 0.02
MAX_NEWTON_STEPS = 30
MAX_HALVINGS = 12
# The features of so many choice sets stay in the processor's cache.
SETS_PER_BATCH = 64
# In the last step, the mean error of the point estimate counts as this many nats for each trip.
DISTANCE_NATS = 4.0
MEDIAN_STEPS = 8
# Distances are rounded off by this, so that they have a derivative at zero.
SMOOTHING_M = 150.0


class _ChoiceSets(NamedTuple):
    """The goals of one partial trip, with the true one first; or those of many, on a first axis.

    Attributes:
        features: A row for each of `DESTINATION_FEATURES`, and a column for each goal.
        log_proposal: The log probability with which each goal is sampled.
        offset_m: How far east, and in a second row north, each goal lies of the true one.
        is_on_map: Whether each goal is on the map.
    """

    features: Floats
    log_proposal: Floats
    offset_m: Floats
    is_on_map: Bools

    def log_probabilities(self, weights: Floats) -> Floats:
        """Compute each goal's log probability within its set, with McFadden's correction."""
        score = (weights.astype(np.float32) @ self.features).astype(float) - self.log_proposal
        score -= score.max(axis=1, keepdims=True)
        log_probability: Floats = score - np.log(np.exp(score).sum(axis=1, keepdims=True))
        return log_probability


def learn_destination_weights(
    predictor: DestinationPredictor,
    cost_cache: CostCache,
    partial_trips: list[PartialTrip],
    trip_count: int,
) -> dict[str, float]:
    """Fit the weights, by key. The result is empty if they gain too little over Bayes' rule.

    Args:
        predictor: A predictor without destination weights.
        cost_cache: The costs of its model.
        partial_trips: The examples, from trips that the model has not seen.
        trip_count: The number of whole trips that those were cut from.
    """
    each_set = map_partial_trips(partial(_sample_choice_sets, predictor), cost_cache, partial_trips)
    if not each_set:
        return {}
    choice_sets = _ChoiceSets(*map(np.array, zip(*each_set, strict=True)))
    set_weight = trip_count / len(each_set)
    weights, hessian, gain = _maximise_likelihood(choice_sets, set_weight)
    if gain < MIN_GAIN:
        return {}
    gradient, curvature = _median_error_derivatives(choice_sets, weights)
    scale = DISTANCE_NATS * set_weight
    weights = weights - np.linalg.solve(hessian + scale * curvature, scale * gradient)
    keys = [feature.key for feature in DESTINATION_FEATURES]
    return dict(zip(keys, weights.tolist(), strict=True))


def _sample_choice_sets(
    predictor: DestinationPredictor, walks: Walks, partial_trips: list[PartialTrip]
) -> list[_ChoiceSets]:
    """Sample goals for each partial trip whose own goal is within reach."""
    goals = predictor.goals
    features = predictor.features
    positions = [each.position for each in partial_trips]
    trips = np.arange(len(positions))
    end_state = np.array([each.end_state for each in partial_trips])
    left_map = [each.left_map for each in partial_trips]
    true_goal = np.where(left_map, goals.of_exit(end_state), goals.of_state[end_state])
    log_likelihoods = predictor.log_likelihoods(positions, walks)

    # The partial trips of one trip mostly share their departure.
    departures = {position.departure: position for position in positions}
    at_departure = features.at_departure(PositionColumns.of(list(departures.values())))
    departure = np.array([list(departures).index(position.departure) for position in positions])

    log_prior = at_departure[DEPARTURE_KEYS.index("log_prior")].values[departure]
    floored = np.log(np.exp(log_likelihoods.astype(np.float32)) + PROPOSAL_LIKELIHOOD_FLOOR)
    log_proposal = PROPOSAL_POWER * (log_prior + floored)
    proposal = np.exp(log_proposal) * (log_likelihoods > -np.inf)
    sampled = list(map(_sample_goals, proposal, [each.cut_fix for each in partial_trips]))
    chosen = np.column_stack([true_goal, sampled])

    values = features.progress_values(PositionColumns.of(positions), log_likelihoods, chosen)
    for key, feature in zip(STATIC_KEYS, features.static, strict=True):
        values[key] = feature.at(np.zeros_like(trips), chosen)
    for key, feature in zip(DEPARTURE_KEYS, at_departure, strict=True):
        values[key] = feature.at(departure, chosen)
    choice_sets = map(
        _ChoiceSets,
        np.stack(
            [values[feature.key] for feature in DESTINATION_FEATURES], axis=1, dtype=np.float32
        ),
        log_proposal[trips[:, None], chosen],
        (goals.points[chosen] - goals.points[true_goal, None]).mT,
        chosen < goals.on_map.stop,
    )
    is_reachable = (true_goal >= 0) & (log_likelihoods[trips, true_goal] > -np.inf)
    return list(itertools.compress(choice_sets, is_reachable))


def _sample_goals(weights: Floats, seed: int) -> Ints:
    """Draw `SAMPLED_GOALS` goals in proportion to their weights, by systematic sampling."""
    cumulative = np.cumsum(weights, dtype=float)
    start = np.random.default_rng(seed).random()
    levels = (start + np.arange(SAMPLED_GOALS)) * (cumulative[-1] / SAMPLED_GOALS)
    goals: Ints = np.searchsorted(cumulative[:-1], levels, side="right")
    return goals


def _maximise_likelihood(
    choice_sets: _ChoiceSets, set_weight: float
) -> tuple[Floats, Floats, float]:
    """Maximise the likelihood by Newton's method, with an L2 penalty towards Bayes' rule.

    Returns:
        The weights; the Hessian of the loss there; and the penalised log-likelihood that they gain
        over Bayes' rule.
    """
    bayes_weights = np.array([BAYES_WEIGHTS.get(f.key, 0.0) for f in DESTINATION_FEATURES])

    def loss(weights: Floats) -> float:
        log_likelihood = choice_sets.log_probabilities(weights)[:, 0].sum()
        penalty = L2_PENALTY * ((weights - bayes_weights) ** 2).sum() / 2
        return float(penalty - set_weight * log_likelihood)

    # Bayes' rule is too sure of itself to start from: the loss is far from quadratic there.
    weights = np.array([1.0 * (f.key == "log_prior") for f in DESTINATION_FEATURES])
    value = loss(weights)
    for _ in range(MAX_NEWTON_STEPS):
        gradient, hessian = _likelihood_derivatives(choice_sets, weights)
        gradient = set_weight * gradient + L2_PENALTY * (weights - bayes_weights)
        hessian = set_weight * hessian + L2_PENALTY * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient / 2 < TOLERANCE:
            break
        for _ in range(MAX_HALVINGS):
            new_value = loss(weights - step)
            if new_value < value:
                break
            step /= 2
        else:
            break
        weights = weights - step
        value = new_value
    return weights, hessian, loss(bayes_weights) - value


def _likelihood_derivatives(choice_sets: _ChoiceSets, weights: Floats) -> tuple[Floats, Floats]:
    """Compute the gradient and the Hessian of minus the log-likelihood."""
    batches = (
        _ChoiceSets._make(values[start : start + SETS_PER_BATCH] for values in choice_sets)
        for start in range(0, len(choice_sets.features), SETS_PER_BATCH)
    )
    gradients, hessians = zip(
        *parallel_map(partial(_batch_derivatives, weights), batches), strict=True
    )
    return np.sum(gradients, axis=0), np.sum(hessians, axis=0)


def _batch_derivatives(weights: Floats, choice_sets: _ChoiceSets) -> tuple[Floats, Floats]:
    probability = np.exp(choice_sets.log_probabilities(weights)).astype(np.float32)
    centred = choice_sets.features - choice_sets.features @ probability[:, :, None]
    gradient = -centred[:, :, 0].sum(axis=0, dtype=float)
    # The floor keeps the products from being subnormal, which is slow.
    centred *= np.sqrt(np.maximum(probability, 1e-12))[:, None]
    return gradient, (centred @ centred.mT).sum(axis=0, dtype=float)


def _median_error_derivatives(choice_sets: _ChoiceSets, weights: Floats) -> tuple[Floats, Floats]:
    """Differentiate the geometric medians' total error, in units of its mean, by the weights.

    Returns:
        The gradient, by the implicit function theorem; and its Gauss-Newton Hessian.
    """
    probability = np.exp(choice_sets.log_probabilities(weights)) * choice_sets.is_on_map
    # The true goal was not sampled, and must not pull the median.
    probability[:, 0] = 0
    is_used = choice_sets.is_on_map[:, 0] & (probability.sum(axis=1) > 0)
    probability = probability[is_used] / probability[is_used].sum(axis=1, keepdims=True)
    offset_m = choice_sets.offset_m[is_used]

    # Weiszfeld's algorithm.
    pull = probability
    for _ in range(MEDIAN_STEPS):
        median = np.einsum("nxg,ng->nx", offset_m, pull) / pull.sum(axis=1, keepdims=True)
        to_goal = offset_m - median[:, :, None]
        distance_m = np.sqrt(np.einsum("nxg,nxg->ng", to_goal, to_goal) + SMOOTHING_M**2)
        pull = probability / distance_m
    direction = to_goal / distance_m[:, None]
    error_m = np.sqrt((median**2).sum(axis=1) + SMOOTHING_M**2)

    # The expected distance has this Hessian at the median, and the weights shift its gradient.
    stiffness = (
        pull.sum(axis=1)[:, None, None] * np.eye(2) - (direction * pull[:, None]) @ direction.mT
    )
    force = (direction * probability[:, None]).astype(np.float32) @ choice_sets.features[is_used].mT
    jacobian = np.linalg.solve(stiffness, force)
    mean_error_m = error_m.sum() / max(len(error_m), 1) + 1e-9
    gradient = np.einsum("nx,nxf->f", median / error_m[:, None], jacobian)
    return gradient / mean_error_m, np.einsum("nxf,nxg->fg", force, jacobian) / mean_error_m
