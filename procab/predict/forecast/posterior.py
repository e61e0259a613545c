"""Sum the road ahead over a posterior of goals (Ziebart 2010, algorithm 11.4)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from procab._util import Bools, Floats, Ints, group_ids, indptr_from_sizes
from procab.core.paths import Walks
from procab.predict.circuits import log_circuit_sum
from procab.predict.forecast import _posterior
from procab.predict.forecast.position import TripPosition
from procab.predict.snap import SnapCandidates

# At or below this `log Z` a goal is "far": `1 / Z` may overflow, so it cannot join the one solve.
MIN_LOG_SUM = -500.0
# Each far goal needs a search of the map, so the likeliest few stand for them all.
MAX_FAR_GOALS = 5
# A point no further than this behind the vehicle has just been reached, and needs no circuit.
MAX_OVERSHOOT_M = 30.0


class DestinationPosterior(NamedTuple):
    """The goals at which one trip may end: all of the model's, or those near a known destination.

    Attributes:
        state: The state of each goal.
        offset: Each goal's position, in metres along its segment.
        probability: The posterior probability of each goal.
        log_sum: `log Z[present state, G]` for each goal.
        is_behind: Which goals of a known destination lie behind the vehicle on its present state.
            Their `log_sum` is over circuits.
    """

    state: Ints
    offset: Floats
    probability: Floats
    log_sum: Floats
    is_behind: Bools | None = None

    @property
    def circuits(self) -> Ints:
        """The indices of the goals that take a circuit to reach."""
        return np.zeros(0, np.int64) if self.is_behind is None else np.flatnonzero(self.is_behind)

    def log_values(self, walks: Walks) -> Floats:
        """Compute `log(sum(q[G] * Z[state, G] / Z[present state, G]))` for each state.

        That is the soft value of a state when each goal's final reward is `log q(G) - V(s -> G)`.
        Its exponential times `Z[present state, state]` is the expected number of visits. One solve
        gives it for all goals but the far ones.
        """
        (weight,), _ = near_goal_weights(self.probability[None], [self.log_sum])
        return self.with_far_goals(walks.log_mixture(self.state, weight), walks, None)

    def present_log_value(self, log_value: float) -> float:
        """Correct the value of the present state, which counts the empty walk as a circuit."""
        circuits = self.circuits
        return np.log1p(self.probability[circuits].sum()) if len(circuits) else log_value

    def with_far_goals(self, log_values: Floats, walks: Walks, states: Ints | None) -> Floats:
        """Add the terms of the far goals to the `log_values` of the others."""
        is_far = (self.log_sum <= MIN_LOG_SUM) & (self.log_sum > -np.inf)
        far = np.flatnonzero(is_far & (self.probability > 0))
        chosen = far[np.argsort(-self.probability[far], kind="stable")[:MAX_FAR_GOALS]]
        for goal in chosen:
            share = self.probability[goal] / self.probability[chosen].sum()
            probability = share * self.probability[far].sum()
            log_sums = walks.log_column(self.state[goal])
            if states is not None:
                log_sums = log_sums[states]
            log_term = log_sums + np.log(probability) - self.log_sum[goal]
            log_values = np.logaddexp(log_values, log_term)
        return log_values


class KnownPosteriors(NamedTuple):
    """The goals of some trips with known destinations, as a ragged array.

    The other columns are as in `DestinationPosterior`. A trip that can reach none has no goals.
    """

    indptr: Ints
    state: Ints
    offset: Floats
    probability: Floats
    log_sum: Floats
    is_behind: Bools

    @classmethod
    def weigh(
        cls, positions: Sequence[TripPosition], trip: Ints, candidates: SnapCandidates, walks: Walks
    ) -> Self:
        """Weigh the candidates, in order of their trips, by the likelihood of the trip so far."""
        state, offset, log_weight, _ = candidates
        first, here = np.array([(each.first_state, each.state) for each in positions])[trip].T
        log_sums = walks.log_pairs(
            np.concatenate([here, first, first]), np.concatenate([state, state, here])
        )
        from_here, from_start, so_far = log_sums.reshape(3, -1)
        # After a gap or a forbidden move no walk may lead here. Then the start tells nothing.
        from_start = np.where(so_far > -np.inf, from_start, from_here)
        here_offset = np.array([position.offset for position in positions])
        is_behind = (state == here) & (offset < here_offset[trip] - MAX_OVERSHOOT_M)
        from_here[is_behind] = [log_circuit_sum(walks, each) for each in state[is_behind]]
        rows = np.flatnonzero(from_here > -np.inf)
        log_weight = log_weight[rows] + from_here[rows] - from_start[rows]
        columns = state[rows], offset[rows], log_weight, from_here[rows], is_behind[rows]
        return cls.normalised(len(positions), trip[rows], *columns)

    @classmethod
    def normalised(
        cls,
        trip_count: int,
        trip: Ints,
        state: Ints,
        offset: Floats,
        log_weight: Floats,
        log_sum: Floats,
        is_behind: Bools,
    ) -> Self:
        """Turn the weights of goals, which are in order of their trips, into probabilities."""
        log_total = np.full(trip_count, -np.inf)
        np.logaddexp.at(log_total, trip, log_weight)
        indptr = indptr_from_sizes(np.bincount(trip, minlength=trip_count))
        return cls(indptr, state, offset, np.exp(log_weight - log_total[trip]), log_sum, is_behind)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Merge posteriors over the same trips, of which each has goals in one part at most."""
        indptrs, *columns = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(list(map(group_ids, indptrs))), kind="stable")
        return cls(np.sum(indptrs, axis=0), *(np.concatenate(each)[order] for each in columns))

    def of_trip(self, trip: int) -> DestinationPosterior:
        goals = slice(*self.indptr[trip : trip + 2])
        return DestinationPosterior._make(column[goals] for column in self[1:])


def near_goal_weights(probability: Floats, log_sums: Sequence[Floats]) -> tuple[Floats, Ints]:
    """Compute each trip's `q[G] / Z[present state, G]`, and count its far goals.

    The weight is zero for a goal that is far or out of reach.
    """
    return _posterior.near_goal_weights(probability, log_sums, MIN_LOG_SUM)
