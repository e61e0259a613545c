"""Predict what the driver will do at the next junction that offers a choice."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from procab._util import Floats, Ints, LRUCache, indptr_from_sizes
from procab.core.paths import Walks
from procab.network import Network, TurnKind, is_decision_point, turn_kinds
from procab.predict.forecast.position import TripPosition
from procab.predict.forecast.posterior import DestinationPosterior, KnownPosteriors

# An option is a kind of turn, or else the end of the trip before the junction.
OPTION_LABELS = np.array([*(kind.label for kind in TurnKind), "arrive"], object)
ARRIVE = len(TurnKind)
JUNCTION_CACHE_SIZE = 16_384


class TurnOptions(NamedTuple):
    """What each of some drivers may do next, likeliest first, as a ragged array.

    Attributes:
        indptr: Which options belong to each trip.
        kind: An index into `OPTION_LABELS`.
        segment: The segment that the turn enters, or on which the trip ends.
        probability: The probability of the option.
    """

    indptr: Ints
    kind: Ints
    segment: Ints
    probability: Floats


class _Junction(NamedTuple):
    """The next choice or dead end that lies ahead of a state.

    Attributes:
        approach: The states that lead there, beginning with that one.
        approach_costs: The cost up to each of those.
        turns: The open turns there.
    """

    approach: list[int]
    approach_costs: list[float]
    turns: list[int]


class TurnPredictor:
    """Gives each turn the total probability of the routes that take it, over all goals."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._turn_kind = turn_kinds(network)
        self._is_decision_point = is_decision_point(network)
        self._junction_cache = LRUCache[_Junction](JUNCTION_CACHE_SIZE)

    def options(
        self,
        positions: Sequence[TripPosition],
        walks: Walks,
        log_values: Callable[[Ints, Ints], Floats],
        known: KnownPosteriors | None = None,
    ) -> TurnOptions:
        """List each trip's options. It has none if it is off the open roads, or cannot go on.

        Args:
            positions: Where the vehicles are.
            walks: The walks under the costs of the road ahead.
            log_values: Gives the soft value of each pair of a trip and a state.
            known: The trips' destinations. Without them, the options are conditional on reaching
                the junction.
        """
        states = [position.state for position in positions]
        junctions = self._junction_cache.get_many(
            [(walks.serial, state) for state in states],
            lambda missing: [self._find_junction(states[trip], walks) for trip in missing],
        )
        by_trip = [junction.turns for junction in junctions]
        trip = np.repeat(np.arange(len(states)), list(map(len, by_trip)))
        turn = np.fromiter(itertools.chain(*by_trip), np.int64)
        kind = self._turn_kind[turn]
        state = walks.graph.target[turn]
        log_weight = log_values(trip, state) - walks.cost[turn]
        if known and (arrivals := list(_arrivals(junctions, known))):
            arriving, last_state, log_arrival = zip(*arrivals, strict=True)
            trip = np.append(trip, arriving)
            kind = np.append(kind, [ARRIVE] * len(arrivals))
            state = np.append(state, last_state)
            log_weight = np.append(log_weight, log_arrival)

        largest = np.full(len(states), -np.inf)
        np.maximum.at(largest, trip, log_weight)
        is_away = np.array([position.off_map or position.off_road for position in positions])
        rows = np.flatnonzero((np.isfinite(largest) & ~is_away)[trip])
        trip = trip[rows]
        weight = np.exp(log_weight[rows] - largest[trip])
        probability = weight / np.bincount(trip, weight)[trip]
        order = np.lexsort((-probability, trip))
        return TurnOptions(
            indptr_from_sizes(np.bincount(trip, minlength=len(states))),
            kind[rows[order]],
            self._network.state_segment[state[rows[order]]],
            probability[order],
        )

    def _find_junction(self, state: int, walks: Walks) -> _Junction:
        """Follow the road to the next choice or dead end."""
        target = walks.graph.target
        approach = [state]
        costs = [0.0]
        turns = _open_turns(walks, state)
        while not self._is_decision_point[approach[-1]]:
            onward = [turn for turn in turns if self._turn_kind.item(turn) != TurnKind.U_TURN]
            if not onward or target.item(onward[0]) in approach:
                break
            approach.append(target.item(onward[0]))
            costs.append(costs[-1] + walks.cost.item(onward[0]))
            turns = _open_turns(walks, approach[-1])
        return _Junction(approach, costs, turns)


def why_no_options(position: TripPosition) -> str:
    if position.off_map:
        return "the vehicle has left the map"
    if position.off_road:
        return "the vehicle is on a road that is unmapped or closed to it"
    return "no permitted route leads on from here"


def _arrivals(
    junctions: list[_Junction], known: KnownPosteriors
) -> Iterator[tuple[int, int, float]]:
    """Yield each trip that has a goal on the road before its junction, with its `_arrival_on`."""
    goal_states = known.state.tolist()
    for trip, (start, stop) in enumerate(itertools.pairwise(known.indptr.tolist())):
        if set(junctions[trip].approach).isdisjoint(goal_states[start:stop]):
            continue
        state, log_weight = _arrival_on(junctions[trip], known.of_trip(trip))
        if log_weight > -np.inf:
            yield trip, state, log_weight


def _arrival_on(junction: _Junction, posterior: DestinationPosterior) -> tuple[int, float]:
    """Weigh the option of ending on the road before the junction.

    Returns:
        The likeliest state to end on, and the log weight of ending on any, on a scale on which
        the costs count from the junction.
    """
    states = np.array(junction.approach)
    cost_so_far = np.array(junction.approach_costs) - junction.approach_costs[-1]
    is_goal = states[:, None] == posterior.state
    is_goal[0, posterior.circuits] = False
    log_weight = np.log(posterior.probability + 1e-300) - posterior.log_sum - cost_so_far[:, None]
    log_weight = np.where(is_goal, log_weight, -np.inf)
    return states[log_weight.max(axis=1).argmax()], np.logaddexp.reduce(log_weight, axis=None)


def _open_turns(walks: Walks, state: int) -> list[int]:
    turns = range(*walks.graph.indptr[state : state + 2].tolist())
    return [turn for turn in turns if walks.cost.item(turn) < math.inf]
