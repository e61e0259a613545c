"""The posterior over goals, from two rows of Z (Ziebart 2010, algorithm 11.2)."""

from enum import StrEnum
from functools import cached_property

import numpy as np

from procab._util import Floats, LRUCache
from procab.core.paths import TargetSums, Walks
from procab.model import DEFAULT_CACHE_SIZE, FittedModel
from procab.predict.forecast.destination_features import (
    DestinationFeatures,
    DestinationWeights,
    weighted_sum,
)
from procab.predict.forecast.goals import Goals
from procab.predict.forecast.places import geometric_median
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.prior import DestinationPrior

# Arrays with a value for each goal are cached for the states that vehicles were last on, and for
# the trips under way. These limit the number of values in one cache.
MAX_STATE_CACHE_VALUES = 6_000_000
MAX_TRIP_CACHE_VALUES = 3_000_000


class PointEstimate(StrEnum):
    """The ways to summarise a posterior as one point.

    Attributes:
        MEDIAN: The geometric median, which has the least expected distance to the trip's end.
        MAP: The likeliest goal (maximum a posteriori).
        MEAN: The centre of mass.
    """

    MEDIAN = "median"
    MAP = "map"
    MEAN = "mean"


class DestinationPredictor:
    """Infers a trip's goal by Bayes' rule, with the route model as the likelihood.

    If the model has destination weights, the log prior and the log-likelihood are two among the
    features of a log-linear model.

    Args:
        model: The fitted model.
        maxsize: The number of sets of costs for which prepared sums are cached.
    """

    def __init__(self, model: FittedModel, maxsize: int = DEFAULT_CACHE_SIZE) -> None:
        self.model = model
        self.cache_size = maxsize
        self.goals = Goals(model)
        self.prior = DestinationPrior(model, self.goals)
        self._weights: DestinationWeights | None = None
        if model.destination_weights:
            self._weights = DestinationWeights.from_keys(model.destination_weights)
        self._target_cache = LRUCache[TargetSums](maxsize)
        self._log_sum_cache = LRUCache[Floats](MAX_STATE_CACHE_VALUES // len(self.goals))
        self._state_score_cache = LRUCache[Floats](MAX_STATE_CACHE_VALUES // len(self.goals))
        self._departure_score_cache = LRUCache[Floats](MAX_TRIP_CACHE_VALUES // len(self.goals))

    @cached_property
    def features(self) -> DestinationFeatures:
        return DestinationFeatures(self.model, self.goals, self.prior)

    def predict(self, position: TripPosition, walks: Walks) -> Floats:
        """Compute the posterior probability of each goal."""
        log_likelihood = self.log_likelihoods(position, walks)
        departure = position.first_state, position.first_offset, position.vehicle, position.hour
        score = self._departure_score_cache.get(departure, lambda: self._departure_score(position))
        if self._weights is None:
            score = score + log_likelihood
        else:
            score = score + self._progress_score(self._weights, position, log_likelihood)
            score = score.astype(np.float64)
            score[log_likelihood == -np.inf] = -np.inf
        if position.off_map:
            return self._probabilities_off_map(score)
        probability: Floats = np.exp(score - score.max())
        probability /= probability.sum()
        return probability

    def targets(self, walks: Walks) -> TargetSums:
        """Prepare the sums over walks to all goals, or fetch them from the cache."""
        return self._target_cache.get(walks.serial, lambda: TargetSums(walks, self.goals.state))

    def log_sums(self, state: int, walks: Walks) -> Floats:
        """Give `log Z[state, G]` for each goal. The array is cached, and must not be changed."""
        key = walks.serial, state
        return self._log_sum_cache.get(key, lambda: self.targets(walks).log_row(state))

    def log_likelihoods(self, position: TripPosition, walks: Walks) -> Floats:
        """Compute each goal's `log(Z[state, G] / Z[first_state, G])`, less the largest of them."""
        from_here = self.log_sums(position.state, walks)
        from_start = self.log_sums(position.first_state, walks)
        reachable = from_here > -np.inf
        if not reachable[self.goals.on_map].any():
            # A dead end, or a stub that leaves the map: the trip ends nearby, or is mismatched.
            return np.zeros(len(from_here))
        log_likelihood = from_here.copy()
        np.subtract(from_here, from_start, out=log_likelihood, where=reachable)
        largest = log_likelihood.max()
        # After a gap or a forbidden move no walk may lead here. Then the start tells nothing.
        if largest == np.inf:
            return np.where(reachable, 0.0, -np.inf)
        log_likelihood -= largest
        return log_likelihood

    def estimate(
        self, goal_probabilities: Floats, kind: PointEstimate = PointEstimate.MEDIAN
    ) -> Floats:
        """Estimate the point at which the trip ends, given that it ends on the map."""
        points = self.goals.points[self.goals.on_map]
        probability = goal_probabilities[self.goals.on_map]
        if kind is PointEstimate.MAP:
            likeliest: Floats = points[probability.argmax()]
            return likeliest
        if kind is PointEstimate.MEAN:
            mean: Floats = np.einsum("i,ij", probability, points) / probability.sum()
            return mean
        return geometric_median(points, probability)

    def off_map_probability(self, goal_probabilities: Floats) -> float:
        """Compute the probability that the trip ends beyond the map."""
        return max(0.0, round(1 - float(goal_probabilities[self.goals.on_map].sum()), 12))

    def _departure_score(self, position: TripPosition) -> Floats:
        """Compute the part of each goal's score that stays the same throughout a trip."""
        if self._weights is None:
            return np.log(self.prior.given_origin(position.origin, position.hour, position.vehicle))
        values = self.features.at_departure(position)
        return self._static_score + weighted_sum(self._weights.at_departure, values)

    @cached_property
    def _static_score(self) -> Floats:
        assert self._weights is not None
        return weighted_sum(self._weights.static, self.features.static)

    def _progress_score(
        self, weights: DestinationWeights, position: TripPosition, log_likelihood: Floats
    ) -> Floats:
        """Compute the part of each goal's score that depends on how far the trip has come."""
        state_score = self._state_score_cache.get(
            position.state,
            lambda: weighted_sum(weights.on_state, self.features.on_state(position.state)),
        )
        values, pace_factors = self.features.at_each_fix(position, log_likelihood)
        return state_score + weighted_sum(weights.at_each_fix(pace_factors), values)

    def _probabilities_off_map(self, score: Floats) -> Floats:
        """Share among the goals on the map the probability that a vehicle beyond it comes back."""
        on_map = self.goals.on_map
        weight = np.zeros(len(score))
        weight[on_map] = np.exp(score[on_map] - score[on_map].max())
        return weight * (self.model.trip_ends.return_probability / float(weight.sum()))
